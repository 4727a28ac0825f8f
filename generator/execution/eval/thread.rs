//! One thread's state, and its way through the blocks of a function.

use super::access::STACK;
use super::aliasing::AccessLog;
use super::constant::Scope;
use super::decode::{DecodedBlock, Kind, Source, Step};
use super::endless::LoopWatch;
use super::float_operations::FloatMode;
use super::instruction::passed_on;
use super::native::NativeCall;
use super::promises::Promises;
use super::quick::{kept, signed};
use super::{Integer, IrProgram, Location, Placement, RuntimeValue, Scalar, Touch};
use crate::execution::machine::{Environment, Isolated, Memory, Object, mix};
use crate::languages::ir::{BlockId, Instruction, IntPredicate, Op, Operand, Type};
use smallvec::SmallVec;

/// The limit on nested calls, which is the same as the PTX machine's.
const DEEPEST_CALL: usize = 1024;

/// The limit on the number of locals in all frames together.
const MOST_LOCALS: usize = 1 << 21;

/// Why a thread ends before its function returns.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Exit,
    Trap,
    /// The thread called an external function that does not return.
    Abort,
    /// The thread reached undefined behaviour, for this reason.
    Undefined(&'static str),
    /// The evaluator cannot go on, which says nothing about the code.
    Unsupported(String),
    /// The thread ran out of steps, memory or call depth.
    OverBudget,
    /// The thread has come back to an earlier state, which only another thread could get it out of.
    Endless,
    /// The turn of a thread in a block is over. The next one begins with the same instruction.
    Paused,
}

/// The instruction that the next events come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub location: Location,
    /// A hash of the call stack that led to the instruction.
    pub callers: u64,
    /// Whether the IR lets a compiler drop, merge or move the instruction.
    pub is_removable: bool,
}

/// The operands that a comparison of integers or pointers had.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub at: Location,
    /// The operands, sign-extended.
    pub operands: [i64; 2],
    /// Whether the comparison only tests for equality.
    pub is_equality: bool,
    /// The number of input values that had been made up when the comparison's block ended.
    pub values_made_up: usize,
}

/// What the evaluator asks of its surroundings, beyond what the PTX machine does.
pub trait World: Environment {
    /// Makes up a scalar for input memory that is about to be read for the first time. `None` leaves the bytes as they
    /// are.
    fn make_up(&mut self, _address: u64, _ty: &Type, _promises: &Promises) -> Option<Integer> {
        None
    }

    /// Announces the instruction that the next events come from.
    fn enter(&mut self, _site: Site) {}

    /// Announces that the next event's last operands are the `size` bytes that its pointer leads to.
    fn attach_buffer(&mut self, _size: usize) {}

    /// Reports an access that other threads of the block can see. A thread that runs alone reports none.
    fn touch(&mut self, _touch: Touch) {}

    /// This is called the first time that a thread reaches the block.
    fn reach(&mut self, _function: usize, _block: usize) {}

    /// This is called for each comparison in a block that has just led to one which the thread had not reached.
    fn compare(&mut self, _comparison: Comparison) {}

    /// Whether the comparisons in a block are reported too when the thread first returns from it.
    fn wants_final_comparisons(&self) -> bool {
        false
    }

    /// The number of results and values in memory that have been made up so far.
    fn values_made_up(&self) -> usize {
        0
    }

    /// Whether there is no room to record another event.
    fn is_full(&self) -> bool {
        false
    }
}

impl World for Isolated {}

pub struct Thread<'t, 'a> {
    pub program: &'t IrProgram<'a>,
    pub placement: &'t Placement,
    pub memory: &'t mut Memory,
    pub world: &'t mut dyn World,
    /// The number of steps that the thread may still take.
    pub steps: u64,
    /// The number of instructions that may still be executed by the general evaluator, which is far slower than the
    /// fast path.
    pub slow_steps: u64,
    /// The log of memory accesses. It costs time, so it is kept only to confirm a difference.
    pub log: Option<AccessLog>,
    /// The instruction that gave the [`Stop`].
    pub stopped_at: Option<Location>,
    pub(super) frame: Frame,
    /// The frames of the calls under way, each with the block in which it resumes.
    pub(super) callers: Vec<(Frame, &'t DecodedBlock)>,
    /// The locals of all frames.
    pub(super) locals: Vec<RuntimeValue>,
    pub(super) allocas: Vec<Object>,
    /// How many bytes of local memory the live allocas span.
    pub(super) stack_used: u64,
    /// The bound on `stack_used`, beyond which another thread's stack may lie.
    pub(super) stack_limit: u64,
    /// For a thread of a block, the number of steps left at which its turn is over.
    pub(super) turn_end: Option<u64>,
    /// The call that a thread of a block has left to the scheduler.
    pub(super) awaited: Option<NativeCall>,
    pub(super) watch: LoopWatch,
    /// Wholly uncertain scalars of 32 and 64 bits, whose copies share their masks.
    pub(super) uncertain_scalars: [Scalar; 2],
    /// This number tells the thread from the others that have run with this placement.
    pub(super) number: u64,
    pub(super) jitter_seed: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    pub at: Location,
    /// A hash of the call stack that led to this frame.
    pub callers: u64,
    /// The function's float mode joined with those of its callers, since inlining may apply a caller's mode to this
    /// code.
    pub float_mode: FloatMode,
    pub first_local: usize,
    pub first_alloca: usize,
    /// How much of the stack was used before the call.
    pub stack_start: u64,
    /// The address of the variadic arguments.
    pub variadic: u64,
}

/// Where a thread goes after an instruction.
pub(super) enum Flow {
    Next,
    Jump(BlockId),
    /// The thread enters this frame, whose parameters are the last of the thread's locals.
    Call(Frame),
    Return(RuntimeValue),
}

impl<'t, 'a> Thread<'t, 'a> {
    pub fn new(
        program: &'t IrProgram<'a>,
        placement: &'t Placement,
        memory: &'t mut Memory,
        world: &'t mut dyn World,
        steps: u64,
    ) -> Self {
        placement.threads.set(placement.threads.get() + 1);
        Self {
            program,
            placement,
            memory,
            world,
            steps,
            slow_steps: steps,
            log: None,
            stopped_at: None,
            frame: Frame::default(),
            callers: Vec::new(),
            locals: Vec::new(),
            allocas: Vec::new(),
            stack_used: 0,
            stack_limit: STACK.end - STACK.start,
            turn_end: None,
            awaited: None,
            watch: LoopWatch::new(steps),
            uncertain_scalars: [32, 64].map(|width| Scalar::exact(0).anything(width)),
            number: placement.threads.get(),
            jitter_seed: 0,
        }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        let (locals, float_mode) = (&self.locals[self.frame.first_local..], self.frame.float_mode);
        Scope { program: self.program, placement: self.placement, memory: Some(self.memory), locals, float_mode }
    }

    pub(super) fn value(&self, operand: &Operand) -> Result<RuntimeValue, Stop> {
        self.scope().value(operand)
    }

    pub(super) fn spend(&mut self, steps: u64) -> Result<(), Stop> {
        let left = self.steps.checked_sub(steps);
        self.steps = left.unwrap_or(0);
        left.map(drop).ok_or(Stop::OverBudget)
    }

    pub(super) fn enter(&mut self, is_removable: bool) -> Result<(), Stop> {
        self.world.enter(Site { location: self.frame.at, callers: self.frame.callers, is_removable });
        if self.world.is_full() { Err(Stop::OverBudget) } else { Ok(()) }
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
    pub fn run(&mut self, function: usize, arguments: Vec<RuntimeValue>) -> Result<RuntimeValue, Stop> {
        let (outside, frame) = (self.frame, self.new_frame(function));
        self.frame = frame;
        let start = self.bind(function, arguments).and_then(|()| self.start_function());
        let result = start.and_then(|block| self.run_frames(block));
        self.stopped_at = result.is_err().then_some(self.frame.at);
        self.frame = outside;
        result
    }

    /// A frame for the function, which owns the locals and the allocas that are added from now on.
    pub(super) fn new_frame(&self, function: usize) -> Frame {
        let Frame { at, callers, float_mode, .. } = self.frame;
        Frame {
            at: Location { function, ..Location::default() },
            callers: [at.function, at.block, at.index].iter().fold(callers, |hash, part| mix(hash, *part as u64)),
            float_mode: float_mode.union(self.program.float_modes[function]),
            first_local: self.locals.len(),
            first_alloca: self.allocas.len(),
            stack_start: self.stack_used,
            variadic: 0,
        }
    }

    pub(super) fn run_frames(&mut self, mut block: &'t DecodedBlock) -> Result<RuntimeValue, Stop> {
        loop {
            self.frame.at.index = self.run_quickly(&block.steps, self.frame.at.index);
            let step = &block.steps[self.frame.at.index];
            let flow = match self.steer_quickly(step) {
                Some(flow) => flow,
                None => self.execute(self.instruction()?)?,
            };
            match flow {
                Flow::Next => self.frame.at.index += 1,
                Flow::Jump(target) => block = self.jump(target)?,
                Flow::Call(frame) => {
                    self.callers.push((std::mem::replace(&mut self.frame, frame), block));
                    block = self.start_function()?;
                }
                Flow::Return(value) => {
                    if block.returned_from_by.replace(self.number) != self.number
                        && self.world.wants_final_comparisons()
                    {
                        self.report_comparisons()?;
                    }
                    self.release_allocas(self.frame.first_alloca);
                    self.locals.truncate(self.frame.first_local);
                    self.stack_used = self.frame.stack_start;
                    let Some(caller) = self.callers.pop() else { return Ok(value) };
                    (self.frame, block) = caller;
                    self.resume(&block.steps[self.frame.at.index], value)?;
                }
            }
        }
    }

    fn instruction(&self) -> Result<&'a Instruction, Stop> {
        let at = self.frame.at;
        Ok(&self.program.body(at.function)?.blocks[at.block].instructions[at.index])
    }

    /// The fast path for branches, calls and returns.
    #[inline(always)]
    fn steer_quickly(&mut self, step: &Step) -> Option<Flow> {
        Some(match step.kind {
            Kind::Jump(target) => Flow::Jump(target),
            Kind::Branch { condition, then, otherwise } => {
                Flow::Jump(if self.word(condition)? == 0 { otherwise } else { then })
            }
            _ if self.log.is_some() => return None,
            Kind::Call { callee, ref arguments } => Flow::Call(self.call_quickly(callee, arguments)?),
            Kind::Return(None) => Flow::Return(RuntimeValue::void()),
            Kind::Return(Some(source)) => Flow::Return(Scalar::exact(kept(&step.promises, self.word(source)?)?).into()),
            _ => return None,
        })
    }

    fn call_quickly(&mut self, callee: usize, arguments: &[(Source, Box<[Promises]>)]) -> Option<Frame> {
        let frame = self.new_frame(callee);
        for (source, promises) in arguments {
            let Some(bits) = self.word(*source).and_then(|bits| kept(promises, bits)) else {
                self.locals.truncate(frame.first_local);
                return None;
            };
            self.locals.push(Scalar::exact(bits).into());
        }
        Some(frame)
    }

    /// Resumes the caller after a call has returned this value.
    fn resume(&mut self, step: &Step, value: RuntimeValue) -> Result<(), Stop> {
        let is_plain =
            step.result.is_none() || value.exact_word().and_then(|bits| kept(&step.promises, bits)).is_some();
        if matches!(step.kind, Kind::Call { .. }) && is_plain {
            self.assign(step.result, value);
        } else {
            self.finish_call(self.instruction()?, value)?;
        }
        self.frame.at.index += 1;
        Ok(())
    }

    pub(super) fn start_function(&mut self) -> Result<&'t DecodedBlock, Stop> {
        if self.callers.len() > DEEPEST_CALL || self.locals.len() > MOST_LOCALS {
            return Err(Stop::OverBudget);
        }
        let count = self.program.body(self.frame.at.function)?.locals.len();
        self.spend(count as u64 / 32)?;
        self.locals.resize_with(self.frame.first_local + count, || Scalar::POISON.into());
        self.start_block(0)
    }

    #[inline(always)]
    fn start_block(&mut self, index: BlockId) -> Result<&'t DecodedBlock, Stop> {
        let function = self.frame.at.function;
        let block = self.block_at(Location { function, block: index, index: 0 })?;
        if block.reached_by.replace(self.number) != self.number {
            self.world.reach(function, index);
            if index > 0 {
                self.report_comparisons()?;
            }
        }
        self.spend(block.steps.len() as u64)?;
        self.frame.at = Location { function, block: index, index: block.phi_count };
        Ok(block)
    }

    /// Reports the comparisons in the block that the thread is leaving.
    #[cold]
    fn report_comparisons(&mut self) -> Result<(), Stop> {
        for (index, step) in self.block_at(self.frame.at)?.steps.iter().enumerate() {
            if let Kind::Compare { predicate, width, operands: [a, b], .. } = step.kind
                && let Some((a, b)) = self.word(a).zip(self.word(b))
            {
                let (at, operands) = (Location { index, ..self.frame.at }, [a, b].map(|bits| signed(bits, width)));
                let is_equality = matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
                self.world.compare(Comparison {
                    at,
                    operands,
                    is_equality,
                    values_made_up: self.world.values_made_up(),
                });
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn block_at(&self, at: Location) -> Result<&'t DecodedBlock, Stop> {
        match self.placement.decoded[at.function].get().and_then(|blocks| blocks[at.block].get()) {
            Some(block) => Ok(block),
            None => self.decode(at.function, at.block),
        }
    }

    #[cold]
    fn decode(&self, function: usize, index: BlockId) -> Result<&'t DecodedBlock, Stop> {
        let body = self.program.body(function)?;
        let blocks =
            self.placement.decoded[function].get_or_init(|| body.blocks.iter().map(|_| <_>::default()).collect());
        Ok(blocks[index]
            .get_or_init(|| self.scope().decode(&self.program.module.functions[function], &body.blocks[index])))
    }

    #[inline(always)]
    fn jump(&mut self, target: BlockId) -> Result<&'t DecodedBlock, Stop> {
        let previous = self.frame.at.block;
        let block = self.start_block(target)?;
        if block.phi_count > 0
            && self.take_phis_quickly(block, previous).is_none()
            && self.take_uncertain_phis(block, previous).is_none()
        {
            self.take_phis(previous)?;
        }
        if target <= previous {
            match self.turn_end {
                None => self.watch_loop()?,
                Some(end) if self.steps <= end => return Err(Stop::Paused),
                Some(_) => {}
            }
        }
        Ok(block)
    }

    /// Assigns the block's phis, which all read their operands before any is assigned.
    fn take_phis(&mut self, previous: BlockId) -> Result<(), Stop> {
        let mut values = SmallVec::<[_; 4]>::new();
        for phi in &self.program.body(self.frame.at.function)?.blocks[self.frame.at.block].instructions {
            let Op::Phi(incoming) = &phi.op else { break };
            let (operand, _) =
                incoming.iter().find(|(_, from)| *from == previous).ok_or(Stop::Undefined("a bad phi"))?;
            let float_mode = FloatMode::default().with(phi.flags);
            values.push((phi.result, passed_on(float_mode, &phi.ty, self.value(operand)?)));
        }
        values.into_iter().for_each(|(local, value)| self.assign(local, value));
        Ok(())
    }

    pub(super) fn assign(&mut self, local: Option<usize>, value: RuntimeValue) {
        if let Some(local) = local {
            self.locals[self.frame.first_local + local] = value;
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

    fn result(&mut self, operand: Option<&Operand>) -> Result<RuntimeValue, Stop> {
        let function = &self.program.module.functions[self.frame.at.function];
        if function.attributes.has("noreturn") {
            return Err(Stop::Undefined("a return from a `noreturn` function"));
        }
        let Some(operand) = operand else { return Ok(RuntimeValue::void()) };
        if let Some(log) = &mut self.log {
            log.last_return = Some(self.frame.at);
        }
        self.hold_to_attributes(&function.result_attributes, &operand.ty, self.value(operand)?)
    }

    #[inline(never)]
    fn execute(&mut self, instruction: &'a Instruction) -> Result<Flow, Stop> {
        self.slow_steps = self.slow_steps.checked_sub(1).ok_or(Stop::OverBudget)?;
        self.spend(instruction.ty.member_count().unwrap_or(0))?;
        let value = match &instruction.op {
            Op::Ret(value) => return self.result(value.as_ref()).map(Flow::Return),
            op if op.is_terminator() => return self.successor(op).map(Flow::Jump),
            Op::Call(call) => {
                let flow = self.call(instruction, call)?;
                if self.frame.float_mode.is_jittered && matches!(flow, Flow::Next) {
                    self.jitter(instruction)?;
                }
                return Ok(flow);
            }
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
        if self.frame.float_mode.is_jittered {
            self.jitter(instruction)?;
        }
        Ok(Flow::Next)
    }
}
