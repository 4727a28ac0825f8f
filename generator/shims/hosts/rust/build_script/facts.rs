//! Applies the lock's facts to a rustc and a GPU that the matrix may not name.

use super::flags::Flags;
use super::variable;
use crate::base::error::{Error, Result};
use crate::languages::{PtxVersion, Sm};
use crate::shims::dispatch::{Context, DEFAULT_LEVEL, Target};
use crate::shims::hosts::rust::RustHost;
use crate::shims::hosts::rust::flags::WRAPPER_MARK;
use crate::shims::spec::{Lock, Matrix, Tool, ToolKind, Toolchain};
use semver::Version;
use std::process::Command;

#[derive(Hash)]
pub struct Rustc {
    program: String,
    /// The version of rustc. A nightly counts as the release that it becomes.
    pub version: Version,
    llvm: Version,
    /// Whether ptxshim is its wrapper, and so keeps barriers in place whatever the flags are.
    pub is_wrapped: bool,
}

impl Rustc {
    pub fn from_cargo() -> Result<Self> {
        let program = variable("RUSTC")?;
        let printed = match variable("RUSTC_WRAPPER") {
            Ok(wrapper) if !wrapper.is_empty() => ask(&wrapper, &[&program, "-vV"])?,
            _ => ask(&program, &["-vV"])?,
        };
        let is_wrapped = printed.lines().any(|line| line.starts_with(WRAPPER_MARK));
        let field = |name: &str| {
            let version = printed.lines().find_map(|line| line.strip_prefix(name)?.split('-').next()?.parse().ok());
            version.ok_or_else(|| Error::new(format!("`{program} -vV` prints no `{name}`")))
        };
        Ok(Self { version: field("release: ")?, llvm: field("LLVM version: ")?, program, is_wrapped })
    }

    fn knows(&self, what: &str, name: &str) -> Result<bool> {
        Ok(ask(&self.program, &["--target", "nvptx64-nvidia-cuda", "--print", what])?
            .split_whitespace()
            .any(|word| word == name))
    }
}

fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output =
        Command::new(program).args(arguments).output().map_err(|cause| Error::io("run", program.as_ref(), cause))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The context of this build, with a warning if it was never measured.
pub fn context(lock: &Lock, matrix: &Matrix, rustc: &Rustc, flags: &Flags) -> Result<(Context, Option<String>)> {
    let (sm, release) = (flags.sm()?, format!("{}.{}", rustc.version.major, rustc.version.minor));
    let least_ptx = lock.tools.values().find_map(|tool| tool.ptxas.as_ref()?.targets.get(&sm).copied());
    // ptxas also takes versions that were never published, such as 5.1 for sm_70.
    let published = lock.tools.values().filter_map(|tool| tool.llvm.as_ref()).flat_map(|llvm| llvm.ptx.iter().copied());
    let least_ptx = least_ptx.and_then(|least| published.filter(|version| *version >= least).min());
    let ptx = choose_ptx(sm, flags.ptx(&rustc.version)?, least_ptx, matrix.ptx)?;

    // Any tool with rustc's LLVM has the facts, and `rust-` sorts after `llvm-`.
    let is_complete = |id: &String| lock.intrinsics.values().all(|facts| facts.support.contains_key(id));
    let llvms = lock.tools.iter().filter_map(|(id, tool)| Some((id, tool.llvm.as_ref()?)));
    let same_llvm = llvms.rev().find(|(id, llvm)| llvm.version.major == rustc.llvm.major && is_complete(id));
    let unknown =
        |name: String| Error::new(format!("the LLVM in Rust {release} does not know {name}, and would ignore it"));
    if !same_llvm.is_some_and(|(_, llvm)| llvm.targets.contains(&sm)) && !rustc.knows("target-cpus", &sm.to_string())? {
        return Err(unknown(sm.to_string()));
    }
    if !same_llvm.is_some_and(|(_, llvm)| llvm.ptx.contains(&ptx)) && !rustc.knows("target-features", &ptx.feature())? {
        return Err(unknown(format!("PTX {ptx}")));
    }

    let kind = ToolKind::Compiler(&RustHost);
    let mut rusts =
        lock.tools.iter().filter(|(id, _)| Tool::from_id(id, matrix.hosts).is_some_and(|tool| tool.kind() == kind));
    let is_newer = rusts.all(|(_, tool)| tool.version.as_ref().is_none_or(|known| known.minor < rustc.version.minor));
    let warning = match same_llvm {
        _ if is_newer => Some(format!("Rust {release} is newer than any in ptxshim.lock")),
        None => Some(format!("ptxshim.lock has no facts about the LLVM {} in Rust {release}", rustc.llvm.major)),
        Some(_) => (!matrix.targets.contains(&sm)).then(|| format!("{sm} is not in the matrix")),
    };
    let tool = Tool::Pinned { kind, version: release };
    let id = same_llvm.map_or_else(|| tool.id(), |(id, _)| id.clone());
    let ptxas = lock.tools.get(&matrix.ptxas.id()).and_then(|tool| tool.version.clone());
    let context = Context {
        target: Target { sm, cpu: sm, backend_ptx: ptx, ptx, ptx_limit: ptx, level: DEFAULT_LEVEL },
        front_id: id.clone(),
        backend_id: id,
        host_version: rustc.version.clone(),
        llvm: rustc.llvm.clone(),
        backend: rustc.llvm.clone(),
        // A ptxas that is given by path counts as the oldest, so that guards take every work-around.
        ptxas: ptxas.unwrap_or(Version::new(0, 0, 0)),
        toolchain: Toolchain {
            name: tool.id(),
            host: &RustHost,
            front: tool.clone(),
            backend: tool,
            ptxas: matrix.ptxas.clone(),
        },
        is_measured: warning.is_none(),
        is_target_measured: matrix.targets.contains(&sm) && matrix.has_pinned_toolchain(),
        is_linking: false,
    };
    let advice = "so the shims take the safe form, inline PTX, where LLVMs differ; add it to matrix.toml and run `ptxshim generate`";
    Ok((context, warning.map(|warning| format!("{warning}, {advice}"))))
}

/// Chooses the PTX version. Without a `+ptxNN` feature, LLVM writes the oldest version that has the GPU.
fn choose_ptx(
    sm: Sm,
    asked: Option<PtxVersion>,
    least: Option<PtxVersion>,
    ceiling: Option<PtxVersion>,
) -> Result<PtxVersion> {
    let ptx = asked.or(least).ok_or_else(|| {
        Error::new(format!("put `-Ctarget-feature=+ptxNN` in rustflags: no PTX version is known for {sm}"))
    })?;
    match (least, ceiling) {
        (Some(least), _) if ptx < least => {
            Err(Error::new(format!("{sm} needs `-Ctarget-feature=+{}` or newer, not PTX {ptx}", least.feature())))
        }
        (_, Some(ceiling)) if ptx > ceiling => {
            Err(Error::new(format!("this build is for PTX {ptx}, and the matrix allows {ceiling} at most")))
        }
        _ => Ok(ptx),
    }
}
