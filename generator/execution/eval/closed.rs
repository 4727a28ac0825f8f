//! Runs a function that needs no surroundings, for tests and benchmarks.

use super::{IrProgram, Placement, RuntimeValue, Stop, Thread, World};
use crate::execution::machine::{Environment, Memory, Opacity, Word};
use crate::languages::ir::Module;
use std::rc::Rc;

/// An environment in which every opaque instruction does nothing.
struct Closed;

impl Environment for Closed {
    fn special_register(&mut self, _: &str) -> Word {
        Word::default()
    }

    fn opaque(&mut self, _: &str, _: Opacity, _: &[Word], _: &mut [Word]) -> bool {
        true
    }

    fn guessed(&mut self) {}
}

impl World for Closed {}

/// Runs a function with no parameters, in a module with no variables.
pub fn run(program: &IrProgram, function: usize, steps: u64) -> Result<RuntimeValue, Stop> {
    let placement = Placement::new(program.module, Default::default(), 0);
    let mut memory = Memory::new(Rc::default(), 1 << 20, Rc::new(|_| 0));
    Thread::new(program, &placement, &mut memory, &mut Closed, steps).run(function, Vec::new())
}

/// The benchmark times the evaluator with this function.
///
/// It says whether the text is a module whose first function is still running after that many steps.
pub fn outlasts(text: &str, steps: u64) -> bool {
    Module::parse(text).is_ok_and(|module| run(&IrProgram::new(&module, &|_| None), 0, steps) == Err(Stop::OverBudget))
}
