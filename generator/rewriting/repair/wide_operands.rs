//! Inline PTX with 128-bit operands, whose constraint `q` older back ends lack. Each is passed as two halves.

use super::registry::Repair;
use super::support::job::{Job, Stage, parameter_names};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::{PtxVersion, ir};
use crate::rewriting::llvm::{InlineAssembly, Type, Value};
use itertools::Itertools;

pub const REPAIR: Repair = Repair {
    code: "wide-asm-operand",
    summary: "Inline PTX has a 128-bit operand, which the back end has no register for",
    stages: &[Stage::Late],
    run,
};

const LEAST_SM: u16 = 70;
const LEAST_PTX: PtxVersion = PtxVersion { major: 8, minor: 3 };

const COPY: &str = r#"define i128 @probe(i128 %a) {
  %copy = call i128 asm "mov.b128 $0, $1;", "=q,q"(i128 %a)
  ret i128 %copy
}"#;

fn run(job: &mut Job) -> Result<(), String> {
    let what = "a 128-bit operand of inline PTX";
    for call in job.module.instructions() {
        let is_wide = |ty: &Type| ty.fields().unwrap_or(vec![*ty]).iter().any(|it| it.integer_bits() == Some(128));
        let callee = call.callee().filter(|callee| callee.is_inline_assembly() && call.signature().iter().any(is_wide));
        let Some(body) = callee.and_then(Value::inline_assembly).and_then(|code| in_halves(call, &code)) else {
            continue;
        };
        if job.require_sm(LEAST_SM, call, what)
            && job.require_ptx(LEAST_PTX, call, what)
            && !probe::emits(job.module, COPY.to_owned(), "mov.b128")?
        {
            job.found(Outcome::Repaired, call, format!("the back end has no register for {what}"));
            job.replace(call, &call.arguments(), &body)?;
        }
    }
    Ok(())
}

/// Replaces each operand that the code mentions by what `rename` returns for its number.
fn with_operands(code: &str, rename: impl Fn(usize) -> Option<String>) -> Option<String> {
    let (mut renamed, mut rest) = (String::new(), code);
    while let Some((before, after)) = rest.split_once('$') {
        let (number, end) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None if after.starts_with('$') => after.split_at(1),
            None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
        };
        let digits = number.split(':').next()?;
        renamed += before;
        renamed += &match digits.parse() {
            Ok(index) => rename(index)?,
            Err(_) => rest[before.len()..rest.len() - end.len()].to_owned(),
        };
        rest = end;
    }
    Some(renamed + rest)
}

/// Writes a helper's body that passes each operand with the constraint `q` as two halves. Returns `None` if there is no
/// such operand.
fn in_halves(call: Value, assembly: &InlineAssembly) -> Option<String> {
    let constraints = String::from_utf8_lossy(&assembly.constraints);
    let (clobbers, operands): (Vec<&str>, Vec<&str>) = constraints.split(',').partition(|it| it.starts_with('~'));
    let outputs = operands.iter().take_while(|operand| operand.starts_with('=')).count();
    // An input may name the output whose register it shares.
    let register = |index: usize| operands[index].parse().unwrap_or(index);
    let is_wide = |index: usize| operands.get(register(index)).is_some_and(|operand| operand.ends_with('q'));
    let position = |index: usize| index + (0..index).filter(|earlier| is_wide(*earlier)).count();
    let wide = (0..operands.len()).filter(|index| is_wide(*index)).collect_vec();
    wide.first()?;

    let name = |index: usize| format!("wide_operand{}", register(index));
    let halves = |index: usize| format!("{{${}, ${}}}", position(index), position(index) + 1);
    let rename = |index: usize| {
        (index < operands.len()).then(|| if is_wide(index) { name(index) } else { format!("${}", position(index)) })
    };
    let (written, read) = wide.split_at(wide.partition_point(|index| *index < outputs));
    let mut code = vec![format!("{{ .reg .b128 {};", wide.iter().map(|index| name(*index)).unique().join(", "))];
    code.extend(read.iter().map(|index| format!("mov.b128 {}, {};", name(*index), halves(*index))));
    code.push(with_operands(&String::from_utf8_lossy(&assembly.code), rename)?);
    code.extend(written.iter().map(|index| format!("mov.b128 {}, {};", halves(*index), name(*index))));
    code.push("}".to_owned());

    let constraint = |(index, half): (usize, usize)| match register(index) {
        shared if shared != index => (position(shared) + half).to_string(),
        _ => operands[index].replace('q', "l"),
    };
    let parts = (0..operands.len()).flat_map(|index| (0..=usize::from(is_wide(index))).map(move |half| (index, half)));
    let constraints = parts.map(constraint).chain(clobbers.into_iter().map(str::to_owned)).join(",");
    let effects = if assembly.has_side_effects { "sideeffect " } else { "" };
    let callee = format!(r#"asm {effects}"{}", "{constraints}""#, ir::escape(code.join("\n")));
    Some(body(call, outputs, &callee, is_wide))
}

/// Splits the wide arguments, calls, and joins the wide results.
fn body(call: Value, outputs: usize, callee: &str, is_wide: impl Fn(usize) -> bool) -> String {
    let (mut lines, mut arguments) = (Vec::new(), Vec::new());
    for ((argument, name), index) in call.arguments().into_iter().zip(parameter_names()).zip(outputs..) {
        let ty = argument.ty();
        if is_wide(index) {
            lines.push(format!("{name}.pair = bitcast {ty} {name} to <2 x i64>"));
            lines
                .extend((0..2).map(|half| format!("{name}.{half} = extractelement <2 x i64> {name}.pair, i32 {half}")));
            arguments.extend((0..2).map(|half| format!("i64 {name}.{half}")));
        } else {
            arguments.push(format!("{ty} {name}"));
        }
    }
    let (result, convergent) = (call.ty(), if call.has_attribute("convergent") { " convergent" } else { "" });
    let fields = if outputs == 0 { Vec::new() } else { result.fields().unwrap_or(vec![result]) };
    let parts = |(index, ty): (usize, _)| if is_wide(index) { vec![result.integer(64); 2] } else { vec![ty] };
    let parts = fields.iter().copied().enumerate().flat_map(parts).collect_vec();
    let raw = if parts.len() > 1 { result.structure(&parts) } else { result };
    let invocation = format!("call {raw} {callee}({}){convergent}", arguments.join(", "));
    if parts.len() == fields.len() {
        let ending = if outputs == 0 {
            format!("{invocation}\nret void")
        } else {
            format!("%raw = {invocation}\nret {result} %raw")
        };
        return format!("{}\n{ending}", lines.join("\n"));
    }
    lines.push(format!("%raw = {invocation}"));
    lines.extend((0..parts.len()).map(|part| format!("%part{part} = extractvalue {raw} %raw, {part}")));
    let (mut whole, mut part) = ("undef".to_owned(), 0);
    for (index, ty) in fields.iter().enumerate() {
        let mut value = format!("%part{part}");
        if is_wide(index) {
            lines.push(format!("%low{index} = insertelement <2 x i64> undef, i64 {value}, i32 0"));
            lines.push(format!("%pair{index} = insertelement <2 x i64> %low{index}, i64 %part{}, i32 1", part + 1));
            lines.push(format!("%wide{index} = bitcast <2 x i64> %pair{index} to {ty}"));
            value = format!("%wide{index}");
        }
        part += 1 + usize::from(is_wide(index));
        if outputs > 1 {
            lines.push(format!("%whole{index} = insertvalue {result} {whole}, {ty} {value}, {index}"));
            value = format!("%whole{index}");
        }
        whole = value;
    }
    format!("{}\nret {result} {whole}", lines.join("\n"))
}
