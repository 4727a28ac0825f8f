//! The instructions of the uniform datapath that involve more than one lane. Each lane has its own copy of the uniform
//! registers here, and computes the other uniform instructions for itself.
//!
//! Where lanes may disagree on a uniform operand, ptxas builds a waterfall loop, which serves one value in each round.
//! Here each lane goes through such a loop once, as if it were the whole warp.

use super::values::{TRUE, Value, Width, ZERO};
use super::{Lifter, label};
use crate::execution::sass::listing::{INSTRUCTION_SIZE, Listing, Section};
use crate::execution::sass::operand::{File, Kind, Operand};
use std::fmt::Write;
use std::ops::Range;

pub struct Waterfall<'a> {
    addresses: Range<u64>,
    /// The predicate of the lanes that have yet to be served.
    pending: &'a str,
}

/// Finds the loops of one basic block that pick a lane, and that repeat for as long as any lane is left.
pub fn waterfalls<'a>(section: &'a Section<'a>, listing: &'a Listing) -> impl Iterator<Item = Waterfall<'a>> {
    section.instructions.iter().enumerate().filter(|(_, it)| it.opcode == "BRA.U.ANY").filter_map(|(last, branch)| {
        let Kind::Label(name) = Operand::parse(branch.operands).kind else { return None };
        let start = *listing.labels.get(name)?;
        let body = section.instructions.get((start.checked_sub(section.start)? / INSTRUCTION_SIZE) as usize..last)?;
        let picks_lane = body.iter().any(|it| it.opcode.starts_with("R2UR") || it.opcode == "ELECT");
        let is_one_block = body.iter().skip(1).all(|it| !it.is_labelled);
        let end = section.start + (last as u64 + 1) * INSTRUCTION_SIZE;
        (picks_lane && is_one_block).then_some(Waterfall { addresses: start..end, pending: branch.guard? })
    })
}

impl Lifter<'_> {
    pub fn is_in_waterfall(&self) -> bool {
        self.flow.waterfalls.iter().any(|waterfall| waterfall.addresses.contains(&self.address))
    }

    /// Starts a basic block. A lane that has nothing to do in a waterfall loop goes past it.
    pub fn start_block(&mut self, ptx: &mut String) {
        self.gathered = None;
        let Some(waterfall) = self.flow.waterfalls.iter().find(|it| it.addresses.start == self.address) else { return };
        let (pending, after) = (Operand::parse(waterfall.pending), label(waterfall.addresses.end));
        if let Some(is_idle) = self.truth(&Operand { is_inverted: !pending.is_inverted, ..pending }) {
            let _ = write!(ptx, " @{is_idle} bra {after};");
        }
    }

    /// Takes over a guard on which lanes may disagree, for an instruction that the whole warp executes all the same.
    pub fn take_lane_guard(&mut self) -> Option<Value> {
        match self.guard.take_if(|guard| matches!(guard.kind, Kind::Register(File::P, Some(_)))) {
            Some(guard) => self.truth(&guard),
            None => Some(TRUE.into()),
        }
    }

    /// `R2UR [p,] d, a` gives the warp the first `a` among the lanes that pass the guard. `p` says whether a lane's own
    /// differs, and with `.OR` it keeps what it said before.
    pub fn copy_to_uniform(&mut self) -> Option<()> {
        let (accumulates, flag) = (self.modifiers.flag("OR"), self.take_predicates().pop().filter(|it| !it.is_sink()));
        let broadcasts = self.modifiers.flag("BROADCAST");
        let (destination, own) = (self.take()?, self.take_word()?);
        let takes_part = if self.is_in_waterfall() { TRUE.into() } else { self.take_lane_guard()? };
        if self.is_in_waterfall() || takes_part == TRUE && flag.is_none() && !broadcasts {
            if let Some(flag) = flag.filter(|_| !accumulates) {
                self.set(&flag, Width::Truth, ZERO)?;
            }
            return self.set(&destination, Width::Word, &own);
        }
        let [lanes, _] = self.together("vote.ballot.b32", &[&takes_part]);
        let reversed = self.word("brev.b32", &[&lanes]);
        let first = self.word("clz.b32", &[&reversed]);
        let [chosen, _] = self.together("shfl.idx.b32", &[&own, &first, "31"]);
        if let Some(flag) = flag {
            let before = self.truth(&flag)?;
            let differs = self.test("setp.ne.or.u32", &[&own, &chosen, if accumulates { &before } else { ZERO }]);
            self.emit_if(Some(&takes_part), "mov.pred", &[&before, &differs]);
        }
        if !destination.is_sink() {
            let (register, has_lane) =
                (self.bits(&destination, Width::Word)?, self.test("setp.ne.u32", &[&lanes, ZERO]));
            self.emit_if(Some(&has_lane), "mov.b32", &[&register, &chosen]);
        }
        Some(())
    }

    /// Emits what a uniform instruction does to memory, which happens once however many lanes execute it.
    pub fn once_for_warp(&mut self, effects: &[(&str, &[&str])]) {
        if self.is_in_waterfall() {
            return effects.iter().for_each(|(opcode, operands)| self.emit(opcode, operands));
        }
        let lanes = self.converged();
        self.emit("bar.warp.sync", &[&lanes]);
        let earlier = self.word("and.b32", &[&lanes, "%lanemask_lt"]);
        let is_first = self.test("setp.eq.u32", &[&earlier, ZERO]);
        effects.iter().for_each(|(opcode, operands)| self.emit_if(Some(&is_first), opcode, operands));
        self.emit("bar.warp.sync", &[&lanes]);
    }
}
