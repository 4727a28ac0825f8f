//! LLVM IR as text, for what the C API of older releases cannot read or change.

const FAST_MATH_FLAGS: [&str; 8] = ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];

/// Splits a listing, losing nothing, into strings, comments, words with their sigils, and single other characters.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "%@!$#._-".contains(c);
    std::iter::from_fn(move || {
        let length = match text.chars().next()? {
            '"' => text[1..].find('"').map(|at| at + 2),
            ';' => text.find(['\n', '\r']),
            first if is_word(first) => text.find(|c| !is_word(c)),
            first => Some(first.len_utf8()),
        };
        let (piece, rest) = text.split_at(length.unwrap_or(text.len()));
        text = rest;
        Some(piece)
    })
}

pub fn is_fast_math_flag(piece: &str) -> bool {
    FAST_MATH_FLAGS.contains(&piece)
}

pub fn without_flags(text: &str) -> String {
    pieces(text).filter(|piece| !is_fast_math_flag(piece)).collect()
}

/// The bytes that a string piece stands for.
pub fn unescape(piece: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (piece.trim_matches('"'), Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let byte = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = escape.get(if byte.is_some() { 2.. } else { 1.. }).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}
