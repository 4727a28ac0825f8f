//! The parts of lowering that need no LLVM. tests/files has those that do.

use super::{codes, contract};
use crate::base::finding::Place;
use crate::languages::Space;
use crate::rewriting::CallSite;
use crate::rewriting::for_tests::Origin;
use crate::shims::spec::{Call, Catalogue, Project};
use itertools::Itertools;
use std::sync::LazyLock;

static PROJECT: LazyLock<Project> = LazyLock::new(Project::built_in);

fn catalogue() -> &'static Catalogue {
    PROJECT.catalogue().unwrap()
}

/// A call whose first argument is a pointer with this origin.
fn site(call: &str, first: Origin) -> CallSite {
    let call: Call = call.parse().unwrap();
    let mut origins = vec![None; call.arguments.len()];
    origins[0] = Some(first);
    let (callee, place) = (call.name.clone(), Place::default());
    CallSite { callee, call: Some(call), origins, place, ..CallSite::default() }
}

fn violations(site: &CallSite) -> String {
    let (shim, variant) = catalogue().resolve(&site.callee).unwrap();
    contract::wrong_signature(shim, variant, site)
        .unwrap_or_else(|| contract::violations(shim, variant, site).join("\n"))
}

#[test]
fn an_immediate_is_checked_against_its_range_its_floor_and_the_known_alignment() {
    for (immediates, alignment, expected) in [
        ("i32 4, i32 4", None, ""),
        ("i32 8, i32 16", Some(16), ""),
        ("i32 2, i32 4", None, "but it is 2"),
        ("i32 12, i32 16", None, "but it is 12"),
        ("i32, i32 16", None, "known only at run time"),
        ("i32 16, i32 8", None, "at least `bytes`, but it is 8"),
        ("i32 8, i32 16", Some(8), "promises an alignment of 16, but `to` is aligned to only 8"),
        ("i64 8, i32 16", None, "(ptr addrspace(3), ptr addrspace(1), i64, i32)`"),
    ] {
        let call = format!("void @ptxshim_cp_async_shared_global(ptr addrspace(3), ptr addrspace(1), {immediates})");
        let found = violations(&site(&call, Origin { alignment, ..Origin::default() }));
        assert!(found.ends_with(expected) && found.is_empty() == expected.is_empty(), "{immediates}: {found}");
    }
}

#[test]
fn a_generic_pointer_is_refused_if_any_path_reaches_a_forbidden_space() {
    let reaching = |spaces: &[Space]| {
        let origin = Origin { spaces: spaces.iter().map(|space| space.number()).collect(), ..Origin::default() };
        violations(&site("i16 @ptxshim_atomic_cas_u16(ptr, i16, i16)", origin))
    };
    assert_eq!(reaching(&[]), "");
    assert_eq!(reaching(&[Space::Global, Space::Shared]), "");
    let message = "argument `address` of shim `atomic_cas_u16` must point to the global or shared address space, \
                   but it points to local memory";
    assert_eq!(reaching(&[Space::Global, Space::Local]), message);
    assert_eq!(contract::explain_symbol(catalogue(), "ptxshim_atomic_cas_u16_local"), message);
}

#[test]
fn only_a_pointer_that_optimising_may_trace_further_is_undecided() {
    let shim = catalogue().shim("atomic_cas_u16").unwrap();
    for is_obscured in [false, true] {
        let site = site("i16 @ptxshim_atomic_cas_u16(ptr, i16, i16)", Origin { is_obscured, ..Origin::default() });
        assert_eq!(contract::is_undecided(shim, &site), is_obscured);
    }
}

#[test]
fn no_two_kinds_of_finding_share_a_code() {
    let all = codes::all(PROJECT.reverts().unwrap());
    assert_eq!(all.iter().map(|code| code.name).duplicates().collect_vec(), [""; 0]);
}
