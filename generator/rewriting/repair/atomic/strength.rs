//! Decides by PTX's memory model whether a back end's own code is at least as strong as an access asks.

use super::access::{Access, Kind};
use crate::languages::consistency::{Consistency, Ordering, Scope};
use crate::languages::{Sm, Space};
use crate::rewriting::repair::support::probe::Opcode;

fn guarantees(opcode: &Opcode) -> Consistency {
    Consistency::from_ptx(&Vec::from_iter(opcode.0.split('.')))
}

fn is_sequential(guaranteed: Consistency) -> bool {
    guaranteed.ordering == Some(Ordering::SeqCst)
}

pub fn suffices(access: &Access, code: &[Opcode], sm: Sm) -> bool {
    let has_fence = |code: &[Opcode], is_enough: fn(Consistency) -> bool| {
        let mut fences = code.iter().filter(|opcode| opcode.has_any(&["membar", "fence"])).map(guarantees);
        fences.any(|fence| is_enough(fence) && fence.scope >= Some(access.scope))
    };
    if access.scope == Scope::Thread || access.is_unordered() {
        return true;
    }
    if access.kind == Kind::Fence {
        return (!access.is_sequential() || has_fence(code, is_sequential))
            && (!access.releases() || has_fence(code, Consistency::releases))
            && (!access.acquires() || has_fence(code, Consistency::acquires));
    }
    // In a compare-and-swap loop the `atom` is the access, and the load before it only a first guess.
    let is_strong = |opcode: &Opcode| opcode.has_any(&["ld", "st"]) && guarantees(opcode).ordering.is_some();
    let found =
        code.iter().position(|opcode| opcode.has_any(&["atom", "red"])).or_else(|| code.iter().position(is_strong));
    let Some((before, [opcode, after @ ..])) = found.map(|position| code.split_at(position)) else { return false };

    // Nothing outside the device can see shared memory, and before sm_60 nothing outside it sees an atomic.
    let is_ordering = access.acquires() || access.releases();
    let stays_on_device = (access.space == Space::Shared.number() && !is_ordering) || sm.number < 60;
    let guaranteed = guarantees(opcode);
    let is_seen =
        guaranteed.scope >= Some(if stays_on_device { access.scope.min(Scope::Device) } else { access.scope });
    is_seen
        && (!access.is_sequential() || has_fence(before, is_sequential))
        && (!access.releases() || guaranteed.releases() || has_fence(before, Consistency::releases))
        && (!access.acquires() || guaranteed.acquires() || has_fence(after, Consistency::acquires))
}
