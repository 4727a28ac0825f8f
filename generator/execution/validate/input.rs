//! An input is a seed. Each parameter, each scalar in memory and each special register is drawn from it when it is first
//! read, to suit the type that it is read as.

use super::regions;
use crate::execution::edges::random::{self, nudge, pick, signed_float};
use crate::execution::eval::{Integer, Number, Promises, space_of};
use crate::execution::machine::{Space, Word, mix};
use crate::languages::ir::{FloatType, Type};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Zeros,
    /// Small whole numbers, which make good indices and exact floats.
    Small,
    /// Floats near 1, with all their digits. On half of the inputs, integers in memory have the bits of such floats too,
    /// since code often loads floats as integers.
    Ordinary,
    /// The values at which operations overflow, round or take a special case.
    Edges,
    /// The constants that the code mentions, and their neighbours.
    Constants,
    Random,
    /// A style is drawn for each value.
    Mixed,
}

/// Sizes that are often multiples of each other, and that keep nested loops short.
const SIZES: [u32; 16] = [1, 1, 2, 2, 2, 3, 4, 4, 5, 8, 8, 16, 32, 33, 64, 128];

/// Launches as programs make them, with whole warps and few blocks. Each special register has a list to draw from.
const LAUNCHES: [(&str, &[u64]); 10] = [
    ("ntid.x", &[32, 32, 64, 64, 128, 256]),
    ("ntid.y", &[1, 1, 2, 4]),
    ("ntid.z", &[1, 1, 2]),
    ("nctaid.x", &[1, 2, 2, 3]),
    ("nctaid.y", &[1, 2]),
    ("nctaid.z", &[1, 2]),
    ("tid.x", &[0, 0, 0, 1, 2, 5, 31, 32, 33]),
    ("tid.y", &[0, 0, 1]),
    ("ctaid.x", &[0, 0, 1]),
    ("ctaid.y", &[0, 0, 1]),
];

/// The constants in a function and its callees.
#[derive(Default)]
pub struct Constants {
    pub integers: Vec<Integer>,
    pub floats: Vec<f64>,
    /// Whether any operand is a float, constant or not.
    pub has_floats: bool,
}

#[derive(Clone)]
pub struct Input {
    seed: u64,
    style: Style,
    /// The values that are drawn differently from the rest, each as its key, its seed and its style.
    redrawn: Vec<(u64, u64, Style)>,
    /// The bits of the integers, pointers and special registers that are not drawn at all, by their key.
    pins: Rc<FxHashMap<u64, u64>>,
    constants: Rc<Constants>,
    /// Whether integer parameters are drawn from [`SIZES`], whatever the style.
    has_small_sizes: bool,
    /// The seed with which the IR's roundings are jittered, if they are.
    pub jitter: Option<u64>,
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
        let (redrawn, pins) = Default::default();
        Self { seed, style, redrawn, pins, constants, has_small_sizes: false, jitter: None, may_overlap: false }
    }

    /// A copy of the input with small sizes and an ordinary launch, on which most kernels do some work and end soon.
    pub fn with_small_sizes(&self) -> Self {
        let mut rng = Rng::with_seed(self.seed);
        let launch = LAUNCHES.map(|(name, values)| (hash_of(name), *pick(&mut rng, values)));
        Self { has_small_sizes: true, ..self.pinning(launch) }
    }

    /// A copy of the input in which all that was neither pinned nor redrawn has another seed and style.
    pub fn restyled(&self, seed: u64, style: Style) -> Self {
        Self { seed, style, ..self.clone() }
    }

    /// A copy of the input in which the values with these keys have these bits.
    pub fn pinning(&self, pins: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut copy = self.clone();
        Rc::make_mut(&mut copy.pins).extend(pins);
        copy
    }

    pub fn pinned(&self, key: u64) -> Option<u64> {
        self.pins.get(&key).copied()
    }

    pub fn may_meet_floats(&self) -> bool {
        self.constants.has_floats
    }

    pub fn jittered(&self, seed: u64) -> Self {
        Self { jitter: Some(seed), ..self.clone() }
    }

    /// Whether most floats are far from the limits of their type, where rounding decides more than the last places.
    pub fn has_tame_numbers(&self) -> bool {
        matches!(self.style, Style::Small | Style::Ordinary)
    }

    /// A copy of the input in which the value with this key is drawn from another seed, in another style.
    pub fn redrawing(&self, key: u64, seed: u64, style: Style) -> Self {
        let others = self.redrawn.iter().copied().filter(|(other, ..)| *other != key);
        let mut copy = Self { redrawn: others.chain([(key, seed, style)]).collect(), ..self.clone() };
        if self.pinned(key).is_some() {
            Rc::make_mut(&mut copy.pins).remove(&key);
        }
        copy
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
        let (pinned, is_parameter) = (self.pinned(key), regions::in_parameter(key).is_some());
        let drawn = match ty {
            _ if pinned.is_some() => Integer::from(pinned.unwrap_or(0)).unsigned(width),
            Type::Int(_) if is_parameter && self.has_small_sizes && style == self.style => {
                Integer::from(*pick(&mut rng, &SIZES)).unsigned(width)
            }
            Type::Int(16 | 32 | 64) if style == Style::Ordinary && !is_parameter && self.has_packed_floats() => {
                // A `bfloat` near 1 is also the upper part of an ordinary float of any other format.
                let part = |high: u64, _| high << 16 | self.float(&mut rng, style, FloatType::BFloat);
                (0..width / 16).fold(0, part).into()
            }
            Type::Pointer(_) => return pointer(&mut rng, style, ty, promises).into(),
            Type::Float(format) if width <= 64 => self.float(&mut rng, style, *format).into(),
            _ => self.integer(&mut rng, style, width).unsigned(width),
        };
        match promises.ranges.first().map(|(low, high)| (low, (high - low).unsigned(width))) {
            Some((low, count)) if !count.is_zero() => (low + (drawn - low).unsigned(width) % count).unsigned(width),
            _ => drawn,
        }
    }

    fn has_packed_floats(&self) -> bool {
        self.style == Style::Ordinary && self.seed & 2 == 0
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
        // On half of the inputs, every word is drawn as the same type, as in an array.
        let ty = pick(&mut Rng::with_seed(mix(self.seed, key * (self.seed & 1))), &types);
        let ty = if self.has_packed_floats() { &Int(64) } else { ty };
        let width = ty.bits().unwrap_or(64) as u32;
        let lane =
            |bit: u32| self.scalar(key.wrapping_add((bit / 8).into()), ty, width, &Promises::default()).word() << bit;
        (0..64).step_by(width as usize).map(lane).sum()
    }

    /// Draws the result of a call or of an instruction that involves other threads. It is often the first operand, as a
    /// shuffle's result is.
    pub fn result(&self, key: u64, is_of_call: bool, operand: Option<&Word>) -> u64 {
        if let Some(bits) = self.pinned(key) {
            return bits;
        }
        let drawn = |ty: Type, width| self.scalar(key, &ty, width, &Promises::default()).word();
        let (mut rng, style) = self.source(!key);
        match (rng.u8(..4), operand.filter(|operand| operand.is_exact() && !regions::is_private(operand.bits))) {
            (0 | 1, _) if is_of_call => drawn(Type::Pointer(0), 64),
            (0, Some(operand)) => operand.bits,
            (1, _) if !matches!(style, Style::Small | Style::Ordinary) => self.word(key),
            _ => drawn(Type::Int(32), 32),
        }
    }

    fn integer(&self, rng: &mut Rng, style: Style, width: u32) -> Integer {
        match style {
            Style::Zeros => Integer::ZERO,
            Style::Small | Style::Ordinary => {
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
            Style::Ordinary => signed_float(rng, format, |rng| bits(libm::scalbn(1.0 + rng.f64(), rng.i32(-2..2)))),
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
        1 | 2 if !matches!(style, Style::Small | Style::Ordinary) => aligned + align.max(1 << rng.u32(..5)),
        _ => aligned,
    }
}
