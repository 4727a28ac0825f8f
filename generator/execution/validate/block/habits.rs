//! What a function's code says about the threads that it works with.

use crate::execution::validate::calls;
use crate::execution::validate::run::Entry;
use crate::languages::ir::{Body, Instruction, Module, Op, Ordering};

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// Whether it names a cluster's barrier, registers or shared memory.
    pub uses_cluster: bool,
    /// Whether it has an `unreachable` or a call that never returns, which the PTX may let fall through.
    pub has_dead_end: bool,
    /// Whether it has a fence, or an atomic that is more than relaxed.
    orders: bool,
    /// Whether it uses the result of an atomic.
    observes: bool,
}

impl Habits {
    pub fn of(entry: &Entry) -> Self {
        let (program, mut habits) = (entry.pair.reference, Self::default());
        for body in calls::walk(program, [entry.index], |_, _| true).into_iter().flat_map(|it| program.body(it)) {
            body.instructions().for_each(|instruction| habits.note(instruction, body, program.module));
        }
        habits
    }

    /// Whether one thread may pass data to another through an atomic, which works between blocks too.
    pub fn hands_over(self) -> bool {
        self.orders && self.observes
    }

    fn note(&mut self, instruction: &Instruction, body: &Body, module: &Module) {
        let is_used = || {
            let mut operands = body.instructions().flat_map(|user| user.op.operands());
            instruction.result.is_some() && operands.any(|operand| operand.local() == instruction.result)
        };
        match &instruction.op {
            Op::Unreachable => self.has_dead_end = true,
            Op::Fence(_) => self.orders = true,
            Op::Load { access, .. }
            | Op::Store { access, .. }
            | Op::AtomicRmw { access, .. }
            | Op::CmpXchg { access, .. } => {
                if let Some(atomic) = &access.atomic {
                    self.orders |= !matches!(atomic.ordering, Ordering::Unordered | Ordering::Monotonic);
                    self.observes = self.observes || is_used();
                }
            }
            Op::Call(call) => {
                let callee = call.name().and_then(|name| module.functions.get(name));
                self.has_dead_end |= callee.is_some_and(|callee| callee.attributes.has("noreturn"));
                let intrinsic = call.name().and_then(|name| Some(name.split_once("llvm.nvvm.")?.1));
                let Some(code) = call.asm().map(|asm| &*asm.template).or(intrinsic) else { return };
                let mentions = |words: &[&str]| words.iter().any(|word| code.contains(word));
                self.uses_cluster |= mentions(&["cluster", "mapa", "getctarank"]);
                self.orders |= mentions(&["fence", "membar", ".acq", ".release"]);
                self.observes = self.observes || (mentions(&["atom", "ld.acquire", "ld.relaxed"]) && is_used());
            }
            _ => {}
        }
    }
}
