//! Rewrites of a user's IR, one file per kind. They run in a worker.

pub mod calls;
pub mod reflect;
