//! One pass over a bundle on the PTX machine, which runs either its PTX or its machine code.

use super::assembler::{Assembler, Assembly};
use super::bundle::{Buffer, Bundle, CompiledModule, Kernel, Launch, Role, Rule, TestCase, Want};
use super::judge::{self, Outputs};
use super::tensor_maps::PlacedMap;
use super::verdict::{Run, Verdict};
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::execution::machine::{self, Byte, Fill, Finished, Memory, Object, Outcome, ReportKind, Settings, Stop};
use rayon::prelude::*;
use serde_bytes::ByteBuf;
use std::time::Duration;

/// This rate turns a launch's time limit into a budget of steps, so that the verdict does not depend on the host.
const STEPS_PER_SECOND: u64 = 2_000_000;
/// Restated machine code may take this many times the steps of its PTX.
const RESTATEMENT_SLOWDOWN: u32 = 10;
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
    let settings = settings(limit, is_cross_check);
    let modules = bundle.modules.par_iter().flat_map_iter(|module| {
        let loaded = machine::PtxProgram::load(&module.ptx, |_| None);
        let run = |kernel: &Kernel| run(&loaded, &kernel.symbol, program_of(bundle, module, kernel)?, &settings, &[]);
        Vec::from_iter(module.kernels.iter().map(run).map(split).inspect(|_| bar.inc(1)))
    });
    modules.unzip()
}

/// Runs every kernel's machine code, as [`runs`] does its PTX for a cross-check. `in_ptx` has the bits that the PTX
/// leaves open. They stay open, since machine code takes an approximate reciprocal or root to be the nearest value, and
/// a guard does not pass its marks on.
pub fn runs_of_machine_code(
    bundle: &Bundle,
    (assembler, cubins): (&Assembler, &[Assembly]),
    limit: Duration,
    in_ptx: &[Unknown],
) -> Result<(Vec<Run>, Vec<Unknown>)> {
    let bar =
        progress::bar(format!("Emulating the machine code of {}", text::count(in_ptx.len(), "kernel")), in_ptx.len());
    let settings = settings(limit.saturating_mul(RESTATEMENT_SLOWDOWN), true);
    let mut rest = in_ptx;
    let shares = Vec::from_iter(bundle.modules.iter().filter_map(|module| rest.split_off(..module.kernels.len())));
    let module = |(module, cubin, in_ptx): (&CompiledModule, &Assembly, &[Unknown])| {
        let loaded = assembler.restate(module, cubin)?.map(|code| code.load());
        let run = |(kernel, in_ptx): (&Kernel, &Unknown)| {
            let loaded = loaded.as_ref().map_err(Verdict::clone)?;
            let (outputs, mut unknown) =
                run(loaded, &kernel.symbol, program_of(bundle, module, kernel)?, &settings, in_ptx)?;
            let masks = unknown.iter_mut().flatten().flatten().zip(in_ptx.iter().flatten().flatten());
            masks.for_each(|(own, open)| *own |= open);
            Ok((outputs, unknown))
        };
        Ok(Vec::from_iter(module.kernels.iter().zip(in_ptx).map(run).map(split).inspect(|_| bar.inc(1))))
    };
    let modules: Vec<_> = (&bundle.modules, cubins, shares).into_par_iter().map(module).collect::<Result<_>>()?;
    Ok(modules.into_iter().flatten().unzip())
}

/// The kernel's test, unless a GPU of the module's target has too little shared memory for it.
fn program_of<'a>(bundle: &'a Bundle, module: &CompiledModule, kernel: &Kernel) -> Result<&'a TestCase, Verdict> {
    let program = &bundle.programs[kernel.program];
    program.shortage_on(module.sm).map_or(Ok(program), |why| Err(Verdict::Skipped(why)))
}

fn settings(limit: Duration, is_cross_check: bool) -> Settings {
    let steps = limit.as_secs().saturating_mul(STEPS_PER_SECOND);
    Settings { steps, sanitizes: !is_cross_check, lockstep: !is_cross_check, ..Settings::default() }
}

fn split(run: Result<(Vec<Outputs>, Unknown), Verdict>) -> (Run, Unknown) {
    match run {
        Ok((outputs, unknown)) => (Ok(outputs), unknown),
        Err(verdict) => (Err(verdict), Vec::new()),
    }
}

/// Runs one kernel with the sanitizers, as a current GPU would run it, and judges what it wrote.
pub fn verdict(ptx: &str, symbol: &str, program: &TestCase) -> Verdict {
    let settings = Settings { steps: STEPS_PER_SECOND, lockstep: false, ..Settings::default() };
    match run(&machine::PtxProgram::load(ptx, |_| None), symbol, program, &settings, &[]) {
        Ok((outputs, _)) => {
            let mut launches = program.launches.iter().zip(&outputs);
            let mismatch = launches.find_map(|(launch, outputs)| judge::mismatch(program, launch, outputs, None));
            mismatch.map_or(Verdict::Passed, Verdict::Failed)
        }
        Err(verdict) => verdict,
    }
}

/// Runs each launch of a kernel. `in_ptx` is empty unless the kernel is machine code whose PTX has run.
fn run(
    loaded: &machine::PtxProgram,
    symbol: &str,
    program: &TestCase,
    settings: &Settings,
    in_ptx: &[Outputs],
) -> Result<(Vec<Outputs>, Unknown), Verdict> {
    let mut memory = loaded.device_memory();
    let launch = |(index, launch): (usize, &Launch)| {
        let place = |(buffer, start)| argument(buffer, start, &mut memory);
        let arguments = Vec::from_iter(buffers(launch).map(place));
        let maps = program.placed_maps(launch);
        for map in &maps {
            let encoded = map.at(buffer_address(map.tensor)).encode();
            overwrite(map, &encoded.map_err(|why| Verdict::Failed(format!("its tensor map {why}")))?, &mut memory);
        }
        let named = buffers(launch).map(|(buffer, start)| (buffer.name.clone(), start));
        let settings = Settings { buffers: named.collect(), ..settings.clone() };
        let Outcome { end, reports, .. } =
            loaded.launch_with(symbol, &launch.geometry, &arguments, &mut memory, &settings);
        maps.iter().for_each(|map| overwrite(map, &launch.buffers[map.buffer].before[map.bytes.clone()], &mut memory));
        if let Some(report) = reports.iter().find(|report| report.kind != ReportKind::Trap) {
            return Err(Verdict::Failed(format!("{}: {report}", report.kind)));
        }
        match end {
            Ok(_) if program.traps => Err(Verdict::untrapped()),
            Ok(finished) => collect(program, launch, finished, &mut memory, in_ptx.get(index)),
            Err(Stop::Trap) if program.traps => Err(Verdict::Passed),
            Err(Stop::Unsupported(why)) => Err(Verdict::Skipped(why)),
            Err(Stop::Fault(what)) => {
                Err(Verdict::Failed(format!("the {} {what}", if in_ptx.is_empty() { "PTX" } else { "machine code" })))
            }
            Err(Stop::OverBudget) => {
                Err(Verdict::Failed(format!("it hangs or outgrows its memory: no end within {} steps", settings.steps)))
            }
            Err(Stop::Trap | Stop::Exit | Stop::Halted) => Err(Verdict::Failed("it traps".into())),
        }
    };
    program.launches.iter().enumerate().map(launch).collect()
}

/// The launch's buffers, each with its device address.
fn buffers(launch: &Launch) -> impl Iterator<Item = (&Buffer, u64)> {
    launch.buffers.iter().zip((0..).map(buffer_address))
}

fn buffer_address(position: usize) -> u64 {
    (position as u64 + 1) * BUFFER_SPACING
}

/// Puts bytes in the place of a tensor map.
fn overwrite(map: &PlacedMap, bytes: &[u8], memory: &mut Memory) {
    let bytes = Vec::from_iter(bytes.iter().copied().map(Byte::exact));
    memory.supply(buffer_address(map.buffer) + map.bytes.start as u64, &bytes).expect("the buffer is allocated");
}

fn argument(buffer: &Buffer, start: u64, memory: &mut Memory) -> Vec<Byte> {
    let bytes = buffer.before.iter().copied().map(Byte::exact);
    if buffer.role == Role::Value {
        return bytes.collect();
    }
    memory.allocate(Object { start, size: bytes.len() as u64, fill: Fill::Data(bytes.collect()), is_read_only: false });
    start.to_le_bytes().map(Byte::exact).into()
}

/// Reads back and frees the buffers. An expected value that rests on undefined bits fails, even if it is right. So
/// does machine code that leaves a bit undefined to which its PTX gives a value.
fn collect(
    program: &TestCase,
    launch: &Launch,
    finished: Finished,
    memory: &mut Memory,
    in_ptx: Option<&Outputs>,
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
            if let Some(open) = in_ptx.map(|masks| &masks[outputs.len()])
                && let Some(at) = bytes.iter().zip(open.iter()).position(|(byte, open)| byte.undefined & !open != 0)
            {
                let describe = |name| format!("{name} has a value in the PTX, and is undefined in the machine code");
                return Err(Verdict::Failed(judge::locate(
                    launch,
                    buffer,
                    at / buffer.format.bytes(),
                    false,
                    describe,
                )));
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
