//! What the code says about each strong access: its width, whether it is volatile, and whether its value is tested.

use crate::execution::machine::code::{Code, Instruction, Op, Place};
use crate::execution::machine::memory::Space;
use crate::execution::machine::program::PtxProgram;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits {
    /// Whether each element has 64 bits, if that is known. Smaller ones count as words, since compilers widen them.
    pub is_wide: Option<bool>,
    /// Whether the access is volatile, on a target whose lanes run independently.
    pub is_volatile: bool,
    /// Whether the value that is read may decide a branch, as that of a flag does.
    pub is_tested: bool,
}

#[derive(Default)]
pub struct Sites {
    traits: FxHashMap<u32, Traits>,
    /// Whether the kernel has a volatile store and a tested read, so that it may pass volatile data behind a flag.
    pub may_signal: bool,
}

impl Sites {
    /// Studies a kernel and all that it may call.
    pub fn of(program: &PtxProgram, kernel: &Code) -> Self {
        let (mut sites, mut waiting, mut seen) = (Self::default(), vec![kernel], FxHashSet::default());
        while let Some(code) = waiting.pop() {
            sites.add(program, code);
            for instruction in &code.instructions {
                if let Op::Call(call) = &instruction.op {
                    let callees = call.callee.map_or(0..program.functions.len(), |callee| callee..callee + 1);
                    waiting.extend(callees.filter(|it| seen.insert(*it)).filter_map(|it| program.code(it)?.ok()));
                }
            }
        }
        sites.may_signal &= sites.traits.values().any(|traits| traits.is_tested);
        sites
    }

    fn add(&mut self, program: &PtxProgram, code: &Code) {
        let mut tested = None;
        for Instruction { op, outputs, source, .. } in &code.instructions {
            if let Op::Load(transfer) | Op::Store(transfer) | Op::Atomic(transfer, _) = op
                && transfer.consistency.ordering.is_some()
            {
                let tested = tested.get_or_insert_with(|| tested_slots(code));
                let traits = Traits {
                    is_wide: Some(transfer.element.bits > 32),
                    is_volatile: !program.is_for_lockstep && program.text[source.clone()].contains(".volatile"),
                    is_tested: outputs.iter().any(|output| tested.contains(&output.slot)),
                };
                self.may_signal |= traits.is_volatile && matches!(op, Op::Store(_));
                self.traits.insert(source.start as u32, traits);
            }
        }
    }

    pub fn at(&self, site: u32) -> Traits {
        self.traits.get(&site).copied().unwrap_or_default()
    }
}

/// The slots whose values reach a guard or a comparison of integers, or leave the function, other than through memory or float arithmetic.
fn tested_slots(code: &Code) -> FxHashSet<u32> {
    let registers = |places: &[Place]| {
        let slots = places.iter().filter_map(|it| if let Place::Register(it) = it { Some(it.slot) } else { None });
        slots.collect_vec()
    };
    let (mut waiting, mut sources) = (registers(&code.results), FxHashMap::<u32, Vec<u32>>::default());
    for Instruction { guard, op, outputs, inputs, .. } in &code.instructions {
        let inputs = inputs.iter().map(|input| input.slot);
        waiting.extend(guard.map(|guard| guard.slot));
        match op {
            Op::BranchTable(_) => waiting.extend(inputs),
            Op::Compare(comparison) if comparison.ty.format().is_none() => waiting.extend(inputs),
            Op::Call(call) => waiting.extend(registers(&call.arguments)),
            Op::Store(transfer) if matches!(transfer.address.space, Some(Space::Param | Space::Local)) => {
                waiting.extend(inputs.skip(1));
            }
            Op::Load(_) | Op::Atomic(..) | Op::Float(_) => {}
            _ => outputs.iter().for_each(|output| sources.entry(output.slot).or_default().extend(inputs.clone())),
        }
    }
    let mut tested = FxHashSet::default();
    while let Some(slot) = waiting.pop() {
        tested.insert(slot);
        waiting.extend(sources.remove(&slot).unwrap_or_default());
    }
    tested
}
