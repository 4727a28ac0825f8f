//! An input is a seed. Each parameter, each scalar in memory and each special register is drawn from it when it is first
//! read, to suit the type that it is read as.

use super::regions;
use crate::execution::edges::random::{self, nudge, pick, signed_float};
use crate::execution::eval::{Integer, Number, Promises, space_of};
use crate::execution::machine::{Space, Word, mix};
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
    /// Whether pointer parameters may lead to the same memory.
    pub may_overlap: bool,
}

pub fn hash_of(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

/// The word that the input of this seed, in mixed styles, has for a key. It serves callers that know no types.
pub fn untyped_word(seed: u64, key: u64) -> u64 {
    Input::new(seed, Style::Mixed, Rc::default()).word(key)
}

impl Input {
    pub fn new(seed: u64, style: Style, constants: Rc<Constants>) -> Self {
        Self { seed, style, redrawn: Vec::new(), constants, may_overlap: false }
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
                *pick(&mut rng, &[Zeros, Small, Small, Small, Edges, Edges, Constants, Random])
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
            |bit: u32| self.scalar(key.wrapping_add((bit / 8).into()), ty, width, &Promises::default()).word() << bit;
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
        match style {
            Style::Zeros => Integer::ZERO,
            Style::Small => {
                let limit = *pick(rng, &[3, 8, 8, 40]);
                rng.u32(..limit).into()
            }
            Style::Constants if !self.constants.integers.is_empty() => {
                pick(rng, &self.constants.integers) + Integer::from(nudge(rng))
            }
            Style::Random => random::uniform_integer(rng, width),
            _ => random::integer(rng, width),
        }
    }

    fn float(&self, rng: &mut Rng, style: Style, format: FloatType) -> u64 {
        let bits = |value: f64| Number::round(format, value).number.bits;
        match style {
            Style::Zeros => 0,
            Style::Small => signed_float(rng, format, |rng| bits(rng.u8(..8).into())),
            Style::Constants if !self.constants.floats.is_empty() => signed_float(rng, format, |rng| {
                bits(*pick(rng, &self.constants.floats)).saturating_add_signed(nudge(rng))
            }),
            Style::Random => signed_float(rng, format, |rng| match rng.bool() {
                true => bits(libm::scalbn(1.0 + rng.f64(), rng.i32(-8..12))),
                false => rng.u64(..Number { format, bits: 0 }.infinity()),
            }),
            _ => random::float(rng, format),
        }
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
