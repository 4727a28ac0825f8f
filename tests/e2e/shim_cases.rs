//! The modules that call shims have their stated outcome on every toolchain.

use crate::support::{Project, llvm_toolchains, lower_case};

#[test]
fn cluster_barriers_stay_in_their_branches_and_are_refused_below_sm_90() {
    for toolchain in llvm_toolchains() {
        let lowered = lower_case("shim-cluster-barrier", toolchain, "90").passes();
        lowered.has(2, "barrier.cluster.arrive;").has(1, "barrier.cluster.wait;").has(1, ".target sm_90");
        lower_case("shim-cluster-barrier", toolchain, "89").refuses(&["`cluster_wait` needs sm_90", "function `meet`"]);
    }
}

#[test]
fn narrow_cas_is_native_from_sm_70_and_a_loop_below() {
    for toolchain in llvm_toolchains() {
        lower_case("shim-cas16", toolchain, "70").passes().has(1, "atom.global.cas.b16").has(0, "cas.b32");
        lower_case("shim-cas16", toolchain, "61").passes().has(0, "cas.b16").prints(&["atom.global.cas.b32", "bra"]);
        lower_case("shim-cas16-local", toolchain, "80").refuses(&[
            "`atomic_cas_u16`",
            "`address`",
            "`claim`",
            "local memory",
        ]);
    }
}

#[test]
fn wait_group_caps_a_constant_and_dispatches_a_run_time_count() {
    for toolchain in llvm_toolchains() {
        let lowered = lower_case("shim-wait-group", toolchain, "80").passes();
        let (constant, run_time) = lowered.stdout.split_once(".entry runtime_count").unwrap();
        let counts = |ptx: &str| {
            let mut counts: Vec<u32> = ptx
                .split("cp.async.wait_group")
                .skip(1)
                .map(|rest| rest[..rest.find(';').unwrap()].trim().parse().unwrap())
                .collect();
            counts.sort();
            counts
        };
        assert_eq!(counts(constant), [8], "{toolchain}");
        assert_eq!(counts(run_time), [0, 1, 2, 3, 4, 5, 6, 7, 8], "{toolchain}");
    }
}

#[test]
fn a_projects_shim_replaces_the_built_in_one() {
    let shim = "[[shim]]\nname = 'nanosleep'\ndoc = 'Ours.'\nparams = ['time: u32']\neffects = ['memory']
        expect = ['membar | nanosleep']
        lowering = [{ when = { llvm = '<17' }, ptx = 'membar.cta;' }, { refuse = 'use llvm-16' }]";
    let project = Project::with_llvm(&[16, 22], &["sm_60", "sm_80"]).file("shims/ours.toml", shim);
    project.write("k.ll", "declare void @ptxshim_nanosleep(i32) define ptx_kernel void @k() { call void @ptxshim_nanosleep(i32 1) ret void }");
    project.run(&["lower", "k.ll", "--toolchain", "llvm-16", "--sm", "60"]).passes().has(1, "membar.cta;");
    project.run(&["lower", "k.ll", "--toolchain", "llvm-22", "--sm", "80"]).refuses(&["use llvm-16"]);
}
