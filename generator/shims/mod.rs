//! Reads a project, chooses each shim's lowering for a context, and writes it in a host's language.

pub mod dispatch;
pub mod emit;
pub mod hosts;
pub mod spec;

// The unit tests of `spec` read matrices and guards, for which they need the registry.
#[cfg(test)]
use hosts::registry as test_hosts;
