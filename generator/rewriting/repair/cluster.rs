//! Pointers into the shared memory of a cluster, whose address space older back ends take for the generic one.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::PtxVersion;
use crate::rewriting::llvm::{Builder, Opcode, Type, Value};

pub const REPAIR: Repair = Repair {
    code: "cluster-space",
    summary: "A cast or an access in a cluster's shared memory aborts the back end, or takes the address for a generic one",
    stages: &[Stage::Late],
    run,
};

pub const CLUSTER_SPACE: u32 = 7;
const LEAST_SM: u16 = 90;
const LEAST_PTX: PtxVersion = PtxVersion { major: 7, minor: 8 };

const LOAD: &str = "define i32 @probe(ptr addrspace(7) %from) {
  %value = load i32, ptr addrspace(7) %from
  ret i32 %value
}";

fn is_in_cluster(value: Value) -> bool {
    value.ty().address_space() == Some(CLUSTER_SPACE)
}

fn is_cast(value: Value) -> bool {
    value.opcode() == Some(Opcode::ADDR_SPACE_CAST) && (is_in_cluster(value) || is_in_cluster(value.operands()[0]))
}

fn holds_cast(constant: Value) -> bool {
    !constant.is_instruction() && (is_cast(constant) || constant.operands().into_iter().any(holds_cast))
}

/// Returns the positions of the operands through which an instruction reads or writes a cluster's memory.
fn addresses(instruction: Value) -> Vec<usize> {
    let is_copy = || instruction.called_intrinsic().is_some_and(|name| name.starts_with("mem"));
    let positions: &[usize] = match instruction.opcode() {
        Some(Opcode::LOAD | Opcode::ATOMIC_RMW | Opcode::ATOMIC_CMP_XCHG) => &[0],
        Some(Opcode::STORE) => &[1],
        _ if is_copy() => &[0, 1],
        _ => &[],
    };
    positions.iter().copied().filter(|index| is_in_cluster(instruction.operands()[*index])).collect()
}

fn is_site(instruction: Value) -> bool {
    is_cast(instruction) || !addresses(instruction).is_empty() || instruction.operands().into_iter().any(holds_cast)
}

fn run(job: &mut Job) -> Result<(), String> {
    let sites = Vec::from_iter(job.module.instructions().into_iter().filter(|instruction| is_site(*instruction)));
    let what = "a cluster's shared memory (address space 7)";
    let Some(&first) = sites.first() else { return Ok(()) };
    if !job.require_sm(LEAST_SM, first, what)
        || probe::emits(job.module, LOAD.to_owned(), "shared::cluster")?
        || !job.require_ptx(LEAST_PTX, first, what)
    {
        return Ok(());
    }
    for site in sites {
        job.found(Outcome::Repaired, site, format!("the back end does not know {what}"));
        rewrite(job, site)?;
    }
    Ok(())
}

fn rewrite<'c>(job: &mut Job<'_, 'c>, site: Value<'c>) -> Result<(), String> {
    let (builder, incoming) = (Builder::before(site), site.incoming());
    for (index, operand) in site.operands().into_iter().enumerate().filter(|(_, operand)| holds_cast(*operand)) {
        let at_edge = incoming.get(index).map(|(_, block)| Builder::at_end(*block));
        site.set_operand(index, as_instructions(job, at_edge.as_ref().unwrap_or(&builder), operand)?);
    }
    let mut inputs = site.inputs();
    if is_cast(site) {
        site.replace_with(cast(job, &builder, inputs[0], site.ty())?);
        return Ok(());
    }
    let positions = addresses(site);
    for &index in &positions {
        inputs[index] = cast(job, &builder, inputs[index], site.ty().generic_pointer())?;
    }
    match site.callee() {
        Some(copy) if !positions.is_empty() => {
            let name = itertools::join(copy.name().split('.').map(|part| if part == "p7" { "p0" } else { part }), ".");
            site.replace_with(job.module.call_intrinsic(&builder, &name, site.ty(), &inputs));
        }
        _ => positions.into_iter().for_each(|index| site.set_operand(index, inputs[index])),
    }
    Ok(())
}

fn as_instructions<'c>(job: &mut Job<'_, 'c>, builder: &Builder<'c>, constant: Value<'c>) -> Result<Value<'c>, String> {
    if !holds_cast(constant) {
        return Ok(constant);
    }
    let operands = constant.operands().into_iter().map(|operand| as_instructions(job, builder, operand));
    let operands = operands.collect::<Result<Vec<_>, _>>()?;
    match is_cast(constant) {
        true => cast(job, builder, operands[0], constant.ty()),
        false => Ok(builder.repeat(constant, &operands, constant.ty())),
    }
}

/// Casts a pointer into or out of the cluster's address space, by way of a generic address.
fn cast<'c>(
    job: &mut Job<'_, 'c>,
    builder: &Builder<'c>,
    pointer: Value<'c>,
    to: Type<'c>,
) -> Result<Value<'c>, String> {
    let generic = to.generic_pointer();
    let (opcode, from, result) = match is_in_cluster(pointer) {
        true => ("cvta", pointer, generic),
        false => ("cvta.to", builder.cast(Opcode::ADDR_SPACE_CAST, pointer, generic), to),
    };
    let code = format!(r#"asm "{opcode}.shared::cluster.u64 $0, $1;", "=l,l"({} %a)"#, from.ty());
    let helper = job.helper(result, &[from.ty()], &format!("%cast = call {result} {code}\nret {result} %cast"))?;
    Ok(builder.cast(Opcode::ADDR_SPACE_CAST, builder.call(helper, &[from]), to))
}
