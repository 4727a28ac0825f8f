//! `ptxshim test`: plans cells, compiles and checks them, caches the results and compares snapshots.

mod assembly;
mod cached;
mod comparison;
mod dump;
mod expectations;
mod hostile;
pub mod proof;
mod proved;
mod record;
mod result;
mod runner;
mod runs;
mod shard;
mod snapshot;

#[cfg(test)]
mod tests;

pub use comparison::{Comparison, Update, compare, is_own, make_canonical};
pub use dump::dump;
pub use record::{Record, UNREPORTED, sources_digest};
pub use result::{CellResult, Status};
pub use runner::{Options, run};
pub use shard::{Block, Shard};
pub use snapshot::Snapshot;
