//! The barriers of a block, which count whole warps, and that of a cluster.

use super::WARP_SIZE;
use super::cluster::{Member, State, View, malformed};
use super::sanitizer::{Past, Sanitizer};
use super::warp::{Group, numbers};
use crate::execution::machine::cooperation::{BarrierOp, Cooperation};
use crate::execution::machine::thread::Stop;
use crate::execution::machine::value::Word;
use rustc_hash::FxHashMap;

const BARRIERS: u64 = 16;

#[derive(Default)]
pub struct Barrier {
    arrived_warps: usize,
    /// The number of warps to wait for, or `None` for all that have not exited.
    expected_warps: Option<usize>,
    /// The waiting threads, by their index in the block.
    waiting: Vec<(usize, BarrierOp)>,
    /// The predicates that the threads have given to `bar.red`.
    predicates: Vec<Word>,
    /// The accesses that happen before the arrivals at this barrier.
    past: Past,
}

/// Records that all lanes of the warp with that index have reached a barrier.
pub fn arrive<'p>(
    warp: &mut [Member<'p>],
    index: usize,
    group: &Group<'p>,
    barriers: &mut FxHashMap<u64, Barrier>,
    view: &mut View,
) -> Result<(), Stop> {
    let number = warp[group[0].0].number(group[0].1, 0, view)?;
    let barrier = barriers.entry(number).or_default();
    barrier.arrived_warps += 1;
    if let Some(order) = view.sanitizer.order() {
        barrier.past.join(&order.publish_lanes(&numbers(warp, group), true));
    }
    for &(lane, at) in group {
        let member = &mut warp[lane];
        let State::Meeting { cooperation: Cooperation::Barrier { op, .. }, .. } = member.state else {
            return Err(malformed());
        };
        if number >= BARRIERS || member.number(at, 0, view)? != number {
            return Err(Stop::Fault("names a barrier that does not exist, or several in one warp".into()));
        }
        let reduces = !matches!(op, BarrierOp::Sync | BarrierOp::Arrive);
        if reduces {
            barrier.predicates.push(member.operand(at, at.inputs.len() - 1)?);
        }
        if at.inputs.len() > 1 + usize::from(reduces) {
            let threads = member.number(at, 1, view)? as usize;
            if !threads.is_multiple_of(WARP_SIZE) {
                return Err(Stop::Fault(format!("waits for {threads} threads, which is not a number of whole warps")));
            }
            barrier.expected_warps = Some(threads / WARP_SIZE).filter(|warps| *warps > 0);
        }
        if op == BarrierOp::Arrive {
            member.resume(at, &[]);
        } else {
            member.state = State::AtBarrier(at);
            barrier.waiting.push((index * WARP_SIZE + lane, op));
        }
    }
    Ok(())
}

/// Releases the threads of each complete barrier, and returns whether there was one.
pub fn release(block: &mut [Member], barriers: &mut FxHashMap<u64, Barrier>, sanitizer: &mut Sanitizer) -> bool {
    let before = barriers.len();
    barriers.retain(|_, barrier| {
        let live_warps = || block.chunks(WARP_SIZE).filter(|warp| !warp.iter().all(Member::has_exited)).count();
        if barrier.arrived_warps < barrier.expected_warps.unwrap_or_else(live_warps) {
            return true;
        }
        if let Some(order) = sanitizer.order() {
            // A barrier for the whole block also waits for the threads that exit, and one for fewer warps does not.
            let is_for_all = barrier.expected_warps.is_none_or(|warps| warps * WARP_SIZE >= block.len());
            if is_for_all && barrier.waiting.len() == block.iter().filter(|member| !member.has_exited()).count() {
                order.publish_block(block[0].thread.id, &mut barrier.past);
            }
            order.acquire_all(barrier.waiting.iter().map(|(thread, _)| block[*thread].thread.id), &barrier.past);
        }
        let count = barrier.predicates.iter().filter(|predicate| predicate.bits != 0).count();
        let unknown = Word::default().depending_on(&barrier.predicates);
        for &(thread, op) in &barrier.waiting {
            let bits = match op {
                BarrierOp::And => (count == barrier.predicates.len()).into(),
                BarrierOp::Or => (count > 0).into(),
                _ => count as u64,
            };
            if let State::AtBarrier(at) = block[thread].state {
                block[thread].resume(at, &[Word { bits, ..unknown }]);
            }
        }
        false
    });
    barriers.len() < before
}

/// Releases the threads whose cluster barrier is complete, and returns whether there were any.
pub fn release_cluster(members: &mut [Member], arrivals: &[Past; 2], sanitizer: &mut Sanitizer) -> bool {
    let live = members.iter().filter(|member| !member.has_exited());
    let completed = live.map(|member| member.cluster_arrivals).min().unwrap_or(0);
    let mut has_released = false;
    for member in members.iter_mut().filter(|member| (1..=completed).contains(&member.cluster_arrivals)) {
        if let State::AtClusterBarrier(at) = member.state {
            if let Some(order) = sanitizer.order() {
                order.depart(member.thread.id, at.consistency(), &arrivals[member.cluster_arrivals as usize % 2]);
            }
            member.resume(at, &[]);
            has_released = true;
        }
    }
    has_released
}
