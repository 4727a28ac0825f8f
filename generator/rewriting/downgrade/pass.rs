//! One rule's walk over the text: what it may ask, and the edits that it gathers.

use super::Reader;
use crate::languages::ir::{self, Kind, Span, Token};
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap};

pub struct Pass<'p, 'a> {
    pub text: &'a str,
    pub tokens: &'a [Token<'a>],
    pub reader: &'p dyn Reader,
    /// Whether the reader accepts each sample.
    verdicts: &'p mut HashMap<String, bool>,
    constructs: &'p mut BTreeSet<String>,
    edits: Vec<(Span, String)>,
    /// Functions to add, by name.
    added: IndexMap<String, String>,
}

impl<'a> Pass<'_, 'a> {
    pub fn run(
        text: String,
        rule: fn(&mut Pass),
        reader: &dyn Reader,
        verdicts: &mut HashMap<String, bool>,
        constructs: &mut BTreeSet<String>,
    ) -> String {
        let tokens = Vec::from_iter(ir::lex(&text));
        let (edits, added) = Default::default();
        let mut pass = Pass { text: &text, tokens: &tokens, reader, verdicts, constructs, edits, added };
        rule(&mut pass);
        let Pass { mut edits, mut added, .. } = pass;
        if edits.is_empty() {
            return text;
        }
        for mentioned in tokens.iter().filter(|token| token.kind == Kind::Global) {
            added.shift_remove(&*mentioned.name());
        }
        edits.sort_by_key(|(span, _)| span.start);
        ir::splice(&text, edits) + &String::from_iter(added.values().map(|function| format!("\n{function}\n")))
    }

    /// Whether the older LLVM rejects a sample of a construct. If so the construct is noted as changed, and the rule
    /// must change it.
    pub fn lacks(&mut self, construct: &str, sample: &str) -> bool {
        if !self.verdicts.contains_key(sample) {
            self.verdicts.insert(sample.to_owned(), self.reader.accepts(sample));
        }
        let is_lacking = !self.verdicts[sample];
        if is_lacking {
            self.note(construct);
        }
        is_lacking
    }

    /// Whether the older LLVM rejects a sample instruction, which may use the pointer `%p`. See [`Self::lacks`].
    pub fn lacks_instruction(&mut self, construct: &str, instruction: &str) -> bool {
        self.lacks(construct, &format!("define void @sample(ptr %p) {{\n{instruction}\nret void\n}}"))
    }

    pub fn note(&mut self, construct: &str) {
        if !self.constructs.contains(construct) {
            self.constructs.insert(construct.to_owned());
        }
    }

    pub fn source(&self, tokens: &[Token]) -> &'a str {
        &self.text[ir::span_of(tokens).range()]
    }

    /// Replaces the tokens by other text. No two edits of one pass may overlap.
    pub fn replace(&mut self, tokens: &[Token], by: impl Into<String>) {
        self.replace_span(ir::span_of(tokens), by);
    }

    pub fn replace_span(&mut self, span: Span, by: impl Into<String>) {
        self.edits.push((span, by.into()));
    }

    /// Adds a declaration or a definition, unless the module has that name.
    pub fn add(&mut self, name: &str, function: String) {
        self.added.insert(name.to_owned(), function);
    }

    /// Iterates over the keywords, each with all the tokens from it on.
    pub fn keywords(&self) -> impl Iterator<Item = (&'a str, &'a [Token<'a>])> + use<'a> {
        let tokens = self.tokens;
        let words = tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word);
        words.map(move |(index, token)| (token.text, &tokens[index..]))
    }
}

/// Returns the first token together with the parenthesised arguments that follow it.
pub fn with_arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let has_arguments = tokens.get(1).is_some_and(|next| next.text == "(" && next.span.start == tokens[0].span.end);
    &tokens[..1 + if has_arguments { ir::bracketed(&tokens[1..]).len() } else { 0 }]
}
