//! Host against device layout, field by field.

use super::style::{BAD, BOLD, GOOD, table};
use crate::driving::measure::{Field, Place};
use crate::languages::ir::Type;
use indexmap::IndexMap;
use serde_json::{Value, json};

/// Each toolchain's name, with its layout of the type.
pub type Layouts<'a> = [(&'a str, Vec<Field>)];

pub fn all_match(layouts: &Layouts) -> bool {
    layouts.iter().flat_map(|(_, fields)| fields).all(Field::matches)
}

pub fn json(ty: &Type, layouts: &Layouts) -> Value {
    let toolchain = |(name, fields): &(&str, Vec<Field>)| json!({ "toolchain": name, "matches": fields.iter().all(Field::matches), "fields": fields });
    json!({ "type": ty.to_string(), "matches": all_match(layouts), "toolchains": Vec::from_iter(layouts.iter().map(toolchain)) })
}

/// The layouts as tables. Toolchains that agree share one.
pub fn terminal(layouts: &Layouts) -> String {
    let mut groups: IndexMap<&[Field], Vec<&str>> = IndexMap::new();
    for (name, fields) in layouts {
        groups.entry(fields).or_default().push(name);
    }
    let mut blocks: Vec<String> = groups.into_iter().map(|(fields, names)| block(&names.join(", "), fields)).collect();
    if !all_match(layouts) {
        blocks.push(
            "A kernel would read other bytes than the host wrote. Add padding fields until the two agree.\n".into(),
        );
    }
    blocks.join("\n")
}

fn block(names: &str, fields: &[Field]) -> String {
    let verdict = if fields.iter().all(Field::matches) {
        format!("{GOOD}same layout{GOOD:#}")
    } else {
        format!("{BAD}mismatch{BAD:#}")
    };
    let numbers = |place: Place| [place.offset, place.size, place.align].map(|number| number.to_string());
    let row = |field: &Field| {
        let path = if field.path.is_empty() { "whole" } else { &field.path };
        let mark = if field.matches() { "" } else { "differs" };
        [
            &[format!("  {path}"), field.type_name.clone()][..],
            &numbers(field.host),
            &numbers(field.device),
            &[mark.to_owned()],
        ]
        .concat()
    };
    let head = ["  field", "type", "host offset", "size", "align", "device offset", "size", "align"].map(str::to_owned);
    let rows: Vec<Vec<String>> = [head.to_vec()].into_iter().chain(fields.iter().map(row)).collect();
    format!("{BOLD}{names}{BOLD:#}: {verdict}\n{}", table(&rows))
}
