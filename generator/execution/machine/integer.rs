//! Integer, logic and bit instructions, and how unknown bits pass through them.

use super::types::Type;
use super::value::{Word, mask};

/// Which part of a product is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Lo,
    Hi,
    Wide,
}

/// The modes of `prmt` that take no selector for each byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Permutation {
    F4e,
    B4e,
    Rc8,
    Ecl,
    Ecr,
    Rc16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerKind {
    Add,
    Sub,
    /// `mad`, or `mul` as a `mad` that adds nothing.
    Mad(Part),
    Mad24(Part),
    /// `dp4a` and `dp2a`, with the first of `b`'s bytes that they use.
    Dot {
        terms: u32,
        first_byte: u32,
        is_b_signed: bool,
    },
    Sad,
    Div,
    Rem,
    Abs,
    Neg,
    Min,
    Max,
    /// `Inc` and `Dec` are the wrapping updates of `atom`.
    Inc,
    Dec,
    /// Any function of three bits, given as the truth table of `lop3`.
    Logic(u8),
    Cnot,
    Shl,
    Shr,
    Funnel {
        is_left: bool,
        clamps: bool,
    },
    Prmt(Option<Permutation>),
    Bfe,
    Bfi,
    Brev,
    Szext {
        clamps: bool,
    },
    Bmsk {
        clamps: bool,
    },
    Popc,
    Clz,
    Bfind {
        gives_shift: bool,
    },
    Fns,
    CopySign,
    /// `selp`, which picks its first or second operand by a predicate.
    Select,
}

impl IntegerKind {
    pub const AND: Self = Self::Logic(0xf0 & 0xcc);
    pub const OR: Self = Self::Logic(0xf0 | 0xcc);
    pub const XOR: Self = Self::Logic(0xf0 ^ 0xcc);
    pub const NOT: Self = Self::Logic(!0xf0);
}

#[derive(Clone, Copy, Debug)]
pub struct IntegerOp {
    pub kind: IntegerKind,
    pub ty: Type,
    pub saturates: bool,
    /// Whether a `min` or a `max` has `.relu`.
    pub is_relu: bool,
}

fn logic(table: u8, a: u64, b: u64, c: u64) -> u64 {
    let entry = |index: u8| u64::from(table >> index & 1).wrapping_neg();
    let choose = |by: u64, zero: u64, one: u64| by & one | !by & zero;
    let pair = |index| choose(c, entry(index), entry(index + 1));
    choose(a, choose(b, pair(0), pair(2)), choose(b, pair(4), pair(6)))
}

/// A mask of the lowest `count` bits, for any count.
fn ones(count: u64) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

fn amount(bits: u64, clamps: bool) -> u64 {
    if clamps { bits.min(32) } else { bits & 31 }
}

fn permute(mode: Option<Permutation>, bytes: u64, selector: u64) -> u64 {
    let selectors = mode.map_or(selector, |mode| {
        let table = match mode {
            Permutation::F4e => [0x3210, 0x4321, 0x5432, 0x6543],
            Permutation::B4e => [0x5670, 0x6701, 0x7012, 0x0123],
            Permutation::Rc8 => [0x0000, 0x1111, 0x2222, 0x3333],
            Permutation::Ecl => [0x3210, 0x3211, 0x3222, 0x3333],
            Permutation::Ecr => [0x0000, 0x1110, 0x2210, 0x3210],
            Permutation::Rc16 => [0x1010, 0x3232, 0x1010, 0x3232],
        };
        table[selector as usize & 3]
    });
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as u8;
        result | u64::from(if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }) << (8 * index)
    })
}

fn nth_set_bit(bits: u64, base: u64, offset: i32) -> u64 {
    let is_set = |place: &u64| bits >> place & 1 == 1;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}

impl IntegerOp {
    pub fn new(kind: IntegerKind, ty: Type) -> Self {
        Self { kind, ty, saturates: false, is_relu: false }
    }

    /// Computes the result. Operands that the instruction lacks are zero. The caller cuts the result to its width.
    pub fn apply(&self, inputs: &[Word; 4]) -> Word {
        match self.ty.lanes {
            1 => self.lane(inputs),
            _ => self.ty.pack(|index| self.lane(&inputs.map(|input| self.ty.lane(input, index)))),
        }
    }

    /// The fast path for a scalar with exact operands. It returns `None` where [`Self::apply`] is needed.
    #[inline(always)]
    pub fn apply_exact(&self, values @ [a, b, c, _]: [u64; 4]) -> Option<u64> {
        match self.kind {
            _ if self.ty.lanes > 1 || self.saturates => None,
            IntegerKind::Add => Some(a.wrapping_add(b)),
            IntegerKind::AND => Some(a & b),
            IntegerKind::OR => Some(a | b),
            IntegerKind::Select => Some(if c == 0 { b } else { a }),
            _ => self.compute(values),
        }
    }

    fn lane(&self, inputs @ [a, b, c, d]: &[Word; 4]) -> Word {
        let values = [a.bits, b.bits, c.bits, d.bits];
        let Some(bits) = self.compute(values) else { return Word::garbage(a.bits) };
        if a.unknown() | b.unknown() | c.unknown() | d.unknown() == 0 {
            return Word::exact(bits);
        }
        let reach = |masks| self.reach(values, masks, inputs.map(Word::unknown));
        Word { bits, undefined: reach(inputs.map(|it| it.undefined)), uncertain: reach(inputs.map(|it| it.uncertain)) }
    }

    /// The bits of the result that the operands' bits in `masks` can change.
    fn reach(&self, values: [u64; 4], masks: [u64; 4], unknown: [u64; 4]) -> u64 {
        use IntegerKind::*;
        let any = masks[0] | masks[1] | masks[2] | masks[3];
        // This covers instructions that only move the bits of their first `data` operands, as the other operands
        // direct.
        let moved = |data: usize| match masks[data..].iter().all(|mask| *mask == 0) {
            true => self.compute(std::array::from_fn(|index| if index < data { masks[index] } else { values[index] })),
            false => None,
        };
        let reached = match self.kind {
            _ if any == 0 => Some(0),
            Add | Sub | Neg if !self.saturates => Some(any | any.wrapping_neg()),
            // Trailing zeros in one factor shift the other factor's unknown bits upwards. Machine code uses this to
            // drop the unwritten half of a register.
            Mad(Part::Lo | Part::Wide) => {
                let times = |mask: u64, by: usize| mask.unbounded_shl((values[by] | unknown[by]).trailing_zeros());
                let lowest = times(masks[0], 1) | times(masks[1], 0) | masks[2];
                Some(lowest | lowest.wrapping_neg())
            }
            Logic(table) => {
                let with = |flips: usize| {
                    let operand = |index: usize| values[index] ^ (unknown[index] * (flips >> index & 1) as u64);
                    logic(table, operand(0), operand(1), operand(2))
                };
                Some((1..8).fold(0, |changed, flips| changed | (with(flips) ^ with(0))) & any)
            }
            Shl | Shr | Bfe | Brev | Szext { .. } => moved(1),
            Funnel { .. } | Prmt(_) | Bfi | CopySign => moved(2),
            Select => moved(2).or(Some(masks[0] | masks[1] | unknown[0] | unknown[1] | (values[0] ^ values[1]))),
            _ => None,
        };
        reached.unwrap_or(u64::MAX)
    }

    fn sum(&self, a: i128, b: i128) -> u64 {
        if self.saturates { self.ty.saturate(a.wrapping_add(b)) } else { a.wrapping_add(b) as u64 }
    }

    /// Computes one lane, or returns `None` where the ISA leaves the result unspecified.
    fn compute(&self, [a, b, c, d]: [u64; 4]) -> Option<u64> {
        use IntegerKind::*;
        let (ty, width) = (self.ty, u64::from(self.ty.bits));
        let (x, y) = (ty.integer(a), ty.integer(b));
        let narrow = |bits: u32, value: u64| Type { bits, ..ty }.integer(value);
        let floor = if self.is_relu { 0 } else { i128::MIN };
        Some(match self.kind {
            Add => self.sum(x, y),
            Sub => self.sum(x, -y),
            Mad(Part::Lo | Part::Wide) => (x as u64).wrapping_mul(y as u64).wrapping_add(c),
            Mad(Part::Hi) => self.sum(x.wrapping_mul(y) >> width, ty.integer(c)),
            Mad24(part) => {
                self.sum((narrow(24, a) * narrow(24, b)) >> if part == Part::Hi { 16 } else { 0 }, ty.integer(c))
            }
            Dot { terms, first_byte, is_b_signed } => (0..terms).fold(c, |sum, term| {
                let byte = (b >> (8 * (first_byte + term))) as u8;
                let factor = if is_b_signed { i128::from(byte as i8) } else { byte.into() };
                sum.wrapping_add((narrow(32 / terms, a >> (32 / terms * term)) * factor) as u64)
            }),
            Sad => c.wrapping_add(x.abs_diff(y) as u64),
            Div => x.checked_div(y)? as u64,
            Rem => x.checked_rem(y)? as u64,
            Abs => x.unsigned_abs() as u64,
            Neg => a.wrapping_neg(),
            Min => x.min(y).max(floor) as u64,
            Max => x.max(y).max(floor) as u64,
            Inc if a >= b => 0,
            Inc => a + 1,
            Dec if a == 0 || a > b => b,
            Dec => a - 1,
            Logic(table) => logic(table, a, b, c),
            Cnot => (a == 0).into(),
            Shl => a.checked_shl(b as u32).unwrap_or(0),
            Shr => (x >> b.min(64)) as u64,
            Funnel { is_left: true, clamps } => (b << 32 | a) << amount(c, clamps) >> 32,
            Funnel { is_left: false, clamps } => (b << 32 | a) >> amount(c, clamps),
            Prmt(mode) => permute(mode, b << 32 | a, c),
            // The ISA takes a position and a length modulo 256, which the GPU does only for 32 bits.
            Bfe if width == 64 && (b | c) > 0xff => return None,
            Bfi if width == 64 && (c | d) > 0xff => return None,
            Bfe => match c & 0xff {
                0 => 0,
                length => narrow(length.min(width) as u32, (x >> (b & 0xff).min(64)) as u64) as u64,
            },
            Bfi => {
                let placed = |bits: u64| bits.checked_shl(c as u32 & 0xff).unwrap_or(0);
                let field = placed(ones(d & 0xff));
                b & !field | placed(a) & field
            }
            Brev => a.reverse_bits() >> (64 - width),
            Szext { clamps } => match amount(b, clamps) {
                0 => 0,
                length => narrow(length as u32, a) as u64,
            },
            Bmsk { clamps } => ones(amount(b, clamps)) << amount(a, clamps),
            Popc => a.count_ones().into(),
            Clz => u64::from(a.leading_zeros()) - (64 - width),
            Bfind { gives_shift } => match if x < 0 { !x } else { x }.checked_ilog2().map(u64::from) {
                Some(place) if gives_shift => width - 1 - place,
                place => place.unwrap_or(u64::MAX),
            },
            Fns if b > 31 || c as i32 == i32::MIN => return None,
            Fns => nth_set_bit(a, b, c as i32),
            CopySign => a & 1 << (width - 1) | b & mask(ty.bits) >> 1,
            Select if c == 0 => b,
            Select => a,
        })
    }
}

/// `a + b + carry` in the type's width, and the carry out.
pub fn add_with_carry(ty: Type, inputs @ [a, b, carry]: [Word; 3]) -> [Word; 2] {
    let sum = u128::from(a.bits) + u128::from(b.bits) + u128::from(carry.bits);
    let upwards = |any: u64| any | any.wrapping_neg();
    let undefined = upwards(a.undefined | b.undefined | carry.undefined);
    let uncertain = upwards(a.uncertain | b.uncertain | carry.uncertain);
    [Word { bits: sum as u64, undefined, uncertain }, Word::exact((sum >> ty.bits) as u64).depending_on(&inputs)]
}
