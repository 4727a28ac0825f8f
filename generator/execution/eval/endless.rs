//! Detects a loop that never ends, such as a wait for another thread, by finding that the thread's state repeats.

use super::thread::Frame;
use super::{RuntimeValue, Stop, Thread};
use crate::execution::machine::Memory;

/// The state is first kept after this many steps, and again each time that their number has grown fourfold.
const FIRST_LOOK: u64 = 2048;

/// A saved state is compared with the states of this many following iterations of its loop.
const TURNS_COMPARED: u32 = 4;

pub struct LoopWatch {
    limit: u64,
    next_look: u64,
    kept: Option<Box<State>>,
}

struct State {
    frame: Frame,
    locals: Vec<RuntimeValue>,
    memory: Memory,
    values_made_up: usize,
    turns_left: u32,
}

impl LoopWatch {
    pub fn new(limit: u64) -> Self {
        Self { limit, next_look: FIRST_LOOK, kept: None }
    }
}

impl Thread<'_, '_> {
    /// Checks for a repeated state. It is called at the start of a block that a backward branch has led to.
    #[inline]
    pub(super) fn watch_loop(&mut self) -> Result<(), Stop> {
        let taken = self.watch.limit - self.steps;
        if taken >= self.watch.next_look {
            self.keep_state(taken);
        } else if self.watch.kept.as_ref().is_some_and(|kept| kept.frame.at == self.frame.at) && self.repeats_state() {
            return Err(Stop::Endless);
        }
        Ok(())
    }

    fn keep_state(&mut self, taken: u64) {
        self.watch.next_look = taken.saturating_mul(4);
        self.watch.kept = Some(Box::new(State {
            frame: self.frame,
            locals: self.locals.clone(),
            memory: self.memory.clone(),
            values_made_up: self.world.values_made_up(),
            turns_left: TURNS_COMPARED,
        }));
    }

    fn repeats_state(&mut self) -> bool {
        let Some(mut kept) = self.watch.kept.take() else { return false };
        let is_same = kept.frame.callers == self.frame.callers
            && kept.values_made_up == self.world.values_made_up()
            && kept.locals == self.locals
            && kept.memory.holds_the_same_as(self.memory);
        kept.turns_left -= 1;
        self.watch.kept = (kept.turns_left > 0).then_some(kept);
        is_same
    }
}
