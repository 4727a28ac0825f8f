//! Assembles a bundle's modules with a chosen ptxas, so that its machine code runs in place of the PTX.

use super::bundle::{Bundle, CompiledModule};
use super::device::Gpu;
use super::verdict::Verdict;
use crate::base::error::{Error, Result};
use crate::base::{progress, text};
use crate::driving::measure::measure_tool;
use crate::driving::toolchain::{self, Depth, Keep, Toolbox};
use crate::execution::sass::MachineCode;
use crate::languages::{PtxVersion, Sm};
use crate::shims::spec::{PtxasFacts, Tool};
use rayon::prelude::*;

pub struct Assembler<'a> {
    toolbox: &'a Toolbox,
    ptxas: Tool,
    facts: PtxasFacts,
    /// ptxas's own version, such as `12.9.86`.
    pub version: String,
}

pub struct Cubin {
    pub bytes: Vec<u8>,
    sm: Sm,
}

/// A module's cubin, or the verdict that its kernels get without one.
pub type Assembly = Result<Cubin, Verdict>;

impl<'a> Assembler<'a> {
    pub fn new(toolbox: &'a Toolbox, ptxas: Tool) -> Result<Self> {
        let measured = measure_tool(toolbox, &ptxas)?;
        let (version, facts) =
            measured.version.zip(measured.ptxas).ok_or_else(|| Error::new(format!("{ptxas} is not a ptxas")))?;
        Ok(Self { toolbox, ptxas, facts, version: version.to_string() })
    }

    fn lacks(&self, sm: Sm) -> Option<String> {
        (!self.facts.targets.contains_key(&sm)).then(|| format!("ptxas {} does not know {sm}", self.version))
    }

    /// The newest PTX version, under which the target has every instruction that this ptxas gives it.
    pub fn newest_ptx(&self, sm: Sm) -> Result<PtxVersion> {
        match self.lacks(sm) {
            Some(why) => Err(Error::new(why)),
            None => Ok(self.facts.ptx.iter().copied().fold(self.facts.targets[&sm], PtxVersion::max)),
        }
    }

    /// Says for each headerless kernel whether the target has its instructions.
    pub fn accepts(&self, kernels: &[&str], sm: Sm) -> Result<Vec<bool>> {
        let ptxas = self.toolbox.ptxas(&self.ptxas)?;
        let verdicts = ptxas.assemble_each(kernels, sm, self.newest_ptx(sm)?, Depth::Validate)?;
        Ok(verdicts.iter().map(Result::is_ok).collect())
    }

    /// Assembles each module for the GPU, as its driver would, or without a GPU for the module's own target.
    pub fn assemble(&self, bundle: &Bundle, gpu: Option<&Gpu>) -> Result<Vec<Assembly>> {
        let total = bundle.modules.len();
        let bar = progress::bar(format!("Assembling {}", text::count(total, "module")), total);
        bundle.modules.par_iter().map(|module| self.module(module, gpu)).inspect(|_| bar.inc(1)).collect()
    }

    fn module(&self, module: &CompiledModule, gpu: Option<&Gpu>) -> Result<Assembly> {
        let sm = match gpu {
            Some(gpu) if module.sm.suffix.is_none() => gpu.sm,
            _ => module.sm,
        };
        if let Some(why) = gpu.and_then(|gpu| gpu.cannot_run(module.sm)).or_else(|| self.lacks(sm)) {
            return Ok(Err(Verdict::Skipped(why)));
        } else if module.version > self.newest_ptx(sm)? {
            return Ok(Err(Verdict::Skipped(format!("ptxas {} is too old for PTX {}", self.version, module.version))));
        }
        Ok(match toolchain::assemble(self.toolbox, &self.ptxas, &module.ptx, sm, &[], Keep::Cubin, None)? {
            Ok(assembled) => Ok(Cubin { bytes: assembled.cubin, sm }),
            Err(rejection) => Err(Verdict::Failed(format!("ptxas rejects its module: {rejection}"))),
        })
    }

    /// Restates a module's machine code for the machine.
    pub fn restate(&self, module: &CompiledModule, assembly: &Assembly) -> Result<Result<MachineCode, Verdict>> {
        Ok(match assembly {
            Ok(cubin) => toolchain::machine_code(self.toolbox, &self.ptxas, &module.ptx, cubin.sm, &[])?
                .1
                .map_err(|why| Verdict::Skipped(format!("the machine code {why}"))),
            Err(verdict) => Err(verdict.clone()),
        })
    }
}
