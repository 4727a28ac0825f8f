//! `ptxshim conform`: generates programs without undefined behaviour, and validates what LLVM, `lower` and ptxas make of them.

mod arithmetic;
mod calls;
mod cells;
mod chain;
mod constant;
mod expected;
mod export;
mod fault;
mod grid;
mod idioms;
mod judge;
mod kernel;
mod memory;
mod operation;
mod program;
mod ptxas;
mod random;
mod reduce;
mod split;
#[cfg(test)]
mod tests;
mod threads;

pub use cells::{Cell, run};
pub use export::bundle;
pub use fault::{Fault, Kind, group};
pub use judge::{Judge, Outcome};
pub use program::{Program, module};
pub use ptxas::{PtxasFault, group as group_faults_of_ptxas};

use crate::base::error::{Error, Result};
use crate::commands::test::Shard;
use fastrand::Rng;
use wildmatch::WildMatch;

/// Which programs to run.
pub struct Choice<'a> {
    /// Globs on the programs' names. If there are none, all programs match.
    pub patterns: &'a [String],
    /// How many of the grid's programs to run, or `None` for all of them.
    pub sample: Option<usize>,
    /// How many random programs to run.
    pub count: usize,
    /// How many programs of the idioms that ptxas folds to run.
    pub idioms: usize,
    /// How many programs for a block of threads to run.
    pub threaded: usize,
    pub seed: u64,
    pub shard: Shard,
}

/// The chosen programs of the grid, followed by the random ones, the idioms and the threaded ones.
pub fn programs(choice: &Choice) -> Result<Vec<Program>> {
    let grid = if choice.sample == Some(0) { Vec::new() } else { grid::programs() };
    let mut grid = Vec::from_iter(grid.into_iter().map(Program::Chain));
    let mut random = Vec::from_iter(random::programs(choice.seed, choice.count).into_iter().map(Program::Chain));
    random.extend(idioms::programs(choice.seed, choice.idioms).into_iter().map(Program::Chain));
    random.extend(threads::programs(choice.seed, choice.threaded).into_iter().map(Program::Threaded));
    let patterns = Vec::from_iter(choice.patterns.iter().map(|pattern| WildMatch::new(pattern)));
    let is_idle = |pattern: &&WildMatch| !grid.iter().chain(&random).any(|program| pattern.matches(program.name()));
    if let Some(pattern) = patterns.iter().find(is_idle) {
        return Err(Error::new(format!("no program matches `{pattern}`; `ptxshim conform --list` names them")));
    }
    let is_wanted = |program: &Program| patterns.is_empty() || patterns.iter().any(|it| it.matches(program.name()));
    grid.retain(is_wanted);
    random.retain(is_wanted);
    if let Some(mut wanted) = choice.sample {
        // This is selection sampling, which keeps similar programs together.
        let (mut rng, mut left) = (Rng::with_seed(choice.seed), grid.len() as u64);
        for program in std::mem::take(&mut grid) {
            if rng.u64(..left) < wanted as u64 {
                grid.push(program);
                wanted -= 1;
            }
            left -= 1;
        }
    }
    let Shard { index, count } = choice.shard;
    Ok(grid.into_iter().chain(random).skip(index as usize - 1).step_by(count as usize).collect())
}
