//! Takes a Cargo build through `lower`, as its `rustc-wrapper`.
//!
//! Being the linker is not enough: rustc optimises each crate first, and may copy a barrier as it does. So the wrapper
//! keeps rustc's optimisers away from code for the GPU, and then names ptxshim as the linker, which optimises the whole
//! program.

mod link;
mod wrapper;

pub use link::{Link, is_link};
pub use wrapper::{is_compilation, wrap};
