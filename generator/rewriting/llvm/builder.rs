//! Adds instructions to a function. Operations on constants fold, and add nothing.

use super::edit::function_type;
use super::{Block, Opcode, Predicate, Type, Value};
use inkwell::llvm_sys::LLVMInlineAsmDialect;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;
use inkwell::llvm_sys::prelude::{LLVMBuilderRef, LLVMTypeRef, LLVMValueRef};
use std::ffi::c_char;
use std::marker::PhantomData;

type Raw = LLVMValueRef;

#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    #[link_name = "LLVMBuildBinOp"]
    fn build_binary(builder: LLVMBuilderRef, opcode: Opcode, left: Raw, right: Raw, name: *const c_char) -> Raw;
    #[link_name = "LLVMBuildCast"]
    fn build_cast(builder: LLVMBuilderRef, opcode: Opcode, value: Raw, ty: LLVMTypeRef, name: *const c_char) -> Raw;
    #[link_name = "LLVMBuildICmp"]
    fn build_icmp(builder: LLVMBuilderRef, predicate: Predicate, left: Raw, right: Raw, name: *const c_char) -> Raw;
    #[link_name = "LLVMBuildFCmp"]
    fn build_fcmp(builder: LLVMBuilderRef, predicate: Predicate, left: Raw, right: Raw, name: *const c_char) -> Raw;
}

const UNNAMED: *const c_char = c"".as_ptr();

fn raw(values: &[Value]) -> Vec<Raw> {
    values.iter().map(|value| value.0).collect()
}

pub struct Builder<'c>(LLVMBuilderRef, PhantomData<&'c ()>);

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else has the builder.
        unsafe { LLVMDisposeBuilder(self.0) }
    }
}

// SAFETY, for every block here: the handles are valid, and have the types that the instruction takes.
impl<'c> Builder<'c> {
    /// Creates a builder with no insertion point, which may be given only constants that fold. `ty` is any type of the
    /// context.
    pub fn for_constants(ty: Type<'c>) -> Self {
        Self(unsafe { LLVMCreateBuilderInContext(LLVMGetTypeContext(ty.0)) }, PhantomData)
    }

    /// Creates a builder that inserts before an instruction, and gives the new code that instruction's source line.
    pub fn before(instruction: Value<'c>) -> Self {
        let builder = Self::for_constants(instruction.ty());
        unsafe {
            LLVMPositionBuilderBefore(builder.0, instruction.0);
            LLVMSetCurrentDebugLocation2(builder.0, LLVMInstructionGetDebugLoc(instruction.0));
        }
        builder
    }

    /// Creates a builder at the first place where an instruction's result can be used, or `None` for a terminator.
    pub fn after(instruction: Value<'c>) -> Option<Self> {
        let mut later = std::iter::successors(instruction.next(), |value| value.next());
        later.find(|value| value.opcode() != Some(Opcode::PHI)).map(Self::before)
    }

    /// Creates a builder that inserts before a block's terminator.
    pub fn at_end(block: Block<'c>) -> Self {
        Self::before(block.terminator())
    }

    pub fn binary(&self, opcode: Opcode, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        unsafe { Value::of(build_binary(self.0, opcode, left.0, right.0, UNNAMED)) }
    }

    pub fn with_constant(&self, opcode: Opcode, left: Value<'c>, right: impl Into<i128>) -> Value<'c> {
        self.binary(opcode, left, left.ty().constant(right))
    }

    /// Builds a cast, or returns the value itself if it already has the type.
    pub fn cast(&self, opcode: Opcode, value: Value<'c>, ty: Type<'c>) -> Value<'c> {
        unsafe { Value::of(build_cast(self.0, opcode, value.0, ty.0, UNNAMED)) }
    }

    /// Zero-extends or truncates an integer.
    pub fn resize(&self, value: Value<'c>, bits: u32) -> Value<'c> {
        let opcode = if value.ty().integer_bits() < Some(bits) { Opcode::ZEXT } else { Opcode::TRUNC };
        self.cast(opcode, value, value.ty().integer(bits))
    }

    pub fn compare(&self, predicate: Predicate, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let build = if predicate.is_for_floats() { build_fcmp } else { build_icmp };
        unsafe { Value::of(build(self.0, predicate, left.0, right.0, UNNAMED)) }
    }

    pub fn select(&self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        unsafe { Value::of(LLVMBuildSelect(self.0, condition.0, then.0, otherwise.0, UNNAMED)) }
    }

    /// Builds a `freeze`, even of a constant.
    pub fn freeze(&self, value: Value<'c>) -> Value<'c> {
        unsafe { Value::of(LLVMBuildFreeze(self.0, value.0, UNNAMED)) }
    }

    pub fn phi(&self, ty: Type<'c>) -> Value<'c> {
        unsafe { Value::of(LLVMBuildPhi(self.0, ty.0, UNNAMED)) }
    }

    /// Repeats a [lane-wise](Opcode::is_lane_wise) instruction on other operands, with the result type `ty`. Flags that
    /// could make the result poison, such as `nsw`, are left out.
    pub fn repeat(&self, instruction: Value<'c>, operands: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
        let opcode = instruction.opcode().expect("an instruction has an opcode");
        match (opcode, instruction.predicate(), instruction.indexed_type()) {
            (_, Some(predicate), _) => self.compare(predicate, operands[0], operands[1]),
            (_, _, Some(indexed)) => self.element_pointer(indexed, operands[0], &operands[1..]),
            (Opcode::SELECT, ..) => self.select(operands[0], operands[1], operands[2]),
            (Opcode::FREEZE, ..) => self.freeze(operands[0]),
            (Opcode::FNEG, ..) => unsafe { Value::of(LLVMBuildFNeg(self.0, operands[0].0, UNNAMED)) },
            _ if opcode.is_cast() => self.cast(opcode, operands[0], ty),
            _ => self.binary(opcode, operands[0], operands[1]),
        }
    }

    /// Extracts a lane of a vector, an element of an array or a field of a struct.
    pub fn extract(&self, whole: Value<'c>, index: u32) -> Value<'c> {
        let lane = whole.ty().lanes().map(|_| whole.ty().integer(32).constant(index));
        unsafe {
            Value::of(match lane {
                Some(lane) => LLVMBuildExtractElement(self.0, whole.0, lane.0, UNNAMED),
                None => LLVMBuildExtractValue(self.0, whole.0, index, UNNAMED),
            })
        }
    }

    pub fn insert(&self, whole: Value<'c>, index: u32, part: Value<'c>) -> Value<'c> {
        let lane = whole.ty().lanes().map(|_| whole.ty().integer(32).constant(index));
        unsafe {
            Value::of(match lane {
                Some(lane) => LLVMBuildInsertElement(self.0, whole.0, part.0, lane.0, UNNAMED),
                None => LLVMBuildInsertValue(self.0, whole.0, part.0, index, UNNAMED),
            })
        }
    }

    fn element_pointer(&self, indexed: Type<'c>, pointer: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        let (mut indices, count) = (raw(indices), indices.len() as u32);
        unsafe { Value::of(LLVMBuildGEP2(self.0, indexed.0, pointer.0, indices.as_mut_ptr(), count, UNNAMED)) }
    }

    pub fn offset(&self, pointer: Value<'c>, bytes: u64) -> Value<'c> {
        if bytes == 0 { pointer } else { self.offset_by(pointer, pointer.ty().integer(64).constant(bytes)) }
    }

    pub fn offset_by(&self, pointer: Value<'c>, bytes: Value<'c>) -> Value<'c> {
        self.element_pointer(pointer.ty().integer(8), pointer, &[bytes])
    }

    pub fn alloca(&self, ty: Type<'c>) -> Value<'c> {
        unsafe { Value::of(LLVMBuildAlloca(self.0, ty.0, UNNAMED)) }
    }

    /// Builds a load with the type's own alignment.
    pub fn load(&self, ty: Type<'c>, pointer: Value<'c>) -> Value<'c> {
        unsafe { Value::of(LLVMBuildLoad2(self.0, ty.0, pointer.0, UNNAMED)) }
    }

    pub fn store(&self, value: Value<'c>, pointer: Value<'c>) -> Value<'c> {
        unsafe { Value::of(LLVMBuildStore(self.0, value.0, pointer.0)) }
    }

    /// Builds a `memcpy`. Each pointer is given with its alignment.
    pub fn copy_memory(&self, to: (Value<'c>, u32), from: (Value<'c>, u32), bytes: u64) {
        let bytes = to.0.ty().integer(64).constant(bytes);
        unsafe { LLVMBuildMemCpy(self.0, to.0.0, to.1, from.0.0, from.1, bytes.0) };
    }

    pub fn unreachable(&self) {
        unsafe { LLVMBuildUnreachable(self.0) };
    }

    pub(super) fn call_as(&self, ty: LLVMTypeRef, callee: Raw, arguments: &[Value<'c>]) -> Value<'c> {
        let (mut arguments, count) = (raw(arguments), arguments.len() as u32);
        unsafe { Value::of(LLVMBuildCall2(self.0, ty, callee, arguments.as_mut_ptr(), count, UNNAMED)) }
    }

    pub fn call(&self, function: Value<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        self.call_as(unsafe { LLVMGlobalGetValueType(function.0) }, function.0, arguments)
    }

    /// The attributes that let LLVM move or drop a call of [`Self::assembly`].
    pub const PURE: &'static str = "readnone nounwind willreturn";

    /// Builds a call of inline assembly that has no side effects.
    pub fn assembly(&self, code: &str, constraints: &str, result: Type<'c>, operands: &[Value<'c>]) -> Value<'c> {
        let ty = function_type(result, &Vec::from_iter(operands.iter().map(|operand| operand.ty())), false);
        self.call_as(ty, inline_assembly(ty, code.as_bytes(), constraints.as_bytes(), false), operands)
    }

    /// Builds a call of `sideeffect` inline assembly with one operand and a result of the same type.
    pub fn volatile_assembly(&self, code: &str, constraints: &str, operand: Value<'c>) -> Value<'c> {
        let ty = function_type(operand.ty(), &[operand.ty()], false);
        self.call_as(ty, inline_assembly(ty, code.as_bytes(), constraints.as_bytes(), true), &[operand])
    }
}

pub(super) fn inline_assembly(ty: LLVMTypeRef, code: &[u8], constraints: &[u8], has_side_effects: bool) -> Raw {
    let dialect = LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
    let (text, operands) = (code.as_ptr().cast(), constraints.as_ptr().cast());
    // SAFETY: the type is live, and each pointer has its length.
    unsafe {
        LLVMGetInlineAsm(ty, text, code.len(), operands, constraints.len(), has_side_effects.into(), 0, dialect, 0)
    }
}
