//! Logic, shifts and fields of bits.

use super::Lifter;
use super::values::{TRUE, Width, ZERO};

impl Lifter<'_> {
    /// `LOP3.LUT [p,] d, a, b, c, table, q`, where `p` is `d != 0 || q`, or with `.PAND` `d != 0 && q`.
    pub fn logic(&mut self) -> Option<()> {
        self.modifiers.one_of(&["LUT"])?;
        let combination = if self.modifiers.flag("PAND") { "and" } else { "or" };
        let (flags, destination) = (self.take_predicates(), self.take()?);
        let (a, b, c, table) = (self.take_word()?, self.take_word()?, self.take_word()?, self.take_word()?);
        let (other, result) = (self.take_truth()?, self.word("lop3.b32", &[&a, &b, &c, &table]));
        if let Some(flag) = flags.first() {
            let is_set = self.test("setp.ne.u32", &[&result, ZERO]);
            let is_set = self.combine(combination, is_set, &other);
            self.set(flag, Width::Truth, &is_set)?;
        }
        self.set(&destination, Width::Word, &result)
    }

    /// Combines two predicates with `and`, `or` or `xor`.
    pub fn combine(&mut self, combination: &str, truth: String, other: &str) -> String {
        match (combination, other) {
            ("and", TRUE) | ("or" | "xor", ZERO) => truth,
            _ => self.test(&format!("{combination}.pred"), &[&truth, other]),
        }
    }

    /// `SHF d, low, amount, high` shifts 64 bits, and keeps one word. The type's width limits the amount.
    pub fn funnel_shift(&mut self) -> Option<()> {
        let is_left = self.modifiers.one_of(&["L", "R"])? == "L";
        let ty = self.modifiers.one_of(&["U32", "S32", "U64", "S64"])?;
        let (wraps, is_high) = (self.modifiers.flag("W"), self.modifiers.flag("HI"));
        let (destination, low, amount, high) = (self.take()?, self.take_word()?, self.take_word()?, self.take_word()?);
        if ty.ends_with("32") && is_left == is_high {
            let opcode =
                format!("shf.{}.{}.b32", if is_left { "l" } else { "r" }, if wraps { "wrap" } else { "clamp" });
            return self.finish(&destination, Width::Word, &opcode, &[&low, &high, &amount]);
        }
        let amount =
            if wraps { self.word("and.b32", &[&amount, if ty.ends_with("32") { "31" } else { "63" }]) } else { amount };
        let opcode = if is_left {
            "shl.b"
        } else if ty.starts_with('S') {
            "shr.s"
        } else {
            "shr.u"
        };
        if ty.ends_with("32") {
            let source = if is_left { &low } else { &high };
            return self.finish(&destination, Width::Word, &format!("{opcode}32"), &[source, &amount]);
        }
        let both = self.join(Width::Wide, &low, &high);
        let shifted = self.wide(&format!("{opcode}64"), &[&both, &amount]);
        let words = self.split(&shifted, Width::Word);
        self.set(&destination, Width::Word, &words[usize::from(is_high)])
    }

    /// `PRMT d, a, selector, b`.
    pub fn permute(&mut self) -> Option<()> {
        let mode = self.modifiers.one_of(&["F4E", "B4E", "RC8", "ECL", "ECR", "RC16"]);
        let mode = mode.map(|mode| format!(".{}", mode.to_lowercase())).unwrap_or_default();
        let (destination, a, selector, b) = (self.take()?, self.take_word()?, self.take_word()?, self.take_word()?);
        self.finish(&destination, Width::Word, &format!("prmt.b32{mode}"), &[&a, &b, &selector])
    }

    pub fn find_leading_one(&mut self) -> Option<()> {
        let (sign, shift) = (self.signedness(), self.spell("SH", ".shiftamt"));
        self.unary(&format!("bfind{shift}.{sign}32"))
    }

    pub fn field(&mut self, mnemonic: &str) -> Option<()> {
        let mode = if self.modifiers.flag("W") { "wrap" } else { "clamp" };
        let opcode = if mnemonic == "SGXT" {
            format!("szext.{mode}.{}32", self.signedness())
        } else {
            format!("bmsk.{mode}.b32")
        };
        self.unary(&opcode)
    }
}
