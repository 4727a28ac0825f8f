//! Writes the crates with which commands test the shims and measure layouts. A build script needs neither.

pub mod kernel;
pub mod layout;
