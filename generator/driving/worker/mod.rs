//! Worker processes. Each loads one libLLVM and holds one module at a time, so that an abort costs only that module.

mod compiler;
mod failure;
mod handover;
mod pool;
mod protocol;
mod remote;
mod server;

#[cfg(test)]
mod tests;

pub use compiler::Compiler;
pub use failure::Failure;
pub use handover::Obstacle;
pub use pool::{Llvm, Pool};
pub use protocol::{Cpu, TYPED_POINTERS};
pub use remote::RemoteModule;
pub use server::{describe, serve, spell_out};
