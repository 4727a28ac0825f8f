//! Installs and measures toolchains, and takes a module or a shim through them to PTX.

pub mod cell;
pub mod check;
pub mod hosts;
pub mod lower;
pub mod measure;
pub mod toolchain;
pub mod worker;
