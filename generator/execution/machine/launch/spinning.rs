//! Notices when every thread is blocked, or spins on memory or on an mbarrier that no thread will change.
//!
//! This is Brent's search for cycles: while nothing changes, the threads' states are compared with earlier ones, which are
//! taken at doubling intervals.

use super::cluster::{Cluster, Member, State};
use crate::execution::machine::cooperation::Cooperation;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// The number of rounds without a change after which the search starts. It is a power of two.
const FIRST_MARK: u64 = 128;

/// An earlier state of a thread.
#[derive(Default)]
pub struct Mark {
    turns: u64,
    next: usize,
    fingerprint: u64,
    has_recurred: bool,
}

#[derive(Default)]
pub struct Spinning {
    /// The number of rounds in which threads have polled since anything changed.
    quiet_rounds: u64,
    was_stuck: bool,
}

impl Member<'_> {
    fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one((&self.thread.slots, &self.thread.stack))
    }

    fn is_stuck(&mut self, time: u64) -> bool {
        if self.turns == self.mark.turns {
            return match self.state {
                State::Ready(from) => from <= time,
                // A lane that waits for its warp to converge is not stuck, since it goes on alone after a while.
                State::Meeting { cooperation: Cooperation::Warp { has_mask: false, .. }, .. } => false,
                _ => true,
            };
        }
        self.mark.has_recurred = self.mark.has_recurred
            || self.thread.frame.next == self.mark.next && self.fingerprint() == self.mark.fingerprint;
        self.mark.has_recurred
    }
}

impl Spinning {
    /// Takes note of a round in which threads polled and changed nothing. Returns whether that will go on for ever.
    pub fn is_endless(&mut self, clusters: &mut [Cluster], time: u64) -> bool {
        self.quiet_rounds += 1;
        if self.quiet_rounds < FIRST_MARK {
            return false;
        }
        let members = clusters.iter_mut().flat_map(|cluster| &mut cluster.members);
        if self.quiet_rounds.is_power_of_two() {
            for member in members {
                let (turns, next, fingerprint) = (member.turns, member.thread.frame.next, member.fingerprint());
                member.mark = Mark { turns, next, fingerprint, has_recurred: false };
            }
            self.was_stuck = false;
            return false;
        }
        // This does not stop at the first thread that is not stuck, since `is_stuck` must update every thread's mark in
        // each round.
        let is_stuck = members.map(|member| usize::from(!member.is_stuck(time))).sum::<usize>() == 0;
        // A thread that was released in this round moves only in the next.
        std::mem::replace(&mut self.was_stuck, is_stuck) && is_stuck
    }
}
