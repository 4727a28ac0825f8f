//! Finds and edits the items of IR text by its tokens alone. The text need not be valid, or even a whole module.

use std::borrow::Cow;

use super::{Kind, Lexer, Span, Token, lex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// A function that starts with `define`.
    Definition,
    /// A function that starts with `declare`.
    Declaration,
    /// A variable or an alias, which starts with `@name =`.
    Global,
    /// A named type, which starts with `%name = type`.
    Type,
    /// An attribute group, which starts with `attributes #0 =`.
    AttributeGroup,
    /// A metadata node, which starts with `!7 =` or `!name =`.
    Metadata,
    /// A `target` line, a comdat and the like, or text before the first item.
    Other,
}

/// One top-level part of a module.
#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub kind: ItemKind,
    /// The span from the item's first token to its last.
    pub span: Span,
    source: &'a str,
}

impl<'a> Item<'a> {
    pub fn text(&self) -> &'a str {
        &self.source[self.span.range()]
    }

    /// The item's tokens, whose spans count from the start of the whole text.
    pub fn tokens(&self) -> Lexer<'a> {
        Lexer::starting_at(&self.source[..self.span.end as usize], self.span.start as usize)
    }

    /// The name of the function, variable or alias.
    pub fn global_name(&self) -> Option<Cow<'a, str>> {
        let is_global = matches!(self.kind, ItemKind::Definition | ItemKind::Declaration | ItemKind::Global);
        self.tokens().take_while(|_| is_global).find(|token| token.kind == Kind::Global).map(|token| token.name())
    }
}

/// Splits a module into its top-level items.
pub fn items(text: &str) -> Vec<Item<'_>> {
    let (mut items, mut depth) = (Vec::<Item>::new(), 0);
    let mut tokens = lex(text).peekable();
    while let Some(token) = tokens.next() {
        let next = tokens.peek().map_or("", |next| next.text);
        let started = match (token.kind, token.text) {
            (Kind::Word, "define") => Some(ItemKind::Definition),
            (Kind::Word, "declare") => Some(ItemKind::Declaration),
            _ if depth > 0 => None,
            (Kind::Word, "attributes") => Some(ItemKind::AttributeGroup),
            (Kind::Word, "target") if next != "(" => Some(ItemKind::Other),
            (Kind::Word, "source_filename" | "module" | "uselistorder" | "uselistorder_bb") | (_, "^") => {
                Some(ItemKind::Other)
            }
            _ if next != "=" => None,
            (Kind::Global, _) => Some(ItemKind::Global),
            (Kind::Local, _) => Some(ItemKind::Type),
            (Kind::MetadataId | Kind::MetadataName, _) => Some(ItemKind::Metadata),
            (Kind::Comdat, _) => Some(ItemKind::Other),
            _ => None,
        };
        match (started, items.last_mut()) {
            (None, Some(item)) => item.span.end = token.span.end,
            (kind, _) => {
                items.push(Item { kind: kind.unwrap_or(ItemKind::Other), span: token.span, source: text });
                depth = 0;
            }
        }
        depth += token.nesting();
    }
    items
}

/// The names of the functions that a text defines, or of those that it declares.
pub fn function_names(text: &str, kind: ItemKind) -> Vec<Cow<'_, str>> {
    items(text).iter().filter(|item| item.kind == kind).filter_map(Item::global_name).collect()
}

/// Lists every mention of a global, in order. Comments and strings are not searched.
pub fn global_names(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    lex(text).filter(|token| token.kind == Kind::Global).map(|token| token.name())
}

/// Replaces each token for which `replacement` returns text, and keeps everything else as it was.
pub fn replace_tokens<'a>(text: &'a str, mut replacement: impl FnMut(Token<'a>) -> Option<String>) -> String {
    splice(text, lex(text).filter_map(|token| Some((token.span, replacement(token)?))))
}

/// Applies edits that are in order and do not overlap.
pub fn splice(text: &str, edits: impl IntoIterator<Item = (Span, String)>) -> String {
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in edits {
        edited.extend([&text[copied..span.start as usize], &replacement]);
        copied = span.end as usize;
    }
    edited + &text[copied..]
}

/// The line and the column of a byte offset, both counted from 1.
pub fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text.as_bytes()[..offset.min(text.len())];
    let mut lines = before.split(|byte| *byte == b'\n');
    (lines.clone().count(), lines.next_back().map_or(0, <[u8]>::len) + 1)
}

/// Groups tokens by line. LLVM prints each instruction on one line, except for the cases of a `switch`.
pub fn lines<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    tokens.chunk_by(|_, next| !next.starts_line)
}

/// Skips the `%name =` at the start of a line, if there is one.
pub fn after_result<'t, 'a>(line: &'t [Token<'a>]) -> &'t [Token<'a>] {
    if line.get(1).is_some_and(|second| second.text == "=") { &line[2..] } else { line }
}

/// The tokens from an opening bracket up to the one that closes it. Any other first token stands alone.
pub fn bracketed<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let last = tokens.iter().position(|token| {
        depth += token.nesting();
        depth <= 0
    });
    last.map_or(tokens, |last| &tokens[..=last])
}

/// Splits the tokens between a pair of brackets at their top-level commas.
pub fn arguments<'t, 'a>(from_bracket: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let whole = bracketed(from_bracket);
    split_at_commas(whole.get(1..whole.len().saturating_sub(1)).unwrap_or_default())
}

/// Splits tokens at the commas that are outside all brackets.
pub fn split_at_commas<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &Token| {
        depth += token.nesting();
        depth == 0 && token.text == ","
    };
    tokens.split(is_separator).filter(|part| !part.is_empty()).collect()
}

/// The span from the first token to the last.
pub fn span_of(tokens: &[Token]) -> Span {
    tokens.first().zip(tokens.last()).map_or(Span::default(), |(first, last)| first.span.to(last.span))
}

/// The function whose definition is still open at the end of that line, counted from 1.
pub fn function_at_line(text: &str, line: usize) -> Option<Cow<'_, str>> {
    let end = text.split_inclusive('\n').take(line).map(str::len).sum();
    let last = items(&text[..end]).pop().filter(|item| item.kind == ItemKind::Definition)?;
    let is_closed = last.tokens().last().is_some_and(|token| token.text == "}" && token.starts_line);
    if is_closed { None } else { last.global_name() }
}
