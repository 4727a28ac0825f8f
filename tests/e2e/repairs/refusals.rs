//! A module with a fault that has no repair is refused with the cause, the place and a way out.

use super::lower;
use crate::support::{Project, Run, install};

#[test]
fn newer_syntax_is_downgraded_and_only_nonsense_is_refused() {
    for (release, attribute, instruction) in [
        (16, "memory(none)", "add i32 %n, 1"),
        (17, "", "call nofpclass(nan) float @llvm.fabs.f32(float 1.0)"),
        (18, "", "or disjoint i32 %n, 1"),
        (19, "", "getelementptr inbounds nuw i8, ptr %p, i32 %n"),
        (20, "", "icmp samesign ult i32 %n, 1"),
        (21, "", "atomicrmw fmaximum ptr %p, float 1.0 monotonic"),
        (22, "", "ptrtoaddr ptr %p to i64"),
        (23, "denormal_fpenv(float: preservesign)", "add i32 %n, 1"),
    ] {
        let ir = format!(
            "declare float @llvm.fabs.f32(float)\ndefine ptx_kernel void @k(ptr %p, i32 %n) {attribute} {{\n%r = {instruction}\nret void\n}}"
        );
        lower(&ir, &format!("llvm-{}", release - 1), 70, &["--explain"]).passes().complains(&["downgraded"]);
    }
    lower("define void @k() {\nnonsense\n}", "llvm-18", 70, &[]).refuses(&[
        "in function `k`",
        "damaged",
        "module.ll:2:1",
    ]);
}

#[test]
fn with_no_newer_llvm_a_newer_module_is_refused_with_the_way_out() {
    let newer =
        Project::empty().file("k.ll", "define ptx_kernel void @k(i32 %n) {\n%r = or disjoint i32 %n, 1\nret void\n}");
    newer.run(&["lower", "k.ll", "--toolchain", "llvm-22", "--sm", "70", "--emit", "bc", "-o", "k.bc"]).passes();
    let toolchain = format!("{{ name = 'old', llvm = {{ path = {:?} }} }}", install("llvm-15"));
    newer.write("matrix.toml", format!("targets = ['sm_70']\nptxas = '12.9'\ntoolchain = [{toolchain}]"));
    for (file, cause) in [("k.ll", "too new for that version"), ("k.bc", "it is bitcode of LLVM 22")] {
        let mut lower = newer.command_in_own_home(&["--offline", "lower", file, "--toolchain=old", "--sm=70"]);
        Run::of(lower.env("RUSTC", "missing")).refuses(&[cause, "a newer LLVM"]);
    }
}

#[test]
fn inline_ptx_that_the_target_lacks_is_refused_at_its_line() {
    let ir = r#"define ptx_kernel void @nap() !dbg !3 {
          call void asm sideeffect "nanosleep.u32 100;", ""(), !dbg !4
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: DebugDirectivesOnly)
        !1 = !DIFile(filename: "nap.cu", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "nap", file: !1, unit: !0, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition)
        !4 = !DILocation(line: 31, scope: !3)"#;
    for toolchain in ["llvm-15", "llvm-23"] {
        lower(ir, toolchain, 60, &[]).refuses(&["`nap` at nap.cu:31", "nanosleep", "sm_70"]);
    }
}

#[test]
fn a_crash_is_traced_to_its_function_and_instruction() {
    let ir = "define void @fine(ptr %p) {
          store i32 1, ptr %p
          ret void
        }
        define void @quad(ptr %p, ptr %q) {
          store volatile i32 1, ptr %q
          %a = load fp128, ptr %p
          %square = fmul fp128 %a, %a
          store fp128 %square, ptr %p
          ret void
        }";
    for toolchain in ["llvm-15", "llvm-23"] {
        lower(ir, toolchain, 80, &[]).refuses(&["in function `quad`", "it fails at `%square = fmul fp128 %a, %a`"]);
    }
}
