//! Changes a module so that an LLVM reads it as it was meant, and compiles it right.

pub mod conservative;
pub mod dialect;
pub mod downgrade;
pub mod llvm;
pub mod passes;
pub mod repair;
