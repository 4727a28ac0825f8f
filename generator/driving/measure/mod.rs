//! Asks the tools what they know and what they do. Answers come from the lock, else the cache, else a probe.

mod audit;
mod calls;
mod completion;
mod derive;
mod drift;
mod faults;
mod grid;
mod intrinsics;
mod layout;
mod lift;
mod probe;
mod references;
mod samples;
mod support;
mod tools;
mod wrappers;

#[cfg(test)]
mod tests;

pub use audit::audit_lock;
pub use calls::{measure_beyond, measure_calls};
pub use derive::derive;
pub use drift::{AttributeChange, Drift};
pub use faults::Fault;
pub use grid::{Grid, context, select_targets, select_toolchains};
pub use intrinsics::{base_of, list_intrinsics};
pub use layout::{Field, Place, layout, llvm_layouts};
pub use lift::opcodes;
pub use references::References;
pub use samples::{SampleCall, sample_calls};
pub use support::support;
pub use tools::{measure_tool, ptxas_release, version_after};
pub use wrappers::resolve_wrappers;
