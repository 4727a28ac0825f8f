//! The terms on which a compiler's driver or a script is run.

use std::path::PathBuf;
use std::time::Duration;

/// How to run a program that may start others, so that all of them end with ptxshim or at a time limit.
#[derive(Clone)]
pub struct Supervision {
    /// The `ptxshim` program, which does the supervising.
    pub supervisor: PathBuf,
    pub timeout: Duration,
}
