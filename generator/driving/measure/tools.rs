//! A tool's version, and the GPUs and PTX versions that it knows.

use crate::base::error::{Error, Result};
use crate::driving::toolchain::{Ptxas, Toolbox};
use crate::driving::worker::Llvm;
use crate::languages::{PtxVersion, Sm, ptx};
use crate::shims::spec::{LlvmFacts, PtxasFacts, Tool, ToolFacts, ToolKind};
use rayon::prelude::*;
use semver::Version;
use std::collections::BTreeSet;

/// Adds the facts to the toolbox's lock, and returns them.
pub fn measure_tool(toolbox: &Toolbox, tool: &Tool) -> Result<ToolFacts> {
    let locked = toolbox.lock().tools.get(&tool.id()).filter(|facts| facts.version.is_some()).cloned();
    if let Some(facts) = locked {
        return Ok(facts);
    }
    let measured: ToolFacts = toolbox.cache.get_or(&("tool", toolbox.identity(tool)?), || {
        if tool.kind() == ToolKind::Ptxas {
            let (version, facts) = probe_ptxas(&toolbox.ptxas(tool)?)?;
            return Ok(ToolFacts { version: Some(version), ptxas: Some(facts), ..ToolFacts::default() });
        }
        let llvm = match tool.kind().installation() {
            Some(installation) if !tool.has_llvm() => {
                installation.closed_back_end(&toolbox.installer.prefix(tool)?, toolbox.supervision())?
            }
            _ => probe_llvm(&toolbox.llvm(tool)?)?,
        };
        let version = Some(match tool.kind().installation() {
            Some(installation) => installation.version(&toolbox.installer.prefix(tool)?, toolbox.supervision())?,
            None => llvm.version.clone(),
        });
        Ok(ToolFacts { version, llvm: Some(llvm), ..ToolFacts::default() })
    })?;
    Ok(toolbox.facts.add_tool(tool, measured))
}

/// The version that a ptxas gives for itself, such as `12.9.86`.
pub fn ptxas_release(toolbox: &Toolbox, ptxas: &Tool) -> Result<String> {
    Ok(measure_tool(toolbox, ptxas)?.version.map_or_else(|| ptxas.id(), |version| version.to_string()))
}

/// The three numbers that follow `marker`, without a suffix such as `jl` or `-rust-1.85.1-stable`.
pub fn version_after(printed: &str, marker: &str) -> Option<Version> {
    let rest = printed.split_once(marker)?.1;
    let mut numbers = rest.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some(Version::new(numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn probe_llvm(llvm: &Llvm) -> Result<LlvmFacts> {
    let printed = llvm.description()?;
    let names = || printed.lines().filter_map(|line| line.split_whitespace().next());
    let ptx_version = |name: &str| {
        let number: u8 = name.strip_prefix("ptx")?.parse().ok()?;
        Some(PtxVersion { major: number / 10, minor: number % 10 })
    };
    Ok(LlvmFacts {
        version: version_after(&printed, "LLVM version ")
            .ok_or_else(|| Error::io("read the version of", &llvm.library, &printed))?,
        targets: names().filter(|name| name.starts_with("sm_")).filter_map(|name| name.parse().ok()).collect(),
        ptx: names().filter_map(ptx_version).collect(),
    })
}

fn probe_ptxas(ptxas: &Ptxas) -> Result<(Version, PtxasFacts)> {
    let not_ptxas = || Error::new(format!("{} is not NVIDIA's ptxas", ptxas.path.display()));
    let version = version_after(&ptxas.print("--version")?, ", V").ok_or_else(not_ptxas)?;
    let help = ptxas.print("--help")?;
    let listed: BTreeSet<Sm> =
        help.split('\'').filter(|word| word.starts_with("sm_")).filter_map(|word| word.parse().ok()).collect();
    let oldest = *listed.first().ok_or_else(not_ptxas)?;
    let assemble = |version, sm| ptxas.assemble(&(ptx::header(version, sm) + ".visible .entry probe() { ret; }\n"), sm);

    let complaint = assemble(PtxVersion { major: 99, minor: 9 }, oldest)?.err().ok_or_else(not_ptxas)?.to_string();
    let newest: PtxVersion =
        complaint.split('\'').nth(1).and_then(|version| version.parse().ok()).ok_or_else(not_ptxas)?;
    let candidates = (4..=newest.major).flat_map(|major| (0..10).map(move |minor| PtxVersion { major, minor }));
    let candidates: Vec<PtxVersion> = candidates.filter(|version| *version <= newest).collect();
    let accepted = candidates.par_iter().map(|&version| Ok(assemble(version, oldest)?.is_ok().then_some(version)));
    let versions: Vec<PtxVersion> = accepted.filter_map(Result::transpose).collect::<Result<_>>()?;

    let least_version = |&sm: &Sm| {
        let (mut low, mut high) = (0, versions.len());
        while low < high {
            let middle = (low + high) / 2;
            if assemble(versions[middle], sm)?.is_ok() { high = middle } else { low = middle + 1 }
        }
        Ok(versions.get(low).map(|version| (sm, *version)))
    };
    let targets = listed.par_iter().map(least_version).filter_map(Result::transpose).collect::<Result<_>>()?;
    Ok((version, PtxasFacts { ptx: versions.into_iter().collect(), targets }))
}
