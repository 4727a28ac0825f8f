//! Reads what the C API of older releases cannot tell about a value. LLVM prints the value, and the lexer reads it
//! back.

use super::value::take_message;
use super::{LoadedModule, Value};
use crate::languages::consistency::Ordering;
use crate::languages::ir::{self, ItemKind, Kind, Token};
use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::*;

pub fn is_fast_math_flag(token: &Token) -> bool {
    ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"].contains(&token.text)
}

pub struct InlineAssembly {
    pub code: Vec<u8>,
    pub constraints: Vec<u8>,
    pub has_side_effects: bool,
}

/// The keywords of an atomic instruction or a fence.
pub struct AtomicKeywords {
    /// The operation of an `atomicrmw`, such as `add`.
    pub operation: Option<String>,
    /// Whether each lane of a vector is updated atomically by itself.
    pub is_elementwise: bool,
    pub scope: Option<String>,
    /// The instruction's ordering, or the success and failure orderings of a `cmpxchg`.
    pub orderings: Vec<Ordering>,
}

impl LoadedModule<'_> {
    pub fn has_inline_assembly(&self) -> bool {
        self.instructions().into_iter().filter_map(Value::callee).any(Value::is_inline_assembly)
    }
}

// SAFETY, for every block here: the handles are valid, and each copy is deleted once.
impl Value<'_> {
    /// Prints the value. This is slow for a part of a large module, since LLVM numbers the whole module first.
    pub fn to_text(self) -> String {
        unsafe { take_message(LLVMPrintValueToString(self.0)) }
    }

    /// Prints an instruction with `undef` for each operand. This is quick, since the printed copy belongs to no module.
    fn detached_text(self) -> String {
        let copy = unsafe { Self::new(LLVMInstructionClone(self.0)) }.expect("an instruction has a copy");
        for (index, operand) in copy.operands().into_iter().enumerate() {
            copy.set_operand(index, operand.ty().undefined());
        }
        let text = copy.to_text();
        unsafe { LLVMDeleteInstruction(copy.0) };
        text
    }

    /// Returns an integer constant of any width as IR spells it.
    pub fn integer_literal(self) -> Option<String> {
        let text = (self.is_constant_integer() && self.ty().integer_bits().is_some()).then(|| self.to_text())?;
        ir::lex(&text).skip(1).last().map(|token| token.text.to_owned())
    }

    /// Returns a constant's text without its type.
    pub fn constant_text(self) -> String {
        let (text, ty) = (self.to_text(), self.ty().to_string());
        text.strip_prefix(&ty).unwrap_or(&text).trim_start().to_owned()
    }

    /// Prints an instruction with other [inputs](Self::inputs), and without its name, attribute group and metadata.
    pub fn text_with(self, inputs: impl IntoIterator<Item = String>) -> String {
        let text = self.detached_text();
        // A call that is in no module is printed with the address space of code.
        let text = text.replacen(" addrspace(0)", "", 1);
        let text = text.split_once(" = ").map_or(&*text, |(_, operation)| operation);
        let text = text[..text.find(['#', '!']).unwrap_or(text.len())].trim_matches([' ', ',']);
        let values = self.callee().map(|callee| format!("@{}", callee.name())).into_iter().chain(inputs);
        let places = ir::lex(text).filter(|token| token.text == "undef").map(|token| token.span);
        ir::splice(text, places.zip(values))
    }

    /// Returns an instruction's fast-math flags.
    pub fn fast_math_flags(self) -> Vec<String> {
        ir::lex(&self.detached_text()).filter(is_fast_math_flag).map(|token| token.text.to_owned()).collect()
    }

    /// Returns the code and constraints of a callee that is inline assembly.
    pub fn inline_assembly(self) -> Option<InlineAssembly> {
        let text = self.is_inline_assembly().then(|| self.to_text())?;
        let mut strings = ir::lex(&text).filter(|token| token.kind == Kind::String).map(|token| token.bytes().into());
        let has_side_effects = ir::lex(&text).any(|token| token.text == "sideeffect");
        Some(InlineAssembly { code: strings.next()?, constraints: strings.next()?, has_side_effects })
    }

    pub fn atomic_keywords(self) -> AtomicKeywords {
        let text = self.detached_text();
        let after = |word: &'static str| ir::lex(&text).skip_while(move |token| token.text != word).skip(1);
        let is_modifier = |token: &Token| matches!(token.text, "volatile" | "elementwise");
        AtomicKeywords {
            operation: after("atomicrmw").find(|token| !is_modifier(token)).map(|token| token.text.to_owned()),
            is_elementwise: after("atomicrmw").take_while(is_modifier).any(|token| token.text == "elementwise"),
            scope: after("syncscope").find(|token| token.kind == Kind::String).map(|token| token.name().into_owned()),
            orderings: ir::lex(&text).filter_map(|token| token.text.parse().ok()).collect(),
        }
    }

    /// A function's attributes, each as IR spells it: `memory(argmem: read)`. String attributes are left out.
    ///
    /// The C API gives only numbers, whose meaning changes between releases.
    pub fn attribute_keywords(self) -> Vec<String> {
        let text = unsafe {
            let scratch = LLVMModuleCreateWithNameInContext(c"".as_ptr(), LLVMGetTypeContext(self.ty().0));
            let ty = super::edit::function_type(self.ty().integer(1), &[], false);
            let carrier = LLVMAddFunction(scratch, c"carrier".as_ptr(), ty);
            for attribute in self.attributes_at(LLVMAttributeFunctionIndex) {
                if LLVMIsStringAttribute(attribute) == 0 {
                    LLVMAddAttributeAtIndex(carrier, LLVMAttributeFunctionIndex, attribute);
                }
            }
            let text = take_message(LLVMPrintModuleToString(scratch));
            LLVMDisposeModule(scratch);
            text
        };
        let group = ir::items(&text).into_iter().find(|item| item.kind == ItemKind::AttributeGroup);
        let (mut spans, mut depth) = (Vec::<ir::Span>::new(), 0);
        for token in group.iter().flat_map(ir::Item::tokens) {
            match spans.last_mut() {
                _ if depth == 1 && token.kind == Kind::Word => spans.push(token.span),
                Some(span) if token.text != "}" => span.end = token.span.end,
                _ => {}
            }
            depth += token.nesting();
        }
        spans.into_iter().map(|span| text[span.range()].to_owned()).collect()
    }
}
