//! The values of operands: locals, globals, constants and constant expressions.

use super::bytes::UNDEF;
use super::pointer::space_of;
use super::{Integer, IrProgram, Placement, RuntimeValue, Scalar, Stop};
use crate::execution::machine::{Byte, Memory};
use crate::languages::ir::{self, Operand, Type};

/// The most bytes in one value, and in one variable's initial value.
const VALUE_LIMIT: u64 = 1 << 16;
const INITIALISER_LIMIT: u64 = 1 << 26;

/// Evaluates what has no effect: operands, and the instructions that a constant expression may be.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub program: &'a IrProgram<'a>,
    pub placement: &'a Placement,
    /// The memory, which gives the bounds of objects. It is `None` while initial values are evaluated.
    pub memory: Option<&'a Memory>,
    pub locals: &'a [RuntimeValue],
    pub float_mode: super::float_operations::FloatMode,
}

impl Scope<'_> {
    pub fn value(&self, operand: &Operand) -> Result<RuntimeValue, Stop> {
        let ty = &operand.ty;
        Ok(match &operand.value {
            ir::Value::Local(local) => self.locals[*local].clone(),
            ir::Value::Int(bits) | ir::Value::Float(bits) => Scalar::exact(*bits).into(),
            ir::Value::WideInt(words) => Scalar::exact(Integer::from_words(words)).into(),
            ir::Value::Global(name) => self.address(name, ty)?,
            ir::Value::Null | ir::Value::Zero => self.program.filled(ty, &|_| Scalar::exact(0))?,
            ir::Value::Undef => self.program.filled(ty, &Scalar::undef)?,
            ir::Value::Poison => self.program.filled(ty, &|_| Scalar::POISON)?,
            ir::Value::Splat(lane) => {
                std::iter::repeat_n(self.value(lane)?, ty.lanes().unwrap_or(1) as usize).collect()
            }
            ir::Value::Bytes(bytes) => bytes.iter().map(|byte| Scalar::exact(*byte).into()).collect(),
            ir::Value::Aggregate(members) => members.iter().map(|it| self.value(it)).collect::<Result<_, _>>()?,
            ir::Value::Expression(instruction) => self.compute(instruction)?,
            ir::Value::Asm(_) | ir::Value::Metadata(_) => RuntimeValue::void(),
        })
    }

    fn address(&self, name: &str, ty: &Type) -> Result<RuntimeValue, Stop> {
        match (self.placement.addresses.get(name), self.program.module.aliases.get(name)) {
            (Some(generic), _) => Ok(Scalar::exact(generic - space_of(ty)?.map_or(0, |space| space.window())).into()),
            (None, Some(aliasee)) => self.value(aliasee),
            (None, None) => Err(Stop::Unsupported(format!("`{name}` has no address"))),
        }
    }

    /// Writes a constant's bytes member by member, since a table can be far larger than any value.
    fn lay_out(&self, constant: &Operand, bytes: &mut [Byte]) -> Result<(), Stop> {
        let layout = &self.program.layout;
        match (&constant.value, &constant.ty) {
            (ir::Value::Undef | ir::Value::Poison, _) => {}
            (ir::Value::Zero, ty) => bytes[..layout.store_size(ty) as usize].fill(Byte::exact(0)),
            (ir::Value::Bytes(text), _) => bytes.iter_mut().zip(text).for_each(|(to, from)| *to = Byte::exact(*from)),
            (ir::Value::Aggregate(members), ty @ (Type::Array(..) | Type::Struct(_))) => {
                for (index, member) in members.iter().enumerate() {
                    self.lay_out(member, &mut bytes[layout.offset(ty, index) as usize..])?;
                }
            }
            (_, ty) => layout.encode_into(ty, &self.value(constant)?, bytes),
        }
        Ok(())
    }
}

impl IrProgram<'_> {
    /// The bytes of a variable's initialiser, as [`Fill::Data`](crate::execution::machine::Fill) takes them: zeros may be left out.
    pub fn initial_bytes(&self, initializer: &Operand, placement: &Placement) -> Result<Vec<Byte>, Stop> {
        let size = self.layout.size(&initializer.ty);
        if initializer.value == ir::Value::Zero {
            return Ok(Vec::new());
        } else if size > INITIALISER_LIMIT {
            return Err(Stop::OverBudget);
        }
        let mut bytes = vec![UNDEF; size as usize];
        let scope = Scope { program: self, placement, memory: None, locals: &[], float_mode: Default::default() };
        scope.lay_out(initializer, &mut bytes).map(|()| bytes)
    }

    /// The size of a value in bytes. Fails for a type whose values would take too much memory.
    pub fn size_of_value(&self, ty: &Type) -> Result<usize, Stop> {
        let size = self.layout.store_size(ty);
        if size.max(ty.member_count().unwrap_or(0)) > VALUE_LIMIT { Err(Stop::OverBudget) } else { Ok(size as usize) }
    }

    /// Builds a value by calling `scalar` with the width of each of its scalars.
    pub(super) fn filled(&self, ty: &Type, scalar: &dyn Fn(u32) -> Scalar) -> Result<RuntimeValue, Stop> {
        let Some(count) = ty.member_count() else { return Ok(scalar(self.layout.width(ty).max(1)).into()) };
        self.size_of_value(ty)?;
        (0..count).filter_map(|index| ty.member(index)).map(|member| self.filled(member, scalar)).collect()
    }
}
