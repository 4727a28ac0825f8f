//! The process between ptxshim and a program that may start others. When the program ends, or ptxshim does, it kills all
//! that the program has left. They all stay in ptxshim's process group, so that a terminal's signals still reach them.

use super::process;
use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

/// The hidden command that calls [`run`].
pub const COMMAND: &str = "supervise";

/// Runs the program, and exits as it did. Returns only if the program cannot be started.
pub fn run(program: &OsStr, arguments: &[OsString], limit: Duration) -> io::Error {
    let ended = wait_for(program, arguments, limit);
    kill_descendants();
    match ended {
        Ok(status) => {
            if let Some(signal) = status.signal() {
                // SAFETY: the call has no precondition. It keeps the program's own core dump from being replaced.
                #[cfg(target_os = "linux")]
                unsafe {
                    libc::prctl(libc::PR_SET_DUMPABLE, 0)
                };
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
            std::process::exit(status.code().unwrap_or(1))
        }
        Err(cause) => cause,
    }
}

fn wait_for(program: &OsStr, arguments: &[OsString], limit: Duration) -> io::Result<ExitStatus> {
    // SAFETY: the call has no precondition. It makes this process the parent of every orphan below it.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1)
    };
    let mut signals = Signals::new([SIGCHLD, SIGINT, SIGTERM])?;
    let mut child = process::alone(program, Some(limit)).args(arguments).spawn()?;
    let ending =
        |signal| if signal == SIGCHLD { child.try_wait().transpose() } else { Some(Ok(ExitStatus::from_raw(signal))) };
    signals.forever().find_map(ending).expect("the signals never end")
}

/// Each round kills one generation, whose children then become this process's own.
fn kill_descendants() {
    loop {
        let listed = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        let children: Vec<libc::pid_t> = listed.split_whitespace().filter_map(|id| id.parse().ok()).collect();
        if children.is_empty() {
            return;
        }
        for child in children {
            // SAFETY: neither call has a precondition. A child's ID is not reused until it has been waited for.
            unsafe {
                libc::kill(child, libc::SIGKILL);
                libc::waitpid(child, std::ptr::null_mut(), 0);
            }
        }
    }
}
