//! Builds contexts, measuring the tools that the lock does not know.

use super::measure_tool;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use crate::shims::spec::{Matrix, Tool, Toolchain};
use itertools::Itertools;

pub fn context(toolbox: &Toolbox, toolchain: &Toolchain, sm: Sm) -> Result<Context> {
    for tool in toolchain.tools() {
        measure_tool(toolbox, tool)?;
    }
    Context::new(toolchain, sm, toolbox.project.matrix.ptx, &toolbox.lock())
}

/// The toolchains that are named, in the matrix's order. No name stands for all.
pub fn select_toolchains(matrix: &Matrix, names: &[impl AsRef<str>]) -> Result<Vec<Toolchain>> {
    names.iter().try_for_each(|name| matrix.toolchain(name.as_ref()).map(drop))?;
    let is_named =
        |toolchain: &&Toolchain| names.is_empty() || names.iter().any(|name| name.as_ref() == toolchain.name);
    Ok(matrix.toolchains.iter().filter(is_named).cloned().collect())
}

/// The distinct targets, oldest first. No target stands for the matrix's.
pub fn select_targets(matrix: &Matrix, targets: &[Sm]) -> Vec<Sm> {
    let chosen = if targets.is_empty() { &matrix.targets } else { targets };
    chosen.iter().copied().sorted().dedup().collect()
}

/// The context of each pair of some toolchains and some targets.
pub struct Grid {
    pub toolchains: Vec<Toolchain>,
    pub targets: Vec<Sm>,
    pub contexts: Vec<Context>,
    /// The pairs that cannot be compiled for, such as sm_60 with ptxas 13, each with the reason.
    pub gaps: Vec<(String, Sm, String)>,
}

impl Grid {
    /// Describes cells in short, as in `llvm-15..llvm-17 on sm_90, sm_90a; llvm-18 on sm_90`.
    pub fn describe<'a>(&self, cells: impl IntoIterator<Item = (&'a str, Sm)>) -> String {
        let names: Vec<String> = self.toolchains.iter().map(|toolchain| toolchain.name.clone()).collect();
        text::contexts(&names, &self.targets, cells)
    }

    pub fn select(toolbox: &Toolbox, toolchains: &[impl AsRef<str>], targets: &[Sm]) -> Result<Self> {
        let matrix = &toolbox.project.matrix;
        Self::new(toolbox, select_toolchains(matrix, toolchains)?, select_targets(matrix, targets))
    }

    pub fn new(toolbox: &Toolbox, toolchains: Vec<Toolchain>, targets: Vec<Sm>) -> Result<Self> {
        let grid = Self::with_gaps(toolbox, toolchains, targets)?;
        grid.require_served(toolbox).map(|()| grid)
    }

    /// Builds a grid, and accepts a target that none of the toolchains can compile for.
    pub fn with_gaps(toolbox: &Toolbox, toolchains: Vec<Toolchain>, targets: Vec<Sm>) -> Result<Self> {
        let is_unmeasured =
            |tool: &&Tool| toolbox.lock().tools.get(&tool.id()).is_none_or(|facts| facts.version.is_none());
        if toolbox.settings.offline {
            toolbox.installer.require(toolchains.iter().flat_map(Toolchain::tools).filter(is_unmeasured))?;
        }
        toolbox.installer.expect(&toolchains);
        let (mut contexts, mut gaps) = (Vec::new(), Vec::new());
        for toolchain in &toolchains {
            for &sm in &targets {
                match context(toolbox, toolchain, sm) {
                    Ok(context) => contexts.push(context),
                    Err(gap) if gap.is_refusal() => gaps.push((toolchain.name.clone(), sm, gap.to_string())),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(Self { toolchains, targets, contexts, gaps })
    }

    /// Fails if a target is a gap of every toolchain, without a good reason.
    pub fn require_served(&self, toolbox: &Toolbox) -> Result<()> {
        let matrix = &toolbox.project.matrix;
        for (_, sm, reason) in &self.gaps {
            let is_served = self.gaps.iter().filter(|(_, other, _)| other == sm).count() < self.toolchains.len();
            // One CI job sees only some toolchains, and may leave a target of the matrix to the others.
            let is_left_to_others = self.toolchains.len() < matrix.toolchains.len();
            if !(is_served || matrix.targets.contains(sm) && (is_left_to_others || self.is_dropped(toolbox, *sm)?)) {
                return Err(Error::new(reason));
            }
        }
        Ok(())
    }

    /// Whether every ptxas has dropped the GPU, and still serves another of the matrix's.
    fn is_dropped(&self, toolbox: &Toolbox, sm: Sm) -> Result<bool> {
        for toolchain in &self.toolchains {
            let known = measure_tool(toolbox, &toolchain.ptxas)?.ptxas.map(|ptxas| ptxas.targets).unwrap_or_default();
            let serves_another = toolbox.project.matrix.targets.iter().any(|other| known.contains_key(other));
            if !serves_another || known.keys().any(|known| *known <= sm) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
