//! `validate` passes only PTX that it has compared with the module.

use crate::support::{Project, Run};

const HEADER: &str = ".version 7.0\n.target sm_80\n.address_size 64\n";
const SEVEN: &str = "define i32 @seven() {\n  ret i32 7\n}\n";
const STUCK: &str = "define void @stuck() {\n  unreachable\n}\n";

fn returning(name: &str, value: u32) -> String {
    format!(".visible .func (.param .b32 result) {name}() {{ st.param.b32 [result], {value}; ret; }}\n")
}

fn validate(ir: &str, ptx: &str, options: &[&str]) -> Run {
    let project = Project::empty().file("k.ll", ir).file("k.ptx", ptx);
    project.run(&[&["validate", "k.ll", "k.ptx", "--toolchain=local"], options].concat())
}

#[test]
fn a_difference_comes_with_its_counterexample() {
    let report = validate(SEVEN, &(HEADER.to_owned() + &returning("seven", 8)), &["--format=json"]).exits(1).json();
    assert_eq!((&report["passed"], &report["sm"]), (&false.into(), &"sm_80".into()));
    assert!(report["findings"][0]["counterexample"]["actual"].as_str().unwrap().contains('8'), "{report}");
}

#[test]
fn any_spacing_of_the_header_and_a_final_nul_are_read() {
    let header = "\u{feff}// A compiler\r\n\t.version\t7.8 // new\r\n  .target  sm_90a, debug\r\n.address_size\t64\r\n";
    let ptx = format!("{header}{}\0", returning("seven", 7));
    validate(SEVEN, &ptx, &[]).passes().prints(&["tested 1 of 1 function", "on sm_90a", "there is no ptxas"]);
}

#[test]
fn ptx_that_lacks_one_of_the_modules_functions_fails() {
    let (ir, seven) = (SEVEN.to_owned() + &SEVEN.replace("@seven", "@other"), returning("seven", 7));
    validate(&ir, &format!("{HEADER}{seven}"), &[]).exits(1).prints(&["has no function of that name", "`other`"]);
    let other = returning("other", 7).replace("()", "(.param .b32 extra)");
    validate(&ir, &format!("{HEADER}{seven}{other}"), &[]).exits(1).prints(&["another number of parameters"]);
    validate(&ir, HEADER, &[]).exits(1).prints(&["2 errors"]);
}

#[test]
fn a_function_that_cannot_be_run_warns_and_none_that_can_fails() {
    let stuck = format!("{HEADER}.visible .func stuck() {{ ret; }}\n");
    validate(STUCK, &stuck, &[]).exits(1).prints(&["[untested]", "nothing could be compared"]);
    validate("; no function\n", HEADER, &[]).exits(1).prints(&["nothing could be compared"]);
    let (ir, ptx) = (format!("{STUCK}{SEVEN}"), stuck + &returning("seven", 7));
    validate(&ir, &ptx, &[]).passes().prints(&["[untested]", "tested 1 of 2"]);
    validate(&ir, &ptx, &["--deny-warnings"]).exits(1);
}

#[test]
fn a_kernel_must_be_declared_as_the_ir_states() {
    let kernel = |parameters: &str, bounds: &str| {
        format!(".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry k({parameters}) {bounds} {{ ret; }}\n")
    };
    let attributed = r#"define ptx_kernel void @k() "nvvm.maxntid"="128" "nvvm.cluster_dim"="2,1,1" { ret void }"#;
    let annotated = r#"define ptx_kernel void @k() { ret void }
        !nvvm.annotations = !{!0}
        !0 = !{ptr @k, !"maxntidx", i32 128, !"cluster_dim_x", i32 2}"#;
    for ir in [attributed, annotated] {
        validate(ir, &kernel("", ".maxntid 128, 1, 1 .explicitcluster .reqnctapercluster 2"), &[]).passes();
        let lost = ["[launch-bounds-ignored]", "`.maxntid 128, 1, 1`", "`.reqnctapercluster 2, 1, 1`"];
        validate(ir, &kernel("", ".maxntid 128, 2"), &[]).exits(1).prints(&lost);
    }
    let aligned = "define ptx_kernel void @k({ i64, i64 } alignstack(16) %pair) { ret void }";
    validate(aligned, &kernel(".param .align 16 .b8 pair[16]", ""), &[]).passes();
    validate(aligned, &kernel(".param .align 8 .b8 pair[16]", ""), &[]).exits(1).prints(&["[parameter-alignment]"]);
    let shared = "define ptx_kernel void @k(ptr addrspace(3) %p) { ret void }";
    validate(shared, &kernel(".param .u64 p", ""), &[]).passes();
    validate(shared, &kernel(".param .u64 .ptr .shared .align 1 p", ""), &[]).exits(1).prints(&["[parameter-type]"]);
}

#[test]
fn a_library_is_part_of_what_the_ptx_must_do() {
    let ir = "declare i32 @seven()\ndefine i32 @outer() {\n  %x = call i32 @seven()\n  ret i32 %x\n}\n";
    let project = Project::empty().file("k.ll", ir).file("seven.ll", SEVEN);
    for (value, status) in [(7, 0), (8, 1)] {
        project.write("k.ptx", HEADER.to_owned() + &returning("outer", value));
        project.run(&["validate", "k.ll", "k.ptx", "--toolchain=local", "--link=seven.ll"]).exits(status);
    }
}

#[test]
fn files_of_the_wrong_kind_are_errors() {
    let ptx = HEADER.to_owned() + &returning("seven", 7);
    validate(&ptx, SEVEN, &[]).exits(2).complains(&["k.ptx: it is not PTX"]);
    validate(SEVEN, &ptx.replace("size 64", "size 32"), &[]).exits(2).complains(&["`.address_size 64`"]);
    validate(SEVEN, &ptx.replace("sm_80", "sm_35"), &[]).exits(2).complains(&["sm_35"]);
    validate("define nonsense", &ptx, &[]).exits(1).prints(&["[unreadable-ir]"]);
}
