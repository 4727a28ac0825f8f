//! `ptxshim run`, as far as it goes without a GPU.

use crate::support::{Project, Run, ptxshim, repository};

const SHIM: &str = r#"
[[shim]]
name = "bump"
doc = "Adds to memory, and returns the sum."
params = ["address: *u32", "step: u32"]
returns = "u32"
spaces = ["global", "shared"]
effects = ["memory"]
ptx = "atom{space.ptx}.add.u32 $result, [$address], $step;"
expect = ["atom"]
"#;

fn project(test: &str) -> Project {
    Project::with_llvm(&[22], &["sm_60", "sm_70", "sm_80"]).file("shims/own.toml", format!("{SHIM}{test}"))
}

fn export(project: &Project) -> Run {
    project.run(&["run", "--export", "bundle", "--shim", "bump", "--format", "json"])
}

fn without_gpu(project: &Project, args: &[&str]) -> Run {
    Run::of(project.command(args).env("CUDA_VISIBLE_DEVICES", ""))
}

fn export_from(folder: &str, args: &[&str]) -> serde_json::Value {
    let scratch = Project::empty();
    let mut command = ptxshim(&repository(folder));
    Run::of(command.args(["run", "--format", "json", "--export"]).arg(scratch.path("bundle")).args(args))
        .passes()
        .json()
}

#[test]
fn without_a_gpu_it_says_so_and_suggests_exporting() {
    without_gpu(&Project::empty(), &["run"]).exits(2).complains(&["no NVIDIA GPU", "--export"]);
}

#[test]
fn each_distinct_lowering_gets_one_kernel() {
    // Two spaces, before and from Volta. sm_80 repeats sm_70.
    let project = project("test.rows = ['[5], 3 -> 5, [8]', '[random], random -> address[0], [address[0] + step]']");
    let report = export(&project).passes().json();
    assert_eq!((&report["kernels"], &report["untested"]), (&4.into(), &serde_json::json!([])));
    let ptx = project.read("bundle/module-0.ptx");
    assert!(
        [".target sm_60", "atom.global.add.u32", "atom.shared.add.u32"].iter().all(|part| ptx.contains(part)),
        "{ptx}"
    );
}

#[test]
fn a_bundle_needs_no_project_and_a_corrupt_one_is_named() {
    let project = project("test.rows = ['[5], 3 -> 5, [8]']");
    export(&project).passes();
    project.write("matrix.toml", "not a matrix");
    without_gpu(&project, &["run", "--bundle", "bundle"]).exits(2).complains(&["no NVIDIA GPU"]);
    let index = std::fs::read(project.path("bundle/bundle.msgpack")).unwrap();
    project.write("bundle/bundle.msgpack", &index[..index.len() / 2]);
    project.run(&["run", "--bundle", "bundle"]).exits(2).complains(&["bundle.msgpack", "damaged"]);
    project.run(&["run", "--bundle", "shims"]).exits(2).complains(&["shims is not a bundle"]);
}

#[test]
fn exporting_never_writes_among_other_files() {
    let project = project("test.rows = ['[5], 3 -> 5, [8]']").file("bundle/module-0.ptx", "mine");
    export(&project).exits(2).complains(&["neither an empty folder nor a bundle"]);
    assert_eq!(project.read("bundle/module-0.ptx"), "mine");
}

#[test]
fn a_lowering_that_no_test_runs_is_listed() {
    for (test, reason) in [
        ("", "no behaviour test runs it"),
        ("test.skip = 'needs two GPUs'", "needs two GPUs"),
        ("test = { when.sm = '>=70', rows = ['[5], 3 -> 5, [8]'] }", "no behaviour test runs it for llvm-22 on sm_60"),
    ] {
        assert_eq!(export(&project(test)).passes().json()["untested"][0]["reason"], reason);
    }
}

#[test]
fn a_wrong_test_is_pointed_at() {
    for (test, complaint) in [
        ("test.rows = ['[5] -> 5']", "1 argument for 2 parameters"),
        ("test.rows = ['[5], 3, 5']", "expected `,` or `->` at the end"),
        ("test.rows = ['5, 3 -> 5']", "a list is needed"),
        ("test.rows = ['[5] + 1, 3 -> 5']", "leads to element 1 of 1"),
        ("test.rows = ['[5], 3 -> 5, [8, 9]']", "1 element before the call and 2 after"),
        ("test.rows = ['[5], 1.5 -> 5']", "1.5 is a float where an integer is needed"),
        ("test.rows = ['[5], 3 -> stpe']", "`stpe` is not a known word"),
        ("test.rows = ['[5], 3 -> step[1]']", "index 1 is outside 0..1"),
        ("test = { define = ['x = x + 1'], rows = ['[5], x -> 5'] }", "an abbreviation uses itself"),
        ("test = { traps = true, rows = ['[5], 3 -> 5', '[5], 4 -> 5'] }", "a test of its own"),
        ("test = { threads = 2000, rows = ['[5], 3 -> 5'] }", "1 to 1024 threads"),
        ("test = { thraeds = 2 }", "did you mean `threads`?"),
        ("test = { driver = 'call void @ptxshim_sync_thread()', rows = ['->'] }", "ptxshim_sync_threads"),
    ] {
        export(&project(test)).exits(2).complains(&[complaint, "shims/own.toml:11"]);
    }
}

#[test]
fn a_driver_that_does_not_compile_fails_its_own_test_alone() {
    let project = project("test = [{ rows = ['[5], 3 -> 5, [8]'] }, { driver = 'ret i32 %nothing', rows = ['->'] }]");
    let report = export(&project).exits(1).json();
    assert_eq!((&report["kernels"], &report["findings"][0]["name"]), (&4.into(), &"bump_global".into()));
}

#[test]
fn every_built_in_shim_that_hopper_has_is_tested_or_is_in_the_example() {
    let report = export_from("", &["--toolchain", "llvm-22", "--sm", "sm_90a"]);
    let example = std::fs::read_to_string(repository("examples/cmake/hopper.cu")).unwrap();
    let on_hopper =
        report["untested"].as_array().unwrap().iter().filter(|it| it["reason"] != "it is refused in every context");
    let untested = Vec::from_iter(on_hopper.map(|it| it["shim"].as_str().unwrap()));
    assert_eq!(untested, ["printf", "max_registers_increase", "max_registers_decrease"]);
    assert!(untested.iter().all(|shim| example.contains(shim)));
}

#[test]
fn shims_run_as_the_hosts_compile_them() {
    let shims = "cp_async_wait_group,atomic_cas_u16_explicit,mma_m16n8k8_f16_f16";
    for toolchain in ["julia-1.10", "rust-1.85"] {
        let report = export_from("", &["--toolchain", toolchain, "--sm", "sm_80", "--shim", shims]);
        assert_eq!(report["untested"], serde_json::json!([]));
    }
}

#[test]
fn the_planted_faults_pass_every_compile_time_check() {
    assert_eq!(export_from("examples/planted-faults", &["--family", "planted"])["kernels"], 10);
}
