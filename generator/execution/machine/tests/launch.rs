use super::*;
use crate::base::mutate::try_mutations;

const OUT: u64 = 1 << 32;

/// A kernel in which thread `%r1` of block `%r2` stores what the body leaves in `%r0`.
fn kernel(body: &str) -> String {
    format!(
        ".shared .align 16 .b32 tile[64]; .global .align 16 .b32 cells[4] = {{7}};
        .entry k(.param .u64 out) {{ {REGISTERS} mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mov.u32 %r0, 0;\n{body};
        mov.u32 %r14, %ntid.x; mad.lo.u32 %r15, %r2, %r14, %r1; ld.param.u64 %d7, [out]; mad.wide.u32 %d7, %r15, 4, %d7;
        st.global.u32 [%d7], %r0; ret; }}"
    )
}

/// Launches the kernel `k` as one cluster.
fn launch_module(ptx: &str, threads: u32, blocks: u32) -> Result<(Vec<Word>, Finished), Stop> {
    let (program, count) = (PtxProgram::load(ptx, |_| None), u64::from(threads * blocks));
    let mut memory = program.device_memory();
    memory.allocate(Object { start: OUT, size: 4 * count, fill: Fill::Data([].into()), is_read_only: false });
    let geometry =
        Geometry { threads: [threads, 1, 1], blocks: [blocks, 1, 1], cluster: Some([blocks, 1, 1]), dynamic_shared: 0 };
    let finished =
        program.launch("k", &geometry, &[OUT.to_le_bytes().map(Byte::exact).into()], &mut memory, &mut 50_000)?;
    Ok(((0..count).map(|index| memory.load(OUT + 4 * index, 4).unwrap()).collect(), finished))
}

type Case = (&'static str, u32, u32, fn(u64) -> u64);

const CASES: [Case; 8] = [
    ("shfl.sync.down.b32 %r0, %r1, 1, 0x181f, -1", 32, 1, |thread| (thread + 1).min(thread | 7)),
    ("setp.lt.u32 %p1, %r1, 3; @%p1 bra late; activemask.b32 %r0; late: activemask.b32 %r3; xor.b32 %r0, %r0, %r3", 8, 1, |thread| {
        if thread < 3 { 0xff } else { 7 }
    }),
    ("setp.ge.u32 %p1, %r1, 40; @%p1 exit; bar.red.popc.u32 %r0, 0, !%p1", 96, 1, |thread| if thread < 40 { 40 } else { 0 }),
    ("and.b32 %r3, %r1, 1; match.any.sync.b32 %r4, %r3, 15; redux.sync.add.u32 %r0, %r1, %r4", 4, 1, |thread| 2 + thread % 2 * 2),
    (
        "st.shared.u32 [tile], %r2; barrier.cluster.arrive; barrier.cluster.wait; xor.b32 %r3, %r2, 1; mov.u32 %r4, tile;
         mapa.shared::cluster.u32 %r4, %r4, %r3; ld.shared::cluster.u32 %r0, [%r4]; barrier.cluster.arrive; barrier.cluster.wait",
        1,
        2,
        |block| block ^ 1,
    ),
    (
        "st.shared.u32 [tile], 1; cp.async.ca.shared.global [tile], [cells], 4; cp.async.commit_group; cp.async.wait_group 1;
         ld.shared.u32 %r3, [tile]; cp.async.wait_group 0; ld.shared.u32 %r4, [tile]; mad.lo.u32 %r0, %r3, 10, %r4",
        1,
        1,
        |_| 17,
    ),
    (
        "mbarrier.init.shared.b64 [tile], 1; mbarrier.arrive.expect_tx.shared.b64 %d1, [tile], 16;
         mbarrier.test_wait.shared.b64 %p1, [tile], %d1; @%p1 trap;
         cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile+16], [cells], 16, [tile];
         mbarrier.try_wait.parity.shared.b64 %p1, [tile], 0; @%p1 ld.shared.u32 %r0, [tile+16]",
        1,
        1,
        |_| 7,
    ),
    (
        "mov.b32 %r3, 0x01010101; mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%r0, %r4}, {%r1}, {%r3}, {1, 0}",
        32,
        1,
        |lane| 1 + lane / 4 * 16 + 6,
    ),
];

#[test]
fn threads_meet() {
    for (body, threads, blocks, expected) in CASES {
        let expected = (0..threads * blocks).map(|thread| Word::exact(expected(thread.into()))).collect();
        assert_eq!(
            launch_module(&kernel(body), threads, blocks),
            Ok((expected, Finished { was_contended: false })),
            "{body}"
        );
    }
}

#[test]
fn threads_contend_for_atomics() {
    let body = "again: ld.volatile.global.u32 %r3, [cells]; add.u32 %r4, %r3, 1; add.u32 %r0, %r0, 1; nanosleep.u32 1;
        atom.global.cas.b32 %r5, [cells], %r3, %r4; setp.ne.u32 %p1, %r5, %r3; @%p1 bra again";
    let (attempts, finished) = launch_module(&kernel(body), 4, 1).unwrap();
    assert!(finished.was_contended && attempts.iter().any(|count| count.bits > 1), "{attempts:?}");
}

#[test]
fn a_launch_that_cannot_end_well_says_why() {
    let fault = |body| match launch_module(&kernel(body), 64, 1) {
        Err(Stop::Fault(why) | Stop::Unsupported(why)) => why,
        other => format!("{:?}", other.err()),
    };
    for (body, expected) in [
        ("shr.u32 %r3, %r1, 5; bar.sync %r3", "deadlocks: every thread waits for another, in `bar.sync %r3`"),
        ("setp.eq.u32 %p1, %r1, 0; @%p1 bar.sync 0; @!%p1 bar.sync 0", "deadlocks"),
        ("bar.warp.sync 0xffff", "lane 16 out of its own mask"),
        ("setp.gt.u32 %p1, %r1, 3; @%p1 exit; movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1", "has 4 lanes"),
        ("mbarrier.arrive.shared.b64 %d1, [tile]", "not initialised"),
        ("ld.shared.u32 %r3, [tile]; setp.eq.u32 %p1, %r3, 0; @%p1 exit", "lets unspecified bits decide"),
        ("wgmma.fence.sync.aligned", "needs a whole warpgroup, and has 64 threads"),
        ("tcgen05.fence::before_thread_sync", "does not model `tcgen05.fence::before_thread_sync`"),
        ("again: bra again", "OverBudget"),
    ] {
        assert!(fault(body).contains(expected), "{body}: {}", fault(body));
    }
}

#[test]
fn no_text_makes_a_launch_panic_or_hang() {
    try_mutations(&CASES.map(|(body, ..)| kernel(body)), 500, |ptx| launch_module(ptx, 32, 2).is_ok());
}

/// Mutating text seldom gives an opcode whose modifiers all exist but do not belong together, so this test builds such
/// opcodes.
#[test]
fn no_opcode_makes_it_panic() {
    let words = |text: &'static str| Vec::from_iter(text.split_whitespace());
    let stems = words(
        "add add.cc addc sub.sat subc.cc mul.lo mul.hi mul.wide mad.wide mad.hi.sat mad.hi.cc madc.wide mul24.hi mad24.wide \
         dp4a dp2a.hi sad div rem abs neg min.relu max.xorsign.abs and not lop3 cnot shl shr shf.l.clamp shf.r.wrap prmt bfe bfi \
         brev szext.clamp bmsk.wrap popc clz bfind.shiftamt fns copysign testp.normal selp slct setp.lt setp.equ.or set.ge.xor \
         mov cvt cvt.rn cvt.rzi.sat cvt.rp.satfinite cvt.rna.tf32 fma.rm.ftz mul.rp.ftz div.rz.ftz sqrt.rp rcp.approx.ftz \
         lg2.approx ld.v2 st ld.param atom.cas atom.inc red.add.v2 atom.dec cvta.to.local isspacep.local alloca stackrestore \
         shfl.sync.up vote.ballot redux.sync.min match.all.sync bar.red.popc mapa mbarrier.init cp.async.ca \
         mma.sync.aligned.m8n8k4.row.col.f64.f64 mma.sync.aligned.m8n8k16.row.col.s32.u8 ldmatrix.sync.aligned.m8n8",
    );
    let types = words(
        "pred b8 b16 b32 b64 b128 u8 u32 u64 s16 s32 s64 s16x2 f16 bf16x2 f32 f32x2 f64 e4m3 e5m2x2 e2m1x2 ue8m0x2",
    );
    let operands = words("%p1 %h1 %r3 %d1 %d2 %d2 %q1 -1 0 64 0f7F800001 {%r3,%d2} {%d1} {} %p1|%p2 [%d3] [tile] _");
    let factor = std::env::var("PTXSHIM_FUZZ_FACTOR").map_or(1, |factor| factor.parse().unwrap());
    let (mut rng, mut executed) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..3000 * factor {
        let mut some = |words: &[&str], least, most, between| {
            itertools::join((0..rng.usize(least..=most)).map(|_| words[rng.usize(..words.len())]), between)
        };
        let opcode = format!("{}.{}", some(&stems, 1, 1, ""), some(&types, 1, 2, "."));
        let body = format!(
            "mov.b64 %d1, -1; shl.b64 %d2, 1, %r1; cvta.global.u64 %d3, cells; {opcode} {}, {}",
            some(&operands[..7], 1, 1, ""),
            some(&operands, 1, 4, ", ")
        );
        let outcome = std::panic::catch_unwind(|| launch_module(&kernel(&body), 32, 1));
        executed += usize::from(outcome.unwrap_or_else(|_| panic!("{body}")).is_ok());
    }
    assert!(executed > 50, "{executed}");
}
