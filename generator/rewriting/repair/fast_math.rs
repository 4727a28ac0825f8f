//! Function attributes that once asked for fast arithmetic, and that LLVM now accepts and ignores.

use super::registry::Repair;
use super::support::denormals::FLUSH_KEYS;
use super::support::job::{Job, Stage};
use super::support::operation::Operation;
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::ir;
use crate::rewriting::llvm::Value;
use crate::rewriting::passes::inline::UNSAFE_MATH;

pub const REPAIR: Repair = Repair {
    code: "fast-math-ignored",
    summary: "A function attribute that asks for approximate or flush-to-zero arithmetic has no effect",
    stages: &[Stage::Early, Stage::Late],
    run,
};

pub const FLUSH_SPELLINGS: [&str; 2] =
    ["\"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\"", "denormal_fpenv(float: preservesign)"];

fn division_has(job: &Job, attributes: &str, suffix: &str) -> Result<bool, String> {
    let text =
        format!("define float @probe(float %a, float %b) {attributes} {{\n%q = fdiv float %a, %b\nret float %q\n}}");
    probe::emits(job.module, text, suffix)
}

fn run(job: &mut Job) -> Result<(), String> {
    for function in job.module.functions() {
        // This also runs before inlining, which would mix the function's instructions with those of exact functions.
        if function.string_attribute(UNSAFE_MATH).as_deref() == Some("true")
            && !division_has(job, "\"unsafe-fp-math\"=\"true\"", ".approx")?
        {
            function.instructions().into_iter().for_each(Value::allow_inexact_math);
            function.remove_string_attribute(UNSAFE_MATH);
            report(job, function, UNSAFE_MATH, &["float", "double"]);
        }
        // This runs only after inlining, since a function is not inlined into one that treats subnormals differently.
        if job.request.stage == Stage::Late {
            flush_subnormals(job, function)?;
        }
    }
    Ok(())
}

fn flush_subnormals(job: &mut Job, function: Value) -> Result<(), String> {
    let Some((key, value)) = FLUSH_KEYS.into_iter().find_map(|key| Some((key, function.string_attribute(key)?))) else {
        return Ok(());
    };
    let is_wanted = value == "true" || value.starts_with("preserve-sign");
    if !is_wanted || division_has(job, &format!("\"{key}\"=\"{}\"", ir::escape(&value)), ".ftz")? {
        return Ok(());
    }
    for spelling in FLUSH_SPELLINGS {
        if division_has(job, spelling, ".ftz")? {
            function.add_attributes(&job.module.attributes(spelling)?);
            report(job, function, key, &["float"]);
            return Ok(());
        }
    }
    job.found(
        Outcome::Refused,
        function,
        format!("the back end has no known way to honour `{key}`; remove the attribute"),
    );
    Ok(())
}

/// Reports an ignored attribute. It is only a precaution unless the function computes with one of `types`.
fn report(job: &mut Job, function: Value, key: &str, types: &[&str]) {
    let computes = |instruction: Value| {
        let operation = Operation::of(instruction);
        operation.is_some_and(|operation| operation.scalars().any(|ty| types.contains(&ty.to_string().as_str())))
    };
    let outcome =
        if function.instructions().into_iter().any(computes) { Outcome::Repaired } else { Outcome::Precaution };
    job.found(outcome, function, format!("the attribute `{key}` has no effect"));
}
