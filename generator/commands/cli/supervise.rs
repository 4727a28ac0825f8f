use crate::base::error::Error;
use crate::base::supervisor;
use std::ffi::OsString;
use std::time::Duration;

/// Runs a program for another ptxshim process, and ends all that it starts
#[derive(clap::Args)]
pub struct Args {
    /// The program's time limit, or 0 for none
    seconds: u64,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Returns only if the program cannot be started.
pub fn run(args: &Args) -> Error {
    let (program, arguments) = args.command.split_first().expect("it is required");
    Error::io("run", program.as_ref(), supervisor::run(program, arguments, Duration::from_secs(args.seconds)))
}
