//! The toolchains and targets that a project supports.

use super::source::unknown;
use super::{HostRef, Registry};
use crate::base::error::{Error, Result};
use crate::languages::{PtxVersion, Sm};
use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Matrix {
    /// All the hosts that a toolchain may name, whether or not one does.
    pub hosts: Registry,
    /// The targets, oldest first.
    pub targets: Vec<Sm>,
    /// The first ptxas that the matrix names at its top.
    pub ptxas: Tool,
    /// Whether the ptxas versions were replaced for one run, so that the lock must stay as it is.
    pub is_trial: bool,
    /// The newest PTX version that the project's drivers load, if it is older than ptxas's.
    pub ptx: Option<PtxVersion>,
    pub toolchains: Vec<Toolchain>,
    /// Names and patterns of raw intrinsics that get typed wrappers.
    pub intrinsics: Vec<String>,
    /// The reverts that are switched on or off, by name.
    pub reverts: indexmap::IndexMap<String, bool>,
    /// The repairs that are switched on or off, by code.
    pub repairs: indexmap::IndexMap<String, bool>,
    /// The dialect of the project's own modules. With `None`, it is detected for each module.
    pub dialect: Option<super::Dialect>,
    pub sanitizer_exclusions: Vec<super::Exclusion>,
    pub launches: Vec<super::ListedLaunch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toolchain {
    pub name: String,
    pub host: HostRef,
    /// The tool that reads the source: an LLVM, or a host's compiler with the LLVM inside it.
    pub front: Tool,
    /// The tool that emits PTX.
    pub backend: Tool,
    pub ptxas: Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ToolKind {
    Llvm,
    /// A host's compiler.
    #[strum(disabled)]
    Compiler(HostRef),
    Ptxas,
    /// Python and CMake run Triton, Numba and the CMake example for the tests. No matrix names them.
    Python,
    Cmake,
    /// `opt` and `llc`, for the benchmark. No matrix names it.
    LlvmTools,
    /// Disassembles machine code. No matrix names it: it follows ptxas.
    Nvdisasm,
    /// CUDA's headers for clang. No matrix names them: they follow ptxas.
    CudaHeaders,
    /// actionlint and check-jsonschema lint the pipelines that `ci` prints. No matrix names them.
    Actionlint,
    CheckJsonschema,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    /// A tool that is installed from conda-forge, and pinned in the lock.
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

    /// Gives every toolchain these ptxas versions instead of its own. Returns the names that now stand for `selected`.
    #[cfg(feature = "cli")]
    pub fn try_ptxas(&mut self, versions: &[Tool], selected: &[String]) -> Result<Vec<String>> {
        let Some(first) = versions.first() else { return Ok(selected.to_vec()) };
        let named = selected.iter().map(|name| self.toolchain(name)).collect::<Result<Vec<_>>>()?;
        let is_copy = |toolchain: &Toolchain| {
            toolchain.name.rsplit_once(PTXAS_INFIX).is_some_and(|(name, _)| self.toolchain(name).is_ok())
        };
        let copies = |toolchain: &Toolchain| match versions {
            [only] => vec![Toolchain { ptxas: only.clone(), ..toolchain.clone() }],
            _ => Vec::from_iter(versions.iter().enumerate().map(|(index, ptxas)| toolchain.copy_for(ptxas, index))),
        };
        let names = named.iter().copied().flat_map(copies).map(|toolchain| toolchain.name).collect();
        let kept = self.toolchains.iter().filter(|toolchain| !is_copy(toolchain) || named.contains(toolchain));
        (self.toolchains, self.ptxas, self.is_trial) = (kept.flat_map(copies).collect(), first.clone(), true);
        Ok(names)
    }

    pub fn has_pinned_toolchain(&self) -> bool {
        self.toolchains.iter().any(Toolchain::is_pinned)
    }

    /// The LLVM that compiles IR for a toolchain: its back end, or in place of a closed one the newest that is pinned.
    pub fn llvm_for<'a>(&'a self, toolchain: &'a Toolchain) -> &'a Tool {
        let pinned = self.tools().into_iter().filter(|tool| tool.llvm_major().is_some());
        let stand_in = pinned.max_by_key(|tool| tool.llvm_major()).unwrap_or(&Tool::RustcLlvm);
        if toolchain.backend.has_llvm() { &toolchain.backend } else { stand_in }
    }

    /// Lists every tool once, in order of appearance.
    pub fn tools(&self) -> Vec<&Tool> {
        let tools = self.toolchains.iter().flat_map(Toolchain::tools).chain([&self.ptxas]);
        tools.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

/// What joins a toolchain's name and a ptxas version in the name of its copy.
const PTXAS_INFIX: &str = "+ptxas-";

impl Toolchain {
    /// The same toolchain with the ptxas at `index` of a list, named after its version. A path has none, and is named
    /// after its position.
    pub(super) fn copy_for(&self, ptxas: &Tool, index: usize) -> Self {
        let name = match ptxas {
            Tool::Pinned { version, .. } => format!("{}{PTXAS_INFIX}{version}", self.name),
            _ => format!("{}{PTXAS_INFIX}{}", self.name, index + 1),
        };
        Self { name, ptxas: ptxas.clone(), ..self.clone() }
    }

    /// What the name of a copy for another ptxas adds to the original's, such as `13.3`.
    #[cfg(feature = "cli")]
    pub fn copy_suffix(&self) -> Option<&str> {
        self.name.rsplit_once(PTXAS_INFIX).map(|(_, suffix)| suffix)
    }

    pub fn tools(&self) -> [&Tool; 3] {
        [&self.front, &self.backend, &self.ptxas]
    }

    /// Whether the toolchain compiles alike on every machine, so that its results may be committed.
    pub fn is_pinned(&self) -> bool {
        self.front.is_pinned() && self.backend.is_pinned()
    }
}

impl ToolKind {
    pub fn name(self) -> &'static str {
        self.host().map_or_else(|| self.into(), |host| host.profile().key)
    }

    /// The host that this kind of tool is the compiler of, if any.
    pub fn host(self) -> Option<HostRef> {
        if let Self::Compiler(host) = self { Some(host) } else { None }
    }

    #[cfg(feature = "cli")]
    pub fn installation(self) -> Option<&'static dyn super::Installation> {
        self.host()?.installation()
    }
}

impl Tool {
    pub fn pinned(kind: ToolKind, version: &str) -> Option<Self> {
        let is_version = version.split('.').all(|part| part.parse::<u16>().is_ok() && !part.starts_with('+'));
        is_version.then(|| Self::Pinned { kind, version: version.to_owned() })
    }

    /// The pinned tool with this [`id`](Self::id).
    pub fn from_id(id: &str, hosts: Registry) -> Option<Self> {
        let (name, version) = id.rsplit_once('-')?;
        let mut compilers = hosts.iter().map(|host| host.tool_kind());
        Self::pinned(compilers.find(|kind| kind.name() == name).or_else(|| name.parse().ok())?, version)
    }

    /// Whether the [`id`](Self::id) is a pinned tool's. The others are phrases, such as `llvm at /opt/llvm-15`.
    pub fn is_pinned_id(id: &str) -> bool {
        !id.contains(' ')
    }

    pub fn kind(&self) -> ToolKind {
        match self {
            Self::Pinned { kind, .. } | Self::Path { kind, .. } => *kind,
            Self::RustcLlvm => ToolKind::Llvm,
        }
    }

    /// Whether the tool has a libLLVM. A compiler whose back end is closed has none.
    pub fn has_llvm(&self) -> bool {
        self.kind().host().is_none_or(|host| host.profile().has_llvm)
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Pinned { .. })
    }

    /// The major version of a pinned LLVM. Returns `None` for any other tool.
    pub fn llvm_major(&self) -> Option<u32> {
        match self {
            Self::Pinned { kind: ToolKind::Llvm, version } => version.split('.').next()?.parse().ok(),
            _ => None,
        }
    }

    /// The name under which the tool's facts are kept, such as `llvm-15`.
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
