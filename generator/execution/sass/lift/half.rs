//! Arithmetic on pairs of `f16` or `bf16`.

use super::Lifter;
use super::values::{Value, Width, ZERO};
use crate::execution::sass::operand::Operand;

impl Lifter<'_> {
    fn half_type(&mut self) -> &'static str {
        // `.MMA` only chooses the unit that executes the instruction.
        self.modifiers.flag("MMA");
        if self.modifiers.flag("BF16_V2") { "bf16" } else { "f16" }
    }

    /// Reads a pair, whose suffix may repeat one half or convert an `f32` into both.
    fn pair(&mut self, operand: &Operand) -> Option<Value> {
        let word = self.bits(operand, Width::Word)?;
        let pair = match operand.suffix {
            "" | "H1_H0" => word,
            "H0_H0" => self.word("prmt.b32", &[&word, ZERO, "0x1010"]),
            "H1_H1" => self.word("prmt.b32", &[&word, ZERO, "0x3232"]),
            "F32" => {
                let single = self.with_signs(word, &operand.bare(), Width::Word, 0);
                self.word("cvt.rz.f16x2.f32", &[&single, &single])
            }
            _ => return None,
        };
        Some(self.with_signs(pair, operand, Width::Word, 0x8000_8000))
    }

    fn pairs(&mut self, operands: &[Operand]) -> Option<Vec<Value>> {
        operands.iter().map(|operand| self.pair(operand)).collect()
    }

    /// Reads one 16-bit float, from the upper half of the operand if that has `.H1`.
    pub fn narrow_float(&mut self, operand: &Operand) -> Option<Value> {
        let word = self.bits(operand, Width::Word)?;
        let index = ["", "H1"].iter().position(|suffix| *suffix == operand.suffix)?;
        let half = self.split(&word, Width::Half)[index].clone();
        Some(self.with_signs(half, operand, Width::Half, 0x8000))
    }

    pub fn half_arithmetic(&mut self, mnemonic: &str) -> Option<()> {
        let (ty, flush, name) = (self.half_type(), self.spell("FTZ", ".ftz"), mnemonic[1..4].to_lowercase());
        let clamp = self.choose(&[("SAT", ".sat"), ("RELU", ".relu")]).unwrap_or_default();
        let (destination, operands) = (self.take()?, self.take_values());
        let (mut inputs, mut ty) = (self.pairs(&operands)?, format!("{ty}x2"));
        // `HADD2.F32` adds the lower halves as `f32`.
        if self.modifiers.flag("F32") {
            for input in &mut inputs {
                let [low, _] = self.split(input, Width::Half);
                *input = self.word("cvt.f32.f16", &[&low]);
            }
            ty = Some("f32".into()).filter(|_| ty == "f16x2" && flush.is_empty())?;
        }
        let inputs = Vec::from_iter(inputs.iter().map(String::as_str));
        self.finish(&destination, Width::Word, &format!("{name}.rn{flush}{clamp}.{ty}"), &inputs)
    }

    pub fn half_extreme(&mut self) -> Option<()> {
        let (ty, destination, mut operands) = (self.half_type(), self.take()?, self.take_values());
        let (is_minimum, modifiers) = (self.take_truth()?, self.extreme_modifiers(&mut operands)?);
        let values = self.pairs(&operands)?;
        let apply = |lifter: &mut Self, name: &str, a: &str, b: &str| {
            lifter.word(&format!("{name}{modifiers}.{ty}x2"), &[a, b])
        };
        let result = self.extreme(&is_minimum, Width::Word, &values, apply)?;
        self.set(&destination, Width::Word, &result)
    }

    /// `HSETP2 p, q, a, b, other` gives a predicate for each half. `HSET2 d, a, b, other` gives a mask for each, or with
    /// `.BF` 1.0.
    pub fn compare_halves(&mut self, mnemonic: &str) -> Option<()> {
        let (ty, flush, relation) = (self.half_type(), self.spell("FTZ", ".ftz"), self.relation()?);
        let (first, second) = (self.take()?, if mnemonic == "HSET2" { None } else { self.take() });
        let [a, b, other] = self.take_all()?;
        let (a, b, other) = (self.pair(&a)?, self.pair(&b)?, self.truth(&other)?);
        let Some(second) = second else {
            let (combination, result) =
                (self.combination()?, if self.modifiers.flag("BF") { format!("{ty}x2") } else { "u32".into() });
            let opcode = format!("set.{relation}.{combination}{flush}.{result}.{ty}x2");
            return self.finish(&first, Width::Word, &opcode, &[&a, &b, &other]);
        };
        let outcomes: [Value; 2] = self.temporaries(Width::Truth);
        self.emit(&format!("setp.{relation}{flush}.{ty}x2"), &[&outcomes.join("|"), &a, &b]);
        self.set_outcomes(&[first, second], outcomes, &other)
    }
}
