//! How much of a module validation has seen.

use crate::base::text;
use serde::{Deserialize, Serialize};
use std::fmt;

/// How much of a module validation has compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// The kernels and exported functions.
    pub functions: Vec<FunctionCoverage>,
    /// The number of blocks in these functions and their callees.
    pub blocks: usize,
    /// The number of blocks reached by an input on which both sides were compared.
    pub blocks_reached: usize,
}

/// How much of one kernel or exported function validation has compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionCoverage {
    /// The function's name.
    pub name: String,
    /// The number of inputs on which both sides were compared.
    pub inputs: usize,
    /// The number of inputs that showed nothing, for instance because they reach undefined behaviour.
    pub discarded: usize,
    /// The number of blocks in the function itself, without its callees.
    pub blocks: usize,
    /// The number of those blocks that a compared input reached.
    pub blocks_reached: usize,
    /// Why no input could be compared, if none could.
    pub inconclusive: Option<String>,
}

impl FunctionCoverage {
    pub(crate) fn inconclusive(name: &str, reason: String) -> Self {
        Self { name: name.to_owned(), inconclusive: Some(reason), ..Self::default() }
    }
}

impl Coverage {
    /// The coverage of a module that could not be run at all.
    pub(crate) fn none(name: &str, reason: String) -> Self {
        Self { functions: vec![FunctionCoverage::inconclusive(name, reason)], ..Self::default() }
    }

    /// The number of functions on which at least one input was compared.
    pub fn tested(&self) -> usize {
        self.functions.iter().filter(|function| function.inconclusive.is_none()).count()
    }

    /// The number of inputs that were compared, over all functions.
    pub fn inputs(&self) -> usize {
        self.functions.iter().map(|function| function.inputs).sum()
    }

    /// The functions on which no input could be compared, each with the reason.
    pub fn inconclusive(&self) -> impl Iterator<Item = (&str, &str)> {
        self.functions.iter().filter_map(|function| Some((function.name.as_str(), function.inconclusive.as_deref()?)))
    }
}

/// Prints a summary such as "2 of 3 functions on 512 inputs, reaching 9 of 12 blocks".
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} of {} on {}, reaching {} of {}",
            self.tested(),
            text::count(self.functions.len(), "function"),
            text::count(self.inputs(), "input"),
            self.blocks_reached,
            text::count(self.blocks, "block")
        )
    }
}
