//! Small pieces of wording that messages share.

use indexmap::IndexMap;
use itertools::join;
use std::fmt::Display;

/// Joins alternatives as `a, b or c`.
pub fn either<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    listed(items, "or")
}

/// Joins items as `a, b and c`.
#[cfg(feature = "cli")]
pub fn all<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    listed(items, "and")
}

fn listed<T: Display>(items: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    let items: Vec<T> = items.into_iter().collect();
    match items.split_last() {
        Some((last, [])) => last.to_string(),
        Some((last, rest)) => format!("{} {conjunction} {last}", join(rest, ", ")),
        None => String::new(),
    }
}

/// Writes a number with its noun, such as `1 cell` or `2 cells`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Replaces with a space each character that a host cannot hold in a name or a comment. A lone carriage return can end
/// a comment, and rustc and Julia reject the characters that change the direction of text.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_unsafe, " ")
}

/// The number of the first line at which git has marked a conflict.
pub fn conflict_line(text: &str) -> Option<usize> {
    let is_marker = |line: &str| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>");
    Some(text.lines().position(is_marker)? + 1)
}

/// The candidate with the fewest edits from `typed`, and that number.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let typed = typed.to_lowercase();
    let scored = candidates.into_iter().map(|candidate| (candidate, strsim::damerau_levenshtein(&typed, candidate)));
    scored.min_by_key(|(_, edits)| *edits)
}

/// Returns ``; did you mean `x`?`` if a candidate is close to what was typed, and otherwise an empty string.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(typed, candidates) {
        Some((candidate, edits)) if edits <= typed.len().max(6) / 3 => format!("; did you mean `{candidate}`?"),
        _ => String::new(),
    }
}

/// Writes the chosen items with each run of three or more neighbours in `order` as `first..last`.
pub fn ranges<T: PartialEq + Display>(order: &[T], chosen: &[T]) -> String {
    let runs = order.split(|item| !chosen.contains(item)).filter(|run| !run.is_empty());
    let written = runs.map(|run| match run {
        [first, _, .., last] => format!("{first}..{last}"),
        short => join(short, ", "),
    });
    join(written, ", ")
}

/// Parses the text that [`ranges`] writes.
pub fn parse_ranges<T: Clone + Display>(order: &[T], text: &str) -> Option<Vec<T>> {
    let position = |name: &str| order.iter().position(|item| item.to_string() == name);
    let mut chosen = Vec::new();
    for range in text.split(", ") {
        let (first, last) = range.split_once("..").unwrap_or((range, range));
        chosen.extend_from_slice(order.get(position(first)?..=position(last)?)?);
    }
    Some(chosen)
}

pub fn indent(text: &str, prefix: &str) -> String {
    let mut indented = String::with_capacity(text.len());
    for line in text.lines().map(str::trim_end) {
        indented.extend([if line.is_empty() { prefix.trim_end() } else { prefix }, line, "\n"]);
    }
    indented.pop();
    indented
}

/// Describes a set of toolchains and targets, such as `llvm-15..llvm-17 on sm_90, sm_90a; llvm-18 on sm_90`.
pub fn contexts<'a, C: Copy + Eq + std::hash::Hash + Display>(
    toolchains: &[String],
    targets: &[C],
    cells: impl IntoIterator<Item = (&'a str, C)>,
) -> String {
    // A range must not hide a toolchain of another host. No name is empty, so such an entry ends a range.
    let stem = |name: &String| name.split(|c: char| c.is_ascii_digit()).next().map(str::to_owned);
    let by_host = Vec::from_iter(toolchains.chunk_by(|a, b| stem(a) == stem(b))).join(&String::new());
    join(blocks(&by_host, targets, cells).iter().map(|(rows, columns)| format!("{rows} on {columns}")), "; ")
}

/// Writes a set of grid cells as few blocks, each a pair of [`ranges`]: rows that have the same columns share one.
pub fn blocks<'a, C: Copy + Eq + std::hash::Hash + Display>(
    rows: &[String],
    columns: &[C],
    cells: impl IntoIterator<Item = (&'a str, C)>,
) -> Vec<(String, String)> {
    let mut by_row: IndexMap<&str, Vec<C>> = IndexMap::new();
    cells.into_iter().for_each(|(row, column)| by_row.entry(row).or_default().push(column));
    let mut by_columns: IndexMap<Vec<C>, Vec<String>> = IndexMap::new();
    by_row.into_iter().for_each(|(row, chosen)| by_columns.entry(chosen).or_default().push(row.to_owned()));
    by_columns.into_iter().map(|(chosen, names)| (ranges(rows, &names), ranges(columns, &chosen))).collect()
}

/// Lets serde store a type as the text that it prints and parses.
macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
pub(crate) use stored_as_text;
