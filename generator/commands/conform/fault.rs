//! Groups the cells that fail into kinds of fault, each with a small program that shows it.

use super::cells::Cell;
use super::judge::{self, Compiler, Judge, Outcome};
use super::program::Program;
use super::reduce::reduce;
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::shims::dispatch::Context;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

/// The number of words from a fault's name that go into its file's name.
const WORDS_IN_FILE_NAME: usize = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Wrong code, identified by the operations that are left after reduction.
    Wrong(String),
    /// A refusal, identified by its reason without the types in an intrinsic's name.
    Refused(String),
}

pub struct Fault<'a> {
    pub kind: Kind,
    pub cells: Vec<&'a Cell<'a>>,
    pub example: Example<'a>,
}

/// A program that fails.
#[derive(Clone)]
pub struct Example<'a> {
    pub program: Program,
    pub context: &'a Context,
    /// The compiler that fails. It is `Lower` only where `lower` emits wrong code, or where it alone fails.
    pub compiler: Compiler,
    pub outcome: Outcome,
}

fn without_types(reason: &str) -> String {
    let is_type =
        |part: &&str| part.starts_with(['i', 'f', 'b', 'v', 'p']) && part.ends_with(|c: char| c.is_ascii_digit());
    let quoted = |part: &str| match part.starts_with("llvm.") {
        true => part.split('.').filter(|part| !is_type(part)).join("."),
        false => part.to_owned(),
    };
    reason.split('`').map(quoted).join("`")
}

impl<'a> Example<'a> {
    /// Makes an example for each different way in which the cell fails.
    fn all_of(cell: &Cell<'a>) -> Vec<Self> {
        let of = |compiler, outcome: &Outcome| Self {
            program: cell.program.clone(),
            context: cell.context,
            compiler,
            outcome: outcome.clone(),
        };
        let (plain, lowered) = (of(Compiler::Plain, &cell.plain), of(Compiler::Lower, &cell.lowered));
        match (&cell.plain, &cell.lowered) {
            (Outcome::Refused { .. }, Outcome::Wrong { .. }) => vec![plain, lowered],
            (_, Outcome::Wrong { .. }) => vec![lowered],
            (Outcome::Wrong { .. } | Outcome::Refused { .. }, _) => vec![plain],
            (_, Outcome::Refused { .. }) => vec![lowered],
            _ => Vec::new(),
        }
    }

    fn kind(&self) -> Kind {
        match &self.outcome {
            Outcome::Refused { reason } => Kind::Refused(without_types(reason)),
            _ => Kind::Wrong(self.program.operations()),
        }
    }

    /// Compiles another program in the same way, and returns its outcome if it fails alike.
    fn failure_of(&self, judge: &Judge, program: &Program) -> Result<Option<Outcome>> {
        let mut compiled = judge.compile(self.context, &[program], self.compiler)?;
        if !self.outcome.is_wrong() {
            compiled = judge.assemble(self.context, compiled)?;
            if compiled[0].is_ok() {
                return Ok(None);
            }
        }
        let other = Self { outcome: judge.outcome(self.context, program, &compiled[0]), ..self.clone() };
        let is_alike = if self.outcome.is_wrong() { other.outcome.is_wrong() } else { other.kind() == self.kind() };
        Ok(is_alike.then_some(other.outcome))
    }

    fn reduced(&self, judge: &Judge) -> Result<Self> {
        if self.outcome.hangs() {
            return Ok(self.clone());
        }
        let (program, outcome) = reduce(self.program.clone(), |program| self.failure_of(judge, program))?;
        Ok(Self { program, outcome: outcome.unwrap_or_else(|| self.outcome.clone()), ..*self })
    }

    /// A sort key that puts the clearest example of a fault first.
    fn rank(&self) -> impl Ord + use<> {
        (self.compiler != Compiler::Lower, self.program.text().len())
    }

    /// A module for a bug report, which says in comments what goes wrong and how to see it.
    pub fn text(&self, file: &str) -> String {
        let (toolchain, target) = (&self.context.toolchain, self.context.target);
        let (subject, command) = match self.compiler {
            Compiler::Plain if toolchain.front == toolchain.backend => (
                format!("LLVM {}", self.context.backend),
                format!(
                    "opt -passes='default<O2>' -mcpu={0} {file} | llc -mcpu={0} -mattr=+{1}",
                    target.cpu,
                    target.backend_ptx.feature()
                ),
            ),
            Compiler::Plain => (
                toolchain.name.clone(),
                format!("ptxshim check {file} --toolchain {} --sm {}", toolchain.name, target.sm),
            ),
            _ => (
                "ptxshim".to_owned(),
                format!("ptxshim lower {file} --toolchain {} --sm {}", toolchain.name, target.sm),
            ),
        };
        let what = match &self.outcome {
            Outcome::Wrong { symptom, counterexample } => {
                format!("{subject} miscompiles this for {}: the PTX {symptom}.\n{counterexample}", target.sm)
            }
            Outcome::Refused { reason } | Outcome::Inconclusive { reason } => {
                format!("{subject} cannot compile this for {}: {reason}.", target.sm)
            }
            Outcome::Right { .. } => String::new(),
        };
        let comment =
            format!("{what}\n\n{command}\nReduced from the program `{}` of `ptxshim conform`.", self.program.name());
        format!("{}\n{}", text::indent(&comment, "; "), judge::source(&[&self.program], self.compiler))
    }
}

impl Fault<'_> {
    pub fn name(&self) -> &str {
        let (Kind::Wrong(name) | Kind::Refused(name)) = &self.kind;
        name
    }

    pub fn file_name(&self) -> String {
        let class = if matches!(self.kind, Kind::Wrong(_)) { "wrong" } else { "refused" };
        file_name(class, self.name(), "ll")
    }
}

/// The name of the file for a fault of this class and name.
pub fn file_name(class: &str, name: &str, extension: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words = words.take(WORDS_IN_FILE_NAME).join("-").to_lowercase();
    format!("{class}-{words}-{}.{extension}", &Digest::of_bytes(name.as_bytes()).hex()[..4])
}

/// Groups the failing cells into faults, with wrong code before refusals.
pub fn group<'a>(judge: &Judge, cells: &'a [Cell<'a>]) -> Result<Vec<Fault<'a>>> {
    let failures = cells.iter().flat_map(|cell| Example::all_of(cell).into_iter().map(move |example| (example, cell)));
    // A refusal already has its kind. Wrong code gets one only by reduction, so each wrong program starts as its own
    // group.
    let mut groups = IndexMap::<_, Vec<(Example, &Cell)>>::new();
    for (example, cell) in failures {
        let key =
            if example.outcome.is_wrong() { Kind::Wrong(example.program.name().to_owned()) } else { example.kind() };
        groups.entry(key).or_default().push((example, cell));
    }
    let bar = progress::bar(format!("Reducing {}", text::count(groups.len(), "failure")), groups.len());
    let groups = groups.into_values().collect_vec().into_par_iter();
    let reduced = groups.map(|failures| faults_of(judge, failures).inspect(|_| bar.inc(1)));

    let mut faults = std::collections::BTreeMap::<Kind, Fault>::new();
    for mut fault in reduced.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        if let Some(earlier) = faults.remove(&fault.kind) {
            fault.cells.splice(..0, earlier.cells);
            fault.example = std::cmp::min_by_key(earlier.example, fault.example, Example::rank);
        }
        faults.insert(fault.kind.clone(), fault);
    }
    Ok(faults.into_values().collect())
}

/// Reduces the failures of one group. One program may meet different faults in different contexts. It is reduced again
/// wherever the result does not fail.
fn faults_of<'a>(judge: &Judge, mut failures: Vec<(Example<'a>, &'a Cell<'a>)>) -> Result<Vec<Fault<'a>>> {
    let mut faults = Vec::new();
    // Later contexts go first, since a bug report is about the newest LLVM that has the bug.
    failures.reverse();
    while let Some(best) = failures.iter().position_min_by_key(|(example, _)| example.rank()) {
        let (original, cell) = failures.remove(best);
        let example = original.reduced(judge)?;
        let (mut cells, mut others) = (vec![cell], Vec::new());
        for (other, cell) in failures {
            let is_settled = !example.outcome.is_wrong() || example.kind() == original.kind();
            match is_settled || other.failure_of(judge, &example.program)?.is_some() {
                true => cells.push(cell),
                false => others.push((other, cell)),
            }
        }
        failures = others;
        cells.reverse();
        faults.push(Fault { kind: example.kind(), cells, example });
    }
    Ok(faults)
}
