//! Translates an instruction other than a phi or a branch. Metadata and flags only permit optimisations, and are
//! dropped.

use super::asm::Asm;
use super::translator::Translator;
use super::value::{CppValue, Result, Ty, has_parts};
use crate::languages::Space;
use crate::languages::ir::{
    Access, BinaryOp, CastOp, Flag, FloatPredicate, FloatType, Instruction, IntPredicate, Op, Operand, Type,
};

/// Divides halves as floats. A `float` has more than twice the digits, so rounding twice does no harm.
const DIVIDE_HALVES: &str =
    "{ .reg .f32 a, b; cvt.f32.f16 a, $1; cvt.f32.f16 b, $2; div.rn.f32 a, a, b; cvt.rn.f16.f32 $0, a; }";

enum Translation {
    /// An expression that is short enough to be used in place of a name.
    Term(CppValue),
    Expression(String),
    /// Inline PTX, whose operands are the result and then the instruction's own.
    Ptx(String),
}

impl Translator<'_> {
    pub fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let body = self.body;
        let inexpressible =
            || format!("C++ cannot express `{}`", body.show(&Instruction { result: None, ..instruction.clone() }));
        let parts = match &instruction.op {
            Op::Call(call) => return self.call(instruction, call),
            Op::Store { value, address, access } => {
                let place = self.place(instruction, address, &value.ty, access)?.ok_or_else(inexpressible)?;
                self.lines.push(format!("{place} = {};", self.scalar(value)?));
                return Ok(());
            }
            Op::ExtractValue { aggregate, indices } if indices.len() == 1 => {
                vec![self.parts(aggregate)?.swap_remove(indices[0] as usize)]
            }
            Op::InsertValue { aggregate, element, indices } if indices.len() == 1 => {
                let mut parts = self.parts(aggregate)?;
                parts[indices[0] as usize] = self.scalar(element)?;
                parts
            }
            Op::ExtractElement { vector, index } if has_parts(&vector.ty) => {
                vec![self.parts(vector)?.swap_remove(index.lane_of(&vector.ty).ok_or_else(inexpressible)?)]
            }
            Op::InsertElement { vector, element, index } if has_parts(&vector.ty) => {
                let mut parts = self.parts(vector)?;
                parts[index.lane_of(&vector.ty).ok_or_else(inexpressible)?] = self.scalar(element)?;
                parts
            }
            _ => {
                let (ty, local) = (Ty::of(&instruction.ty)?, instruction.result.ok_or_else(inexpressible)?);
                match self.translate(instruction, ty)?.ok_or_else(inexpressible)? {
                    Translation::Term(term) if self.uses(Some(local)) == 1 || !term.text.contains('(') => vec![term],
                    Translation::Term(CppValue { text, .. }) | Translation::Expression(text) => {
                        return self.define(local, ty, text);
                    }
                    Translation::Ptx(code) => return self.asm(instruction, Asm::pure(&code, instruction)?),
                }
            }
        };
        instruction.result.into_iter().for_each(|local| self.bind(local, parts.clone()));
        Ok(())
    }

    fn translate(&self, instruction: &Instruction, ty: Ty) -> Result<Option<Translation>> {
        use Translation::{Expression, Term};
        let operands = instruction.op.operands();
        let values = operands.iter().map(|operand| self.scalar(operand)).collect::<Result<Vec<_>>>()?;
        let first = operands.first().map_or(&Type::Void, |operand| &operand.ty);
        Ok(match (&instruction.op, first, &values[..]) {
            (Op::Load { address, access }, ..) => {
                self.place(instruction, address, &instruction.ty, access)?.map(Expression)
            }
            (Op::GetElementPtr { element, .. }, _, [base, index]) => offset(element, base, index).map(Expression),
            (Op::ICmp(predicate, ..), Type::Int(_) | Type::Pointer(_), [a, b]) => Some(compare(*predicate, a, b)),
            (Op::FCmp(predicate, ..), Type::Float(format), _) => compare_floats(*predicate, *format),
            (Op::Select { .. }, Type::Int(1), [condition, a, b]) => {
                Some(Expression(format!("{condition} ? {a} : {b}")))
            }
            (Op::ExtractElement { .. }, _, [vector, index]) => lane(first, vector, index, None),
            (Op::InsertElement { .. }, _, [vector, new, index]) => lane(first, vector, index, Some(new)),
            // An address must not be traced back to a kernel's parameter, which would make it global.
            (Op::Freeze(_), Type::Int(64), [value]) => Some(Expression(format!("detail::opaque({value})"))),
            (Op::Freeze(_), _, [value]) => Some(Term(value.clone())),
            (Op::FNeg(_), Type::Float(FloatType::Half | FloatType::BFloat), [value]) => {
                Some(Expression(format!("u16({value} ^ 0x8000)")))
            }
            (Op::FNeg(_), Type::Float(format), _) => {
                float_name(*format).map(|name| Translation::Ptx(format!("neg.{name} $0, $1;")))
            }
            (Op::Cast(cast, _), _, [value]) => convert(*cast, first, value, &instruction.ty, ty),
            (Op::Binary(op, ..), Type::Float(format), [a, b]) => self.float_operation(*op, *format, a, b),
            (Op::Binary(op, ..), Type::Int(_), [a, b]) => integer_operation(*op, a, b).map(Expression),
            _ => None,
        })
    }

    /// The C++ lvalue for a plain or volatile access to a number. Returns `None` for any other access.
    fn place(
        &self,
        instruction: &Instruction,
        address: &Operand,
        ty: &Type,
        access: &Access,
    ) -> Result<Option<String>> {
        let qualifier = if instruction.flags.has(Flag::Volatile) { "volatile " } else { "" };
        let (name, address) = (Ty::of(ty)?, self.scalar(address)?);
        let place = |bits: u64| match access.align.is_none_or(|align| align >= bits / 8) {
            true => format!("*detail::as<{qualifier}{name}>({address})"),
            false => format!("detail::as<{qualifier}detail::Unaligned<{name}>>({address})->value"),
        };
        Ok(ty.bits().filter(|bits| *bits >= 8 && access.atomic.is_none()).map(place))
    }

    fn float_operation(&self, op: BinaryOp, format: FloatType, a: &CppValue, b: &CppValue) -> Option<Translation> {
        let (opcode, operator) = match op {
            BinaryOp::FAdd => ("add", '+'),
            BinaryOp::FSub => ("sub", '-'),
            BinaryOp::FMul => ("mul", '*'),
            BinaryOp::FDiv if format == FloatType::Half => return Some(Translation::Ptx(DIVIDE_HALVES.to_owned())),
            BinaryOp::FDiv => ("div", '/'),
            _ => return None,
        };
        Some(match a.ty {
            Ty::Float | Ty::Double if self.follows_fast_math => Translation::Expression(format!("{a} {operator} {b}")),
            _ => Translation::Ptx(format!("{opcode}.rn.{} $0, $1, $2;", float_name(format)?)),
        })
    }
}

/// The PTX name of a float type. `bfloat` has none here, since old GPUs have no arithmetic on it.
fn float_name(format: FloatType) -> Option<String> {
    matches!(format, FloatType::Half | FloatType::Float | FloatType::Double).then(|| format!("f{}", format.bits()))
}

fn offset(element: &Type, base: &CppValue, index: &CppValue) -> Option<String> {
    let steps = index.constant.filter(|steps| *steps < 128).map_or_else(|| index.signed(), |steps| steps.to_string());
    let element = Ty::of(element).ok().filter(|ty| !matches!(ty, Ty::Bool | Ty::Pointer))?;
    Some(format!("detail::as<{element}>({base}) + {steps}"))
}

fn integer_operation(op: BinaryOp, a: &CppValue, b: &CppValue) -> Option<String> {
    use BinaryOp::*;
    let Ty::Bits(bits) = a.ty else {
        let operator = [(And, "&&"), (Mul, "&&"), (Or, "||"), (Xor, "!="), (Add, "!="), (Sub, "!=")];
        return operator.iter().find(|(own, _)| *own == op).map(|(_, operator)| format!("{a} {operator} {b}"));
    };
    let operator = match op {
        Add => "+",
        Sub => "-",
        Mul => "*",
        UDiv | SDiv => "/",
        URem | SRem => "%",
        Shl => "<<",
        LShr | AShr => ">>",
        And => "&",
        Or => "|",
        Xor => "^",
        _ => return None,
    };
    Some(match op {
        SDiv | SRem => format!("{}({} {operator} {})", a.ty, a.signed(), b.signed()),
        AShr => format!("{}({} >> {b})", a.ty, a.signed()),
        // A narrow operand is promoted to `int`, whose overflow is undefined.
        _ if bits < 32 => format!("{}(u32({a}) {operator} {b})", a.ty),
        _ => format!("{a} {operator} {b}"),
    })
}

fn compare(predicate: IntPredicate, a: &CppValue, b: &CppValue) -> Translation {
    use IntPredicate::{Eq, Ne};
    if let (Eq | Ne, Some(a), Some(b)) = (predicate, a.constant, b.constant) {
        return Translation::Term(CppValue::from_bits(Ty::Bool, ((a == b) == (predicate == Eq)).into()));
    }
    let side = |value: &CppValue| match value.ty {
        Ty::Pointer if predicate.is_signed() => format!("i64(detail::to_generic({value}))"),
        Ty::Pointer => format!("detail::to_generic({value})"),
        _ if predicate.is_signed() => value.signed(),
        _ => value.text.clone(),
    };
    Translation::Expression(format!("{} {} {}", side(a), predicate.operator(), side(b)))
}

fn compare_floats(predicate: FloatPredicate, format: FloatType) -> Option<Translation> {
    let name = predicate.to_string();
    let relation = match predicate {
        FloatPredicate::True | FloatPredicate::False => {
            return Some(Translation::Term(CppValue::from_bits(Ty::Bool, (predicate == FloatPredicate::True).into())));
        }
        FloatPredicate::Ord => "num".to_owned(),
        FloatPredicate::Uno => "nan".to_owned(),
        _ => name.strip_prefix('o').map_or_else(|| format!("{}u", &name[1..]), str::to_owned),
    };
    let ty = float_name(format)?;
    Some(Translation::Ptx(format!(
        "{{ .reg .pred holds; setp.{relation}.{ty} holds, $1, $2; selp.u32 $0, 1, 0, holds; }}"
    )))
}

/// A pointer's address within its space.
pub fn address(pointer: &CppValue, space: u32) -> Option<CppValue> {
    Some(CppValue::new(Ty::Bits(64), format!("detail::to_{}({pointer})", Space::from_number(space)?.name())))
}

pub fn pointer_at(address: &CppValue, space: u32) -> Option<CppValue> {
    Some(CppValue::new(Ty::Pointer, format!("detail::from_{}({address})", Space::from_number(space)?.name())))
}

fn convert(cast: CastOp, from: &Type, value: &CppValue, to: &Type, ty: Ty) -> Option<Translation> {
    use CastOp::*;
    let term = |text: String| Some(Translation::Term(CppValue::new(ty, text)));
    let cvt =
        |rounding: &str, to: String, from: String| Some(Translation::Ptx(format!("cvt{rounding}.{to}.{from} $0, $1;")));
    let integer = |bits: &u32| format!("{}{bits}", if matches!(cast, SiToFp | FpToSi) { 's' } else { 'u' });
    match (cast, from, to) {
        (Trunc, _, Type::Int(1)) => term(format!("bool({value} & 1)")),
        (Trunc | ZExt, Type::Int(_), _) => term(value.as_type(ty)),
        (SExt, Type::Int(_), _) => term(format!("{ty}({})", value.signed())),
        (BitCast | AddrSpaceCast, ..) if value.ty == ty => Some(Translation::Term(value.clone())),
        (BitCast, ..) => term(format!("bit_cast<{ty}>({value})")),
        (PtrToInt, Type::Pointer(space), _) => term(address(value, *space)?.as_type(ty)),
        (IntToPtr, _, Type::Pointer(space)) => pointer_at(value, *space).map(Translation::Term),
        (FpExt, Type::Float(from), Type::Float(to)) => cvt("", float_name(*to)?, float_name(*from)?),
        (FpTrunc, Type::Float(from), Type::Float(to)) => cvt(".rn", float_name(*to)?, float_name(*from)?),
        (UiToFp, Type::Int(1), _) if !matches!(ty, Ty::Bits(_)) => term(value.as_type(ty)),
        (SiToFp, Type::Int(1), _) if !matches!(ty, Ty::Bits(_)) => term(format!("{ty}({})", value.signed())),
        (UiToFp | SiToFp, Type::Int(bits @ 8..), Type::Float(to)) => cvt(".rn", float_name(*to)?, integer(bits)),
        (FpToUi | FpToSi, Type::Float(from), Type::Int(bits @ 8..)) => cvt(".rzi", integer(bits), float_name(*from)?),
        _ => None,
    }
}

/// Reads a lane from a vector's bits, or replaces it with `new`.
fn lane(ty: &Type, vector: &CppValue, index: &CppValue, new: Option<&CppValue>) -> Option<Translation> {
    let (element, width) = (Ty::of(ty.scalar()).ok()?, ty.scalar().bits().filter(|bits| *bits >= 8)?);
    let shift = index.constant.filter(|index| Some(*index) < ty.lanes().map(u64::from))? * width;
    let cast = |to: String, text: String| {
        if matches!(element, Ty::Bits(_)) { text } else { format!("bit_cast<{to}>({text})") }
    };
    Some(Translation::Expression(match new {
        None => cast(element.to_string(), format!("u{width}({vector} >> {shift})")),
        Some(new) => {
            let kept = CppValue::from_bits(Ty::Bits(64), !(u64::MAX >> (64 - width) << shift));
            format!(
                "{}(({vector} & {kept}) | u64({}) << {shift})",
                vector.ty,
                cast(format!("u{width}"), new.text.clone())
            )
        }
    }))
}
