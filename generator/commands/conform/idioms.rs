//! Seeded programs on 32-bit words, in the shapes that ptxas folds: permutes, bit fields, packed lanes, instructions
//! that only inline PTX reaches, and code under a branch that tells the value of a register.

use super::arithmetic;
use super::chain::{Argument, Chain, Operand};
use super::constant::Constant;
use super::operation::Operation;
use super::random::{self, Builder};
use crate::execution::edges::random::pick;
use crate::languages::ir::{FloatType, Type};
use itertools::Itertools;

const WORD: Type = Type::Int(32);

/// Mixed into the seed, so that these programs draw other numbers than the random ones of the same seed.
const SALT: u64 = 0x1d10_3500_0000_0000;

const MASKS: [u32; 10] = [0xff, 0xff, 0xffff, 0xff00, 0xffff_0000, 0xff00_0000, 0x00ff_00ff, 0x7f, 0x8000_0000, 1];

/// Instructions that every target has, each with the number of its sources.
const INSTRUCTIONS: [(&str, usize); 16] = [
    ("add.sat.s32", 2),
    ("sub.sat.s32", 2),
    ("mul.hi.s32", 2),
    ("mul.hi.u32", 2),
    ("mul24.lo.s32", 2),
    ("mul24.hi.u32", 2),
    ("mad.hi.s32", 3),
    ("sad.s32", 3),
    ("sad.u32", 3),
    ("shl.b32", 2),
    ("shr.s32", 2),
    ("shr.u32", 2),
    ("shf.l.clamp.b32", 3),
    ("shf.r.wrap.b32", 3),
    ("bfind.s32", 1),
    ("prmt.b32", 3),
];

/// With these attributes LLVM sinks inline PTX into a branch like any other operation.
const PURE: &str = "nounwind readnone willreturn";

/// The name of the last step of a program that runs under a branch starts with this.
const GUARDED_STORE: &str = "store if";

pub fn programs(seed: u64, count: usize) -> Vec<Chain> {
    random::family(&format!("idioms {seed}"), seed ^ SALT, count, |builder| builder.idioms())
}

/// The constant with which a branch compares this argument. Inputs that are drawn blindly would rarely take the branch.
pub fn compared_with<'a>(program: &'a Chain, argument: &Argument) -> Option<&'a Constant> {
    let step = program.steps.last().filter(|step| step.template.name.starts_with(GUARDED_STORE))?;
    match &step.operands[..] {
        [_, Operand::Argument(tested), Operand::Constant(constant), _] if tested == argument => Some(constant),
        _ => None,
    }
}

fn word(bits: u32) -> Operand {
    Operand::Constant(Constant::splat(&WORD, bits.into()))
}

/// An instruction as inline PTX. `immediates` follows its sources.
fn inline(opcode: &str, sources: usize, immediates: &str) -> Operation {
    let registers = (0..=sources).map(|at| format!("${{{at}}}")).join(", ");
    let (constraints, arguments) = (",r".repeat(sources), (0..sources).map(|at| format!("i32 ${at}")).join(", "));
    let text =
        format!("$r = call i32 asm \"{opcode} {registers}{immediates};\", \"=r{constraints}\"({arguments}) {PURE}");
    Operation::of_values(opcode, &WORD, &vec![&WORD; sources], &text, &[])
}

/// Stores a value if a word compares with a constant in this way. The word passes through a copy that only ptxas sees
/// through, or LLVM would use what the branch tells before ptxas can.
fn guarded_store(comparison: &str) -> Operation {
    let ty = if comparison.starts_with("fcmp") { "float" } else { "i32" };
    let text = format!(
        "$r.copy = call i32 asm \"mov.b32 ${{0}}, ${{1}};\", \"=r,r\"(i32 $1) {PURE}\n\
         $r.left = bitcast i32 $r.copy to {ty}\n$r.right = bitcast i32 $2 to {ty}\n\
         $r.holds = {comparison} {ty} $r.left, $r.right\nbr i1 $r.holds, label %$l.store, label %$l.done\n\
         $l.store:\nstore i32 $0, ptr $3, align 4\nbr label %$l.done\n$l.done:"
    );
    Operation::new(&format!("{GUARDED_STORE} {comparison}"), &Type::Void, Vec::new(), &text, &[])
}

impl Builder<'_> {
    fn idioms(&mut self) {
        let mut value = Operand::loaded(&WORD);
        let is_guarded = self.one_in(3);
        for _ in 0..self.rng.u32(if is_guarded { 1..=3 } else { 2..=5 }) {
            value = self.idiom(value);
        }
        let words = self.program.arguments().filter(|argument| argument.ty == WORD).cloned().collect_vec();
        if is_guarded && !words.is_empty() {
            let tested = Operand::Argument(pick(&mut self.rng, &words).clone());
            let comparison = match self.one_in(4) {
                true => *pick(&mut self.rng, &["icmp ult", "icmp slt", "icmp ugt", "icmp sgt", "icmp ne", "fcmp oeq"]),
                false => "icmp eq",
            };
            let constant = match self.rng.bool() {
                true => word(self.rng.u32(..40)),
                false => Operand::Constant(Constant::draw(&mut self.rng, &WORD)),
            };
            guarded_store(comparison).apply(&mut self.program, vec![value, tested, constant, Operand::buffer(4)]);
        }
    }

    fn idiom(&mut self, value: Operand) -> Operand {
        match self.rng.u8(..16) {
            0..=2 => self.keeping_type(value),
            3..=7 => self.in_other_type(value),
            8 => {
                let inverted = self.with_constant("xor", value, u32::MAX);
                let opcode = *pick(&mut self.rng, &["and", "and", "or", "add"]);
                self.apply(&Operation::binary(opcode, &WORD), inverted)
            }
            9 | 10 => {
                let mask = *pick(&mut self.rng, &MASKS);
                self.with_constant("and", value, mask)
            }
            11 => {
                let (opcode, bytes) = (*pick(&mut self.rng, &["shl", "lshr", "ashr"]), self.rng.u32(1..4));
                self.with_constant(opcode, value, 8 * bytes)
            }
            12 => {
                let text = format!("$r = call i32 @llvm.nvvm.prmt(i32 $0, i32 $1, i32 {})", self.rng.u16(..));
                let declaration = "declare i32 @llvm.nvvm.prmt(i32, i32, i32)";
                self.apply(&Operation::of_values("prmt", &WORD, &[&WORD, &WORD], &text, &[declaration]), value)
            }
            13 => {
                let field = format!(", {}, {}", self.rng.u8(..34), self.rng.u8(..34));
                let operation = match self.rng.u8(..4) {
                    0 => inline("bfe.s32", 1, &field),
                    1 => inline("bfe.u32", 1, &field),
                    2 => inline("bfi.b32", 2, &field),
                    _ => inline("lop3.b32", 3, &format!(", {}", self.rng.u8(..))),
                };
                self.apply(&operation, value)
            }
            _ => {
                let (opcode, sources) = *pick(&mut self.rng, &INSTRUCTIONS);
                self.apply(&inline(opcode, sources, ""), value)
            }
        }
    }

    fn with_constant(&mut self, opcode: &str, value: Operand, constant: u32) -> Operand {
        Operation::binary(opcode, &WORD).apply(&mut self.program, vec![value, word(constant)])
    }

    /// Appends an operation whose result has the type of the value.
    fn keeping_type(&mut self, value: Operand) -> Operand {
        let ty = self.program.type_of(&value);
        let operation = std::iter::repeat_with(|| self.operation(&ty)).find(|operation| operation.result == ty);
        self.apply(&operation.expect("the draws never end"), value)
    }

    /// Appends one or two operations on the word's lanes, on a part of it, or on its extension.
    fn in_other_type(&mut self, value: Operand) -> Operand {
        let pair = |lane: Type| Type::Vector(2, lane.into());
        let types = [
            pair(Type::Int(16)),
            pair(Type::Int(16)),
            pair(Type::Int(16)),
            Type::Vector(4, Type::Int(8).into()),
            pair(Type::Float(FloatType::Half)),
            pair(Type::Float(FloatType::BFloat)),
            Type::Float(FloatType::Float),
            Type::Int(8),
            Type::Int(16),
            Type::Int(64),
        ];
        let ty = pick(&mut self.rng, &types);
        let mut value = self.converted(value, ty);
        for _ in 0..self.rng.u32(1..=2) {
            value = self.keeping_type(value);
        }
        self.converted(value, &WORD)
    }

    fn converted(&mut self, value: Operand, to: &Type) -> Operand {
        let casts = arithmetic::casts(&self.program.type_of(&value), to);
        pick(&mut self.rng, &casts).apply(&mut self.program, vec![value])
    }
}
