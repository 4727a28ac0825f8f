//! Splits IR text into tokens. Any text lexes, and only white space and comments lie between the tokens' spans.

use std::borrow::Cow;

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a primitive type.
    Word,
    /// `name:`, which starts a block or names a field.
    Label,
    /// A local name, such as `%name`.
    Local,
    /// A global name, such as `@name`.
    Global,
    /// A comdat's name, such as `$name`.
    Comdat,
    /// A metadata name, such as `!range` or `!DILocation`.
    MetadataName,
    /// A metadata number, such as `!7`.
    MetadataId,
    /// An attribute group's number, such as `#0`.
    AttributeGroup,
    /// A debug record's kind, such as `#dbg_value`.
    DebugRecord,
    Integer,
    Float,
    /// A quoted string, such as `"text"`.
    String,
    /// A byte string, such as `c"text"`.
    Bytes,
    /// `...`, or one character that starts no other token, such as the quote of an unterminated string.
    Punctuation,
    /// Marks the end of the input. [`lex`] never yields it.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: Kind,
    /// The token as written, with any sigil and quotes, so that no name or string equals a keyword.
    pub text: &'a str,
    pub span: Span,
    pub starts_line: bool,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

pub fn lex(text: &str) -> Lexer<'_> {
    Lexer::starting_at(text, if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 })
}

impl<'a> Token<'a> {
    /// The name or the string, without its sigil, colon or quotes, and with its escapes decoded.
    pub fn name(&self) -> Cow<'a, str> {
        match self.bytes() {
            Cow::Borrowed(_) => Cow::Borrowed(self.contents()),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// Decodes the token as [`Self::name`] does, but allows bytes that are not UTF-8.
    pub fn bytes(&self) -> Cow<'a, [u8]> {
        unescape(self.contents())
    }

    fn contents(&self) -> &'a str {
        let bare = match self.kind {
            Kind::Label => &self.text[..self.text.len() - 1],
            Kind::Word | Kind::Integer | Kind::Float | Kind::String | Kind::Punctuation | Kind::End => self.text,
            _ => &self.text[1..],
        };
        bare.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(bare)
    }

    /// The change in bracket depth: 1 for an opening bracket of any kind, -1 for a closing one, and otherwise 0.
    pub fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" | "{" | "<" => 1,
            ")" | "]" | "}" | ">" => -1,
            _ => 0,
        }
    }
}

/// Decodes `\0A` and `\\`. Any other backslash stands for itself.
fn unescape(text: &str) -> Cow<'_, [u8]> {
    if !text.contains('\\') {
        return Cow::Borrowed(text.as_bytes());
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::with_capacity(text.len()));
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => digit(high).zip(digit(low)).map_or((b'\\', 1), |(h, l)| ((h * 16 + l) as u8, 3)),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Whether the byte may occur in an unquoted name.
pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$')
}

impl<'a> Lexer<'a> {
    /// Starts lexing at the offset `at`. Spans still count from the start of `text`.
    pub fn starting_at(text: &'a str, at: usize) -> Self {
        Self { text, at }
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// The end of the run of accepted bytes that starts at `from`.
    fn run(&self, from: usize, accept: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[from..];
        from + rest.iter().position(|byte| !accept(*byte)).unwrap_or(rest.len())
    }

    /// The end of the string whose opening quote is at `quote`.
    fn string(&self, quote: usize) -> Option<usize> {
        self.text[quote + 1..].find('"').map(|length| quote + length + 2)
    }

    /// Skips white space and comments, and returns whether a line ended among them.
    fn skip_space(&mut self) -> bool {
        let mut line_ended = self.at == 0;
        loop {
            self.at = match self.byte(self.at) {
                b' ' | b'\t' => self.at + 1,
                b'\n' | b'\r' => {
                    line_ended = true;
                    self.at + 1
                }
                b';' => self.run(self.at, |byte| byte != b'\n' && byte != b'\r'),
                b'/' if self.byte(self.at + 1) == b'*' => {
                    self.text[self.at + 2..].find("*/").map_or(self.text.len(), |length| self.at + length + 4)
                }
                _ => return line_ended,
            };
        }
    }

    pub(super) fn token(&mut self) -> Token<'a> {
        let starts_line = self.skip_space();
        let start = self.at;
        let (kind, end) = self.recognise(start).unwrap_or_else(|| match self.text[start..].chars().next() {
            Some(other) => (Kind::Punctuation, start + other.len_utf8()),
            None => (Kind::End, start),
        });
        self.at = end;
        Token { kind, text: &self.text[start..end], span: Span { start: start as u32, end: end as u32 }, starts_line }
    }

    fn recognise(&self, start: usize) -> Option<(Kind, usize)> {
        let second = self.byte(start + 1);
        let named = |kind| match second {
            b'"' => Some((kind, self.string(start + 1)?)),
            _ => is_name_byte(second).then(|| (kind, self.run(start + 1, is_name_byte))),
        };
        let numbered = |kind| Some((kind, self.run(start + 1, |byte| byte.is_ascii_digit())));
        let label = |end: usize| (self.byte(end) == b':').then_some((Kind::Label, end + 1));
        match self.byte(start) {
            b'%' => named(Kind::Local),
            b'@' => named(Kind::Global),
            b'$' => label(self.run(start, is_name_byte)).or_else(|| named(Kind::Comdat)),
            b'!' if second.is_ascii_digit() => numbered(Kind::MetadataId),
            b'!' if second != b'"' => named(Kind::MetadataName),
            b'#' if second.is_ascii_digit() => numbered(Kind::AttributeGroup),
            b'#' if second != b'"' => named(Kind::DebugRecord),
            b'"' => self.string(start).map(|end| label(end).unwrap_or((Kind::String, end))),
            b'c' if second == b'"' => named(Kind::Bytes),
            first if is_name_byte(first) || first == b'+' => {
                let end = self.run(start + 1, is_name_byte);
                Some(label(end).unwrap_or_else(|| self.bare(start, end)))
            }
            _ => None,
        }
    }

    /// Lexes a word or a number that extends at least to `end`.
    fn bare(&self, start: usize, end: usize) -> (Kind, usize) {
        match &self.text.as_bytes()[start..end] {
            b"..." => (Kind::Punctuation, end),
            [b'u' | b's', b'0', b'x', ..] => (Kind::Integer, end),
            [b'f', b'0', b'x', ..] => (Kind::Float, end),
            [b'-', b'0'..=b'9', digits @ ..] | [b'0'..=b'9', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
                (Kind::Integer, end)
            }
            [b'+' | b'-', .., b'n', b'a', b'n'] if self.byte(end) == b'(' => {
                let payload = self.run(end + 1, is_name_byte);
                (Kind::Float, payload + usize::from(self.byte(payload) == b')'))
            }
            [b'+' | b'-' | b'0'..=b'9', .., b'e' | b'E' | b'p' | b'P'] if self.byte(end) == b'+' => {
                (Kind::Float, self.run(end + 1, is_name_byte))
            }
            [b'+' | b'-' | b'0'..=b'9', ..] => (Kind::Float, end),
            _ => (Kind::Word, end),
        }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        Some(self.token()).filter(|token| token.kind != Kind::End)
    }
}
