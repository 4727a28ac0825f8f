//! `fneg`, `fabs` and `copysign` change a NaN's sign and no other bit. PTX's `neg` and `abs` may give any NaN.
//!
//! Where a program can see those bits, the operation becomes integer logic. Its mask comes out of inline PTX, since the
//! back end would otherwise turn the logic into `neg` or `abs` again.

mod uses;

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::operation::{self, Fault, Operation, Rules};
use super::support::probe;
use super::support::words::Words;
use crate::base::finding::Outcome;
use crate::languages::{IrType, Sm};
use crate::rewriting::llvm::{Attribute, Builder, Opcode, Type, Value};
use crate::shims::spec::asm_constraint;

pub const REPAIR: Repair = Repair {
    code: "nan-bits-lost",
    summary: "`fneg`, `fabs`, `copysign` or an integer mask on a number's sign changes the other bits of a NaN",
    stages: &[Stage::Early, Stage::Late],
    run,
};

/// Marks a call of `llvm.fabs` that the module had before the optimiser. The optimiser also makes such calls out of
/// `llvm.nvvm.fabs`, which promises nothing about a NaN.
const AS_WRITTEN: &str = "ptxshim.written";

fn run(job: &mut Job) -> Result<(), String> {
    let is_early = job.request.stage == Stage::Early;
    if !is_early {
        hide_masks(job)?;
        rewrite_operations(job)?;
    }
    for fabs in job.module.functions().into_iter().filter(|function| function.name().starts_with("llvm.fabs.")) {
        fabs.calls().into_iter().for_each(|call| call.set_metadata_text(AS_WRITTEN, is_early.then_some("")));
    }
    Ok(())
}

const INTEGER_MASK: &str = "define float @probe(float %number) {
  %bits = bitcast float %number to i32
  %flipped = xor i32 %bits, -2147483648
  %result = bitcast i32 %flipped to float
  ret float %result
}";

struct SignOperations;

impl Rules for SignOperations {
    fn covers(&self, operation: &Operation) -> bool {
        matches!(operation.verb(), "fneg" | "fabs" | "copysign")
    }

    fn covers_use(&self, instruction: Value) -> bool {
        uses::is_observed(instruction) && !uses::accepts_any_nan(instruction)
    }

    fn exempts(&self, operation: &Operation) -> bool {
        operation.has_flag("nnan")
    }

    fn accepts(&self, _: &Operation, code: &[probe::Opcode], _: Sm) -> bool {
        let is_float = |opcode: &probe::Opcode| opcode.has_any(&["f16", "f16x2", "bf16", "bf16x2", "f32", "f64"]);
        !code.iter().any(|opcode| is_float(opcode) && !opcode.has_any(&["ld", "st", "mov", "selp", "copysign"]))
    }

    fn rewrite(&self, _: &Operation, _: Sm) -> Option<String> {
        None
    }
}

fn rewrite_operations(job: &mut Job) -> Result<(), String> {
    let faults = operation::faults(job, &SignOperations)?;
    if faults.is_empty() {
        return Ok(());
    }
    let pure = job.module.attributes(Builder::PURE)?;
    for Fault { instruction, operation, .. } in faults {
        // The NaN that arithmetic gives has no bits that a program could rely on, other than its new sign.
        let may_be_harmless = uses::is_arithmetic(instruction.inputs()[0])
            || (operation.verb() == "fabs" && !instruction.has_metadata_named(AS_WRITTEN));
        let outcome = if may_be_harmless { Outcome::Precaution } else { Outcome::Repaired };
        job.found(outcome, instruction, format!("the back end's code for {operation} does not keep the bits of a NaN"));
        let exact = on_bits(job, instruction, operation.verb(), &pure);
        for (user, index) in uses::observing_uses(instruction) {
            user.set_operand(index, exact);
        }
        if instruction.users().is_empty() {
            instruction.erase();
        }
    }
    Ok(())
}

/// Inserts before a sign operation the integer logic that gives its value.
fn on_bits<'c>(job: &Job<'_, 'c>, instruction: Value<'c>, verb: &str, pure: &[Attribute]) -> Value<'c> {
    let (builder, ty) = (Builder::before(instruction), instruction.ty());
    let words = Words::of(&job.layout, ty, true);
    let signs = sign_bits(job.layout.bits(words.word), job.layout.bits(ty.scalar()));
    let mask = opaque_constant(&builder, words.word, if verb == "fabs" { !signs } else { signs }, pure);
    let operands = Vec::from_iter(instruction.inputs().into_iter().map(|input| words.split(&builder, input)));
    let change = |(index, &number): (usize, &Value<'c>)| match verb {
        "fabs" => builder.binary(Opcode::AND, number, mask),
        "fneg" => builder.binary(Opcode::XOR, number, mask),
        // This form has three operands, so ptxas makes one `LOP3` of it.
        _ => {
            let differing = builder.binary(Opcode::XOR, number, operands[1][index]);
            builder.binary(Opcode::XOR, number, builder.binary(Opcode::AND, differing, mask))
        }
    };
    words.join(&builder, &Vec::from_iter(operands[0].iter().enumerate().map(change)))
}

/// Returns a mask of the sign bit of each lane in a word.
fn sign_bits(word_bits: u32, lane_bits: u32) -> u64 {
    (1..=word_bits / lane_bits).map(|lane| 1 << (lane * lane_bits - 1)).sum()
}

/// Builds a constant that LLVM cannot see through, and that ptxas folds.
fn opaque_constant<'c>(builder: &Builder<'c>, word: Type<'c>, constant: u64, pure: &[Attribute]) -> Value<'c> {
    let bits = word.integer_bits().expect("a word is an integer");
    let code = format!("mov.b{bits} $0, {:#x};", constant & (u64::MAX >> (64 - bits)));
    let value = builder.assembly(&code, &format!("={}", asm_constraint(&IrType::Int(bits))), word, &[]);
    value.add_attributes(pure);
    value
}

/// Returns the position and value of the constant operand, if integer logic flips, clears or sets the sign bits of some
/// float type.
fn sign_mask(logic: Value) -> Option<(usize, u64)> {
    let opcode = logic.opcode().filter(|opcode| [Opcode::XOR, Opcode::AND, Opcode::OR].contains(opcode))?;
    let bits = logic.ty().scalar().integer_bits().filter(|bits| [16, 32, 64].contains(bits))?;
    let (index, constant) = logic.operands().into_iter().enumerate().find(|(_, operand)| operand.is_constant())?;
    let builder = Builder::for_constants(constant.ty());
    let lanes = match constant.ty().lanes() {
        Some(_) if constant.opcode().is_some() => return None,
        Some(lanes) => Vec::from_iter((0..lanes).map(|lane| builder.extract(constant, lane))),
        None => vec![constant],
    };
    let mask = lanes.iter().all(|lane| *lane == lanes[0]).then(|| lanes[0].constant_integer())?? as u64;
    let changed = if opcode == Opcode::AND { !mask } else { mask } & (u64::MAX >> (64 - bits));
    [16, 32, 64].into_iter().any(|lane| lane <= bits && sign_bits(bits, lane) == changed).then_some((index, mask))
}

/// Keeps instruction selection from turning a program's own integer logic into `neg` or `abs`.
fn hide_masks(job: &mut Job) -> Result<(), String> {
    for logic in job.module.instructions() {
        let Some((index, mask)) = sign_mask(logic) else { continue };
        if !uses::becomes_observed_float(logic) || !probe::emits(job.module, INTEGER_MASK.to_owned(), "neg.f32")? {
            continue;
        }
        let is_float_cast =
            |operand: Value| operand.operands().first().is_some_and(|from| from.ty().scalar().is_float());
        let outcome = if is_float_cast(logic.operands()[1 - index]) { Outcome::Repaired } else { Outcome::Precaution };
        job.found(outcome, logic, "the back end may turn a mask on the sign into code that changes a NaN's other bits");
        let (builder, words) = (Builder::before(logic), Words::of(&job.layout, logic.ty(), false));
        let mask = opaque_constant(&builder, words.word, mask, &job.module.attributes(Builder::PURE)?);
        logic.set_operand(index, words.join(&builder, &vec![mask; logic.ty().lanes().unwrap_or(1) as usize]));
    }
    Ok(())
}
