//! Loads, stores, atomics, and conversions of addresses.

use super::operands::{Operands, elements};
use super::{Decoder, Tokens};
use crate::machine::code::{Address, Op, Transfer, Update};
use crate::machine::float::FloatOp;
use crate::machine::integer::{IntegerKind, IntegerOp};
use crate::machine::memory::Space;
use crate::machine::modifiers::Modifiers;
use crate::machine::types::{Class, Type};

pub const MNEMONICS: [&str; 9] = ["ld", "ldu", "st", "atom", "red", "cvta", "isspacep", "fence", "membar"];

/// Of one access.
pub const MOST_BYTES: usize = 32;

pub fn update(name: &str, ty: Type) -> Option<Update> {
    let kind = match name {
        "exch" => return Some(Update::Exchange),
        "cas" => return Some(Update::CompareAndSwap),
        "add" | "min" | "max" if ty.format().is_some() => {
            return FloatOp::new(name.parse().ok()?, ty).map(Update::Float);
        }
        "add" => IntegerKind::Add,
        "min" => IntegerKind::Min,
        "max" => IntegerKind::Max,
        "inc" => IntegerKind::Inc,
        "dec" => IntegerKind::Dec,
        "and" => IntegerKind::AND,
        "or" => IntegerKind::OR,
        "xor" => IntegerKind::XOR,
        _ => return None,
    };
    Some(Update::Integer(IntegerOp::new(kind, ty)))
}

impl<'t> Decoder<'t> {
    pub(super) fn memory(&mut self, mnemonic: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        match mnemonic {
            "fence" | "membar" => {
                // With no cache and no proxy in the model, all kinds are alike. Those with operands are opaque.
                while modifiers.take(Some).is_some() {}
                operands.is_empty().then(|| self.emit(Op::Fence, &[], &[]))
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
        let length = modifiers.one_of(&["v2", "v4", "v8"]).map_or(Ok(1), |vector| vector[1..].parse()).ok()?;
        let is_ordered = modifiers.ordering() | modifiers.flag("mmio");
        let operands = if modifiers.cache_hints() { operands.split_last()?.1 } else { operands };
        let (results, operands) = operands.split_at_checked(usize::from(!matches!(mnemonic, "st" | "red")))?;
        let (address, values) = operands.split_first()?;
        let (base, address) = self.address(address, space)?;

        let element = if ty.width() == 128 { Type::scalar(Class::Bits, 64) } else { ty };
        let count = length * (ty.bytes() / element.bytes()) as usize;
        let transfer = Transfer { address, element, count, is_ordered };
        let (op, value_count) = match mnemonic {
            "ld" | "ldu" => {
                _ = space == Some(Space::Global) && modifiers.flag("nc");
                (Op::Load(transfer), 0)
            }
            "st" => (Op::Store(transfer), 1),
            _ => {
                _ = element.bits == 16 && modifiers.flag("noftz");
                let update = modifiers.take(|name| update(name, element))?;
                (Op::Atomic(transfer, update), if matches!(update, Update::CompareAndSwap) { 2 } else { 1 })
            }
        };
        let mut side = |lists: &[Tokens<'t>], is_output: bool| {
            let mut operands = Operands::new();
            for tokens in lists.iter().flat_map(|list| elements(list)) {
                match ty.width() {
                    128 => operands.extend(self.halves(tokens)?),
                    _ if is_output => operands.push(self.output(tokens)?),
                    _ => operands.push(self.input(tokens, ty)?),
                }
            }
            (operands.len() == count * lists.len()).then_some(operands)
        };
        let (outputs, mut inputs) = (side(results, true)?, side(values, false)?);
        inputs.insert(0, base);
        let fits = values.len() == value_count && count * element.bytes() as usize <= MOST_BYTES;
        fits.then(|| self.emit(op, &outputs, &inputs))
    }
}
