//! The stages of one attempt, in order: `prepare` takes the source to the back end's input, `compile` takes that to
//! checked PTX, and `output` gives what the job asks for.

use super::backport::{self, Scope};
use super::checks::{self, Candidate, Passed};
use super::job::{DEFAULT_PASSES, Emit, Lowered, Validate};
use super::read::{self, Read};
use super::remedies::{Remedies, When};
use super::repairs::{self, Needs};
use super::validation::Reference;
use super::{Lowering, Trace, codes, libraries, shims, warnings};
use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::toolchain::Standby;
use crate::driving::worker::RemoteModule;
use crate::languages::ptx;
use crate::rewriting::Stage;

/// A module that is ready for the back end.
pub struct Prepared {
    /// A copy of the module, which survives a crash of the back end.
    pub bitcode: Vec<u8>,
    pub needs: Needs,
    /// What the PTX is validated against, unless validation is off.
    pub reference: Option<Reference>,
    /// Whether the module asks for full debugging, and not only for line tables.
    is_debug_build: bool,
}

/// Reads, links, repairs and optimises the module, and leaves it loaded in the back end.
pub fn prepare(lowering: &Lowering, trace: &mut Trace, remedies: &Remedies) -> Result<(RemoteModule, Prepared)> {
    let (job, toolchain) = (lowering.job, &lowering.context.toolchain);
    let Read { mut module, original, is_debug_build } = read::read(lowering, trace)?;
    if job.is_checking {
        warnings::of_target(lowering, trace);
    }
    libraries::link_own(lowering, trace, &mut module)?;
    let sites = module.calls()?;
    backport::declare_effects(lowering, trace, &mut module, &sites)?;
    let reference = match original {
        _ if job.validate == Validate::No => None,
        Some(mut original) => {
            libraries::link_own(lowering, trace, &mut original)?;
            Some(Reference::of(lowering, &mut original)?)
        }
        None => Some(Reference::of(lowering, &mut module)?),
    };

    let needs = repairs::apply(lowering, trace, &mut module, Stage::Early)?;
    let shims::Linked { definitions, mut needs } = shims::link(lowering, trace, &mut module, &sites, needs)?;
    let reference = reference.map(|reference| reference.with_shims(definitions));
    if sites.iter().any(|site| site.is_hidden) || (job.front_end.is_some() && job.passes != DEFAULT_PASSES) {
        // An immediate, or a branch on the target, may still have to be folded.
        module.allow_optimisation()?;
        lowering.run_passes(trace, &mut module, DEFAULT_PASSES, &needs.hidden)?;
    }
    remedies.apply(&mut module, When::BeforeOptimiser)?;
    lowering.run_passes(trace, &mut module, job.passes, &needs.hidden)?;

    if toolchain.backend != toolchain.front {
        module = lowering.hand_over(trace, module)?;
    }
    needs += repairs::apply(lowering, trace, &mut module, Stage::Library)?;
    needs += Needs::ptx(backport::replace(lowering, trace, &mut module, Scope::Unknown)?);
    needs += repairs::apply(lowering, trace, &mut module, Stage::Late)?;
    remedies.apply(&mut module, When::BeforeBackEnd)?;
    let bitcode = module.bitcode()?;
    Ok((module, Prepared { bitcode, needs, reference, is_debug_build }))
}

/// Runs the back end and the checks. The inner error is a reason to refuse, unless a later attempt removes it.
pub fn compile(
    lowering: &Lowering,
    trace: &mut Trace,
    module: RemoteModule,
    prepared: &Prepared,
    remedies: &Remedies,
    standby: Option<Standby>,
) -> Result<Result<Passed, Finding>> {
    let emitted = match lowering.backend(&prepared.needs.backend_options)?.emit(module) {
        Ok(emitted) => emitted,
        Err(failure) if failure.is_deterministic() => {
            trace.has_back_end_failed = true;
            return Ok(Err(codes::COMPILER_FAILURE.finding(Outcome::Refused, Place::default(), failure.to_string())));
        }
        Err(failure) => return Err(failure.into()),
    };
    let [earlier, earlier_in_machine_code] = remedies.counterexamples();
    let candidate = Candidate {
        ptx: &repairs::complete(lowering, trace, emitted, &prepared.needs, prepared.is_debug_build)?,
        version: lowering.context.target.version_for(prepared.needs.least_ptx),
        reference: prepared.reference.as_ref(),
        earlier,
        earlier_in_machine_code,
        ptxas_level: remedies.ptxas_level(lowering.job),
    };
    checks::run(lowering, trace, &candidate, standby)
}

/// The output in the job's format, with its notes. `prepared` is what the back end turned into the PTX.
pub fn output(lowering: &Lowering, trace: &mut Trace, passed: &mut Passed, prepared: Prepared) -> Result<Lowered> {
    let text = std::mem::take(&mut passed.ptx);
    let (job, toolchain, target) = (lowering.job, &lowering.context.toolchain, lowering.context.target);
    if job.is_checking {
        warnings::after_emitting(lowering, trace, &prepared, &text)?;
    }
    let bitcode = prepared.bitcode;
    let mut notes = std::mem::take(&mut trace.notes);
    if lowering.ptxas()?.is_none() {
        notes.push(format!(
            "the PTX is not verified, since there is no ptxas; `ptxshim toolchain install {}` gets one",
            toolchain.ptxas
        ));
    }
    let version = ptx::version_of(&text).unwrap_or(target.ptx);
    if job.emit.is_ir() && (target.cpu, target.backend_ptx) != (target.sm, version) {
        notes.push(format!(
            "compile it with -mcpu={} -mattr=+{}, then set the PTX header to `.version {version}` and `.target {}`",
            target.cpu,
            target.backend_ptx.feature(),
            target.sm
        ));
    }
    let output = match job.emit {
        Emit::Ptx => text.clone().into_bytes(),
        Emit::Cubin => passed.parts.pop().map(|whole| whole.cubin).ok_or_else(|| {
            Error::new(format!("a cubin needs ptxas; `ptxshim toolchain install {}` gets one", toolchain.ptxas))
        })?,
        Emit::Bc => bitcode,
        Emit::Ll => lowering.load(trace, &toolchain.backend, &bitcode)?.text()?.into_bytes(),
    };
    Ok(Lowered { output, ptx: text, notes })
}
