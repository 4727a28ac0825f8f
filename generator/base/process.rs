//! Starts other programs, so that none outlives ptxshim or its time limit.

use super::supervision::Supervision;
use super::supervisor;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

/// Builds the command for a program that may start others, such as a compiler's driver. It runs as under [`alone`],
/// below a [supervisor](super::supervisor) that also ends every process that it has started.
pub fn command(supervisor: &Path, program: impl AsRef<OsStr>, limit: Option<Duration>) -> Command {
    let mut command = tied_to_thread(supervisor, libc::SIGTERM, None);
    command.args([supervisor::COMMAND, &limit.unwrap_or_default().as_secs().to_string(), "--"]).arg(program);
    command
}

/// Builds the command for a program that starts no others. It is killed when the calling thread ends, however that
/// happens, and gets `SIGALRM` after `limit`.
pub fn alone(program: impl AsRef<OsStr>, limit: Option<Duration>) -> Command {
    tied_to_thread(program, libc::SIGKILL, limit)
}

impl Supervision {
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        command(&self.supervisor, program, Some(self.timeout))
    }
}

fn tied_to_thread(program: impl AsRef<OsStr>, signal: libc::c_int, limit: Option<Duration>) -> Command {
    let seconds = limit.map_or(0, |limit| limit.as_secs().try_into().unwrap_or(u32::MAX));
    let (mut command, parent) = (Command::new(program), std::process::id());
    // SAFETY: all of these calls may be made between `fork` and `exec`, and their effects last through `exec`.
    unsafe {
        command.pre_exec(move || {
            end_with_parent(parent, signal);
            libc::alarm(seconds);
            Ok(())
        })
    };
    command
}

/// Has a new fork get `signal` when the thread that forked it ends. A fork does not inherit this setting.
pub fn end_with_parent(parent: u32, signal: libc::c_int) {
    // SAFETY: none of these calls has a precondition.
    unsafe {
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, signal);
        // A parent that has ended already sends no signal.
        if std::os::unix::process::parent_id() != parent {
            libc::_exit(1);
        }
    }
}

/// A program that waits for its standard input. Dropping it kills it.
pub struct Waiting(Option<Child>);

impl Waiting {
    pub fn start(command: &mut Command, stdout: Stdio) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn().map(Some).map(Self)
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

/// Describes why a program was stopped from outside, if it was. The text completes "the program …".
pub fn interruption(status: std::process::ExitStatus) -> Option<String> {
    match status.signal()? {
        libc::SIGALRM => Some("did not finish in time; `--timeout` sets that limit".to_owned()),
        signal @ (libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP) => {
            Some(format!("was killed by signal {signal}"))
        }
        _ => None,
    }
}
