//! Puts a difference into words: the input, and what each side made of it.

use super::Miscompilation;
use super::comparison::{Difference, byte_at};
use super::events::{Draw, Event, Opaque, Source};
use super::input::Input;
use super::regions;
use super::run::{Actual, Entry, Expected};
use super::strength::qualifiers;
use crate::base::finding::{Counterexample, Place};
use crate::execution::eval::{Integer, Location, Number, Site, Stop, space_of};
use crate::execution::machine::{self, Access, Byte, Memory, Space, Word};
use crate::languages::ir::{FloatType, Op, Type};
use itertools::Itertools;

/// How far from a made-up pointer an address is still named after it. A 32-bit index reaches that far.
const REACH: u64 = 1 << 36;

/// The most values of an input that a counterexample keeps.
const INPUT_LIMIT: usize = 256;

pub fn offset_from(base: &str, offset: i64) -> String {
    if offset == 0 { format!("[{base}]") } else { format!("[{base}{offset:+}]") }
}

/// Prints a scalar with its type, as in `i32 -1 (0xffffffff)` or `float 1.5 (0x3fc00000)`.
fn scalar(ty: &Type, bits: &Integer) -> String {
    match ty {
        Type::Float(format) if format.bits() <= 64 => {
            let value = Number { format: *format, bits: bits.word() }.value();
            let value = if *format == FloatType::Double { format!("{value:?}") } else { format!("{:?}", value as f32) };
            format!("{ty} {value} ({bits:#x})")
        }
        Type::Int(_) if *bits < 10.into() => format!("{ty} {bits}"),
        Type::Int(width) => format!("{ty} {} ({bits:#x})", bits.signed(*width)),
        _ => format!("{ty} {bits:#x}"),
    }
}

pub fn bytes(ty: &Type, bytes: &[Byte]) -> String {
    if bytes.iter().all(|byte| byte.undefined == 0xff) {
        return "an undefined value".to_owned();
    }
    let width = ty.bits().map_or(64, |bits| bits as u32);
    let bits = bytes.iter().rev().fold(Integer::ZERO, |high, byte| high << 8 | Integer::from(byte.bits));
    let is_partial = bytes.iter().take(width as usize / 8).any(|byte| byte.undefined != 0);
    format!("{}{}", scalar(ty, &bits.unsigned(width)), if is_partial { ", in part undefined" } else { "" })
}

/// Names addresses after the parameters, the variables and the pointers in memory that lead to them.
struct Namer<'a> {
    entry: &'a Entry<'a>,
    draws: &'a [Draw],
}

impl Namer<'_> {
    /// Names the memory at an address, as in `[%in+4]`.
    fn cell(&self, address: u64) -> String {
        if let Some((index, offset)) = regions::in_parameter(address) {
            let body = self.entry.pair.reference.body(self.entry.index).ok();
            let name = format!("%{}", body.map_or("", |body| &body.locals[index].name));
            let parameter = &self.entry.function.parameters[index];
            let is_whole = parameter.ty.member_count().is_none() && !parameter.attributes.has("byval");
            return if is_whole { name } else { format!("byte {offset} of {name}") };
        } else if let Some((variable, offset)) = self.entry.pair.variables.at(address) {
            return offset_from(&format!("@{}", variable.name), offset as i64);
        }
        // Only an earlier pointer can have led here.
        let earlier = &self.draws[..self.draws.iter().position(|draw| draw.key == address).unwrap_or(self.draws.len())];
        let targets = earlier.iter().enumerate().filter_map(|(index, draw)| {
            let window = space_of(&draw.ty).ok()?.map_or(0, Space::window);
            Some((index, draw.bits.word() + window)).filter(|(_, target)| target.abs_diff(address) < REACH)
        });
        match targets.min_by_key(|(_, target)| target.abs_diff(address)) {
            Some((index, target)) => {
                let pointer = Namer { draws: &earlier[..=index], ..*self }.cell(earlier[index].key);
                offset_from(&pointer, address.wrapping_sub(target) as i64)
            }
            None => format!("[{address:#x}]"),
        }
    }

    /// Lists the input's values, with the zeros last. A pointer is left out unless it is null, poorly aligned or
    /// overlapping.
    fn input(&self, input: &Input, expected: &Expected) -> Vec<String> {
        let untyped = expected.untyped.iter().map(|address| Draw {
            key: *address,
            source: Source::Memory(8),
            ty: Type::Int(64),
            bits: input.word(*address).into(),
        });
        let draws = self.draws.iter().cloned().unique_by(|draw| draw.key).chain(untyped);
        let overlaps = |draw: &Draw| expected.trace.overlapping.contains(&draw.key);
        let draws = draws.filter(|draw| {
            let is_usual = !draw.bits.is_zero() && draw.bits.word().is_multiple_of(256) && !overlaps(draw);
            !matches!(draw.ty, Type::Pointer(_)) || !is_usual
        });
        let line = |draw: Draw| match &draw.source {
            Source::Memory(_) if overlaps(&draw) => {
                let earlier = self.draws.iter().take_while(|other| other.key != draw.key).count();
                let window = space_of(&draw.ty).ok().flatten().map_or(0, Space::window);
                let target = Namer { draws: &self.draws[..earlier], ..*self }.cell(draw.bits.word() + window);
                format!("{} points to {target}", self.cell(draw.key))
            }
            Source::Memory(_) => format!("{} = {}", self.cell(draw.key), scalar(&draw.ty, &draw.bits)),
            Source::Register(name) => format!("%{name} = {}", draw.bits),
            Source::Result(name) => format!("`{name}` gives {:#x}", draw.bits),
        };
        draws.sorted_by_key(|draw| draw.bits.is_zero()).take(INPUT_LIMIT).map(line).collect()
    }

    fn event(&self, event: &Event) -> String {
        match event {
            Event::Instruction(instruction) => {
                let Opaque { name, operands, .. } = &**instruction;
                let operand =
                    |word: &Word| if word.undefined == u64::MAX { "_".to_owned() } else { format!("{:#x}", word.bits) };
                format!("`{}`", format!("{name} {}", operands.iter().map(operand).join(", ")).trim_end())
            }
            Event::Access(access) => {
                let what = match access.kind {
                    Access::Load => "a volatile or atomic load of",
                    Access::Store => "a volatile or atomic store to",
                    Access::Update => "an atomic update of",
                };
                format!("{what} {}{}", self.cell(access.address), qualifiers(access.consistency))
            }
            Event::Fence(consistency) => format!("a fence{}", qualifiers(*consistency)),
        }
    }
}

impl Entry<'_> {
    pub fn miscompilation(
        &self,
        symptom: &str,
        at: Option<Location>,
        counterexample: Counterexample,
    ) -> Miscompilation {
        let line = at.and_then(|at| self.pair.reference.place(at).line);
        let place = Place { line, ..Place::function(&self.function.name) };
        Miscompilation {
            global: self.function.name.to_string(),
            round: 0,
            is_of_block: false,
            is_about_threads: false,
            reserve: 0,
            symptom: symptom.to_owned(),
            place,
            counterexample,
        }
    }

    /// Describes a difference as a miscompilation. `expected` must have a log.
    pub fn describe(
        &self,
        input: &Input,
        expected: &Expected,
        actual: &Actual,
        difference: &Difference,
    ) -> Miscompilation {
        let (namer, log) = (Namer { entry: self, draws: &expected.trace.draws }, expected.log.as_ref());
        let layout = &self.pair.reference.layout;
        let (symptom, at, subject, ours, theirs) = match *difference {
            Difference::End => {
                let symptom = match actual.end {
                    Err(machine::Stop::Fault(_)) => "faults",
                    _ => "ends in another way than the IR",
                };
                (symptom, None, "the thread".to_owned(), ir_end(expected), ptx_end(actual))
            }
            Difference::Event(index) => {
                let wanted = expected.trace.events.get(index);
                let ours = wanted.map_or("no more".to_owned(), |(event, _)| namer.event(event));
                let instead = actual.too_weak.as_ref().or(actual.stray.as_ref());
                let theirs = instead.map_or("no more".to_owned(), |event| namer.event(event));
                let symptom = match actual.too_weak {
                    Some(_) => "weakens the ordering or the scope of an operation that other threads can see",
                    None => "drops, adds, changes or moves an operation that other threads can see",
                };
                (symptom, wanted.map(|(_, at)| *at), format!("event {}", index + 1), ours, theirs)
            }
            Difference::Result(offset) => {
                let is_extended = offset as u64 >= layout.store_size(&self.function.result);
                let (ty, first) =
                    layout.scalar_at(if is_extended { &Type::Int(32) } else { &self.function.result }, offset as u64);
                let show = |result: &[Byte]| {
                    bytes(
                        &ty,
                        &Vec::from_iter(
                            result.iter().copied().skip(first as usize).take(layout.store_size(&ty) as usize),
                        ),
                    )
                };
                let subject = if first == 0 { "the result".to_owned() } else { format!("byte {first} of the result") };
                let (ours, theirs) = (
                    show(expected.end.as_deref().unwrap_or_default()),
                    show(actual.end.as_deref().unwrap_or_default()),
                );
                ("returns another value than the IR", log.and_then(|log| log.last_return), subject, ours, theirs)
            }
            Difference::Memory(address) => {
                let writer = log.and_then(|log| log.last_writer(address));
                let (ty, first) = self.stored_scalar(expected, address);
                let show = |memory: &Memory| {
                    bytes(&ty, &Vec::from_iter((first..first + layout.store_size(&ty)).map(|at| byte_at(memory, at))))
                };
                (
                    "leaves another value in memory than the IR",
                    writer,
                    namer.cell(first),
                    show(&expected.memory),
                    show(&actual.memory),
                )
            }
        };
        let counterexample =
            Counterexample { input: namer.input(input, expected), subject, expected: ours, actual: theirs };
        let is_about_threads = matches!(difference, Difference::Event(_));
        Miscompilation { is_about_threads, ..self.miscompilation(symptom, at, counterexample) }
    }

    pub fn describe_input(&self, input: &Input, expected: &Expected) -> Vec<String> {
        Namer { entry: self, draws: &expected.trace.draws }.input(input, expected)
    }

    pub fn describe_sunk(&self, input: &Input, expected: &Expected, name: &str, site: Site) -> Miscompilation {
        let counterexample = Counterexample {
            input: self.describe_input(input, expected),
            subject: format!("`{name}`"),
            expected: "executed".to_owned(),
            actual: "skipped, although other inputs execute it".to_owned(),
        };
        let symptom = "moves a warp-wide instruction into a branch";
        Miscompilation { is_about_threads: true, ..self.miscompilation(symptom, Some(site.location), counterexample) }
    }

    /// The type and the address of the scalar that the IR last stored over that byte, or else of the byte alone.
    fn stored_scalar(&self, expected: &Expected, address: u64) -> (Type, u64) {
        let (program, writer) = (self.pair.reference, |address| expected.log.as_ref()?.last_writer(address));
        let stored = match writer(address).and_then(|at| program.instruction(at)).map(|instruction| &instruction.op) {
            Some(Op::Store { value, .. } | Op::AtomicRmw { value, .. } | Op::CmpXchg { new: value, .. }) => &value.ty,
            _ => return (Type::Int(8), address),
        };
        let run = (1..).take_while(|back| writer(address - back) == writer(address)).count() as u64;
        let offset = run % program.layout.store_size(stored).max(1);
        let (ty, first) = program.layout.scalar_at(stored, offset);
        (ty, address - offset + first)
    }
}

fn ir_end(expected: &Expected) -> String {
    match expected.end {
        Ok(_) => "returns",
        Err(Stop::Exit) => "exits",
        Err(Stop::Trap) => "traps",
        Err(_) => "calls a function that does not return",
    }
    .to_owned()
}

fn ptx_end(actual: &Actual) -> String {
    match &actual.end {
        Ok(_) => "returns",
        Err(machine::Stop::Exit) => "exits",
        Err(machine::Stop::Trap) => "traps",
        Err(machine::Stop::Fault(fault)) => fault,
        Err(machine::Stop::OverBudget) => "is still running after a thousand times the steps of the PTX",
        Err(_) => "calls a function that does not return",
    }
    .to_owned()
}
