//! Launches whose blocks run on several cores give what one scheduler gives.

use super::*;

const OUT: u64 = 1 << 32;
const WORDS: u64 = 1024;
const BLOCKS: u32 = 6;
const THREADS: u32 = 128;

/// What a launch gives: its end, its reports, its output, its steps and the words of its buffer.
type Results = (Result<Finished, Stop>, Vec<Report>, String, u64, Vec<Word>);

/// Launches a body in which `%r1` is the thread's index in the grid and `%r2` its block's, `%p0` holds for the first
/// thread and `%p1` for the last, `%d0` points to a buffer whose last word is 5, and `%d1` to the thread's word of it.
fn launch(body: &str, cores: usize, settings: &Settings) -> Results {
    let ptx = format!(
        ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a); .global .b8 text[4] = {{37, 100, 32}};
        .entry k(.param .u64 out) {{ {REGISTERS} ld.param.u64 %d0, [out]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x;
        mad.lo.u32 %r1, %r2, {THREADS}, %r1; mad.wide.u32 %d1, %r1, 4, %d0;
        setp.eq.u32 %p0, %r1, 0; setp.eq.u32 %p1, %r1, {};\n{};\nret; }}",
        THREADS * BLOCKS - 1,
        body.replace("; ", ";\n")
    );
    rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap().install(|| {
        let program = PtxProgram::load(&ptx, |_| None);
        let mut memory = program.device_memory();
        memory.allocate(Object { start: OUT, size: 4 * WORDS, fill: Fill::Data([].into()), is_read_only: false });
        memory.store(OUT + 4 * (WORDS - 1), 4, Word::exact(5)).unwrap();
        let geometry = Geometry { threads: [THREADS, 1, 1], blocks: [BLOCKS, 1, 1], cluster: None, dynamic_shared: 0 };
        let arguments = [OUT.to_le_bytes().map(Byte::exact).into()];
        let Outcome { end, reports, printed, steps } =
            program.launch_with("k", &geometry, &arguments, &mut memory, settings);
        (end, reports, printed, steps, (0..WORDS).map(|index| memory.load(OUT + 4 * index, 4).unwrap()).collect())
    })
}

/// Launches a body on one core and on three, which must not differ.
fn on_any_cores(body: &str, steps: u64) -> Results {
    let [one, three] = [1, 3].map(|cores| launch(body, cores, &Settings { steps, ..Settings::default() }));
    assert!(one == three, "{body}");
    one
}

#[test]
fn results_are_those_of_one_scheduler() {
    for body in [
        "ld.global.u32 %r3, [%d0+4092]; add.u32 %r3, %r3, %r1; st.global.u32 [%d1], %r3",
        // Each block writes every sixth byte.
        "mov.u32 %r3, %tid.x; mad.lo.u32 %r3, %r3, 6, %r2; mad.wide.u32 %d2, %r3, 1, %d0; st.global.u8 [%d2], %r1",
        "atom.global.add.u32 %r3, [%d0+4092], %r1; red.global.max.s32 [%d0], %r1; red.global.inc.u32 [%d0+4], 100",
        "cvt.rn.f32.u32 %r3, %r1; red.global.add.v2.f32 [%d0], {%r3, %r3}",
        "red.global.add.u32 [%d0], 3; red.global.xor.b32 [%d0+4], %r1; red.global.add.u32 [%d0], 4",
        "st.global.u32 [%d1], 255; red.global.add.u32 [%d1], 1; st.global.u8 [%d1], 7",
        "red.global.add.u32 [%d1], 2; ld.global.u32 %r3, [%d1]; red.global.add.u32 [%d1], %r3",
        "@%p0 red.global.add.u32 [%d0], -1; @%p0 red.global.add.u64 [%d0], 1",
        // Each thread takes a ticket.
        "atom.global.add.u32 %r3, [%d0+4000], 1; mad.wide.u32 %d2, %r3, 4, %d0; st.global.u32 [%d2], %r3",
    ] {
        let (end, reports, _, steps, words) = on_any_cores(body, 1 << 20);
        let seeded = launch(body, 1, &Settings { seed: 1, ..Settings::default() });
        assert!(end.is_ok() && reports.is_empty(), "{body}: {end:?} {reports:?}");
        assert!((end, steps, words) == (seeded.0, seeded.3, seeded.4), "{body}");
    }
}

#[test]
fn races_between_batches_are_found() {
    let [store, load, add] = ["st.global.u32 [%d0], 1", "ld.global.u32 %r3, [%d0]", "red.global.add.u32 [%d0], 1"];
    let narrow = "red.cta.global.add.u32 [%d0], 1";
    for (a, b) in [(store, "st.global.u8 [%d0+3], 2"), (store, load), (store, add), (load, add), (narrow, add)] {
        for body in [format!("@%p0 {a}; @%p1 {b}"), format!("@%p1 {a}; @%p0 {b}")] {
            let kinds = Vec::from_iter(on_any_cores(&body, 1 << 20).1.iter().map(|report| report.kind));
            assert_eq!(kinds, [ReportKind::DataRace], "{body}");
        }
    }
}

#[test]
fn the_first_block_may_wait_for_the_last() {
    let body = "@%p1 st.global.u32 [%d0+4], 9; @%p1 st.release.gpu.global.u32 [%d0], 1; @!%p0 ret; mov.u32 %r4, 0;
        again: add.u32 %r4, %r4, 1; ld.acquire.gpu.global.u32 %r3, [%d0]; setp.eq.u32 %p2, %r3, 0; @%p2 bra again;
        ld.global.u32 %r3, [%d0+4]; st.global.u32 [%d0+8], %r3";
    let (end, reports, _, _, words) = on_any_cores(body, u64::MAX);
    assert_eq!((end.is_ok(), reports, words[2]), (true, Vec::new(), Word::exact(9)));
}

#[test]
fn a_fault_names_its_block_and_the_budget_is_that_of_all_blocks() {
    let (_, reports, ..) = on_any_cores("@%p1 st.global.u32 [%d0+4096], 1", 1 << 20);
    assert_eq!((reports[0].kind, reports[0].parties[0].block), (ReportKind::OutOfBounds, [BLOCKS - 1, 0, 0]));
    let body = "st.global.u32 [%d1], 1";
    let steps = on_any_cores(body, 1 << 20).3;
    assert!(on_any_cores(body, steps).0.is_ok());
    assert_eq!(on_any_cores(body, steps - 1).0, Err(Stop::OverBudget));
}

/// Earlier blocks take longer here, so one scheduler would print their numbers last.
#[test]
fn blocks_that_share_only_reductions_run_apart_and_print_in_order() {
    let body = ".local .align 4 .b32 list; atom.global.add.f32 %r5, [%d0], 0f3F800000; red.global.add.u32 [%d0+4], 1;
        mov.u32 %r3, %tid.x; setp.ne.u32 %p2, %r3, 0; @%p2 ret; mad.lo.u32 %r4, %r2, -100, 1000;
        again: sub.u32 %r4, %r4, 1; setp.ne.u32 %p2, %r4, 0; @%p2 bra again;
        st.local.u32 [list], %r2; cvta.local.u64 %d2, list; cvta.global.u64 %d3, text;
        call.uni (%r6), vprintf, (%d3, %d2)";
    let (end, _, printed, _, words) = on_any_cores(body, 1 << 20);
    assert_eq!((end, printed.as_str()), (Ok(Finished { was_contended: true }), "0 1 2 3 4 5 "));
    assert_eq!(words[..2], [768f32.to_bits(), 768].map(|bits| Word::exact(bits.into())));
}
