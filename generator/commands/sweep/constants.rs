//! A kernel that makes one call many times, with constants for some or all of its arguments. The optimiser and the back
//! end may fold such a call, or select another instruction for it.

use super::arguments::{Registers, Row};
use super::compile::Source;
use crate::languages::IrType;
use crate::shims::emit::kernels;
use crate::shims::spec::{BodyWriter, Call, Effects, register_types};
use itertools::Itertools;

/// Calls with more registers are matrix and texture operations, which nothing folds.
const MOST_REGISTERS: usize = 5;

/// The number of calls that have only constants, beyond those on edge values.
const MIXTURES: usize = 24;

/// How many of its edge values a register gets while the others are run-time values.
const LONE_EDGES: usize = 14;
const LONE_EDGES_OF_EVENTS: usize = 3;

/// For each register, its constant, or `None` if it is a run-time value.
pub type Constants = Vec<Option<u64>>;

/// Chooses the constants of each call. `is_event` says that the machine only records the instruction.
pub fn choose(registers: &Registers, is_event: bool) -> Vec<Constants> {
    let count = registers.types.len();
    let numbers = (0..count).filter(|position| registers.is_number(*position)).collect_vec();
    if numbers.is_empty() || count > MOST_REGISTERS {
        return Vec::new();
    }
    let only =
        |positions: &[usize], row: &Row| (0..count).map(|at| positions.contains(&at).then_some(row[at])).collect();
    let (rows, lone_edges) = match is_event {
        true => (registers.mixtures(LONE_EDGES_OF_EVENTS), LONE_EDGES_OF_EVENTS),
        false => (registers.rows(MIXTURES), LONE_EDGES),
    };
    let mut chosen: Vec<Constants> = rows.iter().map(|row| only(&numbers, row)).collect();
    for position in numbers {
        let edges = registers.edges(position).iter().take(lone_edges);
        chosen.extend(edges.map(|edge| only(&[position], &vec![*edge; count])));
    }
    chosen.into_iter().unique().collect()
}

/// The row that the call's plain kernel needs to do the same.
pub fn filled(constants: &Constants, row: &Row) -> Row {
    constants.iter().zip(row).map(|(constant, value)| constant.unwrap_or(*value)).collect()
}

/// Writes the kernel with constants. It has the parameters of the call's plain kernel, and stores each call's results
/// after the previous call's.
pub fn kernel(name: String, call: &Call, registers: &Registers, calls: &[Constants]) -> Source {
    let mut writer = BodyWriter::default();
    let types = registers.types.iter().flat_map(register_types).collect_vec();
    // Otherwise the back end assumes that a pointer which comes from a kernel's parameter is global.
    let freeze = |(position, ty)| writer.define("%register", "frozen", format!("freeze {ty} %register{position}"));
    let run_time = types.iter().enumerate().map(freeze).collect_vec();
    for (index, constants) in calls.iter().enumerate() {
        let value = |((constant, ty), run_time): ((&Option<u64>, &IrType), &String)| match (constant, ty.bits()) {
            (Some(bits), Some(width)) => format!("bitcast (i{width} u{bits:#x} to {ty})"),
            _ => run_time.clone(),
        };
        let (mut values, result) = (constants.iter().zip(&types).zip(&run_time).map(value), format!("%call{index}"));
        let mut invocation = call.invocation(|_, ty| writer.join(ty, &mut values, &result), Effects::default());
        invocation.result = invocation.result.and(Some(result.clone()));
        writer.call(invocation);
        kernels::store_result(&mut writer, &call.returns, &result, index * register_types(&call.returns).len());
    }
    writer.instruction("ret void");
    let parameters = types.iter().enumerate().map(|(position, ty)| format!(", {ty} %register{position}")).join("");
    let header = format!("define ptx_kernel void @{name}(ptr addrspace(1) %kernel.out{parameters})");
    Source { text: format!("{}\n{header} {{\n{}\n}}\n", call.declaration(), writer.finish()), name }
}
