//! Drops newer flags of instructions and constant expressions. A flag only allows more results, so dropping one is
//! always right.

use super::pass::{Pass, with_arguments};
use crate::languages::ir::{self, Token};

const FLAGS: [&str; 9] = ["nuw", "nsw", "nusw", "inbounds", "inrange", "disjoint", "nneg", "samesign", "nonnull"];

const FAST_MATH_FLAGS: [&str; 8] = ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];

/// Returns the operands for a sample instruction, if the opcode has gained a flag since LLVM 15.
fn sample_operands(opcode: &str, line: &[Token]) -> Option<&'static str> {
    let has_struct = || line.iter().any(|token| token.text == "{");
    Some(match opcode {
        "or" => "i8 0, 0",
        "zext" => "i8 0 to i16",
        "trunc" => "i16 0 to i8",
        "uitofp" | "sitofp" => "i8 0 to float",
        "fpext" => "float 0.0 to double",
        "fptrunc" => "double 0.0 to float",
        "icmp" => "eq i8 0, 0",
        "getelementptr" => "i8, ptr %p, i64 1",
        "addrspacecast" => "ptr %p to ptr addrspace(1)",
        "call" | "phi" | "select" if has_struct() => "i1 true, { float, float } undef, { float, float } undef",
        _ => return None,
    })
}

pub fn drop_hints(pass: &mut Pass) {
    for line in ir::lines(pass.tokens) {
        for (index, token) in line.iter().enumerate() {
            let Some(operands) = sample_operands(token.text, line) else { continue };
            // These three gained fast-math flags on structs together.
            let is_on_struct = matches!(token.text, "call" | "phi" | "select");
            let is_flag = |word| FAST_MATH_FLAGS.contains(&word) || (!is_on_struct && FLAGS.contains(&word));
            let mut rest = &line[index + 1..];
            while rest.first().is_some_and(|next| is_flag(next.text)) {
                let flag;
                (flag, rest) = rest.split_at(with_arguments(rest).len());
                let (opcode, name) = (token.text, flag[0].text);
                let instruction = match name {
                    "inrange" => "store ptr getelementptr inrange(0, 1) (i8, ptr null, i64 1), ptr %p".to_owned(),
                    _ => format!("{} {name} {operands}", if is_on_struct { "select" } else { opcode }),
                };
                if pass.lacks_instruction(&format!("{opcode} {name}"), &instruction) {
                    pass.replace(flag, "");
                }
            }
        }
    }
}
