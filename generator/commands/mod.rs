//! The command line, and the work of each command that needs more than one call of the library.

mod bisect;
mod cli;
mod conform;
pub(crate) mod diff;
mod launch;
mod llc;
mod report;
pub(crate) mod run;
mod serve;
mod sweep;
pub(crate) mod test;

pub use cli::main;
