//! Kernel marks, launch bounds, fast-math attributes and lifetime markers mean the same in every spelling.

use super::{cells, function, lower, opcodes};
use crate::support::lower_case;

#[test]
fn the_reproducers_have_their_stated_outcome() {
    for (toolchain, sm) in cells(&[70, 90]) {
        let lower = |case| lower_case(case, toolchain, &sm.to_string()).passes();
        lower("kernel-annotation").has(2, ".entry");
        lower("launch-bounds").has(2, ".entry").has(2, ".maxntid 128");
        lower("lifetime-retyped").has(0, "lifetime").has(1, "ld.local");
        let math = lower("fastmath-attrs-ignored").stdout;
        let found = opcodes(function(&math, "normalize"), &["sqrt", "rsqrt", "div", "rcp"]);
        assert!(
            !found.is_empty() && found.iter().all(|opcode| opcode.contains(".approx.ftz")),
            "{toolchain}: {found:?}"
        );
    }
}

#[test]
fn every_bound_is_written_from_either_spelling() {
    let ir = r#"define ptx_kernel void @attributes() "nvvm.maxntid"="16,8,2" "nvvm.minctasm"="2" "nvvm.cluster_dim"="2,3,1" { ret void }
        define ptx_kernel void @others() "nvvm.reqntid"="32,4,2" "nvvm.maxnreg"="48" "nvvm.maxclusterrank"="4" { ret void }
        define void @annotations() { ret void }
        !nvvm.annotations = !{!0, !1}
        !0 = !{ptr @annotations, !"kernel", i32 1, !"maxntidx", i32 16, !"maxntidy", i32 8, !"maxntidz", i32 2, !"minctasm", i32 2}
        !1 = !{ptr @annotations, !"cluster_dim_x", i32 2, !"cluster_dim_y", i32 3, !"cluster_dim_z", i32 1}"#;
    for (toolchain, sm) in cells(&[90]) {
        let lowered = lower(ir, toolchain, sm, &[]).passes().has(2, ".maxntid 16, 8, 2").has(2, ".minnctapersm 2");
        let lowered = lowered.has(2, ".explicitcluster").has(2, ".reqnctapercluster 2, 3, 1");
        lowered.has(1, ".reqntid 32, 4, 2").has(1, ".maxnreg 48").has(1, ".maxclusterrank 4");
    }
    let malformed = r#"define ptx_kernel void @k() "nvvm.maxntid"="many" { ret void }"#;
    lower(malformed, "llvm-18", 80, &[]).refuses(&["`k`", "`nvvm.maxntid` is \"many\"", "numbers"]);
}

#[test]
fn fast_math_reaches_the_functions_that_ask_for_it_and_no_others() {
    let body = "(ptr %out, float %x, float %y) #N {
          %old = call i16 @ptxshim_atomic_cas_u16(ptr %out, i16 0, i16 1)
          %q = fdiv float %x, %y
          store atomic float %q, ptr %out release, align 4
          ret void
        }\n";
    let kernels = ["flushed", "denormal", "approximate", "overruled", "exact"];
    let define = |(number, name): (usize, &&str)| {
        format!("define ptx_kernel void @{name}{}", body.replace("#N", &format!("#{number}")))
    };
    let ir = kernels.iter().enumerate().map(define).collect::<String>()
        + r#"declare i16 @ptxshim_atomic_cas_u16(ptr, i16, i16)
        attributes #0 = { "nvptx-f32ftz"="true" }
        attributes #1 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
        attributes #2 = { "unsafe-fp-math"="true" }
        attributes #3 = { "nvptx-f32ftz"="true" "denormal-fp-math-f32"="ieee,ieee" }
        attributes #4 = { "nvptx-f32ftz"="false" "unsafe-fp-math"="false" }"#;
    for (toolchain, sm) in cells(&[75]) {
        let ptx = lower(&ir, toolchain, sm, &[]).passes().stdout;
        let found = kernels.map(|kernel| opcodes(function(&ptx, kernel), &["div"]).concat());
        assert_eq!(
            found,
            ["div.rn.ftz.f32", "div.rn.ftz.f32", "div.approx.f32", "div.rn.f32", "div.rn.f32"],
            "{toolchain}"
        );
    }
}
