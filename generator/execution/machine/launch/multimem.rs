//! Accesses through multimem addresses. The machine is one device, so each global address stands for a multimem address
//! with a single location, and a load has nothing to reduce.

use super::cluster::{Member, View, malformed};
use crate::execution::machine::code::{Address, Instruction, Transfer};
use crate::execution::machine::cooperation::MultimemOp;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::Type;

impl Member<'_> {
    pub fn multimem(
        &mut self,
        op: MultimemOp,
        element: Type,
        count: usize,
        at: &Instruction,
        view: &mut View,
    ) -> Result<(), Stop> {
        let operands = if matches!(op, MultimemOp::LoadReduce) { (count, 1) } else { (0, 1 + count) };
        if (at.outputs.len(), at.inputs.len()) != operands {
            return Err(malformed());
        }
        let transfer = Transfer {
            address: Address { space: Some(Space::Global), offset: 0 },
            element,
            count,
            align: count * element.bytes() as usize,
            is_ordered: at.consistency().ordering.is_some(),
            is_non_coherent: false,
            consistency: at.consistency(),
        };
        match op {
            MultimemOp::LoadReduce => self.thread.load(&transfer, at, view),
            MultimemOp::Store => self.thread.store(&transfer, at, view),
            MultimemOp::Reduce(update) => self.thread.atomic(&transfer, &update, at, view),
        }
    }
}
