//! Chooses identifiers for a body's values in the language that the body is translated to.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

pub trait Keywords {
    const SORTED: &[&str];

    fn unreserved(name: &str) -> String {
        if Self::SORTED.binary_search(&name).is_ok() { format!("{name}_") } else { name.to_owned() }
    }

    /// Converts text to the nearest snake-case identifier.
    fn identifier(text: &str) -> String {
        let parts: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
        let name = parts.join("_").to_ascii_lowercase();
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) { Self::unreserved(&name) } else { format!("v{name}") }
    }
}

#[derive(Clone, Default)]
pub struct Names<K> {
    given: HashMap<String, String>,
    taken: HashSet<String>,
    language: PhantomData<K>,
}

impl<K: Keywords> Names<K> {
    /// The name for `%local`, which no other value of the body has.
    pub fn of(&mut self, local: &str) -> String {
        let local = local.trim_start_matches('%');
        self.given.get(local).cloned().unwrap_or_else(|| {
            let name = self.temporary(local);
            self.given.insert(local.to_owned(), name.clone());
            name
        })
    }

    /// The name that a parameter has been given.
    pub fn given(&self, param: &str) -> &str {
        &self.given[param]
    }

    /// A name for a value that the translation adds.
    pub fn temporary(&mut self, hint: &str) -> String {
        let base = K::identifier(hint);
        let numbered = (2..).map(|number| format!("{}_{number}", base.trim_end_matches('_')));
        let mut candidates = std::iter::once(base.clone()).chain(numbered);
        candidates.find(|name| self.taken.insert(name.clone())).expect("the numbers never end")
    }
}

/// Converts a name such as `cp_async` to `CpAsync`.
pub fn camel_case(name: &str) -> String {
    let parts = name.split('_').filter_map(|part| part.split_at_checked(1));
    parts.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}
