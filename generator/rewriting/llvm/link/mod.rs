//! Links libraries such as libdevice, and reads what a module said before LLVM upgraded it.

mod symbols;

use super::value::borrowed;
use super::{LoadedModule, Value, library};
use crate::languages::ir::{self, bitcode::is_bitcode};
use inkwell::context::AsContextRef;
use inkwell::llvm_sys::LLVMLinkage::*;
use inkwell::llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMModuleRef;
use std::collections::{HashMap, HashSet};
use std::ffi::c_char;

/// The attribute that records a library's data layout on its functions, if the module that links it has another.
pub const LAYOUT_TAG: &str = "ptxshim-layout";

impl<'c> LoadedModule<'c> {
    /// Reads text or bitcode in the same context. Unlike [`Self::sibling`], it gives the module no triple.
    pub fn read_library(&self, name: &str, source: &[u8]) -> Result<Self, String> {
        Ok(self.wrap(self.context.read(name, source, &self.data_layout())?))
    }

    /// Links the modules in, each of which may need the others.
    ///
    /// The definitions of `objects` compete with this module's by their linkage, and what the host can reach of them
    /// stays exported. Those of `support` yield to any other. All else arrives only if it is used, and becomes
    /// internal, unless it is weak and `is_relocatable` leaves room for a later link to override it.
    pub fn link_modules(&self, objects: Vec<Self>, support: Vec<Self>, is_relocatable: bool) -> Result<(), String> {
        let own = self.defined_symbols();
        let (mut exported, mut overriding) = (HashSet::new(), HashSet::new());
        for object in &objects {
            let kernels = object.kernels();
            object.retain_only(|global| global.is_global_variable() || kernels.contains(&global));
            exported.extend(object.host_symbols().into_iter().filter(|it| it.is_exported()).map(Value::name));
            for global in object.definitions_for_linker() {
                if matches!(global.linkage(), LLVMExternalLinkage | LLVMCommonLinkage) {
                    overriding.insert(global.name());
                }
                // A later library may need this definition.
                global.forbid_discarding();
            }
        }
        for library in &support {
            library.retain_only(|_| false);
            library.definitions_for_linker().into_iter().for_each(|global| global.set_linkage(LLVMWeakODRLinkage));
        }
        let mut modules = objects.into_iter().chain(support).map(|module| self.tag_layout(module));
        let Some(merged) = modules.next().transpose()? else { return Ok(()) };
        modules.try_for_each(|other| merged.absorb(other?.inner))?;

        let mut restored = HashMap::new();
        for global in merged.definitions_for_linker() {
            let (name, linkage) = (global.name(), global.linkage());
            let is_exported = exported.contains(&name) || (is_relocatable && linkage == LLVMWeakAnyLinkage);
            let is_always_linked = match own.contains(&name) {
                true => overriding.contains(&name),
                // A common variable that no code uses holds nothing for the host.
                false => exported.contains(&name) && linkage != LLVMCommonLinkage,
            };
            if !is_always_linked {
                // The linker takes a definition with this linkage only if it is used and the module has no other.
                global.set_linkage(LLVMLinkOnceODRLinkage);
            }
            if is_exported {
                restored.insert(name, linkage);
            }
        }
        self.absorb(merged.inner)?;

        let kernels = self.kernels();
        for global in self.definitions_for_linker().into_iter().filter(|global| !own.contains(&global.name())) {
            match restored.get(&global.name()) {
                Some(linkage) => global.set_linkage(*linkage),
                None if kernels.contains(&global) => global.export(),
                None => global.internalise(),
            }
        }
        Ok(())
    }

    fn tag_layout(&self, library: Self) -> Result<Self, String> {
        let layout = library.data_layout();
        if !layout.is_empty() && layout != self.data_layout() {
            let tag = self.attributes(&format!("\"{LAYOUT_TAG}\"=\"{}\"", ir::escape(&layout)))?;
            let untagged = library.definitions().into_iter().filter(|it| it.string_attribute(LAYOUT_TAG).is_none());
            untagged.for_each(|function| function.add_attributes(&tag));
        }
        Ok(library)
    }

    /// Returns the module's `source_filename`.
    pub fn source_file(&self) -> String {
        type Getter = unsafe extern "C" fn(LLVMModuleRef, *mut usize) -> *const c_char;
        let mut length = 0;
        // SAFETY: that is the function's type, and the module owns the string.
        let read = |get: Getter| unsafe { borrowed(get(self.raw(), &mut length), length) };
        unsafe { library::symbol::<Getter>("LLVMGetSourceFileName") }.map(read).unwrap_or_default()
    }

    pub fn definitions(&self) -> Vec<Value<'c>> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    /// Reads bitcode without its function bodies, which leaves old declarations and annotations as they were written.
    /// Returns `None` for text.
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

    /// Returns the value of an integer flag in `!llvm.module.flags`.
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
