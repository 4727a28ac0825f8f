//! The choice of the back end's GPU and of the PTX version.

use crate::support::{Project, llvm_toolchains, lower_case, lower_text, repository};

#[test]
fn a_target_that_the_back_end_does_not_know_still_gets_its_instructions() {
    for toolchain in llvm_toolchains() {
        lower_case("unknown-sm", toolchain, "sm_90a")
            .passes()
            .has(1, ".target sm_90a")
            .has(1, "add.rn.f16")
            .has(0, "cvt.f32.f16");
    }
    lower_case("unknown-sm", "llvm-15", "90").passes().has(1, ".version 7.8");
    lower_case("unknown-sm", "llvm-16", "90a").passes().has(1, ".version 8.0");
}

#[test]
fn pascal_gets_a_version_that_has_shfl_sync() {
    for toolchain in llvm_toolchains() {
        lower_case("shfl-default-ptx", toolchain, "60").passes().has(1, "shfl.sync.bfly.b32").has(1, ".target sm_60");
    }
}

fn with_ptxas(version: &str) -> Project {
    let toolchains = "[[toolchain]]\nname = 'old'\nllvm = '15'\n[[toolchain]]\nname = 'new'\nllvm = '23'\n";
    Project::empty().file("matrix.toml", format!("targets = ['sm_80']\nptxas = '{version}'\n{toolchains}"))
}

fn case(name: &str) -> String {
    repository(&format!("tests/cases/{name}.ll")).display().to_string()
}

#[test]
fn the_version_is_one_that_both_the_back_end_and_ptxas_know() {
    lower_case("ptx-version-skew", "llvm-23", "80").passes().has(1, ".version 8.8");
    let (project, file) = (with_ptxas("12.0"), case("ptx-version-skew"));
    project.run(&["lower", &file, "--toolchain", "new", "--sm", "80"]).passes().has(1, ".version 8.0");
    project.run(&["lower", &file, "--toolchain", "old", "--sm", "80"]).passes().has(1, ".version 7.5");
    project.run(&["lower", &file, "--toolchain", "new", "--sm", "80", "--ptx", "7.1"]).passes().has(1, ".version 7.1");
    project.run(&["lower", &file, "--toolchain", "new", "--sm", "100"]).refuses(&["ptxas-12.0", "too old for sm_100"]);
}

#[test]
fn a_modules_own_inline_ptx_raises_the_version() {
    let module =
        r#"define ptx_kernel void @k() { call void asm sideeffect "barrier.cluster.arrive.relaxed;", ""() ret void }"#;
    lower_text(module, "llvm-15", "90").passes().has(1, ".version 8.0");
    lower_text(module, "llvm-15", "80").refuses(&["in function `k`", "sm_90"]);
}

#[test]
fn reflect_sees_the_true_target_and_hides_refused_shims() {
    let module = r#"
        @question = private constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @__nvvm_reflect(ptr)
        declare void @ptxshim_cluster_wait()
        define ptx_kernel void @k() {
          %arch = call i32 @__nvvm_reflect(ptr @question)
          %is_hopper = icmp uge i32 %arch, 900
          br i1 %is_hopper, label %wait, label %done
        wait:
          call void @ptxshim_cluster_wait()
          br label %done
        done:
          ret void
        }"#;
    lower_text(module, "llvm-15", "90").passes().has(1, "barrier.cluster.wait;");
    lower_text(module, "llvm-15", "86").passes().has(0, "barrier.cluster.wait;");
}

#[test]
fn targets_beyond_the_built_in_ones_work() {
    let packed_add = "declare <2 x half> @llvm.nvvm.ff2f16x2.rs(float, float, i32)
        define ptx_kernel void @k(ptr addrspace(1) %out, float %a, float %b, i32 %random) {
          %pair = call <2 x half> @llvm.nvvm.ff2f16x2.rs(float %a, float %b, i32 %random)
          store <2 x half> %pair, ptr addrspace(1) %out
          ret void
        }";
    lower_text(packed_add, "llvm-16", "100a").passes().has(1, "cvt.rs.f16x2.f32").has(1, ".target sm_100a");
    lower_text(packed_add, "llvm-16", "90a").refuses(&["needs sm_100a"]);
    let project = Project::with_llvm(&[16, 23], &["sm_100", "sm_120"]);
    let counts =
        project.run(&["test", "--shim", "cluster_wait,atomic_cas_u16,cp_async", "--format", "json"]).passes().json();
    assert_eq!((counts["cells"].as_u64(), counts["passed"].as_u64()), (Some(12), Some(12)));
}
