//! The tests of `setp`, `set`, `slct` and `testp`.

use super::format::Format;
use super::types::Type;
use super::value::Word;
use std::cmp::Ordering;

/// A comparison operator, as the set of outcomes for which it holds, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

impl Relation {
    pub const AT_LEAST: Self = Self(GREATER | EQUAL);

    pub fn is_equality(self) -> bool {
        self.0 == EQUAL || self.0 == LESS | GREATER
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (name, unordered) = name.strip_suffix('u').map_or((name, 0), |name| (name, UNORDERED));
        let outcomes = match name {
            "eq" => EQUAL,
            "ne" => LESS | GREATER,
            "lt" | "lo" => LESS,
            "le" | "ls" => LESS | EQUAL,
            "gt" | "hi" => GREATER,
            "ge" | "hs" => GREATER | EQUAL,
            "num" => LESS | EQUAL | GREATER,
            "nan" => UNORDERED,
            _ => return None,
        };
        Some(Self(outcomes | unordered))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub relation: Relation,
    pub ty: Type,
    pub flushes: bool,
}

impl Comparison {
    /// Compares one lane of the operands, and returns a predicate.
    pub fn apply(&self, a: Word, b: Word) -> Word {
        let Some(format) = self.ty.format() else { return self.integers(a, b) };
        let value = |word: Word| format.to_f64(if self.flushes { format.flush(word.bits) } else { word.bits });
        self.holds(value(a).partial_cmp(&value(b))).depending_on(&[format.settled(a), format.settled(b)])
    }

    fn integers(&self, a: Word, b: Word) -> Word {
        let result = self.holds(Some(self.ty.integer(a.bits).cmp(&self.ty.integer(b.bits))));
        let unknown = a.unknown() | b.unknown();
        let differing = (a.bits ^ b.bits) & !unknown;
        // A known bit that differs decides a test for equality. It also decides an ordering if it lies above all the
        // unknown bits.
        let is_equality = self.relation.is_equality();
        if unknown == 0 || differing > if is_equality { 0 } else { unknown } {
            result
        } else {
            result.depending_on(&[a, b])
        }
    }

    fn holds(&self, order: Option<Ordering>) -> Word {
        let outcome = match order {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        Word::exact((self.relation.0 & outcome != 0).into())
    }
}

#[derive(Clone, Copy, Debug, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Property {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

impl Property {
    pub fn test(self, format: Format, word: Word) -> Word {
        let (size, infinity) = (format.magnitude(word.bits), format.exponent());
        let is_subnormal = (1..=format.fraction()).contains(&size);
        let holds = match self {
            Self::Finite => size < infinity,
            Self::Infinite => size == infinity,
            Self::Number => size <= infinity,
            Self::NotANumber => size > infinity,
            // The ISA counts zero as normal.
            Self::Normal => size < infinity && !is_subnormal,
            Self::Subnormal => is_subnormal,
        };
        Word::exact(holds.into()).depending_on(&[format.settled(word).map(|bits| format.magnitude(bits))])
    }
}
