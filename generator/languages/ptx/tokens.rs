//! Splits PTX into words, strings and punctuation, and joins them again with fixed spacing.

/// Directives that end with their line, and say nothing about what the code does.
const BANNERS: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || "_$%.".contains(c)
}

/// Splits PTX into tokens, leaving out comments, the header and line information.
pub fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        let through = |end: &str, from: usize| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
        let (length, is_kept) = if text.starts_with("//") {
            (through("\n", 0), false)
        } else if text.starts_with("/*") {
            (through("*/", 2), false)
        } else if first == '"' {
            (through("\"", 1), true)
        } else if is_word_char(first) {
            let length = word_length(text);
            if BANNERS.contains(&&text[..length]) { (through("\n", 0), false) } else { (length, true) }
        } else {
            (first.len_utf8(), true)
        };
        if is_kept {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
}

/// Returns the length of the word that a text starts with. `::` continues a word, as in `ld.shared::cluster`.
fn word_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += text[length..].find(|c| !is_word_char(c)).unwrap_or(text.len() - length);
        if !text[length..].starts_with("::") {
            return length;
        }
        length += 2;
    }
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|c| is_word_char(c) || c == '"')
}

/// Joins tokens with fixed spacing, as in `[%rd1+4], {%r1, %r2}`.
pub fn spaced<T: AsRef<str>>(tokens: &[T]) -> String {
    let mut text = String::new();
    let mut previous = "";
    for token in tokens.iter().map(AsRef::as_ref) {
        let would_fuse = matches!((previous, token), ("/", "/" | "*") | (_, ":"));
        if matches!(previous, "," | "=")
            || token == "="
            || would_fuse
            || (is_word(token) && (is_word(previous) || previous == ")"))
        {
            text.push(' ');
        }
        text.push_str(token);
        previous = token;
    }
    text
}
