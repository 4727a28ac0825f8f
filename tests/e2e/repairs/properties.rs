//! What a module states about its kernels, parameters and variables reaches the PTX, or the module is refused.

use super::cases::read;
use super::{cells, lower};
use crate::support::Project;

#[test]
fn properties_in_any_spelling_reach_the_ptx() {
    let grid_constant = read("wrong/grid-constant").replace("\"nvvm.grid_constant\" ", "")
        + "!nvvm.annotations = !{!0}\n!0 = !{ptr @k, !\"grid_constant\", !1}\n!1 = !{i32 1}";
    for (toolchain, sm) in cells(&[90]) {
        let lowered = |name| lower(&read(name), toolchain, sm, &["--no-validate"]).passes();
        lowered("wrong/cluster-max-blocks").has(1, ".maxclusterrank 4");
        lowered("wrong/param-align").has(1, ".param .align 16 .b8 k_param_1[16]");
        lowered("wrong/raised-parameters").prints(&[".align 16 .b8 sum_param_1[8]", ".align 16 .b8 sum_param_2[12]"]);
        lowered("wrong/shared-pointer-param").has(0, ".ptr .shared");
        lowered("wrong/shared-default-align").has(2, ".shared .align 16");
        lowered("refused/grid-constant-load").has(0, ".local");
        lower(&grid_constant, toolchain, sm, &["--no-validate"]).passes().has(1, "cvta.param").has(0, ".local");
    }
}

#[test]
fn a_grid_of_clusters_is_declared_or_refused() {
    let case = read("wrong/blocks-are-clusters");
    let toolchains =
        ["17", "21", "23"].map(|llvm| format!("[[toolchain]]\nname = \"llvm-{llvm}\"\nllvm = \"{llvm}\"\n"));
    let matrix = format!("format = 1\ntargets = [\"sm_90\"]\nptxas = \"13.0\"\n{}", toolchains.concat());
    let project = Project::empty().file("matrix.toml", &matrix).file("k.ll", &case);
    for toolchain in ["llvm-17", "llvm-21", "llvm-23"] {
        let lowered = project.run(&["lower", "k.ll", "--toolchain", toolchain, "--sm", "90"]).passes();
        lowered.has(1, ".version 9.0").has(1, ".blocksareclusters").has(1, ".reqnctapercluster 2, 1, 1");
        lower(&case, toolchain, 90, &[]).refuses(&["`nvvm.blocksareclusters` needs PTX 9.0"]);
    }
    lower(&case, "llvm-21", 80, &[]).refuses(&["a cluster of several blocks needs sm_90"]);
}

#[test]
fn a_property_that_would_be_dropped_is_refused() {
    let kernel = |attributes: &str, annotation: &str| {
        let annotations = format!("!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @k{annotation}}}");
        format!("define ptx_kernel void @k(i32 %n) {attributes} {{ ret void }}\n{annotations}")
    };
    for (ir, cause) in [
        (kernel(r#""nvvm.maxthreads"="64""#, ""), "the attribute `nvvm.maxthreads` is unknown"),
        (kernel("", r#", !"maxntid_x", i32 64"#), "the annotation `maxntid_x` is unknown"),
    ] {
        for toolchain in ["llvm-15", "llvm-23"] {
            lower(&ir, toolchain, 80, &[]).refuses(&[cause, "[kernel-property]"]);
        }
    }
    lower(&kernel("", r#", !"grid_constant", !{i32 1}"#), "llvm-18", 80, &[])
        .refuses(&["must list `byval` parameters"]);
}

#[test]
fn ir_is_emitted_only_if_it_holds_every_repair() {
    let case = read("wrong/emit-ll-cluster");
    lower(&case, "llvm-16", 90, &["--emit", "ll"]).refuses(&["cannot write `.reqnctapercluster`", "use `--emit ptx`"]);
    lower(&read("wrong/packed-add-half-read"), "llvm-21", 90, &["--emit", "ll"]).refuses(&["[packed-add]"]);
    lower(&read("wrong/cluster-max-blocks"), "llvm-18", 90, &["--emit", "ll"])
        .passes()
        .prints(&["\"maxclusterrank\", i32 4"]);
}

#[test]
fn a_thread_local_variable_is_refused_unless_it_is_only_read() {
    let case = read("wrong/thread-local");
    for toolchain in ["llvm-15", "llvm-23"] {
        lower(&case, toolchain, 80, &[]).refuses(&["`t` is `thread_local`", "[thread-local]"]);
        lower(&case.replace("store i32 %w, ptr @t", ""), toolchain, 80, &[]).passes().has(1, ".entry");
    }
}

#[test]
fn an_operand_of_inline_ptx_is_refused_only_if_its_register_would_cut_it() {
    let kernel = |operand: &str| {
        format!(
            "define ptx_kernel void @k(ptr %out, i64 %wide, i32 %narrow, double %number, ptr addrspace(3) %shared) {{
               %extended = zext i32 %narrow to i64
               %address = ptrtoint ptr addrspace(3) %shared to i64
               %element = add i64 %address, %wide
               call void asm sideeffect \"// $0\", \"r\"({operand})
               ret void
             }}"
        )
    };
    lower(&read("wrong/asm-narrow-register"), "llvm-18", 80, &[]).refuses(&["operand 0 of inline PTX is `ptr`"]);
    for operand in ["ptr %out", "i64 %wide", "double %number", "i64 4294967296"] {
        lower(&kernel(operand), "llvm-18", 80, &[]).refuses(&["[narrow-asm-register]"]);
    }
    for operand in ["ptr addrspace(3) %shared", "i64 %extended", "i64 %element", "i64 7"] {
        lower(&kernel(operand), "llvm-18", 80, &[]).passes().has(1, ".entry");
    }
}
