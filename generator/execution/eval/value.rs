//! The values that IR computes with.

use super::Integer;
use std::rc::Rc;

/// An integer, a float's bits, or an address in its pointer's own space.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// The zero-extended bits. They always hold one of the possible values, so evaluation can go on.
    pub bits: Integer,
    quality: Quality,
}

/// How far a scalar's bits can be relied on. The masks mean what they do in a
/// [`Word`](crate::execution::machine::Word), and never overlap.
#[derive(Clone, Debug, PartialEq)]
enum Quality {
    Exact,
    Masked(Rc<Masks>),
    Poison,
}

#[derive(Debug, PartialEq)]
struct Masks {
    undefined: Integer,
    uncertain: Integer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RuntimeValue {
    Scalar(Scalar),
    /// A vector, an array or a struct. `void` has no members.
    Members(Rc<[RuntimeValue]>),
}

impl Scalar {
    pub const POISON: Self = Self { bits: Integer::ZERO, quality: Quality::Poison };

    #[inline]
    pub fn exact(bits: impl Into<Integer>) -> Self {
        Self { bits: bits.into(), quality: Quality::Exact }
    }

    pub fn masked(bits: Integer, undefined: Integer, uncertain: Integer) -> Self {
        if undefined.is_zero() && uncertain.is_zero() {
            return Self::exact(bits);
        }
        Self { bits, quality: Quality::Masked(Rc::new(Masks { uncertain: uncertain & !&undefined, undefined })) }
    }

    pub fn undef(width: u32) -> Self {
        Self::masked(Integer::ZERO, Integer::mask(width), Integer::ZERO)
    }

    #[inline]
    pub fn is_exact(&self) -> bool {
        matches!(self.quality, Quality::Exact)
    }

    #[inline]
    pub fn is_poison(&self) -> bool {
        matches!(self.quality, Quality::Poison)
    }

    /// Whether the scalar is neither poison nor in any part `undef`.
    #[inline]
    pub fn is_defined(&self) -> bool {
        !self.is_poison() && self.undefined().is_zero()
    }

    #[inline]
    pub fn undefined(&self) -> &Integer {
        if let Quality::Masked(masks) = &self.quality { &masks.undefined } else { &Integer::ZERO }
    }

    #[inline]
    pub fn uncertain(&self) -> &Integer {
        if let Quality::Masked(masks) = &self.quality { &masks.uncertain } else { &Integer::ZERO }
    }

    /// Marks these bits as uncertain too.
    pub fn or_uncertain(self, bits: Integer) -> Self {
        if self.is_poison() || bits.is_zero() {
            return self;
        }
        Self::masked(self.bits.clone(), self.undefined().clone(), self.uncertain() | bits)
    }

    /// The same scalar, with another of its possible values as its bits.
    #[inline]
    pub(super) fn with_bits(&self, bits: u64) -> Self {
        Self { bits: bits.into(), quality: self.quality.clone() }
    }

    #[inline]
    pub fn poison_if(self, is_poison: bool) -> Self {
        if is_poison { Self::POISON } else { self }
    }

    /// Moves the bits and both masks alike, as a shift or a truncation does.
    pub fn map(&self, f: impl Fn(&Integer) -> Integer) -> Self {
        match &self.quality {
            Quality::Exact => Self::exact(f(&self.bits)),
            Quality::Masked(masks) => Self::masked(f(&self.bits), f(&masks.undefined), f(&masks.uncertain)),
            Quality::Poison => Self::POISON,
        }
    }

    /// Merges two right results: the bits in which `other` differs become uncertain.
    pub fn or_else(self, other: &Self) -> Self {
        let uncertain = self.uncertain() | other.uncertain() | (&self.bits ^ &other.bits);
        Self::masked(self.bits.clone(), self.undefined() | other.undefined(), uncertain)
            .poison_if(self.is_poison() || other.is_poison())
    }

    /// Marks all `width` bits as uncertain.
    pub fn anything(&self, width: u32) -> Self {
        self.clone().or_uncertain(Integer::mask(width))
    }

    pub fn frozen(&self, width: u32) -> Self {
        let arbitrary = if self.is_poison() { Integer::mask(width) } else { self.undefined() | self.uncertain() };
        Self::masked(self.bits.clone(), Integer::ZERO, arbitrary)
    }

    /// The result of an operation in which any bit of an operand can affect any of the result's `width` bits. An
    /// `undef` operand is treated as poison, which can only make validation compare less.
    pub fn computed(operands: &[&Self], width: u32, compute: impl FnOnce() -> Self) -> Self {
        if operands.iter().all(|operand| operand.is_exact()) {
            compute()
        } else if operands.iter().all(|operand| operand.is_defined()) {
            compute().or_uncertain(Integer::mask(width))
        } else {
            Self::POISON
        }
    }
}

impl RuntimeValue {
    pub fn void() -> Self {
        Self::Members(Rc::default())
    }

    /// The lowest 64 bits of a scalar that has only one right value.
    #[inline(always)]
    pub(super) fn exact_word(&self) -> Option<u64> {
        match self {
            Self::Scalar(Scalar { bits: Integer::Small(bits), quality: Quality::Exact }) => Some(*bits as u64),
            _ => None,
        }
    }

    /// Overwrites the value with an exact scalar, in place where there is nothing to drop.
    #[inline(always)]
    pub(super) fn set_word(&mut self, word: u64) {
        match self {
            Self::Scalar(Scalar { bits: Integer::Small(bits), quality: Quality::Exact }) => *bits = word.into(),
            _ => *self = Scalar::exact(word).into(),
        }
    }

    /// A vector's lanes, or a scalar as its only lane.
    pub fn members(&self) -> &[Self] {
        match self {
            Self::Members(members) => members,
            scalar => std::slice::from_ref(scalar),
        }
    }

    /// One lane of a vector. A scalar stands for every lane.
    #[inline]
    pub fn lane(&self, index: usize) -> &Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::Members(members) => members.get(index).map_or(&Scalar::POISON, |member| member.lane(0)),
        }
    }

    #[inline]
    pub fn scalar(&self) -> &Scalar {
        self.lane(0)
    }

    pub fn all(&self, holds: &impl Fn(&Scalar) -> bool) -> bool {
        match self {
            Self::Scalar(scalar) => holds(scalar),
            Self::Members(members) => members.iter().all(|member| member.all(holds)),
        }
    }

    /// Combines two values of one type, scalar by scalar.
    pub fn zip(&self, other: &Self, f: &impl Fn(&Scalar, &Scalar) -> Scalar) -> Self {
        match self {
            Self::Scalar(scalar) => f(scalar, other.scalar()).into(),
            Self::Members(members) => members.iter().zip(other.members()).map(|(a, b)| a.zip(b, f)).collect(),
        }
    }

    pub fn poisoned(&self) -> Self {
        self.zip(self, &|_, _| Scalar::POISON)
    }

    /// Builds a vector of that many lanes, or a scalar.
    pub fn of_lanes<E>(lanes: Option<u32>, mut lane: impl FnMut(usize) -> Result<Scalar, E>) -> Result<Self, E> {
        match lanes {
            Some(lanes) => (0..lanes as usize).map(|index| lane(index).map(Self::Scalar)).collect(),
            None => lane(0).map(Self::Scalar),
        }
    }
}

impl From<Scalar> for RuntimeValue {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl FromIterator<RuntimeValue> for RuntimeValue {
    fn from_iter<T: IntoIterator<Item = RuntimeValue>>(members: T) -> Self {
        Self::Members(members.into_iter().collect())
    }
}
