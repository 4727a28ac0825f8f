//! Writes the module `PTXShims` and the kernels that test it.

mod julias;
pub mod kernels;
mod llvmcall;
mod method;
pub mod module;
pub mod overrides;
mod syntax;
mod targets;
