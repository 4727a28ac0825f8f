//! Finds what would go wrong with a user's modules as they are, in each context.

mod cells;
mod harmless;
mod lines;
mod memo;
pub mod untested;

use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::base::text;
use crate::driving::lower::{
    Assembly, Emit, Job, Lowered, MachineCoverage, Trace, Validate, codes, host_context, lower,
};
use crate::driving::measure::{Grid, select_targets, select_toolchains};
use crate::driving::toolchain::Toolbox;
use crate::execution::validate::Coverage;
use crate::languages::Sm;
use crate::languages::ptx::{self, Subject};
use crate::shims::dispatch::Context;
use crate::shims::spec::{Reproducer, Revert};
use cells::Cell;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use memo::Found;
use std::collections::BTreeSet;

/// The result for one module, toolchain and target.
#[non_exhaustive]
pub struct CheckedCell {
    /// The module's name.
    pub file: String,
    /// The toolchain's name.
    pub toolchain: String,
    /// The target.
    pub sm: Sm,
    /// The worst outcome among the findings. With no finding, it is `Untested` if validation is off, and else `None`.
    pub outcome: Option<Outcome>,
    /// Why the module was not compiled, if it was not.
    pub skipped: Option<String>,
    /// How much of the module validation tested, if it ran.
    pub coverage: Option<Coverage>,
    /// How much of the machine code it tested, if that was asked for.
    pub machine_coverage: Option<MachineCoverage>,
    /// Whether the result is that of an earlier check, since nothing that it depends on has changed.
    pub is_recalled: bool,
}

/// A finding, with all the contexts that have it.
#[non_exhaustive]
pub struct FileFinding {
    /// The module's name.
    pub file: String,
    /// The finding, whose message gives the range of targets and LLVMs where it would give one.
    pub finding: Finding,
    /// The toolchain and target of each context that has the finding.
    pub contexts: Vec<(String, Sm)>,
}

/// The result of checking modules across a matrix.
pub struct Checked {
    /// One cell for each module, toolchain and target.
    pub cells: Vec<CheckedCell>,
    /// The distinct findings, the worst first.
    pub findings: Vec<FileFinding>,
    pub(crate) is_validation_off: bool,
    pub(crate) grid: Grid,
}

/// Placeholders for a context's target and LLVM in a message, so that the same finding compares equal across contexts.
const TARGET: &str = "\u{1}";
const LLVM: &str = "\u{2}";

/// Installs the toolchains of the grid that can compile any of the jobs. It is an error if there is none.
pub fn install_tools(toolbox: &Toolbox, grid: &Grid, jobs: &[Job]) -> Result<()> {
    let is_compatible = |context: &&_| jobs.iter().any(|job| job.why_incompatible(context).is_none());
    let needed = Vec::from_iter(grid.contexts.iter().filter(is_compatible).map(|context| &context.toolchain));
    if needed.is_empty() {
        let why = jobs.first().zip(grid.contexts.first()).and_then(|(job, context)| job.why_incompatible(context));
        let why = why.or_else(|| grid.gaps.first().map(|(_, _, reason)| reason.clone()));
        return Err(Error::new(format!("no chosen toolchain can compile that: {}", why.unwrap_or_default())));
    }
    toolbox.installer.require_toolchains(needed.into_iter().filter(|toolchain| toolchain.is_pinned()))
}

/// Checks each job with the toolchains and targets. With no target, a job gets those of its build, or the matrix's.
pub fn run(toolbox: &Toolbox, jobs: &[Job], toolchains: &[&str], targets: &[Sm]) -> Result<Checked> {
    let targets_of = |job: &Job| match job.build {
        Some(build) if targets.is_empty() && !build.targets.is_empty() => build.targets.clone(),
        _ => select_targets(&toolbox.project.matrix, targets),
    };
    let grid = match jobs.iter().flat_map(targets_of).collect_vec() {
        built if targets.is_empty() && jobs.iter().any(|job| job.build.is_some()) => {
            grid_of_builds(toolbox, toolchains, &built)?
        }
        _ => Grid::select(toolbox, toolchains, targets)?,
    };
    install_tools(toolbox, &grid, jobs)?;
    let (mut planned, mut incompatible) = (Vec::new(), Vec::new());
    for (context, job) in itertools::iproduct!(&grid.contexts, jobs) {
        if targets_of(job).contains(&context.target.sm) {
            match host_context(toolbox, context, job) {
                Ok(host) => planned.push(Cell { job, context, host }),
                Err(why) if why.is_refusal() => incompatible.push((job, context, why.to_string())),
                Err(error) => return Err(error),
            }
        }
    }
    if let (None, Some((_, _, why))) = (planned.first(), incompatible.first()) {
        return Err(Error::new(format!("no chosen toolchain can compile that: {why}")));
    }
    let found = cells::check_all(toolbox, &planned)?;

    let cell = |job: &Job, toolchain: &str, sm, outcome, skipped| CheckedCell {
        file: job.name.to_owned(),
        toolchain: toolchain.to_owned(),
        sm,
        outcome,
        skipped,
        coverage: None,
        machine_coverage: None,
        is_recalled: false,
    };
    let mut cells = Vec::new();
    let mut alike: IndexMap<(&str, Finding), Vec<&Context>> = IndexMap::new();
    for (Cell { job, context, .. }, Found { findings: found, coverage, machine_coverage, is_recalled }) in
        planned.into_iter().zip(found)
    {
        let worst = found.iter().map(|finding| finding.outcome).max();
        let worst = worst.or((job.validate == Validate::No).then_some(Outcome::Untested));
        let plain = cell(job, &context.toolchain.name, context.target.sm, worst, None);
        cells.push(CheckedCell { coverage, machine_coverage, is_recalled, ..plain });
        for mut finding in found {
            finding.message = replace_word(&finding.message, &context.target.sm.to_string(), TARGET);
            finding.message = replace_word(&finding.message, &format!("LLVM {}", context.llvm.major), LLVM);
            alike.entry((job.name, finding)).or_default().push(context);
        }
    }
    for (job, context, why) in incompatible {
        cells.push(cell(job, &context.toolchain.name, context.target.sm, None, Some(why)));
    }
    for (toolchain, sm, reason) in &grid.gaps {
        let chosen = jobs.iter().filter(|job| targets_of(job).contains(sm));
        cells.extend(chosen.map(|job| cell(job, toolchain, *sm, None, Some(reason.clone()))));
    }
    let mut findings: Vec<FileFinding> =
        alike.into_iter().map(|((file, finding), contexts)| merged(&grid, file, finding, &contexts)).collect();
    findings.sort_by_key(|found| {
        let file = jobs.iter().position(|job| job.name == found.file);
        (
            found.finding.code != codes::SOURCE_ERROR.name,
            std::cmp::Reverse(found.finding.outcome),
            file,
            found.finding.code.clone(),
        )
    });
    Ok(Checked { cells, findings, grid, is_validation_off: jobs.iter().any(|job| job.validate == Validate::No) })
}

/// A build may name GPUs that no toolchain serves. They are gaps, unless it names no other.
fn grid_of_builds(toolbox: &Toolbox, toolchains: &[&str], targets: &[Sm]) -> Result<Grid> {
    let matrix = &toolbox.project.matrix;
    let grid = Grid::with_gaps(toolbox, select_toolchains(matrix, toolchains)?, select_targets(matrix, targets))?;
    if grid.contexts.is_empty() {
        grid.require_served(toolbox).map_err(|why| Error::new(format!("{why}\n`--sm` chooses other targets.")))?;
    }
    Ok(grid)
}

/// Replaces whole words only, so that `sm_90a` stays when `sm_90` is replaced.
fn replace_word(text: &str, word: &str, by: &str) -> String {
    let mut pieces = text.split(word);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, rest| done + if rest.starts_with(char::is_alphanumeric) { word } else { by } + rest)
}

fn merged(grid: &Grid, file: &str, mut finding: Finding, contexts: &[&Context]) -> FileFinding {
    let targets: Vec<Sm> = contexts.iter().map(|context| context.target.sm).collect();
    let majors: Vec<u64> = contexts.iter().map(|context| context.llvm.major).collect();
    let all_majors = Vec::from_iter(0..=majors.iter().copied().max().unwrap_or(0));
    finding.message = (finding.message.replace(TARGET, &text::ranges(&grid.targets, &targets)))
        .replace(LLVM, &format!("LLVM {}", text::ranges(&all_majors, &majors)));
    let contexts: IndexSet<_> =
        contexts.iter().map(|context| (context.toolchain.name.clone(), context.target.sm)).collect();
    FileFinding { file: file.to_owned(), finding, contexts: contexts.into_iter().collect() }
}

/// All that is wrong with one module in one context.
pub fn findings(toolbox: &Toolbox, context: &Context, job: &Job) -> Result<Trace> {
    let (lowered, mut trace) = lower(toolbox, context, &Job { is_checking: true, ..*job });
    trace.findings.retain(|finding| finding.outcome != Outcome::Precaution);
    // A conservative form would hide what a revert changes.
    let usual = &Job { validate: Validate::No, ..*job };
    let has_form = |finding: &Finding| {
        is_miscompilation(finding)
            || [codes::COMPILER_FAILURE.name, codes::PTXAS_REJECTS.name].contains(&&*finding.code)
    };
    let is_conservative = lowered.is_ok() && trace.findings.iter().any(has_form);
    match if is_conservative { lower(toolbox, context, usual).0 } else { lowered } {
        Ok(lowered) => trace.findings.extend(revert_findings(toolbox, context, usual, &lowered, &trace.used_reverts)?),
        Err(error) if error.is_refusal() => {}
        Err(error) => return Err(error),
    }
    let mut untested = untested::findings(job, &trace);
    if let Some(plain) = validate_plain(toolbox, context, job)? {
        let untested_plain = untested::findings(job, &plain);
        prefer_plain(&mut trace, plain);
        // Once the plain code is known to be wrong, only what `lower` gives is still in question.
        if trace.findings.iter().all(|finding| finding.outcome < Outcome::Repaired) {
            untested.extend(untested_plain);
        }
    }
    trace.findings.extend(untested.into_iter().unique_by(|finding| finding.place.clone()));
    Ok(trace)
}

fn is_miscompilation(finding: &Finding) -> bool {
    [codes::MISCOMPILED.name, codes::MISCOMPILED_BY_PTXAS.name].contains(&&*finding.code)
}

/// Validates what plain `opt` and `llc` give, with no repair and no revert. Returns `None` if they give no PTX.
pub fn validate_plain(toolbox: &Toolbox, context: &Context, job: &Job) -> Result<Option<Trace>> {
    let Validate::Enforce { depth } = job.validate else { return Ok(None) };
    let off = codes::all_but(toolbox.project.reverts()?, job.on);
    match lower(
        toolbox,
        context,
        &Job { off: &off, validate: Validate::Report { depth }, finds_culprit: false, ..*job },
    ) {
        (Ok(_), trace) => Ok(Some(trace)),
        (Err(error), _) if error.is_refusal() => Ok(None),
        (Err(error), _) => Err(error),
    }
}

/// Takes the counterexamples and the coverage from the unrepaired code, and their outcomes from what `lower` did.
fn prefer_plain(trace: &mut Trace, plain: Trace) {
    let (own, others): (Vec<_>, _) = std::mem::take(&mut trace.findings).into_iter().partition(is_miscompilation);
    let is_alike = |a: &Finding, b: &Finding| a.code == b.code && a.place.function == b.place.function;
    // `lower` gets as far as validating only what it does not refuse for another reason.
    let otherwise = if trace.coverage.is_some() { Outcome::Repaired } else { Outcome::Refused };
    let found = Vec::from_iter(plain.findings.into_iter().filter(is_miscompilation).map(|found| {
        let outcome = own.iter().filter(|own| is_alike(own, &found)).map(|own| own.outcome).max();
        Finding { outcome: outcome.unwrap_or(otherwise), ..found }
    }));
    trace.findings.extend(own.into_iter().filter(|own| !found.iter().any(|found| is_alike(own, found))));
    trace.findings.extend(others.into_iter().chain(found));
    (trace.coverage, trace.machine_coverage) = (plain.coverage, plain.machine_coverage);
}

/// The reverts among `used` without which the output would differ.
pub fn effective_reverts(
    toolbox: &Toolbox,
    context: &Context,
    job: &Job,
    used: &BTreeSet<String>,
) -> Result<Vec<String>> {
    let output_without = |names: &[String]| {
        let (off, assembly) = (&[job.off, names].concat(), Assembly::OnDemand);
        let job = Job { off, assembly, emit: Emit::Ptx, validate: Validate::No, is_checking: false, ..*job };
        match lower(toolbox, context, &job).0 {
            Err(error) if !error.is_refusal() => Err(error),
            lowered => Ok(lowered.ok().map(|lowered| lowered.output)),
        }
    };
    let (with_all, mut effective) = (if used.is_empty() { None } else { output_without(&[])? }, Vec::new());
    for name in used {
        if output_without(std::slice::from_ref(name))? != with_all {
            effective.push(name.clone());
        }
    }
    Ok(effective)
}

/// Compiles the module again without each of the reverts that it used.
fn revert_findings(
    toolbox: &Toolbox,
    context: &Context,
    job: &Job,
    lowered: &Lowered,
    used_reverts: &BTreeSet<String>,
) -> Result<Vec<Finding>> {
    let (right, mut findings) = (lowered.text(), Vec::new());
    for revert in toolbox.project.reverts()?.iter().filter(|revert| used_reverts.contains(&revert.name)) {
        let off = [job.off, std::slice::from_ref(&revert.name)].concat();
        let (lowered, trace) = lower(toolbox, context, &Job { off: &off, ..*job });
        let places = match lowered {
            Ok(lowered) => {
                harmless::retain_harmful(toolbox, context, job, revert, symptoms(revert, &right, &lowered.text()))?
            }
            Err(error) if !error.is_refusal() => return Err(error),
            Err(_) => {
                let refusals = trace.findings.into_iter().filter(|finding| finding.outcome == Outcome::Refused);
                refusals.map(|finding| finding.place).collect()
            }
        };
        let code = codes::Code { name: &revert.name, summary: &revert.reason };
        findings
            .extend(places.into_iter().map(|place| code.finding(Outcome::Repaired, place, as_clause(&revert.reason))));
    }
    Ok(findings)
}

/// The functions that go wrong without the revert in the way that its reproducer does. Other differences are harmless.
fn symptoms(revert: &Revert, with: &str, without: &str) -> Vec<Place> {
    let Reproducer { expect, forbid, count, .. } = &revert.reproducer;
    if with == without {
        return Vec::new();
    }
    let (with, without) = (ptx::Listing::parse(with), ptx::Listing::parse(without));
    let (right, wrong) = (Subject::of_each_function(&with), Subject::of_each_function(&without));
    let is_wrong = |name: &&&str| {
        let Some((right, wrong)) = right.get(**name).zip(wrong.get(**name)) else { return false };
        if expect.is_empty() && forbid.is_empty() {
            return count.iter().any(|(pattern, _)| wrong.count(pattern) != right.count(pattern));
        }
        let has_lost = |pattern: &String| wrong.count(pattern) == 0 && right.count(pattern) > 0;
        let has_gained = |pattern: &String| wrong.count(pattern) > right.count(pattern);
        (expect.is_empty() || expect.iter().any(has_lost)) && (forbid.is_empty() || forbid.iter().any(has_gained))
    };
    right.keys().filter(is_wrong).map(|name| Place::function(name)).collect()
}

/// Writes a sentence like the other messages, with no capital for a plain first word and no full stop.
fn as_clause(sentence: &str) -> String {
    let (first, rest) = sentence.split_at(sentence.find(' ').unwrap_or(0));
    let is_plain = first.chars().skip(1).all(char::is_lowercase);
    format!("{}{}", if is_plain { first.to_lowercase() } else { first.to_owned() }, rest.trim_end_matches('.'))
}
