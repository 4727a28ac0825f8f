//! Converts number literals to their bits.

use super::{FloatType, Value};

/// Parses an integer literal. One that does not fit the width is truncated, as in LLVM.
pub fn integer(text: &str, width: u32) -> Option<Value> {
    let (digits, radix) = match text.as_bytes() {
        [b'u' | b's', ..] => (text.get(3..)?, 16),
        _ => (text.trim_start_matches('-'), 10),
    };
    let is_negative = text.starts_with('-');
    if width <= 128 && radix == 10 {
        let magnitude =
            digits.bytes().fold(0u128, |sum, digit| sum.wrapping_mul(10).wrapping_add(u128::from(digit & 0xf)));
        let bits = if is_negative { magnitude.wrapping_neg() } else { magnitude };
        return Some(Value::Int(bits & u128::MAX >> (128 - width)));
    }
    let mut words = vec![0u64; width.div_ceil(64).max(2) as usize];
    for digit in digits.chars() {
        multiply_add(&mut words, radix.into(), digit.to_digit(radix)?.into());
    }
    if is_negative {
        words.iter_mut().for_each(|word| *word = !*word);
        multiply_add(&mut words, 1, 1);
    }
    // The highest bit that is set in `s0x...` is its sign.
    let sign_word = if text.starts_with('s') { words.iter().rposition(|word| *word != 0) } else { None };
    if let Some(top) = sign_word {
        words[top] |= u64::MAX << words[top].ilog2();
        words[top + 1..].fill(u64::MAX);
    }
    if width <= 128 {
        return Some(Value::Int((u128::from(words[1]) << 64 | u128::from(words[0])) & u128::MAX >> (128 - width)));
    }
    *words.last_mut()? &= u64::MAX >> (width.wrapping_neg() % 64);
    Some(Value::WideInt(words))
}

fn multiply_add(words: &mut [u64], factor: u64, mut carry: u64) {
    for word in words {
        let product = u128::from(*word) * u128::from(factor) + u128::from(carry);
        (*word, carry) = (product as u64, (product >> 64) as u64);
    }
}

/// Reads every spelling of LLVM 15 to 23. A decimal or a C-style hexadecimal literal is rounded to nearest.
pub fn float(text: &str, ty: FloatType) -> Option<u128> {
    let hex = |digits: &str| u128::from_str_radix(digits, 16).ok();
    let pattern = match (text.split_at_checked(3).unwrap_or(("", text)), ty) {
        (("f0x", digits), _) if digits.len() * 4 == ty.bits() as usize => hex(digits),
        (("0xH", digits), FloatType::Half) | (("0xR", digits), FloatType::BFloat) => hex(digits),
        (("0xK", digits), FloatType::X86Fp80) => hex(digits),
        // LLVM writes these two formats with the low word first.
        (("0xL", digits), FloatType::Fp128) | (("0xM", digits), FloatType::PpcFp128) if digits.len() == 32 => {
            hex(digits).map(|bits| bits.rotate_left(64))
        }
        _ => None,
    };
    if let Some(bits) = pattern {
        return (bits.checked_shr(ty.bits()).unwrap_or(0) == 0).then_some(bits);
    }
    let format = Format::of(ty)?;
    if let Some(digits) = text.strip_prefix("0x").filter(|digits| !digits.contains('.')) {
        let double = u64::from_str_radix(digits, 16).ok()?.into();
        let bits = Format::DOUBLE.convert(double, format);
        return (format.convert(bits, Format::DOUBLE) == double).then_some(bits);
    }
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let payload = |digits: &str| Some(hex(digits.strip_suffix(')')?)? & (format.quiet_bit() - 1));
    let bits = match magnitude.split_once("0x") {
        None if magnitude == "inf" => format.infinity(),
        None if magnitude == "qnan" => format.infinity() | format.quiet_bit(),
        None => decimal(magnitude, ty, format)?,
        Some(("nan(", digits)) => format.infinity() | format.quiet_bit() | payload(digits)?,
        Some(("snan(", digits)) => format.infinity() | payload(digits).filter(|payload| *payload != 0)?,
        Some(("", digits)) => {
            let (significand, places, exponent) = scientific(digits, 16, ['p', 'P'])?;
            format.round(significand, exponent - 4 * places)
        }
        Some(_) => return None,
    };
    Some(bits | u128::from(text.starts_with('-')) << (ty.bits() - 1))
}

fn decimal(text: &str, ty: FloatType, format: Format) -> Option<u128> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) || !text.contains('.') {
        return None;
    }
    match ty {
        FloatType::Float => Some(text.parse::<f32>().ok()?.to_bits().into()),
        // Going through a `double` would lose digits, so only what a few bits hold exactly is read.
        FloatType::Fp128 => {
            let (significand, places, exponent) = scientific(text, 10, ['e', 'E'])?;
            let power = exponent - places;
            let fives = 5u128.checked_pow(power.unsigned_abs().try_into().ok()?)?;
            let exact = match power {
                0.. => significand.checked_mul(fives),
                _ => (significand % fives == 0).then(|| significand / fives),
            };
            Some(format.round(exact?, power))
        }
        _ => Some(Format::DOUBLE.convert(text.parse::<f64>().ok()?.to_bits().into(), format)),
    }
}

/// Splits a literal into its digits as an integer, the number of digits after the point, and the exponent.
fn scientific(text: &str, radix: u32, markers: [char; 2]) -> Option<(u128, i64, i64)> {
    let (digits, exponent) = text.split_once(markers).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.')?;
    let significand = u128::from_str_radix(&[whole, fraction].concat(), radix).ok()?;
    Some((significand, fraction.len() as i64, exponent.parse::<i32>().ok()?.into()))
}

/// Converts to the `double` with the same value, or with the same NaN payload. Returns `None` for wider types.
pub fn to_double(bits: u128, ty: FloatType) -> Option<f64> {
    if ty.bits() > 64 {
        return None;
    }
    let format = Format::of(ty)?;
    Some(f64::from_bits(format.convert(bits, Format::DOUBLE) as u64))
}

/// An IEEE 754 format, described by the widths of its fields. The light library has no soft-float dependency.
#[derive(Clone, Copy)]
struct Format {
    exponent: u32,
    fraction: u32,
}

impl Format {
    const DOUBLE: Self = Self { exponent: 11, fraction: 52 };

    fn of(ty: FloatType) -> Option<Self> {
        let exponent = match ty {
            FloatType::Half => 5,
            FloatType::BFloat | FloatType::Float => 8,
            FloatType::Double => 11,
            FloatType::Fp128 => 15,
            FloatType::X86Fp80 | FloatType::PpcFp128 => return None,
        };
        Some(Self { exponent, fraction: ty.bits() - 1 - exponent })
    }

    fn infinity(self) -> u128 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    fn quiet_bit(self) -> u128 {
        1 << (self.fraction - 1)
    }

    /// The exponent of the smallest subnormal, as a power of two.
    fn least_exponent(self) -> i64 {
        2 - (1 << (self.exponent - 1)) - i64::from(self.fraction)
    }

    /// Rounds `significand * 2^exponent` to this format, to nearest with ties to even.
    fn round(self, significand: u128, exponent: i64) -> u128 {
        let Some(top) = significand.checked_ilog2() else { return 0 };
        let unit = (exponent + i64::from(top) - i64::from(self.fraction)).max(self.least_exponent());
        let rounded = match unit - exponent {
            dropped @ ..=0 => significand << -dropped,
            dropped @ ..128 => {
                let (kept, rest) = (significand >> dropped, significand << (128 - dropped));
                kept + u128::from(rest > 1 << 127 || rest == 1 << 127 && kept & 1 == 1)
            }
            dropped => u128::from(dropped == 128 && significand > 1 << 127),
        };
        // The leading bit of a normal number carries into the exponent.
        let biased = (unit - self.least_exponent()).min(1 << self.exponent) as u128;
        ((biased << self.fraction) + rounded).min(self.infinity())
    }

    fn convert(self, bits: u128, to: Self) -> u128 {
        let (fraction, biased) = (bits & ((1 << self.fraction) - 1), (bits & self.infinity()) >> self.fraction);
        let magnitude = match biased {
            0 => to.round(fraction, self.least_exponent()),
            _ if bits & self.infinity() == self.infinity() => {
                to.infinity() | fraction << (128 - self.fraction) >> (128 - to.fraction)
            }
            _ => to.round(fraction | 1 << self.fraction, self.least_exponent() + biased as i64 - 1),
        };
        magnitude | bits >> (self.exponent + self.fraction) << (to.exponent + to.fraction)
    }
}
