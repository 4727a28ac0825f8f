//! An input on which a module's IR and its PTX differ.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How many of the input's values a message lists.
const VALUES_SHOWN: usize = 8;

/// An input on which a module's IR and its PTX behave differently.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Counterexample {
    /// Each parameter, special register and scalar in memory that was read, such as `[%in+4] = i32 7`.
    pub input: Vec<String>,
    /// The thing that differs: a place in memory, the result, an event, or how the thread ends.
    pub subject: String,
    /// The value that the IR gives.
    pub expected: String,
    /// The value that the PTX gives.
    pub actual: String,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, value) in self.input.iter().take(VALUES_SHOWN).enumerate() {
            writeln!(f, "{:9} {value}", if index == 0 { "input:" } else { "" })?;
        }
        if self.input.len() > VALUES_SHOWN {
            writeln!(f, "{:9} and {} more, which `--format json` lists", "", self.input.len() - VALUES_SHOWN)?;
        }
        write!(f, "at:       {}\nexpected: {}\nactual:   {}", self.subject, self.expected, self.actual)
    }
}
