//! Seeded programs for a block of threads, with barriers, warp operations, shared memory and atomics in branches and
//! loops. Each is a tree of statements that is free of races, and has one result under every schedule.

mod function;
mod generate;
mod model;
mod shrink;
mod statement;
#[cfg(test)]
mod tests;
mod write;

pub use generate::programs;

use itertools::Itertools;
use statement::Statement;

const THREADS: u32 = 64;
const LANES: u32 = 32;

/// Where each array starts in `%out`, in words. The first three have a word for each thread.
const RESULTS: u32 = 0;
const RECORDS: u32 = THREADS;
const CELLS: u32 = 2 * THREADS;
const TOTALS: u32 = 3 * THREADS;
const OUT_WORDS: u32 = TOTALS + statement::Update::ALL.len() as u32;

/// An odd multiplier that spreads a small number over all bits.
const SPREAD: u32 = 0x2545_f491;

/// A kernel for one block of [`THREADS`] threads. Each thread has a value `x` of its own, and all have one value `u`.
/// Both start from `%in`, and end up in `%out`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Threaded {
    pub name: String,
    /// The threads from this index on return at once.
    live: u32,
    body: Vec<Statement>,
}

impl Threaded {
    /// The kinds of statement that the program has, in alphabetical order.
    pub fn operations(&self) -> Vec<&'static str> {
        let early_exit = (self.live < THREADS).then_some("early exit");
        statement::all(&self.body).into_iter().map(Statement::name).chain(early_exit).sorted().dedup().collect()
    }

    /// The number of the oldest `sm` that has all the program's instructions.
    pub fn least_sm(&self) -> u16 {
        statement::all(&self.body).into_iter().map(Statement::least_sm).max().unwrap_or(0)
    }
}
