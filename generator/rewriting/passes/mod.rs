//! Analyses and rewrites of a loaded module that every lowering may need, whatever faults its LLVM has. They run in a
//! worker.

pub mod calls;
pub mod culprit;
pub mod inline;
pub mod linking;
pub mod place;
pub mod provenance;
pub mod reflect;
pub mod restate;
pub mod revert;
pub mod upgrade;
