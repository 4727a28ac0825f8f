//! One toolchain and one target, with the facts measured about them.

use crate::base::error::{Error, Result};
use crate::languages::{PtxVersion, Sm};
use crate::shims::spec::{HostRef, Key, LlvmFacts, Lock, PtxasFacts, Situation, Tool, Toolchain};
use semver::Version;
use std::fmt;

/// The first LLVM whose C API runs passes on opaque pointers.
pub const OLDEST_USABLE_LLVM: u64 = 15;

/// The optimisation level of `llc` without `-O`.
pub const DEFAULT_LEVEL: u8 = 2;

#[derive(Clone, Debug, Hash)]
pub struct Context {
    pub toolchain: Toolchain,
    pub target: Target,
    /// The ids of the front and back end, under which the lock keeps their facts.
    pub front_id: String,
    pub backend_id: String,
    /// The version of the host's compiler, or LLVM's version if LLVM is the host.
    pub host_version: Version,
    pub llvm: Version,
    pub backend: Version,
    pub ptxas: Version,
    /// Whether the lock has facts about the host's compiler.
    pub is_measured: bool,
    /// Whether the lock must have facts about the target. If not, those of a target that it includes stand in.
    pub is_target_measured: bool,
    /// Whether the shims are linked into a module as LLVM IR, so that what the host's language can express is no limit.
    pub is_linking: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub sm: Sm,
    /// The GPU that is passed to the back end: `sm`, or the nearest older one that the back end knows.
    pub cpu: Sm,
    /// The PTX version that is passed to the back end.
    pub backend_ptx: PtxVersion,
    /// The version in the PTX header, unless inline PTX needs a later one.
    pub ptx: PtxVersion,
    /// The newest version that ptxas and the matrix allow.
    pub ptx_limit: PtxVersion,
    /// The optimisation level of the back end's code generator.
    pub level: u8,
}

impl Target {
    /// Takes the newest PTX version that all allow, since LLVM selects fewer instructions under an older one.
    pub fn choose(
        sm: Sm,
        backend: &LlvmFacts,
        ptxas: &PtxasFacts,
        ceiling: Option<PtxVersion>,
    ) -> Result<Self, String> {
        let Some(&least) = ptxas.targets.get(&sm) else {
            let mut known = ptxas.targets.keys();
            return Err(match (known.clone().rfind(|known| **known < sm), known.find(|known| **known > sm)) {
                (None, Some(oldest)) => format!("this ptxas is too new for {sm}, and its oldest target is {oldest}"),
                (Some(newest), None) => format!("this ptxas is too old for {sm}, and its newest target is {newest}"),
                (Some(older), Some(newer)) => {
                    format!("this ptxas does not know {sm}, and its nearest targets are {older} and {newer}")
                }
                (None, None) => "this ptxas knows no target".to_owned(),
            });
        };
        let allowed = || ptxas.ptx.iter().copied().filter(|version| ceiling.is_none_or(|ceiling| *version <= ceiling));
        let ptx_limit = allowed().max().filter(|limit| *limit >= least);
        let ptx_limit =
            ptx_limit.ok_or_else(|| format!("{sm} needs PTX {least}, which is newer than the chosen limit"))?;
        let backend_ptx = allowed().filter(|version| backend.ptx.contains(version)).max();
        let backend_ptx = backend_ptx
            .ok_or("the back end writes no PTX version that is allowed; give the toolchain a newer `ptxas`")?;
        let is_usable = |cpu: &Sm| ptxas.targets.get(cpu).is_some_and(|least| *least <= backend_ptx);
        let cpu = sm.nearest(backend.targets.iter().copied().filter(is_usable));
        let cpu = cpu.ok_or_else(|| format!("the back end supports neither {sm} nor any older GPU"))?;
        Ok(Self { sm, cpu, backend_ptx, ptx: backend_ptx.max(least), ptx_limit, level: DEFAULT_LEVEL })
    }

    /// Checks that the host can serve this target. A compiler that writes the PTX header itself cannot serve one that
    /// is newer than its LLVM.
    fn for_host(self, host: HostRef, version: &Version) -> Result<Self, String> {
        let profile = host.profile();
        if let Some(oldest) = profile.oldest_version.as_ref().filter(|oldest| version < *oldest) {
            return Err(format!("the shims need {} {oldest} or newer", profile.title));
        }
        if !profile.emits_ptx {
            return Ok(self);
        }
        if self.cpu != self.sm || self.ptx != self.backend_ptx {
            return Err(format!("this version of {} does not support {}", host.compiler_name(), self.sm));
        }
        Ok(Self { ptx_limit: self.ptx, ..self })
    }

    /// The version for the PTX header of code that needs at least `least`.
    pub fn version_for(&self, least: Option<PtxVersion>) -> PtxVersion {
        least.map_or(self.ptx, |least| least.max(self.ptx))
    }
}

impl Context {
    /// Builds the context, or returns a refusal if the toolchain cannot serve the target at all.
    pub fn new(toolchain: &Toolchain, sm: Sm, ceiling: Option<PtxVersion>, lock: &Lock) -> Result<Self> {
        let unmeasured =
            |tool: &Tool| Error::new(format!("the lock has no facts about {tool}; run `ptxshim generate`"));
        let version = |tool: &Tool| {
            lock.tools.get(&tool.id()).and_then(|facts| facts.version.clone()).ok_or_else(|| unmeasured(tool))
        };
        let llvm = |tool: &Tool| lock.llvm(&tool.id()).ok_or_else(|| unmeasured(tool));
        let ptxas = lock.tools.get(&toolchain.ptxas.id()).and_then(|facts| facts.ptxas.as_ref());
        let ptxas = ptxas.ok_or_else(|| unmeasured(&toolchain.ptxas))?;
        let backend = llvm(&toolchain.backend)?;
        if backend.version.major < OLDEST_USABLE_LLVM && toolchain.backend.has_llvm() {
            return Err(Error::new(format!(
                "toolchain `{}` would emit with LLVM {}, which is too old; give it `backend = \"{OLDEST_USABLE_LLVM}\"` or newer",
                toolchain.name, backend.version.major
            )));
        }
        let host_version = version(&toolchain.front)?;
        let target =
            Target::choose(sm, backend, ptxas, ceiling).and_then(|it| it.for_host(toolchain.host, &host_version));
        let target = target.map_err(|why| {
            let message = format!("{} with {} cannot compile for {sm}: {why}", toolchain.name, toolchain.ptxas);
            let is_real = lock.tools.values().any(|tool| {
                tool.llvm.as_ref().is_some_and(|llvm| llvm.targets.contains(&sm))
                    || tool.ptxas.as_ref().is_some_and(|ptxas| ptxas.targets.contains_key(&sm))
            });
            if is_real { Error::refusal(message) } else { Error::new(format!("unknown target `{sm}`: {why}")) }
        })?;
        Ok(Self {
            target,
            front_id: toolchain.front.id(),
            backend_id: toolchain.backend.id(),
            host_version,
            llvm: llvm(&toolchain.front)?.version.clone(),
            backend: backend.version.clone(),
            ptxas: version(&toolchain.ptxas)?,
            toolchain: toolchain.clone(),
            is_measured: true,
            is_target_measured: true,
            is_linking: false,
        })
    }

    /// Derives the context for a version of a host's compiler that is not in the matrix, and that emits with its own
    /// LLVM.
    pub fn unmeasured(&self, host: HostRef, version: &Version, llvm: &Version) -> Self {
        let tool = Tool::Pinned { kind: host.tool_kind(), version: version.to_string() };
        let id = tool.id();
        Self {
            toolchain: Toolchain {
                name: id.clone(),
                host,
                front: tool.clone(),
                backend: tool,
                ..self.toolchain.clone()
            },
            front_id: id.clone(),
            backend_id: id,
            host_version: version.clone(),
            llvm: llvm.clone(),
            backend: llvm.clone(),
            is_measured: false,
            ..self.clone()
        }
    }

    /// Whether the shims must also work when the front end's LLVM emits the PTX.
    pub fn has_two_backends(&self) -> bool {
        self.toolchain.host.profile().may_ignore_backend && !self.is_linking && self.front_id != self.backend_id
    }

    /// The LLVMs that must be able to select the shims' intrinsics, as far as they can be probed.
    pub fn emitters(&self) -> impl Iterator<Item = &Tool> {
        let is_front_asked = self.has_two_backends() && self.llvm.major >= OLDEST_USABLE_LLVM;
        [&self.toolchain.backend].into_iter().chain(is_front_asked.then_some(&self.toolchain.front))
    }

    /// The situation that a shim's guards are tested against. Of two back ends, guards see the one that comes with the
    /// host.
    pub fn for_shims(&self) -> impl Situation {
        ForShims(self)
    }

    /// The context in which to optimise this context's IR. If the front end is too old to load, the back end optimises
    /// too.
    pub fn with_usable_optimiser(&self) -> Self {
        let usable = if self.llvm.major < OLDEST_USABLE_LLVM { self.without_front_end() } else { self.clone() };
        Self { is_linking: true, ..usable }
    }

    /// The context in which the back end's LLVM takes the front end's place too.
    pub fn without_front_end(&self) -> Self {
        let toolchain = Toolchain { front: self.toolchain.backend.clone(), ..self.toolchain.clone() };
        Self { toolchain, front_id: self.backend_id.clone(), llvm: self.backend.clone(), ..self.clone() }
    }
}

impl Situation for Context {
    fn version(&self, key: Key) -> Option<Version> {
        match key {
            Key::Llvm => Some(self.llvm.clone()),
            Key::Backend => Some(self.backend.clone()),
            Key::Compiler(_) => (self.toolchain.host.guard_key() == Some(key)).then(|| self.host_version.clone()),
            Key::Sm => self.target.sm.version(key),
            Key::Ptx => Some(self.target.ptx_limit.semver()),
            Key::Ptxas => Some(self.ptxas.clone()),
        }
    }

    fn sm(&self) -> Sm {
        self.target.sm
    }
}

struct ForShims<'a>(&'a Context);

impl Situation for ForShims<'_> {
    fn version(&self, key: Key) -> Option<Version> {
        self.0.version(if key == Key::Backend && self.0.has_two_backends() { Key::Llvm } else { key })
    }

    fn sm(&self) -> Sm {
        self.0.target.sm
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on {}", self.toolchain.name, self.target.sm)
    }
}
