//! Arithmetic on `f32` and `f64`.

use super::Lifter;
use super::values::{Value, Width, ZERO};
use crate::execution::sass::operand::{Kind, Operand};

const SCALES: [(&str, f64); 6] = [("D8", 0.125), ("D4", 0.25), ("D2", 0.5), ("M2", 2.0), ("M4", 4.0), ("M8", 8.0)];

impl Lifter<'_> {
    pub fn rounding(&mut self) -> &'static str {
        self.choose(&[("RZ", "rz"), ("RM", "rm"), ("RP", "rp"), ("RN", "rn")]).unwrap_or("rn")
    }

    fn floats(&mut self, operands: &[Operand], width: Width) -> Option<Vec<Value>> {
        operands.iter().map(|operand| self.float(operand, width)).collect()
    }

    pub fn float_arithmetic(&mut self, mnemonic: &str) -> Option<()> {
        let width = if mnemonic.starts_with('D') { Width::Wide } else { Width::Word };
        let (rounding, flush, clamp) = (self.rounding(), self.spell("FTZ", ".ftz"), self.spell("SAT", ".sat"));
        let (destination, operands) = (self.take()?, self.take_values());
        let inputs = self.floats(&operands, width)?;
        // A scaled product is rounded once. It is exact as a double.
        if let ("FMUL", [a, b]) = (mnemonic, &inputs[..])
            && let Some(scale) = self.choose(&SCALES)
        {
            let [a, b] = [a, b].map(|factor| self.wide(&format!("cvt{flush}.f64.f32"), &[factor]));
            let product = self.wide("mul.rn.f64", &[&a, &b]);
            let scaled = self.wide("mul.rn.f64", &[&product, &format!("0d{:016X}", scale.to_bits())]);
            return self.finish(&destination, width, &format!("cvt.{rounding}{flush}{clamp}.f32.f64"), &[&scaled]);
        }
        let opcode = format!("{}.{rounding}{flush}{clamp}.f{}", mnemonic[1..].to_lowercase(), width.bits());
        self.finish(&destination, width, &opcode, &Vec::from_iter(inputs.iter().map(String::as_str)))
    }

    /// `FADD2` and its like compute on pairs of `f32`.
    pub fn paired_arithmetic(&mut self, mnemonic: &str) -> Option<()> {
        let opcode =
            format!("{}.{}{}.f32x2", mnemonic[1..4].to_lowercase(), self.rounding(), self.spell("FTZ", ".ftz"));
        let (destination, operands) = (self.take()?, self.take_values());
        let inputs = operands.iter().map(|operand| self.pair_of_floats(operand)).collect::<Option<Vec<_>>>()?;
        self.finish(&destination, Width::Wide, &opcode, &Vec::from_iter(inputs.iter().map(String::as_str)))
    }

    /// Reads a pair, whose suffix may swap its halves or repeat one register. `.NP` negates the upper half.
    fn pair_of_floats(&mut self, operand: &Operand) -> Option<Value> {
        let layout = operand.suffix.trim_end_matches(".NP");
        let [low, high] = match (layout, &operand.kind) {
            ("F32x2.HI_LO" | "F32x2.LO_HI", _) => {
                let pair = self.bits(operand, Width::Wide)?;
                let [low, high] = self.split(&pair, Width::Word);
                if layout.ends_with("HI") { [high, low] } else { [low, high] }
            }
            ("F32", _) | ("", Kind::Float) => {
                let word = self.bits(operand, Width::Word)?;
                [word.clone(), word]
            }
            _ => return None,
        };
        let upper = Operand { is_negated: operand.is_negated == (layout == operand.suffix), ..operand.clone() };
        let [low, high] =
            [(low, operand), (high, &upper)].map(|(half, signs)| self.with_signs(half, signs, Width::Word, 1 << 31));
        Some(self.join(Width::Wide, &low, &high))
    }

    /// Takes the modifiers of a minimum or a maximum, as PTX spells them. `.XORSIGN` reads the signs inside `|…|`,
    /// which a positive immediate lacks.
    pub fn extreme_modifiers(&mut self, operands: &mut [Operand]) -> Option<String> {
        let modifiers = [self.spell("FTZ", ".ftz"), self.spell("NAN", ".NaN"), self.spell("XORSIGN", ".xorsign.abs")];
        if !modifiers[2].is_empty() {
            let mut signed = operands.iter_mut().filter(|operand| operand.kind != Kind::Float);
            signed.try_for_each(|operand| std::mem::take(&mut operand.is_absolute).then_some(()))?;
        }
        Some(modifiers.concat())
    }

    pub fn float_extreme(&mut self) -> Option<()> {
        let (destination, mut operands, is_minimum) = (self.take()?, self.take_values(), self.take_truth()?);
        let (modifiers, values) = (self.extreme_modifiers(&mut operands)?, self.floats(&operands, Width::Word)?);
        let apply =
            |lifter: &mut Self, name: &str, a: &str, b: &str| lifter.word(&format!("{name}{modifiers}.f32"), &[a, b]);
        let result = self.extreme(&is_minimum, Width::Word, &values, apply)?;
        self.set(&destination, Width::Word, &result)
    }

    /// `FSETP p, q, a, b, other` and its like. `FSET.BF d, a, b, other` gives 1.0 or 0.
    pub fn compare_floats(&mut self, mnemonic: &str) -> Option<()> {
        let width = if mnemonic == "DSETP" { Width::Wide } else { Width::Word };
        let (first, second) = (self.take()?, if mnemonic == "FSET" { None } else { self.take() });
        let ([a, b, other], flush) = (self.take_all()?, self.spell("FTZ", ".ftz"));
        let (a, b, other) = (self.float(&a, width)?, self.float(&b, width)?, self.truth(&other)?);
        // `DSETP.MIN` says whether to choose `a`, and whether both operands are NaNs.
        if let Some(name) = self.choose(&[("MIN", "min"), ("MAX", "max")]) {
            let chosen = self.wide(&format!("{name}.f64"), &[&a, &b]);
            let is_number = self.test("setp.num.f64", &[&chosen, &chosen]);
            let is_first = self.test("setp.eq.and.b64", &[&chosen, &a, &is_number]);
            return self.set_outcomes(&[first, second?], [is_first, format!("!{is_number}")], &other);
        }
        let relation = self.relation()?;
        let outcome = self.test(&format!("setp.{relation}{flush}.f{}", width.bits()), &[&a, &b]);
        match second {
            Some(second) => self.set_outcomes(&[first, second], [outcome.clone(), format!("!{outcome}")], &other),
            None => {
                let (combination, _) = (self.combination()?, self.modifiers.one_of(&["BF"])?);
                let outcome = self.combine(combination, outcome, &other);
                self.finish(&first, Width::Word, "selp.b32", &["0x3f800000", ZERO, &outcome])
            }
        }
    }

    /// `MUFU` computes an approximation. ptxas refines a reciprocal or a root to the exact result from any
    /// approximation that is as close as the GPU's. So those two give the nearest value here, which is not marked as
    /// uncertain.
    pub fn special_function(&mut self) -> Option<()> {
        let [destination, source] = self.take_all()?;
        let name = self.modifiers.take(Some)?;
        if let Some(ty) = self.choose(&[("F16", "f16"), ("BF16", "bf16")]) {
            let flush = if (name, ty) == ("EX2", "bf16") { ".ftz" } else { "" };
            let value = self.narrow_float(&source)?;
            return self.finish(
                &destination,
                Width::Half,
                &format!("{}.approx{flush}.{ty}", name.to_lowercase()),
                &[&value],
            );
        }
        let mut value = self.float(&source, Width::Word)?;
        let opcode = match name {
            "RCP" => "rcp.nominal.ftz.f32",
            "RSQ" => "rsqrt.nominal.ftz.f32",
            "SQRT" => "sqrt.approx.ftz.f32",
            "EX2" => "ex2.approx.ftz.f32",
            "LG2" => "lg2.approx.ftz.f32",
            "TANH" => "tanh.approx.f32",
            // The angle is in turns.
            "SIN" | "COS" => {
                value = self.word("mul.rz.ftz.f32", &[&value, "0f40C90FDB"]);
                if name == "SIN" { "sin.approx.ftz.f32" } else { "cos.approx.ftz.f32" }
            }
            "RCP64H" | "RSQ64H" => {
                let double = self.join(Width::Wide, ZERO, &value);
                let result = self
                    .wide(if name == "RCP64H" { "rcp.nominal.ftz.f64" } else { "rsqrt.nominal.ftz.f64" }, &[&double]);
                let [_, high] = self.split(&result, Width::Word);
                return self.set(&destination, Width::Word, &high);
            }
            _ => return None,
        };
        self.finish(&destination, Width::Word, opcode, &[&value])
    }

    /// `FCHK p, a, b` says whether `a / b` needs the subroutine that handles every case. This sends it all operands and
    /// quotients near the ends of the range, which may be more than the GPU does.
    pub fn check_division(&mut self) -> Option<()> {
        let [destination, a, b] = self.take_all()?;
        let (a, b) = (self.float(&a, Width::Word)?, self.float(&b, Width::Word)?);
        let [a, b] = [a, b].map(|value| self.word("bfe.u32", &[&value, "23", "8"]));
        let (difference, mut is_hard) = (self.word("sub.s32", &[&a, &b]), Value::from(ZERO));
        for (exponent, least, most) in [(a, "27", "250"), (b, "4", "250"), (difference, "-100", "120")] {
            is_hard = self.test("setp.lt.or.s32", &[&exponent, least, &is_hard]);
            is_hard = self.test("setp.gt.or.s32", &[&exponent, most, &is_hard]);
        }
        self.set(&destination, Width::Truth, &is_hard)
    }
}
