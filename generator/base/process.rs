//! Starts other programs, so that none outlives ptxshim or its time limit.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

/// The program is killed when the calling thread ends, however that happens, and gets `SIGALRM` after `limit`.
pub fn command(program: impl AsRef<OsStr>, limit: Option<Duration>) -> Command {
    let seconds = limit.map_or(0, |limit| limit.as_secs().try_into().unwrap_or(u32::MAX));
    let mut command = Command::new(program);
    // SAFETY: both calls may be made between `fork` and `exec`, and their effects last through `exec`.
    unsafe {
        command.pre_exec(move || {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::alarm(seconds);
            Ok(())
        })
    };
    command
}

/// A program that waits for its standard input. Dropping it kills it.
pub struct Waiting(Option<Child>);

impl Waiting {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map(Some).map(Self)
    }

    pub fn finish(mut self, input: &[u8]) -> io::Result<Output> {
        let mut child = self.0.take().expect("it is finished only once");
        let mut stdin = child.stdin.take().expect("a pipe");
        std::thread::scope(|scope| {
            // A write error is ignored: the exit status and output of the program explain it.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output()
        })
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Completes "the program …", if it was stopped from outside, which says nothing about its input.
pub fn interruption(status: std::process::ExitStatus) -> Option<String> {
    match status.signal()? {
        libc::SIGALRM => Some("did not finish in time; `--timeout` sets that limit".to_owned()),
        signal @ (libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP) => {
            Some(format!("was killed by signal {signal}"))
        }
        _ => None,
    }
}
