//! The bits of an operand that constants decide.

use super::{Node, Operand};

/// How many definitions deep an operand is followed.
const DEPTH: u32 = 5;

#[derive(Clone, Copy, Default)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
}

impl KnownBits {
    fn of(value: u64) -> Self {
        Self { zeros: !value, ones: value }
    }

    fn value(self, width: u32) -> Option<u64> {
        let mask = low_bits(width);
        ((self.zeros | self.ones) & mask == mask).then_some(self.ones & mask)
    }
}

fn low_bits(count: u32) -> u64 {
    u64::MAX.unbounded_shr(64u32.saturating_sub(count))
}

fn number(tokens: &[&str]) -> Option<u64> {
    match tokens {
        ["-", _] => number(&tokens[1..]).map(u64::wrapping_neg),
        [word] => {
            let word = word.trim_end_matches('U');
            let (digits, radix) = match word.split_at_checked(2) {
                Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => (digits, 16),
                Some(("0b" | "0B", digits)) => (digits, 2),
                _ => (word, if word.starts_with('0') { 8 } else { 10 }),
            };
            u64::from_str_radix(digits, radix).ok()
        }
        _ => None,
    }
}

impl Operand<'_> {
    /// Returns the operand's value in the width of its instruction, if it is always the same.
    pub fn constant(self) -> Option<u64> {
        self.known_bits().value(self.node.width())
    }

    pub fn known_bits(self) -> KnownBits {
        self.bits_within(DEPTH)
    }

    fn bits_within(self, depth: u32) -> KnownBits {
        match (number(self.source().tokens), self.definitions()) {
            (Some(value), _) => KnownBits::of(value),
            (None, &[index]) if depth > 0 => Node { index, ..self.node }.bits_within(depth - 1),
            _ => KnownBits::default(),
        }
    }
}

impl Node<'_> {
    /// Returns the instruction's result, if it is always the same.
    pub fn constant(self) -> Option<u64> {
        self.bits_within(DEPTH).value(self.width())
    }

    fn bits_within(self, depth: u32) -> KnownBits {
        let parts = self.opcode().split('.');
        let is_plain = parts.clone().count() == 2 + usize::from(self.has("lo") || self.mnemonic() == "cvt");
        let is_integer = parts.skip(1).all(|part| !part.contains(['f', 'x']));
        if self.results().len() != 1 || !is_plain || !(is_integer || self.mnemonic() == "mov") {
            return KnownBits::default();
        }
        let mut operands = self.operands().map(|operand| operand.bits_within(depth));
        let (a, b, width) = (operands.next().unwrap_or_default(), operands.next().unwrap_or_default(), self.width());
        let amount = b.value(32).filter(|amount| *amount < width.min(64).into()).map(|amount| amount as u32);
        // The low bits of a sum or product follow from the low bits of its operands.
        let low = |bits: u32, value: u64| (!value & low_bits(bits), value & low_bits(bits));
        let known = ((a.zeros | a.ones) & (b.zeros | b.ones)).trailing_ones();
        let (zeros, ones) = match (self.mnemonic(), amount) {
            ("mov", _) if self.operands().count() == 1 => (a.zeros, a.ones),
            ("cvt", _) => {
                let sizes = self.opcode().split('.').filter_map(|ty| ty.get(1..)?.parse().ok());
                let kept = low_bits(sizes.min().unwrap_or(0));
                (a.zeros & kept, a.ones & kept)
            }
            ("not", _) => (a.ones, a.zeros),
            ("and", _) => (a.zeros | b.zeros, a.ones & b.ones),
            ("or", _) => (a.zeros & b.zeros, a.ones | b.ones),
            ("xor", _) => (a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros),
            ("selp", _) => (a.zeros & b.zeros, a.ones & b.ones),
            ("shl", Some(amount)) => (a.zeros << amount | low_bits(amount), a.ones << amount),
            ("shr", Some(amount)) if !self.ty().starts_with('s') => {
                (a.zeros >> amount | !low_bits(width - amount), (a.ones & low_bits(width)) >> amount)
            }
            ("add", _) => low(known, a.ones.wrapping_add(b.ones)),
            ("sub", _) => low(known, a.ones.wrapping_sub(b.ones)),
            ("mul", _) => {
                low(known.max(a.zeros.trailing_ones() + b.zeros.trailing_ones()), a.ones.wrapping_mul(b.ones))
            }
            _ => (0, 0),
        };
        KnownBits { zeros, ones }
    }
}
