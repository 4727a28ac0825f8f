//! Writes branches on the target, which fold away once the target's constants are known.

use crate::languages::Sm;
use crate::shims::dispatch::Context;

/// Targets that share a value. A GPU that is not in the matrix belongs with the newest older one that is.
pub struct Tier<'a, T> {
    pub contexts: Vec<&'a Context>,
    pub value: T,
    /// A Julia condition that holds on this tier's targets, given that the earlier tiers' conditions do not.
    pub condition: String,
}

impl<T> Tier<'_, T> {
    pub fn oldest(&self) -> Sm {
        self.contexts[0].target.sm
    }
}

/// Groups the values of targets, which come oldest first. The tiers come in the order in which to test for them.
pub fn tiers<'a, T: PartialEq>(values: impl IntoIterator<Item = (&'a Context, T)>) -> Vec<Tier<'a, T>> {
    let (mut general, mut specific): (Vec<Tier<T>>, Vec<Tier<T>>) = (Vec::new(), Vec::new());
    // The newest family comes first, since a later member of a family also passes the test for an earlier one.
    let mut families = Vec::new();
    for (context, value) in values {
        let Sm { number, suffix } = context.target.sm;
        let tier = |value, condition| Tier { contexts: vec![context], value, condition };
        match (general.last_mut(), suffix) {
            (Some(older), _) if older.value == value => older.contexts.push(context),
            (_, None) => general.push(tier(value, format!("Support.sm() >= {number}"))),
            (_, Some('f')) => families.insert(0, tier(value, format!("Support.in_family({number})"))),
            (_, Some(_)) => specific.insert(0, tier(value, format!("Support.is_specific({number})"))),
        }
    }
    specific.extend(families.into_iter().chain(general.into_iter().rev()));
    specific
}
