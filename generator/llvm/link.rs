//! Links libraries such as libdevice, and reads what a module said before LLVM upgraded it.

use super::{LoadedModule, Value};
use crate::ir::{self, bitcode::is_bitcode};
use inkwell::context::AsContextRef;
use inkwell::llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::{LLVMLinkage, LLVMVisibility};
use std::collections::HashSet;

/// The attribute of a library's function that holds the library's data layout, where the module has another.
pub const LAYOUT_TAG: &str = "ptxshim-layout";

impl<'c> LoadedModule<'c> {
    /// Links in what this module needs from the libraries, which may need one another, and makes it internal.
    pub fn link_needed(&self, libraries: &[(&str, impl AsRef<[u8]>)]) -> Result<(), String> {
        let mut read = libraries.iter().map(|(name, source)| self.read_library(name, source.as_ref()));
        let Some(library) = read.next().transpose()? else { return Ok(()) };
        read.try_for_each(|other| library.absorb(other?.inner))?;
        let own: HashSet<String> = self.defined_globals().into_iter().map(Value::name).collect();
        for global in library.defined_globals().into_iter().filter(|global| global.is_exported()) {
            // SAFETY: the global is live. The linker takes one with this linkage only if it is used.
            unsafe { LLVMSetLinkage(global.0, LLVMLinkage::LLVMLinkOnceODRLinkage) };
        }
        self.absorb(library.inner)?;
        self.defined_globals().into_iter().filter(|global| !own.contains(&global.name())).for_each(Value::hide);
        Ok(())
    }

    fn read_library(&self, name: &str, source: &[u8]) -> Result<Self, String> {
        let library = self.wrap(self.context.read(name, source, &self.data_layout())?);
        let (triple, layout) = (library.triple(), library.data_layout());
        if !triple.is_empty() && !triple.starts_with("nvptx64") {
            return Err(format!("{name} is for `{triple}`; compile it for nvptx64"));
        }
        // They would keep alive what no kernel reaches.
        for list in ["llvm.used", "llvm.compiler.used"].into_iter().filter_map(|name| library.variable(name)) {
            // SAFETY: nothing refers to such a list.
            unsafe { LLVMDeleteGlobal(list.0) };
        }
        if !layout.is_empty() && layout != self.data_layout() {
            let tag = self.attributes(&format!("\"{LAYOUT_TAG}\"=\"{}\"", ir::escape(&layout)))?;
            library.definitions().into_iter().for_each(|function| function.add_attributes(&tag));
        }
        Ok(library)
    }

    /// Functions, variables and aliases, but for LLVM's own lists.
    fn defined_globals(&self) -> Vec<Value<'c>> {
        let all = [self.functions(), self.variables(), self.aliases()].into_iter().flatten();
        // SAFETY: the global is live.
        all.filter(|global| unsafe { LLVMIsDeclaration(global.0) } == 0 && !global.name().starts_with("llvm."))
            .collect()
    }

    /// What has hidden visibility is not exported from a program that is linked whole.
    pub fn internalise_hidden(&self) {
        // SAFETY: the global is live.
        let is_hidden = |global: &Value| unsafe { LLVMGetVisibility(global.0) } == LLVMVisibility::LLVMHiddenVisibility;
        let kernels = self.kernels();
        self.defined_globals().into_iter().filter(|it| is_hidden(it) && !kernels.contains(it)).for_each(Value::hide);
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
