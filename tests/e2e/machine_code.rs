//! `check`, `bisect` and `lower` on the machine code that ptxas makes.

use crate::support::{Project, Run, install};
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// ptxas 12.9 undoes the addition in `k`, as if the subtraction did not saturate. It gets `other` right.
const SATURATING: &str = r#"target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr %out, i32 %x, i32 %y) {
  %sum = add i32 %x, %y
  %r = call i32 asm "sub.sat.s32 $0, $1, $2;", "=r,r,r"(i32 %sum, i32 %y)
  store i32 %r, ptr %out
  ret void
}
define ptx_kernel void @other(ptr %out, i32 %x) {
  %r = mul i32 %x, %x
  store i32 %r, ptr %out
  ret void
}"#;

const CODE: &str = "miscompiled-by-ptxas";

fn project() -> Project {
    Project::with_llvm(&[22], &["sm_90"]).file("k.ll", SATURATING).file("right.ll", dividing(3))
}

/// A module that ptxas gets right, with a subroutine in its machine code.
fn dividing(addend: u32) -> String {
    format!(
        "define ptx_kernel void @k(ptr %out, i64 %x, i64 %y) {{\n%q = udiv i64 %x, %y\n%r = add i64 %q, {addend}\n\
         store i64 %r, ptr %out\nret void\n}}"
    )
}

fn run(project: &Project, args: &[&str]) -> Run {
    Run::of(project.command(args).env_remove("PTXSHIM_VALIDATE"))
}

fn lower(project: &Project, args: &[&str]) -> Run {
    run(project, &[&["lower", "--toolchain=llvm-22", "--sm=90"], args].concat())
}

/// The option that leaves out whichever repairs know the fault of `k.ll`, and one that does not matter.
fn without_repairs(project: &Project) -> String {
    let found = lower(project, &["k.ll", "--validate=ptx", "--format=json"]).passes().json();
    let codes = found["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap());
    format!("--without={}", Vec::from_iter(codes.chain(["packed-add"])).join(","))
}

/// A project whose ptxas and nvdisasm are scripts, which note each run that succeeds in the file `runs`. On a slow
/// machine, a ptxas that was started early is replaced before it has read anything.
fn with_counted_tools(project: Project) -> Project {
    for name in ["ptxas", "nvdisasm"] {
        let (real, log) = (install(&format!("{name}-12.9")).join("bin").join(name), project.path("runs"));
        project
            .write(&format!("cuda/{name}"), format!("#!/bin/sh\n{real:?} \"$@\" && echo {name} \"$1\" >> {log:?}\n"));
        std::fs::set_permissions(project.path(&format!("cuda/{name}")), PermissionsExt::from_mode(0o755)).unwrap();
    }
    run(&project, &["check", "right.ll", "--ptxas=cuda", "--validate=ptx"]).passes();
    project.file("runs", "")
}

#[test]
fn check_gives_the_counterexample_the_version_and_the_instruction_in_every_format() {
    let project = project();
    let check = |format| run(&project, &["check", "k.ll", "--sm=70,90", format]).exits(1);
    check("--format=text").prints(&[
        "error [miscompiled-by-ptxas]: the machine code of ptxas 12.9.86",
        ", at `/*0",
        "expected: i32",
        "machine code ran for 2 of 4 kernels (50%)",
        "no machine code was run for 2 kernels with llvm-22 on sm_70",
    ]);
    check("--format=sarif").prints(&[CODE, "ptxas 12.9.86", ", at `/*0", "2 of 4 kernels"]);

    let report = check("--format=json").json();
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == CODE).unwrap();
    assert_eq!([&finding["function"], &finding["outcome"]], ["k", "mended"]);
    assert_eq!(finding["contexts"], json!([{ "toolchain": "llvm-22", "sm": "sm_90" }]));
    assert_ne!(finding["counterexample"]["expected"], finding["counterexample"]["actual"]);
    let [volta, hopper] = [0, 1].map(|cell| &report["validation"][cell]["machine_code"]);
    assert!(volta["not_run"].is_string() && hopper["not_run"].is_null());
    assert_eq!([&hopper["ptxas"], &hopper["functions_tested"]], [&json!("12.9.86"), &json!(2)]);

    run(&project, &["check", "k.ll", "--validate=ptx", "--allow-repairs"]).passes().has(0, "machine code");
    run(&project, &["check", "right.ll", "--sm=60,90", "--deny-warnings"]).passes().prints(&["2 clean"]);
}

#[test]
fn lower_hides_one_instruction_from_ptxas_or_refuses() {
    let project = project();
    let without = &without_repairs(&project);
    let plain = lower(&project, &["k.ll", without, "--validate=ptx"]).passes().stdout;
    let hidden = lower(&project, &["k.ll", without]).passes();
    let hidden =
        hidden.complains(&["ptxas 12.9.86 miscompiles `k`, so the operands of 1 instruction are hidden"]).stdout;
    assert_ne!(hidden, plain);
    let other = |ptx: &str| ptx.split_once(".entry other").unwrap().1.to_owned();
    assert_eq!(other(&hidden), other(&plain));

    project.write("k.ptx", hidden);
    let mut ptxas = Command::new(install("ptxas-12.9").join("bin/ptxas"));
    Run::of(ptxas.current_dir(project.path("")).args(["-arch=sm_90", "k.ptx", "-o", "expected.cubin"])).passes();
    lower(&project, &["k.ll", without, "--emit=cubin", "-o", "k.cubin"]).passes();
    let [written, expected] = ["k.cubin", "expected.cubin"].map(|file| std::fs::read(project.path(file)).unwrap());
    assert!(written == expected);
}

#[test]
fn with_no_room_for_the_zeros_ptx_is_refused_and_a_cubin_gets_a_lower_level() {
    let project = project();
    let without = &without_repairs(&project);
    project.write("k.ll", format!("{SATURATING}\n@full = addrspace(4) global [65536 x i8] zeroinitializer"));
    lower(&project, &["k.ll", without]).refuses(&[CODE, "--emit cubin"]);
    lower(&project, &["k.ll", without, "--emit=cubin", "-o", "k.cubin"]).passes().complains(&["assembled with -O0"]);
}

#[test]
fn a_right_module_stays_as_it_is_and_costs_one_run_of_each_tool() {
    let project = with_counted_tools(project());
    let cubin = lower(&project, &["right.ll", "--ptxas=cuda", "--emit=cubin", "-o", "right.cubin"]);
    cubin.passes().complains(&["ran for 1 of 1 kernel"]);
    let runs = project.read("runs");
    assert_eq!([runs.matches("ptxas -arch").count(), runs.matches("nvdisasm").count()], [1, 1], "{runs}");

    let [whole, hurried] =
        ["sass", "ptx"].map(|level| lower(&project, &["right.ll", "--ptxas=cuda", "--validate", level]));
    assert_eq!(whole.passes().stdout, hurried.passes().stdout);
    assert_eq!(project.read("runs").matches("nvdisasm").count(), 1);

    std::fs::remove_file(project.path("cuda/nvdisasm")).unwrap();
    run(&project, &["check", "right.ll", "--ptxas=cuda", "--deny-warnings"]).passes().prints(&["there is no nvdisasm"]);
}

#[test]
fn check_disassembles_many_cells_at_once_and_keeps_them_apart() {
    let project = with_counted_tools(project());
    let files = Vec::from_iter((1..=6).map(|addend| format!("{addend}.ll")));
    files.iter().zip(1..).for_each(|(file, addend)| project.write(file, dividing(addend)));
    let args = ["check", "--ptxas=cuda", "--jobs=1", "--format=json"];
    let report =
        run(&project, &[&args[..], &Vec::from_iter(files.iter().map(String::as_str))].concat()).passes().json();
    assert_eq!(report["clean"], 6);
    let ran = |cell: &Value| cell["machine_code"]["functions_tested"] == 1;
    assert!(report["validation"].as_array().unwrap().iter().all(ran));
    assert_eq!(project.read("runs").matches("nvdisasm").count(), 1);
}

#[test]
fn bisect_names_each_version_of_a_matrix_with_its_lowest_wrong_level() {
    let project = project();
    let own = install("ptxas-12.9").join("bin/ptxas");
    let listed = format!("ptxas = ['12.9', {{ path = {own:?} }}]");
    project.write("matrix.toml", project.read("matrix.toml").replace("ptxas = \"12.9\"", &listed));
    let bisect = |option| run(&project, &["bisect", "k.ll", "--code", CODE, option]);
    bisect("--format=text").passes().prints(&["ptxas 12.9.86 goes wrong from -O1 on", "llvm-22+ptxas-2  untested"]);
    let wrong = json!([{ "toolchain": "llvm-22", "sm": "sm_90", "lowest_level": 1 }]);
    let expected = json!([{ "version": "12.9.86", "good": false, "lowest_level": 1, "wrong": wrong }]);
    assert_eq!(bisect("--format=json").passes().json()["ptxas"], expected);
    bisect("--validate=ptx").exits(2).complains(&["leaves out"]);
}
