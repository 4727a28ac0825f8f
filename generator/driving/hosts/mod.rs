//! Installs and runs each host's compiler, behind the trait [`Host`]. Each host has one folder.
//!
//! `shims::hosts` writes the text that they compile. docs/development.md says how to add a host.

mod cuda;
mod host;
mod julia;
mod llvm;
mod rust;

pub use cuda::{CompileCommands, add_clang_flags};
pub use host::{Host, OutputFolder, PtxCompiler};
pub use rust::cargo;

use crate::driving::lower::{Input, Job};
use crate::shims::hosts::{cuda::CudaHost, julia::JuliaHost, llvm::LlvmHost, rust::RustHost};
use crate::shims::spec::{HostRef, Toolchain};
use std::path::Path;

/// The hosts of [`registry`](crate::shims::hosts::registry), in the same order.
pub const ALL: &[&dyn Host] = &[&LlvmHost, &JuliaHost, &RustHost, &CudaHost::Clang, &CudaHost::Nvcc];

/// The toolchain's host, as the trait that can also run its compiler.
pub fn of(toolchain: &Toolchain) -> &'static dyn Host {
    *ALL.iter().find(|host| **host as HostRef == toolchain.host).expect("a toolchain's host comes from the registry")
}

/// A job for `lower`, in the language that the file's extension shows.
pub fn job<'a>(name: &'a str, source: &'a [u8]) -> Job<'a> {
    let host = ALL.iter().find(|host| (**host as HostRef).compiles(Path::new(name)));
    Job { front_end: host.and_then(|host| host.front_end()), ..Job::new(name, source) }
}

pub fn is_cuda(input: &Input) -> bool {
    input.build.is_some() || (&CudaHost::Clang as HostRef).compiles(Path::new(&input.name))
}

/// A job for an input. One that has a build is CUDA C++, whatever its extension.
pub fn job_for(input: &Input) -> Job<'_> {
    let job = job(&input.name, &input.source);
    match &input.build {
        Some(build) => Job { front_end: CudaHost::Clang.front_end(), build: Some(build), ..job },
        None => job,
    }
}

#[test]
fn every_registered_host_can_be_driven() {
    assert_eq!(Vec::from_iter(ALL.iter().map(|host| *host as HostRef)), crate::shims::hosts::registry());
}
