//! Restates a front end's IR so that it means the same to LLVM. Pure: it edits the text that an LLVM printed.

mod atomics;
mod modes;
mod provenance;

pub use atomics::{WRAPPING_UPDATES, hide_relaxed};
pub use provenance::{Provenance, Unit};

use crate::finding::Place;
use crate::ir::{self, Span, Token};
use crate::spec::Dialect;
use indexmap::IndexMap;

/// The edits of a module, and the functions to add to it by name.
#[derive(Default)]
struct Changes {
    edits: Vec<(Span, String)>,
    added: IndexMap<String, String>,
}

/// How one module is restated for one LLVM.
#[derive(Clone, Copy)]
pub struct Translation {
    pub dialect: Dialect,
    /// Whether that LLVM has the [`WRAPPING_UPDATES`] as intrinsics, which are then its only way to `atom.inc`.
    pub has_wrapping_intrinsics: bool,
}

/// Whether a module that declares this function needs a translation, whatever its dialect.
pub fn is_translated(function: &str) -> bool {
    atomics::is_hidden(function) || modes::is_intrinsic(function)
}

/// A call of one of NVVM IR's own intrinsics, which no LLVM has.
pub struct ForeignCall {
    pub place: Place,
    pub name: String,
    /// Why it means nothing in NVVM IR either.
    pub fault: Option<String>,
}

pub fn foreign_calls(text: &str) -> Vec<ForeignCall> {
    modes::calls(text)
}

impl Translation {
    pub fn apply(self, text: &str) -> String {
        let (tokens, mut changes) = (Vec::from_iter(ir::lex(text)), Changes::default());
        for line in ir::lines(&tokens) {
            atomics::translate(self, text, line, &mut changes);
            modes::translate(line, &mut changes);
            if self.dialect == Dialect::Nvvm {
                changes.edits.extend(contraction(ir::after_result(line)));
            }
        }
        let mentioned: std::collections::HashSet<_> = ir::global_names(text).collect();
        let added = changes.added.iter().filter(|(name, _)| !mentioned.contains(name.as_str()));
        changes.edits.sort_by_key(|(span, _)| span.start);
        ir::splice(text, changes.edits) + &String::from_iter(added.map(|(_, function)| format!("\n{function}\n")))
    }
}

/// A flag may be repeated.
fn contraction(instruction: &[Token]) -> Option<(Span, String)> {
    let opcode = instruction.first().filter(|opcode| matches!(opcode.text, "fadd" | "fsub" | "fmul"))?;
    Some((opcode.span, format!("{} contract", opcode.text)))
}

/// The function that a line calls, with all the tokens from it on.
fn callee<'t, 'a>(line: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let rest = &line[line.iter().position(|token| token.kind == ir::Kind::Global)?..];
    (rest.get(1)?.text == "(" && line.iter().any(|token| token.text == "call")).then_some(rest)
}
