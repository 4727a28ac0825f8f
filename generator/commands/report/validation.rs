//! How much validation has covered, for `lower` and `check`.

use crate::base::{symbol, text};
use crate::driving::lower::codes;
use crate::execution::validate::Coverage;
use indexmap::IndexMap;
use serde_json::json;

/// How many of the functions that are inconclusive for one reason are named.
const NAMES_SHOWN: usize = 3;

pub const IS_OFF: &str = "`--no-validate` switches validation off, so no PTX was compared with its IR";

pub fn json(coverage: &Coverage) -> serde_json::Value {
    json!({
        "functions_tested": coverage.tested(),
        "inputs": coverage.inputs(),
        "blocks": coverage.blocks,
        "blocks_reached": coverage.blocks_reached,
        "functions": coverage.functions,
    })
}

/// Summarises coverage in one line, which counts as tested only what ran.
pub fn summary(coverage: &Coverage) -> String {
    match coverage.tested() {
        0 if coverage.functions.is_empty() => "validation found no kernel or exported function to run".to_owned(),
        0 => "validation could run no function".to_owned(),
        _ => format!("validation tested {coverage}; that is no proof"),
    }
}

/// A warning for each reason why a function did not run.
pub fn untested(coverage: &Coverage) -> Vec<String> {
    let mut by_reason: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (name, reason) in coverage.inconclusive() {
        by_reason.entry(reason).or_default().push(format!("`{}`", symbol::readable(name)));
    }
    let line = |(reason, mut names): (&str, Vec<String>)| {
        let more = names.split_off(names.len().min(NAMES_SHOWN)).len();
        names.extend((more > 0).then(|| format!("and {}", text::count(more, "other"))));
        format!("warning [{}]: validation is inconclusive for {}: {reason}", codes::UNTESTED.name, names.join(", "))
    };
    by_reason.into_iter().map(line).collect()
}
