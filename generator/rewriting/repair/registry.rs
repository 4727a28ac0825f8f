//! The list of repairs, and the order in which they run.

use super::support::job::{Job, Report, Request, Stage};
use super::{
    access, alignment, arithmetic, asm_operands, atomic, bfloat, byte_type, byval, cluster, contracts, convergent,
    data_layout, dynamic_shared, fast_math, initial_value, launch_bounds, lifetime, memmove, minimum, missing_math,
    nan_bits, narrow_flush, parameters, pointer_mask, properties, ptxas, selection, small_code, stack, symbols,
    thread_local, unreachable, variable_alignment, variadic, wide_integer, wide_operands,
};
use crate::rewriting::llvm::{LoadedModule, Value};
use crate::rewriting::passes::place;

pub struct Repair {
    /// The code of the repair's findings. It never changes.
    pub code: &'static str,
    pub summary: &'static str,
    /// The stages in which the repair runs. A repair that edits the PTX has none.
    pub stages: &'static [Stage],
    pub run: fn(&mut Job) -> Result<(), String>,
}

/// Every repair, in the order in which they run. A repair may emit operations that need a later one, but none that need
/// an earlier one.
pub const REPAIRS: &[Repair] = &[
    properties::REPAIR,
    byte_type::REPAIR,
    data_layout::REPAIR,
    dynamic_shared::REPAIR,
    lifetime::REPAIR,
    convergent::REPAIR,
    fast_math::REPAIR,
    contracts::REPAIR,
    thread_local::REPAIR,
    symbols::REPAIR,
    variable_alignment::REPAIR,
    initial_value::IMPOSSIBLE,
    initial_value::REPAIR,
    variadic::REPAIR,
    alignment::REPAIR,
    byval::REPAIR,
    stack::REPAIR,
    asm_operands::REPAIR,
    wide_operands::REPAIR,
    pointer_mask::REPAIR,
    atomic::IMPOSSIBLE,
    atomic::REPAIR,
    cluster::REPAIR,
    access::REPAIR,
    memmove::REPAIR,
    small_code::REPAIR,
    arithmetic::REPAIR,
    wide_integer::REPAIR,
    nan_bits::REPAIR,
    narrow_flush::REPAIR,
    bfloat::REPAIR,
    minimum::REPAIR,
    missing_math::REPAIR,
    parameters::REPAIR,
    selection::REPAIR,
    unreachable::REPAIR,
    launch_bounds::REPAIR,
    ptxas::PACKED_ADD,
    ptxas::CONDITION,
    ptxas::INTEGER,
    ptxas::FLOAT,
];

pub fn run(module: &mut LoadedModule, request: &Request) -> Result<Report, String> {
    let mut report = Report::default();
    let is_due =
        |repair: &&Repair| repair.stages.contains(&request.stage) && !request.off.iter().any(|off| off == repair.code);
    for repair in REPAIRS.iter().filter(is_due) {
        let mut job = Job::new(module, request, repair.code, &mut report);
        (repair.run)(&mut job)
            .and_then(|()| job.inline_helpers())
            .map_err(|why| format!("repair {} failed: {why}", repair.code))?;
    }
    match request.stage {
        Stage::Early => place::remember_functions(module, |instruction| {
            instruction.is_atomic() || missing_math::may_refuse(instruction)
        }),
        Stage::Library => {}
        Stage::Late => {
            place::forget_functions(module);
            let addresses =
                |function: Value| function.instructions().iter().filter(|it| it.indexed_type().is_some()).count();
            report.most_addresses = module.definitions().into_iter().map(addresses).max().unwrap_or(0);
        }
    }
    Ok(report)
}
