//! Conversions between types.

use super::Lifter;
use super::values::{Value, Width, ZERO, hex};
use crate::execution::sass::operand::{Kind, Operand};

const INTEGERS: [&str; 12] = ["U2", "S2", "U4", "S4", "U8", "S8", "U16", "S16", "U32", "S32", "U64", "S64"];
const FLOATS: [&str; 4] = ["F16", "BF16", "F32", "F64"];

/// The types of `F2FP`, each with its name in PTX.
const PACKED: [(&str, &str); 10] = [
    ("F16", "f16"),
    ("BF16", "bf16"),
    ("TF32", "tf32"),
    ("F32", "f32"),
    ("E4M3", "e4m3"),
    ("E5M2", "e5m2"),
    ("E2M1", "e2m1"),
    ("E2M3", "e2m3"),
    ("E3M2", "e3m2"),
    ("E8", "ue8m0"),
];

/// The width in the name of a PTX type.
fn bits_of(ty: &str) -> u32 {
    ty.trim_start_matches(char::is_alphabetic).parse().unwrap_or(32)
}

impl Lifter<'_> {
    fn integer_type(&mut self) -> String {
        self.modifiers.one_of(&INTEGERS).unwrap_or("S32").to_lowercase()
    }

    fn float_type(&mut self) -> String {
        self.modifiers.one_of(&FLOATS).unwrap_or("F32").to_lowercase()
    }

    fn integral_rounding(&mut self) -> &'static str {
        self.choose(&[("TRUNC", "rzi"), ("FLOOR", "rmi"), ("CEIL", "rpi")]).unwrap_or("rni")
    }

    /// Reads the source of a conversion. A narrow one may name a byte or a half of its register.
    fn source(&mut self, operand: &Operand, ty: &str) -> Option<Value> {
        let bits = bits_of(ty);
        // An immediate is the upper word of a wide source.
        if let (Kind::Integer(upper), 64) = (&operand.kind, bits) {
            return Some(hex(upper << 32));
        }
        match (ty.contains('f'), operand.suffix.split_at_checked(1)) {
            (true, _) if bits == 16 => self.narrow_float(operand),
            (true, _) => self.float(operand, Width::of(bits)),
            (false, None) => self.integer(operand, Width::of(bits)),
            (false, Some((part, index))) => {
                let step = [("B", 8), ("H", 16)].into_iter().find(|(name, _)| *name == part)?.1;
                let word = self.integer(&Operand { suffix: "", ..operand.clone() }, Width::Word)?;
                Some(self.word("shr.u32", &[&word, &hex(step * index.parse::<u64>().ok()?)]))
            }
        }
    }

    pub fn convert(&mut self, mnemonic: &str) -> Option<()> {
        let (flush, [destination, source]) = (self.spell("FTZ", ".ftz"), self.take_all()?);
        let (to, from, mode) = match mnemonic {
            "I2F" | "I2FP" => (self.float_type(), self.integer_type(), self.rounding()),
            "F2I" => (self.integer_type(), self.float_type(), self.integral_rounding()),
            "F2F" => (self.float_type(), self.float_type(), self.rounding()),
            "I2I" => (self.integer_type(), self.integer_type(), self.choose(&[("SAT", "sat")])?),
            _ => {
                let ty = self.float_type();
                (ty.clone(), ty, self.integral_rounding())
            }
        };
        let width = if to.ends_with("f16") { Width::Half } else { Width::of(bits_of(&to)) };
        let value = self.source(&source, &from)?;
        let mut result = self.compute(width, &format!("cvt.{mode}{flush}.{to}.{from}"), &[&value]);
        // A NaN becomes 0 with `.NTZ`, and otherwise has only the highest bit set. PTX's choice depends on the types.
        if mnemonic == "F2I" && self.modifiers.flag("NTZ") == (from == "f64" || to.ends_with("64")) {
            return None;
        } else if width == Width::Half {
            result = self.join(Width::Word, &result, ZERO);
        }
        self.set(&destination, Width::of(width.bits()), &result)
    }

    /// `F2FP` converts two floats into one register. `.PACK_AB` takes `a` as the upper one and `b` as the lower one,
    /// `.UNPACK_B` takes both from `b`, and `.MERGE_C` puts the low bits of `c` above the result.
    pub fn pack_floats(&mut self) -> Option<()> {
        let (to, from) = (self.choose(&PACKED).unwrap_or("f16"), self.choose(&PACKED).unwrap_or("f32"));
        let rounding = self.rounding();
        let modifiers = format!("{rounding}{}{}", self.spell("RELU", ".relu"), self.spell("SATFINITE", ".satfinite"));
        let layout = self.modifiers.take(Some)?;
        let (layout, merges) =
            layout.strip_suffix("MERGE_C").map_or((layout, false), |it| (it.trim_end_matches('_'), true));
        let (destination, b) = (self.take()?, self.take()?);
        let width = if merges { Width::Half } else { Width::Word };
        let mut result = match layout {
            "PACK_AB" => {
                let lower = self.take()?;
                let (upper, lower) = (self.float(&b, Width::Word)?, self.float(&lower, Width::Word)?);
                self.compute(width, &format!("cvt.{modifiers}.{to}x2.{from}"), &[&upper, &lower])
            }
            "UNPACK_B" => {
                let pair = match from {
                    "f16" | "bf16" => self.float(&b, Width::Word)?,
                    "e2m1" => self.source(&b, "u8")?,
                    _ => self.narrow_float(&b)?,
                };
                self.compute(width, &format!("cvt.{modifiers}.{to}x2.{from}x2"), &[&pair])
            }
            "PACK_B" | "" => {
                let value = self.float(&b, Width::Word)?;
                self.compute(width, &format!("cvt.{modifiers}.{to}.{from}"), &[&value])
            }
            _ => return None,
        };
        if merges && to == "e2m1" {
            let (byte, c) = (self.join(Width::Word, &result, ZERO), self.take_word()?);
            result = self.word("prmt.b32", &[&byte, &c, "0x6540"]);
        } else if merges {
            let c = self.take()?;
            let upper = self.narrow_float(&c)?;
            result = self.join(Width::Word, &result, &upper);
        }
        self.set(&destination, Width::Word, &result)
    }

    /// `I2IP d, a, b, c` shifts `a` and then `b` into `c`, each saturated. `F2IP` first rounds them to integers.
    pub fn pack_integers(&mut self, mnemonic: &str) -> Option<()> {
        let (to, [destination, a, b, c]) = (self.integer_type(), self.take_all()?);
        let [a, b] = if mnemonic == "F2IP" {
            self.modifiers.one_of(&["F32"]).and(self.modifiers.one_of(&["NTZ"]))?;
            let opcode = format!("cvt.{}.s32.f32", self.integral_rounding());
            [self.float(&a, Width::Word)?, self.float(&b, Width::Word)?].map(|value| self.word(&opcode, &[&value]))
        } else {
            self.modifiers.one_of(&["S32"]).and(self.modifiers.one_of(&["SAT"]))?;
            [self.integer(&a, Width::Word)?, self.integer(&b, Width::Word)?]
        };
        // The suffix of `c` says how many of its bits are kept.
        let kept = (32 - 2 * bits_of(&to).min(16)).to_string();
        let c = self.bits(&c, Width::Word).filter(|_| c.suffix.is_empty() || c.suffix == kept)?;
        self.finish(&destination, Width::Word, &format!("cvt.pack.sat.{to}.s32.b32"), &[&a, &b, &c])
    }
}
