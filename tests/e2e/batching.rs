//! Cells share modules, runs of the optimiser and runs of ptxas, and still get the results that they would get alone.

use crate::support::{Project, Run};

const TARGETS: [&str; 5] = ["sm_60", "sm_61", "sm_70", "sm_80", "sm_90"];

const SHIMS: &str = "
    # The optimiser makes one packed operation of the two only where the GPU has it.
    [[shim]]
    name = 'add_pair'
    doc = ''
    params = ['to: *global u16', 'from: *global u16']
    effects = ['memory']
    expect = ['add']
    ir = '''
      %from1 = getelementptr i8, ptr addrspace(1) %from, i64 2
      %to1 = getelementptr i8, ptr addrspace(1) %to, i64 2
      %a = load i16, ptr addrspace(1) %from, align 4
      %b = load i16, ptr addrspace(1) %from1, align 2
      %c = load i16, ptr addrspace(1) %to, align 4
      %d = load i16, ptr addrspace(1) %to1, align 2
      %x = add i16 %a, %c
      %y = add i16 %b, %d
      store i16 %x, ptr addrspace(1) %to, align 4
      store i16 %y, ptr addrspace(1) %to1, align 2
      ret void'''

    [[shim]]
    name = 'needs_volta'
    doc = ''
    effects = ['volatile']
    ptx = 'nanosleep.u32 1;'
    expect = ['nanosleep']

    [[shim]]
    name = 'gone_with_volta'
    doc = ''
    returns = 'u32'
    effects = ['volatile']
    ptx = 'shfl.up.b32 $result, 1, 1, 0;'
    expect = ['shfl']

    [[shim]]
    name = 'misspelt'
    doc = ''
    effects = ['volatile']
    ptx = 'nanoslep.u32 1;'
    expect = ['nanoslep']";

/// Each cell of a report with its text.
fn cells(project: &Project, args: &[&str]) -> Vec<String> {
    Run::of(project.command(&["test", "--no-cache", "--report=report.json"]).args(args));
    let report: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
    let with_text = |cell: &serde_json::Value| {
        let mut cell = cell.clone();
        cell["text"] = report["texts"][cell["text"].as_u64().unwrap() as usize].clone();
        cell.to_string()
    };
    report["cells"].as_array().unwrap().iter().map(with_text).collect()
}

#[test]
fn a_cell_has_the_same_result_alone_as_among_others() {
    let project = Project::with_llvm(&[20], &TARGETS).file("shims/ours.toml", SHIMS);
    let together = cells(&project, &["--family=ours"]);
    let shims = ["add_pair", "needs_volta", "gone_with_volta", "misspelt"];
    let alone = shims.iter().flat_map(|shim| TARGETS.map(|sm| cells(&project, &["--shim", shim, "--sm", sm])));
    assert_eq!(together, alone.flatten().collect::<Vec<_>>());

    let having = |text: &str| together.iter().filter(|cell| cell.contains(text)).count();
    assert_eq!((having("add.s16x2"), having("ptxas rejects it")), (1, 2 + 3 + 5));
}

#[test]
fn a_cells_module_can_be_written_out_and_lowered() {
    let project = Project::with_llvm(&[15], &["sm_80", "sm_90"]);
    project.run(&["test", "--shim=cluster_wait", "--dump-ir=cells"]).passes().prints(&["cells: 1 module"]);
    let module = "cells/llvm-15/sm_90/cluster_wait.ll";
    assert!(project.read(module).contains("; -mcpu=sm_86 -mattr=+ptx75\n"));
    project.run(&["lower", module, "--toolchain=llvm-15", "--sm=90"]).passes().has(6, "barrier.cluster.wait;");
}

#[test]
fn a_module_that_ptxas_gets_in_parts_is_judged_whole() {
    let kernel = |number: usize, code: &str| {
        format!(
            "define ptx_kernel void @k{number}() {{\n  store i32 {number}, ptr addrspace(1) @last
               call void asm sideeffect \"{code}\", \"\"()\n  ret void\n}}\n"
        )
    };
    let sound = String::from_iter((0..600).map(|number| kernel(number, "membar.gl;")));
    let project = Project::with_llvm(&[22], &["sm_80"]);
    let lower = |more: &str| {
        project.write("many.ll", format!("@last = addrspace(1) global i32 0\n{sound}{more}"));
        project.run(&["lower", "many.ll", "--toolchain=llvm-22", "--sm=80"])
    };
    lower("").passes().has(600, ".entry");
    lower("@first = addrspace(1) global ptr @k0").passes();
    lower(&kernel(600, "membar.nowhere;")).refuses(&["k600", "ptxas rejects", "membar.nowhere"]);
}
