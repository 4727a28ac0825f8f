//! A handle to an LLVM value: a function, an instruction, an argument or a constant.

use super::{Opcode, Type};
use indexmap::IndexSet;
use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMUseRef, LLVMValueRef};
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

/// A handle to an LLVM value. It is valid until the value is erased, or a pass or the linker runs on its module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'c>(pub(super) LLVMValueRef, PhantomData<&'c ()>);

#[derive(Clone, Copy)]
pub struct Attribute(LLVMAttributeRef);

pub(super) const PTX_KERNEL_CONVENTION: u32 = 71;

#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    #[link_name = "LLVMGetInstructionOpcode"]
    fn instruction_opcode(value: LLVMValueRef) -> Opcode;
    #[link_name = "LLVMGetConstOpcode"]
    fn constant_opcode(value: LLVMValueRef) -> Opcode;
}

pub(super) unsafe fn borrowed(text: *const c_char, length: usize) -> String {
    if text.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), length) }).into_owned()
}

pub(super) unsafe fn borrowed_c_string(text: *const c_char) -> String {
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

pub(super) unsafe fn take_message(message: *mut c_char) -> String {
    let text = unsafe { borrowed_c_string(message) };
    unsafe { LLVMDisposeMessage(message) };
    text
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the pointer and the length describe `name`.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// The value of a string attribute, or `None` for null.
pub(super) unsafe fn attribute_text(attribute: LLVMAttributeRef) -> Option<String> {
    let mut length = 0;
    (!attribute.is_null())
        .then(|| unsafe { borrowed(LLVMGetStringAttributeValue(attribute, &mut length), length as usize) })
}

// SAFETY, for every block here: the handle is valid, and each getter is called only on the kind of value that it takes.
impl<'c> Value<'c> {
    pub(super) unsafe fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    /// Wraps the result of a C API function that never returns null.
    pub(super) unsafe fn of(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    /// Collects a linked list, so that the caller may change it.
    pub(super) unsafe fn walk(
        first: LLVMValueRef,
        next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
    ) -> Vec<Self> {
        std::iter::successors(unsafe { Self::new(first) }, |value| unsafe { Self::new(next(value.0)) }).collect()
    }

    pub(super) fn is(self, test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        !unsafe { test(self.0) }.is_null()
    }

    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { borrowed(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn ty(self) -> Type<'c> {
        Type::new(unsafe { LLVMTypeOf(self.0) })
    }

    /// Returns the opcode of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is(LLVMIsAInstruction) {
            return Some(unsafe { instruction_opcode(self.0) });
        }
        self.is(LLVMIsAConstantExpr).then(|| unsafe { constant_opcode(self.0) })
    }

    /// Returns the operands of an instruction or a constant expression. A call's last operand is its callee.
    pub fn operands(self) -> Vec<Self> {
        let count = if self.opcode().is_some() { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count as u32).filter_map(|index| unsafe { Self::new(LLVMGetOperand(self.0, index)) }).collect()
    }

    pub fn users(self) -> Vec<Self> {
        let present = |usage: LLVMUseRef| (!usage.is_null()).then_some(usage);
        let uses = std::iter::successors(present(unsafe { LLVMGetFirstUse(self.0) }), |usage| {
            present(unsafe { LLVMGetNextUse(*usage) })
        });
        uses.filter_map(|usage| unsafe { Self::new(LLVMGetUser(usage)) }).collect()
    }

    /// Returns the value of an integer constant of up to 64 bits. It is sign-extended, except that `true` is 1.
    pub fn constant_integer(self) -> Option<i64> {
        let bits = self.ty().integer_bits().filter(|bits| *bits <= 64 && self.is(LLVMIsAConstantInt))?;
        let value = unsafe { LLVMConstIntGetSExtValue(self.0) };
        Some(if bits == 1 { -value } else { value })
    }

    /// The text of a global that holds a constant string, up to its terminator.
    pub fn constant_string(self) -> Option<String> {
        let initialiser = self.initialiser()?;
        let is_bytes = initialiser.ty().element().and_then(Type::integer_bits) == Some(8);
        let mut length = 0;
        let text = (is_bytes && initialiser.is(LLVMIsAConstantDataSequential))
            .then(|| unsafe { borrowed(LLVMGetAsString(initialiser.0, &mut length), length) })?;
        Some(text.trim_end_matches('\0').to_owned())
    }

    pub fn is_global_variable(self) -> bool {
        self.is(LLVMIsAGlobalVariable)
    }

    pub fn initialiser(self) -> Option<Self> {
        self.is_global_variable().then(|| unsafe { Self::new(LLVMGetInitializer(self.0)) })?
    }

    /// Returns the `align` of a global variable or an `alloca`, if it states one.
    pub fn declared_alignment(self) -> Option<u32> {
        let has_one = self.is_global_variable() || self.opcode() == Some(Opcode::ALLOCA);
        has_one.then(|| unsafe { LLVMGetAlignment(self.0) }).filter(|alignment| *alignment != 0)
    }

    /// The type that a `getelementptr` indexes.
    pub fn indexed_type(self) -> Option<Type<'c>> {
        (self.opcode() == Some(Opcode::GET_ELEMENT_PTR))
            .then(|| Type::new(unsafe { LLVMGetGEPSourceElementType(self.0) }))
    }

    /// The function that holds this instruction or argument.
    pub fn function(self) -> Option<Self> {
        if self.is(LLVMIsAArgument) {
            return unsafe { Self::new(LLVMGetParamParent(self.0)) };
        }
        self.is(LLVMIsAInstruction)
            .then(|| unsafe { Self::new(LLVMGetBasicBlockParent(LLVMGetInstructionParent(self.0))) })?
    }

    /// Returns an instruction's `file:line`, if it has debug information.
    pub fn source_line(self) -> Option<String> {
        let line =
            self.is(LLVMIsAInstruction).then(|| unsafe { LLVMGetDebugLocLine(self.0) }).filter(|line| *line != 0)?;
        let mut length = 0;
        let file = unsafe { borrowed(LLVMGetDebugLocFilename(self.0, &mut length), length as usize) };
        Some(format!("{file}:{line}"))
    }

    // Calls

    pub fn callee(self) -> Option<Self> {
        (self.opcode() == Some(Opcode::CALL)).then(|| unsafe { Self::new(LLVMGetCalledValue(self.0)) })?
    }

    pub fn arguments(self) -> Vec<Self> {
        let count = self.callee().map_or(0, |_| unsafe { LLVMGetNumArgOperands(self.0) });
        self.operands().into_iter().take(count as usize).collect()
    }

    /// A call's arguments, or any other instruction's operands.
    pub fn inputs(self) -> Vec<Self> {
        if self.callee().is_some() { self.arguments() } else { self.operands() }
    }

    /// Redirects a call. The new callee must have the call's type.
    pub fn set_callee(self, callee: Self) {
        if self.callee().is_some() {
            unsafe { LLVMSetOperand(self.0, LLVMGetNumOperands(self.0) as u32 - 1, callee.0) }
        }
    }

    /// Returns the value of a call's string attribute.
    pub fn call_attribute(self, key: &str) -> Option<String> {
        self.callee()?;
        let found = unsafe {
            LLVMGetCallSiteStringAttribute(self.0, LLVMAttributeFunctionIndex, key.as_ptr().cast(), key.len() as u32)
        };
        unsafe { attribute_text(found) }
    }

    pub fn remove_call_attribute(self, key: &str) {
        if self.callee().is_some() {
            unsafe {
                LLVMRemoveCallSiteStringAttribute(
                    self.0,
                    LLVMAttributeFunctionIndex,
                    key.as_ptr().cast(),
                    key.len() as u32,
                )
            }
        }
    }

    /// Adds function attributes to a function or a call.
    pub fn add_attributes(self, attributes: &[Attribute]) {
        for attribute in attributes {
            if self.is_function() {
                unsafe { LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute.0) }
            } else if self.callee().is_some() {
                unsafe { LLVMAddCallSiteAttribute(self.0, LLVMAttributeFunctionIndex, attribute.0) }
            }
        }
    }

    // Functions

    pub fn is_function(self) -> bool {
        self.is(LLVMIsAFunction)
    }

    pub fn is_declaration(self) -> bool {
        self.is_function() && unsafe { LLVMIsDeclaration(self.0) } != 0
    }

    /// Whether this LLVM knows the function's name as an intrinsic.
    pub fn is_intrinsic(self) -> bool {
        self.is_function() && unsafe { LLVMGetIntrinsicID(self.0) } != 0
    }

    pub fn has_kernel_convention(self) -> bool {
        self.is_function() && unsafe { LLVMGetFunctionCallConv(self.0) } == PTX_KERNEL_CONVENTION
    }

    /// The direct calls of this function, in the order in which they were made.
    pub fn calls(self) -> Vec<Self> {
        let calls: IndexSet<Self> = self.users().into_iter().rev().filter(|user| user.callee() == Some(self)).collect();
        calls.into_iter().collect()
    }

    /// The positions of the parameters that have an attribute such as `immarg`.
    pub fn params_with(self, attribute: &str) -> Vec<usize> {
        let (kind, count) =
            (attribute_kind(attribute), if self.is_function() { unsafe { LLVMCountParams(self.0) } } else { 0 });
        let has_it = |index: &u32| !unsafe { LLVMGetEnumAttributeAtIndex(self.0, index + 1, kind) }.is_null();
        (0..count).filter(has_it).map(|index| index as usize).collect()
    }

    /// Whether a function or a call itself has a function attribute such as `convergent`.
    pub fn has_attribute(self, attribute: &str) -> bool {
        let find = if self.is_function() { LLVMGetEnumAttributeAtIndex } else { LLVMGetCallSiteEnumAttribute };
        let kind = attribute_kind(attribute);
        kind != 0
            && (self.is_function() || self.callee().is_some())
            && !unsafe { find(self.0, LLVMAttributeFunctionIndex, kind) }.is_null()
    }

    /// Removes a function attribute from a function or a call, and returns whether it was there.
    pub fn remove_attribute(self, attribute: &str) -> bool {
        let remove = if self.is_function() { LLVMRemoveEnumAttributeAtIndex } else { LLVMRemoveCallSiteEnumAttribute };
        let was_there = self.has_attribute(attribute);
        if was_there {
            unsafe { remove(self.0, LLVMAttributeFunctionIndex, attribute_kind(attribute)) }
        }
        was_there
    }

    pub(super) fn function_attributes(self) -> Vec<Attribute> {
        self.attributes_at(LLVMAttributeFunctionIndex).into_iter().map(Attribute).collect()
    }

    pub fn make_internal(self) {
        if self.is_function() && !self.is_declaration() {
            self.internalise();
        }
    }

    /// Deletes a function that nothing uses.
    pub fn delete_if_unused(self) {
        if self.is_function() && self.users().is_empty() {
            unsafe { LLVMDeleteFunction(self.0) }
        }
    }
}
