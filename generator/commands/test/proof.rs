//! Proves each revert and repair on its reproducer: wrong without it somewhere, and right with it everywhere.

use super::assembly::{Assembler, Submission};
use super::cached::ResultCache;
use super::proved::{self, Passed, Proved, Statement};
use super::{CellResult, Status};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::finding::Outcome;
use crate::base::{progress, text};
use crate::driving::hosts;
use crate::driving::lower::{self, Assembly, DEFAULT_PASSES, Job, Trace};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::ptx::{self, Subject};
use crate::languages::{SYMBOL_PREFIX, Sm};
use crate::shims::dispatch::{Context, Form};
use crate::shims::spec::{Actions, Project, RepairProof, Reproducer, Tool};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Remedy {
    Revert,
    Repair,
}

/// One reproducer in one context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProofCell {
    pub remedy: Remedy,
    pub code: String,
    pub toolchain: String,
    pub sm: Sm,
    pub is_applied: bool,
    /// Whether the reproducer goes wrong without the revert or repair.
    pub is_needed: bool,
    pub problem: Option<String>,
    /// Whether the outcome was taken from the built-in record of proofs, and not run.
    #[serde(default)]
    pub is_recorded: bool,
}

#[derive(Hash)]
struct Proof {
    remedy: Remedy,
    code: String,
    may_refuse: bool,
    reproducer: Reproducer,
    source: Vec<u8>,
    /// A digest of all the shims, if the reproducer may call any. It is only part of the cache key.
    shims: Option<Digest>,
    /// How the record of proofs knows this one, or `None` if it depends on the shims or is bitcode.
    statement: Option<Statement>,
}

fn proofs(project: &Project, codes: &[String]) -> Result<Vec<Proof>> {
    let reverts =
        project.reverts()?.iter().map(|revert| (Remedy::Revert, revert.name.clone(), false, revert.reproducer.clone()));
    let repairs = RepairProof::all(project.matrix.hosts)?
        .into_iter()
        .map(|proof| (Remedy::Repair, proof.code, proof.refuses, proof.reproducer));
    let chosen = reverts.chain(repairs).filter(|(_, code, ..)| codes.is_empty() || codes.contains(code));
    let namespaces = project.matrix.hosts.iter().filter_map(|it| Some(it.profile().source_files.as_ref()?.namespace));
    let names_a_shim = |text: &str| namespaces.clone().chain([SYMBOL_PREFIX]).any(|word| text.contains(word));
    let overrides =
        project.reverts()?.iter().flat_map(|it| it.actions.override_ir.iter().chain(&it.actions.override_source));
    let overrides_call_shims = overrides.map(String::as_str).any(names_a_shim);
    let read = |(remedy, code, may_refuse, reproducer): (_, _, _, Reproducer)| {
        let source = reproducer.read()?.into_owned();
        let calls_shims = overrides_call_shims || names_a_shim(&String::from_utf8_lossy(&source));
        let shims = if calls_shims { Some(Digest::of(&project.catalogue()?.shims())) } else { None };
        let mut proof = Proof { remedy, code, may_refuse, source, reproducer, shims, statement: None };
        proof.statement = proof.state(project)?;
        Ok(proof)
    };
    chosen.map(read).collect()
}

/// Proves the reverts and repairs with these codes, or all of them if no code is given.
pub fn run(toolbox: &Toolbox, grid: &Grid, codes: &[String], no_cache: bool) -> Result<Vec<ProofCell>> {
    prove_unless_in(&Proved::default(), toolbox, grid, &proofs(&toolbox.project, codes)?, no_cache)
}

/// Gives the outcome of every proof. Unless `prove_all` is set, it runs only those that the built-in record lacks.
pub fn run_whole(toolbox: &Toolbox, grid: &Grid, prove_all: bool, no_cache: bool) -> Result<Vec<ProofCell>> {
    let record = if prove_all { Proved::default() } else { Proved::built_in(&toolbox.project)? };
    prove_unless_in(&record, toolbox, grid, &proofs(&toolbox.project, &[])?, no_cache)
}

/// Proves every built-in revert and repair in the grid's pinned contexts, and returns the text of their record.
pub fn record(toolbox: &Toolbox, mut grid: Grid, no_cache: bool) -> Result<String> {
    if !proved::has_built_in_settings(&toolbox.project)? {
        return Err(Error::new(
            "a project that adds or switches a revert or a repair cannot write the record of proofs",
        ));
    }
    grid.contexts.retain(|context| context.toolchain.tools().into_iter().all(Tool::is_pinned));
    let proofs = proofs(&toolbox.project, &[])?;
    let (cells, mut outcomes) = (prove_unless_in(&Proved::default(), toolbox, &grid, &proofs, no_cache)?, Vec::new());
    for (cell, (proof, _)) in cells.iter().zip(applicable(&grid, &proofs)) {
        let passed = match (&cell.problem, cell.is_applied, cell.is_needed) {
            (Some(problem), ..) => return Err(Error::refusal(format!("{} {problem}", cell.as_result()))),
            (None, true, true) => Passed::Needed,
            (None, true, false) => Passed::NoLongerNeeded,
            (None, false, _) => Passed::NotApplied,
        };
        outcomes.extend(proof.statement.clone().map(|statement| (statement, passed, (&*cell.toolchain, cell.sm))));
    }
    proved::file_text(toolbox, &grid, outcomes)
}

/// Pairs each context with the proofs that apply to it.
fn applicable<'a>(grid: &'a Grid, proofs: &'a [Proof]) -> Vec<(&'a Proof, &'a Context)> {
    let pairs = grid.contexts.iter().flat_map(|context| proofs.iter().map(move |proof| (proof, context)));
    pairs.filter(|(proof, context)| proof.applies_to(context)).collect()
}

/// Returns a cell for each [`applicable`] pair, in that order.
fn prove_unless_in(
    record: &Proved,
    toolbox: &Toolbox,
    grid: &Grid,
    proofs: &[Proof],
    no_cache: bool,
) -> Result<Vec<ProofCell>> {
    let shared = Digest::of(&("proof", toolbox.project.reverts()?));
    let (mut cells, mut assembler) = (Vec::new(), Assembler::default());
    for pairs in applicable(grid, proofs).chunk_by(|(_, a), (_, b)| a.toolchain == b.toolchain) {
        let mut recorded = Vec::new();
        for pairs in pairs.chunk_by(|(_, a), (_, b)| a.target == b.target) {
            let fingerprint = proved::context_fingerprint(toolbox, pairs[0].1)?;
            recorded.extend(pairs.iter().map(|(proof, context)| {
                Some(proof.recorded(context, record.get(proof.statement.as_ref()?, fingerprint.as_ref()?)?))
            }));
        }
        let open = Vec::from_iter(pairs.iter().zip(&recorded).filter(|(_, it)| it.is_none()).map(|(pair, _)| *pair));
        let cache = ResultCache::new(toolbox, &pairs[0].1.toolchain, shared, no_cache)?;
        let prove = |missing: &[&_]| prove_all(toolbox, &mut assembler, missing);
        let has_passed = |cell: &ProofCell| cell.problem.is_none();
        let mut run = cache.get_or_compute(&open, Digest::of, has_passed, prove)?.into_iter();
        cells.extend(recorded.into_iter().filter_map(|cell| cell.or_else(|| run.next())));
    }
    Ok(cells)
}

/// Proves the cells of one toolchain without ptxas, then assembles their PTX in batches. A cell whose PTX is rejected is
/// proved again with ptxas.
fn prove_all(toolbox: &Toolbox, assembler: &mut Assembler, cells: &[&(&Proof, &Context)]) -> Result<Vec<ProofCell>> {
    let Some((_, context)) = cells.first() else { return Ok(Vec::new()) };
    let label =
        format!("Proving reverts and repairs in {} on {}", text::count(cells.len(), "cell"), context.toolchain.name);
    let bar = progress::bar(label, cells.len());
    let drafts = cells.par_iter().map(|(proof, context)| proof.prove(toolbox, context, Assembly::Deferred));
    let drafts: Vec<Draft> = drafts.inspect(|_| bar.inc(1)).collect::<Result<_>>()?;
    let submissions = Vec::from_iter(drafts.iter().map(|draft| &draft.unassembled[..]));
    let complaints = assembler.assemble(toolbox, &context.toolchain.ptxas, &submissions)?;
    let confirm = |((draft, complaint), (proof, context)): ((Draft, Option<String>), &(&Proof, &Context))| {
        Ok(if complaint.is_none() { draft } else { proof.prove(toolbox, context, Assembly::OnDemand)? }.cell)
    };
    drafts.into_par_iter().zip(complaints).zip(cells.par_iter().copied()).map(confirm).collect()
}

struct Draft {
    cell: ProofCell,
    /// The PTX that the cell assumes ptxas to accept.
    unassembled: Vec<Submission>,
}

impl Proof {
    /// Fingerprints the reproducer, what is expected of it, and a revert's actions.
    fn state(&self, project: &Project) -> Result<Option<Statement>> {
        let Reproducer { passes, expect, forbid, count, .. } = &self.reproducer;
        let (Ok(source), None) = (std::str::from_utf8(&self.source), self.shims) else { return Ok(None) };
        let actions = project.reverts()?.iter().find(|revert| revert.name == self.code).map(|revert| {
            let Actions { leave_out, run_before, run_after, options, attributes, hide, override_ir, override_source } =
                &revert.actions;
            [leave_out, run_before, run_after, options, attributes, hide, override_ir, override_source]
        });
        let stated = (Vec::from_iter(source.lines()), passes, expect, forbid, count, self.may_refuse, actions);
        Ok(Some((format!("{}:{}", self.remedy, self.code), proved::fingerprint(&stated))))
    }

    fn recorded(&self, context: &Context, passed: Passed) -> ProofCell {
        ProofCell { is_recorded: true, ..self.cell(context, passed != Passed::NotApplied, passed == Passed::Needed) }
    }

    fn cell(&self, context: &Context, is_applied: bool, is_needed: bool) -> ProofCell {
        let (remedy, code) = (self.remedy, self.code.clone());
        let (toolchain, sm) = (context.toolchain.name.clone(), context.target.sm);
        ProofCell { remedy, code, toolchain, sm, is_applied, is_needed, problem: None, is_recorded: false }
    }

    fn applies_to(&self, context: &Context) -> bool {
        let Reproducer { host, path, requires, .. } = &self.reproducer;
        let is_readable =
            if host.is_none() { context.toolchain.front.has_llvm() } else { context.toolchain.host.compiles(path) };
        is_readable && requires.holds(context)
    }

    fn prove(&self, toolbox: &Toolbox, context: &Context, assembly: Assembly) -> Result<Draft> {
        let (name, own) = (self.reproducer.path.display().to_string(), std::slice::from_ref(&self.code));
        let passes = self.reproducer.passes.as_deref().unwrap_or(DEFAULT_PASSES);
        // Another revert could repair the same fault, and so hide that this one does not.
        let mut others: Vec<String> = toolbox.project.reverts()?.iter().map(|revert| revert.name.clone()).collect();
        others.retain(|name| self.remedy == Remedy::Revert && *name != self.code);
        let all = [&others, own].concat();
        let job = Job { passes, assembly, on: own, off: &others, ..hosts::job(&name, &self.source) };
        let mut unassembled = Vec::new();
        let mut fault_of = |job: &Job| self.fault(toolbox, context, job, &mut unassembled);
        let (fault, trace) = fault_of(&job)?;
        let is_applied = match self.remedy {
            Remedy::Revert => {
                lower::recipe(toolbox, context, &job)?.reverts.iter().any(|revert| revert.name == self.code)
            }
            Remedy::Repair => trace.findings.iter().any(|finding| finding.code == self.code),
        };
        let is_needed = fault.is_some() || (is_applied && fault_of(&Job { off: &all, ..job })?.0.is_some());
        let problem = fault.map(|fault| match (is_applied, self.remedy) {
            (true, _) => format!("does not repair its reproducer, which {fault}"),
            (false, Remedy::Revert) => format!("is needed here, and its `when` leaves it out: its reproducer {fault}"),
            (false, Remedy::Repair) => format!("is needed here, and finds nothing to do: its reproducer {fault}"),
        });
        Ok(Draft { cell: ProofCell { problem, ..self.cell(context, is_applied, is_needed) }, unassembled })
    }

    /// Lowers the reproducer. If it comes out wrong, returns a phrase that completes "the reproducer …".
    fn fault(
        &self,
        toolbox: &Toolbox,
        context: &Context,
        job: &Job,
        unassembled: &mut Vec<Submission>,
    ) -> Result<(Option<String>, Trace)> {
        let Reproducer { expect, forbid, count, .. } = &self.reproducer;
        let (lowered, trace) = lower::lower(toolbox, context, job);
        let faults = match lowered {
            Ok(lowered) => {
                let text = lowered.text();
                let unmet = Subject::of(&ptx::Listing::parse(&text)).unmet(expect, forbid, count);
                unassembled.extend(unmet.is_empty().then(|| Submission::of_module(&text, context.target.sm)).flatten());
                unmet
            }
            Err(error) if !error.is_refusal() => return Err(error),
            Err(_) => {
                let refusals = trace.findings.iter().filter(|finding| finding.outcome == Outcome::Refused);
                let unwanted = refusals.filter(|finding| !self.may_refuse || finding.code != self.code);
                unwanted.map(|finding| format!("is refused: {finding}")).collect()
            }
        };
        Ok(((!faults.is_empty()).then(|| faults.join(" and ")), trace))
    }
}

/// Fails each of the project's own reverts that is applied, and never needed. The cells must cover the whole matrix.
pub fn fail_unproved(project: &Project, cells: &mut [ProofCell]) -> Result<()> {
    for revert in project.reverts()?.iter().filter(|revert| revert.reproducer.built_in.is_none()) {
        let is_applied =
            |cell: &ProofCell| cell.remedy == Remedy::Revert && cell.code == revert.name && cell.is_applied;
        if !cells.iter().any(|cell| is_applied(cell) && cell.is_needed) {
            let problem = "is not proved: without it, its reproducer is right wherever it applies; delete it, or make the reproducer show the fault";
            cells.iter_mut().filter(|cell| is_applied(cell)).for_each(|cell| cell.problem = Some(problem.to_owned()));
        }
    }
    Ok(())
}

impl ProofCell {
    /// The proof as one of the run's cells, named `revert:NAME` or `repair:CODE`.
    pub fn as_result(&self) -> CellResult {
        CellResult {
            shim: format!("{}:{}", self.remedy, self.code),
            toolchain: self.toolchain.clone(),
            sm: self.sm,
            form: Form::Direct,
            status: if self.problem.is_some() { Status::Failed } else { Status::Passed },
            problems: Vec::from_iter(self.problem.clone()),
            text: "".into(),
        }
    }
}
