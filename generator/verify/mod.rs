//! `ptxshim test`: plans cells, compiles and checks them, caches the results and compares snapshots.

mod assembly;
mod cell;
pub mod check;
mod checks;
mod comparison;
mod llvm_host;
mod runner;
mod snapshot;
pub mod sweep;

pub use cell::{CellResult, Sabotage, Status};
pub use comparison::{Comparison, compare};
pub use runner::{Options, run};
