//! An input is a seed. Each parameter, each scalar in memory and each special register is drawn from it when it is first
//! read, to suit the type that it is read as.

use super::regions;
use crate::execution::eval::{Integer, Number, Promises, space_of};
use crate::execution::machine::{Space, Word, mask, mix};
use crate::languages::ir::{FloatType, Type};
use fastrand::Rng;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Zeros,
    /// Small whole numbers, which make good indices and exact floats.
    Small,
    /// The values at which operations overflow, round or change their case.
    Edges,
    /// The constants that the code mentions, and their neighbours.
    Constants,
    Random,
    /// A style is drawn for each value.
    Mixed,
}

/// The constants in a function and its callees.
#[derive(Default)]
pub struct Constants {
    pub integers: Vec<Integer>,
    pub floats: Vec<f64>,
}

#[derive(Clone)]
pub struct Input {
    seed: u64,
    style: Style,
    /// The values that are drawn differently from the rest, each as its key, its seed and its style.
    redrawn: Vec<(u64, u64, Style)>,
    constants: Rc<Constants>,
}

pub fn hash_of(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}

impl Input {
    pub fn new(seed: u64, style: Style, constants: Rc<Constants>) -> Self {
        Self { seed, style, redrawn: Vec::new(), constants }
    }

    /// A copy of the input in which the value with this key is drawn from another seed, in another style.
    pub fn redrawing(&self, key: u64, seed: u64, style: Style) -> Self {
        let others = self.redrawn.iter().copied().filter(|(other, ..)| *other != key);
        Self { redrawn: others.chain([(key, seed, style)]).collect(), ..self.clone() }
    }

    /// The generator and the style for the value with this key. The key of a value in memory is its address.
    pub fn source(&self, key: u64) -> (Rng, Style) {
        let redrawn = self.redrawn.iter().find(|(other, ..)| *other == key);
        let (seed, style) = redrawn.map_or((self.seed, self.style), |(_, seed, style)| (*seed, *style));
        let mut rng = Rng::with_seed(mix(seed, key));
        let style = match style {
            Style::Mixed => {
                use Style::*;
                pick(&mut rng, &[Zeros, Small, Small, Small, Edges, Edges, Constants, Random])
            }
            _ => style,
        };
        (rng, style)
    }

    pub fn scalar(&self, key: u64, ty: &Type, width: u32, promises: &Promises) -> Integer {
        let (mut rng, style) = self.source(key);
        let drawn = match ty {
            Type::Pointer(_) => return pointer(&mut rng, style, ty, promises).into(),
            Type::Float(format) if width <= 64 => self.float(&mut rng, style, *format).into(),
            _ => self.integer(&mut rng, style, width).unsigned(width),
        };
        match promises.ranges.first().map(|(low, high)| (low, (high - low).unsigned(width))) {
            Some((low, count)) if !count.is_zero() => (low + (drawn - low).unsigned(width) % count).unsigned(width),
            _ => drawn,
        }
    }

    /// Draws eight bytes that are read with no type, as by `memcpy` or inline PTX.
    pub fn word(&self, key: u64) -> u64 {
        use {FloatType::*, Type::Int};
        let types = [
            Int(8),
            Int(16),
            Int(32),
            Int(32),
            Int(64),
            Type::Float(Half),
            Type::Float(Float),
            Type::Float(Double),
            Type::Pointer(0),
        ];
        // Half of the inputs see one type everywhere, as in an array.
        let ty = pick(&mut Rng::with_seed(mix(self.seed, key * (self.seed & 1))), &types);
        let width = ty.bits().unwrap_or(64) as u32;
        let lane =
            |bit: u32| self.scalar(key.wrapping_add((bit / 8).into()), &ty, width, &Promises::default()).word() << bit;
        (0..64).step_by(width as usize).map(lane).sum()
    }

    /// Draws the result of a call or of an instruction that involves other threads. It is often the first operand, as a
    /// shuffle's result is.
    pub fn result(&self, key: u64, is_of_call: bool, operand: Option<&Word>) -> u64 {
        let drawn = |ty: Type, width| self.scalar(key, &ty, width, &Promises::default()).word();
        let (mut rng, style) = self.source(!key);
        match (rng.u8(..4), operand.filter(|operand| operand.is_exact() && !regions::is_private(operand.bits))) {
            (0 | 1, _) if is_of_call => drawn(Type::Pointer(0), 64),
            (0, Some(operand)) => operand.bits,
            (1, _) if style != Style::Small => self.word(key),
            _ => drawn(Type::Int(32), 32),
        }
    }

    fn integer(&self, rng: &mut Rng, style: Style, width: u32) -> Integer {
        let near = |rng: &mut Rng, number: Integer| number + Integer::from(pick(rng, &[-1, 0, 0, 1]));
        match style {
            Style::Zeros => Integer::ZERO,
            Style::Small => {
                let limit = pick(rng, &[3, 8, 8, 40]);
                rng.u32(..limit).into()
            }
            Style::Constants if !self.constants.integers.is_empty() => {
                let constant = pick(rng, &self.constants.integers);
                near(rng, constant)
            }
            Style::Random => {
                (0..width.div_ceil(64)).fold(Integer::ZERO, |high, _| high << 64 | Integer::from(rng.u64(..)))
            }
            _ => match rng.u8(..10) {
                0 | 1 => pick(rng, &[0, 1, 2, -1, -1, -2]).into(),
                2 | 3 => near(rng, Integer::power_of_two(width - 1)),
                4 | 5 => {
                    let power = Integer::power_of_two(rng.u32(..width)) * Integer::from(pick(rng, &[1, 1, -1]));
                    near(rng, power)
                }
                // A shift amount, in range or a little beyond.
                6 => rng.u32(..=width.saturating_mul(2)).into(),
                7 => (0..width.div_ceil(8)).fold(Integer::ZERO, |high, _| {
                    high << 8 | Integer::from(pick::<u8>(rng, &[0, 0, 1, 0x7f, 0x80, 0x80, 0xff, 0xff]))
                }),
                8 if matches!(width, 16 | 32 | 64) => {
                    let formats = [FloatType::Half, FloatType::Float, FloatType::Double];
                    self.float(rng, style, formats[width as usize / 32]).into()
                }
                _ => self.integer(rng, Style::Random, width) >> rng.u32(..width),
            },
        }
    }

    fn float(&self, rng: &mut Rng, style: Style, format: FloatType) -> u64 {
        let bits = |value: f64| Number::round(format, value).number.bits;
        let one = Number::round(format, 1.0).number;
        let near = |rng: &mut Rng, bits: u64| bits.saturating_add_signed(pick(rng, &[-1, 0, 0, 1]));
        let sign = if rng.u8(..3) == 0 { one.sign_bit() } else { 0 };
        let drawn = match style {
            Style::Zeros => return 0,
            Style::Small => bits(rng.u8(..8).into()),
            Style::Constants if !self.constants.floats.is_empty() => {
                let constant = pick(rng, &self.constants.floats);
                near(rng, bits(constant))
            }
            Style::Random if rng.bool() => bits(libm::scalbn(1.0 + rng.f64(), rng.i32(-8..12))),
            Style::Random => rng.u64(..one.infinity()),
            _ => match rng.u8(..8) {
                0 | 1 => bits(pick(rng, &[0.0, 0.0, 1.0, 1.0, 0.5, 1.5, 2.5, 3.0, 0.1, 1e10])),
                2 => pick(rng, &[one.infinity(), one.infinity() | one.quiet_bit(), one.infinity() - 1]),
                3 => pick(rng, &[1, one.quiet_bit(), one.least_normal() - 1, one.least_normal()]),
                // Where an integer type ends, or a float's fraction.
                4 | 5 => {
                    let exponent = pick(rng, &[-1, 0, 7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 127]);
                    near(rng, bits(libm::scalbn(1.0, exponent)))
                }
                // A tie when it is rounded to a narrower format, or nearly one.
                6 => {
                    let digits = pick(rng, &[8, 11, 24]);
                    let tie = libm::scalbn(f64::from(rng.u32(1 << digits..2 << digits) | 1), rng.i32(-4..12) - digits);
                    near(rng, bits(tie))
                }
                _ => bits(f64::from(rng.u16(..600)) / 2.0),
            },
        };
        let number = one.with_bits((drawn ^ sign) & mask(format.bits()));
        // The LangRef leaves much about signalling NaNs open.
        if number.is_nan() { number.bits | number.quiet_bit() } else { number.bits }
    }
}

/// Draws a pointer to memory of its own. Now and then it is null or poorly aligned, unless a promise forbids that.
fn pointer(rng: &mut Rng, style: Style, ty: &Type, promises: &Promises) -> u64 {
    let space = space_of(ty).ok().flatten().unwrap_or(Space::Global);
    let (region, align) = (regions::input(space), promises.align.unwrap_or(1).min(1 << 16));
    let quarter = (region.end - region.start) / 4;
    let aligned = (region.start + quarter + rng.u64(..2 * quarter)).next_multiple_of(align.max(256)) - space.window();
    match rng.u8(..16) {
        0 if style == Style::Edges && !promises.is_nonnull => 0,
        1 | 2 if style != Style::Small => aligned + align.max(1 << rng.u32(..5)),
        _ => aligned,
    }
}
