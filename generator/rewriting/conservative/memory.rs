//! Splits a load or a store into aligned scalar ones, at the place of the original.

use super::scalars;
use crate::rewriting::llvm::{Builder, Layout, Type, Value};

/// The size of the widest scalar access, in bytes.
const WIDEST_SCALAR: u64 = 8;
const WIDEST_ACCESS: u64 = 16;

/// The most scalars that are joined into one value. A back end takes quadratic time over an aggregate that is built one
/// scalar at a time.
const JOIN_LIMIT: u64 = 256;

/// The smallest part of a value that has bytes of its own: one scalar, or a whole vector of lanes such as `i1`.
pub struct Unit<'c> {
    pub offset: u64,
    pub bytes: u64,
    pub scalar: Type<'c>,
    pub count: u32,
}

/// Divides a type that starts at `offset` into units, in the order of its scalars.
pub fn units<'c>(layout: &Layout, ty: Type<'c>, offset: u64) -> Vec<Unit<'c>> {
    let unit = |scalar, count| vec![Unit { offset, bytes: layout.stored_size(ty), scalar, count }];
    let Some(parts) = scalars::parts(ty) else { return unit(ty, 1) };
    let stride = match (ty.element(), ty.lanes()) {
        (Some(lane), Some(count)) if !layout.bits(lane).is_multiple_of(8) => return unit(lane, count),
        (Some(lane), Some(_)) => Some(layout.stored_size(lane)),
        (element, _) => element.map(|element| layout.size(element)),
    };
    let start = |index: usize| offset + stride.map_or_else(|| layout.offset(ty, index), |stride| stride * index as u64);
    parts.into_iter().enumerate().flat_map(|(index, part)| units(layout, part, start(index))).collect()
}

/// Inserts scalar loads before a load and returns their joined value, or `None` if the load must stay whole.
pub fn load_in_pieces<'c>(layout: &Layout, load: Value<'c>) -> Option<Value<'c>> {
    let (builder, ty) = (&Builder::before(load), load.ty());
    let access = Access { builder, layout, instruction: load, pointer: load.operands()[0], ty };
    (scalars::count(ty) <= JOIN_LIMIT && access.should_split())
        .then(|| scalars::join(builder, ty, &mut access.load().into_iter()))
}

pub struct Access<'a, 'c> {
    pub builder: &'a Builder<'c>,
    pub layout: &'a Layout,
    /// The load or store that is being split.
    pub instruction: Value<'c>,
    pub pointer: Value<'c>,
    /// The type of the value in memory.
    pub ty: Type<'c>,
}

impl<'c> Access<'_, 'c> {
    /// Whether the access is to be split. An atomic access stays whole, and so does a volatile one that a single
    /// instruction can do.
    pub fn should_split(&self) -> bool {
        let size = self.layout.stored_size(self.ty);
        let is_aggregate = scalars::is_composite(self.ty) && self.ty.lanes().is_none();
        let is_single = !is_aggregate && size.is_power_of_two() && size <= WIDEST_ACCESS.min(self.alignment_at(0));
        let is_simple = || units(self.layout, self.ty, 0).iter().all(|unit| self.pieces(unit).0 == self.ty);
        let is_indivisible = self.instruction.is_atomic() || (self.instruction.is_volatile() && is_single);
        !is_indivisible && !is_simple()
    }

    fn alignment_at(&self, offset: u64) -> u64 {
        1 << (u64::from(self.instruction.access_alignment()) | offset).trailing_zeros()
    }

    /// Returns the type in which a unit is loaded or stored, and the offset of each piece of that type.
    fn pieces(&self, unit: &Unit<'c>) -> (Type<'c>, Vec<u64>) {
        let bytes = self.alignment_at(unit.offset).min(1 << unit.bytes.trailing_zeros()).min(WIDEST_SCALAR);
        let is_whole = bytes == unit.bytes && u64::from(self.layout.bits(unit.scalar)) == 8 * bytes;
        let ty = if is_whole { unit.scalar } else { unit.scalar.integer(8 * bytes as u32) };
        (ty, (unit.offset..unit.offset + unit.bytes).step_by(bytes as usize).collect())
    }

    fn add(&self, offset: u64, build: impl FnOnce(Value<'c>) -> Value<'c>) -> Value<'c> {
        let access = build(self.builder.offset(self.pointer, offset));
        access.set_access(self.alignment_at(offset) as u32, self.instruction.is_volatile());
        access
    }

    /// Builds the scalar loads, and returns the loaded value's scalars.
    pub fn load(&self) -> Vec<Value<'c>> {
        let load = |unit: &Unit<'c>| {
            let (ty, offsets) = self.pieces(unit);
            let pieces = offsets.into_iter().map(|offset| self.add(offset, |pointer| self.builder.load(ty, pointer)));
            scalars::regroup(self.builder, self.layout, &Vec::from_iter(pieces), unit.scalar, unit.count)
        };
        units(self.layout, self.ty, 0).iter().flat_map(load).collect()
    }

    pub fn store(&self, values: Vec<Value<'c>>) {
        let mut values = values.into_iter();
        for unit in units(self.layout, self.ty, 0) {
            // A poison lane must not spread to those that share its byte.
            let isolate = |value| if unit.count > 1 { self.builder.freeze(value) } else { value };
            let own: Vec<Value> = values.by_ref().take(unit.count as usize).map(isolate).collect();
            let (ty, offsets) = self.pieces(&unit);
            let pieces = scalars::regroup(self.builder, self.layout, &own, ty, offsets.len() as u32);
            for (offset, piece) in offsets.into_iter().zip(pieces) {
                self.add(offset, |pointer| self.builder.store(piece, pointer));
            }
        }
    }
}
