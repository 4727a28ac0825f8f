//! Wraps inkwell on a libLLVM that is loaded at run time. Only a worker process calls this.
//!
//! inkwell parses, links, optimises and emits. Its typed values panic on opcodes and type kinds newer than itself, so
//! instructions are read and changed through the thin handles here, which take the C enums as integers.

mod builder;
mod code;
mod constant;
mod edit;
mod instruction;
mod intrinsics;
mod layout;
mod library;
mod link;
mod machine;
mod metadata;
mod module;
mod opcode;
mod origin;
mod pipeline;
mod printed;
mod process;
mod types;
mod value;

pub use builder::Builder;
pub use instruction::{Block, BlockGraph};
pub use intrinsics::{Intrinsic, lifetime_markers_have_size, list as list_intrinsics};
pub use layout::{Layout, MOST_PARAMETER_ALIGNMENT, layouts};
pub use library::{Slots, load, set_options};
pub use link::LAYOUT_TAG;
pub use machine::Machine;
pub use module::{Context, LoadedModule};
pub use opcode::{Opcode, Predicate};
pub use origin::{Origin, constant_offset};
pub use pipeline::print_pipeline;
pub use printed::{AtomicKeywords, InlineAssembly, is_fast_math_flag};
pub use process::{forbid_core_dumps, map_in_subprocess};
pub use types::Type;
pub use value::{Attribute, Value};
