//! The tests that need no LLVM. `generator/tests/ir.rs` holds the comparisons with a real one.

mod literals;
mod modules;
pub mod programs;
mod structure;

/// A function with every instruction, which LLVM 19 and later accept.
pub const EVERY_INSTRUCTION: &str = include_str!("every-instruction.ll");
