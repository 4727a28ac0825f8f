//! Changes to instructions and signatures.

use super::builder::inline_assembly;
use super::value::{PTX_KERNEL_CONVENTION, attribute_kind, attribute_text, borrowed};
use super::{Builder, LoadedModule, Type, Value};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMTypeRef};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMFastMathAllowContract, LLVMFastMathAllowReassoc};
use inkwell::llvm_sys::{LLVMFastMathAllowReciprocal, LLVMFastMathApproxFunc, LLVMFastMathNoSignedZeros};
use std::ffi::CString;

pub(super) fn function_type(result: Type, parameters: &[Type], is_variadic: bool) -> LLVMTypeRef {
    let mut parameters: Vec<LLVMTypeRef> = parameters.iter().map(|ty| ty.0).collect();
    // SAFETY: the array holds that many live types.
    unsafe { LLVMFunctionType(result.0, parameters.as_mut_ptr(), parameters.len() as u32, is_variadic.into()) }
}

/// Copies linkage, visibility and metadata from `old` to `new`. Both must be functions or variables.
pub(super) unsafe fn copy_global_properties(old: Value, new: Value) {
    // SAFETY: the entries are read within their count, and disposed of once.
    unsafe {
        LLVMSetLinkage(new.0, LLVMGetLinkage(old.0));
        LLVMSetVisibility(new.0, LLVMGetVisibility(old.0));
        LLVMSetUnnamedAddress(new.0, LLVMGetUnnamedAddress(old.0));
        let mut count = 0;
        let metadata = LLVMGlobalCopyAllMetadata(old.0, &mut count);
        for n in 0..count as u32 {
            let kind = LLVMValueMetadataEntriesGetKind(metadata, n);
            LLVMGlobalSetMetadata(new.0, kind, LLVMValueMetadataEntriesGetMetadata(metadata, n));
        }
        LLVMDisposeValueMetadataEntries(metadata);
    }
}

// SAFETY, for every block here: the handles are valid, and of the kind that the method's description names.
impl<'c> LoadedModule<'c> {
    /// Returns the function of that name, and declares it if the module lacks it.
    fn declare(&self, name: &str, result: Type<'c>, parameters: &[Type<'c>]) -> Value<'c> {
        self.function(name).unwrap_or_else(|| {
            let name = CString::new(name).unwrap_or_default();
            unsafe { Value::of(LLVMAddFunction(self.raw(), name.as_ptr(), function_type(result, parameters, false))) }
        })
    }

    /// Builds a call of an intrinsic, and declares it if the module lacks it. `name` includes the suffixes of its
    /// overloaded types.
    pub fn call_intrinsic(
        &self,
        builder: &Builder<'c>,
        name: &str,
        result: Type<'c>,
        arguments: &[Value<'c>],
    ) -> Value<'c> {
        let parameters = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
        builder.call(self.declare(name, result, &parameters), arguments)
    }

    /// Puts a function of another type in the place of `old`, with its name, properties and body. The body still uses
    /// the parameters of `old`, which the caller replaces before it deletes `old`.
    pub fn with_signature(&self, old: Value<'c>, result: Type<'c>, parameters: &[Type<'c>]) -> Value<'c> {
        self.with_type(old, function_type(result, parameters, old.fixed_parameters().is_some()))
    }

    /// Replaces a function as [`Self::with_signature`] does, except that the new function is never variadic.
    pub fn with_fixed_signature(&self, old: Value<'c>, result: Type<'c>, parameters: &[Type<'c>]) -> Value<'c> {
        self.with_type(old, function_type(result, parameters, false))
    }

    fn with_type(&self, old: Value<'c>, ty: LLVMTypeRef) -> Value<'c> {
        unsafe {
            let new = LLVMAddFunction(self.raw(), c"".as_ptr(), ty);
            copy_global_properties(old, Value::of(new));
            LLVMSetFunctionCallConv(new, LLVMGetFunctionCallConv(old.0));
            for block in old.blocks() {
                LLVMRemoveBasicBlockFromParent(block);
                LLVMAppendExistingBasicBlock(new, block);
            }
            let new = Value::of(new);
            new.copy_attributes(old);
            old.give_name_and_uses(new);
            new
        }
    }
}

impl<'c> Value<'c> {
    /// Before this instruction, reads the bytes of `value` as another type of the same size and alignment.
    /// They pass through a variable, which the back end keeps in registers.
    pub fn reinterpret_before(self, value: Self, ty: Type<'c>) -> Self {
        let function = self.function().expect("an instruction is in a function");
        let first = unsafe { Self::of(LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(function.0))) };
        let (variable, builder) = (Builder::before(first).alloca(value.ty()), Builder::before(self));
        // A poison field must not spread to those that come to share a register with it.
        builder.store(builder.freeze(value), variable);
        builder.load(ty, variable)
    }

    /// Inserts before this call another call of the same callee, with other argument and result types.
    pub fn call_with_types(self, result: Type<'c>, arguments: &[Self]) -> Self {
        unsafe {
            let old = LLVMGetCalledFunctionType(self.0);
            let fixed = arguments.iter().take(LLVMCountParamTypes(old) as usize);
            let types: Vec<Type> = fixed.map(|argument| argument.ty()).collect();
            let ty = function_type(result, &types, LLVMIsFunctionVarArg(old) != 0);
            let call = Builder::before(self).call_as(ty, LLVMGetCalledValue(self.0), arguments);
            LLVMSetInstructionCallConv(call.0, LLVMGetInstructionCallConv(self.0));
            call.copy_attributes(self);
            call
        }
    }

    /// Returns the number of parameters before the `...`, if this function or call is variadic.
    pub fn fixed_parameters(self) -> Option<usize> {
        let type_of = if self.is_function() { LLVMGlobalGetValueType } else { LLVMGetCalledFunctionType };
        let ty = (self.is_function() || self.callee().is_some()).then(|| unsafe { type_of(self.0) })?;
        unsafe { (LLVMIsFunctionVarArg(ty) != 0).then(|| LLVMCountParamTypes(ty) as usize) }
    }

    /// Inserts before this variadic call another call of the same callee, with `list` in the place of the `...`.
    pub fn call_with_list(self, fixed: &[Self], list: Self) -> Self {
        let arguments = [fixed, &[list]].concat();
        let ty = function_type(self.ty(), &Vec::from_iter(arguments.iter().map(|argument| argument.ty())), false);
        let call = Builder::before(self).call_as(ty, unsafe { LLVMGetCalledValue(self.0) }, &arguments);
        unsafe { LLVMSetInstructionCallConv(call.0, LLVMGetInstructionCallConv(self.0)) };
        for index in (0..=fixed.len() as u32).chain([LLVMAttributeFunctionIndex]) {
            self.attributes_at(index).into_iter().for_each(|attribute| call.add_attribute_at(index, attribute));
        }
        call
    }

    /// Whether a function's parameter has a string attribute.
    pub fn has_parameter_key(self, index: usize, key: &str) -> bool {
        !unsafe { LLVMGetStringAttributeAtIndex(self.0, index as u32 + 1, key.as_ptr().cast(), key.len() as u32) }
            .is_null()
    }

    /// Gives a function's parameter a string attribute with no value.
    pub fn add_parameter_key(self, index: usize, key: &str) {
        let (context, length) = (unsafe { LLVMGetTypeContext(self.ty().0) }, key.len() as u32);
        let attribute = unsafe { LLVMCreateStringAttribute(context, key.as_ptr().cast(), length, c"".as_ptr(), 0) };
        self.add_attribute_at(index as u32 + 1, attribute);
    }

    /// The keys of the string attributes of a function, its result and its parameters.
    pub fn attribute_keys(self) -> Vec<String> {
        let indices = (0..self.signature().len() as u32).chain([LLVMAttributeFunctionIndex]);
        let key = |attribute: LLVMAttributeRef| unsafe {
            let mut length = 0;
            (LLVMIsStringAttribute(attribute) != 0)
                .then(|| borrowed(LLVMGetStringAttributeKind(attribute, &mut length), length as usize))
        };
        indices.flat_map(|index| self.attributes_at(index)).filter_map(key).collect()
    }

    /// Removes an attribute of a function's parameter or a call's argument.
    pub fn remove_parameter_attribute(self, index: usize, attribute: &str) {
        let remove = if self.is_function() { LLVMRemoveEnumAttributeAtIndex } else { LLVMRemoveCallSiteEnumAttribute };
        unsafe { remove(self.0, index as u32 + 1, attribute_kind(attribute)) }
    }

    /// Returns the attributes of a function or call at an index. The result is at 0, and the parameters start at 1.
    pub(super) fn attributes_at(self, index: u32) -> Vec<LLVMAttributeRef> {
        let is_function = self.is_function();
        let count = if is_function { LLVMGetAttributeCountAtIndex } else { LLVMGetCallSiteAttributeCount };
        let read = if is_function { LLVMGetAttributesAtIndex } else { LLVMGetCallSiteAttributes };
        let mut attributes = vec![std::ptr::null_mut(); unsafe { count(self.0, index) } as usize];
        unsafe { read(self.0, index, attributes.as_mut_ptr()) };
        attributes
    }

    fn add_attribute_at(self, index: u32, attribute: LLVMAttributeRef) {
        let add = if self.is_function() { LLVMAddAttributeAtIndex } else { LLVMAddCallSiteAttribute };
        unsafe { add(self.0, index, attribute) }
    }

    /// Copies the attributes of a function or call, except those of a result or parameter whose type has changed.
    fn copy_attributes(self, from: Self) {
        let pairs = (0..).zip(self.signature().into_iter().zip(from.signature()));
        let kept = pairs.filter(|(_, (new, old))| new == old).map(|(index, _)| index);
        for index in kept.chain([LLVMAttributeFunctionIndex]) {
            from.attributes_at(index).into_iter().for_each(|attribute| self.add_attribute_at(index, attribute));
        }
    }

    /// The type of a function's or call's result, then those of its parameters or arguments.
    pub fn signature(self) -> Vec<Type<'c>> {
        let (result, values) = match self.is_function() {
            true => (Type::new(unsafe { LLVMGetReturnType(LLVMGlobalGetValueType(self.0)) }), self.parameters()),
            false => (self.ty(), self.arguments()),
        };
        std::iter::once(result).chain(values.into_iter().map(Self::ty)).collect()
    }

    /// Returns the `byval` type of the parameter or argument at `index`.
    pub fn by_value_type(self, index: usize) -> Option<Type<'c>> {
        let is_by_value = |attribute: &LLVMAttributeRef| unsafe {
            LLVMIsTypeAttribute(*attribute) != 0 && LLVMGetEnumAttributeKind(*attribute) == attribute_kind("byval")
        };
        let found = self.attributes_at(index as u32 + 1).into_iter().find(is_by_value)?;
        Some(Type::new(unsafe { LLVMGetTypeAttributeValue(found) }))
    }

    pub fn set_by_value_type(self, index: usize, ty: Type<'c>) {
        let kind = attribute_kind("byval");
        self.add_attribute_at(index as u32 + 1, unsafe {
            LLVMCreateTypeAttribute(LLVMGetTypeContext(ty.0), kind, ty.0)
        });
    }

    /// The `align` of a function's parameter or a call's argument.
    pub fn parameter_alignment(self, index: usize) -> Option<u64> {
        self.integer_attribute(index + 1, "align")
    }

    /// Returns the value of an integer attribute of a function or call. The result is at position 0, and the parameters
    /// follow.
    pub fn integer_attribute(self, position: usize, name: &str) -> Option<u64> {
        let is_wanted = |attribute: &LLVMAttributeRef| unsafe {
            LLVMIsStringAttribute(*attribute) == 0 && LLVMGetEnumAttributeKind(*attribute) == attribute_kind(name)
        };
        let found = self.attributes_at(position as u32).into_iter().find(is_wanted)?;
        Some(unsafe { LLVMGetEnumAttributeValue(found) })
    }

    pub fn set_parameter_alignment(self, index: usize, alignment: u64) {
        self.add_attribute_at(index as u32 + 1, unsafe {
            LLVMCreateEnumAttribute(LLVMGetTypeContext(self.ty().0), attribute_kind("align"), alignment)
        });
    }

    /// The value of a function's string attribute.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let found = unsafe {
            LLVMGetStringAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, key.as_ptr().cast(), key.len() as u32)
        };
        unsafe { attribute_text(found) }
    }

    pub fn remove_string_attribute(self, key: &str) {
        unsafe {
            LLVMRemoveStringAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, key.as_ptr().cast(), key.len() as u32)
        }
    }

    pub fn set_kernel_convention(self) {
        unsafe { LLVMSetFunctionCallConv(self.0, PTX_KERNEL_CONVENTION) }
    }

    pub fn set_name(self, name: &str) {
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn replace_uses(self, new: Self) {
        unsafe { LLVMReplaceAllUsesWith(self.0, new.0) }
    }

    pub(super) fn give_name_and_uses(self, new: Self) {
        let name = self.name();
        self.set_name("");
        new.set_name(&name);
        self.replace_uses(new);
    }

    /// Erases this instruction. Any user that is left gets `undef`.
    pub fn erase(self) {
        if !self.users().is_empty() {
            self.replace_uses(self.ty().undefined());
        }
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }

    /// Erases this instruction, whose users get `new`.
    pub fn replace_with(self, new: Self) {
        if !self.users().is_empty() {
            self.replace_uses(new);
        }
        self.erase();
    }

    pub fn set_operand(self, index: usize, value: Self) {
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
    }

    /// Makes this call run other inline assembly of the same type, marked `sideeffect`.
    pub fn set_volatile_assembly(self, code: &[u8], constraints: &[u8]) {
        self.set_callee(unsafe {
            Self::of(inline_assembly(LLVMGetCalledFunctionType(self.0), code, constraints, true))
        });
    }

    /// Lets an instruction be approximated and rearranged, though it still honours NaN and infinity. This needs LLVM 18
    /// or newer.
    pub fn allow_inexact_math(self) {
        let flags = LLVMFastMathAllowReassoc
            | LLVMFastMathNoSignedZeros
            | LLVMFastMathAllowReciprocal
            | LLVMFastMathAllowContract
            | LLVMFastMathApproxFunc;
        unsafe {
            if LLVMCanValueUseFastMathFlags(self.0) != 0 {
                LLVMSetFastMathFlags(self.0, LLVMGetFastMathFlags(self.0) | flags);
            }
        }
    }
}
