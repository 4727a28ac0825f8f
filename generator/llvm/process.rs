//! Keeps a worker's crashes and hangs from outliving it.

/// Probing aborts LLVM on purpose, many times over.
pub fn forbid_core_dumps() {
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// Ends this process after that many seconds, even if its parent is gone. Zero cancels.
pub fn set_alarm(seconds: u32) {
    // SAFETY: `alarm` has no precondition.
    unsafe { libc::alarm(seconds) };
}
