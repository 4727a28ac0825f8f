//! What a shim states holds among any callers, `test` finds the shims for which it does not, and `lower` gives raw
//! intrinsics the same protection.

use crate::repairs::launch::Machine;
use crate::support::{Project, Run, llvm_toolchains, repository};

fn case(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/cases/contracts/{name}"))).unwrap()
}

/// Lowers without validation, which would hide a fault behind a conservative form.
fn lower(ir: &str, toolchain: &str, sm: &str) -> Run {
    let args = ["lower", "k.ll", "--toolchain", toolchain, "--sm", sm, "--no-validate"];
    Project::empty().file("k.ll", ir).run(&args).passes()
}

/// Two modules: the case as it is, and the case with intrinsics in the place of its shims.
fn both_ways(name: &str, replacements: &[(&str, &str)]) -> [String; 2] {
    let raw = replacements.iter().fold(case(name), |text, (shim, intrinsic)| {
        assert!(text.contains(shim), "{shim}");
        text.replace(shim, intrinsic)
    });
    [case(name), raw]
}

fn each_cell<'a>(modules: &'a [String], sm: &'a str) -> impl Iterator<Item = Run> + 'a {
    modules.iter().flat_map(move |ir| llvm_toolchains().into_iter().map(move |toolchain| lower(ir, toolchain, sm)))
}

#[test]
fn a_store_through_a_mapped_address_aliases_the_original() {
    let raw = [("ptxshim_cluster_map_shared", "llvm.nvvm.mapa")];
    each_cell(&both_ways("mapa-alias.ll", &raw), "90").for_each(|run| drop(run.has(1, "ld.shared")));
}

#[test]
fn a_load_stays_behind_the_wait_for_a_bulk_copy() {
    let raw = [
        ("ptxshim_cp_async_bulk_store_global_shared", "llvm.nvvm.cp.async.bulk.shared.cta.to.global"),
        ("addrspace(3), i32)", "addrspace(3), i32, i64, i1)"),
        ("@tile, i32 16)", "@tile, i32 16, i64 0, i1 false)"),
        ("ptxshim_cp_async_bulk_commit_group", "llvm.nvvm.cp.async.bulk.commit.group"),
        ("ptxshim_cp_async_bulk_wait_group", "llvm.nvvm.cp.async.bulk.wait.group"),
    ];
    for lowered in each_cell(&both_ways("bulk-wait.ll", &raw), "90") {
        lowered.prints_in_order(&["wait_group", "ld.global"]);
    }
}

#[test]
fn a_store_before_a_trap_stays() {
    let modules = both_ways("store-before-trap.ll", &[("ptxshim_trap", "llvm.trap")]);
    let unaliased = modules.clone().map(|ir| ir.replace("addrspace(1) %status,", "addrspace(1) noalias %status,"));
    each_cell(&[modules, unaliased].concat(), "80").for_each(|run| drop(run.has(2, "st.global")));
}

#[test]
fn a_kernel_that_flushes_subnormals_leaves_those_of_a_shim() {
    let raw = [("ptxshim_fma_f16", "llvm.nvvm.fma.rn.f16"), ("ptxshim_fma_rn_f32", "llvm.nvvm.fma.rn.f")];
    each_cell(&both_ways("ftz-shims.ll", &raw), "80").for_each(|run| drop(run.has(3, "fma.rn.f").has(0, ".ftz")));
}

#[test]
fn constant_zeros_keep_their_order() {
    let raw = [("ptxshim_min_nan_f32", "llvm.nvvm.fmin.f"), ("ptxshim_max_nan_f32", "llvm.nvvm.fmax.f")];
    for Run { stdout: ptx, .. } in each_cell(&both_ways("zeros.ll", &raw), "70") {
        let out = Machine::new(&ptx).launch_case(1, &[], &[]).unwrap();
        assert_eq!(out[..16], [0x8000_0000_u32, 0x8000_0000, 0, 0].map(u32::to_le_bytes).concat(), "{ptx}");
    }
}

#[test]
fn inline_ptx_with_a_memory_operand_and_no_effect_touches_memory() {
    let project = Project::with_llvm(&[22], &["sm_90"]).file("k.ll", case("undeclared-effects.ll"));
    project.write("shims/own.toml", case("undeclared-effects.toml"));
    let warning = ["warning: this PTX has a memory operand", "shims/own.toml:7"];
    project.run(&["test", "--family=own"]).passes().complains(&warning);
    project
        .run(&["lower", "k.ll", "--toolchain=llvm-22", "--sm=90"])
        .passes()
        .complains(&warning)
        .has(2, "multimem.ld");
}

const NAIVE: &str = r#"
    [[shim]]
    name = "map"
    doc = ""
    params = ["address: *generic u8", "rank: u32"]
    returns = "*generic u8"
    intrinsic = "llvm.nvvm.mapa"
    expect = ["mapa"]

    [[shim]]
    name = "send"
    doc = ""
    params = ["to: *global u8", "from: *shared u8"]
    effects = ["memory"]
    ir = """
      call void @llvm.nvvm.cp.async.bulk.shared.cta.to.global(ptr addrspace(1) %to, ptr addrspace(3) %from, i32 16, i64 0, i1 false)
      ret void
    """
    expect = ["cp.async.bulk"]

    [[shim]]
    name = "least"
    doc = ""
    params = ["a: f64", "b: f64"]
    returns = "f64"
    intrinsic = "llvm.nvvm.fmin.d"
    expect = ["min.f64"]

    [[shim]]
    name = "fused"
    doc = ""
    params = ["a: f32", "b: f32", "c: f32"]
    returns = "f32"
    intrinsic = "llvm.nvvm.fma.rn.f"
    expect = ["fma"]

    [[shim]]
    name = "relaxed"
    doc = ""
    params = ["a: f32", "b: f32"]
    returns = "f32"
    follows_fast_math = true
    ir = "%sum = fadd float %a, %b\nret float %sum"
    expect = ["add"]

    [[shim]]
    name = "barrier_in_name_only"
    doc = ""
    params = ["time: u32"]
    effects = ["convergent", "memory"]
    intrinsic = "llvm.nvvm.nanosleep"
    expect = ["nanosleep"]

    [[shim]]
    name = "lane"
    doc = ""
    returns = "u32"
    effects = ["volatile"]
    intrinsic = "llvm.nvvm.read.ptx.sreg.laneid"
    expect = ["mov %laneid"]"#;

#[test]
fn test_finds_the_shims_that_a_hostile_caller_breaks() {
    let project = Project::with_llvm(&[17, 20], &["sm_90"]).file("shims/naive.toml", NAIVE);
    project.run(&["test", "--family=naive"]).exits(1).prints(&[
        "failed map: llvm-17, llvm-20 on sm_90\n  `ptxshim_map` lets LLVM assume that the pointer which it returns",
        "failed send: llvm-20 on sm_90\n  `ptxshim_send_global_shared` lets LLVM assume that it is done with its",
        "failed least: llvm-17 on sm_90\n  `ptxshim_least` gives 0x0 instead of 0x8000000000000000",
        "`ptxshim_fused` gives 0x0 instead of 0x3 for a = 0x3, b = 0x3, c = 0x3 in a kernel that flushes",
        "`ptxshim_barrier_in_name_only` lets LLVM hoist a load above it",
        "14 cells: 7 passed",
    ]);
}

#[test]
fn every_host_gets_hostile_callers() {
    let matrix = std::fs::read_to_string(repository("matrix.toml")).unwrap();
    let project = Project::empty().file("matrix.toml", matrix).file("shims/naive.toml", NAIVE);
    let run = project.run(&["test", "--shim=fused", "--toolchain=julia-1.10,rust-1.85", "--sm=90"]);
    run.exits(1).prints(&["failed fused: julia-1.10, rust-1.85 on sm_90", "flushes subnormals"]);
}

#[test]
fn the_flushing_caller_flushes_on_every_llvm() {
    let project = Project::with_llvm(&[15, 22, 23], &["sm_90"]).file("shims/naive.toml", NAIVE);
    project.run(&["test", "--shim=fused"]).exits(1).prints(&["3 cells: 0 passed", "flushes subnormals"]);
}
