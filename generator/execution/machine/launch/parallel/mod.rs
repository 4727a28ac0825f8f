//! Runs the clusters of a launch on all cores, on the guess that they are independent and have no defect.
//!
//! The grid is cut into batches by its shape alone. Each batch runs with its own sanitizer, on its own copy of global
//! memory as it was at the start. If no batch touches what another writes, then no two of them race, and the outcome is
//! that of running them one after another. In any other case nothing is kept, and the launch starts again on one core.
//! So no result depends on the number of cores, and every report comes from the one scheduler.

mod footprint;
mod ledger;

pub use footprint::Footprint;

use super::{Grid, Job, Outcome, cluster_size, volume};
use crate::execution::machine::memory::{Memory, Snapshot};
use crate::execution::machine::thread::Stop;
use ledger::{Batch, Ledger};
use rayon::prelude::*;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};

/// A grid is cut into about this many batches, if their sizes allow it.
const BATCHES: u64 = 256;
/// The fewest threads in a batch, since a smaller one would cost more to start than to run. Only this many of a batch's
/// threads are resident at a time, which saves memory.
const FEWEST_THREADS: u64 = 128;
/// The most threads in a batch. Small batches let a conflict show early, and keep their shadow memory small.
const MOST_THREADS: u64 = 2048;
/// The number of batches for each core that may run or wait ahead of the ledger, which bounds their memory.
const LEAD: usize = 4;

struct Attempt<'a> {
    job: &'a Job<'a>,
    snapshot: Snapshot,
    batches: Vec<Range<usize>>,
    /// The number of instructions that all batches have executed.
    steps: AtomicU64,
    has_failed: AtomicBool,
    progress: Mutex<Progress>,
    has_progressed: Condvar,
}

#[derive(Default)]
struct Progress {
    started: usize,
    ledger: Ledger,
}

/// Tries to run the launch in parallel. Unless it is known to end with no defect, this returns `None` and leaves
/// `global` unchanged.
pub fn attempt(job: &Job, global: &mut Memory) -> Option<Outcome> {
    let batches = batches(job);
    // A seed asks for one particular interleaving of the blocks.
    if batches.len() < 2 || job.settings.seed != 0 {
        return None;
    }
    let (steps, has_failed, progress, has_progressed) = Default::default();
    let attempt = Attempt { job, snapshot: global.snapshot()?, batches, steps, has_failed, progress, has_progressed };
    let cores = rayon::current_num_threads().min(attempt.batches.len());
    (0..cores).into_par_iter().with_max_len(1).for_each(|_| attempt.work(LEAD * cores));
    if attempt.has_failed.into_inner() {
        return None;
    }
    let ledger = attempt.progress.into_inner().expect("no batch has panicked").ledger;
    Some(ledger.close(global, attempt.steps.into_inner()))
}

/// The numbers of each batch's clusters.
fn batches(job: &Job) -> Vec<Range<usize>> {
    let (threads, clusters) = (cluster_size(job.geometry), volume(job.numbering().clusters()));
    let length = (clusters / BATCHES).min(MOST_THREADS / threads).max(FEWEST_THREADS.div_ceil(threads));
    (0..clusters).step_by(length as usize).map(|first| first as usize..clusters.min(first + length) as usize).collect()
}

impl Attempt<'_> {
    /// Runs batches until none is left, and at most `lead` of them ahead of the ledger.
    fn work(&self, lead: usize) {
        let lock = || self.progress.lock().expect("no batch has panicked");
        let is_ahead = |it: &mut Progress| it.started >= it.ledger.entered() + lead && !self.has_failed.load(Relaxed);
        loop {
            let mut progress = self.has_progressed.wait_while(lock(), is_ahead).expect("no batch has panicked");
            let index = progress.started;
            if index == self.batches.len() || self.has_failed.load(Relaxed) {
                return;
            }
            progress.started += 1;
            drop(progress);

            // A panic must not leave the other cores waiting. It recurs when the launch starts again.
            let run = std::panic::AssertUnwindSafe(|| self.run(self.batches[index].clone()));
            let batch = std::panic::catch_unwind(run).ok().flatten();
            let mut progress = lock();
            if !batch.is_some_and(|batch| progress.ledger.submit(index, batch)) {
                self.has_failed.store(true, Relaxed);
            }
            self.has_progressed.notify_all();
        }
    }

    /// Runs one batch. Returns `None` if it has a defect or may depend on another, or if the attempt has already
    /// failed.
    fn run(&self, clusters: Range<usize>) -> Option<Batch> {
        let (job, mut memory, shared) = (self.job, self.snapshot.copy(), self.job.shared_memory());
        let footprint = Rc::new(RefCell::new(Footprint::default()));
        let start = |number| {
            // The sanitizer knows only this batch, so the threads are numbered from its start.
            let mut cluster = job.cluster(number, &shared)?;
            cluster.place = super::place(clusters.start + number, job.numbering().clusters());
            cluster.shared.footprint = Some(footprint.clone());
            Ok(cluster)
        };
        let after_round = |steps| {
            let is_over_budget = self.steps.fetch_add(steps, Relaxed) + steps > job.settings.steps;
            let is_in_vain = is_over_budget || self.has_failed.load(Relaxed) || !footprint.borrow().is_separable();
            if is_in_vain { Err(Stop::Halted) } else { Ok(()) }
        };
        let mut grid = Grid::new(job.geometry, &mut memory, job.settings);
        grid.sanitizer.use_sites(&job.sites);
        let finished = grid.run(clusters.len(), FEWEST_THREADS, start, after_round).ok()?;
        if !grid.sanitizer.reports(None, &job.names()).is_empty() {
            return None;
        }
        let printed = grid.services.printed;
        let (uses, reductions) = footprint.take().finish(&mut memory);
        Some(Batch { uses, reductions, writes: memory.into_writes(), printed, finished })
    }
}
