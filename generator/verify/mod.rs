//! `ptxshim test`: plans cells, compiles and checks them, caches the results and compares snapshots.

mod assembly;
mod batch;
mod cell;
mod comparison;
mod dump;
mod expectations;
mod julia_host;
mod llvm_host;
pub mod proof;
mod record;
mod runner;
mod rust_host;
mod shard;
mod snapshot;

pub use cell::{CellResult, Sabotage, Status};
pub use comparison::{Comparison, compare};
pub use dump::dump;
pub use record::{Record, UNREPORTED};
pub use runner::{Options, compile_for_running, run};
pub use shard::{Block, Shard};
pub use snapshot::Snapshot;
