//! A function's body, and what repairs ask of its instructions.

use super::{LoadedModule, Opcode, Type, Value};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMBasicBlockRef;

impl<'c> LoadedModule<'c> {
    pub fn instructions(&self) -> Vec<Value<'c>> {
        self.functions().into_iter().flat_map(Value::instructions).collect()
    }
}

// SAFETY, for every block here: the handle is valid, and each getter is called only on the kind of value that it takes.
impl<'c> Value<'c> {
    pub(super) fn blocks(self) -> Vec<LLVMBasicBlockRef> {
        let present = |block: LLVMBasicBlockRef| (!block.is_null()).then_some(block);
        let first = self.is_function().then(|| present(unsafe { LLVMGetFirstBasicBlock(self.0) })).flatten();
        std::iter::successors(first, |block| present(unsafe { LLVMGetNextBasicBlock(*block) })).collect()
    }

    pub fn instructions(self) -> Vec<Self> {
        let of_block = |block| unsafe { Self::walk(LLVMGetFirstInstruction(block), LLVMGetNextInstruction) };
        self.blocks().into_iter().flat_map(of_block).collect()
    }

    pub fn parameters(self) -> Vec<Self> {
        let count = if self.is_function() { unsafe { LLVMCountParams(self.0) } } else { 0 };
        (0..count).map(|index| unsafe { Self::of(LLVMGetParam(self.0, index)) }).collect()
    }

    /// Whether no other module can refer to this function.
    pub fn is_internal(self) -> bool {
        self.is_function() && !self.is_exported()
    }

    /// Whether something other than a direct call uses this function.
    pub fn is_address_taken(self) -> bool {
        self.users().into_iter().any(|user| user.callee() != Some(self) || user.arguments().contains(&self))
    }

    /// The instruction before this one in its block.
    pub fn previous(self) -> Option<Self> {
        self.is(LLVMIsAInstruction).then(|| unsafe { Self::new(LLVMGetPreviousInstruction(self.0)) })?
    }

    /// Returns this instruction's block as a value, which is how a branch's operand names it.
    pub fn block(self) -> Option<Self> {
        self.is(LLVMIsAInstruction)
            .then(|| unsafe { Self::of(LLVMBasicBlockAsValue(LLVMGetInstructionParent(self.0))) })
    }

    pub fn is_inline_assembly(self) -> bool {
        self.is(LLVMIsAInlineAsm)
    }

    /// Whether calls of this callee follow PTX's calling convention, as those of inline assembly and intrinsics do not.
    pub fn is_ordinary_callee(self) -> bool {
        !self.is_inline_assembly() && !self.name().starts_with("llvm.")
    }

    pub fn is_indirect_call(self) -> bool {
        self.callee().is_some_and(|callee| !callee.is_function() && !callee.is_inline_assembly())
    }

    pub fn is_constant_integer(self) -> bool {
        self.is(LLVMIsAConstantInt)
    }

    pub fn is_atomic(self) -> bool {
        match self.opcode() {
            Some(Opcode::LOAD | Opcode::STORE) => unsafe { LLVMGetOrdering(self.0) as u32 != 0 },
            other => matches!(other, Some(Opcode::FENCE | Opcode::ATOMIC_CMP_XCHG | Opcode::ATOMIC_RMW)),
        }
    }

    /// Returns the type of what a global variable holds.
    pub fn held_type(self) -> Type<'c> {
        Type::new(unsafe { LLVMGlobalGetValueType(self.0) })
    }

    /// The type of a global variable's initial value, unless that is undefined or all zeros.
    pub fn initialised_type(self) -> Option<Type<'c>> {
        let value = self.initialiser()?;
        unsafe { LLVMIsUndef(value.0) == 0 && LLVMIsNull(value.0) == 0 }.then(|| value.ty())
    }
}
