//! Tests which instruction sequences count as strong enough by the PTX memory model.

use super::access::{Access, Kind};
use super::strength::suffices;
use crate::languages::consistency::Scope;
use crate::languages::{IrType, Space};
use crate::rewriting::repair::support::probe::Opcode;
use itertools::Itertools;

fn access(kind: Kind, ordering: &'static str, scope: Scope) -> Access {
    let (ty, space, orderings) = (IrType::Int(32), Space::Global.number(), vec![ordering.parse().unwrap()]);
    Access {
        kind,
        ty,
        space,
        alignment: 4,
        scope,
        scope_name: None,
        orderings,
        is_volatile: false,
        keeps_subnormals: false,
    }
}

fn update(ordering: &'static str, scope: Scope) -> Access {
    access(Kind::Update("add".to_owned()), ordering, scope)
}

/// Asserts that each `strong` sequence suffices and no `weak` one does. A sequence is opcodes with spaces between them.
#[track_caller]
fn check(access: Access, strong: &[&str], weak: &[&str]) {
    for (sequences, expected) in [(strong, true), (weak, false)] {
        for sequence in sequences {
            let code = sequence.split_whitespace().map(|opcode| Opcode(opcode.to_owned())).collect_vec();
            assert_eq!(suffices(&access, &code, "70".parse().unwrap()), expected, "{access} as `{sequence}`");
        }
    }
}

#[test]
fn a_bare_atom_is_relaxed_and_covers_only_the_device() {
    check(update("monotonic", Scope::Device), &["atom.add", "red.add", "atom.sys.add"], &["atom.cta.add", "ld add st"]);
    check(update("monotonic", Scope::System), &["atom.relaxed.sys.add"], &["atom.add", "atom.cluster.add"]);
    check(Access { space: Space::Shared.number(), ..update("monotonic", Scope::System) }, &["atom.shared.add"], &[]);
    check(update("seq_cst", Scope::Thread), &["atom.add"], &[]);
}

#[test]
fn a_fence_must_be_on_the_right_side_and_wide_enough() {
    check(
        update("release", Scope::Device),
        &["atom.release.gpu", "atom.acq_rel.sys", "membar.gl atom", "fence.acq_rel.gpu atom"],
        &["atom", "atom.acquire.gpu", "atom membar.gl", "membar.cta atom", "fence.acquire.gpu atom"],
    );
    check(
        access(Kind::Load, "acquire", Scope::System),
        &["ld.acquire.sys", "ld.volatile membar.sys", "ld.relaxed.sys fence.acq_rel.sys"],
        &["ld.volatile", "membar.sys ld.volatile", "ld.volatile membar.gl", "ld membar.sys", "ld.acquire.gpu"],
    );
}

#[test]
fn sequential_consistency_needs_a_sequential_fence_first() {
    check(
        update("seq_cst", Scope::System),
        &["fence.sc.sys atom.acquire.sys", "membar.sys atom.sys membar.sys"],
        &["atom.acq_rel.sys", "fence.acq_rel.sys atom.acquire.sys", "fence.sc.sys atom.relaxed.sys"],
    );
    check(
        access(Kind::Fence, "seq_cst", Scope::Device),
        &["fence.sc.gpu", "membar.sys"],
        &["", "fence.acq_rel.gpu", "fence.sc.cta"],
    );
}

#[test]
fn the_load_before_a_compare_and_swap_loop_is_not_the_access() {
    check(
        update("acquire", Scope::System),
        &["ld atom.acquire.sys.cas bra"],
        &["ld.acquire.sys atom.relaxed.sys.cas bra"],
    );
}
