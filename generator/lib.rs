//! Version-compatibility shims for NVIDIA GPU code that goes through LLVM.
//!
//! Most of ptxshim is its command line. With `default-features = false` this crate is the light library for build
//! scripts, which needs no LLVM and no network. It is one function, [`build`], and its [`Error`].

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
#[doc(hidden)]
pub mod commands;

#[cfg(all(test, feature = "cli"))]
mod tests;

/// For the benchmark of the evaluator.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use execution::eval::closed::outlasts;

/// The faces of the first three parts, which are no public API. Their other users are the parts that need `cli`.
#[cfg(not(feature = "cli"))]
#[doc(hidden)]
pub mod parts {
    pub use crate::{base::*, languages::*, shims::*};
}

pub use base::error::Error;
pub use shims::hosts::build;
