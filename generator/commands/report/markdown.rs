//! A review that always fits a pull-request comment. All that a user wrote stands in code spans and fenced blocks.

use super::diff::{Limits, abridged, printable, summary, tally};
use crate::base::text;
use crate::commands::diff::{Change, Kind, Note, Review};
use std::fmt::Write;

/// GitHub's limit on the characters of a comment. Bytes are counted against it, which is on the safe side.
const COMMENT_LIMIT: usize = 65_536;
/// The bytes that are kept free for the list of what was left out.
const CLOSING_ROOM: usize = 1_024;
const LINE_LIMIT: usize = 300;

fn clipped(text: &str) -> String {
    let line = printable(text).replace('\n', " ");
    match line.char_indices().nth(LINE_LIMIT) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// A code fence with more backticks than any run in the text.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = clipped(text);
    let (fence, padding) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn block(language: &str, lines: &[String]) -> String {
    let body = itertools::join(lines.iter().map(|line| clipped(line)), "\n");
    let fence = fence(&body, 3);
    format!("{fence}{language}\n{body}\n{fence}\n")
}

pub fn review(review: &Review) -> String {
    let mut out = format!("## PTX review: {}\n\n{}.\n\n", code(&review.title), capitalised(&summary(review)));
    if !review.changes.is_empty() {
        out.push_str("| Kind | Changes | Cells |\n|---|--:|--:|\n");
        for (kind, changes) in review.by_kind() {
            let bold = if kind.is_regression() { "**" } else { "" };
            let _ = writeln!(out, "| {bold}{}{bold} | {} | {} |", kind.title(), changes.len(), Change::cells(changes));
        }
        out.push('\n');
    }
    if !review.remarks.is_empty() {
        out += &block("text", &abridged(review.remarks.iter().cloned(), 2 * Limits::BRIEF.items, "remark"));
    }

    // Every change gets its diff if there is room. Otherwise the mildest lose their diffs, and then are left out.
    let room = |out: &String| (COMMENT_LIMIT - CLOSING_ROOM).saturating_sub(out.len());
    let (mut whole, mut shown) = (0, 0);
    for change in &review.changes {
        let full = (whole == shown).then(|| section(review, change, true));
        let full = full.filter(|full| full.len() + reserved(review, &review.changes[shown + 1..]) <= room(&out));
        whole += usize::from(full.is_some());
        let section = full.unwrap_or_else(|| section(review, change, false));
        if section.len() > room(&out) {
            break;
        }
        out += &section;
        shown += 1;
    }
    if whole < review.changes.len() {
        out.push_str("\n### Left out\n\nThis is cut to fit a comment. `--format html` has all of it.\n\n");
        if shown > whole {
            let _ = writeln!(out, "- The PTX of the last {} above", text::count(shown - whole, "change"));
        }
        for changes in review.changes[shown..].chunk_by(|a, b| a.kind == b.kind) {
            let _ = writeln!(out, "- {}: {}", changes[0].kind.title(), tally(changes));
        }
    }
    out
}

/// The room that is kept for the first of these changes, without their diffs.
fn reserved(review: &Review, changes: &[Change]) -> usize {
    let totals = changes.iter().scan(0, |total: &mut usize, change| {
        *total += section(review, change, false).len();
        Some(*total)
    });
    totals.take_while(|total| *total < COMMENT_LIMIT / 3).last().unwrap_or(0)
}

fn capitalised(sentence: &str) -> String {
    sentence[..1].to_uppercase() + &sentence[1..]
}

fn section(review: &Review, change: &Change, has_diff: bool) -> String {
    let Limits { items, lines } = Limits::BRIEF;
    let places = review.places(change).into_iter().map(|place| {
        let shims = abridged(place.shims.iter().map(|shim| code(shim)), items, "shim");
        format!("{}: {}", shims.join(", "), code(&place.contexts))
    });
    let note = |Note { what, detail }: &Note| match detail.is_empty() {
        true => capitalised(what),
        false => format!("{}: {}", capitalised(what), code(detail)),
    };
    let list = |items: Vec<String>| String::from_iter(items.iter().map(|item| format!("- {item}\n")));
    let (cell, diff) = review.example(change);
    let diff = (has_diff && !diff.is_empty()).then(|| block("diff", &abridged(diff, lines, "line")));
    let notes = Some(list(abridged(change.notes.iter().map(note), items, "note"))).filter(|notes| !notes.is_empty());
    let mut body = list(abridged(places, items, "group"));
    if notes.is_some() || diff.is_some() {
        let _ = write!(
            body,
            "\nIn {}:\n\n{}",
            code(&cell.to_string()),
            itertools::join(notes.into_iter().chain(diff), "\n")
        );
    }
    let title = format!("{} ({})", change.kind.title(), text::count(change.pairs.len(), "cell"));
    match change.kind {
        Kind::Spelling | Kind::Form => format!("\n<details><summary>{title}</summary>\n\n{body}\n</details>\n"),
        _ => format!("\n### {title}\n\n{body}"),
    }
}
