//! The matrix, the shim files and the lock, as a typed model. No I/O past reading.

mod behaviour;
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
#[cfg(test)]
mod mutations;
mod pass_list;
mod project;
mod registers;
mod repair_proof;
mod revert;
mod revert_file;
mod sanitizer;
#[cfg(feature = "cli")]
pub mod schema;
mod shim;
mod shim_file;
mod signature;
mod source;
mod sugar;
mod target;
mod types;
mod wrapper;

pub use behaviour::{BehaviourTest, Geometry, RawTests};
pub use body::{Body, Callee, Invocation, Line, Operand, replace_names, unescape};
pub use call::Call;
pub use catalogue::{Catalogue, SYMBOL_PREFIX};
pub use effects::Effects;
pub use guard::{Guard, Key, Situation};
pub use immediate::Immediate;
pub use ir_type::IrType;
pub use lock::{Derived, IntrinsicFacts, Knowledge, LlvmFacts, Lock, Package, PtxasFacts, Support, ToolFacts};
pub use matrix::{Host, Matrix, Tool, ToolKind, Toolchain};
pub use pass_list::{Pass, PassList};
pub use project::Project;
pub use registers::{BodyWriter, asm_constraint, register_types};
pub use repair_proof::RepairProof;
pub use revert::{Actions, Reproducer, Revert};
pub use sanitizer::{Exclusion, SanitizerTool};
pub use shim::{Case, Expectations, Lowering, LoweringKind, Param, Shim, Variant};
pub use source::{Diagnostic, Diagnostics, Source, Spanned, unknown};
pub use target::{PtxVersion, Sm};
pub use types::{Space, Type};
pub use wrapper::{Wrapper, Wrappers};
