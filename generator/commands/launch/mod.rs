//! `ptxshim launch` runs a user's kernel in each context, and judges its results.

mod case;
mod comparison;
mod gpu;
mod judge;
mod npy;
mod save;
mod syntax;

pub use case::Case;
pub use judge::{Run, Status, Suite};
pub use save::save;

use crate::api::{LowerError, Request, Session};
use crate::base::error::Result;
use crate::base::progress;
use crate::languages::Sm;
use rayon::prelude::*;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Executor {
    Machine,
    /// The first visible GPU, on which a kernel may take this long.
    Gpu(Duration),
}

/// Runs a case with each of these toolchains and targets that it allows. An empty list stands for all.
pub fn run(session: &Session, case: &Case, toolchains: &[String], targets: &[Sm], executor: Executor) -> Result<Suite> {
    let ptx_target = case.module.ptx_target()?;
    let narrowed = narrowed(toolchains, &case.toolchains).zip(narrowed(targets, &case.targets));
    let (contexts, gaps) = match (ptx_target, narrowed) {
        (Some(target), _) => {
            let first = &session.project().matrix.toolchains[0].name;
            (vec![(case.toolchains.first().unwrap_or(first).clone(), target)], Vec::new())
        }
        (None, Some((toolchains, targets))) => {
            let grid = session.grid_for(&case.module, &toolchains, &targets)?;
            (Vec::from_iter(grid.contexts.iter().map(|it| (it.toolchain.name.clone(), it.target.sm))), grid.gaps)
        }
        (None, None) => Default::default(),
    };
    let bar = progress::bar(format!("Launching {}", case.name), contexts.len());
    let run_in = |(toolchain, sm): &(String, Sm)| {
        let request = Request { options: case.options.clone(), ..Request::new(toolchain, *sm) };
        let launched = match executor {
            Executor::Machine => session.launch(&case.module, &request, &case.launch),
            Executor::Gpu(limit) => gpu::launch(session, case, &request, limit),
        };
        bar.inc(1);
        let run = Run::new(if ptx_target.is_some() { None } else { Some(toolchain.clone()) }, *sm);
        match launched {
            Ok(launched) => run.judged(case, launched),
            Err(LowerError::Refused(refusal)) => Ok(run.ended(Status::Failed, refusal.message)),
            Err(LowerError::UnsupportedTarget(why)) => Ok(run.ended(Status::Skipped, why.to_string())),
            Err(LowerError::Failed(error)) => Err(error),
        }
    };
    let mut runs: Vec<Run> = match executor {
        // A thread of another pool would start the next context whenever it waits for the session, without bound.
        Executor::Machine => session.threads.install(|| contexts.par_iter().map(run_in).collect::<Result<_>>())?,
        Executor::Gpu(_) => contexts.iter().map(run_in).collect::<Result<_>>()?,
    };
    judge::compare_contexts(case, &mut runs)?;
    runs.extend(gaps.into_iter().map(|(toolchain, sm, why)| Run::new(Some(toolchain), sm).ended(Status::Skipped, why)));
    Ok(Suite { name: case.name.clone(), runs })
}

/// What two selections share, where an empty one stands for all. Returns `None` if they share nothing.
fn narrowed<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Option<Vec<T>> {
    if first.is_empty() || second.is_empty() {
        return Some([first, second].concat());
    }
    let shared = Vec::from_iter(first.iter().filter(|item| second.contains(item)).cloned());
    if shared.is_empty() { None } else { Some(shared) }
}
