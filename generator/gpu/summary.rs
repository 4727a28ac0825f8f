//! Runs a bundle plainly and under each sanitizer tool, and counts what was executed.

use super::bundle::{Bundle, Finding, Subject};
use super::device::Gpu;
use super::execute::{Pass, Verdict};
use super::sanitizer::Sanitizer;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::spec::SanitizerTool;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A sanitizer's launches may take this many times as long.
const SANITIZER_SLOWDOWN: u32 = 20;

pub struct Settings<'a> {
    pub gpu: Gpu,
    pub sanitizer: Option<&'a Sanitizer>,
    pub tools: &'a [SanitizerTool],
    /// For one launch.
    pub limit: Duration,
}

#[derive(Serialize)]
pub struct Summary {
    pub gpu: Gpu,
    /// compute-sanitizer's version.
    pub sanitizer: Option<String>,
    pub seed: u64,
    pub shims: usize,
    /// The shims that passed in every distinct lowering.
    pub executed: usize,
    pub lowerings: usize,
    pub not_executed: Vec<NotExecuted>,
    pub passes: Vec<Counts>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct NotExecuted {
    pub shim: String,
    pub reason: String,
}

#[derive(Default, Serialize)]
pub struct Counts {
    /// `None` for the plain pass.
    pub tool: Option<SanitizerTool>,
    pub kernels: usize,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// How many were skipped for each reason.
    pub skipped_because: IndexMap<String, usize>,
    pub seconds: u64,
}

pub fn run(bundle: &Bundle, settings: Settings) -> Result<Summary> {
    let mut summary = Summary {
        gpu: settings.gpu.clone(),
        sanitizer: settings.sanitizer.map(|sanitizer| sanitizer.version.to_string()),
        seed: bundle.seed,
        shims: bundle.shims.len(),
        executed: 0,
        lowerings: bundle.shims.iter().map(|shim| shim.lowerings.len()).sum(),
        not_executed: Vec::new(),
        passes: Vec::new(),
        findings: bundle.failures.clone(),
    };
    let plain = summary.add_pass(bundle, &settings, None)?;
    summary.not_executed = not_executed(bundle, &plain);
    summary.executed = summary.shims - summary.not_executed.len();
    for tool in settings.tools {
        summary.add_pass(bundle, &settings, Some(*tool))?;
    }
    Ok(summary)
}

impl Summary {
    fn add_pass(&mut self, bundle: &Bundle, settings: &Settings, tool: Option<SanitizerTool>) -> Result<Vec<Verdict>> {
        let started = Instant::now();
        let (verdicts, unattributed) = verdicts(bundle, settings, tool)?;
        let mut counts =
            Counts { tool, kernels: verdicts.len(), seconds: started.elapsed().as_secs(), ..Counts::default() };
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
        let to_finding = |message| Finding {
            name: "compute-sanitizer".into(),
            contexts: "no kernel is named".into(),
            compiled_by: None,
            tool,
            message,
        };
        self.findings.extend(unattributed.into_iter().map(to_finding));
        self.passes.push(counts);
        Ok(verdicts)
    }
}

fn verdicts(bundle: &Bundle, settings: &Settings, tool: Option<SanitizerTool>) -> Result<(Vec<Verdict>, Vec<String>)> {
    let (sanitizer, total) = (settings.sanitizer.zip(tool), bundle.kernels().count());
    if let Some((Sanitizer { version, .. }, tool)) = sanitizer
        && let Some(exclusion) = bundle.exclusions.iter().find(|exclusion| exclusion.covers(version, tool))
    {
        let reason = format!("the matrix excludes compute-sanitizer {version}: {}", exclusion.reason);
        return Ok((vec![Verdict::Skipped(reason); total], Vec::new()));
    }
    let session = sanitizer.map(|(sanitizer, tool)| sanitizer.session(tool)).transpose()?;
    let under = tool.map_or(String::new(), |tool| format!(" under {}", tool.name()));
    let progress = &progress::bar(format!("Running {}{under}", text::count(total, "kernel")), total);
    let limit = settings.limit * if tool.is_some() { SANITIZER_SLOWDOWN } else { 1 };
    Pass { bundle, gpu: &settings.gpu, sanitizer: session.as_ref(), limit, progress }.run()
}

impl Bundle {
    /// The shims that would not be executed even if every kernel passed.
    pub fn untested(&self) -> Vec<NotExecuted> {
        not_executed(self, &vec![Verdict::Passed; self.kernels().count()])
    }
}

/// A lowering counts once a kernel that calls it has passed, and none has failed.
fn not_executed(bundle: &Bundle, verdicts: &[Verdict]) -> Vec<NotExecuted> {
    let mut worst: HashMap<usize, &Verdict> = HashMap::new();
    for (kernel, verdict) in bundle.kernels().zip(verdicts) {
        for number in &kernel.lowerings {
            worst.entry(*number).and_modify(|known| *known = verdict.max(known)).or_insert(verdict);
        }
    }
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
    bundle
        .shims
        .iter()
        .filter_map(|shim| Some(NotExecuted { shim: shim.name.clone(), reason: reason(shim)? }))
        .collect()
}
