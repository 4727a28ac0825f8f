//! Matches patterns against a whole module: as instructions, or else as plain text.

use super::{Instruction, Item, Listing, count_matches, spaced};
use std::collections::BTreeMap;

/// What patterns are matched against: a module, or one of its functions.
pub struct Subject<'m, 'a> {
    instructions: Vec<&'m Instruction<'a>>,
    /// Headers, declarations and instructions, each on a line with fixed spacing.
    text: String,
}

impl<'m, 'a> Subject<'m, 'a> {
    pub fn of(module: &'m Listing<'a>) -> Self {
        Self::of_items(&module.items)
    }

    /// Returns a subject for each function, by the function's name.
    pub fn of_each_function(module: &'m Listing<'a>) -> BTreeMap<&'a str, Self> {
        let named = |item: &'m Item<'a>| match item {
            Item::Function(function) => Some((function.name, Self::of_items(std::slice::from_ref(item)))),
            Item::Declaration(_) => None,
        };
        module.items.iter().filter_map(named).collect()
    }

    fn of_items(items: &'m [Item<'a>]) -> Self {
        let (mut instructions, mut lines) = (Vec::new(), Vec::new());
        for item in items {
            match item {
                Item::Declaration(tokens) => lines.push(spaced(tokens)),
                Item::Function(function) => {
                    lines.push(spaced(&function.header));
                    lines.extend(function.instructions().map(Instruction::to_string));
                    instructions.extend(function.instructions());
                }
            }
        }
        Self { instructions, text: lines.join("\n") }
    }

    /// Counts the instructions that match a pattern, or if none does, the occurrences of its text.
    pub fn count(&self, pattern: &str) -> usize {
        let occurrences = |alternative: &str| {
            let piece = itertools::join(alternative.split_whitespace(), " ");
            let is_letter = |found: Option<char>| found.is_some_and(|found| found.is_ascii_alphabetic());
            // A match must not be part of a longer word, as `call` is of `recall`.
            let stands_alone = |(start, _): &(usize, &str)| {
                let before = is_letter(self.text[..*start].chars().last()) && is_letter(piece.chars().next());
                let after =
                    is_letter(self.text[start + piece.len()..].chars().next()) && is_letter(piece.chars().last());
                !piece.is_empty() && !before && !after
            };
            self.text.match_indices(&piece).filter(stands_alone).count()
        };
        match count_matches(pattern, &self.instructions) {
            0 => pattern.split('|').map(occurrences).sum(),
            matched => matched,
        }
    }

    /// Returns one sentence for each pattern that is missing, is there although forbidden, or is there too often or too
    /// seldom.
    pub fn unmet(&self, expect: &[String], forbid: &[String], counts: &[(String, usize)]) -> Vec<String> {
        let missing =
            expect.iter().filter(|pattern| self.count(pattern) == 0).map(|pattern| format!("lacks `{pattern}`"));
        let present = forbid.iter().filter(|pattern| self.count(pattern) > 0).map(|pattern| format!("has `{pattern}`"));
        let miscounted = counts.iter().filter_map(|(pattern, wanted)| {
            let found = self.count(pattern);
            (found != *wanted)
                .then(|| format!("has `{pattern}` {}, not {wanted}", crate::base::text::count(found, "time")))
        });
        missing.chain(present).chain(miscounted).collect()
    }
}
