//! Version-compatibility shims for NVIDIA GPU code that goes through LLVM.
//!
//! Most of ptxshim is its command line. With `default-features = false` this crate is the light library for build
//! scripts, which needs no LLVM and no network. It is one function, [`build`], and its [`Error`].

#![warn(missing_docs)]
// The light library shares its model with the command line, and uses only a part of it.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Data flows down this list, and imports point up it. docs/architecture.md has the map.

mod base;

mod ir;

mod spec;

mod dispatch;

mod emit;

#[cfg(feature = "cli")]
mod finding;

#[cfg(feature = "cli")]
mod downgrade;

#[cfg(feature = "cli")]
mod dialect;

#[cfg(feature = "cli")]
mod ptx;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod machine;

#[cfg(feature = "cli")]
mod eval;

#[cfg(feature = "cli")]
mod validate;

#[cfg(feature = "cli")]
mod llvm;

#[cfg(feature = "cli")]
mod passes;

#[cfg(feature = "cli")]
mod conservative;

#[cfg(feature = "cli")]
mod repair;

#[cfg(feature = "cli")]
mod worker;

#[cfg(feature = "cli")]
mod toolchain;

#[cfg(feature = "cli")]
mod measure;

#[cfg(feature = "cli")]
mod lower;

#[cfg(feature = "cli")]
mod cell;

mod hosts;

#[cfg(feature = "cli")]
mod verify;

#[cfg(feature = "cli")]
mod diagnose;

#[cfg(feature = "cli")]
mod sweep;

#[cfg(feature = "cli")]
mod gpu;

#[cfg(feature = "cli")]
mod conform;

#[cfg(feature = "cli")]
mod review;

#[cfg(feature = "cli")]
mod report;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(all(test, feature = "cli"))]
mod tests;

/// For the benchmark of the evaluator.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use eval::closed::outlasts;

pub use base::error::Error;
pub use hosts::build;

// The unit tests of earlier layers read matrices and guards, for which they need the registry.
#[cfg(test)]
use hosts::registry as test_hosts;
