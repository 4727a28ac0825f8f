//! A sign operation becomes integer logic only where a program could see the bits of a NaN.

use super::{cells, function, lower, opcodes};

const MODULE: &str = r#"
declare float @llvm.fabs.f32(float)
declare float @llvm.nvvm.ex2.approx.f(float)

define float @returned(float %x) {
  %negated = fneg float %x
  ret float %negated
}
define float @computed_with(float %x, float %y) {
  %product = fmul float %x, %y
  %size = call float @llvm.fabs.f32(float %product)
  %negated = fneg float %y
  %power = call float @llvm.nvvm.ex2.approx.f(float %negated)
  %root = call float asm "sqrt.approx.f32 $0, $1;", "=f,f"(float %size)
  %sum = fadd float %power, %root
  ret float %sum
}
define float @chosen_sign(float %x, float %y, i1 %flips) {
  %sum = fadd float %x, %y
  %negated = fneg float %sum
  %chosen = select i1 %flips, float %negated, float %sum
  ret float %chosen
}
define float @both(ptr %out, float %x, float %y) {
  %size = call float @llvm.fabs.f32(float %x)
  store float %size, ptr %out
  %sum = fadd float %size, %y
  ret float %sum
}
define float @never_nan(float %x) {
  %negated = fneg nnan float %x
  ret float %negated
}"#;

#[test]
fn a_result_that_only_feeds_arithmetic_keeps_its_modifier() {
    for (toolchain, sm) in cells(&[70, 90]) {
        let ptx = lower(MODULE, toolchain, sm, &[]).passes().stdout;
        // LLVM writes its own constants in decimal, so these are the repair's masks.
        let is_masked = |name| ["0x80000000", "0x7fffffff"].iter().any(|mask| function(&ptx, name).contains(mask));
        let masked = ["returned", "both", "computed_with", "chosen_sign", "never_nan"].map(is_masked);
        assert_eq!(masked, [true, true, false, false, false], "{toolchain}: {ptx}");
        assert_eq!(opcodes(function(&ptx, "both"), &["abs"]), ["abs.f32"], "{toolchain}");
    }
}
