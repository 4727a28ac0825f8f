//! What ptxshim found in a user's module, and where.

mod counterexample;
mod place;

pub use counterexample::Counterexample;
pub use place::Place;

use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};

/// What ptxshim did about a finding. The variants are ordered by severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The module was changed, though it was not seen to go wrong as it is.
    Precaution,
    /// The code works here, but not under every front end or with every flag.
    Warning,
    /// Nothing was found, but validation could not compare the PTX with the IR.
    Untested,
    /// The code would have been miscompiled, and was rewritten. JSON calls this `mended`.
    #[serde(rename = "mended")]
    Repaired,
    /// The code cannot be compiled correctly, so no PTX was produced.
    Refused,
}

/// One problem in a module, with what ptxshim did about it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Finding {
    /// The stable name of this kind of problem.
    pub code: String,
    /// What ptxshim did about the problem.
    pub outcome: Outcome,
    /// A description of the cause. A refusal's message ends with what the user can do instead.
    pub message: String,
    /// The function and source line that the problem is in.
    pub place: Place,
    /// An input that shows a miscompilation. The message quotes it.
    pub counterexample: Option<Box<Counterexample>>,
}

impl Finding {
    /// The message's first line and the code, without the place.
    pub(crate) fn summary(&self) -> String {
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
