//! Asks the tools what they know and what they do. Answers come from the lock, else the cache, else a probe.

mod derive;
mod lift;
mod probe;
mod references;
mod support;
mod survey;
mod tools;

pub use derive::derive;
pub use references::References;
pub use support::support;
pub use survey::{Grid, context, measure_calls};
pub use tools::measure_tool;
