//! Serves the Python package: one session answers concurrent calls on the standard streams.

mod calls;
mod frame;
mod launch;

pub use calls::Service;

use crate::base::error::{Error, Result};
use frame::Message;
use serde_json::json;
use std::panic::{self, AssertUnwindSafe};

/// Answers each call on a thread of its own, until the caller goes away. If the service could not be opened, that error
/// is the answer to every call.
pub fn run(service: Result<&Service, &Error>) -> Result<()> {
    let mut input = std::io::stdin().lock();
    std::thread::scope(|scope| {
        while let Some((id, call)) = frame::read(&mut input).map_err(|cause| unreadable(&cause))? {
            scope.spawn(move || {
                let answer = answer(service, call);
                // A write fails only if the caller has gone, which the reader notices too.
                let _ = frame::write(&mut std::io::stdout().lock(), id, &answer);
            });
        }
        // Nobody waits for the calls in progress. The signal ends them as Ctrl-C would, and removes their scratch files.
        signal_hook::low_level::raise(signal_hook::consts::SIGTERM)
            .map_err(|cause| Error::new(format!("cannot stop: {cause}")))
    })
}

fn unreadable(cause: &std::io::Error) -> Error {
    Error::new(format!("cannot read a call from standard input: {cause}"))
}

fn answer(service: Result<&Service, &Error>, call: Message) -> Message {
    let answer = panic::catch_unwind(AssertUnwindSafe(|| service.map_err(Error::clone)?.answer(call)));
    let answer = answer.unwrap_or_else(|_| Err(Error::new("ptxshim has panicked; standard error says where")));
    answer.unwrap_or_else(|error| json!({ "error": error.to_string() }).into())
}
