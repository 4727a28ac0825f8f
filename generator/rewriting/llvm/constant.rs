//! Constants and global variables.

use super::edit::copy_global_properties;
use super::{LoadedModule, Type, Value};
use inkwell::llvm_sys::LLVMLinkage::{LLVMExternalLinkage, LLVMInternalLinkage, LLVMPrivateLinkage};
use inkwell::llvm_sys::core::*;
use std::ffi::CString;

// SAFETY, for every block here: the handles are valid and of the kind that the method names, and each pointer has its
// length.
impl<'c> Type<'c> {
    /// Returns a constant of this integer type. The value is sign-extended or truncated to fit.
    pub fn constant(self, value: impl Into<i128>) -> Value<'c> {
        let (value, bits) = (value.into(), self.integer_bits().expect("an integer type"));
        let words: Vec<u64> = (0..bits.div_ceil(64)).map(|word| (value >> (64 * word).min(127)) as u64).collect();
        unsafe { Value::of(LLVMConstIntOfArbitraryPrecision(self.0, words.len() as u32, words.as_ptr())) }
    }

    /// Returns a constant of this floating-point type.
    pub fn float_constant(self, value: f64) -> Value<'c> {
        unsafe { Value::of(LLVMConstReal(self.0, value)) }
    }

    pub fn zero(self) -> Value<'c> {
        unsafe { Value::of(LLVMConstNull(self.0)) }
    }

    pub fn undefined(self) -> Value<'c> {
        unsafe { Value::of(LLVMGetUndef(self.0)) }
    }
}

impl<'c> Value<'c> {
    /// Whether the value is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        unsafe { LLVMIsUndef(self.0) != 0 }
    }

    /// Whether another module can refer to this function, variable or alias.
    pub fn is_exported(self) -> bool {
        let is_local = || matches!(unsafe { LLVMGetLinkage(self.0) }, LLVMInternalLinkage | LLVMPrivateLinkage);
        self.is(LLVMIsAGlobalValue) && !is_local()
    }

    /// Gives a function, a variable or an alias internal linkage.
    pub fn internalise(self) {
        unsafe { LLVMSetLinkage(self.0, LLVMInternalLinkage) }
    }

    /// Whether a function or a variable has any metadata, such as debug information.
    pub fn has_metadata(self) -> bool {
        let mut count = 0;
        unsafe { LLVMDisposeValueMetadataEntries(LLVMGlobalCopyAllMetadata(self.0, &mut count)) };
        count > 0
    }

    /// Gives a function or a variable external linkage.
    pub fn export(self) {
        unsafe { LLVMSetLinkage(self.0, LLVMExternalLinkage) }
    }

    /// Sets a variable's initial value.
    pub fn set_initialiser(self, initial: Self) {
        unsafe { LLVMSetInitializer(self.0, initial.0) }
    }

    pub fn is_read_only_variable(self) -> bool {
        self.is_global_variable() && unsafe { LLVMIsGlobalConstant(self.0) } != 0
    }

    pub fn is_thread_local(self) -> bool {
        self.is_global_variable() && unsafe { LLVMIsThreadLocal(self.0) } != 0
    }

    /// Makes a `thread_local` variable one that all threads share.
    pub fn share_among_threads(self) {
        unsafe { LLVMSetThreadLocal(self.0, 0) }
    }

    /// Deletes this variable, whose users get `new`.
    pub fn replace_variable(self, new: Self) {
        self.replace_uses(new);
        unsafe { LLVMDeleteGlobal(self.0) }
    }

    /// Removes `constant` from a variable.
    pub fn make_writable(self) {
        unsafe { LLVMSetGlobalConstant(self.0, 0) }
    }

    /// Hands the name and the linkage of this alias to a function or a variable.
    pub fn export_as(self, target: Self) {
        unsafe { LLVMSetLinkage(target.0, LLVMGetLinkage(self.0)) };
        self.give_name_and_uses(target);
    }

    /// Whether the value is a floating-point constant other than a NaN.
    pub fn is_non_nan_constant(self) -> bool {
        self.is(LLVMIsAConstantFP) && !unsafe { LLVMConstRealGetDouble(self.0, &mut 0) }.is_nan()
    }

    pub fn is_zero(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    /// Whether the value is a constant that refers to a function or a variable.
    pub fn depends_on_address(self) -> bool {
        self.is(LLVMIsAGlobalValue) || self.references().into_iter().any(Self::depends_on_address)
    }

    /// Whether the value is a constant whose bits do not depend on any address.
    pub fn is_literal(self) -> bool {
        self.is_constant_integer() || self.is(LLVMIsAConstantFP) || self.is_undefined() || self.is_zero()
    }

    /// The constants, functions and variables that a function's body, a variable's initial value, an alias or a
    /// constant refers to directly.
    pub fn references(self) -> Vec<Self> {
        let is_constant = |value: &Self| value.is(LLVMIsAConstant);
        if self.is_function() {
            return self.instructions().into_iter().flat_map(Self::operands).filter(is_constant).collect();
        }
        let count = if is_constant(&self) { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count as u32).filter_map(|index| unsafe { Self::new(LLVMGetOperand(self.0, index)) }).collect()
    }
}

impl<'c> LoadedModule<'c> {
    pub fn variables(&self) -> Vec<Value<'c>> {
        unsafe { Value::walk(LLVMGetFirstGlobal(self.raw()), LLVMGetNextGlobal) }
    }

    pub fn aliases(&self) -> Vec<Value<'c>> {
        unsafe { Value::walk(LLVMGetFirstGlobalAlias(self.raw()), LLVMGetNextGlobalAlias) }
    }

    pub fn variable(&self, name: &str) -> Option<Value<'c>> {
        let name = CString::new(name).ok()?;
        unsafe { Value::new(LLVMGetNamedGlobal(self.raw(), name.as_ptr())) }
    }

    /// Returns a constant array of `i8`.
    #[allow(deprecated, reason = "its successor came with LLVM 19")]
    pub fn bytes(&self, bytes: &[u8]) -> Value<'c> {
        let context = unsafe { LLVMGetModuleContext(self.raw()) };
        unsafe { Value::of(LLVMConstStringInContext(context, bytes.as_ptr().cast(), bytes.len() as u32, 1)) }
    }

    pub fn packed_struct(&self, fields: &[Value<'c>]) -> Value<'c> {
        let (mut fields, count) = (Vec::from_iter(fields.iter().map(|field| field.0)), fields.len() as u32);
        unsafe { Value::of(LLVMConstStructInContext(LLVMGetModuleContext(self.raw()), fields.as_mut_ptr(), count, 1)) }
    }

    /// Declares an external variable in an address space.
    pub fn declare_variable(&self, name: &str, ty: Type<'c>, space: u32) -> Value<'c> {
        let variable = unsafe { Value::of(LLVMAddGlobalInAddressSpace(self.raw(), ty.0, c"".as_ptr(), space)) };
        variable.set_name(name);
        variable
    }

    /// Replaces a variable by one of another type, with the same name and properties.
    pub fn retype_variable(&self, old: Value<'c>, ty: Type<'c>, initial: Option<Value<'c>>, alignment: u32) {
        let new = self.declare_variable("", ty, old.ty().address_space().unwrap_or_default());
        initial.into_iter().for_each(|initial| new.set_initialiser(initial));
        new.set_alignment(alignment);
        unsafe {
            LLVMSetGlobalConstant(new.0, LLVMIsGlobalConstant(old.0));
            LLVMSetExternallyInitialized(new.0, LLVMIsExternallyInitialized(old.0));
            copy_global_properties(old, new);
            old.give_name_and_uses(new);
            LLVMDeleteGlobal(old.0);
        }
    }
}
