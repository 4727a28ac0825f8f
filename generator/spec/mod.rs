//! The matrix, the shim files and the lock, as a typed model. No I/O past reading.

mod body;
mod call;
mod catalogue;
mod effects;
mod expansion;
mod guard;
mod immediate;
mod ir_type;
pub mod layout;
mod lock;
mod lock_file;
mod matrix;
mod matrix_file;
mod project;
mod registers;
mod shim;
mod shim_file;
mod source;
mod sugar;
mod target;
mod types;

pub use body::{Body, Callee, Invocation, Line, Operand};
pub use call::Call;
pub use catalogue::{Catalogue, SYMBOL_PREFIX};
pub use effects::Effects;
pub use guard::{Guard, Key, Situation};
pub use immediate::Immediate;
pub use ir_type::IrType;
pub use lock::{Derived, IntrinsicFacts, Knowledge, LlvmFacts, Lock, Package, PtxasFacts, Support, ToolFacts};
pub use matrix::{Host, Matrix, Tool, ToolKind, Toolchain};
pub use project::Project;
pub use registers::{BodyWriter, asm_constraint, register_types};
pub use shim::{Case, Expectations, Lowering, LoweringKind, Param, Shim, Variant};
pub use source::{Diagnostic, Diagnostics, unknown};
pub use target::{PtxVersion, Sm};
pub use types::{Space, Type};
