//! Downgrades the attributes of functions, parameters and variables.

use super::pass::{Pass, with_arguments};
use crate::languages::ir::{self, Kind, Token};

/// Function attributes that may be dropped, since they only promise something or steer an optimiser or a sanitizer.
const FUNCTION_HINTS: [&str; 15] = [
    "coro_elide_safe",
    "coro_only_destroy_when_complete",
    "flatten",
    "hybrid_patchable",
    "nocreateundeforpoison",
    "nodivergencesource",
    "noipa",
    "nooutline",
    "optdebug",
    "sanitize_alloc_token",
    "sanitize_numerical_stability",
    "sanitize_realtime",
    "sanitize_realtime_blocking",
    "sanitize_type",
    "skipprofile",
];

/// Parameter attributes that may be dropped, each with a sample parameter that has it.
const PARAMETER_HINTS: [(&str, &str); 7] = [
    ("dead_on_return", "ptr dead_on_return(4)"),
    ("dead_on_unwind", "ptr dead_on_unwind"),
    ("initializes", "ptr initializes((0, 4))"),
    ("noext", "i8 noext"),
    ("nofpclass", "float nofpclass(nan)"),
    ("range", "i8 range(i8 0, 2)"),
    ("writable", "ptr writable"),
];

pub fn respell(pass: &mut Pass) {
    for (keyword, rest) in pass.keywords() {
        let attribute = with_arguments(rest);
        let on_function = || format!("declare void @sample() {}", pass.source(attribute));
        let (sample, older) = match keyword {
            "memory" => (on_function(), memory(attribute)),
            "denormal_fpenv" => (on_function(), denormal_modes(attribute)),
            "captures" => {
                let older = if pass.source(attribute) == "captures(none)" { "nocapture" } else { "" };
                ("declare void @sample(ptr captures(none))".to_owned(), older.to_owned())
            }
            _ if keyword == "prefalign" || FUNCTION_HINTS.contains(&keyword) => (on_function(), String::new()),
            _ => match PARAMETER_HINTS.iter().find(|(hint, _)| *hint == keyword) {
                Some((_, parameter)) => (format!("declare void @sample({parameter})"), String::new()),
                None => continue,
            },
        };
        if pass.lacks(keyword, &sample) {
            pass.replace(attribute, older);
        }
    }
    for model in pass.tokens.windows(3).filter(|tokens| tokens[1].text == "code_model") {
        if pass.lacks("code_model", r#"@sample = global i8 0, code_model "small""#) {
            pass.replace(model, "");
        }
    }
}

/// Translates `memory(…)` into the old keywords. Those may allow more, since they give every location the same access.
fn memory(attribute: &[Token]) -> String {
    let entries = ir::arguments(&attribute[1..]);
    let stated = |location: &str| entries.iter().find(|entry| entry[0].text == location).map(|entry| entry[1].text);
    let default = entries.iter().find(|entry| entry[0].kind == Kind::Word).map_or("none", |entry| entry[0].text);
    let [arguments, inaccessible] = ["argmem:", "inaccessiblemem:"].map(|at| stated(at).unwrap_or(default) != "none");
    let is_elsewhere = |entry: &&&[Token]| !matches!(entry[0].text, "argmem:" | "inaccessiblemem:");
    let elsewhere = entries.iter().filter(is_elsewhere).any(|entry| entry[entry.len() - 1].text != "none");
    let does = |verb: &str| attribute.iter().any(|token| token.kind == Kind::Word && token.text.contains(verb));
    let access = match (does("read"), does("write")) {
        (false, false) => return "readnone".to_owned(),
        (true, false) => "readonly",
        (false, true) => "writeonly",
        (true, true) => "",
    };
    let location = match (arguments, inaccessible) {
        _ if elsewhere => "",
        (true, false) => "argmemonly",
        (false, _) => "inaccessiblememonly",
        (true, true) => "inaccessiblemem_or_argmemonly",
    };
    format!("{location} {access}")
}

/// Translates `denormal_fpenv(OUTPUT|INPUT, float: OUTPUT|INPUT)` into string attributes. A single mode stands for
/// both.
fn denormal_modes(attribute: &[Token]) -> String {
    let string_attribute = |entry: &[Token]| {
        let modes = Vec::from_iter(entry.iter().filter(|token| token.kind == Kind::Word).map(|mode| match mode.text {
            "preservesign" => "preserve-sign",
            "positivezero" => "positive-zero",
            other => other,
        }));
        let suffix = if entry[0].kind == Kind::Label { "-f32" } else { "" };
        Some(format!(r#""denormal-fp-math{suffix}"="{},{}""#, modes.first()?, modes.last()?))
    };
    itertools::join(ir::arguments(&attribute[1..]).into_iter().filter_map(string_attribute), " ")
}

/// Removes empty attribute groups. The parser rejects an empty group, but accepts a mention of a missing one.
pub fn drop_empty_groups(pass: &mut Pass) {
    for line in ir::lines(pass.tokens).filter(|line| line[0].text == "attributes" && line.len() == 5) {
        pass.replace(line, "");
    }
}
