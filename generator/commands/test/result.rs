//! The result of testing one cell.

use crate::driving::cell::Cell;
use crate::languages::Sm;
use crate::shims::dispatch::Form;
use crate::shims::spec::Shim;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub const DIFFERS: &str = "differs from its snapshot";
pub const UNRECORDED: &str = "has no snapshot yet";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    /// The cell is refused, as the shim's file says that it should be.
    Refused,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellResult {
    pub shim: String,
    pub toolchain: String,
    pub sm: Sm,
    pub form: Form,
    pub status: Status,
    /// Why the cell failed or was skipped.
    pub problems: Vec<String>,
    /// What the cell's snapshot should hold: refusals, and the plain kernels' PTX in normal form.
    pub text: Arc<str>,
}

impl CellResult {
    pub fn new(cell: &Cell, text: String, problems: Vec<String>) -> Self {
        let status = match cell.form() {
            _ if !problems.is_empty() => Status::Failed,
            Form::Refused => Status::Refused,
            _ => Status::Passed,
        };
        let (toolchain, sm) = (cell.context.toolchain.name.clone(), cell.context.target.sm);
        Self { shim: cell.shim.name.clone(), toolchain, sm, form: cell.form(), status, problems, text: text.into() }
    }

    pub fn skipped(shim: &Shim, toolchain: &str, sm: Sm, reason: &str) -> Self {
        let (shim, toolchain, problems) = (shim.name.clone(), toolchain.to_owned(), vec![reason.to_owned()]);
        Self { shim, toolchain, sm, form: Form::Refused, status: Status::Skipped, problems, text: "".into() }
    }

    pub fn fail(&mut self, problem: String) {
        self.status = Status::Failed;
        self.problems.push(problem);
    }

    /// Whether the cell has a text for its snapshot.
    pub fn has_text(&self) -> bool {
        matches!(self.status, Status::Passed | Status::Refused)
    }

    /// Takes back a failure that came only from comparing the cell with its snapshot.
    pub fn forget_comparison(&mut self) {
        if self.status == Status::Failed && self.faults().next().is_none() {
            self.problems.clear();
            self.status = if self.form == Form::Refused { Status::Refused } else { Status::Passed };
        }
    }

    /// The cell's failures, other than a snapshot that is missing or differs.
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        let problems = self.problems.iter().map(String::as_str);
        problems.filter(|problem| self.status == Status::Failed && ![DIFFERS, UNRECORDED].contains(problem))
    }
}

impl std::fmt::Display for CellResult {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} with {} on {}", self.shim, self.toolchain, self.sm)
    }
}
