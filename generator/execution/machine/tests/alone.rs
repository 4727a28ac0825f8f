use super::*;
use crate::base::mutate::try_mutations;

const CALLS: &str = "
    .func (.param .b32 r) factorial(.param .b32 n);
    .func (.param .b32 r) other_name(.param .b32 n);
    .global .align 8 .u64 table[2] = {0, factorial};
    .func (.param .b32 r) factorial(.param .b32 n) {
        .reg .b32 %r<4>; .reg .pred %p;
        ld.param.u32 %r1, [n]; mov.b32 %r3, 1; setp.eq.u32 %p, %r1, 0; @%p bra done;
        { .param .b32 a; .param .b32 b; sub.u32 %r2, %r1, 1; st.param.b32 [a], %r2;
          call.uni (b), factorial, (a); ld.param.b32 %r3, [b]; }
        mul.lo.u32 %r3, %r3, %r1;
    done: st.param.b32 [r+0], %r3; ret;
    }
    .alias other_name, factorial;
    .func (.reg .b32 r) second(.reg .b32 first, .param .align 8 .b8 rest[]) {
        .reg .b64 %d; mov.b64 %d, rest; cvta.local.u64 %d, %d; ld.u32 r, [%d+4]; add.u32 r, r, first; ret;
    }";

const CALLERS: [(&str, u64); 4] = [
    ("{ .param .b32 a, b; st.param.b32 [a], 5; call (b), factorial, (a); ld.param.b32 %r0, [b]; }", 120),
    ("{ .param .b32 a, b; st.param.b32 [a], 3; call (b), other_name, (a); ld.param.b32 %r0, [b]; }", 6),
    (
        "ld.global.u64 %d1, [table+8]; .param .b32 a, b; st.param.b32 [a], 4;
         shape: .callprototype (.param .b32 _) _ (.param .b32 _); call (b), %d1, (a), shape; ld.param.b32 %r0, [b]",
        24,
    ),
    (".param .align 8 .b8 a[8]; st.param.v2.b32 [a], {1, 2}; mov.b32 %r1, 10; call (%r0), second, (%r1, a)", 12),
];

const VARIABLES: &str = "
    .global .align 8 .b8 bytes[16] = {1, 2, 3, 4, 5, 6, 7, 255};
    .const .align 4 .u32 constant[2] = {11, 22};
    .shared .align 16 .b8 tile[64];
    .global .u64 pointers[2] = {generic(constant)+4, constant+4};
    .global .align 8 .u8 packed[8] = {0xFF(generic(bytes)+1), 0xFF00(generic(bytes)+1), 0xFF0000(generic(bytes)+1),
        0xFF000000(generic(bytes)+1), 0xFF00000000(generic(bytes)+1), 0xFF0000000000(generic(bytes)+1)};";

#[test]
fn calls_are_direct_recursive_aliased_indirect_or_variadic() {
    for (body, expected) in CALLERS {
        assert_eq!(run(CALLS, body), Ok(Word::exact(expected)), "{body}");
    }
}

#[test]
fn inline_ptx_has_its_own_registers_and_labels() {
    let count = "{ .reg .b32 %r1; mov.b32 %r1, 3; L: add.u32 %r0, %r0, 1; sub.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra L; }";
    check(&[
        (&format!("mov.b32 %r1, 100; mov.b32 %r0, 0; {count} {count} add.u32 %r0, %r0, %r1"), 106),
        ("list: .branchtargets A, B; mov.b32 %r0, 1; brx.idx %r0, list; A: mov.b32 %r0, 5; B: add.u32 %r0, %r0, 1", 2),
        (
            "stacksave.u64 %d1; alloca.u64 %d2, 40, 64; st.local.u8 [%d2+39], 1; stackrestore.u64 %d1; and.b64 %d0, %d2, 63",
            0,
        ),
        ("mov.b128 %q1, {1, 2}; mov.b128 %q2, %q1; mov.b128 {_, %d0}, %q2", 2),
    ]);
}

#[test]
fn variables_are_read_in_their_spaces_and_through_generic_addresses() {
    for (body, expected) in [
        ("ld.global.s8 %r0, [bytes+7]", 0xffff_ffff),
        ("ld.global.v2.u64 {%d1, %d0}, [bytes]", 0),
        ("ld.global.u64 %d1, [pointers]; ld.u32 %r0, [%d1]", 22),
        ("ld.global.u64 %d1, [pointers+8]; ld.const.u32 %r0, [%d1+-4]", 11),
        ("ld.global.u64 %d1, [packed]; ld.u8 %r0, [%d1]", 2),
        ("mov.u32 %r1, tile; st.shared.u32 [%r1+8], 9; cvta.shared.u64 %d1, tile+8; atom.add.u32 %r0, [%d1], 1", 9),
        ("cvta.shared.u64 %d1, tile; isspacep.global %p0, %d1", 0),
    ] {
        assert_eq!(run(VARIABLES, body), Ok(Word::exact(expected)), "{body}");
    }
}

/// The expected bytes are those in the object file that ptxas 12.9 writes.
#[test]
fn initial_values_are_what_ptxas_makes_of_them() {
    for (declaration, expected) in [
        (".b16 x[4] = {0d3FF8000000000000, 0d3FF8123456789abc, 0f3FC01234}", 0x1234_9abc_0000),
        (".b32 x[2] = {0d3FF8123456789abc, 1.5}", 0x3fc0_0000_3fc0_91a3),
        (".f64 x = 0f3FC01234", 0x3fc0_1234),
        (".f32 x[2] = {-1.5e-3}", 0xbac4_9ba6),
        (".u16 x[2][2] = {{0x12345}, {2, -1}}", 0xffff_0002_2345),
        (".u32 x[] = {0xFF00(0x1234), 7}", 0x7_0000_0012),
    ] {
        let found = run(&format!(".global .align 8 {declaration};"), "ld.global.u64 %d0, [x]");
        assert_eq!(found, Ok(Word::exact(expected)), "{declaration}");
    }
}

#[test]
fn what_a_gpu_would_not_survive_is_a_fault() {
    for (body, expected) in [
        ("ld.global.v2.u32 {%r0, %r1}, [bytes+4]", "not a multiple of 8, in `ld.global.v2.u32 {%r0, %r1}, [bytes+4]`"),
        ("ld.global.u32 %r0, [bytes+16]", "reads 4 bytes outside any object"),
        ("cvta.shared.u64 %d1, tile; ld.global.u32 %r0, [%d1]", "of global memory at an address of another space"),
        ("cvta.shared.u64 %d1, tile; st.shared.u32 [%d1], 0", "of shared memory at an address of another space"),
        ("mov.u64 %d1, tile; ld.u32 %r0, [%d1]", "outside any object, at the global address"),
        ("cvta.const.u64 %d1, constant; st.u32 [%d1], 0", "read-only"),
        (".param .b8 own[8]; ld.param.u32 %r0, [own+2]", "not a multiple of 4"),
        ("mov.b64 %d1, 8; call %d1, (), shape", "calls an address that is no function's"),
    ] {
        let found = run(VARIABLES, body);
        assert!(matches!(&found, Err(Stop::Fault(why)) if why.contains(expected)), "{body}: {found:?}");
    }
    assert_eq!(run("", "again: bra again"), Err(Stop::OverBudget));
    assert_eq!(run("", "call f"), Err(Stop::OverBudget));
    assert_eq!(run("", "trap"), Err(Stop::Trap));
}

#[test]
fn unknown_bits_reach_only_what_they_can_change() {
    let product = "mul.f32 %r1, 0f3F800001, 0f3F800001";
    for (body, undefined, uncertain) in [
        ("mov.b32 %r0, {5, %h1}", 0xffff_0000, 0),
        ("and.b32 %r0, %r1, 0xf0", 0xf0, 0),
        ("shl.b32 %r2, %r1, 8; add.u32 %r0, %r2, 1", 0xffff_ff00, 0),
        ("prmt.b32 %r0, %r1, 0, 0x4404", 0xff00, 0),
        ("selp.b32 %r0, 6, 7, %p1", 1, 0),
        ("or.b32 %r2, %r1, 1; setp.eq.u32 %p0, %r2, 0", 0, 0),
        ("div.u32 %r0, 1, 0", 0xffff_ffff, 0),
        (".local .b32 own; st.local.u8 [own], 1; ld.local.u16 %r0, [own]", 0xff00, 0),
        ("ex2.approx.f32 %r0, 0f3F000000", 0, 0xffff_ffff),
        ("ex2.approx.f32 %r0, 0fFF800000", 0, 0),
        ("div.rn.f32 %r0, 0f00000000, 0f00000000", 0, 0x803f_ffff),
        ("div.rn.f32 %r1, 0f00000000, 0f00000000; max.f32 %r0, %r1, 0f3F800000", 0, 0),
        (&format!("{product}; neg.f32 %r2, %r1; add.f32 %r0, %r2, 0f3F800002"), 0, 0xffff_ffff),
        (&format!("{product}; add.f32 %r0, %r1, 0f47000000"), 0, 0),
        (&format!("{product}; sub.rn.f32 %r0, %r1, 0f3F800002"), 0, 0),
    ] {
        let word = run("", body).unwrap();
        assert_eq!((word.undefined, word.uncertain), (undefined, uncertain), "{body}");
    }
}

#[test]
fn all_that_reaches_beyond_the_thread_is_an_event() {
    let events = |body| run_module(&module(&format!("{VARIABLES} .extern .func abort(.param .b32 a);"), body));
    for (body, expected) in [
        ("mov.u32 %r0, %tid.x; mov.u64 %d1, %clock64", &["%tid.x", "Ordered clock64 [] -> 1"][..]),
        ("shfl.sync.up.b32 %r0|%p1, 5, 1, 0, -1", &["Ordered shfl.sync.up.b32 [5, 1, 0, ffffffff] -> 2"]),
        ("mov.b32 %r0, 1; bar.sync %r0, 64", &["Ordered bar.sync [1, 40] -> 0"]),
        (
            "cp.async.ca.shared.global [tile+4], [bytes], 4",
            &["Ordered cp.async.ca [7f3170000004, 7e0000000000, 4] -> 0"],
        ),
        ("add.novel.s32 %r0, 1, 2", &["Pure add.novel.s32 [1, 2] -> 1"]),
        (
            "ld.volatile.global.u16 %h0, [bytes]; membar.gl; red.global.or.b32 [bytes], 1",
            &["Load 2", "fence", "Update 4"],
        ),
        ("sin.approx.f32 %r1, 0f3F800000; setp.gt.f32 %p0, %r1, 0f00000000; @%p0 mov.b32 %r1, 0", &["guessed"]),
    ] {
        assert_eq!(events(body).1, expected, "{body}");
    }
    let halted = (Err(Stop::Halted), vec!["Call abort [9] -> 0".to_owned()]);
    assert_eq!(events(".param .b32 a; st.param.b32 [a], 9; call abort, (a)"), halted);
    let unsupported = Stop::Unsupported("the machine cannot execute `ld.novel.u32 %r0, [bytes]`".into());
    assert_eq!(events("ld.novel.u32 %r0, [bytes]").0, Err(unsupported));
}

#[test]
fn no_text_makes_it_panic_or_hang() {
    let mut samples = Vec::from_iter(CALLERS.map(|(body, _)| module(CALLS, body)));
    samples
        .push(module(VARIABLES, "ld.global.v2.u64 {%d1, %d0}, [bytes]; atom.cas.b128 %q1, [tile+2*(4<<1)], %q2, %q3"));
    try_mutations(&samples, 1000, |ptx| run_module(ptx).0.is_ok());
}
