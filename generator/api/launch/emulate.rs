//! Runs a planned launch on the PTX machine.

use super::plan::{Arrays, Value};
use super::{Buffer, End, Launched, Mark, Plan, shape};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::execution::machine::{Byte, Fill, Memory, Object, PtxProgram, Settings, Stop, TensorMap};
use itertools::Itertools;

/// Each buffer starts at a multiple of this, so that no stray access lands in another.
const BUFFER_SPACING: u64 = 1 << 36;
/// With more buffers, the last would reach the addresses of the module's own symbols.
const MOST_BUFFERS: usize = 1024;
/// A launch that runs out of steps stops within this many of its limit.
const LONGEST_TURN: u64 = 64;
/// The limit on the size of all buffers together, in bytes.
const MOST_BYTES: usize = 256 << 20;

fn exact(bytes: &[u8]) -> impl Iterator<Item = Byte> {
    bytes.iter().copied().map(Byte::exact)
}

fn require_within_limits(plan: &Plan, arrays: &Arrays, max_steps: u64) -> Result<()> {
    let size: usize = arrays.buffers.values().chain(arrays.variables.values()).map(|it| it.bytes().len()).sum();
    if size > MOST_BYTES || arrays.buffers.len() > MOST_BUFFERS {
        let mebibytes = MOST_BYTES >> 20;
        return Err(Error::new(format!("the machine takes at most {MOST_BUFFERS} buffers, of {mebibytes} MiB in all")));
    }
    let threads = shape::volume(plan.geometry.blocks) * shape::volume(plan.geometry.threads);
    if threads > max_steps.into() {
        return Err(Error::new(format!(
            "{threads} threads cannot finish within the limit of {max_steps} instructions"
        )));
    }
    Ok(())
}

pub fn run(program: &PtxProgram, plan: &Plan, arrays: Arrays, max_steps: u64) -> Result<Launched> {
    require_within_limits(plan, &arrays, max_steps)?;
    let mut memory = program.device_memory();
    let addresses = (1..=arrays.buffers.len() as u64).map(|number| number * BUFFER_SPACING).collect_vec();
    for (buffer, &start) in arrays.buffers.values().zip(&addresses) {
        let (size, fill) = (buffer.bytes().len() as u64, Fill::Data(exact(buffer.bytes()).collect()));
        memory.allocate(Object { start, size, fill, is_read_only: false });
    }
    let address_of = |symbol: &String| {
        program.variables().iter().find(|it| it.name == *symbol).expect("the plan has found it").object.start
    };
    let resolved = |value: &Value| {
        let bytes = value.resolved(&addresses, TensorMap::encode).expect("the plan has checked each tensor map");
        exact(&bytes).collect_vec()
    };
    for (symbol, value) in &plan.variables {
        let supplied = memory.supply(address_of(symbol), &resolved(value));
        supplied.map_err(|_| Error::new(format!("the value of `{symbol}` is larger than the machine's memory")))?;
    }
    let arguments = plan.parameters.iter().map(resolved).collect_vec();
    let buffers = arrays.buffers.keys().cloned().zip(addresses.iter().copied()).collect();
    let settings = Settings { steps: max_steps, buffers, ..Settings::default() };
    let outcome = program.launch_with(&plan.symbol, &plan.geometry, &arguments, &mut memory, &settings);

    let end = match &outcome.end {
        Ok(_) => End::Finished,
        Err(Stop::Unsupported(why)) => End::Unsupported(why.clone()),
        Err(Stop::OverBudget) if outcome.steps.saturating_add(LONGEST_TURN) >= max_steps => {
            End::Stopped(format!("the kernel does not end within the limit of {max_steps} instructions"))
        }
        Err(Stop::OverBudget) => End::Unsupported("the kernel outgrows the machine's memory or stack".into()),
        Err(Stop::Fault(_) | Stop::Trap | Stop::Exit | Stop::Halted) => {
            End::Stopped("the kernel stopped at its last defect".into())
        }
    };
    let mut launched = Launched::new(end, outcome.printed, Default::default());
    (launched.defects, launched.steps) = (outcome.reports, outcome.steps);
    if let Ok(finished) = outcome.end {
        launched.was_contended = finished.was_contended;
        let starts = addresses.iter().copied().chain(plan.read_variables.iter().map(address_of));
        for ((name, buffer), start) in arrays.buffers.into_iter().chain(arrays.variables).zip(starts) {
            read_back(&memory, start, name, buffer, &mut launched);
        }
    }
    Ok(launched)
}

fn read_back(memory: &Memory, start: u64, name: String, mut buffer: Buffer, launched: &mut Launched) {
    let mut bytes = vec![Byte::default(); buffer.bytes.len()];
    memory.read(start, &mut bytes).expect("the object is allocated");
    buffer.bytes = bytes.iter().map(|byte| byte.bits).collect();
    let mark = |byte: &Byte| match (byte.undefined, byte.uncertain) {
        (0, 0) => Mark::Exact,
        (0, _) => Mark::Uncertain,
        _ => Mark::Undefined,
    };
    let elements = bytes.chunks(buffer.element().size());
    let marks = elements.map(|element| element.iter().map(mark).fold(Mark::Exact, Mark::max)).collect_vec();
    // This is no defect, since the padding of a struct may be copied.
    let undefined = marks.iter().filter(|mark| **mark == Mark::Undefined).count();
    if undefined > 0 {
        launched.notes.push(format!("`{name}` has undefined bits in {}", text::count(undefined, "element")));
    }
    if marks.iter().any(|mark| *mark != Mark::Exact) {
        launched.marks.insert(name.clone(), marks);
    }
    launched.buffers.insert(name, buffer);
}
