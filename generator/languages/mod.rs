//! Reads and writes LLVM IR and PTX, and names the targets, address spaces and launch shapes that both speak of.

#[cfg(feature = "cli")]
pub mod consistency;
pub mod ir;
#[cfg(feature = "cli")]
pub mod ptx;
