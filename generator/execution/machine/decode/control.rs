//! Decodes branches, calls and the stack.

use super::{Decoder, Tokens};
use crate::execution::machine::code::{Call, Op, Place};
use crate::execution::machine::literal::{Literal, comma_separated};
use crate::execution::machine::modifiers::Modifiers;
use crate::execution::machine::types::Type;

pub const MNEMONICS: [&str; 9] = ["bra", "brx", "call", "ret", "exit", "trap", "alloca", "stacksave", "stackrestore"];

/// The least alignment of an `alloca`.
const STACK_ALIGN: u64 = 16;

impl<'t> Decoder<'t> {
    pub(super) fn control(&mut self, mnemonic: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        modifiers.flag("uni");
        let (op, input) = match (mnemonic, operands) {
            ("call", _) => return self.call(operands),
            ("bra", [[label]]) => (Op::Branch(self.label(label)?.index), None),
            ("brx", [index, [list]]) if modifiers.flag("idx") => {
                let names = self.label(list)?.targets.iter().filter(|token| **token != ",");
                let targets = names.map(|name| Some(self.label(name)?.index)).collect::<Option<_>>()?;
                (Op::BranchTable(targets), Some(self.input(index, Type::U32)?))
            }
            ("ret", []) => (Op::Return, None),
            ("exit", []) => (Op::Exit, None),
            ("trap", []) => (Op::Trap, None),
            ("alloca", [result, size, align @ ..]) => {
                let align = align.first().map_or(Some(1), |align| Literal::integer(align));
                let align = align.filter(|align| align.is_power_of_two() && *align < 1 << 24)?.max(STACK_ALIGN);
                return self.simple(Op::Alloca { align }, &[result, size], &[modifiers.ty()?]);
            }
            ("stacksave", _) => return modifiers.ty().and_then(|_| self.simple(Op::StackSave, operands, &[])),
            ("stackrestore", [pointer]) => (Op::StackRestore, Some(self.input(pointer, modifiers.ty()?)?)),
            _ => return None,
        };
        self.emit(op, &[], input.as_slice());
        Some(())
    }

    /// Decodes `call (result), callee, (arguments), prototype`.
    fn call(&mut self, mut operands: &[Tokens<'t>]) -> Option<()> {
        let results = self.places(&mut operands)?;
        let [name] = operands.split_off_first()? else { return None };
        let arguments = self.places(&mut operands)?;
        let pointer = self.register(name);
        let callee = if pointer.is_some() { None } else { Some(self.program.function_named(name)?) };
        self.emit(Op::Call(Box::new(Call { callee, arguments, results })), &[], pointer.as_slice());
        Some(())
    }

    /// Takes a list in parentheses, if one comes next.
    fn places(&mut self, operands: &mut &[Tokens<'t>]) -> Option<Vec<Place>> {
        let [["(", list @ .., ")"], rest @ ..] = *operands else { return Some(Vec::new()) };
        *operands = rest;
        let places = comma_separated(list).map(|tokens| if let [name] = tokens { self.places_of(name) } else { None });
        Some(places.collect::<Option<Vec<_>>>()?.concat())
    }
}
