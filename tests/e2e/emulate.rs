//! `ptxshim run --emulate`, and the kernels that hold the PTX machine against a GPU.

use crate::support::{Project, Run, ptxshim, repository};
use serde_json::Value;

fn emulate(folder: &str, args: &[&str]) -> Run {
    Run::of(ptxshim(&repository(folder)).args(["run", "--emulate", "--format", "json"]).args(args))
}

fn project(ptx: &str, test: &str) -> Project {
    let shim = format!(
        "[[shim]]\nname = 'own'\ndoc = ''\nparams = ['x: u32']\nreturns = 'u32'\nptx = '{ptx}'\nexpect = ['ret']\n{test}"
    );
    Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", shim)
}

#[test]
fn every_built_in_shim_for_sm_90_passes() {
    let report = emulate("", &["--toolchain", "llvm-22", "--sm", "sm_90"]).passes().json();
    assert!(report["executed"].as_u64() >= Some(1000) && report["gpu"].is_null(), "{report}");
    assert_eq!(report["passes"][0]["skipped"], 0);
    for reason in report["not_executed"].as_array().unwrap().iter().map(|shim| shim["reason"].as_str().unwrap()) {
        assert!(reason.contains("hopper.cu runs it") || reason.contains("refused in every context"), "{report}");
    }
}

#[test]
fn emulations_agree_with_native_instructions_as_each_host_compiles_them() {
    let shims = "redux_max_i32,match_any_u64,atomic_add_f16,cp_async_wait_group,f32_to_bf16x2";
    for toolchain in ["llvm-15", "julia-1.10", "rust-1.85"] {
        let report = emulate("", &["--toolchain", toolchain, "--sm", "sm_60,sm_80", "--shim", shims]).passes().json();
        assert_eq!((&report["executed"], &report["passes"][0]["skipped"]), (&5.into(), &0.into()), "{report}");
    }
}

#[test]
fn warpgroup_products_pass_in_ir_and_as_a_host_compiles_them() {
    let shims = "wgmma_m64n8k16_f16_f16_ss,wgmma_m64n16k16_bf16_f32,wgmma_m64n8k8_tf32_f32_rs,\
                 wgmma_m64n8k32_fp8_f32_rs,wgmma_m64n96k32_int8_i32_ss";
    for toolchain in ["llvm-15", "rust-1.85"] {
        let report = emulate("", &["--toolchain", toolchain, "--sm", "sm_90a", "--shim", shims]).passes().json();
        assert_eq!((&report["executed"], &report["passes"][0]["skipped"]), (&5.into(), &0.into()), "{report}");
    }
}

#[test]
fn the_planted_faults_are_caught() {
    let report = emulate("examples/planted-faults", &["--family", "planted", "--launch-timeout", "1"]).exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    let caught = [
        ("planted_wrong_emulation", "as the native instruction gives"),
        ("planted_near_write", "address[1] is 0"),
        ("planted_far_write", "outside any object"),
        ("planted_wild_write", "not a multiple of 4"),
        ("planted_wrong_mask", "lane 16 out of its own mask"),
        ("planted_unwritten_read", "outside any object"),
        ("planted_race", "data-race"),
        ("planted_hang", "it hangs"),
    ];
    for (name, message) in caught {
        let is_it = |finding: &Value| {
            finding["name"].as_str().unwrap().starts_with(name)
                && finding["message"].as_str().unwrap().contains(message)
        };
        assert!(findings.iter().any(is_it), "{name}: {report}");
    }
    assert_eq!(report["executed"], 1);
}

#[test]
fn a_race_fails_even_if_its_result_is_right() {
    let run = |barrier: &str| {
        let shim = format!(
            "[[shim]]\nname = 'peek'\ndoc = ''\nparams = ['mine: *shared u32', 'distance: i64']\nreturns = 'u32'
            effects = ['convergent', 'memory']\nexpect = ['ld.shared']\ntest.threads = 64
            ptx = '{{ .reg .b64 at; st.shared.u32 [$mine], 1; {barrier} add.s64 at, $mine, $distance; ld.shared.u32 $result, [at]; }}'
            test.rows = ['[1 for i in 0..64] + THREAD, WARP ? -128 : 128 -> 1']"
        );
        Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", shim).run(&["run", "--emulate", "--shim=peek"])
    };
    run("").exits(1).prints(&["data-race", "writes it", "reads it"]);
    run("bar.sync 0;").passes();
}

#[test]
fn what_is_not_modelled_is_skipped_and_what_is_unspecified_fails() {
    let run = |ptx, test| project(ptx, test).run(&["run", "--emulate", "--shim", "own"]);
    run("vmad.u32.u32.u32 $result, $x, $x, $x;", "test.rows = ['1 -> 0']")
        .exits(2)
        .prints(&["1 skipped: the machine does not model `vmad.u32.u32.u32`"])
        .complains(&["no kernel was executed"]);
    run("div.u32 $result, 1, $x;", "test.rows = ['0 -> 0..=0xffffffff']").exits(1).prints(&["leaves unspecified"]);
    run("div.u32 $result, 1, $x;", "test.rows = ['0 -> _', '1 -> 1']").passes();
}

#[test]
fn a_bundle_is_emulated_without_its_project() {
    let project = project("not.b32 $result, $x;", "test.rows = ['random -> !x']");
    project.run(&["run", "--export", "bundle", "--shim", "own"]).passes();
    project.write("matrix.toml", "not a matrix");
    let run = || project.run(&["run", "--emulate", "--bundle", "bundle"]);
    run().passes().prints(&["1 of 1 shim passed"]);
    project.write("bundle/module-0.ptx", project.read("bundle/module-0.ptx").replace("not.b32", "brev.b32"));
    run().exits(1).prints(&["row `random -> !x`"]);
}

#[test]
fn generated_kernels_are_all_modelled() {
    let project = Project::empty();
    project.run(&["run", "--generated", "1"]).exits(2).complains(&["--cross-check"]);
    project.run(&["run", "--generated", "100", "--export", "bundle"]).passes();
    let pass = project.run(&["run", "--emulate", "--bundle", "bundle", "--format", "json"]).passes().json()["passes"]
        [0]
    .take();
    assert!(pass["passed"] == pass["kernels"] && pass["kernels"].as_u64() > Some(2000), "{pass}");
}

#[test]
fn a_run_that_skips_every_kernel_is_no_pass() {
    let project = project("vmad.u32.u32.u32 $result, $x, $x, $x;", "test.rows = ['1 -> 1']");
    project.run(&["run", "--emulate", "--shim=own"]).exits(2).complains(&["no kernel was executed"]);
}

#[test]
fn a_skip_fails_the_run_on_request() {
    let run = |ptx: &str, test: &str, flags: &[&str]| {
        project(ptx, test).run(&[&["run", "--emulate", "--shim=own,lane_id"], flags].concat())
    };
    let (unmodelled, modelled) = ("vmad.u32.u32.u32 $result, $x, $x, $x;", "mov.b32 $result, $x;");
    run(unmodelled, "test.rows = ['1 -> 1']", &[]).passes();
    run(unmodelled, "test.rows = ['1 -> 1']", &["--deny-skips"]).exits(1).complains(&["skipped 1 kernel"]);
    run(modelled, "", &["--deny-skips"]).exits(1).complains(&["leave out 1 shim"]);
    run(modelled, "test.skip = 'needs two GPUs'", &["--deny-skips"]).passes();
}

#[test]
fn a_row_gives_cluster_memory_and_says_that_it_cannot_give_tensor_memory() {
    let run = |space: &str, instruction: &str| {
        let shim = format!(
            "[[shim]]\nname = 'peek'\ndoc = ''\nparams = ['at: *{space} u32']\nreturns = 'u32'\neffects = ['memory']
            ptx = '{instruction} $result, [$at];'\nexpect = ['ld']\ntest.rows = ['[5] -> 5']"
        );
        Project::with_llvm(&[16, 22], &["sm_90"]).file("shims/own.toml", shim).run(&["run", "--emulate", "--shim=peek"])
    };
    run("cluster", "ld.shared::cluster.u32").passes().prints(&["1 of 1 shim"]);
    run("tensor", "ld.u32").exits(2).complains(&["cannot give `at` tensor memory"]);
}
