//! `check` and `lower` on source files as their projects compile them.

use crate::support::{Project, Run, install, repository, shell};
use serde_json::json;

const MATRIX: &str = "targets = ['sm_70', 'sm_80']\nptxas = '12.9'\n\
    toolchain = [{ name = 'llvm-18', llvm = '18' }, { name = 'clang', clang = '18' }, { name = 'rust', rust = '1.85' }]";

/// Its header decides whether the update on the fourth line has an ordering, which LLVM 18 drops.
const ORDERED: &str = r#"#include "order.h"

__global__ void publish(int* flag) {
    ADD(flag, N);
}
void launch(int* flag, int count) { publish<<<1, max(count, 1)>>>(flag); }
"#;

fn project() -> Project {
    Project::empty().file("matrix.toml", MATRIX).with_own_cache()
}

#[test]
fn cmake_checks_each_file_with_its_own_flags_and_again_only_after_a_change() {
    let lists = format!(
        r#"cmake_minimum_required(VERSION 3.22)
        set(CMAKE_CUDA_ARCHITECTURES 80)
        project(app CUDA)
        include("{}")
        ptxshim_add_check(check OPTIONS --toolchain llvm-18)
        add_subdirectory(src)"#,
        repository("cmake/Ptxshim.cmake").display()
    );
    let library = r#"add_library(kernels k.cu)
        target_include_directories(kernels PRIVATE "../my headers")
        target_compile_definitions(kernels PRIVATE N=2)
        target_compile_options(kernels PRIVATE --use_fast_math -lineinfo -Xcompiler=-Wall,-fPIC)"#;
    let project = project().file("CMakeLists.txt", lists).file("src/CMakeLists.txt", library).file("src/k.cu", ORDERED);
    let cmake = |script: &str| {
        let script = format!(r#"PATH="$0/bin:$1/bin:$PATH"; export PTXSHIM_HOME="$2"; {script}"#);
        let mut command = shell(&project.path(""), &script);
        Run::of(command.arg(install("cmake-3.31")).arg(install("nvcc-12.9")).arg(project.path("home")))
    };
    let check = || cmake("cmake --build build --target check 2>&1");
    project.write("my headers/order.h", "#define ADD(at, value) *at += value");
    cmake(r#"cmake -G 'Unix Makefiles' -B build -DCMAKE_CUDA_HOST_COMPILER="$1/ptxshim/g++""#).passes();
    check().passes().prints(&["1 cell: 1 clean"]).has(0, "nothing has changed");
    check().passes().prints(&["1 cell: 1 clean", "nothing has changed for 1 cell"]);

    // A new header beside the source hides the other one.
    project.write("src/order.h", "#define ADD(at, value) __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL)");
    check().exits(2).prints(&["[atomic-ordering]", "at src/k.cu:4"]).has(0, "nothing has changed");
    let arguments = ["check", "-p", "build", "--toolchain=llvm-18", "--format=sarif"];
    assert_eq!(
        project.run(&arguments).exits(1).json()["runs"][0]["results"][0]["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "src/k.cu" }, "region": { "startLine": 4 } })
    );
}

#[test]
fn nvccs_flags_and_functions_reach_the_ptx() {
    let source = "__global__ void k(float* p, double2* q, int** r) {
        __stcs(p, __ldlu(p + 1) * p[2] + expf(p[3]));
        p[4] = sqrtf(p[5]);
        p[6] = p[7] / p[8];
        __stwb(q, __ldca(q + 1));
        *r = new int(1);
    }
    bool host(float x, long n) { int narrowed[] = {n}; return isfinite(min(x, 2.0)); }";
    let project = project().file("k.cu", source);
    let lower = |flags: &str| {
        let entry =
            json!({ "directory": project.path(""), "file": "k.cu", "command": format!("nvcc {flags} -c k.cu") });
        project.write("compile_commands.json", json!([entry]).to_string());
        project.run(&["lower", "k.cu", "-p", ".", "--toolchain=clang", "--sm=80", "--validate=ptx"])
    };
    let hinted = ["st.global.cs.u32", "ld.global.lu.u32", "st.global.wb.v4.u32", "ld.global.ca.v4.u32", "malloc"];
    lower("-std=c++11 -fmad=false").passes().prints(&hinted).prints(&["sqrt.rn.f32", "div.rn.f32", "add.rn.f32"]);
    lower("--use_fast_math").passes().prints(&["sqrt.approx.ftz.f32", "ex2.approx.ftz.f32", "fma.rn.ftz.f32"]);
    lower("--restrict").complains(&["the command for k.cu", "`--restrict`"]);
}

#[test]
fn a_compilers_error_comes_first_and_whole() {
    let uses =
        String::from_iter((0..6).map(|index| format!("__global__ void k{index}(int* p) {{ *p = oops{index}; }}\n")));
    let project = project().file("k.cu", format!("#warning beware\n#ifdef BROKEN\n{uses}#endif\n"));
    let check =
        |format| project.run(&["check", "k.cu", "--toolchain=clang", "--sm=80", format, "--", "-DBROKEN"]).exits(1);
    check("--format=text").prints_in_order(&["[source-error]", "oops0", "oops5"]).has(0, "beware");
    assert_eq!(check("--format=json").json()["findings"][0]["source"], "k.cu:3");
}

#[test]
fn a_rust_file_is_checked_on_a_plain_llvm() {
    let source = r#"#![no_std]
        #![feature(abi_ptx)]
        use core::sync::atomic::{AtomicU32, Ordering};
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle] pub extern "ptx-kernel" fn publish(flag: &AtomicU32) { flag.fetch_add(1, Ordering::AcqRel); }"#;
    let project = project().file("k.rs", source).file("bad.rs", "#![no_std]\nfn f() { oops }");
    let check = |file| {
        project
            .run(&["check", file, "--toolchain=llvm-18", "--sm=80", "--validate=ptx", "--format=json"])
            .exits(1)
            .json()
    };
    let found = &check("k.rs")["findings"][0];
    assert_eq!([&found["code"], &found["source"]], ["atomic-ordering", "k.rs:5"]);
    let found = &check("bad.rs")["findings"][0];
    assert_eq!([&found["code"], &found["source"]], ["source-error", "bad.rs:2"]);
}

#[test]
fn a_separately_compiled_file_may_call_another_and_an_unknown_gpu_is_skipped() {
    let command = "nvcc -rdc=true -gencode arch=compute_80,code=sm_80 -gencode arch=compute_110,code=sm_110 -c k.cu";
    let project = project()
        .file("k.cu", "__device__ int elsewhere();\n__global__ void k(int* p) { *p = elsewhere(); }")
        .file("compile_commands.json", json!([{ "directory": ".", "file": "k.cu", "command": command }]).to_string());
    let report = project.run(&["check", "-p", ".", "--toolchain=clang", "--format=json"]).passes().json();
    assert_eq!([&report["cells"], &report["skips"][0]["sm"]], [&json!(2), &json!("sm_110")]);
}
