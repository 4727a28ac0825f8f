//! Results as text for people and for programs.

pub mod check;
pub mod drift;
pub mod explain;
pub mod run;
pub mod style;
pub mod sweep;
pub mod test;
