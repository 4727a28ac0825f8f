//! Runs IR and PTX with no GPU, and compares what the two do.
//!
//! `machine` executes PTX, `eval` executes IR, and `validate` compares a module's PTX with its IR. `sass` restates
//! machine code as PTX, `recording` compares two texts of PTX, and `edges` supplies the numbers that all of them are tried
//! on. Only the end-to-end tests and the benchmark use this part from outside the crate.

pub(crate) mod edges;
pub(crate) mod eval;
pub mod machine;
pub(crate) mod recording;
pub(crate) mod sass;
pub(crate) mod validate;

pub use eval::outlasts;
