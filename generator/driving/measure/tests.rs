//! Reading what tools print. tests/e2e asks the tools themselves.

use super::intrinsics::with_immediates;
use super::lift::lift;
use super::{Drift, base_of, opcodes, version_after};
use crate::rewriting::Intrinsic;
use crate::shims::spec::Call;
use serde_json::json;
use std::collections::BTreeSet;

fn probe(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.visible .entry probe()\n{{\n.reg .pred %p<2>;\n.reg .b32 %r<13>;\n{body}\nret;\n}}"
    )
}

#[test]
fn lifting_numbers_results_first_and_declares_temporaries() {
    let direct = "// ptxshim.in %r1;\n// ptxshim.in %r12;\nadd.s32 %r2, %r12, %r1;\n// ptxshim.out %r2;";
    assert_eq!(lift(&probe(direct)).unwrap(), "add.s32 $0, $2, $1;");

    let vote = "// ptxshim.in %r1;\nsetp.ne.b32 %p1, %r1, 0;\nvote.sync.ballot.b32 %r2, %p1, -1;\n// ptxshim.out %r2;";
    let lifted = lift(&probe(vote)).unwrap();
    assert_eq!(lifted, "{ .reg .pred t0; setp.ne.b32 t0, $1, 0; vote.sync.ballot.b32 $0, t0, -1; }");
    assert_eq!(opcodes(&lifted), ["setp.ne.b32", "vote.sync.ballot.b32"]);
}

#[test]
fn a_result_that_shares_a_register_is_copied() {
    let lifted = lift(&probe("// ptxshim.in %r1;\n// ptxshim.out %r1;")).unwrap();
    assert_eq!((lifted.as_str(), opcodes(&lifted).len()), ("mov.b32 $0, $1;", 0));
}

#[test]
fn code_that_inline_ptx_cannot_hold_is_not_lifted() {
    for body in ["@%p1 bra $L1;\n$L1:", "call.uni helper, ();", ".local .align 4 .b8 depot[8];"] {
        assert_eq!(lift(&probe(body)), None, "{body}");
    }
    assert_eq!(lift(&(probe("mov.u32 %r1, table;") + "\n.global .b32 table;")), None);
}

fn intrinsic(name: &str, ty: &str, attributes: &[&str]) -> Intrinsic {
    let (overloads, attributes) = (ty.matches("%any").count(), attributes.iter().map(|it| it.to_string()).collect());
    Intrinsic { name: name.to_owned(), ty: ty.to_owned(), overloads, attributes, immediates: Vec::new() }
}

#[test]
fn only_an_overloaded_intrinsic_has_instances() {
    let listed = [("ldu", "i32 (%any0)"), ("ldu.f", "float (%any0)"), ("sync", "void ()")];
    let listed = listed.map(|(name, ty)| intrinsic(name, ty, &[]));
    let bases = ["ldu.p1", "ldu.f.p1", "sync", "sync.all", "ld"].map(|name| Some(&*base_of(&listed, name)?.name));
    assert_eq!(bases, [Some("ldu"), Some("ldu.f"), Some("sync"), None, None]);
}

#[test]
fn drift_lists_changes_of_meaning_and_not_of_spelling() {
    let old = [
        intrinsic("cvt", "i16 (float)", &["readnone"]),
        intrinsic("ldg", "i32 (%any0)", &[]),
        intrinsic("load", "i32 (ptr)", &["argmemonly", "readonly"]),
        intrinsic("vote", "i1 (i1)", &["inaccessiblememonly", "nounwind"]),
    ];
    let new = [
        intrinsic("cvt", "bfloat (float)", &["memory(none)"]),
        intrinsic("elect", "i1 ()", &[]),
        intrinsic("load", "i32 (ptr)", &["memory(argmem: read)"]),
        Intrinsic { immediates: vec![0], ..intrinsic("vote", "i1 (i1)", &["memory(inaccessiblemem: readwrite)"]) },
    ];
    assert_eq!(
        json!(Drift::between(&old, &new, None)),
        json!({
            "added": ["elect"],
            "removed": ["ldg"],
            "retyped": ["cvt"],
            "types": { "cvt": { "from": "i16 (float)", "to": "bfloat (float)" } },
            "attributes": { "vote": { "gained": ["immarg(argument 1)"], "lost": ["nounwind"] } },
        })
    );
    let used = Drift::between(&old, &new, Some(&BTreeSet::from(["ldg.p1".to_owned()])));
    assert_eq!(json!(used), json!(Drift { removed: vec!["ldg".to_owned()], ..Drift::default() }));
}

#[test]
fn immediates_are_filled_in_turn_and_fit_their_types() {
    let call: Call = "void @llvm.nvvm.copy(ptr, i32, i32, i1)".parse().unwrap();
    let filled = "void @llvm.nvvm.copy(ptr, i32, i32 32, i1 1)".parse().unwrap();
    assert_eq!(with_immediates(&call, &[2, 3], [32, 128]), filled);
}

#[test]
fn a_vendors_suffix_is_no_part_of_a_version() {
    for (printed, marker, expected) in [
        ("LLVM (http://llvm.org/):\n  LLVM version 19.1.7-rust-1.85.1-stable\n", "LLVM version ", Some("19.1.7")),
        ("  LLVM version 15.0.7jl\n", "LLVM version ", Some("15.0.7")),
        ("Cuda compilation tools, release 12.9, V12.9.86\n", ", V", Some("12.9.86")),
        ("LLVM version 23\n", "LLVM version ", None),
        ("GNU assembler 2.40.0", ", V", None),
    ] {
        assert_eq!(version_after(printed, marker), expected.map(|version| version.parse().unwrap()), "{printed}");
    }
}
