//! Runs work that may crash or hang in a fork of the worker.

use crate::base::process;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::AssertUnwindSafe;
use std::process::ExitStatus;

/// Turns core dumps off for this process, since probing aborts LLVM on purpose, many times over.
pub fn forbid_core_dumps() {
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// Ends this process with `SIGPROF` once it has used that much processor time, which a busy machine does not use up.
fn limit_processor_time(seconds: u32) {
    let time = |seconds: u32| libc::timeval { tv_sec: seconds.into(), tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(seconds) };
    // SAFETY: the pointer is to a live `itimerval`.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

/// Maps the inputs in a forked process. An input that crashes the fork, or keeps it computing for `processor_seconds`,
/// gives `None`, and a new fork takes the rest. A fork that is killed, or runs out of time, is an error.
pub fn map_in_subprocess<T>(
    inputs: &[T],
    processor_seconds: Option<u32>,
    map: impl Fn(&T) -> Option<String>,
) -> io::Result<Vec<Option<String>>> {
    const SECONDS_EACH: u32 = 60;
    let (mut results, worker) = (Vec::new(), std::process::id());
    while results.len() < inputs.len() {
        let (reader, mut writer) = io::pipe()?;
        let silence = std::fs::File::create("/dev/null")?;
        // SAFETY: a worker runs on one thread, so the fork inherits no lock that is held.
        let child = unsafe { libc::fork() };
        if child < 0 {
            return Err(io::Error::last_os_error());
        }
        if child == 0 {
            process::end_with_parent(worker, libc::SIGKILL);
            // SAFETY: both descriptors are open. The worker's log is only for its own crash.
            unsafe { libc::dup2(silence.as_raw_fd(), libc::STDERR_FILENO) };
            let finished = std::panic::catch_unwind(AssertUnwindSafe(|| {
                inputs[results.len()..].iter().try_for_each(|input| {
                    // SAFETY: `alarm` has no precondition.
                    unsafe { libc::alarm(SECONDS_EACH) };
                    processor_seconds.into_iter().for_each(limit_processor_time);
                    rmp_serde::encode::write(&mut writer, &map(input))
                })
            }));
            // SAFETY: `_exit` has no precondition.
            unsafe { libc::_exit(finished.is_err().into()) };
        }
        drop(writer);
        let mut reader = io::BufReader::new(reader);
        results.extend(std::iter::from_fn(|| rmp_serde::from_read::<_, Option<String>>(&mut reader).ok()));
        let mut status = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { libc::waitpid(child, &mut status, 0) };
        if results.len() < inputs.len() {
            process::interruption(ExitStatus::from_raw(status))
                .map_or(Ok(()), |why| Err(io::Error::other(format!("it {why}"))))?;
            results.push(None);
        }
    }
    Ok(results)
}
