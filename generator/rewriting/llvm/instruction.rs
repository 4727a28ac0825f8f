//! Blocks, and the parts of an instruction that are not operands.

use super::library::symbol;
use super::{Opcode, Predicate, Type, Value};
use crate::languages::ir;
use indexmap::IndexSet;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::LazyLock;

#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    #[link_name = "LLVMGetICmpPredicate"]
    fn integer_predicate(value: LLVMValueRef) -> Predicate;
    #[link_name = "LLVMGetFCmpPredicate"]
    fn float_predicate(value: LLVMValueRef) -> Predicate;
}

/// A basic block of a verified function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block<'c>(LLVMBasicBlockRef, PhantomData<&'c ()>);

// SAFETY, for every block here: the handle is valid, and each getter is called only on the kind of value that it takes.
impl<'c> Block<'c> {
    pub(super) fn terminator(self) -> Value<'c> {
        unsafe { Value::of(LLVMGetBasicBlockTerminator(self.0)) }
    }

    fn successors(self) -> Vec<Self> {
        let end = self.terminator().0;
        let successor = |index| Self(unsafe { LLVMGetSuccessor(end, index) }, PhantomData);
        (0..unsafe { LLVMGetNumSuccessors(end) }).map(successor).collect()
    }

    fn instructions(self) -> Vec<Value<'c>> {
        unsafe { Value::walk(LLVMGetFirstInstruction(self.0), LLVMGetNextInstruction) }
    }
}

/// A function's control-flow graph. Blocks are numbered in the function's order, so the entry is 0.
pub struct BlockGraph<'c> {
    pub instructions: Vec<Vec<Value<'c>>>,
    pub successors: Vec<Vec<usize>>,
}

impl<'c> Value<'c> {
    pub fn block_graph(self) -> BlockGraph<'c> {
        let blocks = IndexSet::<Block>::from_iter(self.blocks().into_iter().map(|block| Block(block, PhantomData)));
        let numbers =
            |block: &Block<'c>| block.successors().iter().filter_map(|next| blocks.get_index_of(next)).collect();
        BlockGraph {
            instructions: blocks.iter().map(|block| block.instructions()).collect(),
            successors: blocks.iter().map(numbers).collect(),
        }
    }

    /// The instructions of a function's reachable blocks. Each comes after its operands, unless it is a `phi`.
    pub fn reachable_instructions(self) -> Vec<Self> {
        // A block is visited after one of its predecessors, and so after all that dominate it.
        let mut pending = Vec::from_iter(self.blocks().first().map(|entry| Block(*entry, PhantomData)));
        let (mut seen, mut instructions) = (HashSet::new(), Vec::new());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                instructions.extend(block.instructions());
                pending.extend(block.successors());
            }
        }
        instructions
    }

    pub fn is_instruction(self) -> bool {
        self.is(LLVMIsAInstruction)
    }

    /// The instruction after this one in its block.
    pub fn next(self) -> Option<Self> {
        self.is_instruction().then(|| unsafe { Self::new(LLVMGetNextInstruction(self.0)) })?
    }

    fn is_a(self, opcodes: &[Opcode]) -> bool {
        self.is_instruction() && self.opcode().is_some_and(|opcode| opcodes.contains(&opcode))
    }

    /// Returns a comparison's predicate.
    pub fn predicate(self) -> Option<Predicate> {
        match self.opcode()? {
            Opcode::ICMP => Some(unsafe { integer_predicate(self.0) }),
            Opcode::FCMP => Some(unsafe { float_predicate(self.0) }),
            _ => None,
        }
    }

    /// Returns a `phi`'s incoming values, each with its block.
    pub fn incoming(self) -> Vec<(Self, Block<'c>)> {
        let count = if self.is_a(&[Opcode::PHI]) { unsafe { LLVMCountIncoming(self.0) } } else { 0 };
        let edge = |index| unsafe {
            (Self::of(LLVMGetIncomingValue(self.0, index)), Block(LLVMGetIncomingBlock(self.0, index), PhantomData))
        };
        (0..count).map(edge).collect()
    }

    pub fn add_incoming(self, mut value: Self, mut block: Block<'c>) {
        if self.is_a(&[Opcode::PHI]) {
            unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1) }
        }
    }

    /// The lanes that a `shufflevector` picks, with `None` for a poison one.
    pub fn mask(self) -> Vec<Option<usize>> {
        let count = if self.is_a(&[Opcode::SHUFFLE_VECTOR]) { unsafe { LLVMGetNumMaskElements(self.0) } } else { 0 };
        (0..count).map(|index| unsafe { LLVMGetMaskValue(self.0, index) }.try_into().ok()).collect()
    }

    /// The indices of an `extractvalue` or an `insertvalue`.
    pub fn field_path(self) -> Vec<u32> {
        let read = || unsafe { std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize) };
        if self.is_a(&[Opcode::EXTRACT_VALUE, Opcode::INSERT_VALUE]) { read().to_vec() } else { Vec::new() }
    }

    fn is_access(self) -> bool {
        self.is_a(&[Opcode::LOAD, Opcode::STORE, Opcode::ATOMIC_RMW, Opcode::ATOMIC_CMP_XCHG])
    }

    /// Returns the alignment of a load, a store or an atomic update, and 1 for any other value.
    pub fn access_alignment(self) -> u32 {
        if self.is_access() { unsafe { LLVMGetAlignment(self.0) } } else { 1 }
    }

    pub fn is_volatile(self) -> bool {
        self.is_access() && unsafe { LLVMGetVolatile(self.0) } != 0
    }

    /// Sets the alignment of an `alloca` or a variable.
    pub fn set_alignment(self, alignment: u32) {
        unsafe { LLVMSetAlignment(self.0, alignment) }
    }

    /// Sets the alignment and the volatility of a load or a store.
    pub fn set_access(self, alignment: u32, is_volatile: bool) {
        if self.is_access() {
            unsafe {
                LLVMSetAlignment(self.0, alignment);
                LLVMSetVolatile(self.0, is_volatile.into());
            }
        }
    }

    /// Returns the base name of the called intrinsic, such as `umul.with.overflow` for `llvm.umul.with.overflow.i8`,
    /// whether or not this LLVM knows it.
    pub fn called_intrinsic(self) -> Option<String> {
        Some(ir::without_types(self.callee()?.name().strip_prefix("llvm.")?).to_owned())
    }

    /// Returns the type that an `alloca` allocates.
    pub fn allocated_type(self) -> Option<Type<'c>> {
        self.is_a(&[Opcode::ALLOCA]).then(|| Type::new(unsafe { LLVMGetAllocatedType(self.0) }))
    }

    /// Copies another instruction's fast-math flags. This does nothing before LLVM 18, whose C API cannot read them.
    pub fn copy_fast_math_flags(self, from: Self) {
        static IS_POSSIBLE: LazyLock<bool> =
            LazyLock::new(|| unsafe { symbol::<*const ()>("LLVMGetFastMathFlags") }.is_some());
        let has_flags = |value: Self| value.is_instruction() && unsafe { LLVMCanValueUseFastMathFlags(value.0) } != 0;
        if *IS_POSSIBLE && has_flags(self) && has_flags(from) {
            unsafe { LLVMSetFastMathFlags(self.0, LLVMGetFastMathFlags(from.0)) }
        }
    }
}
