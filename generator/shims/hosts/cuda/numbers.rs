//! Makes one `asm` statement serve all of a shim's immediates, where they only change numbers in its text.
//!
//! A compiler parses each branch of an `if constexpr`, and a product with 128 registers would have four long ones.

use super::code::Names;
use super::signature;
use crate::languages::ir::{Instruction, Op};
use crate::shims::emit::cases;
use crate::shims::spec::{Body, Immediate, Param, Variant};
use itertools::Itertools;

/// The text of inline PTX in which the numbers that vary are further operands.
pub struct Shared {
    pub code: String,
    /// The constant expression for each of those operands.
    pub numbers: Vec<String>,
}

/// The body's inline PTX in order, each with its text and its count of results and operands.
pub fn statements(body: &Body) -> impl Iterator<Item = (&Instruction, &str, usize)> {
    body.code().instructions().filter_map(|instruction| {
        let Op::Call(call) = &instruction.op else { return None };
        let asm = call.asm()?;
        let operands = asm.constraints.split(',').filter(|part| !part.is_empty() && !part.starts_with('~')).count();
        Some((instruction, &*asm.template, operands))
    })
}

/// Finds a text that all of the bodies can share for each of their [`statements`], where there is one.
pub fn share(variant: &Variant, bodies: &[Body], names: &Names) -> Vec<Option<Shared>> {
    let all = bodies.iter().map(|body| statements(body).collect_vec()).collect_vec();
    let Ok(count) = all.iter().map(Vec::len).all_equal_value() else { return Vec::new() };
    let at = |position: usize| {
        let operands = all.iter().map(|body| body[position].2).all_equal_value().ok()?;
        let texts = all.iter().map(|body| words(body[position].1)).collect_vec();
        let length = texts.iter().map(Vec::len).all_equal_value().ok()?;
        let mut shared = Shared { code: String::new(), numbers: Vec::new() };
        for index in 0..length {
            if let Ok(word) = texts.iter().map(|text| text[index]).all_equal_value() {
                shared.code += word;
                continue;
            }
            let values: Vec<i32> = texts.iter().map(|text| decimal(text[index])).collect::<Option<_>>()?;
            shared.code += &format!("${}", operands + shared.numbers.len());
            shared.numbers.push(expression(variant, &values, names)?);
        }
        (!shared.numbers.is_empty()).then_some(shared)
    };
    (0..count).map(at).collect()
}

/// Splits PTX so that each number is a word by itself, even in a modifier such as `e4m3`. An operand keeps its `$`.
fn words(code: &str) -> Vec<&str> {
    let is_joined = |a: &u8, b: &u8| match b {
        b'0'..=b'9' => a.is_ascii_digit() || b"$-".contains(a),
        _ => !a.is_ascii_digit() && !b"$-".contains(b),
    };
    let mut rest = code;
    let take = |chunk: &[u8]| {
        let word;
        (word, rest) = rest.split_at(chunk.len());
        word
    };
    code.as_bytes().chunk_by(is_joined).map(take).collect()
}

/// Reads a number that a compiler prints in the same way. PTX takes a leading zero for octal.
fn decimal(word: &str) -> Option<i32> {
    word.parse().ok().filter(|number: &i32| number.to_string() == word)
}

/// Writes the number that each combination has in terms of the immediates.
fn expression(variant: &Variant, values: &[i32], names: &Names) -> Option<String> {
    let cases = cases::distinct(variant, values);
    let tested = &cases[0].0;
    let is_own_value = |(key, value): &cases::Case<i32>| i64::from(key[0].2) == i64::from(**value);
    let ((_, last), earlier) = cases.split_last()?;
    let arm = |(key, value): &cases::Case<i32>| {
        format!("{} ? {value} : ", key.iter().map(|(param, rule, value)| is(names, param, rule, *value)).join(" && "))
    };
    Some(match tested[..] {
        [(param, rule, _)] if !rule.saturate && rule.choices.is_empty() && cases.iter().all(is_own_value) => {
            names.given(&param.name).to_owned()
        }
        _ => format!("{}{last}", earlier.iter().map(arm).join("")),
    })
}

/// Writes the C++ condition that an immediate has this value. A saturating one also matches above its maximum.
pub fn is(names: &Names, param: &Param, rule: &Immediate, value: u32) -> String {
    let relation = if rule.saturate && value == rule.max { ">=" } else { "==" };
    format!("{} {relation} {}", names.given(&param.name), signature::immediate(param, value))
}
