//! Writes branches on the target, which fold away once the target's constants are known.

use crate::languages::{Level, Sm};
use crate::shims::emit::tiers::{self, Tier};
use serde_json::json;

/// Groups the values of targets, which come in the order of a `Reach`. The tiers come in the order in which to test for
/// them, and the last is the `else`.
pub fn tiers<T: PartialEq>(values: impl IntoIterator<Item = (Sm, T)>) -> Vec<Tier<Sm, T>> {
    tiers::tiers(values, Sm::includes, condition).into_iter().rev().collect()
}

fn condition(sm: Sm) -> String {
    let (first, last) = sm.heirs().into_inner();
    match sm.level() {
        Level::Plain => format!("Support.sm() >= {first}"),
        Level::Family => format!("Support.in_family({first}, {last})"),
        Level::Specific => format!("Support.is_specific({first})"),
    }
}

/// What the template of `Support` needs to work out the target.
pub fn for_support(oldest: Option<Sm>) -> serde_json::Value {
    json!({
        "oldest_sm": oldest.map(|sm| sm.number),
        "renamed": Sm::RENAMED.map(|(old, new)| json!({ "old": old, "new": new })),
    })
}
