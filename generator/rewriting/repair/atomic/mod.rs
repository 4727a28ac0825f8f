//! Atomics and fences that lose their ordering or scope, abort the back end, or cannot exist on the GPU.

mod access;
mod lowering;
mod strength;

#[cfg(test)]
mod tests;

use super::bfloat;
use super::cluster::CLUSTER_SPACE;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::operation;
use super::support::probe::{self, Opcode};
use crate::base::finding::Outcome;
use crate::languages::consistency::Scope;
use crate::languages::{IrType, PtxVersion, Space};
use crate::rewriting::llvm::{Origin, Value};
use access::{Access, IGNORES_DENORMAL_MODE, Kind};
use lowering::Lowering;

pub const REPAIR: Repair = Repair {
    code: "atomic-ordering",
    summary: "An atomic or fence loses its ordering or scope, flushes subnormals, or aborts the back end",
    stages: &[Stage::Late],
    run: repair,
};

pub const IMPOSSIBLE: Repair = Repair {
    code: "atomic-impossible",
    summary: "An atomic is on local or constant memory, is misaligned, or is wider than any that the GPU has",
    stages: &[Stage::Late],
    run: refuse,
};

struct Site<'c> {
    instruction: Value<'c>,
    access: Access,
    origin: Origin,
}

fn sites<'c>(job: &Job<'_, 'c>) -> Vec<Site<'c>> {
    let kernels = job.module.kernels();
    let site = |instruction: Value<'c>| {
        let origin = Access::inputs(instruction)
            .first()
            .map_or_else(Origin::default, |pointer| Origin::of(*pointer, job.module, &kernels));
        // Inline PTX hides the pointer from the pass that would find its space.
        let access = Access::of(instruction, origin.only_space.unwrap_or(0), job.request.sm)?;
        Some(Site { instruction, access, origin })
    };
    job.module.instructions().into_iter().filter(|instruction| instruction.is_atomic()).filter_map(site).collect()
}

fn least_ptx(access: &Access) -> Option<PtxVersion> {
    (access.bits() == 128).then_some(PtxVersion { major: 8, minor: if access.scope == Scope::System { 4 } else { 3 } })
}

/// Explains why no PTX can do an access, and what to do instead. Returns `None` if the access is possible.
fn obstacle(job: &Job, Site { access, origin, .. }: &Site) -> Option<String> {
    let (bits, sm) = (access.bits(), job.request.sm);
    let is_atomic_space =
        |space: &&u32| [Space::Global.number(), Space::Shared.number(), CLUSTER_SPACE].contains(space);
    let least_sm = if matches!(access.kind, Kind::Load | Kind::Store) { 70 } else { 90 };
    if access.kind == Kind::Fence {
        None
    } else if !access.is_unordered()
        && let Some(&space) = origin.spaces.iter().find(|space| !is_atomic_space(space))
    {
        let memory = Space::from_number(space).map_or(format!("address space {space}"), |space| {
            format!("{} memory (address space {})", space.name(), space.number())
        });
        Some(format!(
            "is on {memory}, where PTX has no atomics; use a plain access, or move the value to global or shared memory"
        ))
    } else if bits > 128 {
        Some("is wider than any atomic of the GPU; split the value, or guard it with a lock".to_owned())
    } else if access.alignment < bits / 8 {
        Some(format!(
            "is aligned to {}, and the GPU's atomics to their size; align it to {}",
            access.alignment,
            bits / 8
        ))
    } else if bits == 128 && sm.number < least_sm {
        Some(format!("needs sm_{least_sm}, but the target is {sm}; use 64 bits, or guard the value with a lock"))
    } else {
        let least = least_ptx(access).filter(|least| *least > job.request.ptx_limit)?;
        Some(format!("needs PTX {least}, but the limit is {}; use a newer ptxas, or 64 bits", job.request.ptx_limit))
    }
}

fn refuse(job: &mut Job) -> Result<(), String> {
    for site in sites(job) {
        if let Some(obstacle) = obstacle(job, &site) {
            job.found(Outcome::Refused, site.instruction, format!("{} {obstacle}", site.access));
        }
    }
    Ok(())
}

fn repair(job: &mut Job) -> Result<(), String> {
    let sm = job.request.sm;
    let sites: Vec<Site> = sites(job).into_iter().filter(|site| obstacle(job, site).is_none()).collect();
    let answers = probe::opcodes(job.module, &sites.iter().map(|site| site.access.probe()).collect::<Vec<_>>())?;
    for (Site { instruction, access, .. }, code) in sites.into_iter().zip(answers) {
        let is_bfloat = *operation::scalar(&access.ty) == IrType::BFLOAT;
        let is_legal = |code: &Vec<Opcode>| !is_bfloat || !code.iter().any(|opcode| bfloat::is_misselected(opcode, sm));
        let updates_with = |code: &[Opcode], part| code.iter().any(|it| it.has_any(&["atom", "red"]) && it.has(part));
        let may_flush = access.ty == IrType::FLOAT && instruction.has_metadata_named(IGNORES_DENORMAL_MODE);
        let (outcome, cause) = match code.filter(is_legal) {
            None => (Outcome::Repaired, format!("the back end cannot compile {access}")),
            Some(code) if !strength::suffices(&access, &code, sm) => {
                (Outcome::Repaired, format!("the back end drops the ordering or scope of {access}"))
            }
            Some(code) if access.keeps_subnormals && updates_with(&code, "f32") => {
                (Outcome::Repaired, format!("the back end's instruction for {access} flushes subnormals"))
            }
            Some(code) if may_flush && access.is_addition() && updates_with(&code, "cas") => {
                (Outcome::Precaution, format!("the back end would loop for {access}, which may flush subnormals"))
            }
            Some(_) => continue,
        };
        let inputs = Access::inputs(instruction);
        let pointer = IrType::Pointer(inputs.first().and_then(|pointer| pointer.ty().address_space()).unwrap_or(0));
        let Some(body) = (Lowering { access: &access, sm, ptx_limit: job.request.ptx_limit }).body(&pointer) else {
            job.found(Outcome::Refused, instruction, format!("{cause}; write it as a loop around `cmpxchg`"));
            continue;
        };
        job.found(outcome, instruction, cause);
        job.report.least_ptx = job.report.least_ptx.max(least_ptx(&access));
        job.replace(instruction, &inputs, &body)?;
    }
    Ok(())
}
