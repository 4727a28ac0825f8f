//! What real front ends write lowers on every LLVM, and costs no more fences than their own PTX has.

use crate::support::{Project, Run, in_turn, repository, shell};
use itertools::Itertools;
use std::sync::LazyLock;

/// The LLVM toolchains, in an order in which any four neighbours include old and new releases.
const LLVMS: [&str; 9] =
    ["llvm-15", "llvm-23", "llvm-17", "llvm-20", "llvm-16", "llvm-22", "llvm-18", "llvm-21", "llvm-19"];

static CORPUS: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::empty();
    let mut build = shell(&project.path(""), r#""$0" . "$1""#);
    Run::of(build.arg(repository("tests/front-ends/build.sh")).arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/venv")))
        .passes();
    project
});

/// The names of the corpus's modules that start with `prefix`.
fn modules(prefix: &str) -> Vec<String> {
    let files =
        std::fs::read_dir(CORPUS.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let names = files.filter_map(|file| Some(file.strip_suffix(".options")?.to_owned()));
    names.filter(|name| name.starts_with(prefix)).sorted().collect()
}

fn run(command: &str, module: &str, more: &[&str]) -> Run {
    let file = ["ll", "bc"].map(|it| format!("{module}.{it}")).into_iter().find(|it| CORPUS.path(it).exists()).unwrap();
    let options = CORPUS.read(&format!("{module}.options"));
    CORPUS.run(&[&[command, &file, "--sm=80"], more, &Vec::from_iter(options.split_whitespace())].concat())
}

fn on_its_own_llvm(module: &str) -> Run {
    run("lower", module, &["--toolchain", CORPUS.read(&format!("{module}.toolchain")).trim()]).passes()
}

fn fences(ptx: &str) -> usize {
    ptx.matches("fence.").count() + ptx.matches("membar.").count()
}

/// Checks each module on its own LLVM and on another in turn. The only miscompilation of these modules is that LLVM 15
/// and 16 turn an exchange whose result is unused into a store, so any other such finding would be a false one.
fn lower_everywhere(prefix: &str, count: usize) {
    let modules = modules(prefix);
    assert_eq!(modules.len(), count);
    for (turn, module) in modules.iter().enumerate() {
        let own = CORPUS.read(&format!("{module}.toolchain"));
        let toolchains = in_turn(&LLVMS, turn).iter().copied().chain([own.trim()]).unique().join(",");
        let options = ["--toolchain", &toolchains, "--validate=sass", "--allow-repairs", "--format=json"];
        let checked = run("check", module, &options).passes();
        let report = checked.has(0, "upgraded-on-parse").json();
        for finding in report["findings"].as_array().unwrap() {
            let contexts = finding["contexts"].as_array().unwrap();
            let is_lost_update = finding["counterexample"]["expected"].to_string().contains("an atomic update")
                && contexts.iter().all(|context| ["llvm-15", "llvm-16"].iter().any(|it| context["toolchain"] == *it));
            assert!(
                is_lost_update || !finding["code"].as_str().unwrap().starts_with("miscompiled"),
                "{module}: {finding}"
            );
        }
        assert_eq!(report["skipped"], 0);
        let validations = report["validation"].as_array().unwrap();
        assert_eq!(report["cells"], validations.len(), "{module}");
        for validation in validations {
            let functions = validation["functions"].as_array().unwrap();
            let has_run = |function: &serde_json::Value| function["inconclusive"].is_null() && function["inputs"] != 0;
            assert!(!functions.is_empty() && functions.iter().all(has_run), "{module}: {validation}");
        }
        let ours = fences(&on_its_own_llvm(module).stdout);
        let theirs = std::fs::read_to_string(CORPUS.path(&format!("{module}.ptx"))).map_or(0, |ptx| fences(&ptx));
        assert!(ours <= theirs, "{module} has {ours} fences for {theirs}");
    }
}

#[test]
fn clang_18s_modules_lower_everywhere() {
    lower_everywhere("clang-18", 10);
}

#[test]
fn clang_22s_modules_lower_everywhere() {
    lower_everywhere("clang-22", 6);
}

#[test]
fn tritons_modules_lower_everywhere() {
    lower_everywhere("triton", 4);
}

#[test]
fn numbas_modules_lower_everywhere() {
    lower_everywhere("numba", 4);
}

#[test]
fn rusts_modules_lower_everywhere() {
    lower_everywhere("rust", 8);
}

#[test]
fn cudas_atomics_are_fenced_with_a_warning_until_the_dialect_is_named() {
    let plain = ["clang-18-cub_histogram.ll", "--toolchain=llvm-18", "--sm=80"];
    let fenced = CORPUS.run(&[&["lower"], &plain[..]].concat()).passes().complains(&["--dialect cuda"]);
    assert!(fences(&fenced.stdout) > 0);
    assert_eq!(fences(&on_its_own_llvm("clang-18-cub_histogram").stdout), 0);
}

#[test]
fn numba_and_triton_keep_their_fused_multiply_adds() {
    on_its_own_llvm("numba-matmul").has(16, "fma.rn.f32");
    run("lower", "numba-matmul", &["--toolchain=llvm-15"]).passes().prints(&["fma.rn.f32"]).has(0, "mul.rn.f32");
    let fused = CORPUS.read("triton-layer_norm.ptx").matches("fma.rn.f32").count();
    assert!(fused > 0);
    on_its_own_llvm("triton-layer_norm").has(fused, "fma.rn.f32");
    run("lower", "triton-layer_norm", &["--toolchain=llvm-23", "--dialect=llvm"]).passes().has(0, "fma.rn.f32");
}

#[test]
fn cubs_sort_gains_no_fence_from_its_source() {
    let file = repository("tests/front-ends/cuda/cub_sort.cu");
    let lowered = CORPUS.run(&["lower", file.to_str().unwrap(), "--toolchain=clang-22", "--sm=80", "--no-validate"]);
    assert!(fences(&lowered.passes().stdout) <= fences(&CORPUS.read("clang-22-cub_sort.ptx")));
}

#[test]
fn only_full_debug_information_makes_a_debug_build_and_lines_survive_a_downgrade() {
    for toolchain in ["--toolchain=llvm-15", "--toolchain=llvm-23"] {
        run("lower", "triton-softmax", &[toolchain]).passes().prints(&[".loc", "triton_kernels.py"]).has(0, ", debug");
        run("lower", "clang-22-diagnostics-g", &[toolchain]).passes().prints(&[".loc", "diagnostics.cu"]);
    }
}

#[test]
fn the_ptx_of_triton_and_of_libnvvm_validates() {
    let modules = [modules("triton"), modules("numba")].concat();
    assert!(modules.len() >= 8);
    for module in modules {
        let (ir, ptx, options) =
            (format!("{module}.ll"), format!("{module}.ptx"), CORPUS.read(&format!("{module}.options")));
        let args = ["validate", &ir, &ptx, "--deny-warnings"].into_iter().chain(options.split_whitespace());
        CORPUS.run(&Vec::from_iter(args)).passes();
    }
}

#[test]
fn a_rust_file_gets_its_toolchains_core() {
    let file = repository("tests/cases/front-ends/bounds-check.rs");
    for toolchain in ["rust-1.85", "rust-1.90", "rust-1.96"] {
        let args = ["lower", file.to_str().unwrap(), "--toolchain", toolchain, "--sm=80"];
        Project::empty().run(&args).passes().has(1, ".entry get").has(0, ".extern");
    }
}
