//! Worker processes. Each loads one libLLVM and holds one module at a time, so that an abort costs only that module.

mod compiler;
mod failure;
mod handover;
mod pool;
mod remote;

#[cfg(test)]
mod tests;

pub use crate::rewriting::protocol::{Cpu, TYPED_POINTERS};
pub use compiler::Compiler;
pub use failure::Failure;
pub use handover::Obstacle;
pub use pool::{Llvm, Pool};
pub use remote::RemoteModule;
