//! Unit tests that span layers. Most hold a layer against rustc's own LLVM.

mod conservative;
mod eval;
mod ir;
mod mutated_input;
mod rustc_llvm;
mod validate;
