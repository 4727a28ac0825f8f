//! What each host's language can express, and the text that is generated for it. Each host has one folder.
//!
//! `driving::hosts` installs and runs their compilers. docs/development.md says how to add a host.

pub mod cuda;
pub mod julia;
pub mod llvm;
pub mod rust;

pub use rust::build_script::build;

use crate::shims::spec::Registry;

/// Every host, in the order in which messages list them.
pub fn registry() -> Registry {
    &[&llvm::LlvmHost, &julia::JuliaHost, &rust::RustHost, &cuda::CudaHost::Clang, &cuda::CudaHost::Nvcc]
}
