//! Encodes values as little-endian bytes, and decodes them.

use super::layout::DataLayout;
use super::{Integer, RuntimeValue, Scalar};
use crate::execution::machine::{Byte, Word};
use crate::languages::ir::Type;
use smallvec::{SmallVec, smallvec};

pub type Bytes = SmallVec<[Byte; 16]>;

/// The byte of padding, and of memory that nothing was stored in.
pub const UNDEF: Byte = Byte { bits: 0, undefined: 0xff, uncertain: 0 };

/// The byte that a store of poison writes. Poison must survive in memory, since the optimiser may forward the store to
/// a load. No other byte has a bit set in both masks.
const POISON: Byte = Byte { bits: 0, undefined: 0xff, uncertain: 0xff };

impl DataLayout {
    pub fn encode(&self, ty: &Type, value: &RuntimeValue) -> Bytes {
        let mut bytes = smallvec![UNDEF; self.store_size(ty) as usize];
        self.encode_into(ty, value, &mut bytes);
        bytes
    }

    /// Writes the value into `bytes`, which must start as [`UNDEF`].
    pub fn encode_into(&self, ty: &Type, value: &RuntimeValue, bytes: &mut [Byte]) {
        let width = self.width(ty);
        for (index, member) in value.members().iter().enumerate() {
            match (ty, ty.member(index as u64)) {
                (Type::Array(..) | Type::Struct(_), Some(member_type)) => {
                    self.encode_into(member_type, member, &mut bytes[self.offset(ty, index) as usize..])
                }
                // A vector's lanes are packed without gaps, whatever their width.
                _ => put(member.scalar(), index * width as usize, width, bytes),
            }
        }
    }

    pub fn decode(&self, ty: &Type, bytes: &[Byte]) -> RuntimeValue {
        let width = self.width(ty);
        let members = (0..ty.member_count().unwrap_or(0)).filter_map(|index| Some((index as usize, ty.member(index)?)));
        match ty {
            Type::Array(..) | Type::Struct(_) | Type::Void => {
                members.map(|(index, member)| self.decode(member, &bytes[self.offset(ty, index) as usize..])).collect()
            }
            _ if !has_clean_padding(width * ty.lanes().unwrap_or(1), bytes) => {
                self.decode(ty, &vec![POISON; self.store_size(ty) as usize])
            }
            Type::Vector(..) => members.map(|(index, _)| take(index * width as usize, width, bytes).into()).collect(),
            _ => take(0, width, bytes).into(),
        }
    }
}

/// Whether the bits beyond `width` allow a load. An `i20` may be loaded only from where an `i20` was stored, which
/// leaves the rest of its last byte zero or undefined.
fn has_clean_padding(width: u32, bytes: &[Byte]) -> bool {
    let last = bytes.get(width as usize / 8);
    width.is_multiple_of(8) || last.is_none_or(|last| (last.bits & !last.undefined) >> (width % 8) == 0)
}

/// Whether the field is a whole number of aligned bytes within one word, and so needs no shifting and no wide integer.
fn is_whole_word(start: usize, width: u32) -> bool {
    start.is_multiple_of(8) && matches!(width, 8 | 16 | 32 | 64)
}

/// Writes `width` bits, from bit `start` on.
fn put(scalar: &Scalar, start: usize, width: u32, bytes: &mut [Byte]) {
    if scalar.is_exact() && is_whole_word(start, width) {
        let word = Word::exact(scalar.bits.word());
        return bytes[start / 8..][..width as usize / 8]
            .iter_mut()
            .enumerate()
            .for_each(|(i, byte)| *byte = word.byte(i));
    }
    let shift = (start % 8) as u32;
    let (moved, field) = (scalar.map(|bits| bits << shift), Integer::mask(width) << shift);
    let touched = &mut bytes[start / 8..(start + width as usize).div_ceil(8)];
    for (offset, chunk) in (0..).step_by(64).zip(touched.chunks_mut(8)) {
        let word = |integer: &Integer| (integer >> offset).word();
        let field = word(&field);
        let new = match moved.is_poison() {
            true => Word { bits: 0, undefined: field, uncertain: field },
            false => {
                Word { bits: word(&moved.bits), undefined: word(moved.undefined()), uncertain: word(moved.uncertain()) }
            }
        };
        for (index, byte) in chunk.iter_mut().enumerate() {
            let (new, kept) = (new.byte(index), !(field >> (8 * index)) as u8);
            *byte = Byte {
                bits: byte.bits & kept | new.bits,
                undefined: byte.undefined & kept | new.undefined,
                uncertain: byte.uncertain & kept | new.uncertain,
            };
        }
    }
}

fn take(start: usize, width: u32, bytes: &[Byte]) -> Scalar {
    let words = bytes[start / 8..(start + width as usize).div_ceil(8)].chunks(8).map(Word::from_bytes);
    let words: SmallVec<[Word; 2]> = words.collect();
    if is_whole_word(start, width) && words[0].is_exact() {
        return Scalar::exact(words[0].bits);
    }
    let gather = |part: fn(&Word) -> u64| {
        let whole = words.iter().rev().fold(Integer::ZERO, |high, word| high << 64 | Integer::from(part(word)));
        (whole >> (start % 8) as u32).unsigned(width)
    };
    if words.iter().all(|word| word.is_exact()) {
        return Scalar::exact(gather(|word| word.bits));
    }
    let (undefined, uncertain) = (gather(|word| word.undefined), gather(|word| word.uncertain));
    let is_poison = !(&undefined & &uncertain).is_zero();
    Scalar::masked(gather(|word| word.bits), undefined, uncertain).poison_if(is_poison)
}
