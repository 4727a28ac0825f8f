//! Reads, compares and edits PTX text: tokens, statements, the normal form and expectations. It does no I/O.

mod assemblable;
mod canonical;
mod expectation;
mod flow;
mod header;
mod kernels;
mod listing;
mod normal;
mod opaque;
mod pattern;
#[cfg(test)]
mod properties;
mod spelling;
mod tokens;
mod variables;

pub use assemblable::assemblable;
use assemblable::register_class;
pub use canonical::{canonical_form, untyped_register_class};
pub use expectation::{count_matches, unmet_expectations};
pub use flow::{Flow, Hidden, Node, Operand, with_hidden};
pub use header::{
    header, is_module, set_header, source_line, split_header, target_of, version_of, with_directive, without_debug_flag,
};
pub use kernels::{declarations_for, in_parts, independent_kernels, with_suffixed_names};
pub use listing::{Function, Instruction, Item, Listing, Statement};
pub use normal::normal_form;
pub use opaque::OpaqueSites;
pub use pattern::Subject;
pub use spelling::respelt;
pub use tokens::{spaced, tokens};
pub use variables::{declared_as_defined, global_elements, with_added_offsets};
