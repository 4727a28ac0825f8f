//! Links libraries such as libdevice, and reads what a module said before LLVM upgraded it.

use super::module::is_bitcode;
use super::{LoadedModule, Value};
use inkwell::context::AsContextRef;
use inkwell::llvm_sys::LLVMLinkage;
use inkwell::llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use inkwell::llvm_sys::core::*;
use std::collections::HashSet;

impl<'c> LoadedModule<'c> {
    /// Links in the functions that this module needs from the libraries, which may need one another, as internal ones.
    pub fn link_needed(&self, libraries: &[(&str, impl AsRef<[u8]>)]) -> Result<(), String> {
        let [(name, source), others @ ..] = libraries else { return Ok(()) };
        let library = self.wrap(self.context.read(name, source.as_ref(), &self.data_layout())?);
        others.iter().try_for_each(|(name, source)| library.link(name, source.as_ref()))?;
        let own: HashSet<String> = self.definitions().into_iter().map(Value::name).collect();
        for function in library.definitions().into_iter().filter(|function| !function.is_internal()) {
            // SAFETY: the function is live. The linker takes one with this linkage only if it is used.
            unsafe { LLVMSetLinkage(function.0, LLVMLinkage::LLVMLinkOnceODRLinkage) };
        }
        self.absorb(library.inner)?;
        self.definitions()
            .into_iter()
            .filter(|function| !own.contains(&function.name()))
            .for_each(Value::make_internal);
        Ok(())
    }

    pub fn definitions(&self) -> Vec<Value<'c>> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    /// The module in `source` with no function's body read yet, and so with its old declarations and annotations.
    /// `None` for text.
    pub fn read_lazily(&self, source: &[u8]) -> Option<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the buffer is a copy, which the new module owns.
        let read = || unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(source.as_ptr().cast(), source.len(), c"".as_ptr());
            let has_failed = LLVMGetBitcodeModuleInContext2((&self.context.0).as_ctx_ref(), buffer, &mut raw) != 0;
            (!has_failed).then(|| self.wrap(inkwell::module::Module::new(raw)))
        };
        is_bitcode(source).then(read)?
    }

    /// An integer in `!llvm.module.flags`.
    pub fn flag(&self, key: &str) -> Option<i64> {
        // SAFETY: the module is live, and the pointer and the length describe `key`.
        unsafe {
            let flag = LLVMGetModuleFlag(self.raw(), key.as_ptr().cast(), key.len());
            let context = LLVMGetModuleContext(self.raw());
            // The C API unwraps constant metadata only as a node's operand.
            let node = (!flag.is_null()).then(|| LLVMMDNodeInContext2(context, [flag].as_mut_ptr(), 1))?;
            let mut value = std::ptr::null_mut();
            LLVMGetMDNodeOperands(LLVMMetadataAsValue(context, node), &mut value);
            Value::new(value)?.constant_integer()
        }
    }

    fn wrap(&self, inner: inkwell::module::Module<'c>) -> Self {
        Self { inner, context: self.context, machine: self.machine }
    }
}
