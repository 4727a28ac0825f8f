//! Tests of the code that repairs share. tests/files/repairs runs the repairs themselves on an LLVM.

use super::REPAIRS;
use super::support::job::declarations;

#[test]
fn a_helper_declares_each_intrinsic_once_with_its_types() {
    let body = "%x = call nnan ninf <2 x float> @llvm.minnum.v2f32(<2 x float> %a, <2 x float> %b)
        %y = call <2 x float> @llvm.minnum.v2f32(<2 x float> %x, <2 x float> zeroinitializer)
        %z = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %c, i64 -1) ; call void @llvm.comment()
        call void asm \"call void @llvm.string()\", \"\"()
        call void @llvm.prefetch.p1(ptr addrspace(1) %d)
        call void @own(i32 1)
        call void @llvm.trap()";
    assert_eq!(
        Vec::from_iter(declarations(body).lines()),
        [
            "declare <2 x float> @llvm.minnum.v2f32(<2 x float>, <2 x float>)",
            "declare void @llvm.prefetch.p1(ptr addrspace(1))",
            "declare void @llvm.trap()",
            "declare { i64, i1 } @llvm.uadd.with.overflow.i64(i64, i64)",
        ]
    );
}

#[test]
fn a_repair_runs_before_those_that_its_output_may_need() {
    let position = |code| REPAIRS.iter().position(|repair| repair.code == code).unwrap();
    // An atomic becomes a loop around plain arithmetic, and `bfloat` arithmetic becomes `float` arithmetic.
    for (producer, consumer) in [
        ("atomic-ordering", "bfloat"),
        ("bfloat", "minimum-maximum"),
        ("bfloat", "missing-math"),
        ("wrong-arithmetic", "wide-integer"),
        ("wrong-arithmetic", "bfloat"),
    ] {
        assert!(position(producer) < position(consumer), "{producer} and {consumer}");
    }
}
