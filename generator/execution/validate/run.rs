//! Runs one function on one input: first its IR, which settles the input, and then its PTX.

use super::assembled::{Assembled, AssembledKernel};
use super::events::{Draw, Event, Opaque, Recorder, Replayer, Source, Trace, UntypedReads};
use super::geometry::{Geometry, LaunchBounds};
use super::input::Input;
use super::regions;
use super::variables::{Layout, Variables};
use crate::execution::eval::{self, AccessLog, Location, Promises, RuntimeValue, Scalar, Stop, Thread};
use crate::execution::machine::{self, Byte, Memory, Signature, Word};
use crate::languages::Sm;
use crate::languages::ir::{Attributes, Function, Type};
use rustc_hash::FxHashSet;
use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The bytes of memory that a run may touch for each step that it may take, beyond a first megabyte.
const BYTES_PER_STEP: u64 = 64;
const MOST_BYTES: u64 = 64 << 20;

/// Beyond a short run, only one step in this many may miss the evaluator's fast path, which bounds a long run's time.
const COST_OF_SLOW_STEP: u64 = 4;
const SHORT_RUN: u64 = 1_000_000;

/// A limit that leaves room for another run about as long, however slow its steps are.
pub fn limit_to_repeat(steps: u64) -> u64 {
    steps * if 2 * steps < SHORT_RUN { 2 } else { 2 * COST_OF_SLOW_STEP } + 1
}

/// A module before and after it was compiled.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub reference: &'a eval::IrProgram<'a>,
    pub compiled: &'a machine::PtxProgram,
    pub variables: &'a Variables<'a>,
    /// The PTX's target, if its header names one.
    pub sm: Option<Sm>,
    /// The PTX's machine code, if that is what is being judged.
    pub assembled: Option<&'a Assembled<'a>>,
}

impl<'a> Pair<'a> {
    /// The function's name and signature in the PTX.
    pub fn signature(self, function: usize) -> Option<(&'a str, &'a Signature)> {
        let name = self.variables.names.in_ptx(&self.reference.module.functions[function].name)?;
        Some((name, self.compiled.signature(name)?))
    }
}

/// A kernel or an exported function.
pub struct Entry<'a> {
    pub pair: Pair<'a>,
    pub index: usize,
    pub function: &'a Function,
    pub signature: &'a Signature,
    pub name: &'a str,
    pub bounds: LaunchBounds,
    pub machine_code: Option<AssembledKernel<'a>>,
    constructors: &'a [usize],
    compiled_objects: OnceCell<Rc<machine::Objects>>,
}

pub struct Expected {
    /// The bytes of the result, or the reason why the run stopped.
    pub end: Result<Vec<Byte>, Stop>,
    pub stopped_at: Option<Location>,
    pub memory: Memory,
    pub trace: Trace,
    /// The addresses of the input's words that the run read with no type.
    pub untyped: Vec<u64>,
    pub steps: u64,
    /// The number of steps, or more if most of them were slow.
    pub cost: u64,
    /// Whether the run stopped only for lack of steps.
    pub is_cut_short: bool,
    pub log: Option<AccessLog>,
}

impl Expected {
    /// Whether the run has read more of its input than its pointer parameters.
    pub fn reads_data(&self) -> bool {
        let is_pointer_parameter =
            |draw: &Draw| matches!(draw.ty, Type::Pointer(_)) && regions::in_parameter(draw.key).is_some();
        !self.untyped.is_empty() || !self.trace.draws.iter().all(is_pointer_parameter)
    }
}

pub struct Actual {
    pub end: Result<Vec<Byte>, machine::Stop>,
    pub memory: Memory,
    /// The number of the IR's events that the PTX repeated.
    pub events: usize,
    pub stray: Option<Event>,
    pub too_weak: Option<Event>,
    pub inexact_events: BTreeMap<usize, Opaque>,
    pub collectives: FxHashSet<u64>,
    pub has_guessed: bool,
    pub steps: u64,
}

impl Actual {
    /// A run that returned nothing, and of which only the memory is known.
    pub fn returning(memory: Memory) -> Self {
        let (events, stray, too_weak, inexact_events, collectives, has_guessed, steps) = Default::default();
        Self { end: Ok(Vec::new()), memory, events, stray, too_weak, inexact_events, collectives, has_guessed, steps }
    }
}

/// Whether all LLVMs pass the type alike. They differ on a vector whose lanes are not whole bytes, so such an argument
/// is all zeros, and such a result is not compared.
fn has_fixed_layout(ty: &Type) -> bool {
    match ty {
        Type::Vector(_, lane) => lane.bits().is_none_or(|bits| bits >= 8 && bits.is_power_of_two()),
        Type::Array(_, element) => has_fixed_layout(element),
        Type::Struct(body) => body.fields.iter().all(has_fixed_layout),
        _ => true,
    }
}

/// Extends a narrow integer to its 32-bit parameter or result, if it has `signext` or `zeroext`.
fn extended(ty: &Type, attributes: &Attributes, value: &Scalar) -> Option<Scalar> {
    let Type::Int(width @ ..32) = ty else { return None };
    let is_signed = attributes.has("signext");
    (is_signed || attributes.has("zeroext")).then(|| value.map(|bits| bits.read_as(is_signed, *width).unsigned(32)))
}

impl<'a> Entry<'a> {
    /// Prepares a function for running. The error says why it cannot be run.
    pub fn new(pair: Pair<'a>, index: usize, bounds: LaunchBounds, constructors: &'a [usize]) -> Result<Self, String> {
        let function = &pair.reference.module.functions[index];
        let (name, signature) = pair.signature(index).ok_or("the PTX has no function of that name")?;
        if function.variadic {
            return Err("it is variadic, so it runs only when another function calls it".to_owned());
        } else if signature.parameters.len() != function.parameters.len() {
            return Err("the PTX gives it another number of parameters".to_owned());
        } else if let Some(problem) = &pair.variables.problem {
            return Err(format!("the machine cannot read the initial value of {problem}"));
        }
        let (bounds, compiled_objects) = (bounds.with_attributes(function), OnceCell::new());
        let machine_code = pair.assembled.map(|assembled| assembled.kernel(name)).transpose()?;
        Ok(Self { pair, index, function, signature, name, bounds, machine_code, constructors, compiled_objects })
    }

    /// Whether the result has a fixed layout. If it has none it is left out, and the function never counts as tested.
    pub fn has_comparable_result(&self) -> bool {
        has_fixed_layout(&self.function.result)
    }

    pub fn memory(objects: &Rc<machine::Objects>, input: &Input, steps: u64, reads: Option<UntypedReads>) -> Memory {
        let (input, last) = (input.clone(), Cell::new((1, 0)));
        let word = move |address: u64| {
            // Memory asks for the word once for each of its bytes, so the last word is cached.
            if last.get().0 != address {
                last.set((address, input.word(address)));
                reads.iter().for_each(|reads| _ = reads.borrow_mut().insert(address));
            }
            last.get().1
        };
        Memory::new(objects.clone(), (1 << 20) + steps.saturating_mul(BYTES_PER_STEP).min(MOST_BYTES), Rc::new(word))
    }

    pub fn recorder<'r>(&'r self, input: &'r Input, untyped: UntypedReads) -> Recorder<'r> {
        let mut recorder = Recorder {
            geometry: Geometry { input, bounds: self.bounds },
            function: self.function,
            variables: self.pair.variables,
            untyped,
            trace: Trace::default(),
            site: Default::default(),
            buffer_size: 0,
            is_lone_lane: self.machine_code.is_some(),
        };
        // The caller may discard what was stored behind a `dead_on_return` parameter.
        recorder.trace.has_guessed = self.function.parameters.iter().any(|it| it.attributes.has("dead_on_return"));
        recorder
    }

    /// The shape of the block in which the function runs too, if it can.
    pub fn block_shape(&self, wanted: u64) -> Option<[u32; 3]> {
        if self.constructors.is_empty() { self.bounds.block_shape(wanted) } else { None }
    }

    pub fn run_ir(&self, input: &Input, layout: &Layout, limit: u64, is_logged: bool) -> Expected {
        let untyped = UntypedReads::default();
        let mut memory = Self::memory(&layout.objects, input, limit, Some(untyped.clone()));
        let mut recorder = self.recorder(input, untyped.clone());
        let mut thread = Thread::new(self.pair.reference, &layout.placement, &mut memory, &mut recorder, limit);
        // Logging turns off the fast path, so every step is slow. The run is already known to end, so it gets the whole
        // limit.
        let slow_limit = if is_logged { limit } else { (limit / COST_OF_SLOW_STEP).max(limit.min(SHORT_RUN)) };
        thread.slow_steps = slow_limit;
        if let Some(seed) = input.jitter {
            thread.set_jitter(seed);
        }
        thread.log = is_logged.then(AccessLog::default);
        let end = self.call(&mut thread);
        let (steps, slow_steps) = (limit - thread.steps, slow_limit - thread.slow_steps);
        let (cost, stopped_at, log) =
            (steps.max(slow_steps * COST_OF_SLOW_STEP).min(limit), thread.stopped_at, thread.log);
        let is_spent = steps == limit || slow_steps == slow_limit;
        let (is_cut_short, untyped) = (end == Err(Stop::OverBudget) && is_spent, Vec::from_iter(untyped.take()));
        Expected { end, stopped_at, memory, trace: recorder.trace, untyped, steps, cost, is_cut_short, log }
    }

    pub fn make_up_arguments(&self, thread: &mut Thread) -> Result<Vec<RuntimeValue>, Stop> {
        let mut arguments = Vec::new();
        for (index, parameter) in self.function.parameters.iter().enumerate() {
            let address = regions::parameter(index);
            if let Some(pointer) = thread.program.as_pointer(self.index, index) {
                thread.make_up(address, pointer, &Promises::default())?;
            }
            arguments.push(match parameter.attributes.ty("byval") {
                Some(ty) => {
                    thread.program.size_of_value(ty)?;
                    thread.make_up(address, ty, &Promises::default())?;
                    RuntimeValue::from(Scalar::exact(address))
                }
                None if !has_fixed_layout(&parameter.ty) => {
                    let zeros = vec![Byte::default(); thread.program.size_of_value(&parameter.ty)?];
                    thread.program.layout.decode(&parameter.ty, &zeros)
                }
                None => thread.load(address, &parameter.ty, &Promises::of_attributes(&parameter.attributes))?,
            });
        }
        Ok(arguments)
    }

    fn call(&self, thread: &mut Thread) -> Result<Vec<Byte>, Stop> {
        let arguments = self.make_up_arguments(thread)?;
        for constructor in self.constructors {
            thread.run(*constructor, Vec::new())?;
        }
        let (result, ty) = (thread.run(self.index, arguments)?, &self.function.result);
        let layout = &thread.program.layout;
        Ok(match extended(ty, &self.function.result_attributes, result.scalar()) {
            Some(wide) => layout.encode(&Type::Int(32), &wide.into()).into_vec(),
            None if has_fixed_layout(ty) => layout.encode(ty, &result).into_vec(),
            None => Vec::new(),
        })
    }

    /// The memory and the arguments that give the PTX the input which the IR's run has settled.
    pub fn ptx_input(
        &self,
        objects: &Rc<machine::Objects>,
        input: &Input,
        expected: &Expected,
        limit: u64,
    ) -> (Memory, Vec<Vec<Byte>>) {
        let layout = &self.pair.reference.layout;
        let mut memory = Self::memory(objects, input, limit, None);
        for draw in &expected.trace.draws {
            if let Source::Memory(size) = draw.source {
                let bytes = layout.encode(&Type::Int(size as u32 * 8), &Scalar::exact(draw.bits.clone()).into());
                // This cannot fail, since the IR's run had room for the same bytes.
                let _ = memory.supply(draw.key, &bytes);
            }
        }
        let arguments = Vec::from_iter((0..self.function.parameters.len()).map(|index| self.argument(index, &memory)));
        (memory, arguments)
    }

    /// The PTX's objects as a thread that runs alone finds them.
    pub fn objects_of_one_thread(&self) -> &Rc<machine::Objects> {
        self.compiled_objects.get_or_init(|| self.objects_after_prologue())
    }

    pub fn replayer<'r>(&self, input: &'r Input, expected: &'r Expected) -> Replayer<'r> {
        let geometry = Geometry { input, bounds: self.bounds };
        let mut replayer = Replayer::new(geometry, self.pair.sm, &expected.trace, expected.end == Err(Stop::Abort));
        replayer.may_add_barrier = self.pair.variables.bytes_set_by_kernels > 0;
        replayer.is_lone_lane = self.machine_code.is_some();
        replayer
    }

    pub fn run_ptx(&self, input: &Input, expected: &Expected, limit: u64) -> Actual {
        let (memory, arguments) = self.ptx_input(self.objects_of_one_thread(), input, expected, limit);
        self.run_alone(self.pair.compiled, memory, &arguments, self.replayer(input, expected), limit)
    }

    pub fn run_alone(
        &self,
        program: &machine::PtxProgram,
        mut memory: Memory,
        arguments: &[Vec<Byte>],
        mut replayer: Replayer,
        limit: u64,
    ) -> Actual {
        let mut steps = limit;
        let end = program.run_alone(self.name, arguments, &mut memory, &mut replayer, &mut steps);
        let Replayer { next: events, stray, too_weak, inexact_events, collectives, has_guessed, .. } = replayer;
        Actual { end, memory, events, stray, too_weak, inexact_events, collectives, has_guessed, steps: limit - steps }
    }

    pub fn argument(&self, index: usize, memory: &Memory) -> Vec<Byte> {
        let (parameter, layout) = (&self.function.parameters[index], &self.pair.reference.layout);
        if !has_fixed_layout(&parameter.ty) {
            return vec![Byte::default(); self.signature.parameters[index]];
        }
        let ty = parameter.attributes.ty("byval");
        let size = ty.map_or(layout.store_size(&parameter.ty), |ty| layout.size(ty));
        let mut bytes = vec![Byte::default(); size as usize];
        let _ = memory.read(regions::parameter(index), &mut bytes);
        let value = Scalar::exact(Word::from_bytes(&bytes[..bytes.len().min(4)]).bits);
        if let Some(wide) = extended(&parameter.ty, &parameter.attributes, &value) {
            bytes = layout.encode(&Type::Int(32), &wide.into()).into_vec();
        }
        bytes.resize(self.signature.parameters[index], Byte::default());
        bytes
    }
}
