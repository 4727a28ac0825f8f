//! Whether a back end's own code is at least as strong as an access asks, by PTX's memory model.

use super::access::{Access, Kind, Scope};
use crate::languages::{Sm, Space};
use crate::rewriting::repair::support::probe::Opcode;

/// A volatile access counts as a relaxed one of the whole system, and `atom` and `membar.gl` default to the device.
fn scope_of(opcode: &Opcode) -> Scope {
    let stated = Scope::SHARED_BY_THREADS.into_iter().find(|scope| opcode.has(scope.ptx()));
    stated.unwrap_or(if opcode.has("volatile") { Scope::System } else { Scope::Device })
}

pub fn suffices(access: &Access, code: &[Opcode], sm: Sm) -> bool {
    let has_fence = |code: &[Opcode], orders: &[&str]| {
        code.iter().any(|opcode| {
            (opcode.has("membar") || (opcode.has("fence") && opcode.has_any(orders)))
                && scope_of(opcode) >= access.scope
        })
    };
    let (releasing, acquiring) = (["release", "acq_rel", "sc"], ["acquire", "acq_rel", "sc"]);
    if access.scope == Scope::Thread || access.is_unordered() {
        return true;
    }
    if access.kind == Kind::Fence {
        return (!access.is_sequential() || has_fence(code, &["sc"]))
            && (!access.releases() || has_fence(code, &releasing))
            && (!access.acquires() || has_fence(code, &acquiring));
    }
    // In a compare-and-swap loop the `atom` is the access, and the load before it only a first guess.
    let is_strong = |opcode: &Opcode| {
        opcode.has_any(&["ld", "st"]) && opcode.has_any(&["volatile", "relaxed", "acquire", "release"])
    };
    let found =
        code.iter().position(|opcode| opcode.has_any(&["atom", "red"])).or_else(|| code.iter().position(is_strong));
    let Some((before, [opcode, after @ ..])) = found.map(|position| code.split_at(position)) else { return false };

    // Nothing outside the device can see shared memory, and before sm_60 nothing outside it sees an atomic.
    let is_ordering = access.acquires() || access.releases();
    let stays_on_device = (access.space == Space::Shared.number() && !is_ordering) || sm.number < 60;
    let is_seen = scope_of(opcode) >= access.scope || (stays_on_device && scope_of(opcode) >= Scope::Device);
    is_seen
        && (!access.is_sequential() || has_fence(before, &["sc"]))
        && (!access.releases() || opcode.has_any(&releasing) || has_fence(before, &releasing))
        && (!access.acquires() || opcode.has_any(&acquiring) || has_fence(after, &acquiring))
}
