//! The PTX machine, which executes PTX as the ISA defines it, with no GPU and no I/O. docs/machine.md says what it
//! models.
//!
//! A [`PtxProgram`] decodes each function at its first call. A thread executes the instructions that involve no other
//! thread, and pauses at the rest. Its driver then either treats that instruction as an opaque event, or lets the
//! threads of a launch execute it together.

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
mod history;
mod integer;
mod interface;
mod launch;
mod literal;
mod lone_lane;
mod memory;
mod microscaling;
mod modifiers;
mod multiplication;
mod outputs;
mod program;
mod reconvergence;
mod reduction;
mod tensor_map;
#[cfg(test)]
mod tests;
mod thread;
mod types;
mod value;

pub use crate::languages::Geometry;
pub use launch::{Finished, Outcome, Party, Report, ReportKind, Settings};
pub use memory::{Fill, Memory, Object};
pub use program::PtxProgram;
pub use tensor_map::{Im2col, MAP_BYTES, Swizzle, TensorAxis, TensorElement, TensorMap};
pub use thread::Stop;
pub use value::{Byte, Word};

pub(crate) use environment::Isolated;
pub(crate) use format::Format as FloatFormat;
pub(crate) use interface::{Interface, Parameter, ParameterKind};
pub(crate) use launch::{Driver, shared_offset};
pub(crate) use memory::Space;
pub(crate) use program::Variable;
pub(crate) use value::{mask, mix};

pub(super) use declaration::{Declared, declared};
pub(super) use environment::{Access, Environment, Opacity};
pub(super) use history::History;
pub(super) use launch::{Effect, Guest, Meeting, Observed, Piece, RacingLoad};
pub(super) use lone_lane::execute_in_lone_lane;
pub(super) use memory::{AccessError, Objects};
pub(super) use modifiers::Modifiers;
pub(super) use program::{Signature, Symbol};
