//! Lists the NVVM intrinsics that the loaded library has.

use super::value::borrowed;
use super::{Type, Value};
use crate::languages::ir;
use inkwell::llvm_sys::core::*;
use serde::{Deserialize, Serialize};

/// Placeholder names for overloaded types. There are more than any NVVM intrinsic has, and LLVM ignores the spare ones.
const OVERLOAD_SLOTS: [&std::ffi::CStr; 6] = [c"any0", c"any1", c"any2", c"any3", c"any4", c"any5"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intrinsic {
    /// The name, without the suffixes of overloaded types.
    pub name: String,
    /// The function type, such as `i32 (%any0, i1)`, where `%any0` is the first overloaded type.
    pub ty: String,
    pub overloads: usize,
    /// The function attributes, each as IR spells it.
    pub attributes: Vec<String>,
    /// The positions of the arguments that must be constants.
    pub immediates: Vec<usize>,
}

/// Lists the NVVM intrinsics, sorted by name. Their IDs are consecutive, so the walk goes both ways from a known one.
pub fn list() -> Vec<Intrinsic> {
    const KNOWN: &str = "llvm.nvvm.read.ptx.sreg.tid.x";
    // SAFETY: the walk stops at the first ID of another target, which is valid too. All handles are of one context,
    // which is disposed of last.
    unsafe {
        let context = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(c"intrinsics".as_ptr(), context);
        let slots = OVERLOAD_SLOTS.map(|name| LLVMStructCreateNamed(context, name.as_ptr()));
        let real_types = [
            LLVMPointerType(LLVMInt32TypeInContext(context), 0),
            LLVMInt32TypeInContext(context),
            LLVMFloatTypeInContext(context),
        ];
        let describe = |id: u32| {
            let (mut slots, mut length) = (slots, 0);
            let name = borrowed(LLVMIntrinsicGetName(id, &mut length), length);
            if !name.starts_with("llvm.nvvm.") {
                return None;
            }
            let offered = if LLVMIntrinsicIsOverloaded(id) == 0 { 0 } else { slots.len() };
            let ty = Type::new(LLVMIntrinsicGetType(context, id, slots.as_mut_ptr(), offered)).to_string();
            let overloads =
                (0..offered).take_while(|slot| ir::lex(&ty).any(|token| token.text == format!("%any{slot}"))).count();
            // From LLVM 21 on, a declaration gets its attributes only if its overloaded types are legal.
            let declare = |choice: usize| {
                let mut types: Vec<_> = (0..overloads)
                    .map(|slot| real_types[choice / real_types.len().pow(slot as u32) % real_types.len()])
                    .collect();
                let function = Value::new(LLVMGetIntrinsicDeclaration(module, id, types.as_mut_ptr(), overloads))?;
                let found = (function.attribute_keywords(), function.params_with("immarg"));
                function.delete_if_unused();
                Some(found).filter(|(attributes, _)| !attributes.is_empty())
            };
            let (attributes, immediates) =
                (0..real_types.len().pow(overloads as u32)).find_map(declare).unwrap_or_default();
            Some(Intrinsic { name, ty, overloads, attributes, immediates })
        };
        let start = LLVMLookupIntrinsicID(KNOWN.as_ptr().cast(), KNOWN.len());
        let mut all: Vec<Intrinsic> =
            (1..start).rev().map_while(describe).chain((start..).map_while(describe)).collect();
        LLVMContextDispose(context);
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }
}

/// Whether `llvm.lifetime.start` takes a size before its pointer, as it did until LLVM 22.
pub fn lifetime_markers_have_size() -> bool {
    const NAME: &str = "llvm.lifetime.start";
    let context = inkwell::context::Context::create();
    // SAFETY: the context is live, and the intrinsic is overloaded on one pointer type.
    unsafe {
        let mut pointer = LLVMPointerType(LLVMInt8TypeInContext(context.raw()), 0);
        let id = LLVMLookupIntrinsicID(NAME.as_ptr().cast(), NAME.len());
        LLVMCountParamTypes(LLVMIntrinsicGetType(context.raw(), id, &mut pointer, 1)) == 2
    }
}
