//! The edge cases of single instructions, by the ISA. `run --cross-check --generated` checks all their forms against a
//! GPU.

use super::*;

#[test]
fn integers() {
    check(&[
        ("add.sat.s32 %r0, 0x7fffffff, 1", 0x7fff_ffff),
        ("mul.hi.s64 %d0, -1, 2", u64::MAX),
        ("mul.hi.u64 %d0, -1, -1", u64::MAX - 1),
        ("mad.wide.s16 %r0, -2, 3, 1", 0xffff_fffb),
        ("mul24.hi.s32 %r0, 0x800000, 2", 0xffff_ff00),
        ("rem.s32 %r0, -7, 2", 0xffff_ffff),
        ("max.relu.s16x2 %r0, 0xffff0002, 0xfffe0001", 2),
        ("dp2a.hi.s32.u32 %r0, 0xffff0002, 0xff030000, 0", 0xffff_ff07),
        ("add.cc.u64 %d1, -1, 1; addc.u64 %d0, 0, 0", 1),
        ("sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r2, 0, 0; subc.u32 %r0, 5, 0", 4),
        ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", 0xffff_ffff),
    ]);
}

#[test]
fn video_instructions() {
    check(&[
        ("vshr.u32.u32.u32.clamp.add %r0, 0x80000000, 32, 7", 7),
        ("mov.b32 %r1, 0x80ff; vsub.s32.s32.u32 %r0, %r1.b1, %r1.b0", 0xffff_fe81),
        ("vabsdiff4.u32.u32.u32.add %r0, 0x01ff0005, 0x02000003, 100", 358),
        ("vavrg2.s32.s32.s32 %r0, 0xffff0001, 0xfffe0002, 0", 0xfffe_0002),
        ("vset4.s32.s32.lt %r0, 0x80017f00, 0, 0", 0x0100_0000),
        ("cvt.pack.sat.s8.s32.b32 %r0, 300, -300, 0x1234abcd", 0xabcd_7f80),
    ]);
}

#[test]
fn vector_registers() {
    check(&[
        ("{ .reg .v2 .u32 v; mov.v2.u32 v, {1, 2}; add.u32 v.x, v.x, v.y; mov.b64 %d0, v; }", 0x2_0000_0003),
        ("{ .reg .v2 .b16 v<2>; mov.b32 v1, 0x50006; mov.v2.b16 v0, {v1.g, v1.r}; mov.b32 %r0, v0; }", 0x6_0005),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shr.s16 %h0, -2, 99", 0xffff),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 %r0, 1, 2, 33", 2),
        ("prmt.b32 %r0, 0x80, 0x1200, 0x5810", 0x12ff_0080),
        ("prmt.b32.b4e %r0, 0x03020100, 0x07060504, 1", 0x0607_0001),
        ("bfe.s32 %r0, 0x80000000, 30, 8", 0xffff_fffe),
        ("bfe.s32 %r0, 0x540001, 33, 2", 0),
        ("bfi.b32 %r0, 0xff, 1, 28, 8", 0xf000_0001),
        ("bfi.b32 %r0, 0x80000000, 0xffffffff, 1, 59", 1),
        (".reg .b16 unwritten; mov.b32 %r1, {3, unwritten}; mul.lo.u32 %r0, %r1, 0x50000", 0xf_0000),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0xca", 0xca),
        ("bfind.shiftamt.s32 %r0, -3", 30),
        ("fns.b32 %r0, 0xaaaaaaaa, 3, -2", 1),
        ("bmsk.clamp.b32 %r0, 30, 40", 0xc000_0000),
    ]);
}

#[test]
fn floats_and_conversions() {
    check(&[
        ("add.rm.f32 %r0, 0f3F800000, 0fBF800000", 0x8000_0000),
        ("mul.rz.f32 %r0, 0f7F000000, 0f7F000000", 0x7f7f_ffff),
        ("sqrt.rz.f64 %d0, 2.0", 0x3ff6_a09e_667f_3bcc),
        ("sqrt.rp.f32 %r0, 2.0", 0x3fb5_04f4),
        ("fma.rn.sat.f32 %r0, 0f7F800000, 0f00000000, 0f00000000", 0),
        ("min.f32 %r0, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.xorsign.abs.f32 %r0, -3.0, 2.0", 0xc040_0000),
        ("cvt.rni.s32.f32 %r0, -2.5", 0xffff_fffe),
        ("cvt.rzi.u8.f32 %h0, 300.0", 255),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
        ("cvt.rzi.u32.f64 %r0, 0d7FF8000000000000", 0x8000_0000),
        ("cvt.rn.bf16.s32 %h0, 0x1010001", 0x4b81),
        ("cvt.rn.relu.f16x2.f32 %r0, 1.0, -1.0", 0x3c00_0000),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, 0fFF800000", 0x7efe),
        ("cvt.rna.tf32.f32 %r0, 0f3F801000", 0x3f80_2000),
        ("setp.ltu.xor.f32 %p1|%p0, 0f7FC00000, 0.0, 1", 1),
        ("mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x40003c00; set.lt.u32.f16x2 %r0, %r1, %r2", 0xffff_0000),
        ("slct.ftz.b32.f32 %r0, 1, 2, 0f80000001", 1),
    ]);
}

#[test]
fn extremes_of_three() {
    check(&[
        ("min.f32 %r0, 2.0, 0f7FC00000, -1.0", 0xbf80_0000),
        ("max.abs.f32 %r0, 1.0, 2.0, -3.0", 0x4040_0000),
        ("min.abs.f32 %r0, 0f7FC00000, 0f7FC00000, -3.0", 0x4040_0000),
        ("max.ftz.f32 %r0, 0f80000001, 0f80000002, -1.0", 0x8000_0000),
        ("max.NaN.f32 %r1, 1.0, 2.0, 0f7FC00000; testp.notanumber.f32 %p0, %r1", 1),
    ]);
}

#[test]
fn microscaling_formats() {
    check(&[
        (".reg .b8 pair; cvt.rn.satfinite.e2m1x2.f32 pair, -2.5, 0.75; cvt.u16.u8 %h0, pair", 0xc2),
        ("cvt.rn.satfinite.e2m3x2.f32 %h0, 0fFFC00000, 0fFF800000", 0x1f3f),
        ("cvt.rn.satfinite.relu.e3m2x2.f32 %h0, 0.09375, -1.0", 0x0200),
        ("mov.b32 %r1, 0xc0403f80; cvt.rn.satfinite.e2m1x2.bf16x2 %h0, %r1", 0xd2),
        ("mov.b16 %h1, 0x55f1; cvt.rn.f16x2.e2m1x2 %r0, %h1", 0xc600_3800),
        ("mov.b16 %h1, 0x1f21; cvt.rn.relu.f16x2.e3m2x2 %r0, %h1", 0x4f00_0000),
        ("cvt.rp.ue8m0x2.f32 %h0, 3e38, -3.0", 0xff81),
        ("cvt.rz.satfinite.ue8m0x2.f32 %h0, 0f7F800000, 0f7FC00000", 0xfeff),
        ("mov.b16 %h1, 0x7f00; cvt.rn.bf16x2.ue8m0x2 %r0, %h1", 0x3f80_0040),
    ]);
    let padded = run("", "mov.b16 %h1, 0x4000; cvt.rn.f16x2.e2m3x2 %r0, %h1");
    assert_ne!(padded.unwrap().undefined, 0);
}
