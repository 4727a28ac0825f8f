//! What goes wrong with a user's modules across the matrix, and where it starts.

pub mod bisect;
pub mod check;
mod harmless;
pub mod untested;
