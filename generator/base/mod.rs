//! Gives every part its errors, findings, files, child processes, cache and progress. It knows nothing of GPUs.

pub mod batch;
#[cfg(feature = "cli")]
pub mod cache;
pub mod embedded;
pub mod error;
pub mod files;
#[cfg(feature = "cli")]
pub mod finding;
#[cfg(feature = "cli")]
pub mod interrupt;
#[cfg(test)]
pub mod mutate;
pub mod parallel;
#[cfg(feature = "cli")]
pub mod process;
#[cfg(feature = "cli")]
pub mod progress;
#[cfg(feature = "cli")]
pub mod signed;
pub mod supervision;
#[cfg(feature = "cli")]
pub mod supervisor;
#[cfg(feature = "cli")]
pub mod symbol;
pub mod text;
