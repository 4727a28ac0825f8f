//! Named metadata such as `!nvvm.annotations`, and ptxshim's own metadata on instructions.

use super::value::borrowed;
use super::{LoadedModule, Value};
use indexmap::IndexSet;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef, LLVMValueRef};
use std::collections::HashSet;
use std::ffi::CStr;

const ANNOTATIONS: &CStr = c"nvvm.annotations";

// SAFETY, for every block here: the handles are valid, and each buffer has the length that LLVM gave for it.
fn string(context: LLVMContextRef, text: &str) -> LLVMMetadataRef {
    unsafe { LLVMMDStringInContext2(context, text.as_ptr().cast(), text.len()) }
}

fn node(context: LLVMContextRef, parts: &mut [LLVMMetadataRef]) -> LLVMValueRef {
    unsafe { LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, parts.as_mut_ptr(), parts.len())) }
}

fn parts<'c>(node: LLVMValueRef) -> Vec<Option<Value<'c>>> {
    let mut parts = vec![std::ptr::null_mut(); unsafe { LLVMGetMDNodeNumOperands(node) } as usize];
    unsafe { LLVMGetMDNodeOperands(node, parts.as_mut_ptr()) };
    parts.into_iter().map(|part| unsafe { Value::new(part) }).collect()
}

fn text(string: Value) -> String {
    let mut length = 0;
    unsafe { borrowed(LLVMGetMDString(string.0, &mut length), length as usize) }
}

impl<'c> LoadedModule<'c> {
    /// The nodes that a name such as `!llvm.ident` lists.
    pub fn named_metadata(&self, name: &CStr) -> Vec<Value<'c>> {
        let count = unsafe { LLVMGetNamedMetadataNumOperands(self.raw(), name.as_ptr()) };
        let mut nodes = vec![std::ptr::null_mut(); count as usize];
        unsafe { LLVMGetNamedMetadataOperands(self.raw(), name.as_ptr(), nodes.as_mut_ptr()) };
        nodes.into_iter().filter_map(|node| unsafe { Value::new(node) }).collect()
    }

    /// Returns the subject, key and value of each annotation whose value is a number.
    pub fn annotations(&self) -> Vec<(Value<'c>, String, i64)> {
        let with_number = |(subject, key, value): (_, _, Value)| Some((subject, key, value.constant_integer()?));
        self.all_annotations().into_iter().filter_map(with_number).collect()
    }

    /// Returns the subject, key and value of each annotation. A value may be a node.
    pub fn all_annotations(&self) -> Vec<(Value<'c>, String, Value<'c>)> {
        let mut annotations = Vec::new();
        for parts in self.named_metadata(ANNOTATIONS).into_iter().map(|node| parts(node.0)) {
            let [Some(subject), pairs @ ..] = &parts[..] else { continue };
            let read = |pair: &[Option<Value<'c>>]| Some((*subject, text(pair[0]?), pair[1]?));
            annotations.extend(pairs.chunks_exact(2).filter_map(read));
        }
        annotations
    }

    pub fn annotate(&self, function: Value<'c>, key: &str, number: u32) {
        let context = function.context();
        unsafe {
            let number = LLVMConstInt(LLVMInt32TypeInContext(context), number.into(), 0);
            let mut parts = [LLVMValueAsMetadata(function.0), string(context, key), LLVMValueAsMetadata(number)];
            LLVMAddNamedMetadataOperand(self.raw(), ANNOTATIONS.as_ptr(), node(context, &mut parts));
        }
    }

    /// The functions that have the `ptx_kernel` convention or a `kernel` annotation.
    pub fn kernels(&self) -> IndexSet<Value<'c>> {
        let marks = self.annotations().into_iter().filter(|(_, key, value)| key == "kernel" && *value == 1);
        let annotated: HashSet<Value> = marks.map(|(function, ..)| function).collect();
        let is_kernel = |function: &Value<'c>| function.has_kernel_convention() || annotated.contains(function);
        self.functions().into_iter().filter(is_kernel).collect()
    }
}

impl Value<'_> {
    fn context(self) -> LLVMContextRef {
        unsafe { LLVMGetTypeContext(self.ty().0) }
    }

    fn metadata_kind(self, name: &str) -> u32 {
        unsafe { LLVMGetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as u32) }
    }

    /// The text that [`Self::set_metadata_text`] gave an instruction.
    pub fn metadata_text(self, name: &str) -> Option<String> {
        let node = self
            .is(LLVMIsAInstruction)
            .then(|| unsafe { Self::new(LLVMGetMetadata(self.0, self.metadata_kind(name))) })??;
        node.first_string()
    }

    /// Returns the first operand of a metadata node as a string.
    pub fn first_string(self) -> Option<String> {
        parts(self.0).into_iter().next()?.map(text)
    }

    /// The members of a metadata node that holds only integers.
    pub fn node_integers(self) -> Option<Vec<i64>> {
        self.is(LLVMIsAMDNode).then(|| parts(self.0).into_iter().map(|part| part?.constant_integer()).collect())?
    }

    /// Whether an instruction has metadata of that kind.
    pub fn has_metadata_named(self, name: &str) -> bool {
        self.is(LLVMIsAInstruction) && !unsafe { LLVMGetMetadata(self.0, self.metadata_kind(name)) }.is_null()
    }

    pub fn node_length(self) -> usize {
        parts(self.0).len()
    }

    pub fn set_metadata_text(self, name: &str, note: Option<&str>) {
        let node = note.map_or(std::ptr::null_mut(), |note| node(self.context(), &mut [string(self.context(), note)]));
        if self.is(LLVMIsAInstruction) {
            unsafe { LLVMSetMetadata(self.0, self.metadata_kind(name), node) }
        }
    }
}
