//! How a request to a worker can fail.

use crate::base::error::Error;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

#[derive(Clone, Debug)]
pub enum Failure {
    /// LLVM returned an error, and the worker is still usable.
    Rejected(String),
    /// LLVM aborted or crashed. The same input will do so again.
    Crashed(String),
    /// The worker ran out of time or was killed, so the same input may work next time.
    Interrupted(String),
    /// No worker could be started.
    Unavailable(Error),
}

impl Failure {
    /// Explains why a worker ended, from what it last wrote to standard error.
    pub(super) fn of_exit(status: Option<ExitStatus>, log: &str) -> Self {
        if let Some(why) = status.and_then(crate::base::process::interruption) {
            return Self::Interrupted(format!("LLVM's process {why}"));
        }
        Self::Crashed(match log.lines().find_map(|line| line.split_once("LLVM ERROR: ")).map(|(_, message)| message) {
            Some(message) => match message.strip_prefix("Cannot select: ") {
                Some(node) => format!("the back end has no instruction for `{}`", operation_of(node)),
                None => format!("LLVM gave up: {message}"),
            },
            None if log.contains("overflowed its stack") => "the module is nested too deeply for LLVM".to_owned(),
            None if log.contains("panicked at") => format!("ptxshim has a bug: {}", log.trim()),
            None => match status.and_then(|status| status.signal()) {
                Some(signal) => format!("LLVM crashed with signal {signal}"),
                None => format!("LLVM stopped: {}", log.lines().next().unwrap_or("it gave no reason")),
            },
        })
    }

    /// The line and column of a syntax error in the module of that name, both from 1.
    pub fn position_in(&self, name: &str) -> Option<(usize, usize)> {
        let Self::Rejected(message) = self else { return None };
        let mut numbers = message.strip_prefix(name)?.strip_prefix(':')?.split(':').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }

    /// Whether the same request would fail again, so that the failure may be recorded as a fact.
    pub fn is_deterministic(&self) -> bool {
        matches!(self, Self::Rejected(_) | Self::Crashed(_))
    }
}

/// Takes `fmaximum` from `0x5581: f64 = fmaximum 0x5582, 0x5583`, whose addresses differ from run to run.
fn operation_of(node: &str) -> &str {
    let operation = node.split_once(" = ").map_or(node, |(_, operation)| operation).trim_start_matches("intrinsic %");
    operation.split([' ', '<']).next().unwrap_or(operation)
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rejected(message) | Self::Crashed(message) | Self::Interrupted(message) => {
                f.write_str(message.trim_end())
            }
            Self::Unavailable(error) => error.fmt(f),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unavailable(error) => error,
            other => Error::refusal(other.to_string()),
        }
    }
}
