//! Explains why an LLVM cannot read a module: where the trouble is, and which release would read it.

use crate::finding::Place;
use crate::ir::{self, ItemKind};
use std::borrow::Cow;

/// Keywords, by the release that brought them. This is a table because an old LLVM cannot be probed for newer syntax.
const NEWER_SYNTAX: [(u64, &[&str]); 8] = [
    (16, &["memory", "uinc_wrap", "udec_wrap"]),
    (17, &["nofpclass"]),
    (18, &["disjoint", "nneg", "splat", "writable", "dead_on_unwind"]),
    (
        19,
        &[
            "range",
            "nusw",
            "initializes",
            "#dbg_value",
            "#dbg_declare",
            "getelementptr nuw",
            "inbounds nuw",
            "trunc nuw",
            "trunc nsw",
            "uitofp nneg",
        ],
    ),
    (20, &["samesign", "usub_cond", "usub_sat", "captures"]),
    (21, &["fmaximum", "fminimum", "dead_on_return"]),
    (22, &["nocreateundeforpoison", "ptrtoaddr"]),
    (23, &["denormal_fpenv"]),
];

/// `complaint` is what LLVM `reader` said about the file `name`.
pub fn explain(name: &str, source: &[u8], reader: u64, complaint: &str) -> (Place, String) {
    let number_after =
        |prefix: &str| complaint.split_once(prefix)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    let text = String::from_utf8_lossy(source);
    let line = number_after(&format!("{name}:")).unwrap_or(0) as usize;
    let newer = match number_after("Producer: 'LLVM") {
        Some(producer) => Some((producer, format!("it is bitcode of LLVM {producer}"))),
        None => {
            newest_syntax(&text, line).map(|(release, word)| (release, format!("`{word}` came with LLVM {release}")))
        }
    };
    let cause = match newer.filter(|(release, _)| *release > reader) {
        Some((_, evidence)) => {
            format!("it is too new: {evidence}; use a newer toolchain, or write it with LLVM {reader} or older")
        }
        None => "it is damaged, or too new for that version; correct it, or use a newer toolchain".to_owned(),
    };
    let place = function_at(&text, line).map_or_else(Place::default, |name| Place::function(&name));
    (place, format!("LLVM {reader} cannot read the module, since {cause}\n{}", complaint.trim_end()))
}

fn newest_syntax(text: &str, line: usize) -> Option<(u64, &'static str)> {
    let words: Vec<&str> = ir::lex(text.lines().nth(line.checked_sub(1)?)?).map(|token| token.text).collect();
    let is_used = |phrase: &str| {
        let phrase: Vec<&str> = phrase.split(' ').collect();
        words.windows(phrase.len()).any(|found| found == phrase)
    };
    NEWER_SYNTAX
        .iter()
        .rev()
        .find_map(|(release, phrases)| Some((*release, *phrases.iter().find(|phrase| is_used(phrase))?)))
}

/// The function whose definition is still open at the end of that line.
fn function_at(text: &str, line: usize) -> Option<Cow<'_, str>> {
    let end = text.split_inclusive('\n').take(line).map(str::len).sum();
    let last = ir::items(&text[..end]).pop().filter(|item| item.kind == ItemKind::Definition)?;
    let is_closed = last.tokens().last().is_some_and(|token| token.text == "}" && token.starts_line);
    last.global_name().filter(|_| !is_closed)
}
