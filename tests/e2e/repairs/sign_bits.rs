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
        let found = ["returned", "computed_with", "chosen_sign", "both", "never_nan"].map(|name| {
            let mut found = opcodes(function(&ptx, name), &["neg.f32", "abs.f32", "xor.b32", "and.b32"]);
            found.sort();
            found.join(" ")
        });
        assert_eq!(found, ["xor.b32", "abs.f32 neg.f32", "neg.f32", "abs.f32 and.b32", "neg.f32"], "{toolchain}");
    }
}
