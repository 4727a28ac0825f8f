//! The interface through which the matrix, the guards, dispatch and the installer query a host.
//!
//! The hosts themselves are in `shims::hosts`, whose registry is passed in when a project is opened.

use super::{Call, Catalogue, Choice, Identifier, Key, Shim, ToolKind, Variant};
use crate::languages::PtxVersion;
use semver::Version;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;

pub type HostRef = &'static dyn HostSpec;

/// Every host, in the order in which messages list them.
pub type Registry = &'static [HostRef];

/// The fixed facts about a host. None has a default, so that a new host has to state each.
pub struct Profile {
    /// The host's key in a matrix's toolchain and in a guard.
    pub key: &'static str,
    /// The language that the host's users write. Hosts of one language share their generated files.
    pub language: &'static str,
    /// The host's name in messages.
    pub title: &'static str,
    /// The compiler's executable, or `None` where the toolchain's front end is libLLVM itself.
    pub program: Option<&'static str>,
    /// Whether the compiler contains a libLLVM that ptxshim can load. Without one it compiles only its own language.
    pub has_llvm: bool,
    /// Whether the compiler writes the final PTX, so that its back end and its PTX header cannot be replaced.
    pub emits_ptx: bool,
    /// Whether users may emit PTX with the compiler's own LLVM, whichever back end the matrix names.
    pub may_ignore_backend: bool,
    /// The oldest version that can compile the shims. An older one serves no target.
    pub oldest_version: Option<Version>,
    /// The last LLVM version with which the compiler uses typed pointers.
    pub last_typed_pointers: Option<u64>,
    /// The source files that `lower` compiles with this host, if any.
    pub source_files: Option<SourceFiles>,
}

impl Profile {
    pub fn is_for(&self, language: &str) -> bool {
        self.language == language
    }
}

pub struct SourceFiles {
    /// The language's name in messages.
    pub title: &'static str,
    pub extension: &'static str,
    /// A word that every source which calls a shim contains.
    pub namespace: &'static str,
}

/// Describes a host and what its language can express. `driving::hosts::Host` adds the methods that run its compiler.
pub trait HostSpec: Sync {
    fn profile(&self) -> &'static Profile;

    /// Whether the host's language has the types to call the intrinsic by name. If not, dispatch writes inline PTX.
    fn can_call(&self, call: &Call) -> bool;

    /// Checks that the host can write the chosen lowering under this PTX version. The error completes "`SHIM` …", and
    /// dispatch goes on to the next lowering. The shims that the lowering calls are checked separately.
    fn can_express(
        &self,
        catalogue: &Catalogue,
        shim: &Shim,
        variant: &Variant,
        choice: &Choice,
        ptx: PtxVersion,
    ) -> Result<(), String>;

    /// The names that the generated code declares for the variant, wherever two different names could be spelt alike.
    fn identifiers(&self, shim: &Shim, variant: &Variant) -> Vec<Identifier>;

    /// The way to install the host's compiler, or `None` if it has no [`program`](Profile::program).
    #[cfg(feature = "cli")]
    fn installation(&self) -> Option<&'static dyn super::Installation>;
}

impl dyn HostSpec {
    /// Whether the users' code is LLVM IR, into which the shims are linked. Other hosts compile them from source.
    pub fn links_ir(&self) -> bool {
        self.profile().program.is_none()
    }

    /// The name of the host's compiler in messages.
    pub fn compiler_name(&self) -> &'static str {
        self.profile().program.unwrap_or(self.profile().title)
    }

    /// Whether the file's extension is that of the host's language.
    pub fn compiles(&self, file: &Path) -> bool {
        let extensions = self.profile().source_files.as_ref().zip(file.extension());
        extensions.is_some_and(|(own, found)| found.eq_ignore_ascii_case(own.extension))
    }

    /// The kind of tool that the host's key in the matrix names.
    pub fn tool_kind(&'static self) -> ToolKind {
        if self.links_ir() { ToolKind::Llvm } else { ToolKind::Compiler(self) }
    }

    /// The guard key for the compiler's version. libLLVM has none of its own, since [`Key::Llvm`] applies to every
    /// host.
    pub fn guard_key(&'static self) -> Option<Key> {
        (!self.links_ir()).then_some(Key::Compiler(self))
    }
}

// A host is identified by its key.

impl PartialEq for dyn HostSpec {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for dyn HostSpec {}

impl PartialOrd for dyn HostSpec {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for dyn HostSpec {
    fn cmp(&self, other: &Self) -> Ordering {
        self.profile().key.cmp(other.profile().key)
    }
}

impl Hash for dyn HostSpec {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.profile().key.hash(state);
    }
}

impl fmt::Debug for dyn HostSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.profile().key)
    }
}
