//! Takes a user's module to PTX that is right, or to a refusal.

mod assembly;
mod backport;
mod contract;
mod pipeline;
mod repairs;
mod shims;

pub use pipeline::{DEFAULT_PASSES, Emit, Job, lower};
