//! Branches, calls and the end of a thread.

use super::kernel::DISPATCH;
use super::values::{TRUE, Value, Width, hex};
use super::{Lifter, label};
use crate::execution::sass::listing::INSTRUCTION_SIZE;
use crate::execution::sass::operand::{Kind, Operand};

impl Lifter<'_> {
    fn target(&self, operand: &Operand) -> Option<u64> {
        let Kind::Label(name) = operand.kind else { return None };
        self.module.listing.labels.get(name).copied()
    }

    /// Reads `32@lo(X)` or `32@hi(X)`, which the loader fills in. X is a symbol, or a sum of one and a number or a label.
    pub fn half_of_address(&mut self, text: &str) -> Option<Value> {
        let (half, sum) = text.strip_prefix("32@")?.split_once('(')?;
        let sum = sum.trim_matches(['(', ')']);
        let (symbol, addend) = match sum.split_once(" + ") {
            None => (sum, 0),
            Some((symbol, term)) => match (term.strip_suffix("@srel"), Operand::parse(term).kind) {
                (Some(label), _) => (label, 0),
                (None, Kind::Integer(addend)) => (symbol, addend as i64),
                _ => return None,
            },
        };
        let address = match self.module.fixed_address(symbol) {
            Some(address) => hex(address.wrapping_add_signed(addend)),
            None => self.module.cubin.declares(symbol).then(|| format!("{symbol}+{addend}"))?,
        };
        let address = self.wide("mov.u64", &[&address]);
        Some(self.split(&address, Width::Word)[usize::from(half == "hi")].clone())
    }

    /// Takes the predicate that a branch may have besides its guard.
    pub fn condition(&mut self) -> Option<Value> {
        if self.operands.front().is_some_and(Operand::is_predicate) { self.take_truth() } else { Some(TRUE.into()) }
    }

    /// `BRA.DIV [mask,] label` branches for all lanes if some lane of the mask is absent or fails the guard. `BRA.CONV`
    /// branches in the opposite case. `BRA.U` is a branch that is uniform across the warp.
    pub fn branch(&mut self) -> Option<()> {
        if self.modifiers.flag("U") && self.modifiers.flag("ANY") && !self.is_in_waterfall() {
            return None;
        }
        let mut condition = self.condition()?;
        if let Some(relation) = self.choose(&[("DIV", "ne"), ("CONV", "eq")]) {
            let mask = if self.operands.len() > 1 { self.take_word()? } else { "-1".into() };
            let passes = self.take_lane_guard()?;
            let passes = if condition == TRUE { passes } else { self.test("and.pred", &[&passes, &condition]) };
            let lanes =
                if passes == TRUE { self.converged() } else { self.together("vote.ballot.b32", &[&passes])[0].clone() };
            let present = self.word("and.b32", &[&lanes, &mask]);
            condition = self.test(&format!("setp.{relation}.u32"), &[&present, &mask]);
        }
        let target = self.take()?;
        self.emit_if(Some(&condition), "bra", &[&label(self.target(&target)?)]);
        self.gathered = None;
        Some(())
    }

    /// A jump to the sum of its operands. A call only jumps, since the caller has put the return address in a register.
    pub fn jump(&mut self, mnemonic: &str) -> Option<()> {
        let is_absolute = self.modifiers.one_of(&["ABS", "REL"]) == Some("ABS");
        self.modifiers.one_of(&["NOINC", "NODEC"]);
        self.gathered = None;
        if mnemonic == "LEPC" {
            let destination = self.take()?;
            let address = self.take().map_or(Some(self.address), |label| self.target(&label))?;
            return self.set(&destination, Width::Wide, &hex(address));
        }
        let (condition, first) = (self.condition()?, self.take()?);
        if let Some(target) = self.target(&first) {
            self.emit_if(Some(&condition), "bra", &[&label(target)]);
            return Some(());
        }
        if let Kind::Label(name) = first.kind {
            self.call_driver(name, &condition);
            return self.module.cubin.imports.contains(&name).then_some(());
        }
        let base = match self.take() {
            Some(Operand { kind: Kind::Integer(offset), .. }) if is_absolute => offset,
            Some(Operand { kind: Kind::Integer(offset), .. }) => (self.address + INSTRUCTION_SIZE).wrapping_add(offset),
            Some(label) => self.target(&label)?,
            None => 0,
        };
        let register = self.bits(&first, Width::Word)?;
        if mnemonic == "CALL" && is_absolute {
            let address = self.bits(&first, Width::Wide)?;
            self.system_calls(&address, &condition);
        }
        self.emit("add.u32", &["%target", &register, &hex(base & 0xffff_ffff)]);
        self.emit_if(Some(&condition), "bra", &[DISPATCH]);
        Some(())
    }

    /// Calls the driver's function that has this address, if one has, and then goes on to the next instruction.
    fn system_calls(&mut self, address: &str, condition: &str) {
        for name in &self.module.cubin.imports {
            let is_callee = self.test("setp.eq.and.u64", &[address, name, condition]);
            self.call_driver(name, &is_callee);
        }
    }

    fn call_driver(&mut self, name: &str, condition: &str) {
        self.emit("mov.b32", &["%target", &hex(self.address + INSTRUCTION_SIZE)]);
        self.emit_if(Some(condition), "bra", &[&format!("$call_{name}")]);
    }

    pub fn end(&mut self, mnemonic: &str) -> Option<()> {
        if mnemonic == "BPT" {
            self.modifiers.one_of(&["TRAP"]).and(self.take())?;
        }
        let condition = self.condition()?;
        self.emit_if(Some(&condition), if mnemonic == "BPT" { "trap" } else { "exit" }, &[]);
        Some(())
    }
}
