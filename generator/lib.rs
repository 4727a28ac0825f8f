//! Version-compatibility shims for NVIDIA GPU code that goes through LLVM.
//!
//! A compiler or a tool opens a `Session`, and calls `lower`, `check` or `launch` on it. That prints nothing, reads no environment
//! unasked, and runs LLVM in worker processes.
//!
//! With `default-features = false` this crate is the light library for build scripts, which needs no LLVM and no
//! network. It is one function, [`build`], and its [`Error`].

#![cfg_attr(feature = "cli", warn(missing_docs))]

// Each part imports only those before it. docs/architecture.md has the map.

mod base;

mod languages;

mod shims;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod execution;

#[cfg(feature = "cli")]
mod rewriting;

#[cfg(feature = "cli")]
mod driving;

#[cfg(feature = "cli")]
mod api;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod commands;

#[cfg(all(test, feature = "cli"))]
mod trampolines;

#[cfg(all(test, feature = "cli"))]
mod tests;

/// The faces of the first three parts, which are no public API. Their other users are the parts that need `cli`.
#[cfg(not(feature = "cli"))]
#[doc(hidden)]
pub mod parts {
    pub use crate::{base::*, languages::*, shims::*};
}

#[cfg(feature = "cli")]
pub use {
    api::{Argument, Buffer, Element, ElementType, End, Launch, Launched},
    api::{Comparison, Description, Validated},
    api::{CompileCommands, LowerError, Lowered, Matrix, Options, Refusal, Report, Request, Session},
    base::finding::{Counterexample, Finding, Outcome, Place},
    driving::check::{Checked, CheckedCell, FileFinding},
    driving::lower::{BackEnd, Contraction, Emit, Input, MachineCoverage},
    driving::toolchain::Settings,
    execution::machine::{Party, Report as Defect, ReportKind as DefectKind},
    execution::validate::{Coverage, FunctionCoverage},
    languages::{PtxVersion, Sm},
    shims::spec::Dialect,
};

/// The tests and the benchmark count SASS instructions with this.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use driving::toolchain::opcodes_by_kernel;

pub use base::error::Error;
pub use shims::hosts::build;
