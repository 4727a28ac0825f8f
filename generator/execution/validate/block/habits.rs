//! What a function's code says about the threads that it works with.

use crate::execution::validate::calls;
use crate::execution::validate::run::Entry;
use crate::languages::ir::{Instruction, Module, Op, Operand, Ordering};
use rustc_hash::FxHashSet;
use std::cell::LazyCell;

/// The most instructions that are looked at for one function, since many kernels may share a large library.
const MOST_SCANNED: usize = 50_000;

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// Whether the function names a cluster's barrier, registers or shared memory.
    pub uses_cluster: bool,
    /// Whether the function has an `unreachable` or a call that never returns, which the PTX may let fall through.
    pub has_dead_end: bool,
    /// Whether the function has a fence, or an atomic that is stronger than relaxed.
    orders: bool,
    /// Whether the function uses the result of an atomic.
    observes: bool,
}

impl Habits {
    pub fn of(entry: &Entry) -> Self {
        let (program, mut habits) = (entry.pair.reference, Self::default());
        let (mut operands, mut instructions) = (0..MOST_SCANNED, 0..MOST_SCANNED);
        let functions = calls::walk(program, [entry.index], |_, _| operands.next().is_some());
        for body in functions.into_iter().flat_map(|it| program.body(it)) {
            let used = LazyCell::new(|| {
                FxHashSet::from_iter(body.instructions().flat_map(|it| it.op.operands()).filter_map(Operand::local))
            });
            for (instruction, _) in body.instructions().zip(&mut instructions) {
                habits.note(instruction, program.module, || instruction.result.is_some_and(|it| used.contains(&it)));
            }
        }
        habits
    }

    /// Whether one thread may pass data to another through an atomic, which works between blocks too.
    pub fn hands_over(self) -> bool {
        self.orders && self.observes
    }

    fn note(&mut self, instruction: &Instruction, module: &Module, is_used: impl Fn() -> bool) {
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
