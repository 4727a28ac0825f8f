//! One pass over a bundle on the PTX machine.

use super::bundle::{Buffer, Bundle, Kernel, Launch, Role, Rule, TestCase, Want};
use super::judge::{self, Outputs};
use super::verdict::{Run, Verdict};
use crate::base::{progress, text};
use crate::execution::machine::{self, Byte, Fill, Finished, Memory, Object, Outcome, ReportKind, Settings, Stop};
use rayon::prelude::*;
use serde_bytes::ByteBuf;
use std::time::Duration;

/// This rate turns a launch's time limit into a budget of steps, so that the verdict does not depend on the host.
const STEPS_PER_SECOND: u64 = 2_000_000;
/// Each buffer starts at a multiple of this, far from any other.
const BUFFER_SPACING: u64 = 1 << 36;

/// For each launch of a kernel, masks of the bits in its outputs that a GPU need not match.
pub type Unknown = Vec<Outputs>;

/// Runs every kernel on the machine. Both lists have one entry for each kernel, in the bundle's order.
///
/// A cross-check needs the results that a current GPU gives, so it runs without sanitizers and without lockstep.
pub fn runs(bundle: &Bundle, limit: Duration, is_cross_check: bool) -> (Vec<Run>, Vec<Unknown>) {
    let total = bundle.kernels().count();
    let bar = progress::bar(format!("Emulating {}", text::count(total, "kernel")), total);
    let steps = limit.as_secs().saturating_mul(STEPS_PER_SECOND);
    let settings = Settings { steps, sanitizes: !is_cross_check, lockstep: !is_cross_check, ..Settings::default() };
    let modules = bundle.modules.par_iter().flat_map_iter(|module| {
        let loaded = machine::PtxProgram::load(&module.ptx, |_| None);
        let run = |kernel: &Kernel| match run(&loaded, &kernel.symbol, &bundle.programs[kernel.program], &settings) {
            Ok((outputs, unknown)) => (Ok(outputs), unknown),
            Err(verdict) => (Err(verdict), Vec::new()),
        };
        Vec::from_iter(module.kernels.iter().map(run).inspect(|_| bar.inc(1)))
    });
    modules.unzip()
}

/// Runs one kernel with the sanitizers, as a current GPU would run it, and judges what it wrote.
pub fn verdict(ptx: &str, symbol: &str, program: &TestCase) -> Verdict {
    let settings = Settings { steps: STEPS_PER_SECOND, lockstep: false, ..Settings::default() };
    match run(&machine::PtxProgram::load(ptx, |_| None), symbol, program, &settings) {
        Ok((outputs, _)) => {
            let mut launches = program.launches.iter().zip(&outputs);
            let mismatch = launches.find_map(|(launch, outputs)| judge::mismatch(program, launch, outputs, None));
            mismatch.map_or(Verdict::Passed, Verdict::Failed)
        }
        Err(verdict) => verdict,
    }
}

fn run(
    loaded: &machine::PtxProgram,
    symbol: &str,
    program: &TestCase,
    settings: &Settings,
) -> Result<(Vec<Outputs>, Unknown), Verdict> {
    let mut memory = loaded.device_memory();
    let launch = |launch: &Launch| {
        let place = |(buffer, start)| argument(buffer, start, &mut memory);
        let arguments = Vec::from_iter(buffers(launch).map(place));
        let named = buffers(launch).map(|(buffer, start)| (buffer.name.clone(), start));
        let settings = Settings { buffers: named.collect(), ..settings.clone() };
        let Outcome { end, reports, .. } =
            loaded.launch_with(symbol, &launch.geometry, &arguments, &mut memory, &settings);
        if let Some(report) = reports.iter().find(|report| report.kind != ReportKind::Trap) {
            return Err(Verdict::Failed(format!("{}: {report}", report.kind)));
        }
        match end {
            Ok(_) if program.traps => Err(Verdict::untrapped()),
            Ok(finished) => collect(program, launch, finished, &mut memory),
            Err(Stop::Trap) if program.traps => Err(Verdict::Passed),
            Err(Stop::Unsupported(why)) => Err(Verdict::Skipped(why)),
            Err(Stop::Fault(what)) => Err(Verdict::Failed(format!("the PTX {what}"))),
            Err(Stop::OverBudget) => {
                Err(Verdict::Failed(format!("it hangs or outgrows its memory: no end within {} steps", settings.steps)))
            }
            Err(Stop::Trap | Stop::Exit | Stop::Halted) => Err(Verdict::Failed("it traps".into())),
        }
    };
    program.launches.iter().map(launch).collect()
}

/// The launch's buffers, each with its device address.
fn buffers(launch: &Launch) -> impl Iterator<Item = (&Buffer, u64)> {
    launch.buffers.iter().zip((1..).map(|index| index * BUFFER_SPACING))
}

fn argument(buffer: &Buffer, start: u64, memory: &mut Memory) -> Vec<Byte> {
    let bytes = buffer.before.iter().copied().map(Byte::exact);
    if buffer.role == Role::Value {
        return bytes.collect();
    }
    memory.allocate(Object { start, size: bytes.len() as u64, fill: Fill::Data(bytes.collect()), is_read_only: false });
    start.to_le_bytes().map(Byte::exact).into()
}

/// Reads back and frees the buffers. An expected value that rests on undefined bits fails, even if it is right.
fn collect(
    program: &TestCase,
    launch: &Launch,
    finished: Finished,
    memory: &mut Memory,
) -> Result<(Outputs, Outputs), Verdict> {
    let (mut outputs, mut unknown) = (Outputs::new(), Outputs::new());
    for (buffer, start) in buffers(launch) {
        if buffer.is_output() {
            let mut bytes = vec![Byte::default(); buffer.before.len()];
            memory.read(start, &mut bytes).expect("the buffer is allocated");
            let is_unspecified = |(index, number): &(usize, &[Byte])| {
                number.iter().any(|byte| byte.undefined != 0) && buffer.want(*index) != Want::Loosely(Rule::Any)
            };
            if let Some((index, _)) = bytes.chunks(buffer.format.bytes()).enumerate().find(is_unspecified) {
                let describe = |name| format!("{name} rests on bits that the ISA leaves unspecified");
                return Err(Verdict::Failed(judge::locate(launch, buffer, index, false, describe)));
            }
            // Under contention, the order of threads decides all that the test's rows leave open.
            for (index, number) in bytes.chunks_mut(buffer.format.bytes()).enumerate() {
                let is_open = || {
                    program.unordered && buffer.role == Role::Result || matches!(buffer.want(index), Want::Loosely(_))
                };
                if finished.was_contended && is_open() {
                    number.iter_mut().for_each(|byte| byte.uncertain = u8::MAX);
                }
            }
            let part = |part: fn(&Byte) -> u8| ByteBuf::from(Vec::from_iter(bytes.iter().map(part)));
            outputs.push(part(|byte| byte.bits));
            unknown.push(part(|byte| byte.undefined | byte.uncertain));
        }
        memory.free(start);
    }
    Ok((outputs, unknown))
}
