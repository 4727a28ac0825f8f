//! Keeps each operation that involves other threads where it was written, and as it was written.

use super::opaque;
use crate::rewriting::llvm::{Builder, Layout, LoadedModule, Opcode, Value};
use indexmap::IndexSet;

const EXIT: &str = "exit;";

/// The attributes that let a pass treat two calls as one, in the spelling of any release.
pub const PURITY: [&str; 4] = ["readnone", "readonly", "memory", "speculatable"];

/// Forbids LLVM to copy, merge or sink the calls of these functions that may involve other threads, and to turn their
/// atomic updates into loads or stores. The threads that reach a dead end exit there.
pub fn pin<'c>(module: &LoadedModule<'c>, layout: &Layout, functions: &[Value<'c>]) -> Result<(), String> {
    let instructions = Vec::from_iter(functions.iter().flat_map(|function| function.reachable_instructions()));
    for &instruction in &instructions {
        match instruction.opcode() {
            Some(Opcode::ATOMIC_RMW) => instruction.set_access(instruction.access_alignment(), true),
            Some(Opcode::UNREACHABLE) if !instruction.previous().is_some_and(is_exit) => {
                let exit = Builder::before(instruction).assembly(EXIT, "", instruction.ty(), &[]);
                exit.set_volatile_assembly(EXIT.as_bytes(), b"");
            }
            _ => {}
        }
    }

    let mut calls = IndexSet::<Value>::from_iter(instructions.into_iter().filter(may_involve_others));
    let (on_calls, on_functions) =
        (module.attributes("convergent nomerge noduplicate")?, module.attributes("convergent")?);
    let (mut callers, mut next) = (IndexSet::new(), 0);
    while let Some(&call) = calls.get_index(next) {
        next += 1;
        if let Some(assembly) = call.callee().and_then(Value::inline_assembly) {
            call.set_volatile_assembly(&assembly.code, &assembly.constraints);
        } else if call.callee().is_some_and(Value::is_intrinsic) {
            opaque::keep_in_block(module, layout, call)?;
        }
        call.add_attributes(&on_calls);
        PURITY.iter().for_each(|attribute| _ = call.remove_attribute(attribute));
        if let Some(function) = call.function()
            && callers.insert(function)
        {
            function.add_attributes(&on_functions);
            PURITY.iter().for_each(|attribute| _ = function.remove_attribute(attribute));
            calls.extend(
                function.calls().into_iter().filter(|it| it.function().is_some_and(|it| functions.contains(&it))),
            );
        }
    }
    Ok(())
}

/// Nothing is known of inline PTX, or of where an indirect call leads. Old releases do not mark every convergent NVVM
/// intrinsic, so only one that may be speculated is trusted.
fn may_involve_others(call: &Value) -> bool {
    let is_suspect = |callee: Value| {
        let is_untrusted = callee.name().starts_with("llvm.nvvm.") && !callee.has_attribute("speculatable");
        callee.inline_assembly().is_some()
            || (callee.is_declaration() && (is_untrusted || callee.has_attribute("convergent")))
    };
    call.is_indirect_call() || call.callee().is_some_and(is_suspect)
}

fn is_exit(call: Value) -> bool {
    call.callee().and_then(Value::inline_assembly).is_some_and(|assembly| assembly.code == EXIT.as_bytes())
}
