//! What the built-in shims compile to.

use crate::support::{llvm_toolchains, lower_text};

fn ordered_adds(cases: impl Iterator<Item = (usize, usize)>) -> String {
    let call = |(order, scope)| {
        format!("call i32 @ptxshim_atomic_add_u32_explicit(ptr %p, i32 %v, i32 {order}, i32 {scope})\n")
    };
    format!(
        "declare i32 @ptxshim_atomic_add_u32_explicit(ptr, i32, i32, i32)
        define ptx_kernel void @k(ptr %p, i32 %v) {{\n{}ret void\n}}",
        cases.map(call).collect::<String>()
    )
}

#[test]
fn every_order_and_scope_reaches_the_ptx() {
    let module = ordered_adds((0..4).flat_map(|order| (0..3).map(move |scope| (order, scope))));
    let opcodes = |sm| -> Vec<String> {
        let ptx = lower_text(&module, "llvm-15", sm).passes().stdout;
        let words = ptx.split([' ', '\t', '\n', ';']);
        words.filter(|word| word.starts_with("atom.") || word.starts_with("membar.")).map(str::to_owned).collect()
    };
    let (mut volta, mut pascal) = (Vec::new(), Vec::new());
    let orders =
        [("relaxed", false, false), ("acquire", false, true), ("release", true, false), ("acq_rel", true, true)];
    for (order, fence_before, fence_after) in orders {
        for (scope, level) in [("cta", "cta"), ("gpu", "gl"), ("sys", "sys")] {
            volta.push(format!("atom.{order}.{scope}.add.u32"));
            pascal.extend(fence_before.then(|| format!("membar.{level}")));
            pascal.push(format!("atom.{scope}.add.u32"));
            pascal.extend(fence_after.then(|| format!("membar.{level}")));
        }
    }
    assert_eq!(opcodes("sm_70"), volta);
    assert_eq!(opcodes("sm_60"), pascal);
}

#[test]
fn an_unknown_scope_is_refused_with_the_known_ones() {
    lower_text(&ordered_adds([(0, 4)].into_iter()), "llvm-22", "sm_80").refuses(&["scope", "0 (block), 1 (device)"]);
}

#[test]
fn eight_bit_conversions_are_native_from_sm_89() {
    let module = "declare i32 @ptxshim_e4m3x2_to_f16x2(i16)
        define ptx_kernel void @k(ptr %out, i16 %pair) {
          %wide = call i32 @ptxshim_e4m3x2_to_f16x2(i16 %pair)
          store i32 %wide, ptr %out
          ret void
        }";
    lower_text(module, "llvm-15", "sm_89").passes().has(1, "cvt.rn.f16x2.e4m3x2").has(1, ".version 8.1");
    lower_text(module, "llvm-15", "sm_86").passes().has(0, "cvt.rn.f16x2.e4m3x2");
}

#[test]
fn rounding_to_nearest_survives_fast_math() {
    let module = |ty: &str, name: &str| {
        format!(
            r#"declare {ty} @ptxshim_mul_rn_{name}({ty}, {ty})
            declare {ty} @ptxshim_add_rn_{name}({ty}, {ty})
            declare {ty} @ptxshim_div_rn_{name}({ty}, {ty})
            declare {ty} @ptxshim_sqrt_rn_{name}({ty})
            define ptx_kernel void @k_{name}(ptr %out, {ty} %a, {ty} %b, {ty} %c) "unsafe-fp-math"="true" {{
              %product = call {ty} @ptxshim_mul_rn_{name}({ty} %a, {ty} %b)
              %sum = call {ty} @ptxshim_add_rn_{name}({ty} %product, {ty} %c)
              %root = call {ty} @ptxshim_sqrt_rn_{name}({ty} %sum)
              %quotient = call {ty} @ptxshim_div_rn_{name}({ty} %a, {ty} %root)
              store {ty} %quotient, ptr %out
              ret void
            }}
            "#
        )
    };
    let both = module("float", "f32") + &module("double", "f64");
    for toolchain in llvm_toolchains() {
        let lowered = lower_text(&both, toolchain, "sm_80").passes().has(0, "fma.").has(0, ".approx");
        lowered.has(2, "mul.rn.").has(2, "add.rn.").has(2, "sqrt.rn.").has(2, "div.rn.");
    }
}
