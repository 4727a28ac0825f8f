//! PTX's fundamental and packed types.

use super::format::Format;
use super::value::{Word, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// The width of one lane.
    pub bits: u32,
    pub lanes: u32,
}

impl Type {
    pub const PREDICATE: Self = Self::scalar(Class::Bits, 1);
    pub const U32: Self = Self::scalar(Class::Unsigned, 32);
    pub const U64: Self = Self::scalar(Class::Unsigned, 64);

    pub const fn scalar(class: Class, bits: u32) -> Self {
        Self { class, bits, lanes: 1 }
    }

    /// Reads a type from its name without the dot.
    pub fn parse(name: &str) -> Option<Self> {
        let (lane, lanes) = name.strip_suffix("x2").map_or((name, 1), |lane| (lane, 2));
        let (class, bits) = match (lane.split_at_checked(1)?, lanes) {
            (("p", "red"), 1) => return Some(Self::PREDICATE),
            (("b", bits @ ("8" | "16" | "32" | "64" | "128")), 1) => (Class::Bits, bits.parse().ok()?),
            (("u", bits @ ("8" | "32" | "64")), 1) | (("u", bits @ "16"), _) => (Class::Unsigned, bits.parse().ok()?),
            (("s", bits @ ("8" | "32" | "64")), 1) | (("s", bits @ "16"), _) => (Class::Signed, bits.parse().ok()?),
            _ => lane.parse().ok().map(|format: Format| (Class::Float(format), format.bits()))?,
        };
        (lanes == 1 || bits <= 32).then_some(Self { class, bits, lanes })
    }

    pub fn width(self) -> u32 {
        self.bits * self.lanes
    }

    pub fn bytes(self) -> u64 {
        self.width().div_ceil(8).into()
    }

    pub fn format(self) -> Option<Format> {
        if let Class::Float(format) = self.class { Some(format) } else { None }
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn doubled(self) -> Self {
        Self { bits: 2 * self.bits, ..self }
    }

    /// One lane's bits, extended to 64 as its signedness says.
    pub fn extend(self, bits: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed() { ((bits << spare) as i64 >> spare) as u64 } else { bits & mask(self.bits) }
    }

    /// The integer that one lane's bits stand for.
    pub fn integer(self, bits: u64) -> i128 {
        if self.is_signed() { (self.extend(bits) as i64).into() } else { self.extend(bits).into() }
    }

    pub fn saturate(self, integer: i128) -> u64 {
        let least = if self.is_signed() { -(1 << (self.bits - 1)) } else { 0 };
        integer.clamp(least, least + i128::from(mask(self.bits))) as u64
    }

    pub fn lane(self, word: Word, index: u32) -> Word {
        word.map(|bits| bits >> (index * self.bits) & mask(self.bits))
    }

    /// Packs a result for each lane.
    pub fn pack(self, mut lane: impl FnMut(u32) -> Word) -> Word {
        (0..self.lanes).fold(Word::default(), |word, index| word.with(lane(index), index * self.bits, self.bits))
    }
}
