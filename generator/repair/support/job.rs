//! What a repair is given, and what it reports.

use super::listing;
use crate::finding::{Finding, Outcome, Place};
use crate::llvm::{LoadedModule, Value};
use crate::passes::inline;
use crate::spec::{PtxVersion, Sm};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// In the front end, before the optimiser.
    Early,
    /// In the back end, after the optimiser, which may itself have made what needs repairing.
    Late,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub stage: Stage,
    /// The true target, which the back end may not know.
    pub sm: Sm,
    pub ptx_limit: PtxVersion,
    /// The back end's data layout, if that is another LLVM.
    pub backend_layout: Option<String>,
    /// The codes of the repairs to leave out.
    pub off: Vec<String>,
    /// A pipeline to try on copies of the module, to tell a mark that changes the outcome from a precaution.
    pub trial: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub findings: BTreeSet<Finding>,
    /// What the inline PTX that was added needs.
    pub least_ptx: Option<PtxVersion>,
    /// Kernels, each with a directive that its PTX must have.
    pub directives: Vec<(String, String)>,
    /// Whether a refusal is for want of an instruction on this target.
    pub has_back_end_failed: bool,
}

pub struct Job<'j, 'c> {
    pub module: &'j mut LoadedModule<'c>,
    pub request: &'j Request,
    pub report: &'j mut Report,
    code: &'static str,
    /// Names by text, of the helpers that are linked and not yet inlined.
    helpers: HashMap<String, String>,
}

impl<'j, 'c> Job<'j, 'c> {
    pub fn new(
        module: &'j mut LoadedModule<'c>,
        request: &'j Request,
        code: &'static str,
        report: &'j mut Report,
    ) -> Self {
        Self { module, request, report, code, helpers: HashMap::new() }
    }

    /// `at` is an instruction or a function.
    pub fn found(&mut self, outcome: Outcome, at: Value, message: impl Into<String>) {
        let place = Place::of(at);
        self.report.findings.insert(Finding { code: self.code.to_owned(), outcome, message: message.into(), place });
    }

    /// Links a function with this body, whose first block is `entry` and whose parameters are `%a`, `%b` and so on.
    pub fn helper(
        &mut self,
        result: impl Display,
        parameters: &[impl Display],
        body: &str,
    ) -> Result<Value<'c>, String> {
        let parameters =
            itertools::join(parameters.iter().zip(parameter_names()).map(|(ty, name)| format!("{ty} {name}")), ", ");
        let define = |name: &str| {
            let function = format!("define {result} @{name}({parameters}) alwaysinline {{\nentry:\n{body}\n}}");
            format!("{}\n{function}", declarations(body))
        };
        let fresh = format!("ptxshim.repair.{}", self.helpers.len());
        let name = self.helpers.entry(define("")).or_insert(fresh);
        self.module.helper(name, || define(name))
    }

    /// Puts a helper with this body in the place of an instruction.
    pub fn replace(&mut self, instruction: Value<'c>, arguments: &[Value<'c>], body: &str) -> Result<(), String> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let helper = self.helper(instruction.ty(), &types, body)?;
        instruction.replace_with(instruction.call_before(helper, arguments));
        Ok(())
    }

    pub fn inline_helpers(&mut self) -> Result<(), String> {
        if std::mem::take(&mut self.helpers).is_empty() { Ok(()) } else { inline::inline_helpers(self.module) }
    }
}

pub fn parameter_names() -> impl Iterator<Item = String> {
    ('a'..='z').map(|letter| format!("%{letter}"))
}

/// Declares each intrinsic that a body calls.
pub fn declarations(body: &str) -> String {
    let declare = |line: &str| {
        let (result, rest) = line.split_once("call ")?.1.split_once(" @llvm.")?;
        let (name, arguments) = rest.rsplit_once(')')?.0.split_once('(')?;
        let types = arguments.split(", ").filter_map(|argument| Some(argument.rsplit_once(' ')?.0));
        Some(format!("declare {} @llvm.{name}({})", listing::without_flags(result), itertools::join(types, ", ")))
    };
    itertools::join(body.lines().filter_map(declare).collect::<BTreeSet<_>>(), "\n")
}
