//! Downgrades byte types. Older LLVMs hold raw memory in integers, and convert between those and pointers with casts of
//! their own.

use super::pass::Pass;
use crate::languages::ir::{self, Kind, Token};

fn byte_width(token: &Token) -> Option<u64> {
    if token.kind == Kind::Word { token.text.strip_prefix('b')?.parse().ok() } else { None }
}

fn lacks_bytes(pass: &mut Pass) -> bool {
    pass.tokens.iter().any(|token| byte_width(token).is_some()) && pass.lacks("byte types", "@sample = global b8 0")
}

/// Reads the type that the tokens start with, and returns its number of lanes, if it is a vector, and its element's
/// first token.
fn shape<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(Option<u64>, &'t Token<'a>)> {
    match tokens {
        [Token { text: "<", .. }, lanes, _, element, ..] => Some((Some(lanes.text.parse().ok()?), element)),
        _ => Some((None, tokens.first()?)),
    }
}

/// Returns the integer type that has as many lanes as `pointers` and the total size of `bytes`.
fn integers_between(bytes: &[Token], pointers: &[Token]) -> Option<String> {
    let ((byte_lanes, byte), (lanes, pointer)) = (shape(bytes)?, shape(pointers)?);
    let bits = byte_width(byte)? * byte_lanes.unwrap_or(1) / lanes.unwrap_or(1);
    (pointer.text == "ptr").then(|| lanes.map_or(format!("i{bits}"), |lanes| format!("<{lanes} x i{bits}>")))
}

/// Splits each `bitcast` between bytes and pointers into two casts, since it may also regroup the lanes.
pub fn split_pointer_casts(pass: &mut Pass) {
    if !lacks_bytes(pass) {
        return;
    }
    for line in ir::lines(pass.tokens) {
        for index in (0..line.len()).filter(|index| line[*index].text == "bitcast") {
            split_cast(pass, line, index);
        }
    }
}

fn split_cast(pass: &mut Pass, line: &[Token], index: usize) -> Option<()> {
    let is_constant = line.get(index + 1)?.text == "(";
    let (head, operand) = line.split_at(index + 1 + usize::from(is_constant));
    let mut depth = 0;
    let to = operand.iter().position(|token| {
        depth += token.nesting();
        depth == 0 && token.text == "to"
    })?;
    let (keyword, target) = (&operand[to..=to], &operand[to + 1..]);
    let (first, between, second) = match integers_between(operand, target) {
        Some(between) => ("bitcast", between, "inttoptr"),
        None => ("ptrtoint", integers_between(target, operand)?, "bitcast"),
    };
    if is_constant {
        pass.replace(&head[index..], format!("{second} ({between} {first} ("));
        pass.replace(keyword, format!("to {between}) to"));
    } else {
        let (result, step) = (line[0].text, format!("%ptxshim.bytes.{}", line[0].span.start));
        pass.replace(head, format!("{step} = {first}"));
        pass.replace(keyword, format!("to {between}\n  {result} = {second} {between} {step} to"));
    }
    Some(())
}

pub fn respell_types(pass: &mut Pass) {
    if lacks_bytes(pass) {
        for token in pass.tokens.chunks(1) {
            byte_width(&token[0]).into_iter().for_each(|width| pass.replace(token, format!("i{width}")));
        }
    }
}
