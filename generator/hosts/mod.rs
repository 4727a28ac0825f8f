//! One folder for each host, behind the trait [`Host`]. docs/contributing.md says how to add one.

#[cfg(feature = "cli")]
mod host;

mod cuda;
mod julia;
mod llvm;
mod rust;

// The light library only reads matrices and dispatches, so it needs no more of a host than this.
#[cfg(not(feature = "cli"))]
use crate::shims::spec::HostSpec as Host;
#[cfg(feature = "cli")]
pub use host::{Host, OutputFolder, job, of};
pub use rust::build_script::build;

use crate::shims::spec::{HostRef, Registry};
use std::sync::LazyLock;

/// The registry.
pub const ALL: &[&dyn Host] =
    &[&llvm::LlvmHost, &julia::JuliaHost, &rust::RustHost, &cuda::CudaHost::Clang, &cuda::CudaHost::Nvcc];

/// The registry as the earlier layers see it.
pub fn registry() -> Registry {
    static SPECS: LazyLock<Vec<HostRef>> = LazyLock::new(|| ALL.iter().map(|host| *host as HostRef).collect());
    &SPECS
}
