//! How a worker's end is explained. tests/e2e/workers.rs ends real ones.

use super::Failure;
use crate::base::error::Error;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

fn killed_by(signal: i32, log: &str) -> Failure {
    Failure::of_exit(Some(ExitStatus::from_raw(signal)), log)
}

#[test]
fn a_selection_failure_names_the_operation_and_no_address() {
    for (log, message) in [
        (
            "LLVM ERROR: Cannot select: 0x55d0c8e0: ch = AtomicFence 0x55d0c1a8, TargetConstant:i64<7>\n  \
             0x55d0c810: i64 = TargetConstant<7>\nIn function: signal\n",
            "the back end has no instruction for `AtomicFence`",
        ),
        (
            "LLVM ERROR: Cannot select: t9: i32,ch = AtomicLoad<(load acquire (s32) from %ir.flag)> t0, t4\n",
            "the back end has no instruction for `AtomicLoad`",
        ),
        (
            "warning: unused\nLLVM ERROR: Cannot select: intrinsic %llvm.nvvm.shfl.sync.bfly.i32\n",
            "the back end has no instruction for `llvm.nvvm.shfl.sync.bfly.i32`",
        ),
    ] {
        assert_eq!(killed_by(libc::SIGABRT, log).to_string(), message);
    }
}

#[test]
fn a_crash_is_deterministic_and_names_its_cause() {
    for (signal, log, cause) in [
        (libc::SIGABRT, "LLVM ERROR: Undefined external symbol \"__divti3\"\n", "Undefined external symbol"),
        (libc::SIGABRT, "thread 'main' has overflowed its stack\n", "nested too deeply"),
        (libc::SIGABRT, "thread 'main' panicked at llvm/value.rs:1:1\n", "ptxshim has a bug"),
        (libc::SIGSEGV, "", "signal 11"),
    ] {
        let failure = killed_by(signal, log);
        assert!(failure.is_deterministic() && failure.to_string().contains(cause), "{failure:?}");
    }
}

#[test]
fn a_kill_or_a_timeout_is_never_recorded_as_a_fact_whatever_the_log_says() {
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGALRM] {
        let failure = killed_by(signal, "LLVM ERROR: Cannot select: t1: f64 = fmaximum t2, t3\n");
        assert!(!failure.is_deterministic(), "{failure:?}");
    }
}

#[test]
fn a_worker_that_cannot_start_is_an_error_and_no_refusal_of_the_module() {
    let unavailable = Failure::Unavailable(Error::new("no such library"));
    assert!(!unavailable.is_deterministic() && !Error::from(unavailable).is_refusal());
    assert!(Error::from(killed_by(libc::SIGSEGV, "")).is_refusal());
}
