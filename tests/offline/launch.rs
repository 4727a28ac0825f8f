//! `ptxshim launch`, on PTX and on IR for rustc's own LLVM.

use crate::support::pipeline::{script, shell};
use crate::support::{Project, Run};

const MATRIX: &str =
    "targets = [\"sm_80\", \"sm_90\"]\nptxas = \"12.9\"\n[[toolchain]]\nname = \"local\"\nllvm = \"rustc\"\n";

/// `scale(Span { float* values; int count; }, float factor)` also adds the variable `bias`, and counts in `done`.
const SCALE: &str = r#"target triple = "nvptx64-nvidia-cuda"
@bias = addrspace(4) externally_initialized global float 0.0
@done = addrspace(1) externally_initialized global i32 0
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @_Z5scale4Spanf({ ptr, i32 } %span, float %factor) {
  %values = extractvalue { ptr, i32 } %span, 0
  %count = extractvalue { ptr, i32 } %span, 1
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is_inside = icmp ult i32 %thread, %count
  br i1 %is_inside, label %work, label %end
work:
  %own = getelementptr float, ptr %values, i32 %thread
  %value = load float, ptr %own
  %bias = load float, ptr addrspace(4) @bias
  %scaled = fmul float %value, %factor
  %sum = fadd float %scaled, %bias
  store float %sum, ptr %own
  %before = atomicrmw add ptr addrspace(1) @done, i32 1 monotonic
  br label %end
end:
  ret void
}
"#;

/// A kernel of at most 32 threads, with its pointer in `%out` and its thread's index in `%t`.
fn ptx(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{declarations}\n.visible .entry k(.param .u64 p) .maxntid 32 {{
        .reg .b64 %out, %a, %b; .reg .b32 %t, %r; ld.param.u64 %out, [p]; mov.u32 %t, %tid.x;\n{body}\nret; }}\n"
    )
}

fn project() -> Project {
    Project::empty().file("matrix.toml", MATRIX).file("scale.ll", SCALE)
}

fn launch(project: &Project, line: &str) -> Run {
    project.run(&Vec::from_iter(["launch"].into_iter().chain(line.split_whitespace())))
}

#[test]
fn structs_scalars_and_variables_reach_the_kernel_in_each_context() {
    let line = "scale.ll --kernel scale --block 32 {v=f32[3]:1..,i32:3} f32:2 --set bias=f32:0.5 --expect done=u32:3";
    let project = project();
    launch(&project, line).passes().prints(&["v: f32[3] = 2.5, 4.5, 6.5", "2 passed"]);
    let near = format!("{line} --sm 80 --expect v=f32[3]:[2.5,4.5,6.6]");
    launch(&project, &near).exits(1).prints(&["in 1 of 3 elements", "v[2] is 6.5, not 6.6"]);
    launch(&project, &format!("{near} --rtol 0.02")).passes();
}

#[test]
fn a_launch_that_does_not_suit_its_kernel_is_a_wrong_call() {
    let project = project().file("k.ptx", ptx(".global .u32 limit;", ""));
    for (line, complaint) in [
        ("--block 1", "takes 1 argument, not 0"),
        ("--block 1 u32:1", "arg0 of `k` is a pointer or an integer of 64 bits, but a scalar of type u32"),
        ("--block 1 f64:1", "but a scalar of type f64"),
        ("u8[1]", "needs the size of a block"),
        ("--block 8,8 u8[1]", "at most 32 threads"),
        ("--block 1 --grid 0 u8[1]", "no GPU takes a grid of 0"),
        ("--block 1 --grid 3 --cluster 2 u8[1]", "no multiple"),
        ("--block 32 --grid 2000000000 u8[1]", "threads"),
        ("--block 1 --kernel j u8[1]", "no kernel `j`"),
        ("--block 1 u8[1] --set limit=u64:1", "has 4 bytes"),
        ("--block 1 u8[1] --expect arg1=u8:0", "is not the buffer `arg0`"),
        ("--block 1 u8[1] --expect arg0=u8[2]", "is u8[1], but"),
    ] {
        launch(&project, &format!("k.ptx {line}")).exits(2).complains(&[complaint]);
    }
}

#[test]
fn a_race_fails_with_its_source_line_and_what_cannot_run_never_passes() {
    let project = project()
        .file("race.ptx", ptx(".file 1 \"k.cu\"", ".loc 1 7 0\nst.u32 [%out], %t;"))
        .file(
            "event.ptx",
            ptx(".extern .func other(.param .b64 p);", "{ .param .b64 q; st.param.b64 [q], %out; call other, (q); }"),
        )
        .file("endless.ptx", ptx("", "again: bra again;"));
    launch(&project, "race.ptx --block 2 out=u32[1]").exits(1).prints(&["data-race", "k.cu:7", "out"]);
    let unsupported = launch(&project, "event.ptx --block 1 u32[1] --format json --junit j.xml").exits(1).json();
    assert_eq!(unsupported["launches"][0]["runs"][0]["status"], "unsupported");
    assert!(project.read("j.xml").contains("errors=\"1\""));
    launch(&project, "endless.ptx --block 1 u32[1] --max-steps 5000").exits(1).prints(&["does not end within"]);
}

#[test]
fn printed_text_and_a_failed_assertion_are_shown() {
    let module = r#"target triple = "nvptx64-nvidia-cuda"
@format = private constant [10 x i8] c"%d %s %g\0A\00"
@text = private constant [6 x i8] c"n < 0\00"
@file = private constant [5 x i8] c"k.cu\00"
declare i32 @vprintf(ptr, ptr)
declare void @__assertfail(ptr, ptr, i32, ptr, i64)
define ptx_kernel void @k(i32 %n) {
  %list = alloca { i32, ptr, double }
  %values = insertvalue { i32, ptr, double } { i32 0, ptr @file, double 1.5 }, i32 %n, 0
  store { i32, ptr, double } %values, ptr %list
  call i32 @vprintf(ptr @format, ptr %list)
  call void @__assertfail(ptr @text, ptr @file, i32 12, ptr @text, i64 1)
  ret void
}
"#;
    let run = launch(&project().file("k.ll", module), "k.ll --sm 80 --block 1 i32:-3").exits(1);
    run.prints_in_order(&["| -3 k.cu 1.5\n", "assertion `n < 0` of k.cu:12"]);
}

#[test]
fn contexts_that_disagree_fail() {
    let module = r#"target triple = "nvptx64-nvidia-cuda"
@name = private addrspace(1) constant [12 x i8] c"__CUDA_ARCH\00"
declare i32 @__nvvm_reflect(ptr)
define ptx_kernel void @k(ptr %out) {
  %architecture = call i32 @__nvvm_reflect(ptr addrspacecast (ptr addrspace(1) @name to ptr))
  store i32 %architecture, ptr %out
  ret void
}
"#;
    let project = project().file("k.ll", module);
    let run = launch(&project, "k.ll --block 1 u32[1]").exits(1);
    run.prints(&["differs from that of local on sm_80", "arg0[0] is 900, not 800"]);
    launch(&project, "k.ll --block 1 u32[1] --may-differ arg0").passes();
}

#[test]
fn saving_replaces_only_what_was_saved() {
    let project = project().file("k.ptx", ptx("", "red.add.u32 [%out], 1;"));
    let save = |argument: &str, folder: &str| launch(&project, &format!("k.ptx --block 2 {argument} --save {folder}"));
    save("u32[1]:1", "out").passes();
    save("u32[1]:5", "out").passes();
    save("out/arg0.npy --expect arg0=u32:9", "next").passes();
    save("out/arg0.npy", "out").exits(2).complains(&["also an input"]);
    project.write("out/arg0.npy", "mine");
    save("u32[1]", "out").exits(2).complains(&["did not write that file"]);
    assert_eq!(project.read("out/arg0.npy"), "mine");
}

#[test]
fn the_pipeline_runs_the_listed_launches() {
    let listed = |count: u32| {
        let arguments = "arguments = [\"{f32[4], i32:4}\", \"f32:1\"]";
        format!(
            "{MATRIX}[[launch]]\nname = \"four\"\nfile = \"../scale.ll\"\nblock = [4]\ntargets = [\"sm_80\"]\n{arguments}\nexpect.done = \"u32:{count}\"\n"
        )
    };
    let project = project().file("gpu/matrix.toml", listed(4));
    let ci = |matrix| project.run(&["ci", "github", "--install-from=ptxshim", "--matrix", matrix]).passes().stdout;
    assert!(!ci("matrix.toml").contains("launch"));
    project.commit();
    let workflow = serde_yaml::from_str(&ci("gpu/matrix.toml")).unwrap();
    shell(&project, script(&workflow, "launch"), &[]).passes().prints(&["four, local on sm_80: passed"]);
    project.write("gpu/matrix.toml", listed(5));
    shell(&project, script(&workflow, "launch"), &[]).exits(1);
    assert!(project.read("ptxshim-ci/launch/junit.xml").contains("done[0] is 4, not 5"));
    launch(&project, "--matrix gpu/matrix.toml --sm 90").exits(1).prints(&["1 skipped"]);
}

#[test]
fn a_tensor_map_gives_the_box_of_its_buffer() {
    let module = ".version 8.0\n.target sm_90\n.address_size 64
        .shared .align 128 .b8 tile[32];
        .shared .align 8 .b64 landed;
        .visible .entry k(.param .align 64 .b8 map[128], .param .u64 p) {
            .reg .b64 %map, %out; .reg .b32 %r; .reg .pred %done;
            mov.u64 %map, map;
            cvta.param.u64 %map, %map;
            mbarrier.init.shared.b64 [landed], 1;
            fence.proxy.async;
            mbarrier.arrive.expect_tx.shared.b64 _, [landed], 32;
            cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%map, {4, 1}], [landed];
        wait:
            mbarrier.try_wait.parity.shared.b64 %done, [landed], 0;
            @!%done bra wait;
            ld.shared.u32 %r, [tile+16];
            ld.param.u64 %out, [p];
            st.u32 [%out], %r;
            ret;
        }";
    let project = project().file("k.ptx", module);
    launch(&project, "k.ptx --block 1 tensormap(u32[3,8]:0..,[2,4]) out=u32[1] --expect out=u32:20").passes();
    launch(&project, "k.ptx --block 1 tensormap(u32[3,8],[2,3]) u32[1]").exits(2).complains(&["multiple of 16 bytes"]);
}

#[test]
fn many_contexts_do_not_pile_up_on_one_thread() {
    let toolchains = (0..150).map(|index| format!("[[toolchain]]\nname = \"copy-{index}\"\nllvm = \"rustc\"\n"));
    let project = project().file("matrix.toml", format!("{MATRIX}{}", String::from_iter(toolchains))).file("k.ll", "?");
    launch(&project, "k.ll --block 1 --jobs 1").exits(1).prints(&["302 failed"]);
}

#[test]
fn without_a_gpu_a_launch_on_one_is_an_error_that_saves_nothing() {
    let project = project().file("k.ptx", ptx("", "st.u32 [%out], 1;"));
    let mut command = project.command(&["launch", "k.ptx", "--block=1", "u32[1]", "--gpu", "--save=out"]);
    let run = Run::of(command.env("CUDA_VISIBLE_DEVICES", ""));
    run.exits(2).complains(&["no NVIDIA GPU can be used here", "without `--gpu`, the launch needs none"]);
    assert!(!project.path("out").exists());
}
