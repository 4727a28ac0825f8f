//! Where the rules apply. tests/cases/ptxas has a module for each fault.

use super::apply_rules;

fn repaired(text: &str) -> String {
    apply_rules(text, |_| true, |_, _, _| {})
}

/// Whether ptxas goes wrong was read from its machine code.
#[test]
fn a_rule_applies_to_its_fault_and_not_to_the_code_next_to_it() {
    let equal = "setp.ne.b32 p, a, 4; @p bra X;";
    for (wrong, right) in [
        (&*format!("{equal} not.b32 t, a; and.b32 r, t, b;"), &*format!("{equal} not.b32 t, b; and.b32 r, t, a;")),
        (&format!("not.b32 t, a; {equal} or.b32 r, t, b;"), &format!("not.b32 t, a; or.b32 r, t, b; {equal}")),
        (&format!("{equal} add.f16x2 r, a, b;"), "setp.eq.b32 p, a, 4; @p bra X; add.f16x2 r, a, b;"),
        (&format!("{equal} max.s16x2 r, a, b;"), "setp.ne.b32 p, a, 0; @p bra X; add.s16x2 r, a, b;"),
        (
            "setp.le.s32 p, a, b; @p bra Y; bra X; Y: setp.ge.u32 q, b, a; @q bra X;",
            "setp.le.s32 p, a, b; @p bra Y; bra X; Y: setp.lt.u32 q, a, b; @q bra X;",
        ),
        ("mov.b32 r, 0f3F800000; @p bra X; mov.b32 r, -1;", "mov.b32 r, 0f3F800000; st.b32 [o], r; mov.b32 r, -1;"),
        ("add.s32 t, a, b; sub.sat.s32 r, t, b;", "sub.sat.s32 t, a, b; add.s32 r, t, b;"),
        ("prmt.b32 t, a, b, 0x83c9U; and.b32 r, t, 255;", "prmt.b32 t, a, 0, 0x83c9U; and.b32 r, t, 255;"),
        ("or.b32 t, a, -2147483648; shr.s32 r, t, 3;", "or.b32 t, a, 1073741824; shr.s32 r, t, 3;"),
        ("abs.s32 t, a; setp.lt.s32 p, t, 0;", "abs.s32 t, a; setp.lt.s32 p, t, 5;"),
        (
            "sub.u32 t, 0, a; shf.l.wrap.b32 u, t, b, 28; add.s32 r, u, b;",
            "neg.s32 t, a; shf.l.wrap.b32 u, t, b, 28; add.s32 r, u, b;",
        ),
        (
            "ld.param.b32 n, [x]; neg.s32 t, n; max.s32 u, t, a; max.s32 r, u, b;",
            "neg.s32 t, a; max.s32 u, t, b; min.s32 r, u, b;",
        ),
        (
            "mul.hi.s32 t, a, b; Y: add.s32 r, r, t; @p bra Y;",
            "Y: ld.b32 a, [x]; mul.hi.s32 t, a, b; add.s32 r, r, t; @p bra Y;",
        ),
        ("min.s16 i, h, 4; setp.eq.s16 p, i, 4;", "min.s16 i, h, 4; setp.eq.s16 p, i, 3;"),
        ("neg.s16 i, h; min.s16 j, i, k;", "neg.s16 i, h; min.u16 j, i, k;"),
        ("neg.s16 i, h; setp.lt.s16 p, j, i;", "ld.s8 h, [x]; neg.s16 i, h; setp.lt.s16 p, j, i;"),
        ("max.s16x2 t, a, b; mov.b32 {i, j}, t; setp.eq.b16 p, i, 0;", "max.s16x2 t, a, b; setp.eq.b32 p, t, 0;"),
        ("ld.s8 t, [x]; mov.b32 {_, i}, t;", "ld.b32 t, [x]; mov.b32 {_, i}, t;"),
        ("add.rn.f32 t, a, b; st.b16 [o], t;", "add.rn.f32 t, a, b; st.b32 [o], t;"),
        ("cvt.rni.f16.f16 i, h; cvt.rzi.s16.bf16 j, i;", "cvt.rni.f16.f16 i, h; cvt.rzi.s16.f16 j, i;"),
        ("add.s16x2 t, a, 3; st.param.b32 [y], t;", "add.s16x2 t, a, b; st.param.b32 [y], t;"),
        ("shl.b32 t, a, 22; mul.lo.s32 r, t, t;", "shl.b32 t, a, 2; mul.lo.s32 r, t, t;"),
        ("mov.b32 t, 32; bfi.b32 r, a, b, 17, t;", "bfi.b32 r, a, b, 28, 26;"),
        ("slct.s32.s32 r, a, b, 2142016040;", "slct.s32.s32 r, a, b, 5;"),
        ("tanh.approx.f16 i, h; and.b16 j, i, 255;", "tanh.approx.bf16 i, h; and.b16 j, i, 255;"),
        (
            "cvt.u8.u32 e, a; cvt.rn.f16x2.e2m1x2 r, e;",
            "prmt.b32 t, a, 0, 12816; cvt.u8.u32 e, t; cvt.rn.f16x2.e2m1x2 r, e;",
        ),
        ("add.sat.f32 t, a, b; abs.f16x2 r, t;", "cvt.rn.f16x2.f32 t, a, b; abs.f16x2 r, t;"),
    ] {
        let kernel = |body| format!(".entry k() {{ ld.v2.b32 {{a, b}}, [x]; {body} X: st.b32 [o], r; }}");
        assert_eq!(repaired(&kernel(wrong)).matches("0x3210").count(), 1, "{wrong}");
        assert_eq!(repaired(&kernel(right)), kernel(right));
    }
}

#[test]
fn each_operand_of_a_guarded_instruction_is_hidden_in_a_scope_of_its_own() {
    let text = repaired(".entry k() { cnot.b32 a, a;@!p bfe.s32 r, a, 40, -1; }");
    assert_eq!(
        Vec::from_iter(text.split_whitespace()).join(" "),
        ".entry k() { cnot.b32 a, a; prmt.b32 a, a, 0, 0x3210;\
         { .reg .b32 %hidden1; mov.b32 %hidden1, 40; prmt.b32 %hidden1, %hidden1, 0, 0x3210; \
         { .reg .b32 %hidden2; mov.b32 %hidden2, -1; prmt.b32 %hidden2, %hidden2, 0, 0x3210; \
         @!p bfe.s32 r, a, %hidden1, %hidden2; } } }"
    );
}

/// Whether ptxas 12.9 and 13.0 drop the constant was read from their machine code.
#[test]
fn only_a_sum_whose_constant_ptxas_drops_is_guarded() {
    let half = "mov.b32 {h, _}, e; st.global.b16 [q], h;";
    for (addend, uses, is_dropped) in [
        ("mov.b32 c, 0x50003;", "mov.b32 {_, h}, d; st.global.b16 [q], h;".to_owned(), true),
        ("mov.b32 c, -8;", "cvt.s32.s16 e, d; st.global.b32 [q], e;".to_owned(), true),
        ("mov.b32 c, 3;", format!("selp.b32 e, d, b, z; {half}"), true),
        ("mov.b32 c, 3;", format!("add.f16x2 e, d, b; {half}"), true),
        ("mov.b16 l, 3; mov.b32 c, {l, u};", format!("mov.b32 e, d; {half}"), true),
        ("mov.b32 c, 3;", format!("mov.b32 {{l, u}}, d; mov.b32 e, {{u, l}}; {half}"), true),
        ("mov.b32 c, 3;", "mov.b32 {l, u}, d; st.global.v2.b16 [q], {u, l};".to_owned(), false),
        ("mov.b32 c, 3;", format!("mov.b32 {{l, u}}, d; sub.s16 v, l, w; mov.b32 e, {{u, v}}; {half}"), true),
        ("mov.b32 c, 3;", "st.global.b32 [q], d;".to_owned(), false),
        ("mov.b32 c, 3;", format!("xor.b32 e, d, b; {half}"), false),
        ("ld.global.b32 c, [q+4];", format!("mov.b32 e, d; {half}"), false),
    ] {
        let text = format!(".entry k() {{ {addend} add.s16x2 d, a, c; {uses} }}");
        let guarded = text.replace("a, c;", "a, c;\n\tprmt.b32 \td, d, 0, 0x3210;");
        assert_eq!(&repaired(&text), if is_dropped { &guarded } else { &text });
    }
}

#[test]
fn lanes_are_hidden_only_if_all_threads_load_the_same_ones() {
    for (offset, hidden) in [("%ctaid.x", 4), ("%tid.x", 0)] {
        let text = format!(
            ".entry k() {{ .reg .b16 %h<5>; ld.param.u64 a, [x]; mov.u32 i, {offset}; mad.wide.u32 b, i, 8, a;
             ld.global.v4.u16 {{%h1, %h2, %h3, %h4}}, [b+8]; @p bra X; and.b16 %h0, %h4, 15; X: ret; }}"
        );
        assert_eq!(repaired(&text).matches("0x3210").count(), hidden);
    }
}

#[test]
fn a_fault_for_old_targets_is_avoided_only_in_ptx_that_they_can_run() {
    for (body, last, next) in [
        ("@p cvt.rz.satfinite.f16.f32 h, a;", 75, 80),
        ("cvt.ftz.f32.bf16 r, h;", 89, 90),
        ("ld.param.u32 n, [x]; szext.wrap.s32 r, a, n;", 89, 90),
        ("mov.u32 n, %ntid.x; szext.clamp.u32 r, a, n;", 89, 90),
    ] {
        let [old, new] = [last, next].map(|sm| format!(".target sm_{sm}\n.entry k() {{ {body} }}"));
        assert_ne!(repaired(&old), old);
        assert_eq!(repaired(&new), new);
    }
    let right = ".target sm_75\n.entry k() { mov.u32 n, %tid.x; szext.wrap.s32 r, a, n; szext.wrap.s32 r, r, 5; }";
    assert_eq!(repaired(right), right);
}
