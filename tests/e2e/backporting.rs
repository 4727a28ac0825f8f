//! Raw intrinsics work on LLVMs that lack them, have dropped them, or know them with another type.

use crate::support::{Project, Run, install, llvm_toolchains, lower_case, lower_text, repository, run};

#[test]
fn new_intrinsics_work_on_old_llvms_and_are_refused_on_old_gpus() {
    for toolchain in llvm_toolchains() {
        lower_case("cluster-barrier-branches", toolchain, "90")
            .passes()
            .has(2, "barrier.cluster.arrive;")
            .has(1, "barrier.cluster.wait;");
        lower_case("stmatrix-unknown", toolchain, "90").passes().has(1, "stmatrix.sync.aligned.m8n8.x1.shared.b16");
        lower_case("tanh-vendor-intrinsic", toolchain, "75").passes().has(1, "tanh.approx.f32");
        lower_case("cluster-barrier-branches", toolchain, "89").refuses(&["`meet`", "needs sm_90"]);
        lower_case("stmatrix-unknown", toolchain, "80").refuses(&["`spill_tile`", "needs sm_90"]);
        lower_case("tanh-vendor-intrinsic", toolchain, "70").refuses(&["`squash`", "sm_75"]);
    }
}

#[test]
fn renamed_removed_and_retyped_intrinsics_work_everywhere() {
    for toolchain in llvm_toolchains() {
        let swap = lower_case("barrier-renamed", toolchain, "60").passes().has(1, "bar.sync 0;");
        swap.prints_in_order(&["st.shared", "bar.sync", "ld.shared"]);
        lower_case("ldg-removed", toolchain, "60").passes().has(1, "ld.global.nc");
        lower_case("bf16-retyped", toolchain, "80").passes().has(1, "cvt.rn.bf16.f32");
    }
}

fn kernel(returns: &str, intrinsic: &str, params: &str) -> String {
    format!(
        "declare {returns} @llvm.nvvm.{intrinsic}({params})
        define ptx_kernel void @k(ptr addrspace(1) %out, {params}) {{
          %result = call {returns} @llvm.nvvm.{intrinsic}({params})
          store {returns} %result, ptr addrspace(1) %out
          ret void
        }}"
    )
}

#[test]
fn an_intrinsic_comes_from_the_newest_llvm_that_compiles_it() {
    let floats = itertools::join((0..9).map(|index| format!("float %x{index}")), ", ");
    let module =
        kernel("{ i32, i32, i32, i32 }", "tex.unified.cube.grad.v4s32.f32", &format!("i64 %texture, {floats}"));
    for toolchain in ["llvm-15", "llvm-22", "llvm-23"] {
        lower_text(&module, toolchain, "80").passes().has(1, "tex.grad.cube.v4.s32.f32");
    }
}

#[test]
fn old_and_new_types_both_work_on_old_and_new_llvms() {
    let cases = [
        (kernel("bfloat", "f2bf16.rn", "float %x"), "cvt.rn.bf16.f32"),
        (kernel("ptr addrspace(3)", "mapa.shared.cluster", "ptr addrspace(3) %p, i32 %rank"), "mapa.shared::cluster"),
        (kernel("ptr addrspace(7)", "mapa.shared.cluster", "ptr addrspace(3) %p, i32 %rank"), "mapa.shared::cluster"),
        (kernel("{ i32, i1 }", "elect.sync", "i32 %mask"), "elect.sync"),
        (kernel("i32", "barrier0.popc", "i32 %flag"), "red.popc"),
    ];
    for (module, instruction) in &cases {
        for toolchain in ["llvm-15", "llvm-18", "llvm-23", "llvm-15-on-22"] {
            lower_text(module, toolchain, "90").passes().has(1, instruction);
        }
    }
}

#[test]
fn an_intrinsic_that_the_back_end_knows_and_cannot_select_is_back_ported_or_refused() {
    let module = "declare void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32)
        define ptx_kernel void @k() {
          call void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32 64)
          ret void
        }";
    let project = Project::empty().file("k.ll", module);
    let lower = |sm| project.run(&["lower", "k.ll", "--toolchain=llvm-18", "--explain", "--sm", sm]);
    lower("100a").passes().has(1, "setmaxnreg.inc.sync.aligned.u32 64;").complains(&["[intrinsic-unselected]"]);
    lower("80").refuses(&["It compiles for sm_90a."]);
}

#[test]
fn an_immediate_is_folded_or_else_refused() {
    for toolchain in llvm_toolchains() {
        lower_case("immediate-not-folded", toolchain, "80").passes().has(1, "cp.async.wait_group 1;");
        lower_case("immediate-at-run-time", toolchain, "80")
            .refuses(&["`drain`", "argument 1 of `llvm.nvvm.cp.async.wait.group`"]);
    }
}

#[test]
fn a_name_that_no_llvm_has_is_refused_with_the_nearest() {
    let typo = kernel("i32", "activemsk", "i32 %x");
    lower_text(&typo, "llvm-18", "80").refuses(&["the nearest name is `llvm.nvvm.activemask`"]);
    lower_text(&typo, "llvm-23", "80").refuses(&["the nearest name is `llvm.nvvm.activemask`"]);
}

#[test]
fn a_seeded_sample_of_all_intrinsics_matches_the_reference() {
    let summary = run(&["sweep", "--sample", "60", "--seed", "1", "--format", "json"]).passes().json();
    let count = |key: &str| summary[key].as_u64().unwrap();
    assert!(count("cells") >= 200 && count("matched") * 100 >= count("cells") * 98, "{summary:#}");
    assert!(count("no_longer") * 100 >= count("cells") * 90, "{summary:#}");
    assert!(count("executed") >= 10 && count("constant_calls") >= 1000, "{summary:#}");
}

#[test]
fn the_sweep_finds_an_intrinsic_that_is_wrong_alone_or_once_folded() {
    let project = Project::with_llvm(&[19, 21, 23], &["sm_80"]);
    let sweep = || project.run(&["sweep", "llvm.nvvm.rotate.b64", "llvm.nvvm.d2i.rn", "llvm.nvvm.*vote.all.sync"]);
    sweep().passes().prints(&["2 calls executed", "compared only by name and operands: vote (1)", "0 wrong"]);
    let reverts = "\n[reverts]\nrotate-amount-lost = false\nnan-folded-to-zero = false\n";
    project.write("matrix.toml", project.read("matrix.toml") + reverts);
    sweep().exits(1).prints(&[
        "llvm.nvvm.rotate.b64 on llvm-19: WRONG",
        "llvm.nvvm.d2i.rn on llvm-21: WRONG: on (the constant 0x7ff8000000000000), it gives 0x0 for 0x80000000",
        "2 wrong",
    ]);
}

#[test]
fn check_reports_an_intrinsic_only_where_it_is_wrong_alone() {
    for (case, code, wrong, right) in [
        ("wrong/nvvm-rotate64", "[rotate-amount-lost]", "llvm-19", "llvm-20"),
        ("wrong/nvvm-abs-least", "[intrinsic-miscompiled]", "llvm-23", "llvm-22"),
        ("wrong/scoped-atomic-shared", "[intrinsic-miscompiled]", "llvm-22", "llvm-23"),
        ("refused/old-bfloat-twice", "[intrinsic-retyped]", "llvm-17", "llvm-16"),
        ("refused/fold-nan-to-int", "[miscompiled]", "llvm-21", "llvm-22"),
    ] {
        let check = |toolchain| run(&["check", &format!("tests/cases/{case}.ll"), "--toolchain", toolchain, "--sm=80"]);
        check(wrong).exits(1).prints(&[code, "`ptxshim lower` repairs this"]);
        check(right).passes();
    }
    lower_case("wrong/extend-whole-width", "llvm-23", "80").passes().has(0, "szext");
}

#[test]
fn old_bitcode_is_kept_from_a_faulty_upgrade_too() {
    let project = Project::with_llvm(&[23], &["sm_80"]);
    let mut assemble = std::process::Command::new(install("llvm-tools-15").join("bin/llvm-as"));
    assemble.arg(repository("tests/cases/refused/old-bfloat-twice.ll")).arg("-o").arg(project.path("old.bc"));
    Run::of(&mut assemble).passes();
    project.run(&["lower", "old.bc", "--toolchain=llvm-23", "--sm=80"]).passes().has(2, "max.bf16");
}

#[test]
fn listed_intrinsics_get_wrappers_that_need_no_llvm_once_locked() {
    let project = Project::with_llvm(&[15, 23], &["sm_80", "sm_90"]);
    let listed = "intrinsics = ['llvm.nvvm.stmatrix.*.x2.b16', 'llvm.nvvm.elect.sync', 'llvm.nvvm.fma.rn.bf16x2', 'llvm.nvvm.cp.async.bulk.wait.group']\n";
    project.write("matrix.toml", listed.to_owned() + &project.read("matrix.toml"));
    let signatures = [
        "nvvm_elect_sync(arg0: u32) -> (u32, bool)",
        "nvvm_stmatrix_sync_aligned_m8n8_x2_b16_p3(arg0: *shared u8, arg1: u32, arg2: u32)",
    ];
    project.run(&["list", "--family", "intrinsic"]).passes().prints(&signatures);
    project.run(&["test", "--family", "intrinsic"]).passes().prints(&["12 passed, 8 refused, 0 failed"]);
    Run::of(project.command(&["generate", "--offline"]).env("PTXSHIM_HOME", project.path("home"))).passes();
    assert!(
        project
            .read("generated/llvm/llvm-15/sm_90.ll")
            .contains("stmatrix.sync.aligned.m8n8.x2.shared.b16 [$0], {$1, $2};")
    );
}

#[test]
fn a_back_ported_load_stays_before_a_store_to_its_address() {
    let module = "declare { i32, i32 } @llvm.nvvm.ldmatrix.sync.aligned.m16n16.x1.trans.b8.p3(ptr addrspace(3))
        define ptx_kernel void @k(ptr addrspace(3) %tile, ptr addrspace(1) %out, i1 %is_wanted) {
          %pair = call { i32, i32 } @llvm.nvvm.ldmatrix.sync.aligned.m16n16.x1.trans.b8.p3(ptr addrspace(3) %tile)
          store i32 0, ptr addrspace(3) %tile
          br i1 %is_wanted, label %use, label %done
        use:
          store { i32, i32 } %pair, ptr addrspace(1) %out
          br label %done
        done:
          ret void
        }";
    for toolchain in ["llvm-15", "llvm-19"] {
        lower_text(module, toolchain, "100a").passes().has(1, "ldmatrix").prints_in_order(&["ldmatrix", "st.shared"]);
    }
}

#[test]
fn a_shim_cannot_call_an_intrinsic_whose_derived_ptx_would_be_wrong() {
    let project = Project::with_llvm(&[19, 23], &["sm_80"]);
    project.write("matrix.toml", "intrinsics = ['llvm.nvvm.rotate.b64']\n".to_owned() + &project.read("matrix.toml"));
    let refusal = ["a shim cannot call `llvm.nvvm.rotate.b64`", "modulo 32"];
    project.run(&["test", "--family", "intrinsic"]).exits(2).complains(&refusal);
}
