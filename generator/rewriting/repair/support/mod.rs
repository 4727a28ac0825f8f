//! The tools that repairs are written with: their input and report, probes of the loaded LLVM, and rewriting of
//! arithmetic.

pub mod denormals;
pub mod job;
pub mod operation;
pub mod pointer;
pub mod probe;
pub mod words;
