//! Rewrites a user's IR around LLVM's faults, with one file for each repair. Repairs run in a worker, except those that
//! edit PTX.

mod registry;
mod support;

mod access;
mod alignment;
mod arithmetic;
mod asm_operands;
mod atomic;
mod bfloat;
mod byte_type;
mod byval;
mod cluster;
mod contracts;
mod convergent;
mod data_layout;
mod dynamic_shared;
mod fast_math;
mod initial_value;
mod launch_bounds;
mod lifetime;
mod memmove;
mod minimum;
mod missing_math;
mod nan_bits;
mod narrow_flush;
mod parameters;
mod pointer_mask;
mod properties;
mod ptx_edits;
mod ptxas;
mod selection;
mod sinking;
mod small_code;
mod stack;
mod symbols;
mod tangled_cycles;
mod thread_local;
mod unreachable;
mod variable_alignment;
mod variadic;
mod wide_integer;
mod wide_operands;

#[cfg(test)]
mod tests;

pub use lifetime::hide_markers;
pub use ptx_edits::repair_ptx;
pub use registry::{REPAIRS, run};
pub use support::job::{Report, Request, Stage};
pub use support::probe::cache_probes_in;
