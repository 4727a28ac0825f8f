//! End-to-end tests of the binary on real toolchains, one file for each behaviour.

mod support;

mod rust_build_script;
mod rust_library;
mod rust_support;
mod rust_translation;
mod shim_cases;
