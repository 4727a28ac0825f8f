//! The PTX machine: executes PTX as the ISA defines it, with no GPU. Pure. docs/machine.md says what it models.
//!
//! A [`PtxProgram`] decodes each function at its first call. A thread executes all that concerns itself alone, and pauses at
//! the rest. Whoever drives it then makes that an opaque event, or lets the threads of a launch meet.

mod access;
mod alone;
mod call;
mod code;
mod compare;
mod convert;
mod cooperation;
mod declaration;
mod decode;
mod environment;
mod float;
mod format;
mod integer;
mod launch;
mod literal;
mod memory;
mod modifiers;
mod outputs;
mod program;
#[cfg(test)]
mod tests;
mod thread;
mod types;
mod value;

pub use crate::languages::Geometry;
pub use environment::{Access, Environment, Opacity};
pub use launch::Finished;
pub use memory::{AccessError, Fill, Memory, Object, Objects, Space};
pub use program::{PtxProgram, Signature, Symbol, Variable};
pub use thread::Stop;
pub use value::{Byte, Word, mask, mix};
