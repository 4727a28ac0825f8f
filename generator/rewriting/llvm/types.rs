//! A handle to an LLVM type.

use super::LoadedModule;
use super::value::take_message;
use crate::languages::{IrType, ir};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMTypeRef;
use inkwell::llvm_sys::target::{LLVMABISizeOfType, LLVMOffsetOfElement};
use std::fmt;
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type<'c>(pub(super) LLVMTypeRef, PhantomData<&'c ()>);

/// `LLVMTypeKind`, which gains members with new releases.
mod kind {
    pub const VOID: u32 = 0;
    pub const HALF: u32 = 1;
    pub const FLOAT: u32 = 2;
    pub const DOUBLE: u32 = 3;
    pub const INTEGER: u32 = 8;
    pub const STRUCT: u32 = 10;
    pub const ARRAY: u32 = 11;
    pub const POINTER: u32 = 12;
    pub const VECTOR: u32 = 13;
    pub const BFLOAT: u32 = 18;
    pub const BYTE: u32 = 21;
}

#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    #[link_name = "LLVMGetTypeKind"]
    fn type_kind(ty: LLVMTypeRef) -> u32;
}

// SAFETY, for every block here: a type lives as long as its context, and each getter is called on its own kind.
impl<'c> Type<'c> {
    pub(super) fn new(raw: LLVMTypeRef) -> Self {
        Self(raw, PhantomData)
    }

    fn kind(self) -> u32 {
        unsafe { type_kind(self.0) }
    }

    pub fn integer_bits(self) -> Option<u32> {
        (self.kind() == kind::INTEGER).then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    pub fn address_space(self) -> Option<u32> {
        (self.kind() == kind::POINTER).then(|| unsafe { LLVMGetPointerAddressSpace(self.0) })
    }

    /// Whether this is an integer type, or a floating-point type that the GPU has.
    pub fn is_number(self) -> bool {
        matches!(self.kind(), kind::INTEGER | kind::HALF | kind::BFLOAT | kind::FLOAT | kind::DOUBLE)
    }

    /// Returns the integer type of this width in the same context.
    pub fn integer(self, bits: u32) -> Self {
        Self::new(unsafe { LLVMIntTypeInContext(LLVMGetTypeContext(self.0), bits) })
    }

    /// Returns the type `float` in the same context.
    pub fn float(self) -> Self {
        Self::new(unsafe { LLVMFloatTypeInContext(LLVMGetTypeContext(self.0)) })
    }

    pub fn vector(self, lanes: u32) -> Self {
        Self::new(unsafe { LLVMVectorType(self.0, lanes) })
    }

    /// The type of a vector's lanes, or any other type itself.
    pub fn scalar(self) -> Self {
        if self.kind() == kind::VECTOR { self.element().unwrap_or(self) } else { self }
    }

    /// Whether this is a floating-point type that the GPU has.
    pub fn is_float(self) -> bool {
        self.is_number() && self.kind() != kind::INTEGER
    }

    /// Returns the type `ptr` in the same context.
    pub fn generic_pointer(self) -> Self {
        Self::new(unsafe { LLVMPointerType(self.integer(8).0, 0) })
    }

    /// Returns the literal struct with these fields in the same context.
    pub fn structure(self, fields: &[Self]) -> Self {
        let (mut fields, count) = (Vec::from_iter(fields.iter().map(|field| field.0)), fields.len() as u32);
        Self::new(unsafe { LLVMStructTypeInContext(LLVMGetTypeContext(self.0), fields.as_mut_ptr(), count, 0) })
    }

    /// Returns the element type of an array or a vector.
    pub fn element(self) -> Option<Self> {
        matches!(self.kind(), kind::ARRAY | kind::VECTOR).then(|| Self::new(unsafe { LLVMGetElementType(self.0) }))
    }

    /// Whether the type or any of its parts is `bfloat`.
    pub fn holds_bfloat(self) -> bool {
        self.holds_kind(kind::BFLOAT)
    }

    /// Whether the type or any of its parts is a byte type such as `b8`.
    pub fn holds_bytes(self) -> bool {
        self.holds_kind(kind::BYTE)
    }

    fn holds_kind(self, wanted: u32) -> bool {
        let mut parts = self.fields().into_iter().flatten().chain(self.element());
        self.kind() == wanted || parts.any(|part| part.holds_kind(wanted))
    }

    /// Returns the field types of a struct.
    pub fn fields(self) -> Option<Vec<Self>> {
        let field = |index| Self::new(unsafe { LLVMStructGetTypeAtIndex(self.0, index) });
        (self.kind() == kind::STRUCT).then(|| (0..unsafe { LLVMCountStructElementTypes(self.0) }).map(field).collect())
    }

    /// Returns the number of lanes of a vector.
    pub fn lanes(self) -> Option<u32> {
        (self.kind() == kind::VECTOR).then(|| unsafe { LLVMGetVectorSize(self.0) })
    }

    /// Returns the number of elements of an array.
    #[allow(deprecated, reason = "its successor came with LLVM 17")]
    pub fn length(self) -> Option<u64> {
        (self.kind() == kind::ARRAY).then(|| unsafe { LLVMGetArrayLength(self.0) }.into())
    }

    pub fn is_packed(self) -> bool {
        self.kind() == kind::STRUCT && unsafe { LLVMIsPackedStruct(self.0) } != 0
    }

    /// Returns the type's text, without the definition that LLVM prints after a struct's name.
    pub fn short_name(self) -> String {
        let text = self.to_string();
        let name = ir::lex(&text).next().filter(|first| first.kind == ir::Kind::Local);
        name.map_or(&*text, |name| name.text).to_owned()
    }

    /// Returns the type's text with named structs spelt out, so that any module can read it.
    pub fn without_names(self) -> String {
        match (self.fields(), self.length().zip(self.element())) {
            (Some(fields), _) => {
                let body = format!("{{ {} }}", itertools::join(fields.into_iter().map(Self::without_names), ", "));
                if self.is_packed() { format!("<{body}>") } else { body }
            }
            (_, Some((length, element))) => format!("[{length} x {}]", element.without_names()),
            _ => self.to_string(),
        }
    }

    /// Returns the size in bytes, including padding, under the module's layout. The type must have a size.
    pub fn size(self, module: &LoadedModule) -> u64 {
        unsafe { LLVMABISizeOfType(module.target_data(), self.0) }
    }

    pub fn field_offset(self, module: &LoadedModule, index: usize) -> Option<u64> {
        (index < self.fields()?.len())
            .then(|| unsafe { LLVMOffsetOfElement(module.target_data(), self.0, index as u32) })
    }

    /// Returns a numeric type as it stands in an intrinsic's name, such as `f32`.
    pub fn mangled(self) -> Option<String> {
        Some(self.integer_bits().map(IrType::Int).or_else(|| self.to_ir_type())?.mangled())
    }

    /// Converts to ptxshim's own type, or returns `None` for a type that no shim or intrinsic passes, such as an array
    /// or a named struct.
    pub fn to_ir_type(self) -> Option<IrType> {
        Some(match self.kind() {
            kind::VOID => IrType::Void,
            kind::HALF => IrType::HALF,
            kind::BFLOAT => IrType::BFLOAT,
            kind::FLOAT => IrType::FLOAT,
            kind::DOUBLE => IrType::DOUBLE,
            kind::INTEGER => IrType::Int(self.integer_bits().filter(|bits| *bits <= 128)?),
            kind::POINTER => IrType::Pointer(self.address_space()?),
            kind::VECTOR | kind::STRUCT => IrType::parse_passable(&self.to_string())?,
            _ => return None,
        })
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&unsafe { take_message(LLVMPrintTypeToString(self.0)) })
    }
}
