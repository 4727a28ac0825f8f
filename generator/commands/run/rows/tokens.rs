//! Splits a row into numbers, words and symbols.

use crate::commands::run::format::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(Number),
    Word(String),
    Symbol(&'static str),
}

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 31] = [
    "..=", "..", "->", "**", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "&", "|", "^",
    "!", "<", ">", "?", ":", ",", "(", ")", "[", "]", "=",
];

/// This limit bounds the recursion: a chain of N operators parses to a tree that is N deep.
const MAX_TOKENS: usize = 512;

pub fn tokens(text: &str) -> Result<Vec<Token>, String> {
    let mut found = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        if found.len() == MAX_TOKENS {
            return Err(format!("this has more than the limit of {MAX_TOKENS} words and signs; use `[… for …]`"));
        }
        let (token, length) = if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            (Token::Symbol(symbol), symbol.len())
        } else if first.is_ascii_digit() {
            number(rest)?
        } else if first.is_ascii_alphabetic() || first == '_' {
            let word = &rest[..word_length(rest)];
            (Token::Word(word.to_owned()), word.len())
        } else {
            return Err(format!("unexpected `{first}`"));
        };
        found.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(found)
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
}

fn number(text: &str) -> Result<(Token, usize), String> {
    let mut end = word_length(text);
    if text[end..].starts_with('.') && !text[end..].starts_with("..") {
        end += 1 + word_length(&text[end + 1..]);
    }
    if !text.starts_with("0x") && text[..end].ends_with(['e', 'E']) && text[end..].starts_with(['-', '+']) {
        end += 1 + word_length(&text[end + 1..]);
    }
    let digits = text[..end].replace('_', "");
    let whole = |digits, radix| u128::from_str_radix(digits, radix).ok().map(|int| Number::Int(int as i128));
    let number = match digits.split_at_checked(2) {
        Some(("0x", digits)) => whole(digits, 16),
        Some(("0b", digits)) => whole(digits, 2),
        _ => whole(&digits, 10).or(digits.parse().ok().map(Number::Float)),
    };
    Ok((Token::Number(number.ok_or_else(|| format!("`{digits}` is not a number"))?), end))
}
