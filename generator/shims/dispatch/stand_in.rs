//! Carries what the lock knows about a call over to a target on which it was not measured.

use crate::languages::Sm;
use crate::shims::spec::{Derived, Guard, IntrinsicFacts};

/// Why a target does not get a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absence {
    Lacking,
    /// The guards admit no target that was measured.
    Unmeasured,
}

/// The measured target whose facts about a call serve `sm`, with its PTX. `guards` are those above the call, and hold
/// for `sm`.
///
/// A GPU has the instructions of the targets that it includes. That says nothing of a sibling, as sm_103a is of
/// sm_100a. There the guards decide, provided that they name targets and that every measured one has the instruction.
pub fn stand_in<'a>(facts: &'a IntrinsicFacts, sm: Sm, guards: [&Guard; 2]) -> Result<(Sm, &'a Derived), Absence> {
    let having = |measured: Sm| Ok((measured, facts.targets[&measured].as_ref().ok_or(Absence::Lacking)?));
    if let Some(nearest) = sm.nearest(facts.targets.keys().copied())
        && (nearest.includes(sm) || having(nearest).is_ok())
    {
        return having(nearest);
    }
    let admitted = || facts.targets.keys().copied().filter(|other| guards.iter().all(|guard| guard.admits(*other)));
    if guards.iter().all(|guard| guard.targets().is_empty()) || admitted().any(|other| having(other).is_err()) {
        return Err(Absence::Lacking);
    }
    having(admitted().min_by_key(|other| other.architecture().abs_diff(sm.architecture())).ok_or(Absence::Unmeasured)?)
}
