//! The CUDA C++ host, for clang and nvcc. One header serves both: each body is translated, with all of its intrinsics and
//! its float arithmetic as inline PTX, which no flag of either compiler changes.

mod asm;
mod builtin;
mod call;
mod code;
#[cfg(feature = "cli")]
pub mod emit;
mod flow;
mod instruction;
mod numbers;
mod operand_lists;
mod signature;
mod translator;
mod value;

use crate::languages::PtxVersion;
use crate::shims::spec::{Call, Catalogue, Choice, HostSpec, Identifier, Profile, Shim, SourceFiles, Variant};
use semver::Version;

#[derive(Clone, Copy, PartialEq)]
pub enum CudaHost {
    Clang,
    Nvcc,
}

static CLANG: Profile = Profile {
    key: "clang",
    language: "cuda",
    title: "clang",
    program: Some("clang"),
    has_llvm: true,
    emits_ptx: true,
    may_ignore_backend: false,
    oldest_version: Some(Version::new(15, 0, 0)),
    last_typed_pointers: None,
    source_files: Some(SourceFiles { title: "CUDA C++", extension: "cu", namespace: "ptxshim" }),
};

static NVCC: Profile = Profile {
    key: "nvcc",
    language: "cuda",
    title: "nvcc",
    program: Some("nvcc"),
    has_llvm: false,
    emits_ptx: true,
    may_ignore_backend: false,
    oldest_version: Some(Version::new(11, 0, 0)),
    last_typed_pointers: None,
    source_files: None,
};

impl HostSpec for CudaHost {
    fn profile(&self) -> &'static Profile {
        match self {
            Self::Clang => &CLANG,
            Self::Nvcc => &NVCC,
        }
    }

    /// The two compilers have few builtins in common, and those that they have change with the version.
    fn can_call(&self, _: &Call) -> bool {
        false
    }

    fn can_express(
        &self,
        catalogue: &Catalogue,
        shim: &Shim,
        variant: &Variant,
        choice: &Choice,
        _: PtxVersion,
    ) -> Result<(), String> {
        translator::cases(catalogue, shim, variant, choice).map(drop)
    }

    fn identifiers(&self, shim: &Shim, variant: &Variant) -> Vec<Identifier> {
        signature::identifiers(shim, variant)
    }

    #[cfg(feature = "cli")]
    fn installation(&self) -> Option<&'static dyn crate::shims::spec::Installation> {
        Some(if *self == Self::Clang { &Self::Clang } else { &Self::Nvcc })
    }
}
