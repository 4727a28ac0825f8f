//! Whole-module operations. An `Err` holds LLVM's own message.

use super::machine::TRIPLE;
use super::value::{Attribute, borrowed_c_string, take_message};
use super::{Machine, Type, Value};
use crate::languages::ir::bitcode::is_bitcode;
use inkwell::context::AsContextRef;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef, LLVMModuleRef};
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMTargetDataRef};
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, linker};
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{FileType, TargetTriple};
use std::cell::RefCell;
use std::ffi::{CString, c_void};

unsafe extern "C" {
    fn LLVMContextSetOpaquePointers(context: LLVMContextRef, enabled: i32);
}

thread_local! {
    /// Errors that LLVM reported while it carried on. Without a handler it would exit.
    static REPORTED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn record_error(diagnostic: LLVMDiagnosticInfoRef, _: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            REPORTED.with_borrow_mut(|errors| errors.push(take_message(LLVMGetDiagInfoDescription(diagnostic))));
        }
    }
}

fn reported_errors() -> Result<(), String> {
    let errors = REPORTED.take();
    if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
}

pub struct Context(pub(super) inkwell::context::Context);

impl Context {
    /// Creates a context that reads the typed pointers of old IR as opaque ones, on every LLVM that can.
    pub fn new() -> Self {
        Self::with_opaque_pointers(true)
    }

    pub fn with_opaque_pointers(are_opaque: bool) -> Self {
        let context = inkwell::context::Context::create();
        // SAFETY: the context is live and still empty.
        unsafe {
            LLVMContextSetOpaquePointers((&context).as_ctx_ref(), are_opaque.into());
            LLVMContextSetDiagnosticHandler((&context).as_ctx_ref(), Some(record_error), std::ptr::null_mut());
        }
        Self(context)
    }

    /// Reads text or bitcode. A module that states no triple or data layout gets the machine's.
    pub fn parse<'c>(&'c self, name: &str, source: &[u8], machine: &'c Machine) -> Result<LoadedModule<'c>, String> {
        let module = LoadedModule { inner: self.read(name, source, &machine.data_layout)?, context: self, machine };
        if module.triple().is_empty() {
            module.inner.set_triple(&TargetTriple::create(TRIPLE));
        }
        if module.data_layout().is_empty() {
            module.set_data_layout(&machine.data_layout);
        }
        Ok(module)
    }

    pub(super) fn read(
        &self,
        name: &str,
        source: &[u8],
        data_layout: &str,
    ) -> Result<inkwell::module::Module<'_>, String> {
        // The parser takes unstated alignments from the layout. This keeps line numbers, and a later layout wins.
        let default = format!("target datalayout = \"{data_layout}\" ");
        let buffer = if is_bitcode(source) {
            MemoryBuffer::create_from_memory_range_copy(source, name)
        } else {
            let text = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
            MemoryBuffer::create_from_memory_range_copy(&[default.as_bytes(), text].concat(), name)
        };
        let parsed = self.0.create_module_from_ir(buffer);
        reported_errors().and(parsed.map_err(|error| error.to_string_lossy().replacen(&default, "", 1)))
    }
}

/// A module in this process's LLVM. The parent process reaches it through a `RemoteModule`.
pub struct LoadedModule<'c> {
    pub(super) inner: inkwell::module::Module<'c>,
    pub(super) context: &'c Context,
    pub machine: &'c Machine,
}

impl<'c> LoadedModule<'c> {
    pub(super) fn raw(&self) -> LLVMModuleRef {
        self.inner.as_mut_ptr()
    }

    /// Parses another module in the same context, for the same machine.
    pub fn sibling(&self, text: &str) -> Result<Self, String> {
        self.context.parse("module", text.as_bytes(), self.machine)
    }

    /// Parses a type, which must not refer to a named struct.
    pub fn parse_type(&self, text: &str) -> Result<Type<'c>, String> {
        Ok(self.sibling(&format!("declare {text} @carrier()"))?.functions()[0].signature()[0])
    }

    pub fn triple(&self) -> String {
        // SAFETY: the module is live, and owns the string.
        unsafe { borrowed_c_string(LLVMGetTarget(self.raw())) }
    }

    pub fn data_layout(&self) -> String {
        // SAFETY: the module is live, and owns the string.
        unsafe { borrowed_c_string(LLVMGetDataLayoutStr(self.raw())) }
    }

    fn set_data_layout(&self, layout: &str) {
        let layout = CString::new(layout).unwrap_or_default();
        // SAFETY: the module and the string are live.
        unsafe { LLVMSetDataLayout(self.raw(), layout.as_ptr()) }
    }

    pub(super) fn target_data(&self) -> LLVMTargetDataRef {
        // SAFETY: the module is live.
        unsafe { LLVMGetModuleDataLayout(self.raw()) }
    }

    /// Links text or bitcode in. Declarations and `linkonce` functions arrive only if something uses them.
    pub fn link(&self, name: &str, source: &[u8]) -> Result<(), String> {
        self.absorb(self.context.read(name, source, &self.data_layout())?)
    }

    pub(super) fn absorb(&self, other: inkwell::module::Module<'c>) -> Result<(), String> {
        // inkwell's `link_in_module` leaves a dangling diagnostic handler behind.
        // SAFETY: both modules share the context, and the linker destroys `other`.
        unsafe { linker::LLVMLinkModules2(self.raw(), std::mem::ManuallyDrop::new(other).as_mut_ptr()) };
        reported_errors()
    }

    /// Returns the function `name`, which `text` defines with external linkage. The first call links it and makes it
    /// internal.
    pub fn helper(&self, name: &str, text: impl FnOnce() -> String) -> Result<Value<'c>, String> {
        if let Some(linked) = self.function(name) {
            return Ok(linked);
        }
        self.link(name, text().as_bytes())?;
        let helper = self.function(name).ok_or_else(|| format!("the text of `{name}` does not define it"))?;
        helper.make_internal();
        Ok(helper)
    }

    /// Parses function attributes. Their text means the same in every release, and their numbers do not.
    pub fn attributes(&self, text: &str) -> Result<Vec<Attribute>, String> {
        let carrier = self.context.read("attributes", format!("declare void @carrier() {text}").as_bytes(), "")?;
        // SAFETY: the module is live, and the attributes belong to the context.
        let function = unsafe { Value::new(LLVMGetFirstFunction(carrier.as_mut_ptr())) };
        Ok(function.map(Value::function_attributes).unwrap_or_default())
    }

    pub fn strip_debug_information(&self) {
        self.inner.strip_debug_info();
    }

    pub fn verify(&self) -> Result<(), String> {
        self.inner.verify().map_err(|error| error.to_string_lossy().into_owned())
    }

    /// Runs a pipeline in `opt -passes` syntax.
    pub fn run_passes(&self, pipeline: &str) -> Result<(), String> {
        let ran = self.inner.run_passes(pipeline, &self.machine.inner, PassBuilderOptions::create());
        reported_errors().and(ran.map_err(|error| error.to_string()))
    }

    /// Compiles the module to PTX. The back end changes the module as it goes.
    pub fn emit_ptx(&self) -> Result<String, String> {
        let emitted = self.machine.inner.write_to_memory_buffer(&self.inner, FileType::Assembly);
        reported_errors()?;
        Ok(String::from_utf8_lossy(emitted.map_err(|error| error.to_string())?.as_slice()).into_owned())
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        self.inner.write_bitcode_to_memory().as_slice().to_vec()
    }

    pub fn to_text(&self) -> String {
        self.inner.print_to_string().to_string_lossy().into_owned()
    }

    pub fn function(&self, name: &str) -> Option<Value<'c>> {
        let name = CString::new(name).ok()?;
        // SAFETY: the module and the name are live.
        unsafe { Value::new(LLVMGetNamedFunction(self.raw(), name.as_ptr())) }
    }

    /// Returns all functions, including declarations.
    pub fn functions(&self) -> Vec<Value<'c>> {
        // SAFETY: the module is live.
        unsafe { Value::walk(LLVMGetFirstFunction(self.raw()), LLVMGetNextFunction) }
    }
}
