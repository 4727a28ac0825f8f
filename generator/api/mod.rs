//! The public Rust API, which the `lower`, `check` and `launch` commands use too. It prints nothing, and reads no environment
//! unasked.

mod description;
mod environment;
mod identity;
mod launch;
mod lowered;
mod matrix;
mod options;
mod session;
mod sources;
mod validate;

pub use crate::driving::hosts::CompileCommands;
pub use description::Description;
pub use launch::{Argument, Buffer, Element, ElementType, End, Launch, Launched};
pub use lowered::{LowerError, Lowered, Refusal, Report};
pub use matrix::Matrix;
pub use options::{Options, Request};
pub use session::Session;
pub use validate::{Comparison, Validated};

pub(crate) use launch::{Mark, Number, Plan};
