//! A recursive-descent parser. It resolves names and gives each instruction its type; the verifier does the rest.

mod attribute;
mod body;
mod instruction;
mod metadata;
mod module;
mod statement;
mod types;
mod value;

use std::collections::HashMap;
use std::str::FromStr;

use super::{Attributes, IrError, Kind, Lexer, Span, Token, lex};

type Result<T> = std::result::Result<T, IrError>;

/// The deepest nesting of types, constants and metadata. It bounds the stack of the parser and of all that walks its
/// output.
const NESTING_LIMIT: usize = 64;

/// Reads pieces of IR from a text, one after another.
pub struct Parser<'a> {
    source: &'a str,
    lexer: Lexer<'a>,
    token: Token<'a>,
    /// The span of the last token that was consumed.
    previous: Span,
    depth: usize,
    named_types: types::NamedTypes<'a>,
    groups: HashMap<&'a str, Attributes>,
    /// The names of the body that is being parsed, if any.
    scope: Option<body::Scope<'a>>,
    /// Whether byte types such as `b8` are accepted, as integers. A shim must also suit the LLVMs that lack them.
    reads_byte_types: bool,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut lexer = lex(source);
        Self {
            source,
            token: lexer.token(),
            lexer,
            previous: Span::default(),
            depth: 0,
            named_types: types::NamedTypes::default(),
            groups: HashMap::new(),
            scope: None,
            reads_byte_types: false,
        }
    }

    /// Continues with other tokens of the same source.
    fn switch_to(&mut self, lexer: Lexer<'a>) {
        self.lexer = lexer;
        self.token = self.lexer.token();
    }

    pub fn peek(&self) -> Token<'a> {
        self.token
    }

    fn peek_second(&self) -> Token<'a> {
        self.lexer.clone().token()
    }

    fn advance(&mut self) -> Token<'a> {
        self.previous = self.token.span;
        std::mem::replace(&mut self.token, self.lexer.token())
    }

    fn at(&self, text: &str) -> bool {
        self.token.text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        self.at(text).then(|| self.advance()).is_some()
    }

    /// Takes a comma and `word`, or neither.
    fn eat_option(&mut self, word: &str) -> bool {
        self.at(",") && self.peek_second().text == word && self.eat(",") && self.eat(word)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    pub fn finish(&self) -> Result<()> {
        if self.token.kind == Kind::End { Ok(()) } else { Err(self.expected("nothing more")) }
    }

    fn expected(&self, what: &str) -> IrError {
        match self.token.kind {
            Kind::End => self.previous.error(format!("expected {what} after this")),
            _ => self.token.span.error(format!("expected {what}, found `{}`", self.token.text)),
        }
    }

    /// Takes a keyword or a number, if the next token is one of that type.
    fn eat_parsed<T: FromStr>(&mut self) -> Option<T> {
        let parsed = matches!(self.token.kind, Kind::Word | Kind::Integer).then(|| self.token.text.parse().ok())??;
        self.advance();
        Some(parsed)
    }

    fn parsed<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.eat_parsed().ok_or_else(|| self.expected(what))
    }

    fn string(&mut self) -> Result<String> {
        Ok(self.take(Kind::String, "a string")?.name().into_owned())
    }

    /// Parses comma-separated items between brackets.
    pub fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesised<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = inner(self)?;
        self.expect(")").map(|()| inner)
    }

    /// Skips a pair of parentheses, and returns the text between them.
    fn skip_parentheses(&mut self) -> Result<&'a str> {
        self.expect("(")?;
        let (start, mut depth) = (self.previous.end as usize, 1);
        while depth > 0 {
            if self.token.kind == Kind::End {
                return Err(self.expected("`)`"));
            }
            depth += self.advance().nesting();
        }
        Ok(self.source[start..self.previous.start as usize].trim())
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(self.depth + 1)?;
        self.depth += 1;
        let inner = inner(self);
        self.depth -= 1;
        inner
    }

    fn reach(&mut self, depth: usize) -> Result<()> {
        self.named_types.deepest = self.named_types.deepest.max(depth);
        match depth {
            0..=NESTING_LIMIT => Ok(()),
            _ => Err(self.token.span.error(format!("this is nested more than {NESTING_LIMIT} deep"))),
        }
    }
}
