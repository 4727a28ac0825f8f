//! Reads a project, chooses each shim's lowering for a context, and writes it in a host's language.

pub mod dispatch;
pub mod emit;
pub mod spec;
