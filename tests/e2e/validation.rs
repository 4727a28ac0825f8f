//! Validation finds the miscompilations that a GPU shows, on just the LLVMs where it shows them.

use crate::support::{Project, install, is_exhaustive, run};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// The LLVMs whose plain code for each file of tests/cases/wrong gave a wrong value or a fault on an H200.
pub const WRONG: [(&str, RangeInclusive<u32>); 17] = [
    ("abs16-minimum", 15..=22),
    ("big-copy-overlap", 15..=22),
    ("big-copy-swap", 15..=23),
    ("byval-union-padding", 15..=19),
    ("float-to-i1", 15..=22),
    ("frem-inexact", 15..=23),
    ("funnel-shift-lanes", 15..=18),
    ("global-constructor", 21..=23),
    ("global-half", 15..=23),
    ("global-narrow-address", 15..=23),
    ("global-vec3-padding", 15..=22),
    ("rotate64-amount", 15..=18),
    ("shared-initial-value", 15..=23),
    ("shl-top-bit-sext", 22..=22),
    ("signed-i1-to-bfloat", 17..=22),
    ("v16i8-unaligned", 18..=19),
    ("varargs", 16..=22),
];

/// This option turns off the repairs of these cases, so that only a conservative form can make them right.
const UNREPAIRED: &str = "--without=wrong-arithmetic,wrong-load,wrong-selection,initial-value";

fn case(name: &str) -> String {
    format!("tests/cases/wrong/{name}.ll")
}

/// The versions on which `check` reports `miscompiled`.
fn flagged(name: &str, versions: impl Iterator<Item = u32>) -> Vec<u32> {
    let toolchains = Vec::from_iter(versions.map(|version| format!("llvm-{version}"))).join(",");
    let sm = if name.contains("bfloat") { "90" } else { "80" };
    let options = ["--sm", sm, "--format=json"];
    let report = run(&[&["check", &case(name), "--toolchain", &toolchains], &options[..]].concat()).exits(1).json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["code"] == "miscompiled");
    let contexts = findings.flat_map(|finding| finding["contexts"].as_array().unwrap());
    let versions = contexts.map(|context| context["toolchain"].as_str().unwrap()["llvm-".len()..].parse().unwrap());
    versions.collect::<BTreeSet<u32>>().into_iter().collect()
}

#[test]
fn check_flags_each_case_where_the_gpu_gets_it_wrong_and_nowhere_else() {
    for (name, wrong) in WRONG {
        // The usual run tries the first and last wrong versions, and the right ones next to them.
        let edges = [wrong.start() - 1, *wrong.start(), *wrong.end(), wrong.end() + 1];
        let tried = (15..=23).filter(|version| is_exhaustive() || edges.contains(version));
        let expected = Vec::from_iter(tried.clone().filter(|version| wrong.contains(version)));
        assert_eq!(flagged(name, tried), expected, "{name}");
    }
}

#[test]
fn faults_that_need_a_second_thread_show_in_the_events() {
    assert_eq!(flagged("mma-sunk", [15, 18, 19, 23].into_iter()), [15, 18]);
    assert_eq!(flagged("volatile-made-ldg", [18].into_iter()), [18]);
}

#[test]
fn lost_orderings_and_moved_convergent_operations_are_found() {
    assert_eq!(flagged("../rmw-order-dropped", [15, 22, 23].into_iter()), [15, 22]);
    for (toolchain, is_peeled) in [("llvm-15", false), ("llvm-16", true), ("llvm-23", true)] {
        let options = ["--toolchain", toolchain, "--sm=80", "--without=convergent-moved", "--explain"];
        let lowered = run(&[&["lower", &case("peeled-barrier")], &options[..]].concat()).passes();
        assert_eq!(lowered.stderr.contains("do not reach together"), is_peeled, "{toolchain}");
    }
    for name in ["../barrier-duplicated", "../activemask-merged"] {
        assert_eq!(flagged(name, [15, 23].into_iter()), [15, 23], "{name}");
    }
}

#[test]
fn bits_that_the_ir_fixes_and_where_variables_lie_are_compared() {
    for name in [
        "nan-sign-flip",
        "half-under-float-flush",
        "shared-default-align",
        "shared-zero-histogram",
        "two-dynamic-arrays",
    ] {
        assert_eq!(flagged(name, [15, 22].into_iter()), [15, 22], "{name}");
    }
    assert_eq!(flagged("nan-sign-mask", [17, 18].into_iter()), [18]);
    assert_eq!(flagged("exp2-bfloat-subnormal", [22].into_iter()), [22]);
}

#[test]
fn a_fault_after_a_long_loop_is_found() {
    assert_eq!(flagged("after-long-loop", [15, 16, 17].into_iter()), [15, 16]);
}

#[test]
fn a_finding_has_its_counterexample_and_is_the_same_every_time() {
    let project = || Project::empty().file("k.ll", include_str!("../cases/wrong/shl-top-bit-sext.ll")).with_own_cache();
    let check = || project().run(&["check", "k.ll", "--toolchain=llvm-22", "--sm=80", "--format=json"]).exits(1).json();
    let report = check();
    assert_eq!(report, check());
    let finding = report["findings"].as_array().unwrap().iter().find(|found| found["code"] == "miscompiled").unwrap();
    assert_eq!((&finding["function"], &finding["outcome"]), (&"k".into(), &"mended".into()));
    let expected = serde_json::json!({
        "input": ["[%in] = i32 -1 (0xffffffff)"],
        "subject": "[%out]",
        "expected": "i64 -2147483648 (0xffffffff80000000)",
        "actual": "i64 2147483648 (0x80000000)",
    });
    assert_eq!(finding["counterexample"], expected);
}

#[test]
fn a_finding_names_the_source_line_of_the_wrong_store() {
    let text = include_str!("../cases/wrong/frem-inexact.ll")
        .replace("%in) {", "%in) !dbg !3 {")
        .replace("ptr addrspace(1) %out\n", "ptr addrspace(1) %out, !dbg !4\n");
    let debug = r#"!llvm.dbg.cu = !{!1}
        !llvm.module.flags = !{!0}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
        !2 = !DIFile(filename: "rem.cu", directory: "")
        !3 = distinct !DISubprogram(name: "k", file: !2, type: !DISubroutineType(types: !{}), unit: !1, spFlags: DISPFlagDefinition)
        !4 = !DILocation(line: 7, scope: !3)"#;
    let project = Project::empty().file("k.ll", text + debug);
    project.run(&["check", "k.ll", "--toolchain=llvm-22", "--sm=80"]).exits(1).prints(&["in function `k` at rem.cu:7"]);
}

#[test]
fn lower_keeps_the_cheapest_form_that_validates_and_else_refuses() {
    let lower = |name, toolchain| run(&["lower", &case(name), "--toolchain", toolchain, "--sm=80", UNREPAIRED]);
    for (name, toolchain, remedy) in [
        ("big-copy-swap", "llvm-22", "`k`, so it is compiled with one lane at a time"),
        ("global-half", "llvm-15-on-22", "`table`, so it is compiled with its initial value as bytes"),
        ("rotate64-amount", "llvm-18", "opaque copies"),
        ("float-to-i1", "llvm-22", "only simple 32- and 64-bit operations"),
        ("funnel-shift-lanes", "llvm-18", "no optimisation"),
    ] {
        let notes = lower(name, toolchain).passes().stderr;
        assert!(notes.contains(remedy) && notes.matches("miscompiles").count() == 1, "{name}: {notes}");
    }
    lower("frem-inexact", "llvm-22").refuses(&["[miscompiled]", "input:", "expected: float", "actual:   float"]);
    run(&["lower", &case("frem-inexact"), "--toolchain=llvm-22", "--sm=80", "--no-validate", UNREPAIRED])
        .passes()
        .has(1, "div.rn");
}

#[test]
fn only_the_function_that_is_wrong_changes() {
    let right = "define void @other(ptr %p, <4 x i32> %v) {\n  store <4 x i32> %v, ptr %p\n  ret void\n}";
    let project = Project::empty().file("k.ll", include_str!("../cases/wrong/big-copy-swap.ll").to_owned() + right);
    let lower = |extra: &[&str]| {
        let ptx = project
            .run(&[&["lower", "k.ll", "--toolchain=llvm-22", "--sm=80", UNREPAIRED], extra].concat())
            .passes()
            .stdout;
        ptx.split_once(".func other").map(|(kernel, other)| (kernel.to_owned(), other.to_owned())).unwrap()
    };
    let (validated, plain) = (lower(&[]), lower(&["--no-validate"]));
    assert!(validated.0 != plain.0 && validated.1 == plain.1, "{validated:?}");
}

#[test]
fn bisect_names_the_version_and_the_pass_or_the_back_end() {
    let bisect = |name| run(&["bisect", &case(name), "--code=miscompiled", "--toolchain=llvm-18,llvm-19", "--sm=80"]);
    let change = "turns good between llvm-18 and llvm-19";
    bisect("funnel-shift-lanes").passes().prints(&[change, "instcombine is responsible"]);
    bisect("rotate64-amount").passes().prints(&[change, "the back end"]);
}

#[test]
fn libdevice_raises_no_false_alarm() {
    let libdevice = install("ptxas-12.9").join("nvvm/libdevice/libdevice.10.bc");
    let report =
        run(&["lower", libdevice.to_str().unwrap(), "--toolchain=llvm-22", "--sm=80", "--format=json"]).passes().json();
    let covered = &report["validation"];
    assert_eq!(report["notes"], serde_json::json!([]));
    assert!(covered["functions_tested"].as_u64() > Some(330), "{covered}");
    assert!(covered["blocks_reached"].as_u64().unwrap() * 10 > covered["blocks"].as_u64().unwrap() * 5, "{covered}");
}
