//! One thread's state, and its way through the blocks of a function.

use super::aliasing::AccessLog;
use super::constant::Scope;
use super::float_operations::Latitude;
use super::instruction::passed_on;
use super::promises::Promises;
use super::{Integer, Location, Placement, Program, Scalar, Value};
use crate::ir::{Block, Instruction, Op, Operand, Type};
use crate::machine::{Environment, Memory, Object, mix};
use smallvec::SmallVec;

/// Each call takes the host's stack, a few kilobytes of it in a debug build.
const DEPTH_LIMIT: usize = 96;

/// Why a thread ends before its function returns.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Exit,
    Trap,
    /// It called an external function that does not return.
    Abort,
    /// Undefined behaviour, and its cause.
    Undefined(&'static str),
    /// The evaluator cannot go on, which says nothing about the code.
    Unsupported(String),
    /// Of steps, memory or call depth.
    OverBudget,
}

/// The instruction that the next events come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub location: Location,
    /// A hash of the calls that led there.
    pub callers: u64,
    /// Whether the IR lets a compiler drop, merge or move it.
    pub is_removable: bool,
}

/// What the evaluator asks of its surroundings, beyond what the PTX machine does.
pub trait World: Environment {
    /// A scalar for input memory that is about to be read for the first time. `None` leaves the bytes as they are.
    fn make_up(&mut self, address: u64, ty: &Type, promises: &Promises) -> Option<Integer>;

    fn enter(&mut self, site: Site);

    /// The last operands of the next event are so many bytes that its pointer leads to.
    fn attach_buffer(&mut self, size: usize);

    fn reach(&mut self, function: usize, block: usize);
}

pub struct Thread<'t, 'a> {
    pub program: &'t Program<'a>,
    pub placement: &'t Placement,
    pub memory: &'t mut Memory,
    pub world: &'t mut dyn World,
    /// How many are left.
    pub steps: u64,
    /// Costs time, so it is kept only to confirm a difference.
    pub log: Option<AccessLog>,
    /// The instruction that gave the [`Stop`].
    pub stopped_at: Option<Location>,
    pub(super) frame: Frame,
    /// How many bytes of local memory the live allocas span.
    pub(super) stack_used: u64,
}

#[derive(Default)]
pub(super) struct Frame {
    pub locals: Vec<Value>,
    pub at: Location,
    pub callers: u64,
    pub depth: usize,
    /// With the callers', which inlining may apply to this function's code.
    pub latitude: Latitude,
    pub allocas: Vec<Object>,
    /// The address of the variadic arguments.
    pub variadic: u64,
}

impl<'t, 'a> Thread<'t, 'a> {
    pub fn new(
        program: &'t Program<'a>,
        placement: &'t Placement,
        memory: &'t mut Memory,
        world: &'t mut dyn World,
        steps: u64,
    ) -> Self {
        Self {
            program,
            placement,
            memory,
            world,
            steps,
            log: None,
            stopped_at: None,
            frame: Frame::default(),
            stack_used: 0,
        }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        let (locals, latitude) = (&self.frame.locals, self.frame.latitude);
        Scope { program: self.program, placement: self.placement, memory: Some(self.memory), locals, latitude }
    }

    pub(super) fn value(&self, operand: &Operand) -> Result<Value, Stop> {
        self.scope().value(operand)
    }

    pub(super) fn spend(&mut self, steps: u64) -> Result<(), Stop> {
        let left = self.steps.checked_sub(steps);
        self.steps = left.unwrap_or(0);
        left.map(drop).ok_or(Stop::OverBudget)
    }

    pub(super) fn enter(&mut self, is_removable: bool) {
        self.world.enter(Site { location: self.frame.at, callers: self.frame.callers, is_removable });
    }

    /// The bits of a value that steers the thread: a condition, an address or a length.
    pub(super) fn decide(&mut self, value: &Scalar) -> Result<Integer, Stop> {
        if !value.is_defined() {
            return Err(Stop::Undefined("a branch or an address that is poison or undef"));
        } else if !value.is_exact() {
            self.world.guessed();
        }
        Ok(value.bits.clone())
    }

    /// Runs a function of the module. A `byval` argument is the address of the bytes to copy.
    pub fn run(&mut self, function: usize, arguments: Vec<Value>) -> Result<Value, Stop> {
        self.run_with(function, arguments, 0)
    }

    pub(super) fn run_with(&mut self, function: usize, arguments: Vec<Value>, variadic: u64) -> Result<Value, Stop> {
        let Frame { at, callers, depth, latitude, .. } = self.frame;
        if depth == DEPTH_LIMIT {
            return Err(Stop::OverBudget);
        }
        let frame = Frame {
            locals: Vec::new(),
            at: Location { function, ..Location::default() },
            callers: [at.function, at.block, at.index].iter().fold(callers, |hash, part| mix(hash, *part as u64)),
            depth: depth + 1,
            latitude: latitude.union(self.program.latitudes[function]),
            allocas: Vec::new(),
            variadic,
        };
        let (caller, stack_used) = (std::mem::replace(&mut self.frame, frame), self.stack_used);
        let result = self.bind(arguments).and_then(|()| self.run_blocks());
        if result.is_err() {
            self.stopped_at.get_or_insert(self.frame.at);
        }
        self.release_allocas(0);
        (self.frame, self.stack_used) = (caller, stack_used);
        result
    }

    fn run_blocks(&mut self) -> Result<Value, Stop> {
        let function = self.frame.at.function;
        let body = self.program.body(function)?;
        self.spend(body.locals.len() as u64 / 32)?;
        self.frame.locals.resize(body.locals.len(), Scalar::POISON.into());
        let (mut previous, mut current) = (0, 0);
        loop {
            self.world.reach(function, current);
            let block = &body.blocks[current];
            let phis = self.take_phis(block, previous)?;
            self.spend(block.instructions.len() as u64)?;
            previous = current;
            for (index, instruction) in block.instructions.iter().enumerate().skip(phis) {
                self.frame.at = Location { function, block: previous, index };
                match &instruction.op {
                    Op::Ret(value) => return self.result(value.as_ref()),
                    op if op.is_terminator() => current = self.successor(op)?,
                    _ => self.execute(instruction)?,
                }
            }
        }
    }

    /// They all read their operands before any is assigned. Returns how many there are.
    fn take_phis(&mut self, block: &Block, previous: usize) -> Result<usize, Stop> {
        let mut values = SmallVec::<[_; 4]>::new();
        for phi in &block.instructions {
            let Op::Phi(incoming) = &phi.op else { break };
            let (operand, _) =
                incoming.iter().find(|(_, from)| *from == previous).ok_or(Stop::Undefined("a bad phi"))?;
            let latitude = Latitude::default().with(phi.flags);
            values.push((phi.result, passed_on(latitude, &phi.ty, self.value(operand)?)));
        }
        let count = values.len();
        values.into_iter().for_each(|(local, value)| self.assign(local, value));
        Ok(count)
    }

    fn assign(&mut self, local: Option<usize>, value: Value) {
        if let Some(local) = local {
            self.frame.locals[local] = value;
        }
    }

    fn successor(&mut self, terminator: &Op) -> Result<usize, Stop> {
        match terminator {
            Op::Br(target) => Ok(*target),
            Op::CondBr { condition, then, otherwise } => {
                Ok(if self.decide(self.value(condition)?.scalar())?.is_zero() { *otherwise } else { *then })
            }
            Op::Switch { value, default, cases } => {
                let value = self.decide(self.value(value)?.scalar())?;
                self.spend(cases.len() as u64 / 8)?;
                for (case, target) in cases {
                    if self.value(case)?.scalar().bits == value {
                        return Ok(*target);
                    }
                }
                Ok(*default)
            }
            _ => Err(Stop::Undefined("`unreachable`")),
        }
    }

    fn result(&mut self, operand: Option<&Operand>) -> Result<Value, Stop> {
        let function = &self.program.module.functions[self.frame.at.function];
        if function.attributes.has("noreturn") {
            return Err(Stop::Undefined("a return from a `noreturn` function"));
        }
        let Some(operand) = operand else { return Ok(Value::void()) };
        if let Some(log) = &mut self.log {
            log.last_return = Some(self.frame.at);
        }
        self.hold_to_attributes(&function.result_attributes, &operand.ty, self.value(operand)?)
    }

    fn execute(&mut self, instruction: &'a Instruction) -> Result<(), Stop> {
        self.spend(instruction.ty.member_count().unwrap_or(0))?;
        let value = match &instruction.op {
            Op::Call(call) => self.call(instruction, call)?,
            Op::VaArg(list) => self.next_variadic(&instruction.ty, list)?,
            Op::Alloca { .. }
            | Op::Load { .. }
            | Op::Store { .. }
            | Op::AtomicRmw { .. }
            | Op::CmpXchg { .. }
            | Op::Fence(_) => self.access(instruction)?,
            _ => self.scope().compute(instruction)?,
        };
        self.assign(instruction.result, value);
        Ok(())
    }
}
