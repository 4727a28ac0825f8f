//! The host for front ends that write LLVM IR, and link the shims in as a library.

#[cfg(feature = "cli")]
pub mod emit;

use crate::languages::PtxVersion;
use crate::shims::spec::{Call, Catalogue, Choice, HostSpec, Identifier, Profile, Shim, Variant};

pub struct LlvmHost;

static PROFILE: Profile = Profile {
    key: "llvm",
    language: "llvm",
    title: "LLVM",
    program: None,
    has_llvm: true,
    emits_ptx: false,
    may_ignore_backend: false,
    oldest_version: None,
    last_typed_pointers: None,
    source_files: None,
};

impl HostSpec for LlvmHost {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn can_call(&self, _: &Call) -> bool {
        true
    }

    fn can_express(&self, _: &Catalogue, _: &Shim, _: &Variant, _: &Choice, _: PtxVersion) -> Result<(), String> {
        Ok(())
    }

    /// No names can clash, since the catalogue's own symbols are distinct.
    fn identifiers(&self, _: &Shim, _: &Variant) -> Vec<Identifier> {
        Vec::new()
    }

    #[cfg(feature = "cli")]
    fn installation(&self) -> Option<&'static dyn crate::shims::spec::Installation> {
        None
    }
}
