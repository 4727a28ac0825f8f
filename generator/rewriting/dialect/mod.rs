//! Restates a front end's IR so that it means the same to LLVM. It only edits the text that an LLVM printed, and calls
//! no LLVM.
//!
//! A [`Restatement`] applies to one module before it is linked, and depends on its dialect. A [`Translation`] applies
//! to the linked program, and depends on the LLVM that compiles it.

mod atomics;
mod modes;
mod provenance;
mod upgrades;

pub use atomics::{WRAPPING_UPDATES, hide_relaxed, hide_scoped, is_scoped_intrinsic};
pub use provenance::{Author, Provenance, Unit};
pub use upgrades::{ABSOLUTE_VALUES, RETYPED_TO_BFLOAT};

use crate::base::finding::Place;
use crate::languages::Sm;
use crate::languages::ir::{self, Span, Token};
use crate::shims::spec::Dialect;
use indexmap::IndexMap;

/// The edits of a module, and the functions to add to it by name.
#[derive(Default)]
struct Changes {
    edits: Vec<(Span, String)>,
    added: IndexMap<String, String>,
}

/// The first target on which libNVVM gives system scope to an update that states none, as LLVM does.
const FIRST_SM_WITH_NVVM_SCOPES: u16 = 100;

/// The ways in which a front end departs from the LangRef. The default value has none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Restatement {
    /// The ordering that marks an update without a scope as one of CUDA's relaxed atomics, such as `atomicAdd`.
    relaxed_ordering: Option<&'static str>,
    /// Whether every atomic addition is PTX's, which flushes subnormals.
    flushes: bool,
    contracts_arithmetic: bool,
}

impl Restatement {
    pub fn of(dialect: Dialect, author: Author, sm: Sm) -> Self {
        let relaxed_ordering = match dialect {
            Dialect::Cuda => Some("seq_cst"),
            Dialect::Nvvm if sm.number < FIRST_SM_WITH_NVVM_SCOPES => Some("monotonic"),
            _ => None,
        };
        let flushes = dialect == Dialect::Nvvm || author == Author::Julia;
        Self { relaxed_ordering, flushes, contracts_arithmetic: matches!(dialect, Dialect::Nvvm | Dialect::Triton) }
    }

    /// Returns a module's text with the LangRef's meaning. This also undoes [`hide_scoped`].
    pub fn apply(self, text: &str) -> String {
        edit_lines(text, |line, changes| {
            let instruction = ir::after_result(line);
            if atomics::relax(self.relaxed_ordering.as_slice(), text, instruction, changes).is_some() || self.flushes {
                atomics::allow_flushing(instruction, changes);
            }
            atomics::reveal_scoped(text, line, changes);
            if self.contracts_arithmetic {
                changes.edits.extend(contraction(instruction));
            }
        })
    }
}

/// Makes atomic updates relaxed and device-wide, as CUDA's are, in each function whose name contains `mark`.
pub fn relax_marked(text: &str, mark: &str) -> String {
    let mut is_marked = false;
    edit_lines(text, |line, changes| {
        if line[0].text == "define" {
            is_marked = line.iter().any(|token| token.kind == ir::Kind::Global && token.text.contains(mark));
        } else if is_marked {
            atomics::relax(&["seq_cst", "monotonic"], text, ir::after_result(line), changes);
            atomics::allow_flushing(line, changes);
        }
    })
}

/// Takes the flags that configure libdevice off the module's list of flags.
pub fn without_libdevice_flags(text: &str) -> String {
    let tokens = Vec::from_iter(ir::lex(text));
    let is_setting = |token: &Token| token.text.starts_with("\"nvvm-reflect-");
    let settings = ir::lines(&tokens).filter(|line| line.iter().any(is_setting));
    let settings = Vec::from_iter(settings.map(|line| line[0].text));
    let edit = |list: &[Token]| {
        let nodes = list.iter().filter(|node| node.kind == ir::Kind::MetadataId && !settings.contains(&node.text));
        (ir::span_of(&list[2..]), format!("!{{{}}}", itertools::join(nodes.map(|node| node.text), ", ")))
    };
    ir::splice(text, ir::lines(&tokens).find(|line| line[0].text == "!llvm.module.flags").map(edit))
}

/// Replaces the calls that [`is_translated`] names, for one LLVM.
#[derive(Clone, Copy)]
pub struct Translation {
    /// Whether the LLVM has the [`WRAPPING_UPDATES`] as intrinsics, which are then its only way to `atom.inc`.
    pub has_wrapping_intrinsics: bool,
}

/// Whether a module that declares this function needs a translation, whatever its dialect.
pub fn is_translated(function: &str) -> bool {
    atomics::is_hidden(function) || modes::is_intrinsic(function) || upgrades::is_shielded(function)
}

/// A call of one of NVVM IR's own intrinsics, which no LLVM has.
pub struct ForeignCall {
    pub place: Place,
    pub name: String,
    /// The reason why the call is invalid in NVVM IR too, if it is.
    pub fault: Option<String>,
}

pub fn foreign_calls(text: &str) -> Vec<ForeignCall> {
    modes::calls(text)
}

impl Translation {
    pub fn apply(self, text: &str) -> String {
        edit_lines(text, |line, changes| {
            atomics::restore(self, text, ir::after_result(line), changes);
            modes::translate(line, changes);
            upgrades::translate(line, changes);
        })
    }
}

fn edit_lines(text: &str, mut edit: impl FnMut(&[Token], &mut Changes)) -> String {
    let (tokens, mut changes) = (Vec::from_iter(ir::lex(text)), Changes::default());
    ir::lines(&tokens).for_each(|line| edit(line, &mut changes));
    let mentioned: std::collections::HashSet<_> = ir::global_names(text).collect();
    let added = changes.added.iter().filter(|(name, _)| !mentioned.contains(name.as_str()));
    changes.edits.sort_by_key(|(span, _)| span.start);
    ir::splice(text, changes.edits) + &String::from_iter(added.map(|(_, function)| format!("\n{function}\n")))
}

/// Returns the edit that adds `contract` to a float addition or multiplication. The parser allows a flag to be
/// repeated.
fn contraction(instruction: &[Token]) -> Option<(Span, String)> {
    let opcode = instruction.first().filter(|opcode| matches!(opcode.text, "fadd" | "fsub" | "fmul"))?;
    Some((opcode.span, format!("{} contract", opcode.text)))
}

/// Returns the tokens of a call from its callee on.
fn callee<'t, 'a>(line: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let rest = &line[line.iter().position(|token| token.kind == ir::Kind::Global)?..];
    (rest.get(1)?.text == "(" && line.iter().any(|token| token.text == "call")).then_some(rest)
}
