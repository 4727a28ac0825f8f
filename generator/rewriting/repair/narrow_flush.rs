//! `half` and `bfloat` arithmetic in a function whose denormal mode flushes only `float`. A back end has one switch for
//! all three types, so each such operation is taken out of its reach.

use super::registry::Repair;
use super::support::denormals::Flushing;
use super::support::job::{Job, Stage, definition, parameter_names};
use super::support::operation::{Operation, selection_attributes};
use super::support::probe;
use super::support::words::Words;
use crate::base::cache::Digest;
use crate::base::finding::Outcome;
use crate::languages::IrType;
use crate::rewriting::llvm::{Builder, Opcode, Predicate, Type, Value};

pub const REPAIR: Repair = Repair {
    code: "narrow-float-flushed",
    summary: "The denormal mode for `float` flushes the subnormals of `half` or `bfloat` too",
    // The earlier stage comes before `bfloat` functions are replaced by libdevice's for `float`.
    stages: &[Stage::Library, Stage::Late],
    run,
};

/// The operations that give the same result for a subnormal as for a zero of its sign.
const INDIFFERENT: [&str; 7] = ["fptosi", "fptoui", "trunc", "rint", "nearbyint", "round", "roundeven"];

/// The sign operations, which the `bfloat` repair computes on the bits.
const SIGN_OPERATIONS: [&str; 3] = ["fneg", "fabs", "copysign"];

const NEVER: u16 = u16::MAX;

/// An operation that is one PTX instruction.
struct Instruction {
    verb: &'static str,
    mnemonic: &'static str,
    least_sm_for_half: u16,
    least_sm_for_bfloat: u16,
    /// Whether computing in `float` and rounding again gives the right `bfloat`.
    suits_float: bool,
}

const fn entry(verb: &'static str, mnemonic: &'static str, least_sm: [u16; 2], suits_float: bool) -> Instruction {
    Instruction { verb, mnemonic, least_sm_for_half: least_sm[0], least_sm_for_bfloat: least_sm[1], suits_float }
}

const INSTRUCTIONS: [Instruction; 16] = [
    entry("fadd", "add", [53, 90], true),
    entry("fsub", "sub", [53, 90], true),
    entry("fmul", "mul", [53, 90], true),
    entry("fma", "fma.rn", [53, 80], false),
    entry("fmuladd", "fma.rn", [53, 80], true),
    entry("fneg", "neg", [53, 80], false),
    entry("fabs", "abs", [53, 80], false),
    entry("minnum", "min", [80, 80], true),
    entry("maxnum", "max", [80, 80], true),
    entry("minimum", "min.NaN", [80, 80], false),
    entry("maximum", "max.NaN", [80, 80], false),
    entry("fcmp", "setp", [53, 90], true),
    entry("fdiv", "div.rn", [NEVER, NEVER], true),
    entry("sqrt", "sqrt.rn", [NEVER, NEVER], true),
    entry("floor", "cvt.rmi.f32", [NEVER, NEVER], true),
    entry("ceil", "cvt.rpi.f32", [NEVER, NEVER], true),
];

/// The 16-bit type whose subnormals the instruction must keep, if there is one.
fn narrow_type(instruction: Value) -> Option<IrType> {
    let is_narrow = |ty: &IrType| matches!(*ty, IrType::HALF | IrType::BFLOAT);
    if instruction.opcode() == Some(Opcode::ATOMIC_RMW) {
        return instruction.ty().scalar().to_ir_type().filter(is_narrow);
    }
    let operation = Operation::of(instruction)?;
    let (verb, types) = (operation.verb(), Vec::from_iter(operation.scalars().cloned()));
    match (verb, &types[..]) {
        // These pass through `float`, whose subnormals are also those of `bfloat`.
        ("fpext" | "fptrunc", [IrType::BFLOAT, IrType::DOUBLE] | [IrType::DOUBLE, IrType::BFLOAT]) => {
            Some(IrType::BFLOAT)
        }
        ("fpext" | "fptrunc", _) => None,
        (_, [IrType::BFLOAT, ..]) if SIGN_OPERATIONS.contains(&verb) => None,
        (_, [first, ..]) if is_narrow(first) && !INDIFFERENT.contains(&verb) => Some(first.clone()),
        _ => None,
    }
}

fn run(job: &mut Job) -> Result<(), String> {
    for function in job.module.definitions() {
        let Flushing { float: true, other_types: false } = Flushing::of(function) else { continue };
        let sites = function.instructions().into_iter().filter_map(|it| Some((it, narrow_type(it)?)));
        let sites = Vec::from_iter(sites.filter(|(_, ty)| *ty == IrType::BFLOAT || job.request.stage == Stage::Late));
        let attributes = selection_attributes(function);
        let probes =
            Vec::from_iter(sites.iter().map(|(instruction, _)| isolated_function(*instruction, "probe", &attributes)));
        for ((instruction, ty), code) in sites.into_iter().zip(probe::opcodes(job.module, &probes)?) {
            // A subnormal `half` is a normal `float`.
            let flushes = |opcode: &probe::Opcode| opcode.has("ftz") && (ty == IrType::BFLOAT || !opcode.has("f32"));
            let is_flushed = code.is_none_or(|code| code.iter().any(flushes));
            // The `bfloat` repair may yet replace right code by arithmetic in `float`.
            if !is_flushed && (ty == IrType::HALF || instruction.is_atomic()) {
                continue;
            }
            let outcome = if is_flushed { Outcome::Repaired } else { Outcome::Precaution };
            job.found(outcome, instruction, format!("the back end flushes `{ty}` under the denormal mode for `float`"));
            let exact = match as_inline_ptx(job, instruction, &ty)? {
                Some(exact) => exact,
                None => out_of_line(job, instruction)?,
            };
            instruction.replace_with(exact);
        }
    }
    Ok(())
}

/// Writes a module in which a function with these attributes does just this operation. Integer constants stay in place.
fn isolated_function(instruction: Value, name: &str, attributes: &str) -> String {
    let (inputs, result) = (instruction.inputs(), instruction.ty());
    let names = inputs.iter().zip(parameter_names()).map(|(input, name)| input.integer_literal().unwrap_or(name));
    let body = format!("%result = {}\nret {result} %result", instruction.text_with(names));
    definition(name, result, &Vec::from_iter(inputs.iter().map(|input| input.ty())), attributes, &body)
}

/// Moves an operation into a function with the default denormal mode. That costs a call, so it is used only for rare
/// operations.
fn out_of_line<'c>(job: &Job<'_, 'c>, instruction: Value<'c>) -> Result<Value<'c>, String> {
    let name = format!("ptxshim_unflushed_{}", &Digest::of(&isolated_function(instruction, "", "")).hex()[..8]);
    let function = job.module.helper(&name, || isolated_function(instruction, &name, "noinline"))?;
    Ok(Builder::before(instruction).call(function, &instruction.inputs()))
}

/// The name that `setp` has for a floating-point comparison.
fn comparison(predicate: Predicate) -> Option<String> {
    Some(match predicate.float_name()?.split_at(1) {
        ("o", "rd") => "num".to_owned(),
        ("u", "no") => "nan".to_owned(),
        ("o", relation) => relation.to_owned(),
        ("u", relation) => format!("{relation}u"),
        _ => return None,
    })
}

/// Adds the operation as inline PTX with no `.ftz`, if it is one instruction on its own type or on `float`.
fn as_inline_ptx<'c>(job: &Job<'_, 'c>, instruction: Value<'c>, ty: &IrType) -> Result<Option<Value<'c>>, String> {
    let operation = Operation::of(instruction);
    let Some(known) = operation.and_then(|operation| INSTRUCTIONS.iter().find(|it| it.verb == operation.verb())) else {
        return Ok(None);
    };
    let is_native =
        job.request.sm.number >= if *ty == IrType::HALF { known.least_sm_for_half } else { known.least_sm_for_bfloat };
    let may_fuse = is_native && instruction.fast_math_flags().iter().any(|flag| flag == "contract" || flag == "fast");
    let modifier = match instruction.predicate().map(comparison) {
        Some(Some(comparison)) => format!(".{comparison}"),
        Some(None) => return Ok(None),
        None if matches!(known.mnemonic, "add" | "sub" | "mul") && !may_fuse => ".rn".to_owned(),
        None => String::new(),
    };
    if !is_native && (*ty == IrType::HALF || !known.suits_float) {
        return Ok(None);
    }
    let (builder, inputs, is_test) = (Builder::before(instruction), instruction.inputs(), known.mnemonic == "setp");
    let words = Words::of(&job.layout, inputs[0].ty(), is_native && !is_test);
    let (suffix, class, register) = match (is_native, words.is_packed) {
        (false, _) => (IrType::FLOAT.mangled(), "f", words.word.float()),
        (true, false) => (ty.mangled(), "h", words.word),
        (true, true) => (format!("{}x2", ty.mangled()), "r", words.word),
    };
    let registers = itertools::join((0..=inputs.len()).map(|number| format!("${number}")), ", ");
    let code = format!("{}{modifier}.{suffix} {registers};", known.mnemonic);
    let constraints = format!("={},{}", if is_test { "b" } else { class }, vec![class; inputs.len()].join(","));
    let (result, pure) = (instruction.ty(), job.module.attributes(Builder::PURE)?);
    let widen = |word: Value<'c>| {
        builder.cast(Opcode::BIT_CAST, builder.with_constant(Opcode::SHL, builder.resize(word, 32), 16), register)
    };
    let operands = Vec::from_iter(inputs.iter().map(|input| words.split(&builder, *input)));
    let compute = |index: usize| {
        let arguments = operands.iter().map(|words| if is_native { words[index] } else { widen(words[index]) });
        let ty = if is_test { result.scalar() } else { register };
        let value = builder.assembly(&code, &constraints, ty, &Vec::from_iter(arguments));
        value.add_attributes(&pure);
        if is_native || is_test { value } else { round_to_bfloat(job, &builder, value, result.scalar()) }
    };
    let results = Vec::from_iter((0..operands[0].len()).map(compute));
    Ok(Some(if is_test { Words::of(&job.layout, result, false) } else { words }.join(&builder, &results)))
}

/// Rounds a `float` to the bits of a `bfloat`. Neither `cvt.rn.bf16.f32` nor the integer code for it flushes.
fn round_to_bfloat<'c>(job: &Job, builder: &Builder<'c>, single: Value<'c>, bfloat: Type<'c>) -> Value<'c> {
    match job.request.sm.number >= 80 {
        true => builder.assembly("cvt.rn.bf16.f32 $0, $1;", "=h,f", bfloat.integer(16), &[single]),
        false => builder.cast(Opcode::BIT_CAST, builder.cast(Opcode::FP_TRUNC, single, bfloat), bfloat.integer(16)),
    }
}
