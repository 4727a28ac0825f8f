//! Gathers what the batches have done, in the order of their numbers, for as long as they are independent.

use super::footprint::{Reductions, Use};
use crate::execution::machine::launch::system::MOST_PRINTED;
use crate::execution::machine::launch::{Finished, Outcome};
use crate::execution::machine::memory::{Memory, Space, Writes};
use crate::execution::machine::thread::Stop;
use crate::execution::machine::value::Word;
use rustc_hash::FxHashMap;

/// A batch that has run to its end with no defect.
pub struct Batch {
    pub uses: FxHashMap<u64, Use>,
    pub reductions: FxHashMap<u64, Reductions>,
    pub writes: Writes,
    pub printed: String,
    pub finished: Finished,
}

#[derive(Default)]
pub struct Ledger {
    entered: usize,
    /// The batches that have ended before an earlier one, by number.
    early: FxHashMap<usize, Batch>,
    uses: FxHashMap<u64, Use>,
    /// The size and the value of each element that has been reduced into, by address.
    totals: FxHashMap<u64, (usize, Word)>,
    writes: Writes,
    printed: String,
    was_contended: bool,
}

impl Ledger {
    /// The number of batches that have been entered.
    pub fn entered(&self) -> usize {
        self.entered
    }

    /// Enters a batch once all before it are entered. Returns whether the outcome can still be kept.
    pub fn submit(&mut self, number: usize, batch: Batch) -> bool {
        self.early.insert(number, batch);
        while let Some(batch) = self.early.remove(&self.entered) {
            if !self.enter(batch) {
                return false;
            }
            self.entered += 1;
        }
        true
    }

    fn enter(&mut self, batch: Batch) -> bool {
        if !batch.uses.into_iter().all(|(line, used)| self.uses.entry(line).or_default().join(used)) {
            return false;
        }
        for (address, Reductions { size, initial, operands, .. }) in batch.reductions {
            self.was_contended |= self.totals.contains_key(&address);
            let (_, total) = self.totals.entry(address).or_insert((size, initial));
            *total = operands.iter().fold(*total, |total, (update, it)| update.apply(total, *it, Space::Global));
        }
        self.writes.extend(batch.writes);
        self.was_contended |= batch.finished.was_contended;
        self.printed += &batch.printed;
        self.printed.len() <= MOST_PRINTED
    }

    /// Applies all batches to the memory that they started from.
    pub fn close(self, global: &mut Memory, steps: u64) -> Outcome {
        global.apply(self.writes);
        let stored =
            self.totals.into_iter().try_for_each(|(address, (size, total))| global.store(address, size, total));
        let end = stored.map(|()| Finished { was_contended: self.was_contended }).map_err(|_| Stop::OverBudget);
        Outcome { end, reports: Vec::new(), printed: self.printed, steps }
    }
}
