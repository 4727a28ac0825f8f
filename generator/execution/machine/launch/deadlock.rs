//! Describes a cluster in which no thread can go on.

use super::WARP_SIZE;
use super::cluster::{Cluster, Member, State};
use super::report::ReportKind;
use super::sanitizer::Sanitizer;
use crate::execution::machine::code::Instruction;
use crate::execution::machine::cooperation::Cooperation;
use crate::execution::machine::thread::Stop;
use itertools::Itertools;

impl Cluster<'_> {
    /// Reports a deadlock, and names up to two threads that wait in different places.
    pub fn deadlock(&self, sanitizer: &mut Sanitizer) -> Stop {
        let mut warps = self.members.chunks(self.block_size).flat_map(|block| block.chunks(WARP_SIZE));
        let (kind, what, waiters) = match warps.find_map(divergence) {
            Some(waiters) => {
                (ReportKind::DivergentBarrier, "waits at an aligned barrier without its whole warp", waiters)
            }
            None => (ReportKind::Deadlock, "waits for ever", two_places(self.members.iter())),
        };
        sanitizer.explain(kind, what.into());
        waiters.iter().for_each(|member| sanitizer.blame(member.thread.actor()));
        let stop = Stop::Fault("deadlocks: every thread waits for another".into());
        let blamed = waiters.iter().find_map(|member| Some(member.thread.blame(stop.clone(), awaited(member)?)));
        blamed.unwrap_or(stop)
    }
}

/// Finds two lanes that show a divergent barrier. One waits at an aligned barrier. The other waits at a different
/// barrier or, in lockstep, is on a path that cannot reach the first.
fn divergence<'m, 'p>(warp: &'m [Member<'p>]) -> Option<Vec<&'m Member<'p>>> {
    let is_at_barrier = |member: &Member| match member.state {
        State::Meeting { cooperation: Cooperation::Barrier { is_aligned, .. }, .. } => is_aligned || member.path != 0,
        _ => false,
    };
    let first = warp.iter().find(|member| is_at_barrier(member))?;
    let others = warp.iter().filter(|member| first.path != 0 || is_at_barrier(member));
    Some(two_places([first].into_iter().chain(others))).filter(|waiters| waiters.len() == 2)
}

fn awaited<'p>(member: &Member<'p>) -> Option<&'p Instruction> {
    match member.state {
        State::Meeting { instruction, .. } | State::AtBarrier(instruction) | State::AtClusterBarrier(instruction) => {
            Some(instruction)
        }
        State::Ready(_) | State::Exited => None,
    }
}

/// Up to two of the live threads, which are at different instructions or on different paths.
fn two_places<'m, 'p>(members: impl Iterator<Item = &'m Member<'p>>) -> Vec<&'m Member<'p>> {
    let live = members.filter(|member| !member.has_exited());
    live.unique_by(|member| (super::warp::position(member).collect_vec(), member.path)).take(2).collect()
}
