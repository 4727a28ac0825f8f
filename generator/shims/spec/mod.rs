//! Reads the matrix, the shim files and the lock into a typed model. It writes no file.

mod behaviour;
mod body;
#[cfg(test)]
mod body_tests;
mod call;
mod catalogue;
mod choice;
mod dialect;
mod driver;
mod effects;
mod expansion;
mod guard;
mod host;
mod identifiers;
mod immediate;
mod installation;
mod invocation;
mod launch;
pub mod layout;
mod lock;
mod lock_file;
mod matrix;
mod matrix_file;
mod memo;
#[cfg(test)]
mod mutations;
mod pass_list;
mod project;
mod registers;
mod repair_proof;
mod repetition;
mod revert;
mod revert_file;
mod sanitizer;
#[cfg(feature = "cli")]
pub mod schema;
mod shim;
mod shim_file;
mod shim_files;
mod signature;
mod source;
mod stored_lock;
mod sugar;
mod types;
mod wrapper;
mod writer;

pub use behaviour::{BehaviourTest, RawTests, StatedMap};
pub use body::Body;
pub use call::Call;
pub use catalogue::Catalogue;
pub use choice::{CallForm, Choice, Form, Route};
pub use dialect::Dialect;
pub use driver::DRIVER_PARAMS;
pub use effects::Effects;
#[cfg(feature = "cli")]
pub use guard::in_current_wording;
pub use guard::{Condition, Guard, Key, Situation};
pub use host::{HostRef, HostSpec, Profile, Registry, SourceFiles};
pub use identifiers::Identifier;
pub use immediate::Immediate;
pub use installation::Installation;
pub use invocation::{Callee, Invocation, Operand};
pub use launch::{ListedLaunch, Shape};
pub use lock::{Derived, IntrinsicFacts, Knowledge, LlvmFacts, Lock, Package, PtxasFacts, Support, ToolFacts};
pub use matrix::{Matrix, Tool, ToolKind, Toolchain};
pub use pass_list::{Pass, PassList};
pub use project::Project;
pub use registers::{asm_constraint, register_types};
pub use repair_proof::RepairProof;
pub use revert::{Actions, Reproducer, Revert, definable_name};
pub use sanitizer::{Exclusion, SanitizerTool};
pub use shim::{Case, Lowering, LoweringKind, Param, Shim, Variant};
pub use shim_files::ShimFiles;
pub use source::{Diagnostic, Diagnostics, FORMAT, Source, Spanned, later_format, unknown};
pub use types::Type;
pub use wrapper::Wrapper;
pub use writer::BodyWriter;

use shim::Expectations;
use wrapper::Wrappers;
