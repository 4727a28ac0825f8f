//! The Rust host. Rust cannot embed LLVM IR, so each body is translated.

mod asm;
mod blocks;
mod boundary;
pub(super) mod build_script;
mod call;
mod code;
pub mod flags;
mod function;
mod instruction;
pub mod module;
pub mod probes;
#[cfg(test)]
mod tests;
mod translator;
mod value;

pub use build_script::Flags;

use crate::languages::{IrType, PtxVersion};
use crate::shims::spec::{Call, Catalogue, Choice, HostSpec, Identifier, Profile, Shim, SourceFiles, Variant};
use semver::Version;

pub struct RustHost;

static PROFILE: Profile = Profile {
    key: "rust",
    language: "rust",
    title: "Rust",
    program: Some("rustc"),
    has_llvm: true,
    emits_ptx: true,
    may_ignore_backend: false,
    oldest_version: Some(Version::new(1, 85, 0)),
    last_typed_pointers: None,
    source_files: Some(SourceFiles { title: "Rust", extension: "rs", namespace: "ptxshim" }),
};

/// The first PTX version with `activemask`, which keeps convergent inline PTX in its place.
const PIN_PTX: PtxVersion = PtxVersion { major: 6, minor: 2 };

impl HostSpec for RustHost {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    /// Rust cannot pass vectors, `bfloat` or address spaces to an intrinsic, and pads a struct of mixed fields unless
    /// it is a pair.
    fn can_call(&self, call: &Call) -> bool {
        use IrType::{Int, Pointer, Struct, Void};
        let is_plain = |ty: &IrType| {
            matches!(*ty, Int(1 | 8 | 16 | 32 | 64 | 128) | IrType::HALF | IrType::FLOAT | IrType::DOUBLE | Pointer(0))
        };
        let has_result_type = match &call.returns {
            Void => true,
            Struct(body) if body.fields.len() == 2 => body.fields.iter().all(is_plain),
            Struct(body) => {
                let fields = &body.fields;
                fields.len() > 2 && fields.iter().all(|ty| is_plain(ty) && *ty == fields[0] && *ty != Int(1))
            }
            one => is_plain(one),
        };
        has_result_type && call.arguments.iter().all(|(ty, _)| is_plain(ty))
    }

    /// Tries the translation. It is memoised, so the module later holds the very code that was checked.
    fn can_express(
        &self,
        catalogue: &Catalogue,
        shim: &Shim,
        variant: &Variant,
        choice: &Choice,
        ptx: PtxVersion,
    ) -> Result<(), String> {
        if function::lowered(catalogue, shim, variant, choice)?.is_pinned && ptx < PIN_PTX {
            return Err(format!(
                "needs PTX {PIN_PTX} or newer, without which rustc could copy its inline PTX across a branch"
            ));
        }
        Ok(())
    }

    fn identifiers(&self, shim: &Shim, variant: &Variant) -> Vec<Identifier> {
        boundary::identifiers(shim, variant)
    }

    #[cfg(feature = "cli")]
    fn installation(&self) -> Option<&'static dyn crate::shims::spec::Installation> {
        Some(&RustHost)
    }
}

/// Escapes braces, so that a format string prints the text unchanged.
fn escape_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
