//! What ptxshim found in a user's module, and where.

mod counterexample;
mod place;

pub use counterexample::Counterexample;
pub use place::Place;

use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The module was changed, though it was not seen to go wrong as it is.
    Precaution,
    /// It works here, but not under every front end or with every flag.
    Warning,
    /// Nothing was found, but validation could not compare the PTX with the IR.
    Untested,
    /// Format 1 calls it `mended`.
    #[serde(rename = "mended")]
    Repaired,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub code: String,
    pub outcome: Outcome,
    /// The cause. A refusal's ends with a way out.
    pub message: String,
    pub place: Place,
    /// For a miscompilation. The message quotes it.
    pub counterexample: Option<Box<Counterexample>>,
}

impl Finding {
    /// The message's first line and the code, without the place.
    pub fn summary(&self) -> String {
        format!("{} [{}]", self.message.lines().next().unwrap_or_default(), self.code)
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.place == Place::default() { "" } else { ": " };
        // The code stays on the first line of a message that quotes the source.
        let (first, quoted) = self.message.split_at(self.message.find('\n').unwrap_or(self.message.len()));
        write!(f, "{}{separator}{first} [{}]{quoted}", self.place, self.code)
    }
}
