//! How much validation has covered, for `lower` and `check`.

use crate::base::{symbol, text};
use crate::validate::Coverage;
use indexmap::IndexMap;
use serde_json::json;

/// How many of the functions that are inconclusive for one reason are named.
const NAMES_SHOWN: usize = 3;

pub fn json(coverage: &Coverage) -> serde_json::Value {
    json!({
        "functions_tested": coverage.tested(),
        "inputs": coverage.inputs(),
        "blocks": coverage.blocks,
        "blocks_reached": coverage.blocks_reached,
        "functions": coverage.functions,
    })
}

/// A line that never says "validated" of what did not run, and one more for each reason why a function did not.
pub fn lines(coverage: &Coverage) -> Vec<String> {
    let mut by_reason: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (name, reason) in coverage.inconclusive() {
        by_reason.entry(reason).or_default().push(format!("`{}`", symbol::readable(name)));
    }
    let inconclusive = by_reason.into_iter().map(|(reason, mut names)| {
        let more = names.split_off(names.len().min(NAMES_SHOWN)).len();
        names.extend((more > 0).then(|| format!("and {}", text::count(more, "other"))));
        format!("inconclusive for {}: {reason}", names.join(", "))
    });
    let summary = match coverage.tested() {
        0 if coverage.functions.is_empty() => "validation found no kernel or exported function to run".to_owned(),
        0 => "validation could run no function".to_owned(),
        _ => format!("validation tested {coverage}; that is no proof"),
    };
    [summary].into_iter().chain(inconclusive).collect()
}
