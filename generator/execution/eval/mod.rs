//! The reference evaluator: runs one thread of LLVM IR as the LangRef defines it.
//!
//! It tracks poison, `undef` and undefined behaviour, and marks the bits in which two right compilations may differ.
//! Inline PTX and NVVM intrinsics run on the PTX machine.

mod access;
mod aliasing;
mod bytes;
mod call;
pub mod closed;
mod constant;
mod decode;
mod endless;
mod float;
mod float_operations;
mod instruction;
mod integer;
mod integer_operations;
mod intrinsic;
mod layout;
mod native;
mod pointer;
mod program;
mod promises;
mod quick;
#[cfg(test)]
pub mod tests;
mod thread;
mod uncertain;
mod value;

pub use aliasing::AccessLog;
pub use float::Number;
pub use integer::Integer;
pub use layout::DataLayout;
pub use native::Compile;
pub use pointer::space_of;
pub use program::{IrProgram, Location, Placement};
pub use promises::Promises;
pub use thread::{Site, Stop, Thread, World};
pub use value::{RuntimeValue, Scalar};
