//! `mbarrier`. The object's own bytes and the states that it hands out are opaque, so it is kept beside memory.

use super::cluster::{Member, View, in_block};
use super::sanitizer::Past;
use crate::execution::machine::access::check_alignment;
use crate::execution::machine::code::Instruction;
use crate::execution::machine::cooperation::MbarrierOp;
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::{Stop, Touch};
use crate::execution::machine::value::{Byte, Word, mask};
use crate::languages::consistency::Scope;

const MOST_ARRIVALS: u64 = mask(20);
/// A state is the phase's parity in this bit, and the pending count below it.
const PARITY_SHIFT: u32 = 63;

#[derive(Default)]
pub struct Mbarrier {
    parity: u64,
    expected: u64,
    pending: u64,
    /// The number of bytes that are still due, which the ISA calls the tx-count.
    bytes: i64,
    arrivals: Arrivals,
    /// The arrivals as they were when the last phase completed.
    completed: Arrivals,
}

/// The accesses that happen before an mbarrier's arrivals and completed copies so far.
#[derive(Clone, Default)]
struct Arrivals {
    /// The part that every wait acquires. It comes from the arrivals of the mbarrier's own block, and from copies.
    local: Past,
    /// The part that comes from the arrivals of other blocks. Only a wait with cluster scope acquires it.
    remote: Past,
}

impl Mbarrier {
    /// Applies arrivals and a change in the bytes that are due. Returns whether the phase is complete.
    pub fn advance(&mut self, arrivals: u64, bytes: i64) -> Result<bool, Stop> {
        let pending = self.pending.checked_sub(arrivals);
        self.pending = pending.ok_or_else(|| Stop::Fault("arrives more often than an mbarrier expects".into()))?;
        self.bytes = self.bytes.wrapping_add(bytes);
        let is_complete = self.pending == 0 && self.bytes == 0;
        if is_complete {
            (self.parity, self.pending) = (self.parity ^ 1, self.expected);
            self.completed = self.arrivals.clone();
        }
        Ok(is_complete)
    }
}

impl View<'_> {
    /// The mbarrier at an address. If a copy instruction is being executed, the copy is also recorded as completing in
    /// the mbarrier's current phase.
    pub fn mbarrier(&mut self, address: u64) -> Result<&mut Mbarrier, Stop> {
        let barrier = self.shared.mbarriers.get_mut(&address);
        let barrier = barrier.ok_or_else(|| Stop::Fault("uses an mbarrier that is not initialised".into()))?;
        if let (Some(detector), Some(copying)) = (&mut self.sanitizer.detector, self.sanitizer.copying) {
            barrier.arrivals.local.join(&detector.completed_copies(self.shared.running, copying));
        }
        Ok(barrier)
    }
}

impl Member<'_> {
    pub fn mbarrier(&mut self, op: MbarrierOp, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        let first = self.number(at, 0, view)?;
        let second = if at.inputs.len() > 1 { self.number(at, 1, view)? } else { 1 };
        if !matches!(op, MbarrierOp::Init | MbarrierOp::PendingCount) && view.shared.mbarriers.contains_key(&first) {
            // Each use must come after the initialisation.
            view.sanitizer.touch(&Touch::weak(self.thread.actor(), Access::Load, first, 8), &[]);
        }
        match op {
            MbarrierOp::Init => {
                if Space::of(first) != Space::Shared || !(1..=MOST_ARRIVALS).contains(&second) {
                    return Err(Stop::Fault(
                        "initialises an mbarrier outside shared memory, or for a count out of range".into(),
                    ));
                }
                check_alignment("writes", first, 8, 8)?;
                self.thread.write_bytes(first, &[Byte::garbage(first); 8], view)?;
                let barrier = Mbarrier { expected: second, pending: second, ..Mbarrier::default() };
                view.shared.mbarriers.insert(first, barrier);
            }
            MbarrierOp::Invalidate => {
                view.mbarrier(first)?;
                view.shared.mbarriers.remove(&first);
            }
            MbarrierOp::Arrive { drops, expects_bytes, may_complete } => {
                let is_local = in_block(first, 0) + self.thread.shared_offset == first;
                let scope = if is_local { Scope::Block } else { Scope::Cluster };
                let released =
                    view.sanitizer.order().map(|it| it.arrive_within(scope, self.thread.id, at.consistency()));
                let barrier = view.mbarrier(first)?;
                let Arrivals { local, remote } = &mut barrier.arrivals;
                if is_local { local } else { remote }.join(&released.unwrap_or_default());
                let state = barrier.parity << PARITY_SHIFT | barrier.pending;
                let (arrivals, bytes) = if expects_bytes { (1, second as i64) } else { (second, 0) };
                barrier.expected = barrier.expected.saturating_sub(if drops { arrivals } else { 0 });
                if barrier.advance(arrivals, bytes)? && !may_complete {
                    return Err(Stop::Fault("completes a phase that it promises not to".into()));
                }
                self.resume(at, &[Word { bits: state, undefined: 0, uncertain: u64::MAX }]);
            }
            MbarrierOp::ExpectBytes => _ = view.mbarrier(first)?.advance(0, second as i64)?,
            MbarrierOp::CompleteBytes => _ = view.mbarrier(first)?.advance(0, (second as i64).wrapping_neg())?,
            MbarrierOp::Test { by_parity } => {
                let parity = if by_parity { second & 1 } else { second >> PARITY_SHIFT };
                let barrier = view.mbarrier(first)?;
                let is_complete = barrier.parity != parity;
                if let Some(Arrivals { local, remote }) = is_complete.then(|| barrier.completed.clone())
                    && let Some(order) = view.sanitizer.order()
                {
                    order.depart_within(Scope::Block, self.thread.id, at.consistency(), &local);
                    order.depart_within(Scope::Cluster, self.thread.id, at.consistency(), &remote);
                }
                self.resume(at, &[Word::exact(is_complete.into())]);
            }
            MbarrierOp::PendingCount => self.resume(at, &[Word::exact(first & MOST_ARRIVALS)]),
        }
        Ok(())
    }
}
