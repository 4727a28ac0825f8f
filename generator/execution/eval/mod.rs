//! The reference evaluator: runs a thread of LLVM IR as the LangRef defines it, alone or in turns with others.
//!
//! It tracks poison, `undef` and undefined behaviour, and marks the bits in which two right compilations may differ.
//! Inline PTX and NVVM intrinsics run on the PTX machine.

mod access;
mod aliasing;
mod bytes;
mod call;
mod closed;
mod constant;
mod decode;
mod endless;
mod float;
mod float_operations;
mod instruction;
mod integer;
mod integer_operations;
mod intrinsic;
mod jitter;
mod layout;
mod native;
mod pointer;
mod program;
mod promises;
mod quick;
#[cfg(test)]
pub mod tests;
mod thread;
mod turns;
mod uncertain;
mod value;

pub use closed::outlasts;
pub use float::Number;
pub use integer::Integer;
pub use layout::DataLayout;
pub use pointer::space_of;
pub use program::{IrProgram, Placement};
pub use thread::{Stop, Thread};
pub use value::{RuntimeValue, Scalar};

pub(super) use aliasing::AccessLog;
pub(crate) use native::Compile;

pub(super) use program::Location;
pub(super) use promises::Promises;
pub(super) use thread::{Comparison, Site, World};
pub(super) use turns::{Suspended, Touch};
