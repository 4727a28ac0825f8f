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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::languages::PtxVersion;
    use crate::shims::spec::ShimFiles;

    /// The stand-in for `sm`, under a guard, for a call that is measured on the built-in targets from sm_90 on.
    fn found(having: &str, guard: &str, sm: &str) -> Result<String, Absence> {
        let shim =
            format!("[[shim]]\nname = 'ours'\ndoc = ''\nrequires = {{ {guard} }}\nptx = 'ret;'\nexpect = ['ret']");
        let catalogue = ShimFiles::alone("ours.toml", &shim).catalogue().unwrap();
        let derived = Derived { least_ptx: PtxVersion { major: 8, minor: 6 }, code: None };
        let column =
            |name: &str| (name.parse().unwrap(), having.split(' ').any(|it| it == name).then(|| derived.clone()));
        let facts = IntrinsicFacts {
            effects: Default::default(),
            reference: semver::Version::new(23, 0, 0),
            ptxas: None,
            targets: ["90", "90a", "100a", "120a"].map(column).into(),
            support: Default::default(),
        };
        let guards = [&catalogue.shim("ours").unwrap().requires, &Guard::default()];
        stand_in(&facts, sm.parse().unwrap(), guards).map(|(sm, _)| sm.to_string())
    }

    #[test]
    fn a_target_has_the_instructions_of_those_that_it_includes() {
        assert_eq!(found("90 90a 100a 120a", "", "103").as_deref(), Ok("sm_90"));
        assert_eq!(found("90a", "", "100"), Err(Absence::Lacking));
        assert_eq!(found("100a", "", "103a"), Err(Absence::Lacking));
    }

    #[test]
    fn a_guard_vouches_for_a_sibling_only_if_the_measurements_bear_it_out() {
        assert_eq!(found("100a", "sm = ['100f', '110f']", "101a").as_deref(), Ok("sm_100a"));
        assert_eq!(found("100a 120a", "sm = '>=100'", "121").as_deref(), Ok("sm_120a"));
        assert_eq!(found("100a", "sm = '>=100'", "103"), Err(Absence::Lacking));
        assert_eq!(found("100a", "sm = '103a'", "103a"), Err(Absence::Unmeasured));
    }
}
