//! Evaluates the instructions that have no side effect, lane by lane.

use super::constant::Scope;
use super::float_operations::{FloatMode, FloatUnit};
use super::{Integer, IrProgram, RuntimeValue, Scalar, Stop, integer_operations as integers, pointer};
use crate::languages::ir::{CastOp, Flags, Instruction, Op, Operand, Type};

impl Scope<'_> {
    pub fn compute(&self, instruction: &Instruction) -> Result<RuntimeValue, Stop> {
        let (ty, flags, layout) = (&instruction.ty, instruction.flags, &self.program.layout);
        let lanes = ty.lanes();
        match &instruction.op {
            Op::Binary(op, a, b) if op.is_float() => {
                let (unit, a, b) = (self.unit(ty, flags)?, self.value(a)?, self.value(b)?);
                // `!fpmath` allows an error of some units in the last place.
                let is_rough = instruction.metadata.get("fpmath").is_some();
                RuntimeValue::of_lanes(lanes, |i| {
                    Ok(unit.uncertain_if(is_rough, unit.binary(*op, a.lane(i), b.lane(i))))
                })
            }
            Op::Binary(op, a, b) => {
                let (width, a, b) = (layout.width(ty), self.value(a)?, self.value(b)?);
                RuntimeValue::of_lanes(lanes, |i| integers::binary(*op, flags, width, a.lane(i), b.lane(i)))
            }
            Op::FNeg(a) => {
                let (unit, a) = (self.unit(ty, flags)?, self.value(a)?);
                RuntimeValue::of_lanes(lanes, |i| Ok(unit.negate(a.lane(i))))
            }
            Op::ICmp(predicate, a, b) => {
                let (width, a, b) = (layout.width(&a.ty), self.value(a)?, self.value(b)?);
                RuntimeValue::of_lanes(lanes, |i| Ok(integers::compare(*predicate, flags, width, a.lane(i), b.lane(i))))
            }
            Op::FCmp(predicate, a, b) => {
                let (unit, a, b) = (self.unit(&a.ty, flags)?, self.value(a)?, self.value(b)?);
                RuntimeValue::of_lanes(lanes, |i| Ok(unit.compare(*predicate, a.lane(i), b.lane(i))))
            }
            Op::Cast(CastOp::BitCast, a) => Ok(layout.decode(ty, &layout.encode(&a.ty, &self.value(a)?))),
            Op::Cast(op, operand) => {
                let a = self.value(operand)?;
                RuntimeValue::of_lanes(lanes, |i| self.cast(*op, flags, operand.ty.scalar(), ty.scalar(), a.lane(i)))
            }
            Op::Freeze(a) => Ok(self.program.map_scalars(ty, &self.value(a)?, &Scalar::frozen)),
            Op::Select { condition, then, otherwise } => {
                let (choice, then, otherwise) = (self.value(condition)?, self.value(then)?, self.value(otherwise)?);
                let lane = |i: usize| select(choice.lane(i), &then.members()[i], &otherwise.members()[i]);
                let chosen = match condition.ty.lanes() {
                    Some(lanes) => (0..lanes as usize).map(lane).collect(),
                    None => select(choice.scalar(), &then, &otherwise),
                };
                Ok(passed_on(self.float_mode.with(flags), ty, chosen))
            }
            Op::ExtractElement { vector, index } => {
                let (vector, index) = (self.value(vector)?, self.value(index)?);
                let index = index.scalar();
                let lane = position(index, &vector).map_or(Scalar::POISON, |lane| vector.lane(lane).clone());
                Ok(Scalar::computed(&[index], layout.width(ty), || lane).into())
            }
            Op::InsertElement { vector, element, index } => {
                let (vector, element, index) = (self.value(vector)?, self.value(element)?, self.value(index)?);
                let Some(lane) = position(index.scalar(), &vector) else { return Ok(vector.poisoned()) };
                let inserted = replaced(&vector, &[lane as u32], element);
                RuntimeValue::of_lanes(lanes, |i| {
                    Ok(Scalar::computed(&[index.scalar()], layout.width(ty), || inserted.lane(i).clone()))
                })
            }
            Op::ShuffleVector { left, right, mask } => {
                let both = [self.value(left)?.members(), self.value(right)?.members()].concat();
                let lane = |source: &Option<u32>| both.get((*source)? as usize).cloned();
                Ok(mask.iter().map(|source| lane(source).unwrap_or(Scalar::POISON.into())).collect())
            }
            Op::ExtractValue { aggregate, indices } => {
                let member = |value: RuntimeValue, index: &u32| value.members().get(*index as usize).cloned();
                indices.iter().try_fold(self.value(aggregate)?, member).ok_or(Stop::Undefined("a missing member"))
            }
            Op::InsertValue { aggregate, element, indices } => {
                Ok(replaced(&self.value(aggregate)?, indices, self.value(element)?))
            }
            Op::GetElementPtr { element, base, indices } => self.element_pointer(instruction, element, base, indices),
            _ => Err(Stop::Unsupported("an instruction with an effect stands in a constant".to_owned())),
        }
    }

    pub fn unit(&self, ty: &Type, flags: Flags) -> Result<FloatUnit, Stop> {
        float_unit(ty, self.float_mode.with(flags))
            .ok_or_else(|| Stop::Unsupported(format!("arithmetic on `{}` is not modelled", ty.scalar())))
    }

    pub fn values(&self, operands: &[Operand]) -> Result<Vec<RuntimeValue>, Stop> {
        operands.iter().map(|operand| self.value(operand)).collect()
    }

    fn cast(&self, op: CastOp, flags: Flags, from: &Type, to: &Type, a: &Scalar) -> Result<Scalar, Stop> {
        let (from_width, to_width) = (self.program.layout.width(from), self.program.layout.width(to));
        Ok(match op {
            CastOp::FpTrunc | CastOp::FpExt => self.unit(from, flags)?.convert(self.unit(to, flags)?.format, a),
            CastOp::FpToUi | CastOp::FpToSi => {
                self.unit(from, flags)?.to_integer(op == CastOp::FpToSi, to_width, libm::trunc, a)
            }
            CastOp::UiToFp | CastOp::SiToFp => self.unit(to, flags)?.of_integer(op == CastOp::SiToFp, from_width, a),
            CastOp::AddrSpaceCast => pointer::cast(from, to, to_width, a)?,
            _ => integers::resize(op, flags, from_width, to_width, a),
        })
    }
}

impl IrProgram<'_> {
    /// Applies `f` to each scalar of a value and its width.
    pub(super) fn map_scalars(
        &self,
        ty: &Type,
        value: &RuntimeValue,
        f: &dyn Fn(&Scalar, u32) -> Scalar,
    ) -> RuntimeValue {
        match value {
            RuntimeValue::Scalar(scalar) => f(scalar, self.layout.width(ty)).into(),
            RuntimeValue::Members(members) => members
                .iter()
                .zip(0..)
                .map(|(member, i)| self.map_scalars(ty.member(i).unwrap_or(ty), member, f))
                .collect(),
        }
    }
}

/// The float unit for the type's lanes, or `None` unless they are floats that a GPU has.
pub fn float_unit(ty: &Type, float_mode: FloatMode) -> Option<FloatUnit> {
    match ty.scalar() {
        Type::Float(format) if format.bits() <= 64 => Some(FloatUnit { format: *format, float_mode }),
        _ => None,
    }
}

/// Applies fast-math flags to the result of a `select`, a `phi` or a call.
pub fn passed_on(float_mode: FloatMode, ty: &Type, value: RuntimeValue) -> RuntimeValue {
    match float_unit(ty, float_mode) {
        Some(unit) if float_mode.may_flush_any() || !float_mode.flags.is_empty() => {
            value.zip(&value, &|scalar, _| unit.passed_on(scalar))
        }
        _ => value,
    }
}

pub fn select(condition: &Scalar, then: &RuntimeValue, otherwise: &RuntimeValue) -> RuntimeValue {
    let (chosen, other) = if condition.bits.is_zero() { (otherwise, then) } else { (then, otherwise) };
    match condition {
        _ if condition.is_exact() => chosen.clone(),
        _ if condition.is_defined() => chosen.zip(other, &|chosen, other| chosen.clone().or_else(other)),
        _ => chosen.poisoned(),
    }
}

fn position(index: &Scalar, vector: &RuntimeValue) -> Option<usize> {
    (index.is_defined() && index.bits < Integer::from(vector.members().len() as u64))
        .then(|| index.bits.word() as usize)
}

fn replaced(aggregate: &RuntimeValue, path: &[u32], element: RuntimeValue) -> RuntimeValue {
    let [index, rest @ ..] = path else { return element };
    let mut members = aggregate.members().to_vec();
    if let Some(member) = members.get_mut(*index as usize) {
        *member = replaced(member, rest, element);
    }
    members.into_iter().collect()
}
