//! Unit tests that span several parts. Most check a part against rustc's own LLVM.

mod conservative;
mod eval;
mod ir;
mod machine_code;
mod mutated_input;
mod rustc_llvm;
mod sass_structure;
mod threads;
mod validate;
