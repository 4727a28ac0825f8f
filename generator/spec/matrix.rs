//! The toolchains and targets that a project supports.

use super::source::unknown;
use super::{PtxVersion, Sm};
use crate::base::error::{Error, Result};
use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Matrix {
    /// Oldest first.
    pub targets: Vec<Sm>,
    pub ptxas: Tool,
    /// The newest PTX version that the project's drivers load, if it is older than ptxas's.
    pub ptx: Option<PtxVersion>,
    pub toolchains: Vec<Toolchain>,
    /// Names and patterns of raw intrinsics that get typed wrappers.
    pub intrinsics: Vec<String>,
    /// The reverts that are switched on or off, by name.
    pub reverts: indexmap::IndexMap<String, bool>,
    pub sanitizer_exclusions: Vec<super::Exclusion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toolchain {
    pub name: String,
    /// What reads the source: an LLVM, or a Julia or rustc with the LLVM inside it.
    pub front: Tool,
    /// What emits PTX.
    pub backend: Tool,
    pub ptxas: Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    Llvm,
    Julia,
    Rust,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ToolKind {
    Llvm,
    Julia,
    Rust,
    Ptxas,
    /// Makes the IR of the examples and tests. No matrix names it.
    Clang,
    /// `opt` and `llc`, for the benchmark. No matrix names it.
    LlvmTools,
    /// Disassembles machine code. No matrix names it.
    Nvdisasm,
    /// These two lint the pipelines that `ci` prints. No matrix names them.
    Actionlint,
    CheckJsonschema,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    /// Installed from conda-forge, and pinned in the lock.
    Pinned {
        kind: ToolKind,
        version: String,
    },
    Path {
        kind: ToolKind,
        path: PathBuf,
    },
    /// The libLLVM inside the active Rust toolchain.
    RustcLlvm,
}

impl Matrix {
    pub fn toolchain(&self, name: &str) -> Result<&Toolchain> {
        self.toolchains.iter().find(|toolchain| toolchain.name == name).ok_or_else(|| {
            let names: Vec<&str> = self.toolchains.iter().map(|toolchain| toolchain.name.as_str()).collect();
            Error::new(unknown("toolchain", name, &names))
        })
    }

    /// Every tool, once, in order of appearance.
    pub fn tools(&self) -> Vec<&Tool> {
        let tools = self.toolchains.iter().flat_map(Toolchain::tools).chain([&self.ptxas]);
        tools.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

impl Toolchain {
    pub fn host(&self) -> Host {
        match self.front.kind() {
            ToolKind::Julia => Host::Julia,
            ToolKind::Rust => Host::Rust,
            _ => Host::Llvm,
        }
    }

    pub fn tools(&self) -> [&Tool; 3] {
        [&self.front, &self.backend, &self.ptxas]
    }

    /// Whether it compiles alike on every machine, so that its results may be committed.
    pub fn is_pinned(&self) -> bool {
        self.front.is_pinned() && self.backend.is_pinned()
    }
}

impl Host {
    pub fn name(self) -> &'static str {
        ["llvm", "julia", "rust"][self as usize]
    }
}

impl ToolKind {
    pub const ALL: [Self; 9] = [
        Self::Llvm,
        Self::Julia,
        Self::Rust,
        Self::Ptxas,
        Self::Clang,
        Self::LlvmTools,
        Self::Nvdisasm,
        Self::Actionlint,
        Self::CheckJsonschema,
    ];

    pub fn name(self) -> &'static str {
        ["llvm", "julia", "rust", "ptxas", "clang", "llvm-tools", "nvdisasm", "actionlint", "check-jsonschema"]
            [self as usize]
    }
}

impl Tool {
    pub fn pinned(kind: ToolKind, version: &str) -> Option<Self> {
        let is_version = version.split('.').all(|part| part.parse::<u16>().is_ok() && !part.starts_with('+'));
        is_version.then(|| Self::Pinned { kind, version: version.to_owned() })
    }

    /// The pinned tool with this [`id`](Self::id).
    pub fn from_id(id: &str) -> Option<Self> {
        let (kind, version) = id.rsplit_once('-')?;
        Self::pinned(ToolKind::ALL.into_iter().find(|known| known.name() == kind)?, version)
    }

    pub fn kind(&self) -> ToolKind {
        match self {
            Self::Pinned { kind, .. } | Self::Path { kind, .. } => *kind,
            Self::RustcLlvm => ToolKind::Llvm,
        }
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Pinned { .. })
    }

    /// `None` unless it is a pinned LLVM.
    pub fn llvm_major(&self) -> Option<u32> {
        match self {
            Self::Pinned { kind: ToolKind::Llvm, version } => version.split('.').next()?.parse().ok(),
            _ => None,
        }
    }

    /// The name under which its facts are kept: `llvm-15`.
    pub fn id(&self) -> String {
        self.to_string()
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pinned { kind, version } => write!(f, "{}-{version}", kind.name()),
            Self::Path { kind, path } => write!(f, "{} at {}", kind.name(), path.display()),
            Self::RustcLlvm => f.write_str("rustc's LLVM"),
        }
    }
}
