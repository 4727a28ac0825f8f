//! Address spaces and pointer arithmetic. Objects lie far apart, so an address stands for its pointer's provenance.

use super::constant::Scope;
use super::{Integer, IrProgram, RuntimeValue, Scalar, Stop};
use crate::execution::machine::Space;
use crate::languages::ir::{Body, CastOp, Flag, Instruction, LocalId, Op, Operand, Type};
use rustc_hash::{FxHashMap, FxHashSet};

/// The state space that a pointer type points into, or `None` for the generic space.
pub fn space_of(pointer: &Type) -> Result<Option<Space>, Stop> {
    match pointer.scalar() {
        Type::Pointer(0) => Ok(None),
        Type::Pointer(1) => Ok(Some(Space::Global)),
        Type::Pointer(3 | 7) => Ok(Some(Space::Shared)),
        Type::Pointer(4) => Ok(Some(Space::Const)),
        Type::Pointer(5) => Ok(Some(Space::Local)),
        other => Err(Stop::Unsupported(format!("`{other}` is not modelled"))),
    }
}

/// The generic form of an address, or `None` if the address lies outside its pointer's space.
pub fn generic_address(pointer: &Type, address: &Scalar) -> Result<Option<u64>, Stop> {
    let address = address.bits.word();
    Ok(space_of(pointer)?.map_or(Some(address), |space| space.generic(address)))
}

pub fn cast(from: &Type, to: &Type, width: u32, pointer: &Scalar) -> Result<Scalar, Stop> {
    let (source, target) = (space_of(from)?, space_of(to)?);
    let window = |space: Option<Space>| space.map_or(0, Space::window);
    let generic = generic_address(from, pointer)?;
    let cast = match generic.filter(|address| target.is_none_or(|space| space == Space::of(*address))) {
        // The optimiser and `cvta` give different results for a cast of null, so any value is right.
        _ if pointer.bits.is_zero() && window(source) != window(target) => Scalar::undef(width).frozen(width),
        Some(address) => Scalar::exact(address - window(target)),
        None => Scalar::POISON,
    };
    Ok(Scalar::computed(&[pointer], width, || cast))
}

/// The locals that are cast to a pointer which is then used as an address, each with that pointer's type.
fn cast_pointers(body: &Body) -> FxHashMap<LocalId, Type> {
    let addresses = body.instructions().filter_map(|instruction| match &instruction.op {
        Op::Load { address, .. }
        | Op::Store { address, .. }
        | Op::AtomicRmw { address, .. }
        | Op::CmpXchg { address, .. }
        | Op::GetElementPtr { base: address, .. } => address.local(),
        _ => None,
    });
    let addresses = FxHashSet::from_iter(addresses);
    let casts = body.instructions().filter_map(|instruction| match &instruction.op {
        Op::Cast(CastOp::IntToPtr | CastOp::BitCast, bits) if bits.ty.bits().is_some() => {
            addresses.contains(&instruction.result?).then_some((bits.local()?, instruction.ty.clone()))
        }
        _ => None,
    });
    casts.collect()
}

impl IrProgram<'_> {
    /// The pointer type that the integer or bytes in this local are cast to, if any. It matters since no made-up number
    /// is a valid address.
    pub fn as_pointer(&self, function: usize, local: LocalId) -> Option<&Type> {
        let body = self.body(function).ok()?;
        let pointer = self.cast_pointers[function].get_or_init(|| cast_pointers(body)).get(&local)?;
        (self.layout.store_size(pointer) == self.layout.store_size(&body.locals[local].ty)).then_some(pointer)
    }
}

impl Scope<'_> {
    pub fn element_pointer(
        &self,
        instruction: &Instruction,
        element: &Type,
        base: &Operand,
        indices: &[Operand],
    ) -> Result<RuntimeValue, Stop> {
        let (layout, flags) = (&self.program.layout, instruction.flags);
        let (width, bases) = (layout.width(&base.ty), self.value(base)?);
        let may_not_wrap = flags.has(Flag::InBounds) || flags.has(Flag::Nusw);
        RuntimeValue::of_lanes(instruction.ty.lanes(), |lane| {
            let start = bases.lane(lane);
            let (mut ty, mut address) = (element, start.bits.clone());
            let (mut is_exact, mut is_poison) = (start.is_exact(), !start.is_defined());
            let bounds = self.bounds(&base.ty, start)?;
            let is_inside = |address: &Integer| bounds.as_ref().is_none_or(|bounds| bounds.contains(address));
            for (position, operand) in indices.iter().enumerate() {
                let indices = self.value(operand)?;
                let (index, index_width) = (indices.lane(lane), layout.width(&operand.ty));
                let number = index.bits.signed(index_width);
                let offset = match ty {
                    _ if position == 0 => &number * Integer::from(layout.size(ty)),
                    Type::Array(_, member) | Type::Vector(_, member) => {
                        ty = member;
                        &number * Integer::from(layout.size(ty))
                    }
                    _ => {
                        let offset = layout.offset(ty, number.word() as usize);
                        ty = ty.member(number.word()).unwrap_or(ty);
                        offset.into()
                    }
                };
                address = address + &offset;
                is_exact &= index.is_exact();
                is_poison |= !index.is_defined()
                    || (may_not_wrap && !(offset.fits(true, width) && address.fits(false, width)))
                    || (flags.has(Flag::Nuw) && (offset < Integer::ZERO || !address.fits(false, width)))
                    || (flags.has(Flag::InBounds) && !is_inside(&address));
            }
            let result = Scalar::exact(address.unsigned(width));
            // A pointer that strays into another object may not be used there.
            is_poison |= !is_inside(&result.bits) && self.bounds(&base.ty, &result)?.is_some();
            Ok(if is_exact { result } else { result.or_uncertain(Integer::mask(width)) }.poison_if(is_poison))
        })
    }

    /// The bounds of the object that a pointer points into or just past, in the pointer's own space. Null is an empty
    /// object.
    fn bounds(&self, ty: &Type, pointer: &Scalar) -> Result<Option<std::ops::RangeInclusive<Integer>>, Stop> {
        if pointer.bits.is_zero() {
            return Ok(Some(Integer::ZERO..=Integer::ZERO));
        }
        let window = space_of(ty)?.map_or(0, Space::window);
        let object = generic_address(ty, pointer)?.and_then(|address| self.memory?.object(address));
        Ok(object.map(|object| (object.start - window).into()..=(object.end() - window).into()))
    }
}
