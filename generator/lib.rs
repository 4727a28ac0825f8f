//! Version-compatibility shims for NVIDIA GPU code that goes through LLVM.
//!
//! Most of ptxshim is its command line. With `default-features = false` this crate is the light library for build
//! scripts, which needs no LLVM and no network. It is one function, [`build`], and its [`Error`].

#![warn(missing_docs)]
// The light library shares its model with the command line, and uses only a part of it.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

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

pub use base::error::Error;
pub use shims::hosts::build;
