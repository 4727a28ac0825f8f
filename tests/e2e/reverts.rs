//! Reverts: applied by `lower`, proved by `test`, emitted by `generate`.

use crate::support::{Project, Run, install, llvm_toolchains, lower_case, lower_text, repository, run};
use std::process::Command;

fn case(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/cases/{name}.ll"))).unwrap()
}

fn lower_with(name: &str, toolchain: &str, flags: &[&str]) -> Run {
    run(&[&["lower", &format!("tests/cases/{name}.ll"), "--toolchain", toolchain, "--sm", "80"], flags].concat())
}

#[test]
fn the_cases_come_out_right_on_every_toolchain() {
    for toolchain in llvm_toolchains() {
        lower_case("shared-lookup-table", toolchain, "80").passes().prints(&["st.shared"]).has(0, "table");
        lower_case("rounding-mode-lost", toolchain, "80").passes().has(1, "cvt.rz.f32.s32");
        let twins = lower_with("twin-kernels-merged", toolchain, &["--passes", "default<O2>,mergefunc"]);
        twins.passes().has(2, ".entry").has(2, "st.global").has(0, "call");
        lower_with("fma-lost", toolchain, &["--with", "fma-lost"]).passes().has(1, "fma.rn.f32");
    }
}

#[test]
fn an_opt_in_is_off_until_the_matrix_asks_for_it() {
    let project = Project::with_llvm(&[22], &["sm_80"]).file("axpy.ll", case("fma-lost"));
    let lower = || project.run(&["lower", "axpy.ll", "--toolchain", "llvm-22", "--sm", "80"]);
    lower().passes().has(0, "fma").has(1, "mul.rn.f32");
    let matrix = project.read("matrix.toml");
    project.write("matrix.toml", format!("{matrix}\n[reverts]\nfma-lost = true\n"));
    lower().passes().has(1, "fma.rn.f32");
    project.write("matrix.toml", format!("{matrix}\n[reverts]\nfma-lots = true\n"));
    lower().exits(2).complains(&["did you mean `fma-lost`?"]);
}

#[test]
fn a_rounding_mode_survives_inlining_and_a_constant_operand() {
    let ir = "declare float @llvm.nvvm.ull2f.rz(i64)
        define internal float @inner(i64 %n) {
          %f = call float @llvm.nvvm.ull2f.rz(i64 %n)
          ret float %f
        }
        define ptx_kernel void @outer(ptr addrspace(1) %out) {
          %f = call float @inner(i64 16777219)
          store float %f, ptr addrspace(1) %out
          ret void
        }";
    lower_text(ir, "llvm-16-on-22", "60").passes().has(1, "cvt.rz.f32.u64").has(0, "opaque");
}

#[test]
fn generic_pointers_to_shared_memory_stay_out_of_tables_too() {
    let mut ir =
        case("shared-lookup-table").replace("ptr addrspace(3) [", "ptr [").replace("ptr addrspace(3) %dst", "ptr %dst");
    for name in ["@north", "@east", "@south", "@west"] {
        ir = ir.replace(&format!("[ {name},"), &format!("[ addrspacecast (ptr addrspace(3) {name} to ptr),"));
    }
    lower_text(&ir, "llvm-21", "90").passes().has(0, "table");
}

/// A project whose one revert has the rounding case as its reproducer.
fn with_revert(keys: &str) -> Project {
    let revert = format!(
        "[[revert]]\nname = \"mine\"\nreason = \"Why.\"\n{keys}\nreproducer.file = \"case.ll\"\nreproducer.expect = \"cvt.rz.f32.s32\"\n"
    );
    let project = Project::with_llvm(&[15, 19, 22], &["sm_80"]).file("shims/reverts/mine.toml", revert);
    project.file("shims/reverts/case.ll", case("rounding-mode-lost"))
}

#[test]
fn each_action_can_repair_a_reproducer() {
    let by_hand = r#"override = '''
        define float @llvm.nvvm.i2f.rz(i32 %n) {
          %f = call float asm "cvt.rz.f32.s32 $0, $1;", "=f,r"(i32 %n)
          ret float %f
        }'''"#;
    let actions = [
        "leave_out = \"instcombine\"",
        "options = \"-opt-bisect-limit=0\"",
        "attributes = \"noinline optnone\"",
        by_hand,
    ];
    for action in actions {
        let proved = with_revert(&format!("when = {{ llvm = \"<20\" }}\n{action}")).run(&["test", "--revert", "mine"]);
        proved.passes().prints(&["revert mine is needed with llvm-15, llvm-19 on sm_80", "3 cells: 3 passed"]);
    }
}

#[test]
fn added_passes_run_even_with_an_empty_pipeline() {
    for key in ["run_before", "run_after"] {
        let project = with_revert(&format!("{key} = \"instcombine\""));
        let arguments = ["lower", "shims/reverts/case.ll", "--toolchain=llvm-15", "--sm=80", "--passes="];
        project
            .run(&[&arguments[..], &["--without=rounding-mode-lost", "--no-validate"]].concat())
            .passes()
            .has(1, "cvt.rn.f32.s32");
    }
}

#[test]
fn test_says_where_a_revert_can_go_and_where_it_is_missing() {
    let test = |keys: &str| with_revert(keys).run(&["test", "--revert", "mine"]);
    test("hide = \"llvm.nvvm.i2f.rz\"").passes().prints(&["no longer needed with llvm-22 on sm_80"]);
    let narrow = test("hide = \"llvm.nvvm.i2f.rz\"\nwhen = { llvm = \"15\" }");
    narrow.exits(1).prints(&["revert:mine: llvm-19 on sm_80", "is needed here", "1 failed"]);
    test("leave_out = \"gvn\"").exits(1).prints(&["does not repair its reproducer", "2 failed"]);

    let idle = with_revert("hide = \"llvm.nvvm.i2f.rz\"");
    idle.write("shims/reverts/case.ll", case("rounding-mode-lost").replace("%n) {", "%n) noinline optnone {"));
    idle.run(&["test", "--revert", "mine"]).exits(1).prints(&["is not proved"]);
}

#[test]
fn every_built_in_revert_and_repair_is_needed_somewhere() {
    let project = Project::with_llvm(&[15, 21, 22, 23], &["sm_60", "sm_90"]);
    let unknown = project.run(&["test", "--revert", "?"]).exits(2).stderr;
    let codes: Vec<&str> = unknown.split('`').skip(3).step_by(2).filter(|code| *code != "cartesian-getindex").collect();
    let report = project.run(&["test", "--format", "json", "--revert", &codes.join(",")]).passes().json();
    let proofs = report["proofs"].as_array().unwrap();
    assert_eq!(proofs.len(), codes.len());
    for proof in proofs {
        assert!(!proof["needed"].as_array().unwrap().is_empty(), "{proof}");
    }
}

#[test]
fn a_mistake_in_a_revert_is_pointed_at() {
    let complaint = |keys: &str, phrase: &str| {
        drop(with_revert(keys).run(&["test", "--revert", "mine"]).exits(2).complains(&[phrase]))
    };
    complaint("", "revert `mine` does nothing");
    complaint("leaveout = \"gvn\"", "did you mean `leave_out`?");
    complaint("options = \"unroll 4\"", "with its dash");
    complaint("attributes = \"no such\"", "LLVM rejects this revert's `attributes`");
}

#[test]
fn the_generated_script_repairs_each_case_with_real_opt_and_llc() {
    let project = Project::with_llvm(&[15, 22], &["sm_80"]);
    project.run(&["generate"]).passes();
    let compile = |llvm: u32, reproducer: &str| {
        let (tools, mut shell) = (install(&format!("llvm-tools-{llvm}")).join("bin"), Command::new("sh"));
        shell.env("OPT", tools.join("opt")).env("LLC", tools.join("llc")).env("LLVM_LINK", tools.join("llvm-link"));
        shell.arg(project.path(&format!("generated/reverts/llvm-{llvm}/sm_80.sh"))).arg(repository(reproducer));
        Run::of(shell.arg("-")).passes().has(0, ".func")
    };
    compile(15, "tests/cases/rounding-mode-lost.ll").has(1, "cvt.rz.f32.s32");
    compile(15, "shims/reverts/rotate-amount-lost.ll").has(0, "shf.").prints(&["shl.b64"]);
    compile(22, "tests/cases/shared-lookup-table.ll").prints(&["st.shared"]).has(0, "table");
    compile(22, "shims/reverts/store-before-exit-lost.ll").has(2, "st.global").has(1, "exit;");
}

#[test]
fn check_reports_a_revert_whose_reproducer_only_counts() {
    let check =
        |toolchain| run(&["check", "shims/reverts/store-before-exit-lost.ll", "--toolchain", toolchain, "--sm=80"]);
    check("llvm-22").exits(1).prints(&["[store-before-exit-lost]"]);
    check("llvm-18").has(0, "[store-before-exit-lost]");
}

#[test]
fn a_revert_that_changes_no_result_is_no_finding() {
    let check =
        |case: &str, toolchain| run(&["check", &format!("tests/cases/{case}.ll"), "--toolchain", toolchain, "--sm=80"]);
    check("refused/rz-of-zero", "llvm-18").passes().prints(&["1 clean"]);
    let rounding =
        check("harmless-reverts", "llvm-17").exits(1).has(0, "right_for_a_byte").has(0, "right_without_a_tie");
    rounding.prints(&["[rounding-mode-lost]", "[ties-to-even-lost]", "wrong_before_a_product", "wrong_for_a_tie"]);
    check("harmless-reverts", "llvm-22").passes().prints(&["1 clean"]);
}
