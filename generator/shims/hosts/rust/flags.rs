//! The features and flags that rustc needs for the generated code.

use crate::shims::dispatch::Context;
use semver::Version;

/// The unstable features that the generated code needs.
pub const FEATURES: &str = "abi_unadjusted, asm_experimental_arch, f16, link_llvm_intrinsics";

/// Leaves out the MIR pass that copies calls across branches.
pub const NO_JUMP_THREADING: &str = "-Zmir-enable-passes=-JumpThreading";

/// Tells LLVM that any function may hold a barrier.
pub const ALL_CONVERGENT: &str = "-Cllvm-args=-force-attribute=convergent";

/// Starts the line that ptxshim adds to `rustc -vV` as Cargo's `rustc-wrapper`.
pub const WRAPPER_MARK: &str = "ptxshim: ";

/// Whether rustc does for the GPU what [`ALL_CONVERGENT`] does.
pub fn marks_functions_convergent(rust: &Version) -> bool {
    (rust.major, rust.minor) >= (1, 96)
}

/// The flags that keep a convergent shim right in any function, at any optimisation level.
pub fn convergence_flags(rust: &Version) -> impl Iterator<Item = String> {
    [NO_JUMP_THREADING]
        .into_iter()
        .chain((!marks_functions_convergent(rust)).then_some(ALL_CONVERGENT))
        .map(str::to_owned)
}

pub fn target_flags(context: &Context) -> Vec<String> {
    vec![format!("-Ctarget-cpu={}", context.target.sm), format!("-Ctarget-feature=+{}", context.target.ptx.feature())]
}
