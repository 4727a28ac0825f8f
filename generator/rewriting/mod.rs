//! Changes a module so that an LLVM reads it as it was meant, and compiles it right.
//!
//! `dialect` and `downgrade` rewrite text. All that calls LLVM is private and runs in a worker, behind `server`; the
//! other parts see only `protocol` and the plain data that crosses it.

mod conservative;
pub mod dialect;
pub mod downgrade;
mod llvm;
mod passes;
pub mod protocol;
mod repair;
pub mod server;

#[cfg(test)]
pub mod for_tests {
    pub use super::conservative::rewrite;
    pub use super::llvm::*;
}

pub use conservative::Form;
pub use llvm::{Intrinsic, Slots};
pub use passes::calls::{CallSite, Declaration, Substitute};
pub use passes::inline::UNSAFE_MATH;
pub use repair::{Report as RepairReport, Request as RepairRequest, Stage, repair_ptx};

/// The request to link libraries into a module, and its answer.
pub mod linking {
    pub use super::passes::linking::{LIBDEVICE_PREFIX, Library, Outcome, Request, Role};
}

/// The code and summary of each repair. They are copied at compile time, so that a program that lists them links none
/// of the repairs' calls of LLVM.
pub static REPAIR_CODES: [(&str, &str); repair::REPAIRS.len()] = {
    let (mut codes, mut index) = ([("", ""); repair::REPAIRS.len()], 0);
    while index < codes.len() {
        codes[index] = (repair::REPAIRS[index].code, repair::REPAIRS[index].summary);
        index += 1;
    }
    codes
};
