//! Atomic updates that are relaxed and device-wide, as PTX's plain `atom` is, whatever their IR says.

use super::{Changes, Translation, callee};
use crate::ir::{self, Kind, Token, bitcode};
use crate::spec::Dialect;
use std::borrow::Cow;

const RELAXED: &str = r#"syncscope("device") monotonic"#;

/// These are relaxed, but a parser turns those that it no longer has into a `seq_cst` update.
const OLD_INTRINSICS: &str = "llvm.nvvm.atomic.load.";

/// As long as that, since the names in bitcode must stay where they are.
const HIDDEN: &str = "ptxshim.relaxed.atoms.";

/// The operations of `atomicrmw` that were intrinsics, each with the rest of that name.
pub const WRAPPING_UPDATES: [(&str, &str); 2] = [("uinc_wrap", "inc.32"), ("udec_wrap", "dec.32")];

/// Renames the old intrinsics in text or bitcode, before a parser sees them.
pub fn hide_relaxed(source: &[u8]) -> Cow<'_, [u8]> {
    let starts: Vec<usize> = match bitcode::string_table(source) {
        Some(table) => table.filter(|start| source[*start..].starts_with(OLD_INTRINSICS.as_bytes())).collect(),
        None => {
            let text = std::str::from_utf8(source).ok().filter(|text| text.contains(OLD_INTRINSICS));
            let names = ir::lex(text.unwrap_or_default()).filter(|token| token.kind == Kind::Global);
            let old = names.filter(|token| token.name().starts_with(OLD_INTRINSICS));
            old.filter_map(|token| Some(token.span.start as usize + token.text.find(OLD_INTRINSICS)?)).collect()
        }
    };
    let mut source = Cow::Borrowed(source);
    for start in starts {
        source.to_mut()[start..][..HIDDEN.len()].copy_from_slice(HIDDEN.as_bytes());
    }
    source
}

pub fn is_hidden(function: &str) -> bool {
    function.starts_with(HIDDEN)
}

pub fn translate(translation: Translation, text: &str, line: &[Token], changes: &mut Changes) {
    let instruction = ir::after_result(line);
    match instruction.first().map(|opcode| opcode.text) {
        Some("atomicrmw" | "cmpxchg") => relax(translation, text, instruction, changes),
        _ => restore(translation, text, instruction, changes),
    };
}

fn is_ordering(token: &Token) -> bool {
    matches!(token.text, "syncscope" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst")
}

fn relax(translation: Translation, text: &str, instruction: &[Token], changes: &mut Changes) -> Option<()> {
    let (first, last) = (instruction.iter().position(is_ordering)?, instruction.iter().rposition(is_ordering)?);
    let orderings = &instruction[first..=last];
    match translation.dialect {
        Dialect::Cuda if orderings.iter().all(|ordering| ordering.text == "seq_cst") => {}
        Dialect::Nvvm => {}
        Dialect::Cuda | Dialect::Llvm => return None,
    }
    let operands = ir::split_at_commas(&instruction[2..first]);
    // The alignment follows the ordering.
    let whole = ir::span_of(instruction.get(..last + 4)?);
    let edit = match intrinsic_call(translation, text, instruction[1].text, &operands, changes) {
        Some(call) => (whole, call),
        None if instruction[0].text == "cmpxchg" => (ir::span_of(orderings), format!("{RELAXED} monotonic")),
        None => (ir::span_of(orderings), RELAXED.to_owned()),
    };
    changes.edits.push(edit);
    Some(())
}

/// A call of a hidden intrinsic becomes what it stands for.
fn restore(translation: Translation, text: &str, instruction: &[Token], changes: &mut Changes) -> Option<()> {
    let rest = callee(instruction)?;
    let name = rest[0].name();
    let suffix = name.strip_prefix(HIDDEN)?;
    let wrapping = WRAPPING_UPDATES.iter().find(|(_, own)| suffix.starts_with(own)).map(|(operation, _)| *operation);
    let operation = wrapping.or(suffix.starts_with("add.f").then_some("fadd"))?;
    let operands = ir::arguments(&rest[1..]);
    let [pointer, value] = operands[..] else { return None };
    let update = intrinsic_call(translation, text, operation, &operands, changes).unwrap_or_else(|| {
        format!(
            "atomicrmw {operation} {}, {} {RELAXED}",
            without_attributes(text, pointer),
            without_attributes(text, value)
        )
    });
    changes.edits.push((ir::span_of(ir::split_at_commas(instruction)[0]), update));
    Some(())
}

/// An argument's type, and the tokens after it.
fn split_type<'t, 'a>(argument: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    argument.split_at(if argument.get(1).is_some_and(|token| token.text == "addrspace") { 5 } else { 1 })
}

fn without_attributes(text: &str, argument: &[Token]) -> String {
    let (ty, rest) = split_type(argument);
    let is_expression = |token: &Token| matches!(token.text, "getelementptr" | "addrspacecast" | "inttoptr");
    let value = &rest[rest.iter().position(is_expression).unwrap_or(rest.len().saturating_sub(1))..];
    format!("{} {}", &text[ir::span_of(ty).range()], &text[ir::span_of(value).range()])
}

/// `None` unless the LLVM has an intrinsic for this update.
fn intrinsic_call(
    translation: Translation,
    text: &str,
    operation: &str,
    operands: &[&[Token]],
    changes: &mut Changes,
) -> Option<String> {
    let (_, suffix) = WRAPPING_UPDATES.iter().find(|(own, _)| *own == operation)?;
    let [pointer, value] = operands else { return None };
    if !translation.has_wrapping_intrinsics || value[0].text != "i32" {
        return None;
    }
    let (ty, _) = split_type(pointer);
    let name = format!("{OLD_INTRINSICS}{suffix}.p{}", ty.get(3).map_or("0", |space| space.text));
    let source = |tokens| &text[ir::span_of(tokens).range()];
    changes.added.insert(name.clone(), format!("declare i32 @{name}({}, i32)", source(ty)));
    Some(format!("call i32 @{name}({}, {})", source(pointer), source(value)))
}
