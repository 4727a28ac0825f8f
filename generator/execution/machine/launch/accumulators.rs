//! Follows the registers of a warpgroup's first thread, to find a `wgmma` that lacks its fence or its wait.
//!
//! A move is no use of a register, since compilers copy sums that are in flight and ptxas removes the copies.

use super::cluster::{Member, View};
use super::sanitizer::Hazard;
use crate::execution::machine::code::{Instruction, Op, Operand};
use crate::execution::machine::cooperation::Cooperation;
use crate::execution::machine::multiplication::WarpgroupOp;
use crate::execution::machine::thread::{Actor, Pause, Stop, Thread};
use rustc_hash::FxHashMap;

/// Where a register's value comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// The product at this site, in the group with this number.
    Product { site: u32, group: u64 },
    /// The ordinary instruction at this site, since the last fence.
    Unfenced { site: u32 },
}

#[derive(Default)]
pub struct Registers {
    /// The origin of each register that a product or an unfenced instruction has written, by the index of its slot in
    /// the thread.
    origins: FxHashMap<usize, Origin>,
    committed: u64,
    completed: u64,
    has_fenced: bool,
    /// Whether a fence has come since the last wait. Compilers move arithmetic across a fence, so that is enough.
    is_fenced: bool,
}

fn index(thread: &Thread, operand: &Operand) -> usize {
    thread.frame.first_slot + operand.slot as usize
}

impl Registers {
    /// Applies an instruction that the thread is about to execute. Returns the site of a product that it uses too early.
    fn step(&mut self, thread: &Thread, at: &Instruction) -> Option<u32> {
        let is_of_warpgroup =
            matches!(&at.op, Op::External(it) if matches!(it.cooperation, Some(Cooperation::Warpgroup(_))));
        if is_of_warpgroup || at.guard.is_some_and(|guard| thread.read(guard).bits == 0) {
            return None;
        }
        let mut origins = at.inputs.iter().filter_map(|input| self.origins.get(&index(thread, input)).copied());
        let (origin, early) = match at.op {
            Op::Move => (origins.next(), None),
            _ => {
                let early = origins.find_map(|origin| match origin {
                    Origin::Product { site, group } if group >= self.completed => Some(site),
                    _ => None,
                });
                ((!self.is_fenced).then_some(Origin::Unfenced { site: at.source.start as u32 }), early)
            }
        };
        for output in &at.outputs {
            match origin {
                Some(origin) => self.origins.insert(index(thread, output), origin),
                None => self.origins.remove(&index(thread, output)),
            };
        }
        early
    }
}

impl<'p> Member<'p> {
    /// Runs the thread until it pauses, one instruction at a time if its registers are followed.
    #[inline]
    pub fn run(&mut self, view: &mut View, steps: &mut u64) -> Result<Pause<'p>, Stop> {
        let (thread, registers) = (&mut self.thread, &mut self.copies.products.registers);
        let Some(registers) = registers else { return thread.run(view, steps) };
        while *steps > 0 {
            let (slots, next) = (thread.slots.len(), thread.frame.code.instructions.get(thread.frame.next));
            if let Some(next) = next
                && let Some(product) = registers.step(thread, next)
            {
                let actors = [product, next.source.start as u32].map(|site| Actor { thread: thread.id, site });
                view.sanitizer.note_hazard(Hazard::EarlyUse, actors);
            }
            *steps -= 1;
            let pause = thread.run(view, &mut 1)?;
            if thread.slots.len() < slots {
                registers.origins.retain(|slot, _| *slot < thread.slots.len());
            }
            if !matches!(pause, Pause::OutOfSteps) {
                return Ok(pause);
            }
        }
        Ok(Pause::OutOfSteps)
    }

    /// Applies an instruction that this thread's warpgroup executes.
    pub fn track(&mut self, op: WarpgroupOp, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        let pending = if matches!(op, WarpgroupOp::Wait) { self.number(at, 0, view)? } else { 0 };
        let (thread, registers) = (&self.thread, self.copies.products.registers.get_or_insert_default());
        let actor = thread.actor();
        match op {
            WarpgroupOp::Fence => {
                (registers.has_fenced, registers.is_fenced) = (true, true);
                registers.origins.retain(|_, origin| matches!(origin, Origin::Product { .. }));
            }
            WarpgroupOp::Multiply(_) => {
                if !std::mem::replace(&mut registers.has_fenced, true) {
                    view.sanitizer.note_hazard(Hazard::NoFirstFence, [actor; 2]);
                }
                // The sums are followed by the four registers of `a`, or by its descriptor, which needs no fence.
                let has_a = at.inputs.get(at.outputs.len()).is_some_and(|operand| operand.width == 32);
                for input in at.inputs.iter().take(at.outputs.len() + if has_a { 4 } else { 0 }) {
                    if let Some(&Origin::Unfenced { site }) = registers.origins.get(&index(thread, input)) {
                        view.sanitizer.note_hazard(Hazard::NoFence, [Actor { site, ..actor }, actor]);
                        break;
                    }
                }
                let origin = Origin::Product { site: actor.site, group: registers.committed };
                registers.origins.extend(at.outputs.iter().map(|output| (index(thread, output), origin)));
            }
            WarpgroupOp::Commit => registers.committed += 1,
            WarpgroupOp::Wait => {
                registers.completed = registers.completed.max(registers.committed.saturating_sub(pending));
                registers.is_fenced = false;
            }
        }
        Ok(())
    }
}
