//! What a repair is given, and what it reports.

use crate::base::finding::{Finding, Outcome, Place};
use crate::languages::ir::{self, Token};
use crate::languages::{PtxVersion, Sm};
use crate::rewriting::llvm::{Builder, Layout, LoadedModule, Value, is_fast_math_flag};
use crate::rewriting::passes::inline;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// Runs in the front end, before the optimiser.
    Early,
    /// Runs in the back end, while libdevice can still be linked.
    Library,
    /// Runs in the back end, after the optimiser, which may itself introduce operations that need a repair.
    Late,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub stage: Stage,
    /// The real target, which the back end may not know.
    pub sm: Sm,
    pub ptx_limit: PtxVersion,
    /// The back end's data layout, if the back end is another LLVM than the one that runs this stage.
    pub backend_layout: Option<String>,
    /// Whether other modules will be linked with this one later.
    pub relocatable: bool,
    /// Whether the output is the IR, which cannot hold an edit of the PTX.
    pub emits_ir: bool,
    /// The codes of the repairs to leave out.
    pub off: Vec<String>,
    /// Passes to run on the module with and without a repair, to tell whether it is needed or only a precaution.
    pub comparison_passes: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub findings: BTreeSet<Finding>,
    /// The PTX version that the added inline PTX needs.
    pub least_ptx: Option<PtxVersion>,
    /// Kernels, each with a directive that its PTX must have.
    pub directives: Vec<(String, String)>,
    /// Variables that are declared before their definition, whose type the declaration must repeat.
    pub declared_early: Vec<String>,
    /// Intrinsics that the optimiser must not recognise.
    pub hidden: Vec<String>,
    /// Whether a refusal is because this target lacks an instruction.
    pub has_back_end_failed: bool,
    /// Whether calls of libdevice may have been added.
    pub needs_libdevice: bool,
    /// The largest number of `getelementptr` instructions in one function, after the last stage.
    pub most_addresses: usize,
    /// The notes that the user must see even without `--explain`.
    pub notes: Vec<String>,
}

pub struct Job<'j, 'c> {
    pub module: &'j mut LoadedModule<'c>,
    pub request: &'j Request,
    pub report: &'j mut Report,
    /// The back end's data layout.
    pub layout: Rc<Layout>,
    code: &'static str,
    /// The helpers that are linked and not yet inlined: the name of each, by its text.
    helpers: HashMap<String, String>,
}

impl<'j, 'c> Job<'j, 'c> {
    pub fn new(
        module: &'j mut LoadedModule<'c>,
        request: &'j Request,
        code: &'static str,
        report: &'j mut Report,
    ) -> Self {
        let layout = Layout::new(&module.machine.data_layout).into();
        Self { module, request, report, layout, code, helpers: HashMap::new() }
    }

    /// Reports a finding at an instruction or a function.
    pub fn found(&mut self, outcome: Outcome, at: Value, message: impl Into<String>) {
        self.found_at(outcome, Place::of(at), message);
    }

    /// Reports a finding that belongs to no function.
    pub fn found_in_module(&mut self, outcome: Outcome, message: String) {
        self.found_at(outcome, Place::default(), message);
    }

    pub fn found_at(&mut self, outcome: Outcome, place: Place, message: impl Into<String>) {
        self.report.findings.insert(Finding {
            code: self.code.to_owned(),
            outcome,
            message: message.into(),
            place,
            counterexample: None,
        });
    }

    /// Links a function with this body, whose first block is `entry` and whose parameters are `%a`, `%b` and so on.
    pub fn helper(
        &mut self,
        result: impl Display,
        parameters: &[impl Display],
        body: &str,
    ) -> Result<Value<'c>, String> {
        let define = |name: &str| definition(name, &result, parameters, "alwaysinline", body);
        let fresh = format!("ptxshim.repair.{}", self.helpers.len());
        let name = self.helpers.entry(define("")).or_insert(fresh);
        self.module.helper(name, || define(name))
    }

    /// Puts a helper with this body in the place of an instruction.
    pub fn replace(&mut self, instruction: Value<'c>, arguments: &[Value<'c>], body: &str) -> Result<(), String> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let helper = self.helper(instruction.ty(), &types, body)?;
        instruction.replace_with(Builder::before(instruction).call(helper, arguments));
        Ok(())
    }

    /// Notes the PTX version that added inline PTX needs. Beyond the limit, it refuses `what` and returns false.
    pub fn require_ptx(&mut self, least: PtxVersion, at: Value, what: &str) -> bool {
        let limit = self.request.ptx_limit;
        if least > limit {
            self.found(Outcome::Refused, at, format!("{what} needs PTX {least}, but the limit is {limit}"));
        } else {
            self.report.least_ptx = self.report.least_ptx.max(Some(least));
        }
        least <= limit
    }

    /// Whether the target is at least `least`. If it is older, this also refuses `what`.
    pub fn require_sm(&mut self, least: u16, at: Value, what: &str) -> bool {
        let sm = self.request.sm;
        if sm.number < least {
            self.found(Outcome::Refused, at, format!("{what} needs sm_{least} or newer, but the target is {sm}"));
        }
        sm.number >= least
    }

    /// Reports a repair that is made in the PTX alone, or refuses the module if the output is IR.
    pub fn found_for_ptx(&mut self, at: Value, cause: String) {
        let (outcome, message) = outcome_of_ptx_edit(self.request.emits_ir, cause);
        self.found(outcome, at, message);
    }

    pub fn inline_helpers(&mut self) -> Result<(), String> {
        if std::mem::take(&mut self.helpers).is_empty() { Ok(()) } else { inline::inline_helpers(self.module) }
    }
}

/// Returns the outcome and the message for a fault that only an edit of the PTX repairs.
pub fn outcome_of_ptx_edit(emits_ir: bool, cause: String) -> (Outcome, String) {
    match emits_ir {
        true => (Outcome::Refused, format!("{cause}, and the IR cannot hold the repair; use `--emit ptx`")),
        false => (Outcome::Repaired, cause),
    }
}

/// Writes a module that defines one function, whose first block is `entry` and whose parameters are `%a`, `%b` and so
/// on.
pub fn definition(
    name: &str,
    result: impl Display,
    parameters: &[impl Display],
    attributes: &str,
    body: &str,
) -> String {
    let parameters = parameters.iter().zip(parameter_names()).map(|(ty, name)| format!("{ty} {name}"));
    let header = format!("define {result} @{name}({}) {attributes}", itertools::join(parameters, ", "));
    format!("{}\n{header} {{\nentry:\n{body}\n}}", declarations(body))
}

pub fn parameter_names() -> impl Iterator<Item = String> {
    ('a'..='z').map(|letter| format!("%{letter}"))
}

/// Declares each intrinsic and function of libdevice that a body calls. Each argument must be a name or a literal.
pub fn declarations(body: &str) -> String {
    let text = |tokens: &[Token]| Some(&body[tokens.first()?.span.start as usize..tokens.last()?.span.end as usize]);
    let declare = |line: &[Token]| {
        let call = line.split(|token| token.text == "call").nth(1)?;
        let (result, rest) = call.split_at(
            call.iter().position(|token| ["@llvm.", "@__nv_"].iter().any(|start| token.text.starts_with(start)))?,
        );
        let result = text(&result[result.iter().take_while(|token| is_fast_math_flag(token)).count()..])?;
        let mut depth = 0;
        let arguments = rest[1..].split(|token| {
            let is_separator = depth == 0 || (depth == 1 && matches!(token.text, "," | ")"));
            depth += token.nesting();
            is_separator
        });
        let types = arguments.filter_map(|argument| text(argument.split_last()?.1));
        Some(format!("declare {result} {}({})", rest[0].text, itertools::join(types, ", ")))
    };
    let tokens: Vec<Token> = ir::lex(body).collect();
    let declared: BTreeSet<String> = tokens.chunk_by(|_, next| !next.starts_line).filter_map(declare).collect();
    itertools::join(declared, "\n")
}
