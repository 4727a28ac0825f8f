//! Decodes the operands and the opacity of instructions that involve other threads, or that are not modelled.

use super::operands::{Operands, elements};
use super::scope::Meaning;
use super::{Decoder, Tokens, control, memory};
use crate::execution::machine::code::{External, Op};
use crate::execution::machine::cooperation::Cooperation;
use crate::execution::machine::environment::Opacity;
use crate::execution::machine::literal::{Literal, comma_separated};
use crate::execution::machine::modifiers::{Modifiers, state_space};
use crate::execution::machine::types::Type;
use itertools::Itertools;

/// The mnemonics that LLVM selects for plain IR. They are opaque only with a modifier or a type that is not modelled.
const ARITHMETIC: [&str; 29] = [
    "abs", "add", "and", "copysign", "cos", "cvt", "div", "ex2", "fma", "lg2", "mad", "max", "min", "mov", "mul",
    "neg", "not", "or", "rcp", "rsqrt", "selp", "set", "setp", "shl", "shr", "sin", "sqrt", "sub", "xor",
];

const PURE: [&str; 9] = ["createpolicy", "getctarank", "istypep", "lop3", "mapa", "suq", "tex", "tld4", "txq"];

fn opacity(mnemonic: &str, opcode: &str) -> Opacity {
    let is_video = mnemonic.starts_with('v') && mnemonic != "vote";
    match mnemonic {
        "mma" | "ldmatrix" | "movmatrix" => Opacity::Collective,
        "wmma" if !opcode.starts_with("wmma.store") => Opacity::Collective,
        _ if is_video || PURE.contains(&mnemonic) || ARITHMETIC.contains(&mnemonic) => Opacity::Pure,
        _ => Opacity::Ordered,
    }
}

/// Whether the instruction writes its first operand, unless that is an address.
fn has_result(mnemonic: &str, opcode: &str) -> bool {
    match mnemonic {
        "bar" | "barrier" => opcode.contains(".red."),
        "tcgen05" => opcode.starts_with("tcgen05.ld"),
        _ => !matches!(mnemonic, "nanosleep" | "sass"),
    }
}

impl<'t> Decoder<'t> {
    pub(super) fn external(&mut self, opcode: &'t str, mut operands: &[Tokens<'t>]) -> Option<()> {
        let mnemonic = opcode.split('.').next()?;
        // These instructions change the thread or its memory, so treating them as opaque would be a guess.
        let is_own = memory::MNEMONICS.contains(&mnemonic) || control::MNEMONICS.contains(&mnemonic);
        if is_own && mnemonic != "fence" && !opcode.contains(".async") && !opcode.starts_with("st.bulk") {
            return None;
        }
        // Restated machine code uses the mnemonic `sass` for an instruction that it cannot restate.
        if mnemonic == "sass" && Cooperation::parse(opcode).is_none() {
            return None;
        }
        let (mut outputs, mut inputs) = (Operands::new(), Operands::new());
        if let [first, rest @ ..] = operands
            && has_result(mnemonic, opcode)
            && first.first() != Some(&"[")
            && Literal::parse(first).is_none()
        {
            for tokens in first.split(|token| *token == "|") {
                outputs.extend(self.vector(tokens, None)?);
            }
            // The results of `wgmma` are also its accumulators.
            if mnemonic == "wgmma" {
                inputs.extend(outputs.iter().copied());
            }
            operands = rest;
        }
        // A copy names its destination's space and then its source's. An mbarrier operand after those is in the
        // destination's space.
        let mut spaces = opcode.split('.').filter_map(state_space).collect_vec().into_iter().cycle();
        let is_wide = opcode.split('.').filter_map(Type::parse).any(|ty| ty.width() >= 64);
        for (position, tokens) in operands.iter().enumerate() {
            let is_lane_mask = mnemonic == "match" && position == 1;
            let integer = if is_wide && !is_lane_mask { Type::U64 } else { Type::U32 };
            let space = if tokens.first() == Some(&"[") { spaces.next() } else { None };
            match tokens {
                // This operand is a texture or a tensor map, with coordinates.
                ["[", inside @ .., "]"] if inside.contains(&",") => {
                    comma_separated(inside).try_for_each(|part| self.any_inputs(part, Type::U32, &mut inputs))?;
                }
                ["[", ..] => {
                    let (base, address) = self.address(tokens, space)?;
                    inputs.push(self.step(Op::Generic(address), 64, &[base]));
                }
                _ => self.any_inputs(tokens, integer, &mut inputs)?,
            }
        }
        let external = External {
            name: opcode.split('.').filter(|part| state_space(part).is_none()).join("."),
            opacity: opacity(mnemonic, opcode),
            consistency: Modifiers::of(opcode).1.consistency(mnemonic),
            is_arithmetic: ARITHMETIC.contains(&mnemonic),
            cooperation: Cooperation::parse(opcode),
        };
        self.emit(Op::External(Box::new(external)), &outputs, &inputs);
        Some(())
    }

    /// Decodes operands whose types are not known. A negative constant is taken to be an `integer`.
    fn any_inputs(&mut self, tokens: Tokens<'t>, integer: Type, inputs: &mut Operands) -> Option<()> {
        for tokens in elements(tokens) {
            let operand = match (Literal::parse(tokens), tokens) {
                (Some(Literal::Integer(value)), ["-", ..]) if i32::try_from(value as i64).is_ok() => {
                    self.constant(value, integer.bits)
                }
                (Some(Literal::Integer(bits) | Literal::Double(bits)), _) => self.constant(bits, 64),
                (Some(Literal::Single(bits)), _) => self.constant(bits.into(), 32),
                (None, ["!", ..]) => self.predicate(tokens)?,
                (None, [name]) => match self.meaning(name) {
                    Some(Meaning::Vector { .. }) => {
                        inputs.extend(self.registers(name)?);
                        continue;
                    }
                    Some(Meaning::Register { .. }) => self.register(name)?,
                    Some(Meaning::Symbol { address, .. }) => address,
                    // A video instruction's selector, as in `%r1.b0`, is an operand of its own.
                    None => {
                        let (name, selector) = name.split_once('.')?;
                        inputs
                            .push(self.constant(selector.bytes().fold(0, |sum, byte| sum << 8 | u64::from(byte)), 64));
                        self.register(name)?
                    }
                },
                _ => self.input(tokens, Type::U64)?,
            };
            inputs.push(operand);
        }
        Some(())
    }
}
