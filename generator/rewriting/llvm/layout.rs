//! Sizes and offsets under a data layout other than the module's.

use super::{LoadedModule, Machine, Type, Value};
use crate::shims::spec::layout::Extent;
use inkwell::llvm_sys::target::*;
use inkwell::targets::TargetData;

/// The largest alignment of a parameter that ptxas accepts, in bytes.
pub const MOST_PARAMETER_ALIGNMENT: u64 = 128;

/// A data layout. Sizes are in bytes unless a method says otherwise, and each type that it is asked about must have a
/// size.
pub struct Layout(TargetData);

// SAFETY, for every block here: the layout and the type are live.
impl Layout {
    /// Parses a data layout. `text` must come from a module or a back end, since LLVM aborts on a malformed one.
    pub fn new(text: &str) -> Self {
        Self(TargetData::create(text))
    }

    /// Returns a type's size including its padding.
    pub fn size(&self, ty: Type) -> u64 {
        unsafe { LLVMABISizeOfType(self.0.as_mut_ptr(), ty.0) }
    }

    pub fn stored_size(&self, ty: Type) -> u64 {
        unsafe { LLVMStoreSizeOfType(self.0.as_mut_ptr(), ty.0) }
    }

    pub fn alignment(&self, ty: Type) -> u64 {
        unsafe { LLVMABIAlignmentOfType(self.0.as_mut_ptr(), ty.0) }.into()
    }

    /// Returns a scalar's size in bits, without padding.
    pub fn bits(&self, ty: Type) -> u32 {
        unsafe { LLVMSizeOfTypeInBits(self.0.as_mut_ptr(), ty.0) as u32 }
    }

    /// Returns the alignment that the back end would give a global variable.
    pub fn variable_alignment(&self, variable: Value) -> u32 {
        let preferred = || unsafe { LLVMPreferredAlignmentOfGlobal(self.0.as_mut_ptr(), variable.0) };
        variable.declared_alignment().unwrap_or_else(preferred)
    }

    /// Returns an integer array without padding that has the size of `ty`, and its alignment as far as a parameter can
    /// have that.
    pub fn integer_array_like<'c>(&self, ty: Type, module: &LoadedModule<'c>) -> Result<Type<'c>, String> {
        let (size, alignment) = (self.size(ty), self.alignment(ty).min(MOST_PARAMETER_ALIGNMENT));
        let unit = if alignment <= 8 { format!("i{}", 8 * alignment) } else { format!("<{} x i64>", alignment / 8) };
        module.parse_type(&format!("[{} x {unit}]", size / alignment))
    }

    /// Returns the offset of a struct's field.
    pub fn offset(&self, ty: Type, index: usize) -> u64 {
        unsafe { LLVMOffsetOfElement(self.0.as_mut_ptr(), ty.0, index as u32) }
    }
}

/// Lays out the type of each argument of the module's calls, in order, for the device or for this machine's CPU.
pub fn layouts(module: &LoadedModule, on_host: bool) -> Result<Vec<Extent>, String> {
    let layout = Layout::new(&if on_host { Machine::host()?.data_layout } else { module.machine.data_layout.clone() });
    let extent = |ty: Type| Extent {
        size: layout.size(ty),
        align: layout.alignment(ty),
        offsets: (0..ty.fields().map_or(0, |fields| fields.len())).map(|index| layout.offset(ty, index)).collect(),
    };
    let calls = module.functions().into_iter().flat_map(Value::calls);
    Ok(calls.flat_map(Value::arguments).map(|argument| extent(argument.ty())).collect())
}
