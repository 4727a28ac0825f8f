//! Results that were measured on an H200, for cases on which the ISA says little.

use super::*;

#[test]
fn a_result_is_flushed_if_only_the_rounding_of_subnormals_makes_it_normal() {
    check(&[
        ("mul.rn.ftz.f32 %r0, 0f3F7FFFFF, 0f80800000", 0x8000_0000),
        ("mul.rn.f32 %r0, 0f3F7FFFFF, 0f80800000", 0x8080_0000),
        ("mul.rp.ftz.sat.f32 %r0, 0f3F7FFFFF, 0f00800000", 0),
        ("div.rp.ftz.f32 %r0, 0f00800000, 0f3F800001", 0),
        ("mov.b32 %r1, 0x04007c00; mov.b32 %r2, 0xbbfffbff; mul.ftz.f16x2 %r0, %r1, %r2", 0x8000_fc00),
        (
            "mov.b32 %r1, 0x040095cb; mov.b32 {%h1, %h2}, %r1; mov.b16 %h3, 0x401; fma.rn.ftz.relu.f16 %h0, %h1, %h2, %h3",
            0,
        ),
    ]);
}

#[test]
fn a_conversion_to_f16_does_not_flush() {
    check(&[("cvt.rm.ftz.f16.f32 %h0, 0f800D5001", 0x8001), ("cvt.rp.ftz.sat.f16.f32 %h0, 0f00000001", 1)]);
}

#[test]
fn where_the_gpu_and_the_isa_differ_no_bit_is_specified() {
    for (body, on_gpu) in [
        ("bfe.u64 %d0, 0x62fb3d8bcdf18084, 0x111, 10", 0),
        ("bfi.b64 %d0, 0, 0x9cd361174601de4f, 0x13, 0x100", 0x1de4f),
        ("fns.b32 %r0, 9, 11, 0x80000000", 0),
        ("mov.b16 %h1, 0x8000; abs.s16 %h2, %h1; cvt.s32.s16 %r0, %h2", 0x8000),
        ("mov.b16 %h1, 0x8000; neg.s16 %h2, %h1; mul.wide.s16 %r0, %h2, 0x15", 0xa_8000),
        ("mov.b16 %h1, 0x8000; mov.b16 %h3, 0; sub.s16 %h2, %h3, %h1; mul.hi.s16 %h0, %h2, -1", 0xffff),
        ("mov.b16 %h1, 0x8000; neg.s16 %h2, %h1; setp.lt.s16 %p0, %h2, 0x1981", 0),
        ("mov.b16 %h1, 0x8000; abs.s16 %h2, %h1; cvt.rn.f32.u16 %r0, %h2", 0xc700_0000),
        ("mov.b32 %r1, 0x7f9846dc; min.f32 %r0, %r1, %r1", 0x7f98_46dc),
        (
            "mov.b32 %r1, 0x7f81ac0b; mov.b32 {%h1, %h2}, %r1; neg.bf16 %h3, %h2; min.xorsign.abs.bf16 %h0, %h3, %h1",
            0xac0b,
        ),
        ("mov.b64 %d1, 0x7ff0000000000001; abs.f64 %d2, %d1; rsqrt.approx.ftz.f64 %d0, %d2", 0x7fff_ffff_0000_0000),
        (
            ".global .b64 x = 0x7ff0000000000001; red.global.add.f64 [x], 0dAB01D501675B4585; ld.global.b64 %d0, [x]",
            0x7ff0_0000_0000_0001,
        ),
    ] {
        let word = run("", body).unwrap();
        assert!(!word.is_exact() && (word.bits ^ on_gpu) & !word.unknown() == 0, "{body}: {word:x?}");
    }
    check(&[
        ("mov.b16 %h1, 0x8000; abs.s16 %h0, %h1", 0x8000),
        ("mov.b16 %h1, 0x8001; neg.s16 %h2, %h1; cvt.s32.s16 %r0, %h2", 0x7fff),
        ("neg.s16 %h2, 1; mov.b16 %h2, 0x8000; cvt.s32.s16 %r0, %h2", 0xffff_8000),
        ("mov.b32 %r1, 33; bfe.s32 %r0, 0x540001, %r1, 2", 0),
    ]);
}

#[test]
fn a_named_parameter_needs_only_the_alignment_of_a_word_and_local_memory_takes_atomics() {
    check(&[
        (".param .align 4 .b8 a[16]; st.param.v2.b32 [a+4], {1, 2}; ld.param.u64 %d0, [a+4]", 0x2_0000_0001),
        (".local .b32 own; cvta.local.u64 %d1, own; st.u32 [%d1], 5; atom.add.u32 %r0, [%d1], 1", 5),
    ]);
}
