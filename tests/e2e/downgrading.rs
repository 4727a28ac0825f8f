//! One LLVM hands a module to another that cannot read it, and a front end's dialect keeps its meaning.

use crate::support::{Project, Run, llvm_toolchains, run};

const NEWER: &str = include_str!("../cases/front-ends/newer-syntax.ll");

fn lower(case: &str, toolchain: &str, more: &[&str]) -> Run {
    let file = format!("tests/cases/front-ends/{case}.ll");
    run(&[&["lower", &file, "--toolchain", toolchain, "--sm=80"], more].concat())
}

#[test]
fn newer_syntax_lowers_on_every_llvm_and_only_the_older_ones_say_so() {
    for toolchain in llvm_toolchains() {
        let report = lower("newer-syntax", toolchain, &["--format=json"]).passes().json();
        assert_eq!(report["validation"]["functions"][0]["name"], "k", "{toolchain}: {report}");
    }
    lower("newer-syntax", "llvm-15", &["--explain"]).passes().complains(&["downgraded", "captures"]);
    assert!(!lower("newer-syntax", "llvm-23", &["--explain"]).passes().stderr.contains("downgraded"));
}

#[test]
fn newer_bitcode_lowers_too() {
    let project = Project::empty().file("k.ll", NEWER);
    project.run(&["lower", "k.ll", "--toolchain=llvm-23", "--sm=80", "--emit=bc", "-o", "k.bc"]).passes();
    project
        .run(&["check", "k.bc", "--toolchain=llvm-15", "--sm=80", "--allow-repairs"])
        .passes()
        .prints(&["[downgraded]"]);
}

#[test]
fn a_split_toolchain_may_have_the_older_back_end() {
    let matrix = "targets = ['sm_80']\nptxas = '12.9'\ntoolchain = [{ name = 'split', llvm = '22', backend = '15' }]";
    let project = Project::empty().file("matrix.toml", matrix).file("k.ll", NEWER);
    project.run(&["lower", "k.ll", "--toolchain=split", "--sm=80", "--explain"]).passes().complains(&["downgraded"]);
}

#[test]
fn casts_of_bytes_and_commented_immediates_are_respelt() {
    for toolchain in ["llvm-15", "llvm-18", "llvm-22"] {
        lower("byte-casts", toolchain, &[]).passes().prints(&["= target", "1001", "1002", "1003", "1004", "1005"]);
    }
}

#[test]
fn names_strings_and_inline_ptx_are_left_alone() {
    let ir = r#"@text = addrspace(1) constant [18 x i8] c"or disjoint splat\00"
        define ptx_kernel void @disjoint(ptr captures(none) %nneg, i32 %samesign) {
          %splat = or disjoint i32 %samesign, 1
          call void asm sideeffect "// or disjoint captures(none)", ""()
          store i32 %splat, ptr %nneg
          ret void
        }"#;
    let lowered = crate::support::lower_text(ir, "llvm-15", "80").passes();
    lowered.prints(&[".entry disjoint", "// or disjoint captures(none)", "{111, 114, 32, 100, 105, 115"]);
}

#[test]
fn what_has_no_older_spelling_is_refused_by_name() {
    let ir = "define ptx_kernel void @k(ptr captures(none) %p) {
          %v = load atomic <2 x i32>, ptr %p acquire, align 8
          store <2 x i32> %v, ptr %p
          ret void
        }";
    crate::support::lower_text(ir, "llvm-15", "80").refuses(&["LLVM 15", "atomic"]);
}

#[test]
fn an_atomic_is_fenced_unless_the_dialect_says_that_it_is_cudas() {
    for toolchain in ["llvm-15", "llvm-23"] {
        lower("clang-atomic-add", toolchain, &[]).passes().prints(&["fence.sc"]);
        lower("clang-atomic-add", toolchain, &["--dialect=cuda"]).passes().has(0, "fence").has(1, "atom.");
    }
    let matrix = "targets = ['sm_80']\nptxas = '12.9'\ndialect = 'cuda'\ntoolchain = [{ name = 'new', llvm = '22' }]";
    let project = Project::empty()
        .file("matrix.toml", matrix)
        .file("k.ll", include_str!("../cases/front-ends/clang-atomic-add.ll"));
    project.run(&["lower", "k.ll", "--toolchain=new", "--sm=80"]).passes().has(0, "fence");
}

#[test]
fn nvvm_ir_gets_what_libnvvm_gives() {
    for toolchain in llvm_toolchains() {
        let lowered = lower("nvvm-dialect", toolchain, &[]).passes();
        lowered.has(1, "shfl.sync.bfly").has(1, "vote.sync.ballot").has(1, "fma.rn").has(0, "fence");
    }
}

#[test]
fn nvvm_ir_keeps_a_stated_ordering_or_scope() {
    for toolchain in ["llvm-15", "llvm-22", "llvm-23"] {
        let lowered = lower("nvvm-orderings", toolchain, &[]).passes();
        let lowered = lowered.prints(&["atom.acq_rel.sys", "fence.sc.sys", "atom.release.gpu"]);
        // The one `cas` is not the loop of an addition that keeps subnormals.
        lowered.has(6, ".sys").has(1, ".cta").has(1, ".cas").has(2, "add.f32");
    }
}

#[test]
fn line_tables_are_kept_and_make_no_debug_build() {
    for toolchain in llvm_toolchains() {
        lower("line-tables", toolchain, &[]).passes().prints(&[".loc"]).has(0, ", debug");
    }
}

#[test]
fn a_librarys_variables_become_internal() {
    let lowered = lower("library-user", "llvm-15", &["--link", "tests/cases/front-ends/library.ll"]);
    lowered.passes().has(1, ".visible");
}

#[test]
fn ptx_given_by_mistake_is_called_that() {
    let project = Project::empty().file("k.ptx", lower("line-tables", "llvm-22", &[]).passes().stdout);
    project.run(&["lower", "k.ptx", "--toolchain=llvm-22", "--sm=80"]).refuses(&["it is PTX"]);
}

#[test]
fn a_rejected_line_is_shown_in_its_demangled_function_and_the_ptx_can_be_kept() {
    let ir = r#"define ptx_kernel void @_ZN5tools4stepEi(i32 %x) {
          call void asm sideeffect "no.such.thing;", ""()
          ret void
        }"#;
    let project = Project::empty().file("k.ll", ir);
    let lower =
        |more: &[&str]| project.run(&[&["lower", "k.ll", "--toolchain=llvm-22", "--sm=80", "-o=k.ptx"], more].concat());
    lower(&[]).refuses(&["tools::step(int)", "no.such.thing;", "--keep-rejected"]);
    assert!(!project.path("k.ptx").exists());
    lower(&["--keep-rejected"]).exits(1);
    assert!(project.read("k.ptx").contains("no.such.thing;"));
}
