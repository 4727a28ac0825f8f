//! Runs a bundle on a GPU, under each sanitizer tool and on the PTX machine, and counts what was executed.

use super::assembler::{Assembler, Assembly};
use super::bundle::{Bundle, Finding, Subject};
use super::cross_check::{self, Agreement, GPU_AND_MACHINE, PTX_AND_MACHINE_CODE};
use super::device::Gpu;
use super::emulate;
use super::execute::{self, Pass};
use super::sanitizer::{Sanitizer, Session};
use super::verdict::{self, Run, Verdict};
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::languages::Sm;
use crate::shims::spec::SanitizerTool;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// A sanitizer's launches may take this many times as long.
const SANITIZER_SLOWDOWN: u32 = 20;

pub struct Settings<'a> {
    pub gpu: Option<Gpu>,
    /// Whether to run on the PTX machine. With a GPU too, their outputs are compared.
    pub emulates: bool,
    /// The ptxas whose machine code runs in place of the PTX. Without a GPU, that code is compared with the PTX.
    pub assembler: Option<&'a Assembler<'a>>,
    /// Whether the driver optimises the PTX.
    pub optimises: bool,
    pub sanitizer: Option<&'a Sanitizer>,
    pub tools: &'a [SanitizerTool],
    /// The time limit for one launch.
    pub limit: Duration,
}

#[derive(Serialize)]
pub struct Summary {
    pub gpu: Option<Gpu>,
    /// compute-sanitizer's version.
    pub sanitizer: Option<String>,
    /// The version of the ptxas whose machine code ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ptxas: Option<String>,
    /// For each target that lacks the instructions of some generated kernels, how many those are.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub left_out: IndexMap<Sm, usize>,
    pub seed: u64,
    pub shims: usize,
    /// The number of shims that passed in every distinct lowering.
    pub executed: usize,
    pub lowerings: usize,
    pub not_executed: Vec<NotExecuted>,
    pub passes: Vec<Counts>,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cross_check: Option<Agreement>,
    /// The numbers of the lowerings that passed, on the GPU and on the machine.
    #[serde(skip)]
    pub(super) passed_lowerings: Vec<(Executor, HashSet<usize>)>,
}

#[derive(Serialize)]
pub struct NotExecuted {
    pub shim: String,
    pub reason: String,
    /// Whether one of the shim's lowerings has no test, and its file gives no reason for that.
    #[serde(skip)]
    lacks_test: bool,
}

/// What ran the kernels of a pass.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Executor {
    #[default]
    Gpu,
    Machine,
    /// The kernels ran twice, and one passes if its runs agree: on the GPU and the machine, or else as PTX and as
    /// machine code.
    Both,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub on: Executor,
    /// The sanitizer tool, or `None` for the plain pass.
    pub tool: Option<SanitizerTool>,
    pub kernels: usize,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// How many kernels were skipped for each reason.
    pub skipped_because: IndexMap<String, usize>,
    pub seconds: u64,
}

pub fn run(bundle: &Bundle, settings: Settings) -> Result<Summary> {
    let mut summary = Summary {
        gpu: settings.gpu.clone(),
        sanitizer: settings.sanitizer.map(|sanitizer| sanitizer.version.to_string()),
        ptxas: settings.assembler.map(|assembler| assembler.version.clone()),
        left_out: IndexMap::new(),
        seed: bundle.seed,
        shims: bundle.shims.len(),
        executed: 0,
        lowerings: bundle.shims.iter().map(|shim| shim.lowerings.len()).sum(),
        not_executed: Vec::new(),
        passes: Vec::new(),
        findings: bundle.failures.clone(),
        cross_check: None,
        passed_lowerings: Vec::new(),
    };
    let cubins = settings.assembler.map(|assembler| assembler.assemble(bundle, settings.gpu.as_ref())).transpose()?;
    let (cubins, mut verdicts) = (cubins.as_deref(), Vec::new());
    let mut on_gpu = None;
    if let Some(gpu) = &settings.gpu {
        let started = Instant::now();
        let runs = on_gpu.insert(runs_on_gpu(bundle, cubins, gpu, &settings, None)?);
        verdicts = summary.add_pass(bundle, Executor::Gpu, None, started, verdict::verdicts(bundle, runs));
        for tool in settings.tools {
            summary.sanitize(bundle, cubins, gpu, &settings, *tool)?;
        }
    }
    if settings.emulates {
        let started = Instant::now();
        let (mut runs, mut unknown) = emulate::runs(bundle, settings.limit, on_gpu.is_some() || cubins.is_some());
        let mut reference = on_gpu.map(|runs| (GPU_AND_MACHINE, runs));
        if let Some(assembled) = settings.assembler.zip(cubins) {
            reference.get_or_insert((PTX_AND_MACHINE_CODE, runs));
            (runs, unknown) = emulate::runs_of_machine_code(bundle, assembled, settings.limit, &unknown)?;
        }
        let emulated = summary.add_pass(bundle, Executor::Machine, None, started, verdict::verdicts(bundle, &runs));
        if settings.gpu.is_none() {
            verdicts = emulated;
        }
        if let Some((places, reference)) = reference {
            let started = Instant::now();
            let (agreement, compared) = cross_check::compare(bundle, places, [&reference, &runs], &unknown);
            summary.add_pass(bundle, Executor::Both, None, started, compared);
            summary.cross_check = Some(agreement);
        }
    }
    summary.not_executed = not_executed(bundle, &verdicts);
    summary.executed = summary.shims - summary.not_executed.len();
    Ok(summary)
}

impl Summary {
    /// A clause that says what was left out without failing, if anything was.
    pub fn skips(&self) -> Option<String> {
        let kernels = self.passes.iter().map(|pass| pass.skipped).max().unwrap_or(0);
        let shims = self.not_executed.iter().filter(|shim| shim.lacks_test).count();
        match (kernels, shims) {
            (0, 0) => None,
            (0, _) => Some(format!("the tests leave out {}", text::count(shims, "shim"))),
            _ => Some(format!("the run skipped {}", text::count(kernels, "kernel"))),
        }
    }

    fn sanitize(
        &mut self,
        bundle: &Bundle,
        cubins: Option<&[Assembly]>,
        gpu: &Gpu,
        settings: &Settings,
        tool: SanitizerTool,
    ) -> Result<()> {
        let Some(sanitizer @ Sanitizer { version, .. }) = settings.sanitizer else { return Ok(()) };
        let started = Instant::now();
        let (verdicts, unattributed) = match bundle.exclusions.iter().find(|exclusion| exclusion.covers(version, tool))
        {
            Some(exclusion) => {
                let reason = format!("the matrix excludes compute-sanitizer {version}: {}", exclusion.reason);
                (vec![Verdict::Skipped(reason); bundle.kernels().count()], Vec::new())
            }
            None => {
                let session = sanitizer.session(tool)?;
                let runs = runs_on_gpu(bundle, cubins, gpu, settings, Some(&session))?;
                let mut verdicts = verdict::verdicts(bundle, &runs);
                let unattributed = execute::attribute(session.reports()?, bundle, &mut verdicts);
                (verdicts, unattributed)
            }
        };
        self.add_pass(bundle, Executor::Gpu, Some(tool), started, verdicts);
        let to_finding = |message| Finding {
            name: "compute-sanitizer".into(),
            contexts: "no kernel is named".into(),
            compiled_by: None,
            tool: Some(tool),
            message,
        };
        self.findings.extend(unattributed.into_iter().map(to_finding));
        Ok(())
    }

    fn add_pass(
        &mut self,
        bundle: &Bundle,
        on: Executor,
        tool: Option<SanitizerTool>,
        started: Instant,
        verdicts: Vec<Verdict>,
    ) -> Vec<Verdict> {
        let mut counts =
            Counts { on, tool, kernels: verdicts.len(), seconds: started.elapsed().as_secs(), ..Counts::default() };
        for (kernel, verdict) in bundle.kernels().zip(&verdicts) {
            match verdict {
                Verdict::Passed => counts.passed += 1,
                Verdict::Skipped(reason) => {
                    counts.skipped += 1;
                    *counts.skipped_because.entry(reason.clone()).or_default() += 1;
                }
                Verdict::Failed(message) => {
                    counts.failed += 1;
                    let finding = kernel.finding(&bundle.programs[kernel.program], tool, message.clone());
                    // A wrong result shows up again under every tool, and is reported once.
                    let is_repeat = |known: &Finding| {
                        (&known.name, &known.contexts, &known.message) == (&finding.name, &finding.contexts, message)
                    };
                    if !self.findings.iter().any(is_repeat) {
                        self.findings.push(finding);
                    }
                }
            }
        }
        self.passes.push(counts);
        if tool.is_none() && on != Executor::Both {
            let passed = worst_verdicts(bundle, &verdicts).into_iter().filter(|(_, worst)| **worst == Verdict::Passed);
            self.passed_lowerings.push((on, passed.map(|(number, _)| number).collect()));
        }
        verdicts
    }
}

fn runs_on_gpu(
    bundle: &Bundle,
    cubins: Option<&[Assembly]>,
    gpu: &Gpu,
    settings: &Settings,
    sanitizer: Option<&Session>,
) -> Result<Vec<Run>> {
    let under = sanitizer.map_or(String::new(), |session| format!(" under {}", session.tool.name()));
    let total = bundle.kernels().count();
    let progress = &progress::bar(format!("Running {}{under}", text::count(total, "kernel")), total);
    let limit = settings.limit * if sanitizer.is_some() { SANITIZER_SLOWDOWN } else { 1 };
    Pass { bundle, cubins, gpu, sanitizer, limit, optimises: settings.optimises, progress }.runs()
}

impl Bundle {
    /// The shims that would not be executed even if every kernel passed.
    pub fn untested(&self) -> Vec<NotExecuted> {
        not_executed(self, &vec![Verdict::Passed; self.kernels().count()])
    }
}

/// The verdict on each lowering, by its number. It has passed once a kernel that calls it has, and none has failed.
fn worst_verdicts<'a>(bundle: &Bundle, verdicts: &'a [Verdict]) -> HashMap<usize, &'a Verdict> {
    let mut worst: HashMap<usize, &Verdict> = HashMap::new();
    for (kernel, verdict) in bundle.kernels().zip(verdicts) {
        for number in &kernel.lowerings {
            worst.entry(*number).and_modify(|known| *known = verdict.max(known)).or_insert(verdict);
        }
    }
    worst
}

/// Lists the shims that have a lowering which was not executed.
fn not_executed(bundle: &Bundle, verdicts: &[Verdict]) -> Vec<NotExecuted> {
    let worst = worst_verdicts(bundle, verdicts);
    let reason = |shim: &Subject| {
        if bundle.failures.iter().any(|failure| failure.name == shim.name) {
            return Some("it did not compile everywhere".to_owned());
        }
        if shim.lowerings.is_empty() {
            return Some("it is refused in every context".to_owned());
        }
        let is_untested = shim.lowerings.iter().all(|(number, _)| !worst.contains_key(number));
        shim.lowerings.iter().find_map(|(number, contexts)| match worst.get(number) {
            Some(Verdict::Passed) => None,
            Some(Verdict::Failed(_)) => Some("a test that calls it failed".to_owned()),
            Some(Verdict::Skipped(reason)) => Some(reason.clone()),
            None if shim.skip.is_some() => shim.skip.clone(),
            None if is_untested => Some("no behaviour test runs it".to_owned()),
            None => Some(format!("no behaviour test runs it for {contexts}")),
        })
    };
    let entry = |shim: &Subject| {
        let lacks_test = shim.skip.is_none() && shim.lowerings.iter().any(|(number, _)| !worst.contains_key(number));
        Some(NotExecuted { shim: shim.name.clone(), reason: reason(shim)?, lacks_test })
    };
    bundle.shims.iter().filter_map(entry).collect()
}
