//! Rewrites of a user's IR, one file per kind. They run in a worker.

pub mod calls;
pub mod reflect;
pub mod revert;
pub mod upgrade;

mod job;
pub mod listing;
mod operation;
mod place;
mod probe;
mod registry;

mod atomic;
mod bfloat;
mod convergent;
mod data_layout;
mod fast_math;
mod launch_bounds;
mod lifetime;
mod minimum;
mod parameters;
mod unreachable;
mod unsupported;
mod wide_integer;

pub use fast_math::inline_keeping_settings;
pub use job::{Report, Request, Stage};
pub use lifetime::hide_markers;
pub use probe::keep_probes_in;
pub use registry::{REPAIRS, run};
