//! Lets a thread run in turns, as one of a block. Between turns it borrows neither the memory nor its world.

use super::access::{STACK, consistency, is_seen_by_others};
use super::native::NativeCall;
use super::thread::Frame;
use super::{Location, Placement, RuntimeValue, Stop, Thread};
use crate::execution::machine::{Access, Byte, Object, PtxProgram, Space, mix};
use crate::languages::consistency::Consistency;
use crate::languages::ir::{Module, Op};
use std::mem::take;
use std::rc::Rc;

/// A thread between two turns.
pub struct Suspended {
    frame: Frame,
    callers: Vec<Frame>,
    locals: Vec<RuntimeValue>,
    allocas: Vec<Object>,
    stack_used: u64,
    stack_limit: u64,
    number: u64,
    /// The call of inline PTX or of an intrinsic that the scheduler is to run before the next turn.
    call: Option<NativeCall>,
}

/// An access of global or shared memory by a thread of a block.
pub struct Touch {
    pub at: Location,
    pub access: Access,
    pub address: u64,
    pub size: usize,
    /// A volatile access has no ordering, since the IR lets it race like any other.
    pub consistency: Consistency,
    /// A hash of the bytes that were read or written.
    pub contents: u64,
}

impl Suspended {
    /// The PTX that the thread waits for, with the name and the one argument of the function to run.
    pub fn awaited(&self) -> Option<(&Rc<PtxProgram>, &'static str, Vec<Byte>)> {
        self.call.as_ref().map(NativeCall::request)
    }

    /// The instruction that each of the thread's frames is at, outermost first.
    pub fn locations(&self) -> impl Iterator<Item = Location> {
        self.callers.iter().chain([&self.frame]).map(|frame| frame.at)
    }
}

impl Placement {
    /// The placement for a block whose shared variables lie this far from the first block's.
    pub fn for_block(&self, module: &Module, offset: u64) -> Self {
        let moved = |address: u64| if Space::of(address) == Space::Shared { address + offset } else { address };
        let addresses = self.addresses.iter().map(|(name, address)| (name.clone(), moved(*address)));
        Self::new(module, addresses.collect(), self.stack_seed)
    }
}

impl Thread<'_, '_> {
    /// Enters a function as the thread with this index among `count`, each with its own part of the stack.
    pub fn start(
        &mut self,
        function: usize,
        arguments: Vec<RuntimeValue>,
        (index, count): (usize, usize),
    ) -> Result<Suspended, Stop> {
        let share = ((STACK.end - STACK.start) / count as u64) & !0xffff;
        self.stack_used = index as u64 * share;
        self.stack_limit = self.stack_used + share;
        self.frame = self.new_frame(function);
        self.bind(function, arguments)?;
        self.start_function()?;
        Ok(self.suspend())
    }

    /// Runs a suspended thread until it needs the scheduler, or has taken about `length` steps. Returns `None` once its
    /// function has returned.
    pub fn take_turn(&mut self, suspended: Suspended, length: u64) -> Result<Option<Suspended>, Stop> {
        let Suspended { frame, callers, locals, allocas, stack_used, stack_limit, number, call } = suspended;
        (self.frame, self.locals, self.allocas) = (frame, locals, allocas);
        (self.stack_used, self.stack_limit, self.number, self.awaited) = (stack_used, stack_limit, number, call);
        self.callers = callers.into_iter().map(|it| Ok((it, self.block_at(it.at)?))).collect::<Result<_, Stop>>()?;
        self.turn_end = Some(self.steps.saturating_sub(length));
        match self.run_frames(self.block_at(frame.at)?) {
            Err(Stop::Paused) => Ok(Some(self.suspend())),
            end => end.map(|_| None),
        }
    }

    fn suspend(&mut self) -> Suspended {
        Suspended {
            frame: self.frame,
            callers: self.callers.drain(..).map(|(frame, _)| frame).collect(),
            locals: take(&mut self.locals),
            allocas: take(&mut self.allocas),
            stack_used: self.stack_used,
            stack_limit: self.stack_limit,
            number: self.number,
            call: self.awaited.take(),
        }
    }

    /// Whether other threads of the block can reach the address.
    #[inline(always)]
    pub(super) fn is_shared_in_block(&self, address: u64) -> bool {
        self.turn_end.is_some() && matches!(Space::of(address), Space::Global | Space::Shared)
    }

    /// Tells the world of bytes that the current instruction has read or written.
    pub(super) fn report_touch(&mut self, address: u64, bytes: &[Byte], is_write: bool) {
        let at = self.frame.at;
        let (atomic, is_update) = match self.program.instruction(at).map(|instruction| &instruction.op) {
            Some(Op::Load { access, .. } | Op::Store { access, .. }) => (access.atomic.as_ref(), false),
            Some(Op::AtomicRmw { access, .. } | Op::CmpXchg { access, .. }) => (access.atomic.as_ref(), true),
            _ => (None, false),
        };
        let access = match (is_write, is_update) {
            (false, _) => Access::Load,
            (true, false) => Access::Store,
            (true, true) => Access::Update,
        };
        let consistency = consistency(atomic.filter(|atomic| is_seen_by_others(atomic)));
        let contents = bytes.iter().fold(0, |hash, byte| mix(hash, byte.bits.into()));
        self.world.touch(Touch { at, access, address, size: bytes.len(), consistency, contents });
    }
}
