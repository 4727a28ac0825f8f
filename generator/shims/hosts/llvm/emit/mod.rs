//! Writes the shim library and the scripts that apply reverts.

pub mod library;
pub mod reverts;
