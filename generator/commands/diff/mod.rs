//! `ptxshim diff`: pairs the cells of two states, judges each distinct difference once, and ranks them.

mod alignment;
mod change;
mod checkout;
mod delta;
mod execution;
mod git;
mod guarantees;
mod modules;
mod pairing;
mod resources;
mod spelling;
mod state;

pub use alignment::{Alignment, Mark};
pub use change::{Change, Review};
pub use checkout::{Checkout, Earlier};
pub use delta::{Kind, Note};
pub use git::{copy_revision, repository_prefix};
#[cfg(test)]
pub use guarantees::losses;
pub use modules::{lower_all, uncompared};
pub use pairing::{Pair, across_revisions, across_toolchains};
pub use state::State;
