//! Has the machine code that ptxas made validated against the IR.

use super::Lowering;
use super::assembly::Part;
use super::checks::{Candidate, Report};
use super::job::{Assembly, Validate};
use crate::base::error::Result;
use crate::driving::toolchain::{disassemble, disassemble_pooled, why_no_machine_code};
use crate::execution::sass::MachineCode;
use crate::execution::validate::{self, Coverage, Effort, FunctionCoverage, Miscompilation, Validation};
use crate::languages::ptx::{Listing, global_elements};
use itertools::Itertools;
use std::sync::LazyLock;

/// A cubin holds every initial byte, and is kept in memory and on disk to be run.
const MOST_GLOBAL_ELEMENTS: u64 = 1 << 26;

/// How much of a module's machine code validation has compared. A device function runs as part of its callers.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct MachineCoverage {
    /// The version of the ptxas, such as `12.9.86`.
    pub ptxas: String,
    /// Why no kernel was tried, if none was. Each is then inconclusive for that reason.
    pub not_run: Option<String>,
    /// The coverage of the kernels.
    pub kernels: Coverage,
}

pub struct MachineValidation {
    pub miscompilations: Vec<Miscompilation>,
    pub coverage: MachineCoverage,
}

pub fn is_wanted(lowering: &Lowering) -> bool {
    let job = lowering.job;
    job.validates_machine_code && job.validate != Validate::No && job.assembly != Assembly::Deferred
}

pub fn is_too_large(ptx: &str) -> bool {
    global_elements(ptx) > MOST_GLOBAL_ELEMENTS
}

/// Why none of the module's machine code can be run. It installs nvdisasm if the toolchain may download.
fn obstacle(lowering: &Lowering, ptx: &str) -> Result<Option<String>> {
    let Lowering { toolbox, context, .. } = lowering;
    if !ptx.contains(".entry") {
        return Ok(Some("the module has no kernel".to_owned()));
    }
    if is_too_large(ptx) {
        return Ok(Some(format!("the module's variables have more than {MOST_GLOBAL_ELEMENTS} elements")));
    }
    why_no_machine_code(toolbox, &context.toolchain, context.target.sm)
}

/// Disassembles the parts ahead of [`check`], while the PTX is still being validated.
pub fn disassemble_ahead(lowering: &Lowering, parts: &mut [Part]) -> Result<()> {
    for part in parts {
        if is_wanted(lowering) && lowering.job.assembly != Assembly::Pooled && obstacle(lowering, &part.ptx)?.is_none()
        {
            part.listing = Some(disassemble(lowering.toolbox, &lowering.context.toolchain.ptxas, &part.cubin));
        }
    }
    Ok(())
}

/// Runs the machine code that the earlier checks have made against the reference.
pub fn check(lowering: &Lowering, candidate: &Candidate, earlier: &[Report]) -> Result<Report> {
    let (true, Some(depth), Some(reference)) =
        (is_wanted(lowering), lowering.job.validate.depth(), candidate.reference)
    else {
        return Ok(Report::default());
    };
    let (ptx, sm, not_run) = (candidate.ptx, lowering.context.target.sm, obstacle(lowering, candidate.ptx)?);
    let effort = Effort { depth, earlier: candidate.earlier_in_machine_code };
    let (mut whole, parts) = match &not_run {
        Some(reason) => (not_validated(ptx, reason), Vec::new()),
        None => (
            Validation { miscompilations: Vec::new(), coverage: Coverage::default() },
            Vec::from_iter(earlier.iter().flat_map(|report| &report.parts)),
        ),
    };
    let all_kernels = LazyLock::new(|| kernels(ptx));
    for Part { ptx: own, cubin, listing } in parts {
        let pooled = || disassemble_pooled(lowering.toolbox, &lowering.context.toolchain.ptxas, cubin);
        let Validation { miscompilations, coverage } = match &listing.clone().unwrap_or_else(pooled) {
            Err(error) => not_validated(own, &format!("the machine code cannot be disassembled: {error}")),
            Ok(listing) => reference.compare(lowering, &("machine code", ptx, cubin, effort), |module, compile| {
                let code = match MachineCode::read(own, cubin, listing, sm) {
                    Ok(code) => code,
                    Err(why) => return not_validated(own, &format!("the machine code {why}")),
                };
                let elsewhere = &*all_kernels - &kernels(own);
                let is_own = |name: &str| !elsewhere.contains(name);
                validate::validate_machine_code(module, ptx, &code, compile, effort, &is_own)
            })?,
        };
        whole.miscompilations.extend(miscompilations);
        whole.coverage.functions.extend(coverage.functions);
        whole.coverage.blocks += coverage.blocks;
        whole.coverage.blocks_reached += coverage.blocks_reached;
    }
    let Validation { miscompilations, coverage: mut kernels } = whole;
    kernels.functions = kernels.functions.into_iter().unique_by(|function| function.name.clone()).collect();
    let coverage = MachineCoverage { ptxas: lowering.ptxas_release()?, not_run, kernels };
    Ok(Report { machine_code: Some(MachineValidation { miscompilations, coverage }), ..Report::default() })
}

fn kernels(ptx: &str) -> indexmap::IndexSet<&str> {
    Listing::parse(ptx).functions().filter(|it| it.header.contains(&".entry")).map(|it| it.name).collect()
}

/// Lists each kernel of the PTX as inconclusive.
fn not_validated(ptx: &str, reason: &str) -> Validation {
    let inconclusive = |name: &str| FunctionCoverage::inconclusive(name, reason.to_owned());
    let functions = kernels(ptx).into_iter().map(inconclusive).collect();
    Validation { miscompilations: Vec::new(), coverage: Coverage { functions, ..Coverage::default() } }
}
