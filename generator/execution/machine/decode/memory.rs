//! Decodes loads, stores, atomics, and conversions of addresses.

use super::operands::Operands;
use super::scope::Meaning;
use super::{Decoder, Tokens};
use crate::execution::machine::code::{Address, Op, Transfer, Update};
use crate::execution::machine::memory::Space;
use crate::execution::machine::modifiers::Modifiers;
use crate::execution::machine::types::{Class, Type};

pub const MNEMONICS: [&str; 9] = ["ld", "ldu", "st", "atom", "red", "cvta", "isspacep", "fence", "membar"];

/// The size of the largest access, in bytes.
pub const MOST_BYTES: usize = 32;

impl<'t> Decoder<'t> {
    pub(super) fn memory(&mut self, mnemonic: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        match mnemonic {
            "fence" | "membar" => {
                let consistency = modifiers.consistency(mnemonic);
                while modifiers.take(Some).is_some() {}
                // A fence with operands is opaque.
                operands.is_empty().then(|| self.emit(Op::Fence(consistency), &[], &[]))
            }
            "isspacep" => self.simple(Op::IsIn(modifiers.space()?), operands, &[Type::U64]),
            "cvta" => self.cvta(modifiers, operands),
            _ => self.access(mnemonic, modifiers, operands),
        }
    }

    fn cvta(&mut self, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        let (space, ty) = (modifiers.space()?, modifiers.ty().filter(|ty| ty.width() == 64)?);
        let address = match modifiers.flag("to") {
            true => Address { space: None, offset: space.window().wrapping_neg() },
            false => Address { space: Some(space), offset: 0 },
        };
        self.simple(Op::Generic(address), operands, &[ty])
    }

    fn access(&mut self, mnemonic: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        let (space, ty) = (modifiers.space(), modifiers.ty().filter(|ty| ty.width() >= 8)?);
        let length = modifiers.vector_length();
        let consistency = modifiers.consistency(mnemonic);
        let is_ordered = modifiers.ordering().0.is_some() | modifiers.flag("mmio");
        let operands = if modifiers.cache_hints() { operands.split_last()?.1 } else { operands };
        let (results, operands) = operands.split_at_checked(usize::from(!matches!(mnemonic, "st" | "red")))?;
        let (address, values) = operands.split_first()?;
        let is_named = matches!(address.get(1).and_then(|name| self.meaning(name)), Some(Meaning::Symbol { .. }));
        let (base, address) = self.address(address, space)?;

        let element = if ty.width() == 128 { Type::scalar(Class::Bits, 64) } else { ty };
        let count = length * (ty.bytes() / element.bytes()) as usize;
        // ptxas splits an access of a named parameter into its elements, and those into words.
        let size = element.bytes() as usize;
        let align = if is_named && space == Some(Space::Param) { size.min(4) } else { size * count };
        let is_non_coherent = matches!(mnemonic, "ld" | "ldu") && space == Some(Space::Global) && modifiers.flag("nc");
        let transfer = Transfer { address, element, count, align, is_ordered, is_non_coherent, consistency };
        let (op, value_count) = match mnemonic {
            "ld" | "ldu" => (Op::Load(transfer), 0),
            "st" => (Op::Store(transfer), 1),
            _ => {
                _ = element.bits == 16 && modifiers.flag("noftz");
                let update = modifiers.take(|name| Update::parse(name, element))?;
                (Op::Atomic(transfer, update), if matches!(update, Update::CompareAndSwap) { 2 } else { 1 })
            }
        };
        let mut side = |lists: &[Tokens<'t>], is_output: bool| {
            let mut operands = Operands::new();
            for list in lists {
                operands.extend(self.vector(list, (!is_output).then_some(ty))?);
            }
            (operands.len() == count * lists.len()).then_some(operands)
        };
        let (outputs, mut inputs) = (side(results, true)?, side(values, false)?);
        inputs.insert(0, base);
        let fits = values.len() == value_count && count * size <= MOST_BYTES;
        fits.then(|| self.emit(op, &outputs, &inputs))
    }
}
