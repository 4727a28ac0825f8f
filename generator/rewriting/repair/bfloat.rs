//! Repairs `bfloat`, which back ends variously cannot hold, compute with instructions that the GPU lacks, or round
//! twice.

use super::registry::Repair;
use super::support::denormals::Flushing;
use super::support::job::{Job, Stage, parameter_names};
use super::support::operation::{self, Operation, Rules};
use super::support::probe::{self, Opcode};
use super::{arithmetic, wide_integer};
use crate::base::finding::Outcome;
use crate::languages::IrType::{self, Int};
use crate::languages::Sm;
use crate::languages::ir::{Token, lex, splice};
use crate::rewriting::llvm::{self, Value};
use crate::shims::emit::render;
use crate::shims::spec::{BodyWriter, Effects, Operand};

pub const REPAIR: Repair = Repair {
    code: "bfloat",
    summary: "A `bfloat` operation aborts the back end, is rounded or flushed wrongly, or becomes an instruction that the GPU lacks",
    stages: &[Stage::Late],
    run,
};

const ADDITION: &str = "define bfloat @probe(bfloat %a) {\n%sum = fadd bfloat %a, %a\nret bfloat %sum\n}";

/// A probe for a back end that fuses two operations which it gets right one by one, and then adds a `.ftz` that `bf16`
/// does not have.
const FLUSHED: &str = r#"define bfloat @probe(bfloat %a, bfloat %b) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul contract bfloat %a, %b
  %sum = fadd contract bfloat %product, %b
  %negated = fneg bfloat %sum
  ret bfloat %negated
}"#;

fn run(job: &mut Job) -> Result<(), String> {
    let is_known = probe::emits(job.module, ADDITION.to_owned(), "ret;")?;
    // With the type supported, only operations on it can be wrong. Otherwise any mention of it needs the repair.
    let mut operations = job.module.instructions().into_iter().filter_map(Operation::of);
    if is_known && !operations.any(|operation| BFloats { is_trusted: true }.covers(&operation)) {
        return Ok(());
    }
    if !is_known && !lex(&job.module.to_text()).any(|token| token.text == "bfloat") {
        return Ok(());
    }
    if !is_known {
        let is_held = |instruction: &Value| {
            let is_merged =
                matches!(instruction.opcode(), Some(llvm::Opcode::PHI | llvm::Opcode::SELECT | llvm::Opcode::RET));
            is_merged && instruction.operands().iter().any(|operand| operand.ty().holds_bfloat())
        };
        if let Some(instruction) = job.module.instructions().into_iter().find(is_held) {
            job.found(Outcome::Repaired, instruction, "the back end has no registers for `bfloat`");
        }
    }
    let mut is_trusted = is_known;
    if is_known && job.module.functions().into_iter().any(|function| Flushing::of(function).float) {
        let code = probe::opcodes(job.module, &[FLUSHED.to_owned()])?.pop().flatten().unwrap_or_default();
        is_trusted = !code.iter().any(|opcode| opcode.has("ftz") && is_misselected(opcode, job.request.sm));
    }
    operation::repair(job, &BFloats { is_trusted })?;
    if !is_known {
        *job.module = job.module.sibling(&as_integers(&job.module.to_text()))?;
    }
    Ok(())
}

/// Turns `bfloat` into `i16` in a module that only moves such values, and no longer computes with them.
fn as_integers(module: &str) -> String {
    let retype = |token: &Token| {
        let bits = token.text.strip_prefix("0xR").and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let replacement = match token.text {
            "bfloat" => "i16".to_owned(),
            // An instruction on integers cannot have fast-math flags.
            _ if llvm::is_fast_math_flag(token) => String::new(),
            _ => bits?.to_string(),
        };
        Some((token.span, replacement))
    };
    let tokens: Vec<Token> = lex(module).collect();
    let lines = tokens.chunk_by(|_, next| !next.starts_line);
    splice(module, lines.filter(|line| line.iter().any(|token| token.text == "bfloat")).flatten().filter_map(retype))
}

struct BFloats {
    /// Whether the back end's opcodes show if its code is right. A back end that cannot add `bfloat`s also truncates
    /// instead of rounding.
    is_trusted: bool,
}

impl Rules for BFloats {
    fn covers(&self, operation: &Operation) -> bool {
        operation.scalars().any(|ty| *ty == IrType::BFLOAT)
    }

    fn accepts(&self, operation: &Operation, code: &[Opcode], sm: Sm) -> bool {
        let is_wide = operation.scalars().any(|ty| matches!(ty, Int(25..)));
        let is_wrong = |opcode: &Opcode| {
            let rounds_twice = match operation.verb() {
                "sitofp" | "uitofp" => is_wide && opcode.0.starts_with("cvt.rn.") && opcode.has("f32"),
                "fma" => opcode.has("fma") && opcode.has("f32"),
                _ => false,
            };
            // The GPU's only `ex2` for `bf16` flushes its result.
            let flushes = opcode.has("ex2") && opcode.has("ftz") && opcode.has_any(&["bf16", "bf16x2"]);
            rounds_twice || (flushes && !operation.may_approximate()) || is_misselected(opcode, sm)
        };
        self.is_trusted && !code.iter().any(is_wrong)
    }

    fn rewrite(&self, operation: &Operation, sm: Sm) -> Option<String> {
        let (from, to, verb) = (operation.operands.first()?, &operation.result, operation.verb());
        let template = |name: &str| render(&format!("llvm/repairs/{name}"), &());
        Some(match (verb, from, sm.number) {
            _ if arithmetic::converts_one_bit(operation) => arithmetic::one_bit_conversion(operation)?,
            ("fpext", ..) => {
                let widen = operation::cast(&IrType::FLOAT, to);
                let single = "%bits = bitcast bfloat %a to i16\n%low = zext i16 %bits to i32\n%high = shl i32 %low, 16";
                format!(
                    "{single}\n%single = bitcast i32 %high to float\n%result = {widen} float %single to {to}\nret {to} %result"
                )
            }
            ("fptrunc", &IrType::FLOAT, 80..) => instruction("cvt.rn.bf16.f32", operation),
            ("fptrunc", &IrType::FLOAT, _) => template("float-to-bfloat"),
            ("fptrunc", &IrType::DOUBLE, 90..) => instruction("cvt.rn.bf16.f64", operation),
            ("fptrunc", &IrType::DOUBLE, _) => template("double-to-bfloat"),
            ("sitofp" | "uitofp", Int(bits @ (16 | 32 | 64)), 90..) => {
                instruction(&format!("cvt.rn.bf16.{}{bits}", &verb[..1]), operation)
            }
            ("sitofp" | "uitofp", Int(25..), _) => wide_integer::integer_to_float(from, to, verb == "sitofp")?,
            ("fadd" | "fsub" | "fmul", _, 90..) => instruction(&format!("{}.rn.bf16", &verb[1..]), operation),
            ("fma" | "fmuladd", _, 80..) => instruction("fma.rn.bf16", operation),
            ("fma", ..) => template("bfloat-fma"),
            ("fmuladd", ..) => {
                "%product = fmul bfloat %a, %b\n%sum = fadd bfloat %product, %c\nret bfloat %sum".to_owned()
            }
            // These are inline PTX, since the back end would fold integer code back into `fneg` or `fabs`.
            ("fneg" | "fabs", _, 80..) => instruction(&format!("{}.bf16", &verb[1..]), operation),
            // A NaN would lose its bits if it passed through a `float`.
            ("arithmetic", ..) => instruction("mov.b16", operation),
            ("fneg", ..) => on_bits("%changed = xor i16 %bits, 32768"),
            ("fabs", ..) => on_bits("%changed = and i16 %bits, 32767"),
            ("copysign", ..) => on_bits(
                "%other = bitcast bfloat %b to i16\n%sign = and i16 %other, 32768\n\
                 %size = and i16 %bits, 32767\n%changed = or i16 %size, %sign",
            ),
            _ if matches!(to, IrType::Struct(_)) || verb == "is" => return None,
            _ => through_float(operation),
        })
    }
}

/// Whether code for `bfloat` values takes them for `half`, or has an instruction that the GPU lacks.
pub fn is_misselected(opcode: &Opcode, sm: Sm) -> bool {
    opcode.has_any(&["f16", "f16x2"]) || (opcode.has_any(&["bf16", "bf16x2"]) && !exists(opcode, sm))
}

/// Whether the PTX ISA has this `bf16` instruction on that GPU.
fn exists(opcode: &Opcode, sm: Sm) -> bool {
    let is_early = opcode.has_any(&["fma", "min", "max", "neg", "abs"]) || (opcode.has("cvt") && opcode.has("f32"));
    sm.number >= if is_early { 80 } else { 90 } && (!opcode.has("ftz") || opcode.has_any(&["cvt", "ex2"]))
}

fn instruction(opcode: &str, operation: &Operation) -> String {
    let operands: Vec<Operand> =
        operation.operands.iter().zip(parameter_names()).map(|(ty, value)| Operand { ty: ty.clone(), value }).collect();
    let registers = itertools::join((0..=operands.len()).map(|number| format!("${number}")), ", ");
    let mut writer = BodyWriter::default();
    writer.asm("%result", &IrType::BFLOAT, &format!("{opcode} {registers};"), &operands, Effects::default());
    writer.ret(&IrType::BFLOAT, "%result");
    writer.finish()
}

fn on_bits(change: &str) -> String {
    format!("%bits = bitcast bfloat %a to i16\n{change}\n%result = bitcast i16 %changed to bfloat\nret bfloat %result")
}

/// Writes a body that computes in `float`. That has over twice the precision, so a sum, product, quotient or root is
/// right though it is rounded twice.
fn through_float(operation: &Operation) -> String {
    let single = operation.map_types(|ty| if *ty == IrType::BFLOAT { IrType::FLOAT } else { ty.clone() });
    let mut writer = BodyWriter::default();
    let widen = |(ty, name): (&IrType, String)| match ty {
        &IrType::BFLOAT => writer.define(&name, "single", format!("fpext bfloat {name} to float")),
        _ => name,
    };
    let values: Vec<String> = operation.operands.iter().zip(parameter_names()).map(widen).collect();
    let mut result = writer.define("%result", "single", single.text(values));
    if operation.result == IrType::BFLOAT {
        result = writer.define("%result", "rounded", format!("fptrunc float {result} to bfloat"));
    }
    writer.ret(&operation.result, &result);
    writer.finish()
}
