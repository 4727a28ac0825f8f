//! Expands `{N x TEXT}`, with which a shim file writes a list of registers once.

use super::expansion::BYTE_LIMIT;

const COUNT_LIMIT: usize = 1024;

/// Expands the repetitions from the innermost outwards, so that each takes the `#` that no inner one has taken.
pub fn expand(template: String) -> Result<String, String> {
    if !template.match_indices('{').any(|(at, _)| head(&template[at..]).is_some()) {
        return Ok(template);
    }
    let (mut text, mut open) = (String::new(), Vec::new());
    for c in template.chars() {
        let start = if c == '}' { open.pop() } else { None };
        if let Some((start, (count, item))) = start.and_then(|start| Some((start, head(&text[start..])?))) {
            let copies = repeat(count, item, BYTE_LIMIT.saturating_sub(start))?;
            text.replace_range(start.., &copies);
            continue;
        }
        if c == '{' {
            open.push(text.len());
        }
        text.push(c);
    }
    match open.into_iter().find_map(|start| head(&text[start..])) {
        Some((count, _)) => Err(format!("the repetition `{{{count} x` has no closing `}}`")),
        None => Ok(text),
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// Splits text that starts with `{N x ` into the count and the rest.
fn head(text: &str) -> Option<(&str, &str)> {
    let (count, rest) = split_digits(text.strip_prefix('{')?);
    let item = rest.strip_prefix(" x")?.strip_prefix([' ', '\n'])?;
    (!count.is_empty()).then_some((count, item))
}

fn repeat(count: &str, item: &str, room: usize) -> Result<String, String> {
    let Ok(count @ ..=COUNT_LIMIT) = count.parse() else {
        return Err(format!("a repetition has at most {COUNT_LIMIT} copies, not {count}"));
    };
    let separator = if item.trim_end_matches(' ').ends_with('\n') { "" } else { ", " };
    let mut copies = String::new();
    for index in 0..count {
        let mut pieces = item.split('#');
        copies.extend([if index == 0 { "" } else { separator }, pieces.next().unwrap_or_default()]);
        for piece in pieces {
            let step = piece.strip_prefix('+').map(split_digits);
            let step = step.and_then(|(digits, rest)| Some((digits.parse::<u32>().ok()?, rest)));
            let (step, rest) = step.unwrap_or((0, piece));
            copies.extend([&(index as u64 + u64::from(step)).to_string(), rest]);
        }
        if copies.len() > room {
            return Err(format!("the repetitions expand this string past the limit of {} MiB", BYTE_LIMIT >> 20));
        }
    }
    Ok(copies)
}

#[cfg(test)]
mod tests {
    fn expand(template: &str) -> Result<String, String> {
        super::expand(template.to_owned())
    }

    #[test]
    fn a_repetition_numbers_its_copies() {
        for (template, text) in [
            ("{ {3 x float} } @f({2 x i32 %c#})", "{ float, float, float } @f(i32 %c0, i32 %c1)"),
            ("{{2 x $#+4}}", "{$4, $5}"),
            ("{2 x %s#+1 = f { {2 x t#} } %s#\n}ret", "%s1 = f { t0, t1 } %s0\n%s2 = f { t0, t1 } %s1\nret"),
            ("{2 x\n a#\n }", " a0\n  a1\n "),
            ("[{2 x c# + 1}]", "[c0 + 1, c1 + 1]"),
            ("f({0 x a})", "f()"),
            ("} {1 x é#} # { 2 x a} {2x} {[2 x i8]} { x a} {", "} é0 # { 2 x a} {2x} {[2 x i8]} { x a} {"),
        ] {
            assert_eq!(expand(template).as_deref(), Ok(text));
        }
    }

    #[test]
    fn a_repetition_that_is_open_or_too_large_is_refused() {
        for (template, message) in [
            ("{4 x {a}", "no closing"),
            ("{1025 x a}", "at most 1024"),
            ("{99999999999999999999999 x a}", "at most 1024"),
            ("{1024 x {1024 x {1024 x a}}}", "4 MiB"),
        ] {
            assert!(expand(template).unwrap_err().contains(message), "{template}");
        }
    }
}
