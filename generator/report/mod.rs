//! Results as text for people and for programs.

pub mod explain;
pub mod style;
pub mod test;
