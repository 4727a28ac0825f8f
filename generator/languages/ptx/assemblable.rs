//! Turns the normal form back into PTX that ptxas accepts.

use super::normal::REGISTER_CLASSES;
use super::{Listing, spaced, tokens};
use std::collections::HashSet;

/// Returns a register's class, such as `%rd` for `%rd12`, if the token is a register of the normal form.
pub(super) fn register_class(token: &str) -> Option<&'static str> {
    let stem = token.trim_end_matches(|c: char| c.is_ascii_digit());
    REGISTER_CLASSES.iter().map(|(prefix, _)| *prefix).find(|prefix| *prefix == stem && stem != token)
}

/// Declares the registers of a text in normal form again. Each function's name gets `suffix`, so that versions of it
/// can share a module.
pub fn assemblable(normal: &str, suffix: &str) -> String {
    let defined: HashSet<&str> = Listing::parse(normal).functions().map(|function| function.name).collect();
    let rename = |token: &&str| format!("{token}{}", if defined.contains(token) { suffix } else { "" });
    let mut text = String::new();
    for item in normal.split_inclusive("\n}\n") {
        let lines: Vec<Vec<&str>> = item.lines().map(tokens).collect();
        let highest = |prefix: &str| {
            let own = lines
                .iter()
                .flatten()
                .filter(|token| token.starts_with(prefix) && register_class(token) == Some(prefix));
            own.filter_map(|token| token[prefix.len()..].parse::<u32>().ok()).max()
        };
        for line in &lines {
            text += &spaced(&line.iter().map(rename).collect::<Vec<_>>());
            text.push('\n');
            if line.len() > 1 && line.last() == Some(&"{") {
                let declaration = |(prefix, types): &(&str, &[&str])| {
                    Some(format!(".reg {} {prefix}<{}>;\n", types[0], u64::from(highest(prefix)?) + 1))
                };
                text.extend(REGISTER_CLASSES.iter().filter_map(declaration));
            }
        }
    }
    text
}
