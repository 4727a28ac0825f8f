//! Chooses each shim's lowering from a context and its measured facts, and gives the reasons. It does no I/O.

mod context;
mod coverage;
mod decision;
#[cfg(test)]
mod properties;
#[cfg(feature = "cli")]
mod reach;
mod recipe;

// Dispatch makes these. They are declared in `spec` so that a host can be asked about a choice.
pub use crate::shims::spec::{CallForm, Choice, Form, Route};
pub use context::{Context, DEFAULT_LEVEL, Target};
pub use coverage::check_coverage;
pub use decision::{Cause, Decision, Dispatcher, Outcome};
#[cfg(feature = "cli")]
pub use reach::Reach;
pub use recipe::{Recipe, opaque_name};
