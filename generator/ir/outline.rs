//! What can be learnt from a text's tokens alone. It need not be valid, or even a whole module.

use std::borrow::Cow;

use super::{Kind, Lexer, Span, Token, lex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `define`
    Definition,
    /// `declare`
    Declaration,
    /// `@name =`: a variable or an alias.
    Global,
    /// `%name = type`
    Type,
    /// `attributes #0 =`
    AttributeGroup,
    /// `!7 =` or `!name =`
    Metadata,
    /// A `target` line, a comdat and the like, or text before the first item.
    Other,
}

/// One top-level part of a module.
#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub kind: ItemKind,
    /// From its first token to its last.
    pub span: Span,
    source: &'a str,
}

impl<'a> Item<'a> {
    pub fn text(&self) -> &'a str {
        &self.source[self.span.range()]
    }

    /// Their spans count from the start of the whole text.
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

/// Every mention of a global, in order. Comments and strings mention none.
pub fn global_names(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    lex(text).filter(|token| token.kind == Kind::Global).map(|token| token.name())
}

/// The text with each token for which `replacement` has a value replaced, and all else as it was.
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

/// The line and the column of a byte offset, both from 1.
pub fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text.as_bytes()[..offset.min(text.len())];
    let mut lines = before.split(|byte| *byte == b'\n');
    (lines.clone().count(), lines.next_back().map_or(0, <[u8]>::len) + 1)
}
