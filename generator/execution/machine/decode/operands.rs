//! Decodes operands into slots.

use super::scope::Meaning;
use super::{Decoder, Tokens};
use crate::execution::machine::code::{Address, Op, Operand};
use crate::execution::machine::declaration::displacement;
use crate::execution::machine::integer::{IntegerKind, IntegerOp};
use crate::execution::machine::literal::{Literal, comma_separated};
use crate::execution::machine::memory::Space;
use crate::execution::machine::types::Type;
use crate::execution::machine::value::Word;
use smallvec::SmallVec;

pub type Operands = SmallVec<[Operand; 6]>;

/// The names of the special registers, without their axis or number.
const SPECIAL_REGISTERS: [&str; 37] = [
    "aggr_smem_size",
    "clock",
    "clock_hi",
    "cluster_ctaid",
    "cluster_ctarank",
    "cluster_nctaid",
    "cluster_nctarank",
    "clusterid",
    "ctaid",
    "current_graph_exec",
    "dynamic_smem_size",
    "envreg",
    "globaltimer",
    "globaltimer_hi",
    "globaltimer_lo",
    "gridid",
    "is_explicit_cluster",
    "laneid",
    "lanemask_eq",
    "lanemask_ge",
    "lanemask_gt",
    "lanemask_le",
    "lanemask_lt",
    "nclusterid",
    "nctaid",
    "nsmid",
    "ntid",
    "nwarpid",
    "pm",
    "reserved_smem_offset",
    "reserved_smem_offset_begin",
    "reserved_smem_offset_cap",
    "reserved_smem_offset_end",
    "smid",
    "tid",
    "total_smem_size",
    "warpid",
];

/// The members of `{a, b}`, of `a|b`, or of a lone operand.
pub fn elements(tokens: Tokens<'_>) -> SmallVec<[Tokens<'_>; 4]> {
    match tokens {
        ["{", inside @ .., "}"] => comma_separated(inside).collect(),
        [_, "|", _] => tokens.split(|token| *token == "|").collect(),
        _ => [tokens].into_iter().collect(),
    }
}

impl<'t> Decoder<'t> {
    pub(super) fn slot(&mut self, initial: Word, width: u32) -> Operand {
        self.code.slots.push(initial);
        Operand { slot: self.code.slots.len() as u32 - 1, width: width.min(64) as u8, is_negated: false }
    }

    pub(super) fn temporary(&mut self, width: u32) -> Operand {
        self.slot(Word::garbage(self.code.slots.len() as u64), width)
    }

    pub(super) fn constant(&mut self, bits: u64, width: u32) -> Operand {
        let slot = *self.constants.entry(bits).or_insert_with(|| {
            self.code.slots.push(Word::exact(bits));
            self.code.slots.len() as u32 - 1
        });
        Operand { slot, width: width.min(64) as u8, is_negated: false }
    }

    /// The operand for a whole register of at most 64 bits.
    pub(super) fn register(&mut self, name: &'t str) -> Option<Operand> {
        if let [register] = self.registers(name)?[..] { Some(register) } else { None }
    }

    /// The operand for a scalar register, or one for each element of a vector register.
    pub(super) fn registers(&mut self, name: &'t str) -> Option<Operands> {
        let (slot, width, length) = match self.meaning(name)? {
            Meaning::Register { slot, width } => (slot, width, 1),
            Meaning::Vector { slot, width, length } => (slot, width, length),
            Meaning::Symbol { .. } => return None,
        };
        Some((slot..slot + length).map(|slot| Operand { slot, width: width as u8, is_negated: false }).collect())
    }

    /// Decodes a scalar, a list or a vector register. Its elements are inputs of the type, or results if there is none.
    pub(super) fn vector(&mut self, tokens: Tokens<'t>, ty: Option<Type>) -> Option<Operands> {
        let mut operands = Operands::new();
        for tokens in elements(tokens) {
            match (tokens, ty) {
                ([name], _) if matches!(self.meaning(name), Some(Meaning::Vector { .. })) => {
                    operands.extend(self.registers(name)?);
                }
                (_, Some(ty)) => operands.push(self.input(tokens, ty)?),
                (_, None) => operands.push(self.output(tokens)?),
            }
        }
        Some(operands)
    }

    pub(super) fn output(&mut self, tokens: Tokens<'t>) -> Option<Operand> {
        match tokens {
            ["_"] => Some(self.temporary(64)),
            [name] => self.register(name),
            _ => None,
        }
    }

    pub(super) fn predicate(&mut self, tokens: Tokens<'t>) -> Option<Operand> {
        self.input(tokens, Type::PREDICATE)
    }

    /// Decodes a register, a constant, a special register or an address, cut to the type.
    pub(super) fn input(&mut self, tokens: Tokens<'t>, ty: Type) -> Option<Operand> {
        let width = ty.width();
        if let ["!", rest @ ..] = tokens {
            if rest.len() != 1 || width != 1 {
                return None;
            }
            return self.predicate(rest).map(|operand| Operand { is_negated: true, ..operand });
        }
        if let Some(literal) = Literal::parse(tokens) {
            return Some(self.constant(literal.bits(ty)?, width));
        }
        let (name, offset) = tokens.split_first()?;
        let whole = match self.meaning(name) {
            Some(Meaning::Symbol { address, .. }) => address,
            Some(Meaning::Register { slot, .. }) => Operand { slot, width: 64, is_negated: false },
            Some(Meaning::Vector { .. }) => return None,
            None => self.special_register(name)?,
        };
        let whole = match displacement(offset)? {
            0 => whole,
            offset => {
                let inputs = [whole, self.constant(offset, 64)];
                self.step(Op::Integer(IntegerOp::new(IntegerKind::Add, Type::U64)), 64, &inputs)
            }
        };
        Some(Operand { width: width.min(64) as u8, ..whole })
    }

    fn special_register(&mut self, name: &str) -> Option<Operand> {
        let name = name.strip_prefix('%')?;
        let stem = name.strip_suffix(['x', 'y', 'z', 'w']).and_then(|name| name.strip_suffix('.')).unwrap_or(name);
        let stem = stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        SPECIAL_REGISTERS.contains(&stem).then(|| self.step(Op::Special(name.into()), 64, &[]))
    }

    /// Decodes one operand for each type, and fails if the counts differ.
    pub(super) fn inputs(&mut self, operands: &[Tokens<'t>], types: &[Type]) -> Option<Operands> {
        let pairs = (operands.len() == types.len()).then(|| operands.iter().zip(types))?;
        pairs.map(|(tokens, ty)| self.input(tokens, *ty)).collect()
    }

    /// Emits an instruction with one result.
    pub(super) fn simple(&mut self, op: Op, operands: &[Tokens<'t>], types: &[Type]) -> Option<()> {
        let (result, operands) = operands.split_first()?;
        let (result, inputs) = (self.output(result)?, self.inputs(operands, types)?);
        self.emit(op, &[result], &inputs);
        Some(())
    }

    /// Decodes `[base+offset]` in an instruction that names `space`.
    pub(super) fn address(&mut self, tokens: Tokens<'t>, space: Option<Space>) -> Option<(Operand, Address)> {
        let ["[", inside @ .., "]"] = tokens else { return None };
        if let Some(absolute) = Literal::integer(inside) {
            return Some((self.constant(absolute, 64), Address { space, offset: 0 }));
        }
        let (name, offset) = inside.split_first()?;
        let (base, space) = match self.meaning(name)? {
            // A variable's name stands for its generic address where no space is named.
            Meaning::Symbol { address, space: own, .. } => (address, space.or(Some(own))),
            _ => (self.register(name)?, space),
        };
        Some((base, Address { space, offset: displacement(offset)? }))
    }
}
