//! Target-independent intrinsics that have another name or type in an older LLVM, or that only give a hint.
//!
//! Those that compute something are expanded by the repair `missing-math`, and NVVM's are back-ported.

use super::pass::Pass;
use crate::languages::ir::{self, Kind, Token};
use std::collections::HashMap;

/// The prefixes of renamed intrinsics, each with its older form.
const RENAMED: [(&str, &str); 9] = [
    ("llvm.stacksave.p0", "llvm.stacksave"),
    ("llvm.stackrestore.p0", "llvm.stackrestore"),
    ("llvm.va_start.p0", "llvm.va_start"),
    ("llvm.va_end.p0", "llvm.va_end"),
    ("llvm.va_copy.p0", "llvm.va_copy"),
    ("llvm.stepvector.", "llvm.experimental.stepvector."),
    ("llvm.vector.reverse.", "llvm.experimental.vector.reverse."),
    ("llvm.vector.interleave2.", "llvm.experimental.vector.interleave2."),
    ("llvm.vector.deinterleave2.", "llvm.experimental.vector.deinterleave2."),
];

/// This intrinsic only keeps a value alive for a debugger, so its calls may be dropped.
const FAKE_USE: &str = "llvm.fake.use";

/// The prefix of the intrinsics that ask whether a run-time check is wanted. Either answer is right.
const ALLOW_CHECK: &str = "llvm.allow.";

fn older_name(name: &str) -> Option<String> {
    RENAMED.iter().find_map(|(new, old)| Some(format!("{old}{}", name.strip_prefix(new)?)))
}

/// Whether an intrinsic can be downgraded. An LLVM that lacks it still parses its calls, so no error shows that a
/// downgrade is needed.
pub fn has_older_spelling(name: &str) -> bool {
    name == FAKE_USE || name.starts_with(ALLOW_CHECK) || older_name(name).is_some()
}

/// Returns the tokens of a declaration or a call from the function's name on.
fn function<'t, 'a>(line: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let rest = &line[line.iter().position(|token| token.kind == Kind::Global)?..];
    (rest.get(1)?.text == "(").then_some(rest)
}

pub fn respell(pass: &mut Pass) {
    let mut unknown = HashMap::new();
    for line in ir::lines(pass.tokens).filter(|line| line[0].text == "declare") {
        let Some(name) = function(line).map(|rest| rest[0].name()).filter(|it| has_older_spelling(it)) else {
            continue;
        };
        if !pass.reader.knows(pass.source(line), &name) {
            pass.note(ir::without_types(&name));
            unknown.insert(name.to_string(), older_name(&name));
        }
    }
    for line in ir::lines(pass.tokens) {
        let Some(rest) = function(line) else { continue };
        match unknown.get(&*rest[0].name()) {
            Some(Some(older)) => pass.replace(&rest[..1], format!("@{older}")),
            Some(None) if line[0].kind == Kind::Local => pass.replace(ir::after_result(line), "freeze i1 true"),
            Some(None) => pass.replace(line, ""),
            None if line.iter().any(|token| token.text == r#""separate_storage""#) => drop_assumption(pass, line),
            None => {}
        }
    }
}

fn drop_assumption(pass: &mut Pass, line: &[Token]) {
    let sample = r#"declare void @llvm.assume(i1)
        define void @sample(ptr %p) {
          call void @llvm.assume(i1 true) [ "separate_storage"(ptr %p, ptr null) ]
          ret void
        }"#;
    if function(line).is_some_and(|rest| rest[0].text == "@llvm.assume") && pass.lacks("separate_storage", sample) {
        pass.replace(line, "");
    }
}

const MASKED_SAMPLE: &str = "declare <1 x i8> @llvm.masked.load.v1i8.p0(ptr, <1 x i1>, <1 x i8>)
    define <1 x i8> @sample(ptr %p, <1 x i1> %mask) {
      %loaded = call <1 x i8> @llvm.masked.load.v1i8.p0(ptr align 1 %p, <1 x i1> %mask, <1 x i8> undef)
      ret <1 x i8> %loaded
    }";

/// Moves the alignment of each masked access from the pointer's attribute back to an operand after the pointer.
pub fn restore_alignments(pass: &mut Pass) {
    for line in ir::lines(pass.tokens) {
        let Some(rest) = function(line) else { continue };
        let position = match ir::without_types(&rest[0].name()) {
            "llvm.masked.load" | "llvm.masked.gather" => 0,
            "llvm.masked.store" | "llvm.masked.scatter" => 1,
            _ => continue,
        };
        let arguments = ir::arguments(&rest[1..]);
        if arguments.len() == 3 && pass.lacks("masked accesses", MASKED_SAMPLE) {
            let pointer = arguments[position];
            let stated = pointer.windows(2).find(|pair| pair[0].text == "align").map_or("1", |pair| pair[1].text);
            let operand = if line[0].text == "declare" { "" } else { stated };
            pass.replace(pointer, format!("{}, i32 {operand}", pass.source(pointer)));
        }
    }
}
