//! Asks the tools what they know and what they do. Answers come from the lock, else the cache, else a probe.

mod census;
mod derive;
mod drift;
mod inventory;
mod layout;
mod lift;
mod probe;
mod references;
mod support;
mod survey;
mod tools;
mod wrappers;

pub use census::{Specimen, specimens};
pub use derive::derive;
pub use drift::{AttributeChange, Drift};
pub use inventory::{base_of, inventory};
pub use layout::{Field, Place, layout};
pub use lift::opcodes;
pub use references::References;
pub use support::support;
pub use survey::{Grid, context, measure_calls};
pub use tools::measure_tool;
pub use wrappers::resolve_wrappers;
