//! The names that ptxshim reserves in LLVM IR and PTX.

/// Every shim's name in LLVM IR starts with this prefix.
pub const SYMBOL_PREFIX: &str = "ptxshim_";

/// LLVM treats an intrinsic whose name has this prefix as an ordinary function, whatever its type and arguments.
pub const HIDING_PREFIX: &str = "ptxshim.hidden.";

/// The launch's dynamic shared memory. It is the one global variable that a shim's body may name, because PTX cannot
/// declare it inside a function.
pub const DYNAMIC_SHARED: &str = "__ptxshim_dynamic_shared";
