//! The matrix products of a warpgroup, and its share of the registers.

use super::Lifter;
use super::memory::following;
use super::values::{TRUE, Width, ZERO, braces};
use crate::execution::sass::operand::{Kind, Operand};

const FACTORS: [&str; 6] = ["BF16", "TF32", "E4M3", "E5M2", "S8", "U8"];
const SCOREBOARD: Kind = Kind::Name("gsb0");

impl Lifter<'_> {
    pub fn warpgroup_barrier(&mut self) -> Option<()> {
        if self.modifiers.one_of(&["ARRIVE", "DEPBAR"])? == "ARRIVE" {
            self.emit("wgmma.fence.sync.aligned", &[]);
        } else {
            self.modifiers.one_of(&["LE"]).and(self.take().filter(|scoreboard| scoreboard.kind == SCOREBOARD))?;
            let pending = self.take_word()?;
            self.emit("wgmma.wait_group.sync.aligned", &[&pending]);
        }
        Some(())
    }

    /// `HGMMA d, [a,] gdesc[r], c [, p] [, gsb0]`. The four registers from `r` hold the descriptors of `a` and `b`, `p` says
    /// whether to add `c`, and the scoreboard ends a group.
    pub fn warpgroup_product(&mut self, mnemonic: &str) -> Option<()> {
        let commits = self.operands.pop_back_if(|last| last.kind == SCOREBOARD).is_some();
        let (columns, depth) = self.modifiers.take(|shape| {
            let (columns, depth) = shape.strip_prefix("64x")?.split_once('x')?;
            Some((columns.parse::<u32>().ok()?, depth))
        })?;
        let sum = if mnemonic == "IGMMA" { "S32" } else { self.modifiers.one_of(&["F16", "F32"])? };
        let a_type = self.modifiers.one_of(&FACTORS).unwrap_or("F16");
        let types = format!("{sum}.{a_type}.{}", self.modifiers.one_of(&FACTORS).unwrap_or(a_type)).to_lowercase();
        let opcode =
            format!("wgmma.mma_async.sync.aligned.m64n{columns}k{depth}{}.{types}", self.spell("SAT", ".satfinite"));
        let destination = self.take()?;
        let a = self.operands.pop_front_if(|next| matches!(next.kind, Kind::Register(..)));
        let (Operand { kind: Kind::Name(descriptors), suffix, .. }, c) = (self.take()?, self.take()?) else {
            return None;
        };
        let first = Operand::parse(descriptors.strip_prefix("gdesc[")?.strip_suffix(']')?);
        let adds = if self.operands.is_empty() { TRUE.into() } else { self.take_truth()? };
        let has = |flag| suffix.split('.').any(|part| part == flag);
        let is_understood = suffix.split('.').all(|part| ["", "negA", "negB", "tnspA", "tnspB"].contains(&part));
        if !is_understood || !c.is_sink() && c != destination {
            return None;
        }
        // A product with no destination only ends a group.
        if !destination.is_sink() {
            let mut operands =
                vec![braces(&self.registers(&destination, columns / if sum == "F16" { 4 } else { 2 }, "_")?)];
            operands.push(match &a {
                Some(a) => braces(&self.registers(a, 4, ZERO)?),
                None => self.bits(&first, Width::Wide)?,
            });
            operands
                .extend([self.bits(&following(&first, 2), Width::Wide)?, if c.is_sink() { ZERO.into() } else { adds }]);
            if sum != "S32" {
                let negations = [has("negA") || a.as_ref().is_some_and(|a| a.is_negated), has("negB")];
                operands.extend(negations.map(|is_negated| if is_negated { "-1" } else { "1" }.into()));
            }
            if a_type.ends_with("16") {
                operands.extend(
                    ["tnspA", "tnspB"][usize::from(a.is_some())..].iter().map(|flag| u8::from(has(*flag)).to_string()),
                );
            }
            self.emit(&opcode, &Vec::from_iter(operands.iter().map(String::as_str)));
        }
        if commits {
            self.emit("wgmma.commit_group.sync.aligned", &[]);
        }
        Some(())
    }

    /// The machine has every register for every thread, so a request for more succeeds at once.
    pub fn set_register_count(&mut self) -> Option<()> {
        self.modifiers.one_of(&["TRY_ALLOC", "DEALLOC"]).and(self.modifiers.one_of(&["CTAPOOL"]))?;
        self.take_predicates().iter().try_for_each(|has_succeeded| self.set(has_succeeded, Width::Truth, TRUE))?;
        self.take().map(drop)
    }
}
