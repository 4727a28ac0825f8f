//! Integers of any size, so that each operation can be written as the LangRef's arithmetic. Few need more than `i128`.

use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;
use std::borrow::Borrow;
use std::cmp::Ordering;
use std::rc::Rc;
use std::{fmt, ops};

/// An integer of any size. Bitwise operations see it in two's complement, with an infinite sign extension.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Small(i128),
    /// A number that does not fit in `Small`.
    Big(Rc<BigInt>),
}

use Integer::{Big, Small};

impl Integer {
    pub const ZERO: Self = Small(0);
    pub const ONE: Self = Small(1);

    pub fn power_of_two(exponent: u32) -> Self {
        Self::ONE << exponent
    }

    /// A number that has ones in the lowest `width` bits.
    #[inline]
    pub fn mask(width: u32) -> Self {
        if width < 127 { Small((1 << width) - 1) } else { Self::power_of_two(width) - Self::ONE }
    }

    /// Builds an unsigned number from its words, least significant first.
    pub fn from_words(words: &[u64]) -> Self {
        BigInt::from_bytes_le(Sign::Plus, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()))).into()
    }

    fn big(&self) -> BigInt {
        match self {
            Small(small) => (*small).into(),
            Big(big) => BigInt::clone(big),
        }
    }

    /// The lowest `width` bits, read as an unsigned number.
    pub fn unsigned(&self, width: u32) -> Self {
        self & Self::mask(width)
    }

    /// The lowest `width` bits, read as a signed number.
    pub fn signed(&self, width: u32) -> Self {
        match self {
            Small(small) if width <= 128 => Small(small << (128 - width) >> (128 - width)),
            _ if self.bit(width - 1) => self | !Self::mask(width),
            _ => self.unsigned(width),
        }
    }

    pub fn read_as(&self, is_signed: bool, width: u32) -> Self {
        if is_signed { self.signed(width) } else { self.unsigned(width) }
    }

    pub fn fits(&self, is_signed: bool, width: u32) -> bool {
        self.read_as(is_signed, width) == *self
    }

    /// The nearest number that fits an integer type of this signedness and width.
    pub fn saturated(self, is_signed: bool, width: u32) -> Self {
        let greatest = Self::mask(width - u32::from(is_signed));
        self.clamp(if is_signed { !&greatest } else { Self::ZERO }, greatest)
    }

    /// The lowest 64 bits.
    #[inline]
    pub fn word(&self) -> u64 {
        match self {
            Small(small) => *small as u64,
            Big(_) => self.unsigned(64).word(),
        }
    }

    pub fn bit(&self, index: u32) -> bool {
        (self >> index).word() & 1 == 1
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self, Small(0))
    }

    pub fn abs(&self) -> Self {
        if *self < Self::ZERO { Self::ZERO - self } else { self.clone() }
    }

    /// The number of bits in the magnitude.
    pub fn length(&self) -> u32 {
        match self {
            Small(small) => 128 - small.unsigned_abs().leading_zeros(),
            Big(big) => big.bits() as u32,
        }
    }

    /// The number of trailing zeros, or `None` if the number is zero.
    pub fn trailing_zeros(&self) -> Option<u32> {
        (self & (Self::ZERO - self)).length().checked_sub(1)
    }
}

impl From<BigInt> for Integer {
    fn from(big: BigInt) -> Self {
        big.to_i128().map_or_else(|| Big(Rc::new(big)), Small)
    }
}

impl From<u128> for Integer {
    fn from(value: u128) -> Self {
        value.try_into().map_or_else(|_| BigInt::from(value).into(), Small)
    }
}

macro_rules! from_narrow {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Integer {
            #[inline]
            fn from(value: $ty) -> Self {
                Small(value.into())
            }
        }
    )*};
}

from_narrow!(bool, u8, u32, i32, u64, i64);

/// Implements binary operators that take their operands by value or by reference.
macro_rules! operators {
    ($($name:ident::$method:ident = $small:expr;)*) => {$(
        impl<T: Borrow<Integer>> ops::$name<T> for &Integer {
            type Output = Integer;

            #[inline]
            fn $method(self, other: T) -> Integer {
                if let (Small(a), Small(b)) = (self, other.borrow()) && let Some(result) = $small(*a, *b) {
                    return Small(result);
                }
                ops::$name::$method(self.big(), other.borrow().big()).into()
            }
        }

        impl<T: Borrow<Integer>> ops::$name<T> for Integer {
            type Output = Integer;

            fn $method(self, other: T) -> Integer {
                ops::$name::$method(&self, other)
            }
        }
    )*};
}

operators! {
    Add::add = i128::checked_add;
    Sub::sub = i128::checked_sub;
    Mul::mul = i128::checked_mul;
    Div::div = i128::checked_div;
    Rem::rem = i128::checked_rem;
    BitAnd::bitand = |a, b| Some(a & b);
    BitOr::bitor = |a, b| Some(a | b);
    BitXor::bitxor = |a, b| Some(a ^ b);
}

macro_rules! bit_operators {
    ($($ty:ty),*) => {$(
        impl ops::Shl<u32> for $ty {
            type Output = Integer;

            fn shl(self, amount: u32) -> Integer {
                match self {
                    Small(small) if self.length().saturating_add(amount) < 128 => Small(small << amount),
                    _ => (self.big() << amount).into(),
                }
            }
        }

        impl ops::Shr<u32> for $ty {
            type Output = Integer;

            fn shr(self, amount: u32) -> Integer {
                match self {
                    Small(small) => Small(small >> amount.min(127)),
                    _ => (self.big() >> amount).into(),
                }
            }
        }

        impl ops::Not for $ty {
            type Output = Integer;

            fn not(self) -> Integer {
                self ^ Small(-1)
            }
        }
    )*};
}

bit_operators!(Integer, &Integer);

impl Ord for Integer {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Integer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.big().fmt(f)
    }
}

impl fmt::LowerHex for Integer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::LowerHex::fmt(&self.big(), f)
    }
}
