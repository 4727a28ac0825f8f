//! A context and its facts to a decision, with the reasons. Pure.

mod choice;
mod context;
mod coverage;
mod decision;
#[cfg(test)]
mod properties;
mod recipe;

pub use choice::{CallForm, Choice, Form, Route};
pub use context::{Context, Target};
pub use coverage::check_coverage;
pub use decision::{Decision, Dispatcher, Outcome};
pub use recipe::{Recipe, opaque_name};
