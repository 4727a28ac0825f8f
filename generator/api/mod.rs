//! The public Rust API, which the `lower` and `check` commands use too. It prints nothing, and reads no environment
//! unasked.

mod lowered;
mod matrix;
mod options;
mod session;

pub use lowered::{LowerError, Lowered, Refusal, Report};
pub use matrix::Matrix;
pub use options::{Options, Request};
pub use session::Session;
