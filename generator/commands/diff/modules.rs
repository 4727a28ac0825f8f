//! Lowers users' modules in each context, and treats the results as cells.

use super::{Pair, State};
use crate::base::error::{Error, Result};
use crate::base::finding::Finding;
use crate::base::{progress, text};
use crate::commands::test::{CellResult, Status};
use crate::driving::check::untested;
use crate::driving::lower::{Job, lower};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::{Sm, ptx};
use crate::shims::dispatch::{Context, Form};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

const REFUSED: &str = "module is refused: ";

/// Lowers each job in each context. The state's remarks name the cells that validation could not run.
pub fn lower_all(toolbox: &Toolbox, grid: &Grid, jobs: &[Job]) -> Result<State> {
    let planned = grid.contexts.iter().flat_map(|context| jobs.iter().map(move |job| (job, context)));
    let planned: Vec<_> = planned.filter(|(job, context)| job.why_incompatible(context).is_none()).collect();
    let total = planned.len();
    let bar = progress::bar(format!("Lowering {}", text::count(total, "cell")), total);
    let cell = |(job, context): (&Job, &Context)| {
        let (lowered, trace) = lower(toolbox, context, job);
        let (form, status, text) = match lowered {
            Ok(lowered) => {
                let emitted = lowered.text();
                (Form::Direct, Status::Passed, ptx::normal_form(&ptx::Listing::parse(&emitted), |_| true))
            }
            Err(error) if error.is_refusal() => {
                // The error itself names the context, which would keep equal refusals apart.
                let reasons = itertools::join(trace.refusals(), "\n");
                let reasons = itertools::join(reasons.lines().map(str::trim), " ");
                (Form::Refused, Status::Refused, format!("{REFUSED}{reasons}\n"))
            }
            Err(error) => return Err(error),
        };
        bar.inc(1);
        let (shim, toolchain, sm) = (job.name.to_owned(), context.toolchain.name.clone(), context.target.sm);
        let cell = CellResult { shim, toolchain, sm, form, status, problems: Vec::new(), text: text.into() };
        Ok((cell, untested::findings(job, &trace).into_iter().next()))
    };
    let lowered: Vec<(CellResult, Option<Finding>)> = planned.into_par_iter().map(cell).collect::<Result<_>>()?;

    let mut untested: IndexMap<(&str, &Finding), Vec<(&str, Sm)>> = IndexMap::new();
    for (cell, finding) in lowered.iter().filter_map(|(cell, finding)| Some((cell, finding.as_ref()?))) {
        untested.entry((&cell.shim, finding)).or_default().push((&cell.toolchain, cell.sm));
    }
    let remarks = untested
        .into_iter()
        .map(|((file, finding), contexts)| format!("{file} is untested with {}: {finding}.", grid.describe(contexts)))
        .collect();
    Ok(State { cells: lowered.into_iter().map(|(cell, _)| cell).collect(), remarks })
}

/// Returns a remark on each file that both sides refuse somewhere. A file that gives no PTX at all is an error, since
/// its refusals may be equal however it has changed.
pub fn uncompared(files: &[String], pairs: &[Pair], grid: &Grid) -> Result<Vec<String>> {
    let is_refused = |pair: &&Pair| [pair.before, pair.after].iter().flatten().all(|it| it.status == Status::Refused);
    let mut remarks = Vec::new();
    for file in files {
        let own = pairs.iter().filter(|pair| pair.cell().shim == *file).collect_vec();
        let refused = own.iter().copied().filter(is_refused).map(Pair::cell).collect_vec();
        let reason = refused.last().map(|cell| cell.text.trim_start_matches(REFUSED).trim_end());
        match reason {
            None if own.is_empty() => {
                return Err(Error::new(format!("cannot compare {file}, since no chosen toolchain can compile it")));
            }
            None => {}
            Some(reason) if refused.len() == own.len() => {
                return Err(Error::new(format!("cannot compare {file}, since neither side can compile it: {reason}")));
            }
            Some(reason) => {
                let contexts = grid.describe(refused.iter().map(|cell| (cell.toolchain.as_str(), cell.sm)));
                remarks.push(format!("Neither side can compile {file} with {contexts}: {reason}"));
            }
        }
    }
    Ok(remarks)
}
