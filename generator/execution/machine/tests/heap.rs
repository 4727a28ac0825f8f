//! The device's `malloc` and `free`.

use super::*;
use ReportKind::*;

/// The kinds of reports for a body that starts with `%d0` pointing to 16 bytes of its thread's own from `malloc`.
fn reports(body: &str, threads: u32, blocks: u32) -> Vec<ReportKind> {
    let ptx = format!(
        ".extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p); .shared .b64 first;
        .entry k() {{ {REGISTERS} mov.u64 %d1, 16; call.uni (%d0), malloc, (%d1);\n{};\nret; }}",
        body.replace("FREE", "call free, (%d0)").replace("; ", ";\n")
    );
    let program = PtxProgram::load(&ptx, |_| None);
    let geometry = Geometry { threads: [threads, 1, 1], blocks: [blocks, 1, 1], cluster: None, dynamic_shared: 0 };
    let outcome = program.launch_with("k", &geometry, &[], &mut program.device_memory(), &Settings::default());
    assert!(outcome.end.is_ok() || !outcome.reports.is_empty(), "{outcome:?}");
    outcome.reports.iter().map(|report| report.kind).collect()
}

#[test]
fn each_misuse_of_an_allocation_is_reported() {
    let decide = "ld.u32 %r0, [%d0+12]; setp.ne.u32 %p0, %r0, 7; @%p0 trap";
    assert_eq!(reports(&format!("st.u32 [%d0+12], 7; {decide}; FREE; mov.u64 %d0, 0; FREE"), 128, 2), []);
    assert_eq!(reports(decide, 1, 1), [UninitialisedRead]);
    assert_eq!(reports("st.u32 [%d0+16], 7", 2, 1), [OutOfBounds]);
    assert_eq!(reports("st.u32 [%d0], 7; FREE; st.u32 [%d0], 7", 1, 1), [OutOfBounds]);
    assert_eq!(reports("FREE; FREE", 1, 1), [Fault]);
    assert_eq!(reports("add.u64 %d0, %d0, 8; FREE", 1, 1), [Fault]);
}

#[test]
fn freeing_races_with_another_threads_access() {
    let body = "mov.u32 %r0, %tid.x; setp.eq.u32 %p0, %r0, 0; @%p0 st.shared.u64 [first], %d0; bar.sync 0;
        ld.shared.u64 %d0, [first]; @%p0 st.u32 [%d0], 1; ? @!%p0 FREE";
    assert_eq!(reports(&body.replace('?', ""), 2, 1), [DataRace]);
    assert_eq!(reports(&body.replace('?', "bar.sync 0;"), 2, 1), []);
}

#[test]
fn a_full_heap_gives_null_until_something_is_freed() {
    let body = "mov.u64 %d1, 8388600; call.uni (%d2), malloc, (%d1); setp.ne.u64 %p0, %d2, 0; @%p0 trap; FREE;
        call.uni (%d2), malloc, (%d1); setp.eq.u64 %p0, %d2, 0; @%p0 trap";
    assert_eq!(reports(body, 1, 1), []);
}
