//! Atomic updates that are relaxed and device-wide, as PTX's plain `atom` is, whatever their IR says.

use super::{Changes, Translation, callee};
use crate::languages::ir::{self, Kind, Span, Token, bitcode};
use std::borrow::Cow;

const RELAXED: &str = r#"syncscope("device") monotonic"#;

/// The attachment that lets a `float` addition flush subnormals, as `atom.add.f32` does.
const MAY_FLUSH: &str = "!atomic.ignore.denormal.mode";

/// The prefix of the old atomic intrinsics. They are relaxed, but a parser that no longer has them upgrades them to
/// `seq_cst` updates.
const OLD_INTRINSICS: &str = "llvm.nvvm.atomic.load.";

/// The prefix that hides [`OLD_INTRINSICS`] from a parser. It has the same length, since the names in bitcode must keep
/// their offsets.
const HIDDEN_OLD_INTRINSICS: &str = "ptxshim.relaxed.atoms.";

/// The `atomicrmw` operations that used to be intrinsics, each with that intrinsic's suffix.
pub const WRAPPING_UPDATES: [(&str, &str); 2] = [("uinc_wrap", "inc.32"), ("udec_wrap", "dec.32")];

/// The prefix of all atomic intrinsics, and a prefix of the same length that hides them from a parser.
const ALL_INTRINSICS: (&str, &str) = ("llvm.nvvm.atomic.", "ptxshim.unparsed.");

/// Renames the old intrinsics in text or bitcode, before a parser sees them.
pub fn hide_relaxed(source: &[u8]) -> Cow<'_, [u8]> {
    super::upgrades::shield(rename(source, OLD_INTRINSICS, HIDDEN_OLD_INTRINSICS))
}

/// Renames the atomic intrinsics that state a scope, until [`reveal_scoped`] undoes that.
///
/// A parser that no longer has them writes plain updates, which do not show that they may flush subnormals, or that
/// NVVM IR's default scope does not apply.
pub fn hide_scoped(source: &[u8]) -> Cow<'_, [u8]> {
    rename(source, ALL_INTRINSICS.0, ALL_INTRINSICS.1)
}

pub fn is_scoped_intrinsic(function: &str) -> bool {
    function.starts_with(ALL_INTRINSICS.0) && function.contains(".gen.")
}

/// Turns a hidden float addition into the `atomicrmw` that it stands for. Other hidden intrinsics get their names back,
/// for the parser to upgrade.
pub fn reveal_scoped(text: &str, line: &[Token], changes: &mut Changes) {
    let ((intrinsic, hidden), instruction) = (ALL_INTRINSICS, ir::after_result(line));
    if let Some(rest) = callee(instruction)
        && let Some(suffix) = rest[0].name().strip_prefix(&format!("{hidden}add.gen.f."))
        && let [pointer, value] = ir::arguments(&rest[1..])[..]
    {
        let ordering = if suffix.starts_with("cta") { r#"syncscope("block") monotonic"# } else { "monotonic" };
        let update = update(text, "fadd", [pointer, value], ordering);
        return changes.edits.push((ir::span_of(ir::split_at_commas(instruction)[0]), update));
    }
    for token in line.iter().filter(|token| token.kind == Kind::Global && token.name().starts_with(hidden)) {
        changes.edits.push((token.span, token.text.replacen(hidden, intrinsic, 1)));
    }
}

pub(super) fn rename<'s>(source: &'s [u8], old: &str, new: &str) -> Cow<'s, [u8]> {
    let starts: Vec<usize> = match bitcode::string_table(source) {
        Some(table) => table.filter(|start| source[*start..].starts_with(old.as_bytes())).collect(),
        None => {
            let text = std::str::from_utf8(source).ok().filter(|text| text.contains(old));
            let names = ir::lex(text.unwrap_or_default()).filter(|token| token.kind == Kind::Global);
            let matching = names.filter(|token| token.name().starts_with(old));
            matching.filter_map(|token| Some(token.span.start as usize + token.text.find(old)?)).collect()
        }
    };
    let mut source = Cow::Borrowed(source);
    for start in starts {
        source.to_mut()[start..][..new.len()].copy_from_slice(new.as_bytes());
    }
    source
}

pub fn is_hidden(function: &str) -> bool {
    function.starts_with(HIDDEN_OLD_INTRINSICS)
}

fn is_ordering(token: &Token) -> bool {
    token.text == "syncscope" || token.text.parse::<ir::Ordering>().is_ok()
}

/// Makes an atomic update relaxed and device-wide if it has no scope and one of the orderings in `written`.
pub fn relax(written: &[&str], text: &str, instruction: &[Token], changes: &mut Changes) -> Option<()> {
    if !matches!(instruction.first()?.text, "atomicrmw" | "cmpxchg") {
        return None;
    }
    let (first, last) = (instruction.iter().position(is_ordering)?, instruction.iter().rposition(is_ordering)?);
    let orderings = &instruction[first..=last];
    if !orderings.iter().all(|ordering| written.contains(&ordering.text)) {
        return None;
    }
    let operands = ir::split_at_commas(&instruction[2..first]);
    // The alignment follows the ordering.
    let whole = ir::span_of(instruction.get(..last + 4)?);
    let edit = match intrinsic_call(HIDDEN_OLD_INTRINSICS, text, instruction[1].text, &operands, changes) {
        Some(call) => (whole, call),
        None if instruction[0].text == "cmpxchg" => (ir::span_of(orderings), format!("{RELAXED} monotonic")),
        None => (ir::span_of(orderings), RELAXED.to_owned()),
    };
    changes.edits.push(edit);
    Some(())
}

/// Lets an instruction flush subnormals if it is an atomic addition of `float`s.
pub fn allow_flushing(instruction: &[Token], changes: &mut Changes) {
    let has = |word| instruction.iter().any(|token| token.text == word);
    if has("atomicrmw") && has("fadd") && has("float") && !has(MAY_FLUSH) {
        let end = ir::span_of(instruction).end;
        changes.edits.push((Span { start: end, end }, format!(", {MAY_FLUSH} !{{}}")));
    }
}

/// Writes the `atomicrmw` that a call of an atomic intrinsic with these operands stands for.
fn update(text: &str, operation: &str, operands: [&[Token]; 2], ordering: &str) -> String {
    let [pointer, value] = operands.map(|operand| without_attributes(text, operand));
    let mark = if value.starts_with("float ") { format!(", {MAY_FLUSH} !{{}}") } else { String::new() };
    format!("atomicrmw {operation} {pointer}, {value} {ordering}{mark}")
}

/// Replaces a call of a hidden atomic intrinsic by the update that it stands for.
pub fn restore(translation: Translation, text: &str, instruction: &[Token], changes: &mut Changes) -> Option<()> {
    let rest = callee(instruction)?;
    let name = rest[0].name();
    let suffix = name.strip_prefix(HIDDEN_OLD_INTRINSICS)?;
    let wrapping = WRAPPING_UPDATES.iter().find(|(_, own)| suffix.starts_with(own)).map(|(operation, _)| *operation);
    let operation = wrapping.or(suffix.starts_with("add.f").then_some("fadd"))?;
    let operands = ir::arguments(&rest[1..]);
    let [pointer, value] = operands[..] else { return None };
    let call = translation
        .has_wrapping_intrinsics
        .then(|| intrinsic_call(OLD_INTRINSICS, text, operation, &operands, changes));
    let update = call.flatten().unwrap_or_else(|| update(text, operation, [pointer, value], RELAXED));
    changes.edits.push((ir::span_of(ir::split_at_commas(instruction)[0]), update));
    Some(())
}

/// Splits an argument into its type and the tokens after that.
fn split_type<'t, 'a>(argument: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    argument.split_at(if argument.get(1).is_some_and(|token| token.text == "addrspace") { 5 } else { 1 })
}

fn without_attributes(text: &str, argument: &[Token]) -> String {
    let (ty, rest) = split_type(argument);
    let is_expression = |token: &Token| matches!(token.text, "getelementptr" | "addrspacecast" | "inttoptr");
    let value = &rest[rest.iter().position(is_expression).unwrap_or(rest.len().saturating_sub(1))..];
    format!("{} {}", &text[ir::span_of(ty).range()], &text[ir::span_of(value).range()])
}

/// Writes an update as a call of the intrinsic whose name starts with `prefix`, or returns `None` if there was no such
/// intrinsic.
fn intrinsic_call(
    prefix: &str,
    text: &str,
    operation: &str,
    operands: &[&[Token]],
    changes: &mut Changes,
) -> Option<String> {
    let (_, suffix) = WRAPPING_UPDATES.iter().find(|(own, _)| *own == operation)?;
    let [pointer, value] = operands else { return None };
    if value[0].text != "i32" {
        return None;
    }
    let (ty, _) = split_type(pointer);
    let name = format!("{prefix}{suffix}.p{}", ty.get(3).map_or("0", |space| space.text));
    let source = |tokens| &text[ir::span_of(tokens).range()];
    changes.added.insert(name.clone(), format!("declare i32 @{name}({}, i32)", source(ty)));
    Some(format!("call i32 @{name}({}, {})", source(pointer), source(value)))
}
