//! Checks LLVM's rules for a single instruction: its operands' types, its flags and its orderings.

use std::cmp::Ordering::{Equal, Greater, Less};

use itertools::Itertools;

use super::{
    Access, BinaryOp, Call, CastOp, Flag, Flags, InlineAsm, Instruction, IrError, Op, Operand, Ordering, RmwOp, Span,
    Type, Value,
};

type Result = std::result::Result<(), IrError>;

fn ensure(holds: bool, span: Span, rule: &str) -> Result {
    if holds { Ok(()) } else { Err(span.error(rule)) }
}

fn expect(operand: &Operand, accept: impl Fn(&Type) -> bool, what: &str) -> Result {
    match accept(&operand.ty) {
        true => Ok(()),
        false => Err(operand.span.error(format!("this is `{}`, but must be {what}", operand.ty))),
    }
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Int(_))
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(_))
}

fn holds_floats(ty: &Type) -> bool {
    matches!(ty.scalar(), Type::Float(_))
}

fn integers(operand: &Operand) -> Result {
    expect(operand, |ty| is_integer(ty.scalar()), "an integer or a vector of them")
}

fn floats(operand: &Operand) -> Result {
    expect(operand, holds_floats, "a float or a vector of them")
}

fn vector(operand: &Operand) -> Result {
    expect(operand, |ty| ty.lanes().is_some(), "a vector")
}

/// Checks one instruction of a function that returns `result`.
pub fn check(instruction: &Instruction, result: &Type) -> Result {
    let Instruction { op, ty, span, .. } = instruction;
    if let Some(flag) = instruction.flags.without(allowed_flags(instruction)).iter().next() {
        return Err(span.error(format!("this `{}` cannot have the flag `{flag}`", op.opcode())));
    }
    op.operands().into_iter().try_for_each(constant)?;
    match op {
        Op::Binary(op, a, _) if !op.is_float() => integers(a),
        Op::Binary(_, a, _) | Op::FNeg(a) | Op::FCmp(_, a, _) => floats(a),
        Op::ICmp(_, a, _) if is_pointer(a.ty.scalar()) => Ok(()),
        Op::ICmp(_, a, _) => integers(a),
        Op::Cast(cast, value) if can_cast(*cast, &value.ty, ty) => Ok(()),
        Op::Cast(cast, value) => Err(span.error(format!("`{cast}` cannot turn `{}` into `{ty}`", value.ty))),
        Op::Select { condition, otherwise, .. } => {
            let by_lane = ty.with_scalar(Type::BOOL);
            condition.require(if condition.ty.lanes().is_some() { &by_lane } else { &Type::BOOL })?;
            otherwise.require(ty)
        }
        Op::ExtractElement { vector: whole, index } => vector(whole).and(expect(index, is_integer, "an integer")),
        Op::InsertElement { vector: whole, element, index } => {
            vector(whole).and(element.require(ty.scalar())).and(expect(index, is_integer, "an integer"))
        }
        Op::ShuffleVector { left, right, mask } => {
            vector(left).and(right.require(&left.ty))?;
            let is_in_range = mask.iter().flatten().all(|lane| Some(lane / 2) < left.ty.lanes());
            ensure(is_in_range, *span, "the mask names a lane that neither vector has")
        }
        Op::GetElementPtr { element, base, indices } => element_pointer(ty, element, base, indices),
        Op::Alloca { count, align, .. } => {
            count.iter().try_for_each(|count| expect(count, is_integer, "an integer")).and(alignment(*align, *span))
        }
        Op::Load { address, access } => load_or_store(address, ty, access, Ordering::Release, *span),
        Op::Store { value, address, access } => load_or_store(address, &value.ty, access, Ordering::Acquire, *span),
        Op::AtomicRmw { op, address, value, access } => {
            match op {
                _ if instruction.flags.has(Flag::Elementwise) => vector(value)?,
                RmwOp::Xchg => expect(value, |ty| ty.lanes().is_none(), "an integer, a float or a pointer")?,
                _ if op.to_string().starts_with('f') => floats(value)?,
                _ => expect(value, is_integer, "an integer")?,
            }
            memory(address, ty, access, &[Ordering::Unordered], *span)
        }
        Op::CmpXchg { address, expected, new, access, failure } => {
            expect(expected, |ty| is_integer(ty) || is_pointer(ty), "an integer or a pointer")?;
            new.require(&expected.ty)?;
            let can_load = matches!(failure, Ordering::Monotonic | Ordering::Acquire | Ordering::SeqCst);
            ensure(can_load, *span, "the ordering on failure is `monotonic`, `acquire` or `seq_cst`")?;
            memory(address, &new.ty, access, &[Ordering::Unordered], *span)
        }
        Op::Fence(atomic) => {
            let orders = !matches!(atomic.ordering, Ordering::Unordered | Ordering::Monotonic);
            ensure(orders, *span, "a fence is `acquire`, `release`, `acq_rel` or `seq_cst`")
        }
        Op::Call(call) => arguments(call, *span),
        Op::Ret(Some(value)) => value.require(result),
        Op::Ret(None) => ensure(*result == Type::Void, *span, &format!("this must return `{result}`")),
        Op::CondBr { condition, .. } => condition.require(&Type::BOOL),
        Op::Switch { value, cases, .. } => switch(value, cases.iter().map(|case| &case.0)),
        _ => Ok(()),
    }
}

fn constant(operand: &Operand) -> Result {
    match &operand.value {
        Value::Expression(expression) => check(expression, &Type::Void),
        Value::Aggregate(members) => members.iter().try_for_each(constant),
        Value::Splat(member) => constant(member),
        _ => Ok(()),
    }
}

fn allowed_flags(instruction: &Instruction) -> Flags {
    use BinaryOp::{AShr, Add, LShr, Mul, Or, SDiv, Shl, Sub, UDiv};
    let mut member = &instruction.ty;
    while let (None, Some(first)) = (member.lanes(), member.member(0)) {
        member = first;
    }
    let if_float = if holds_floats(member) { Flags::FAST } else { Flags::default() };
    Flags::of(match instruction.op {
        Op::Binary(Add | Sub | Mul | Shl, ..) | Op::Cast(CastOp::Trunc, _) => &[Flag::Nuw, Flag::Nsw],
        Op::Binary(UDiv | SDiv | LShr | AShr, ..) => &[Flag::Exact],
        Op::Binary(Or, ..) => &[Flag::Disjoint],
        Op::Cast(CastOp::ZExt, _) => &[Flag::NNeg],
        Op::Cast(CastOp::UiToFp, _) => return Flags::FAST.union(Flags::of(&[Flag::NNeg])),
        Op::ICmp(..) => &[Flag::SameSign],
        Op::GetElementPtr { .. } => &[Flag::InBounds, Flag::Nusw, Flag::Nuw],
        Op::Load { .. } | Op::Store { .. } => &[Flag::Volatile],
        Op::AtomicRmw { .. } => &[Flag::Volatile, Flag::Elementwise],
        Op::CmpXchg { .. } => &[Flag::Weak, Flag::Volatile],
        Op::FCmp(..) | Op::FNeg(_) | Op::Cast(CastOp::FpTrunc | CastOp::FpExt | CastOp::SiToFp, _) => {
            return Flags::FAST;
        }
        Op::Binary(..) | Op::Select { .. } | Op::Phi(_) => return if_float,
        Op::Call(_) => return if_float.union(Flags::TAIL),
        _ => &[],
    })
}

fn can_cast(cast: CastOp, from: &Type, to: &Type) -> bool {
    use Type::{Float, Int, Pointer};
    let (lane, new_lane) = (from.scalar(), to.scalar());
    let fits = match (cast, lane, new_lane, new_lane.bits().cmp(&lane.bits())) {
        (CastOp::BitCast, Pointer(a), Pointer(b), _) => {
            return a == b && from.lanes().unwrap_or(1) == to.lanes().unwrap_or(1);
        }
        (CastOp::BitCast, ..) => return from.bits().is_some() && from.bits() == to.bits(),
        (CastOp::AddrSpaceCast, Pointer(a), Pointer(b), Equal) => a != b,
        (CastOp::Trunc, Int(_), Int(_), Less)
        | (CastOp::ZExt | CastOp::SExt, Int(_), Int(_), Greater)
        | (CastOp::FpTrunc, Float(_), Float(_), Less)
        | (CastOp::FpExt, Float(_), Float(_), Greater)
        | (CastOp::FpToUi | CastOp::FpToSi, Float(_), Int(_), _)
        | (CastOp::UiToFp | CastOp::SiToFp, Int(_), Float(_), _)
        | (CastOp::PtrToInt | CastOp::PtrToAddr, Pointer(_), Int(_), _)
        | (CastOp::IntToPtr, Int(_), Pointer(_), _) => true,
        _ => false,
    };
    fits && from.lanes() == to.lanes()
}

fn element_pointer(result: &Type, mut element: &Type, base: &Operand, indices: &[Operand]) -> Result {
    expect(base, |ty| is_pointer(ty.scalar()), "a pointer or a vector of them")?;
    indices.iter().try_for_each(integers)?;
    for operand in indices.iter().chain([base]).filter(|operand| operand.ty.lanes().is_some()) {
        ensure(operand.ty.lanes() == result.lanes(), operand.span, "the vectors must have the same number of lanes")?;
    }
    for index in indices.iter().skip(1) {
        let member = match element {
            Type::Array(_, member) | Type::Vector(_, member) => Some(&**member),
            _ => field_number(index).and_then(|field| element.member(field)),
        };
        element = member.ok_or_else(|| index.span.error(format!("this is not the `i32` of a field of `{element}`")))?;
    }
    Ok(())
}

fn field_number(index: &Operand) -> Option<u64> {
    if *index.ty.scalar() != Type::Int(32) {
        return None;
    }
    match &index.value {
        Value::Int(number) => Some(*number as u64),
        Value::Zero => Some(0),
        Value::Splat(lane) => field_number(lane),
        Value::Aggregate(lanes) => lanes.iter().map(field_number).all_equal_value().ok()?,
        _ => None,
    }
}

fn alignment(align: Option<u64>, span: Span) -> Result {
    let is_valid = align.is_none_or(|align| align.is_power_of_two() && align <= 1 << 32);
    ensure(is_valid, span, "an alignment is a power of two")
}

fn load_or_store(address: &Operand, ty: &Type, access: &Access, forbidden: Ordering, span: Span) -> Result {
    ensure(access.atomic.is_none() || access.align.is_some(), span, "an atomic load or store needs an `align`")?;
    memory(address, ty, access, &[forbidden, Ordering::AcqRel], span)
}

fn memory(address: &Operand, ty: &Type, access: &Access, forbidden: &[Ordering], span: Span) -> Result {
    expect(address, is_pointer, "a pointer").and(alignment(access.align, span))?;
    let Some(atomic) = &access.atomic else { return Ok(()) };
    if forbidden.contains(&atomic.ordering) {
        return Err(span.error(format!("this instruction cannot be `{}`", atomic.ordering)));
    }
    let fits = is_pointer(ty.scalar()) || ty.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
    ensure(fits, span, "an atomic access is to a pointer, or to a number whose size in bytes is a power of two")
}

fn arguments(call: &Call, span: Span) -> Result {
    let (passed, taken) = (call.arguments.len(), call.ty.parameters.len());
    ensure(passed == taken || call.ty.variadic && passed > taken, span, "this has the wrong number of arguments")?;
    call.arguments.iter().zip(&call.ty.parameters).try_for_each(|(argument, ty)| argument.require(ty))?;
    call.asm().map_or(Ok(()), |asm| constraints(asm, call))
}

fn constraints(asm: &InlineAsm, call: &Call) -> Result {
    let registers = || asm.constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with('~'));
    // An indirect output is an address, and so is passed like an input.
    let outputs = registers().filter(|it| it.starts_with('=') && !it.contains('*')).count();
    let results = match &call.ty.result {
        Type::Void => 0,
        Type::Struct(body) => body.fields.len(),
        _ => 1,
    };
    let matches = outputs == results && registers().count() == results + call.arguments.len();
    let is_ordered = registers().take(outputs).all(|it| it.starts_with('='));
    let rule = "inline PTX needs one `=` constraint for each result, and then one constraint for each operand";
    ensure(matches && is_ordered, call.callee.span, rule)
}

fn switch<'a>(value: &Operand, cases: impl Iterator<Item = &'a Operand>) -> Result {
    expect(value, is_integer, "an integer")?;
    let mut seen = std::collections::HashSet::new();
    for case in cases {
        case.require(&value.ty)?;
        let is_constant = matches!(case.value, Value::Int(_) | Value::WideInt(_) | Value::Zero);
        ensure(is_constant, case.span, "a case is an integer constant")?;
        ensure(seen.insert(case.to_string()), case.span, "this case is listed twice")?;
    }
    Ok(())
}
