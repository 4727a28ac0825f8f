//! Takes vectors and aggregates apart into their scalars, and puts scalars together again.

use crate::rewriting::llvm::{Builder, Layout, Opcode, Type, Value};

/// A value with more scalars stays whole, since building one lane by lane takes quadratic memory.
const SCALAR_LIMIT: u64 = 2048;

pub fn is_composite(ty: Type) -> bool {
    ty.element().is_some() || ty.fields().is_some()
}

pub fn count(ty: Type) -> u64 {
    match (ty.fields(), ty.element()) {
        (Some(fields), _) => fields.into_iter().map(count).fold(0, u64::saturating_add),
        (_, Some(element)) => count(element).saturating_mul(ty.length().or(ty.lanes().map(u64::from)).unwrap_or(0)),
        _ => 1,
    }
}

pub fn is_too_large(ty: Type) -> bool {
    count(ty) > SCALAR_LIMIT
}

/// Returns the types of a vector's lanes, an array's elements or a struct's fields.
pub fn parts(ty: Type) -> Option<Vec<Type>> {
    let repeated = || Some(vec![ty.element()?; ty.length().or(ty.lanes().map(u64::from))? as usize]);
    ty.fields().or_else(repeated)
}

/// Returns the types of all of a type's scalars, in memory order.
pub fn types(ty: Type) -> Vec<Type> {
    parts(ty).map_or(vec![ty], |parts| parts.into_iter().flat_map(types).collect())
}

pub fn split<'c>(builder: &Builder<'c>, value: Value<'c>) -> Vec<Value<'c>> {
    let Some(parts) = parts(value.ty()) else { return vec![value] };
    (0..parts.len() as u32).flat_map(|index| split(builder, builder.extract(value, index))).collect()
}

/// Builds a value of type `ty` from its scalars. This is the inverse of [`split`].
pub fn join<'c>(builder: &Builder<'c>, ty: Type<'c>, scalars: &mut impl Iterator<Item = Value<'c>>) -> Value<'c> {
    let Some(parts) = parts(ty) else { return scalars.next().expect("one value for each scalar of the type") };
    (0..)
        .zip(parts)
        .fold(ty.undefined(), |whole, (index, part)| builder.insert(whole, index, join(builder, part, scalars)))
}

/// Reads the bits of scalars of one type, lowest first, as `count` scalars of type `ty`. Missing bits are zeros.
pub fn regroup<'c>(
    builder: &Builder<'c>,
    layout: &Layout,
    values: &[Value<'c>],
    ty: Type<'c>,
    count: u32,
) -> Vec<Value<'c>> {
    if values[0].ty() == ty {
        return values.to_vec();
    }
    let (from, to) = (layout.bits(values[0].ty()), layout.bits(ty));
    let cast = |ty: Type, for_pointers| if ty.address_space().is_some() { for_pointers } else { Opcode::BIT_CAST };
    let as_integer = |value: &Value<'c>| builder.cast(cast(value.ty(), Opcode::PTR_TO_INT), *value, ty.integer(from));
    let integers: Vec<Value> = values.iter().map(as_integer).collect();
    let shift = |opcode, value, bits: u32| if bits == 0 { value } else { builder.with_constant(opcode, value, bits) };
    let gather = |start: u32| {
        let overlapping = start / from..(start + to).div_ceil(from).min(integers.len() as u32);
        let pieces = overlapping.map(|index| {
            let piece = shift(Opcode::LSHR, integers[index as usize], start.saturating_sub(index * from));
            shift(Opcode::SHL, builder.resize(piece, to), (index * from).saturating_sub(start))
        });
        let bits = pieces.reduce(|low, high| builder.binary(Opcode::OR, low, high));
        builder.cast(cast(ty, Opcode::INT_TO_PTR), bits.unwrap_or_else(|| ty.integer(to).constant(0)), ty)
    };
    (0..count).map(|index| gather(index * to)).collect()
}
