//! Downgrades debug information.

use super::pass::Pass;
use crate::languages::ir::{self, Kind, Token};
use std::collections::HashMap;

const RECORD_SAMPLE: &str = "define void @sample(ptr %p) {
      #dbg_value(ptr %p, !{}, !{}, !{})
      ret void
    }";

/// Turns debug records into calls of intrinsics. Records of labels and stores have no use on the GPU, and are dropped.
pub fn respell_records(pass: &mut Pass) {
    let mut lines = ir::lines(pass.tokens).filter(|line| line[0].kind == Kind::DebugRecord).peekable();
    if lines.peek().is_none() || pass.reader.parse_error(RECORD_SAMPLE).is_none() {
        return;
    }
    pass.note("debug records");
    for line in lines {
        let name = if line[0].text == "#dbg_declare" { "llvm.dbg.declare" } else { "llvm.dbg.value" };
        let arguments = Vec::from_iter(ir::arguments(&line[1..]).into_iter().map(|argument| pass.source(argument)));
        let call = match (line[0].text, &arguments[..]) {
            ("#dbg_value" | "#dbg_declare" | "#dbg_assign", [value, variable, expression, .., place]) => {
                format!("call void @{name}(metadata {value}, metadata {variable}, metadata {expression}), !dbg {place}")
            }
            _ => String::new(),
        };
        pass.add(name, format!("declare void @{name}(metadata, metadata, metadata)"));
        pass.replace(line, call);
    }
}

/// Drops each field of a debug node whose name or keyword the older LLVM does not know.
pub fn drop_fields(pass: &mut Pass) {
    let mut by_shape: HashMap<Vec<&str>, Vec<usize>> = HashMap::new();
    for line in ir::lines(pass.tokens).filter(|line| line[0].kind == Kind::MetadataId) {
        let Some(start) = line.iter().take(4).position(|token| token.kind == Kind::MetadataName) else { continue };
        let fields = ir::arguments(&line[start + 1..]);
        if fields.iter().any(|field| field[0].kind != Kind::Label) {
            continue;
        }
        // Nodes that differ only in their numbers and strings are read alike.
        let shape = line.iter().map(|token| match token.kind {
            Kind::Integer => "0",
            Kind::MetadataId => "!",
            Kind::String => "\"",
            _ => token.text,
        });
        let head = pass.source(&line[..=start]);
        let unknown = by_shape.entry(shape.collect()).or_insert_with(|| unknown_fields(pass, head, &fields));
        if !unknown.is_empty() {
            let kept = known_fields(&fields, unknown, |field| pass.source(field).to_owned());
            let node = format!("{head}({})", itertools::join(kept.map(|(_, text)| text), ", "));
            pass.note("debug fields");
            pass.replace(line, node);
        }
    }
}

/// Spells the fields that are not `unknown`, each with its position. An unknown language becomes C++, since a unit
/// needs one and any serves the line tables.
fn known_fields<'f>(
    fields: &'f [&[Token]],
    unknown: &'f [usize],
    spell: impl Fn(&[Token]) -> String + 'f,
) -> impl Iterator<Item = (usize, String)> + 'f {
    fields.iter().enumerate().filter_map(move |(index, field)| match field[0].text {
        _ if !unknown.contains(&index) => Some((index, spell(field))),
        "language:" | "sourceLanguageName:" => Some((index, "language: DW_LANG_C_plus_plus".to_owned())),
        _ => None,
    })
}

/// Finds the positions of the fields that the older LLVM rejects, by having it parse the node with one field on each
/// line.
fn unknown_fields(pass: &Pass, head: &str, fields: &[&[Token]]) -> Vec<usize> {
    let alone = |field: &[Token]| {
        ir::replace_tokens(pass.source(field), |token| (token.kind == Kind::MetadataId).then(|| "!{}".to_owned()))
    };
    let mut unknown = Vec::new();
    loop {
        let (positions, texts): (Vec<_>, Vec<_>) = known_fields(fields, &unknown, alone).unzip();
        let error = pass.reader.parse_error(&format!("{head}(\n{}\n)", texts.join(",\n")));
        match error.and_then(|(line, _)| positions.get(line.checked_sub(2)?)).filter(|it| !unknown.contains(it)) {
            Some(position) => unknown.push(*position),
            None => return unknown,
        }
    }
}
