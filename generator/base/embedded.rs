//! The files that ship inside the binary. `SHIMS` and `TEMPLATES` pair each path below its folder with its text.

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub const MATRIX: &str = include_str!("../../matrix.toml");
pub const LOCK: &str = include_str!("../../ptxshim.lock");
