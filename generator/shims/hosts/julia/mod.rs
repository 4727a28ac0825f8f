//! The Julia host. One module, `PTXShims`, serves every Julia and target, and embeds the shims as LLVM IR.

#[cfg(feature = "cli")]
pub mod emit;

use crate::languages::PtxVersion;
use crate::shims::spec::{Call, Catalogue, Choice, HostSpec, Identifier, Profile, Shim, SourceFiles, Variant};

pub struct JuliaHost;

static PROFILE: Profile = Profile {
    key: "julia",
    language: "julia",
    title: "Julia",
    program: Some("julia"),
    has_llvm: true,
    emits_ptx: false,
    // CUDA.jl has an external back end only from 6.2.
    may_ignore_backend: true,
    // An older Julia than 1.7 is an error as soon as it is asked for its version.
    oldest_version: None,
    last_typed_pointers: Some(16),
    source_files: Some(SourceFiles { title: "Julia", extension: "jl", namespace: "PTXShims" }),
};

impl HostSpec for JuliaHost {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn can_call(&self, _: &Call) -> bool {
        true
    }

    /// Julia can express every lowering, since `llvmcall` takes any IR.
    fn can_express(&self, _: &Catalogue, _: &Shim, _: &Variant, _: &Choice, _: PtxVersion) -> Result<(), String> {
        Ok(())
    }

    /// No names can clash: escaping keeps different names apart, and a shim's variants are methods of one function.
    fn identifiers(&self, _: &Shim, _: &Variant) -> Vec<Identifier> {
        Vec::new()
    }

    #[cfg(feature = "cli")]
    fn installation(&self) -> Option<&'static dyn crate::shims::spec::Installation> {
        Some(&JuliaHost)
    }
}
