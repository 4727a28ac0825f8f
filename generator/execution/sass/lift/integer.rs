//! Moves, selections and integer arithmetic.

use super::Lifter;
use super::values::{TRUE, Value, Width, ZERO};
use crate::execution::sass::operand::{Kind, Operand};

/// A term of a sum. A negated one is its complement and a 1, so that subtracting 0 gives a carry.
struct Addend {
    value: Value,
    is_negated: bool,
}

impl Lifter<'_> {
    fn width(&mut self) -> Width {
        if self.modifiers.flag("64") { Width::Wide } else { Width::Word }
    }

    pub fn copy(&mut self) -> Option<()> {
        let width = self.width();
        // The optional last operand is a mask of the lanes of each quad that take part.
        if self.operands.len() == 3 && self.operands[2].kind == Kind::Integer(0xf) {
            self.operands.pop_back();
        }
        let [destination, source] = self.take_all()?;
        let value = self.integer(&source, width)?;
        self.set(&destination, width, &value)
    }

    pub fn select(&mut self, mnemonic: &str) -> Option<()> {
        let (width, [destination, a, b, condition]) = (self.width(), self.take_all()?);
        let read = if mnemonic == "FSEL" { Self::float } else { Self::integer };
        let (a, b, condition) = (read(self, &a, width)?, read(self, &b, width)?, self.truth(&condition)?);
        self.finish(&destination, width, &format!("selp.b{}", width.bits()), &[&a, &b, &condition])
    }

    /// Applies an operand's `-` or `~` to a value that was computed from its bits.
    fn addend(&mut self, value: Value, operand: &Operand, width: Width) -> Option<Addend> {
        let value = match operand.is_inverted {
            true => self.compute(width, &format!("not.b{}", width.bits()), &[&value]),
            false => value,
        };
        (operand.suffix.is_empty() && !operand.is_absolute).then_some(Addend { value, is_negated: operand.is_negated })
    }

    fn plain_addend(&mut self, operand: &Operand, width: Width) -> Option<Addend> {
        let value = self.bits(operand, width)?;
        self.addend(value, operand, width)
    }

    /// Adds the terms and the carries that end the instruction, and writes the carries out. Two of those together hold
    /// a count from 0 to 2.
    fn sum(&mut self, mut terms: Vec<Addend>, width: Width, carries_out: &[Operand]) -> Option<Value> {
        let bits = width.bits();
        let is_extended = self.modifiers.flag("X");
        for carry in self.take_predicates() {
            let carry = self.truth(&carry).filter(|_| is_extended)?;
            if carry != ZERO {
                let value = self.compute(width, &format!("selp.b{bits}"), &["1", ZERO, &carry]);
                terms.push(Addend { value, is_negated: false });
            }
        }
        let carries_out = Vec::from_iter(carries_out.iter().filter(|carry| !carry.is_sink()));
        let (mut sum, mut carried) = (Value::from(ZERO), Value::from(ZERO));
        for Addend { value, is_negated } in terms {
            let operation = if is_negated { "sub" } else { "add" };
            if !is_negated && (value == ZERO || sum == ZERO) {
                sum = if sum == ZERO { value } else { sum };
            } else if carries_out.is_empty() {
                sum = self.compute(width, &format!("{operation}.u{bits}"), &[&sum, &value]);
            } else {
                sum = self.compute(width, &format!("{operation}.cc.u{bits}"), &[&sum, &value]);
                carried = self.word("addc.u32", &[&carried, ZERO]);
            }
        }
        for (carry, count) in carries_out.into_iter().zip(["0", "1"]) {
            self.finish(carry, Width::Truth, "setp.gt.u32", &[&carried, count])?;
        }
        Some(sum)
    }

    /// `IADD3 d, [carries out,] a, b, c [, carries in]`, and `IADD` with two terms.
    pub fn add(&mut self) -> Option<()> {
        let (width, destination, carries_out) = (self.width(), self.take()?, self.take_predicates());
        let terms = self.take_values().iter().map(|term| self.plain_addend(term, width)).collect::<Option<_>>()?;
        let sum = self.sum(terms, width, &carries_out)?;
        self.set(&destination, width, &sum)
    }

    /// `IMAD d, [carry out,] a, b, c [, carry in]`. With `.WIDE` or `.HI`, the product and `c` have 64 bits.
    pub fn multiply_add(&mut self) -> Option<()> {
        // These modifiers change nothing. They only name the simpler operation that the instruction amounts to with its
        // operands.
        self.modifiers.one_of(&["MOV", "SHL", "IADD"]);
        let (part, sign) = (self.modifiers.one_of(&["WIDE", "HI"]), self.signedness());
        let width = if part.is_some() { Width::Wide } else { Width::Word };
        let (destination, carries_out) = (self.take()?, self.take_predicates());
        let (a, b, c) = (self.take_word()?, self.take_word()?, self.take()?);
        let value = match part {
            _ if a == ZERO || b == ZERO => ZERO.into(),
            Some(_) => self.wide(&format!("mul.wide.{sign}32"), &[&a, &b]),
            None => self.word("mul.lo.u32", &[&a, &b]),
        };
        let terms = vec![Addend { value, is_negated: false }, self.plain_addend(&c, width)?];
        let sum = self.sum(terms, width, &carries_out)?;
        if part == Some("HI") {
            let [_, high] = self.split(&sum, Width::Word);
            return self.set(&destination, Width::Word, &high);
        }
        self.set(&destination, width, &sum)
    }

    /// `LEA d, [carry out,] a, b, [high,] shift [, carry in]` adds `a << shift` to `b`. With `.HI` it adds the upper word
    /// of `high:a << shift`, where `.SX32` makes `high` the sign of `a`.
    pub fn shift_add(&mut self) -> Option<()> {
        let (destination, carries_out, a, b) = (self.take()?, self.take_predicates(), self.take()?, self.take()?);
        let low = self.bits(&a, Width::Word)?;
        let high = match (self.modifiers.flag("HI"), self.modifiers.flag("SX32")) {
            (true, true) => Some(self.word("shr.s32", &[&low, "31"])),
            (true, false) => Some(self.take_word()?),
            (false, _) => None,
        };
        let shift = self.take_word()?;
        let shifted = match high {
            Some(high) => self.word("shf.l.clamp.b32", &[&low, &high, &shift]),
            None => self.word("shl.b32", &[&low, &shift]),
        };
        let terms = vec![self.addend(shifted, &a, Width::Word)?, self.plain_addend(&b, Width::Word)?];
        let sum = self.sum(terms, Width::Word, &carries_out)?;
        self.set(&destination, Width::Word, &sum)
    }

    /// `s`, or `u` if the instruction has `.U32`.
    pub fn signedness(&mut self) -> char {
        if self.modifiers.flag("U32") { 'u' } else { 's' }
    }

    /// Takes the type of `VIADD` or of a minimum, and spells it as PTX would.
    fn lane_type(&mut self) -> Option<String> {
        let known = ["U32", "S32", "U64", "S64", "U16x2", "S16x2", "U8x4", "S8x4"];
        let ty = self.modifiers.one_of(&known).or_else(|| self.modifiers.flag("16x2").then_some("U16x2"));
        ty.map(str::to_lowercase)
    }

    /// Applies `add`, `sub`, `min` or `max` to each lane of the type.
    fn on_lanes(&mut self, operation: &str, ty: &str, saturates: bool, a: &str, b: &str) -> Value {
        let (sign, saturation) = (&ty[..1], if saturates { ".sat" } else { "" });
        match ty.split_once('x') {
            Some((_, lanes)) => {
                self.word(&format!("v{operation}{lanes}.{sign}32.{sign}32.{sign}32{saturation}"), &[a, b, ZERO])
            }
            None if ty.ends_with("64") => self.wide(&format!("{operation}.{ty}"), &[a, b]),
            None => self.word(&format!("{operation}{saturation}.{ty}"), &[a, b]),
        }
    }

    fn sum_of_lanes(&mut self, ty: &str, saturates: bool, a: &Operand, b: &Operand) -> Option<Value> {
        let (a, b) = if a.is_negated { (b, a) } else { (a, b) };
        let x = self.integer(a, Width::Word).filter(|_| !a.is_negated || !ty.contains('x'))?;
        let y = self.integer(&Operand { is_negated: false, ..b.clone() }, Width::Word)?;
        Some(self.on_lanes(if b.is_negated { "sub" } else { "add" }, ty, saturates, &x, &y))
    }

    pub fn add_lanes(&mut self) -> Option<()> {
        let (ty, saturates) = (self.lane_type().unwrap_or("u32".into()), self.modifiers.flag("ISAT"));
        let [destination, a, b] = self.take_all()?;
        let sum = self.sum_of_lanes(&ty, saturates, &a, &b)?;
        self.set(&destination, Width::Word, &sum)
    }

    /// A minimum if the predicate after the operands holds, and otherwise a maximum. `VIADDMNMX` first adds two of them.
    pub fn integer_extreme(&mut self, mnemonic: &str) -> Option<()> {
        let ty = self.lane_type().unwrap_or("s32".into());
        let width = if ty.ends_with("64") { Width::Wide } else { Width::Word };
        // The predicate results stand before or after the value. Each says whether its half of a pair is the first operand's.
        let (mut flags, destination) = (self.take_predicates(), self.take()?);
        flags.extend(self.take_predicates());
        let (mut operands, is_minimum) = (self.take_values(), self.take_truth()?);
        let has_flags = !flags.iter().all(Operand::is_sink);
        let is_pair = mnemonic == "VIMNMX" && ty.ends_with("x2") && flags.len() == 2;
        if !self.take_predicates().iter().all(Operand::is_sink) || has_flags && !is_pair {
            return None;
        }
        let mut values = Vec::new();
        if mnemonic == "VIADDMNMX" {
            values.push(self.sum_of_lanes(&ty, false, operands.first()?, operands.get(1)?)?);
            operands.drain(..2);
        }
        for operand in &operands {
            values.push(self.integer(operand, width)?);
        }
        let extreme =
            self.extreme(&is_minimum, width, &values, |lifter, name, a, b| lifter.on_lanes(name, &ty, false, a, b))?;
        if has_flags {
            let changed = self.word("xor.b32", &[&extreme, &values[0]]);
            // If both results are one predicate, the GPU leaves that of the lower half in it.
            for (flag, half) in flags.iter().zip(self.split(&changed, Width::Half)).rev() {
                self.finish(flag, Width::Truth, "setp.eq.u16", &[&half, ZERO])?;
            }
            return self.set(&destination, width, &extreme);
        }
        let result =
            if self.modifiers.flag("RELU") { self.on_lanes("max", &ty, false, &extreme, ZERO) } else { extreme };
        self.set(&destination, width, &result)
    }

    /// Folds the values with `min` if the predicate holds, and otherwise with `max`.
    pub fn extreme(
        &mut self,
        is_minimum: &str,
        width: Width,
        values: &[Value],
        apply: impl Fn(&mut Self, &str, &str, &str) -> Value,
    ) -> Option<Value> {
        let mut fold = |name| values.iter().cloned().reduce(|a, b| apply(self, name, &a, &b));
        match is_minimum {
            TRUE => fold("min"),
            ZERO => fold("max"),
            _ => {
                let (least, most) = (fold("min")?, fold("max")?);
                Some(self.compute(width, &format!("selp.b{}", width.bits()), &[&least, &most, is_minimum]))
            }
        }
    }

    pub fn absolute_difference(&mut self, mnemonic: &str) -> Option<()> {
        let sign = if self.modifiers.one_of(&["U32", "U8"]).is_some() { 'u' } else { 's' };
        match mnemonic {
            "VABSDIFF" => self.unary(&format!("sad.{sign}32")),
            _ => {
                let accumulates = self.spell("ACC", ".add");
                self.unary(&format!("vabsdiff4.u32.{sign}32.{sign}32{accumulates}"))
            }
        }
    }

    pub fn dot_product(&mut self) -> Option<()> {
        let name = match self.modifiers.one_of(&["4A", "2A"])? {
            "4A" => "dp4a",
            _ => self.choose(&[("LO", "dp2a.lo"), ("HI", "dp2a.hi")])?,
        };
        let types = [("U8", "u32"), ("U16", "u32"), ("S8", "s32"), ("S16", "s32")];
        let (a, b) = (self.choose(&types)?, self.choose(&types)?);
        self.unary(&format!("{name}.{a}.{b}"))
    }
}
