//! Runs IR and PTX with no GPU, and compares what the two do.

pub(crate) mod eval;
pub mod machine;
pub(crate) mod validate;

/// The benchmark times the evaluator through this function.
pub use eval::closed::outlasts;
