//! `ptxshim bisect`: the toolchains at which a property of the PTX changes, and the pass behind it. For a fault of
//! ptxas, it is the versions and the level of optimisation.

use crate::base::error::{Error, Result};
use crate::base::finding::Outcome;
use crate::base::{progress, text};
use crate::driving::check::{self, untested};
use crate::driving::lower::{self, DEFAULT_PTXAS_LEVEL, Job, Validate, codes};
use crate::driving::measure::{Grid, ptxas_release};
use crate::driving::toolchain::Toolbox;
use crate::languages::ptx::{self, Subject};
use crate::shims::dispatch::Context;
use crate::shims::spec::{Pass, PassList};
use indexmap::IndexSet;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// What a good outcome is. With nothing stated, it is that the module compiles.
pub struct Property<'a> {
    pub expect: &'a [String],
    pub forbid: &'a [String],
    /// The code of a finding that `check` must not report.
    pub code: Option<&'a str>,
}

#[derive(PartialEq)]
pub enum Verdict {
    Good,
    /// The outcome is bad. The text completes the sentence "the module …".
    Bad(String),
    /// Validation could not tell, for this reason.
    Untested(String),
}

impl Verdict {
    pub fn fault(&self) -> Option<&str> {
        if let Self::Bad(fault) = self { Some(fault) } else { None }
    }

    pub fn why_untested(&self) -> Option<&str> {
        if let Self::Untested(why) = self { Some(why) } else { None }
    }
}

pub struct Bisection<'a> {
    pub outcomes: Vec<(&'a Context, Verdict)>,
    /// The search through the passes, if any outcome is bad.
    pub search: Option<Search<'a>>,
    /// What each ptxas does, the oldest first, if the property is about machine code. No pass is searched for then.
    pub assemblers: Vec<Assembler<'a>>,
}

pub struct Assembler<'a> {
    pub version: String,
    /// Whether its machine code was run and found right in some context.
    pub is_right_somewhere: bool,
    /// Each context in which it goes wrong, with the lowest `-O` at which it does.
    pub wrong: Vec<(&'a Context, u8)>,
}

/// The bisection of the passes in one bad context.
pub struct Search<'a> {
    pub context: &'a Context,
    pub passes: usize,
    /// The pass after which the outcome is bad, with its position from 1. It is `None` if the outcome is bad with no
    /// pass at all.
    pub culprit: Option<(String, usize)>,
    /// How many prefixes of the pipeline, just short of the culprit, could not be tested. The fault may start in any.
    pub untested_prefixes: usize,
    /// The pass or option to leave out for a good outcome.
    pub remedy: Option<String>,
    /// The bad contexts that the remedy fixes.
    pub repaired: Vec<&'a Context>,
}

struct Bisector<'a> {
    toolbox: &'a Toolbox,
    job: Job<'a>,
    property: &'a Property<'a>,
}

pub fn run<'a>(toolbox: &Toolbox, grid: &'a Grid, job: &Job, property: &Property) -> Result<Bisection<'a>> {
    // A finding is reported by its revert or repair, so those stay on. A pattern is tested without them.
    let off = codes::all_but(toolbox.project.reverts()?, job.on);
    let needs_validation = |code: &&str| is_miscompilation(code) || *code == codes::UNTESTED.name;
    let validated = property.code.filter(needs_validation);
    if let (Some(code), Validate::No) = (validated, job.validate) {
        return Err(Error::new(format!("`{code}` is found by validation, which `--no-validate` switches off")));
    }
    let is_about_ptxas = property.code == Some(codes::MISCOMPILED_BY_PTXAS.name);
    if is_about_ptxas && !job.validates_machine_code {
        return Err(Error::new(
            "`miscompiled-by-ptxas` is found in the machine code, which `--validate ptx` leaves out",
        ));
    }
    let validates_machine_code = job.validates_machine_code && property.code != Some(codes::MISCOMPILED.name);
    let validate = if validated.is_some() { job.validate } else { Validate::No };
    let job =
        Job { off: if property.code.is_some() { job.off } else { &off }, validate, validates_machine_code, ..*job };
    let bisector = Bisector { toolbox, job, property };

    let contexts: Vec<&Context> =
        grid.contexts.iter().filter(|context| job.why_incompatible(context).is_none()).collect();
    let bar = progress::bar(format!("Compiling in {}", text::count(contexts.len(), "context")), contexts.len());
    let judge = |context: &&'a Context| Ok((*context, bisector.judge(context, job.passes).inspect(|_| bar.inc(1))?));
    let outcomes: Vec<_> = contexts.par_iter().map(judge).collect::<Result<_>>()?;

    if is_about_ptxas {
        return Ok(Bisection { assemblers: bisector.assemblers(&outcomes)?, outcomes, search: None });
    }

    let bad: Vec<&Context> =
        outcomes.iter().filter(|(_, verdict)| verdict.fault().is_some()).map(|(context, _)| *context).collect();
    let is_good = |llvm: u64, bad: &Context| {
        outcomes.iter().any(|(other, verdict)| {
            *verdict == Verdict::Good && other.llvm.major == llvm && other.target.sm == bad.target.sm
        })
    };
    let is_at_change = |bad: &&&Context| is_good(bad.llvm.major - 1, bad) || is_good(bad.llvm.major + 1, bad);
    let chosen = bad.iter().find(is_at_change).or(bad.first());
    let search = chosen.map(|context| bisector.search(context, &bad)).transpose()?;
    Ok(Bisection { outcomes, search, assemblers: Vec::new() })
}

fn is_miscompilation(code: &str) -> bool {
    [codes::MISCOMPILED.name, codes::MISCOMPILED_BY_PTXAS.name].contains(&code)
}

impl Bisector<'_> {
    fn judge(&self, context: &Context, passes: &str) -> Result<Verdict> {
        let job = Job { passes, ..self.job };
        if let Some(code) = self.property.code {
            return self.look_for(code, context, &job);
        }
        let faults = match lower::lower(self.toolbox, context, &job) {
            (Ok(lowered), _) => Subject::of(&ptx::Listing::parse(&lowered.text())).unmet(
                self.property.expect,
                self.property.forbid,
                &[],
            ),
            (Err(error), _) if !error.is_refusal() => return Err(error),
            (Err(_), trace) => {
                let refusal = trace.findings.into_iter().find(|finding| finding.outcome == Outcome::Refused);
                Vec::from_iter(refusal.map(|finding| format!("does not compile: {finding}")))
            }
        };
        Ok(if faults.is_empty() { Verdict::Good } else { Verdict::Bad(faults.join(" and ")) })
    }

    fn look_for(&self, code: &str, context: &Context, job: &Job) -> Result<Verdict> {
        let is_miscompilation = is_miscompilation(code);
        let plain = if is_miscompilation { check::validate_plain(self.toolbox, context, job)? } else { None };
        let trace = plain.map_or_else(|| check::findings(self.toolbox, context, job), Ok)?;
        if trace.findings.iter().any(|finding| finding.code == code) {
            return Ok(Verdict::Bad(format!("has the finding `{code}`")));
        }
        if !is_miscompilation {
            return Ok(Verdict::Good);
        }
        if let Some(reason) = trace.machine_coverage.as_ref().and_then(|coverage| coverage.not_run.clone()) {
            return Ok(Verdict::Untested(reason));
        }
        let obstacle = trace.refusals().next().cloned().or_else(|| untested::findings(job, &trace).into_iter().next());
        Ok(obstacle.map_or(Verdict::Good, |finding| Verdict::Untested(finding.to_string())))
    }

    fn assemblers<'a>(&self, outcomes: &[(&'a Context, Verdict)]) -> Result<Vec<Assembler<'a>>> {
        let levels =
            outcomes.par_iter().map(|(context, it)| it.fault().map(|_| self.lowest_level(context)).transpose());
        let levels: Vec<Option<u8>> = levels.collect::<Result<_>>()?;
        let mut assemblers = BTreeMap::new();
        for ((context, verdict), level) in outcomes.iter().zip(levels) {
            let version = ptxas_release(self.toolbox, &context.toolchain.ptxas)?;
            let order = semver::Version::parse(&version).ok();
            let blank = Assembler { version, is_right_somewhere: false, wrong: Vec::new() };
            let assembler = assemblers.entry(order).or_insert(blank);
            assembler.is_right_somewhere |= *verdict == Verdict::Good;
            assembler.wrong.extend(level.map(|level| (*context, level)));
        }
        Ok(assemblers.into_values().collect())
    }

    /// The lowest level at which ptxas is seen to go wrong, in a context in which it does so by default.
    fn lowest_level(&self, context: &Context) -> Result<u8> {
        for level in 0..DEFAULT_PTXAS_LEVEL {
            let job = Job { ptxas_level: Some(level), ..self.job };
            if self.look_for(codes::MISCOMPILED_BY_PTXAS.name, context, &job)?.fault().is_some() {
                return Ok(level);
            }
        }
        Ok(DEFAULT_PTXAS_LEVEL)
    }

    fn all_passes(&self, context: &Context) -> Result<PassList> {
        let spelt = match self.job.passes {
            "" => String::new(),
            passes => lower::spell_out(self.toolbox, &context.with_usable_optimiser().toolchain.front, &[], passes)?,
        };
        spelt.parse().map_err(Error::new)
    }

    fn helps(&self, context: &Context, unwanted: &str) -> Result<bool> {
        let mut passes = self.all_passes(context)?;
        passes.leave_out(unwanted);
        Ok(self.judge(context, &passes.to_string())? == Verdict::Good)
    }

    fn search<'a>(&self, context: &'a Context, bad: &[&'a Context]) -> Result<Search<'a>> {
        progress::note(format!("Bisecting the passes of {context}"));
        let all = self.all_passes(context)?;
        let leaves = all.leaves();
        let (first_bad, untested_prefixes) = self.first_bad_length(context, &all)?;
        let culprit = first_bad.checked_sub(1).map(|index| (leaves[index], first_bad));

        // Try the smallest change first: one of the culprit's options, then the culprit, then any other pass, which may
        // be what exposes the fault.
        let suspects = culprit.iter().flat_map(|(pass, _)| switches(pass).chain([pass.name.clone()]));
        let suspects: IndexSet<String> = suspects.chain(leaves.iter().map(|pass| pass.name.clone())).collect();
        let mut trials = suspects
            .into_iter()
            .filter_map(|suspect| self.helps(context, &suspect).map(|helps| helps.then_some(suspect)).transpose());
        let remedy = trials.next().transpose()?;

        let try_in = |context: &&'a Context| {
            remedy
                .as_ref()
                .and_then(|remedy| self.helps(context, remedy).map(|helps| helps.then_some(*context)).transpose())
        };
        let repaired = bad.par_iter().filter_map(try_in).collect::<Result<_>>()?;
        let culprit = culprit.map(|(pass, position)| (pass.name.clone(), position));
        Ok(Search { context, passes: leaves.len(), culprit, untested_prefixes, remedy, repaired })
    }

    /// How many passes it takes to give a bad outcome, and how many lengths just below that could not be tested.
    fn first_bad_length(&self, context: &Context, all: &PassList) -> Result<(usize, usize)> {
        // No length below `lowest` is bad, and `bad` is.
        let (mut lowest, mut bad) = (0, all.leaves().len());
        let mut untried = Vec::from_iter(lowest..bad);
        while !untried.is_empty() {
            // The empty pipeline goes first, since a fault of the back end needs no search.
            let length = untried.remove(if untried[0] == 0 { 0 } else { (untried.len() - 1) / 2 });
            let (mut prefix, mut positions) = (if length == 0 { PassList::default() } else { all.clone() }, 0..);
            prefix.retain(&mut |_| positions.next() < Some(length));
            match self.judge(context, &prefix.to_string())? {
                Verdict::Good => lowest = length + 1,
                Verdict::Bad(_) => bad = length,
                Verdict::Untested(_) => {}
            }
            untried.retain(|length| (lowest..bad).contains(length));
        }
        Ok((bad, bad - lowest))
    }
}

/// The pass with each of its enabled options alone, such as `simplifycfg<switch-to-lookup>`.
fn switches(pass: &Pass) -> impl Iterator<Item = String> {
    // Only this pass has a `no-` form of every option, so only its options can be switched off safely.
    let has_switches = pass.name == "simplifycfg";
    let on = pass.parameters.iter().filter(move |word| has_switches && !word.starts_with("no-") && !word.contains('='));
    on.map(|parameter| format!("{}<{parameter}>", pass.name))
}
