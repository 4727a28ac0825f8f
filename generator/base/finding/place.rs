//! Where in the user's code a finding is.

use crate::base::symbol;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A place in the user's code. The default value stands for the whole module.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The function's symbol, which is empty for the whole module.
    pub function: String,
    /// The source position as `file:line`, if the module has debug information.
    pub line: Option<String>,
}

impl Place {
    pub(crate) fn function(name: &str) -> Self {
        Self { function: name.to_owned(), line: None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.function.is_empty() {
            write!(f, "in function `{}`", symbol::readable(&self.function))?;
        }
        self.line.as_ref().map_or(Ok(()), |line| write!(f, " at {line}"))
    }
}
