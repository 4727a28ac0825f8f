//! The generated LLVM IR library.

use crate::support::{Project, Run};

/// Lowers a module that contains the library's text. It defines the shims itself, so ptxshim links nothing.
fn compile_with_library(project: &Project, sm: &str, call: &str) -> Run {
    let library = project.read(&format!("generated/llvm/llvm-15/{sm}.ll"));
    project.write("linked.ll", format!("{library}\ndefine ptx_kernel void @k(ptr addrspace(3) %to, ptr addrspace(1) %from) {{\n{call}\nret void\n}}"));
    project.run(&["lower", "linked.ll", "--toolchain", "llvm-15", "--sm", sm])
}

#[test]
fn the_library_works_alone_and_refuses_at_compile_time() {
    let hostile = r#"[[shim]]
        name = "hostile"
        doc = "one\rdefine void @escaped() {\nret void }"
        refuse = "a \" quote \\ and\na line""#;
    let project = Project::with_llvm(&[15], &["sm_80", "sm_90"]).file("shims/hostile.toml", hostile);
    project.run(&["generate"]).passes();
    let wait = "call void @ptxshim_cluster_wait()";
    compile_with_library(&project, "sm_90", wait).passes().has(1, "barrier.cluster.wait;").has(0, ".func");
    compile_with_library(&project, "sm_80", wait).refuses(&["cluster_wait needs sm_90 or newer"]);
    let copy = "call void @ptxshim_cp_async_shared_global(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 5, i32 16)";
    compile_with_library(&project, "sm_80", copy).refuses(&["bytes must be a power of two"]);
    compile_with_library(&project, "sm_80", "call void @ptxshim_hostile()").refuses(&["a \" quote \\ and"]);
}
