//! Takes a user's module to PTX that is right, or to a refusal.

mod archive;
mod assembly;
mod backport;
pub mod codes;
mod contract;
mod fallback;
mod front_end;
mod job;
mod libraries;
mod meaning;
mod pipeline;
mod read;
mod repairs;
mod retry;
mod reverts;
mod shims;
mod undefined;
mod validation;
mod warnings;

#[cfg(test)]
mod tests;

pub use front_end::FrontEnd;
pub use job::{Assembly, DEFAULT_PASSES, Emit, Input, Job, Lowered, Trace, Validate};
pub use pipeline::lower;
pub use reverts::{pipeline as reverted_pipeline, recipe, spell_out};
pub use shims::preload;
