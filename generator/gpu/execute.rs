//! One pass over a bundle: runs each kernel, plainly or under one sanitizer tool, and gives it a verdict.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::bundle::{Bundle, CompiledModule, Kernel, Launch, Program, Role};
use super::device::{Argument, Gpu};
use super::judge::{self, Outputs};
use super::runner::{Request, Runner, Stop};
use super::sanitizer::Session;
use crate::base::error::Result;
use crate::base::text;
use crate::spec::SanitizerTool;

/// What the driver reports for a `trap`. A bad address or a launch that never began gives other errors.
const TRAP_ERRORS: [&str; 2] = ["CUDA_ERROR_LAUNCH_FAILED", "CUDA_ERROR_ILLEGAL_INSTRUCTION"];

/// Each runner has a CUDA context, which takes device memory, and they all share one GPU.
const MAX_RUNNERS: usize = 8;
/// Under initcheck, this much unwritten memory follows each buffer.
const SLACK: usize = 4096;

/// From the mildest to the worst.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Skipped(String),
    Passed,
    Failed(String),
}

pub struct Pass<'a> {
    pub bundle: &'a Bundle,
    pub gpu: &'a Gpu,
    pub sanitizer: Option<&'a Session<'a>>,
    /// For one launch.
    pub limit: Duration,
    pub progress: &'a ProgressBar,
}

/// The outputs of each of a kernel's launches, or the verdict that it got without them.
type Run = Result<Vec<Outputs>, Verdict>;

impl Pass<'_> {
    /// One verdict for each kernel in the bundle's order, and the sanitizer's reports that name no kernel.
    pub fn run(&self) -> Result<(Vec<Verdict>, Vec<String>)> {
        let next = AtomicUsize::new(0);
        let runners = rayon::current_num_threads().min(MAX_RUNNERS);
        let shares =
            rayon::broadcast(|thread| if thread.index() < runners { self.work(&next) } else { Ok(Vec::new()) });
        let mut modules: Vec<_> = shares.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        modules.sort_by_key(|(index, _)| *index);
        let runs: Vec<(&Kernel, Run)> =
            self.bundle.kernels().zip(modules.into_iter().flat_map(|(_, runs)| runs)).collect();

        let mut native = HashMap::new();
        for (kernel, run) in runs.iter().rev().filter(|(kernel, _)| !kernel.is_emulated) {
            native.extend(run.as_ref().ok().map(|outputs| (kernel.program, outputs)));
        }
        let verdict = |(kernel, run): &(&Kernel, Run)| match run {
            Ok(outputs) => self.judge(kernel, outputs, native.get(&kernel.program).copied()),
            Err(verdict) => verdict.clone(),
        };
        let mut verdicts: Vec<Verdict> = runs.par_iter().map(verdict).collect();
        let reports = self.sanitizer.map_or(Ok(Vec::new()), Session::reports)?;
        let unattributed = attribute(reports, self.bundle, &mut verdicts);
        Ok((verdicts, unattributed))
    }

    fn work(&self, next: &AtomicUsize) -> Result<Vec<(usize, Vec<Run>)>> {
        let (mut runner, mut done) = (None, Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(module) = self.bundle.modules.get(index) else { return Ok(done) };
            done.push((index, self.module(module, &mut runner)?));
            self.progress.inc(module.kernels.len() as u64);
        }
    }

    fn module(&self, module: &CompiledModule, runner: &mut Option<Runner>) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        let mut is_loaded = false;
        let mut whole_module = self.gpu.cannot_run(module.sm).map(Verdict::Skipped);
        for kernel in &module.kernels {
            let program = &self.bundle.programs[kernel.program];
            if let Some(verdict) = whole_module.clone().or_else(|| self.skip(program)) {
                runs.push(Err(verdict));
                continue;
            }
            let follows_another = is_loaded;
            let mut attempt = self.attempt(module, kernel, runner, &mut is_loaded)?;
            // The driver may report a fault one launch late. If this kernel passes in a new process, the fault was the
            // previous kernel's.
            if follows_another
                && !program.traps
                && let Ok(Err(Stop::Fault(why))) = attempt
            {
                attempt = self.attempt(module, kernel, runner, &mut is_loaded)?;
                if is_loaded && let Some(earlier) = runs.iter_mut().rfind(|run| run.is_ok()) {
                    *earlier = Err(Verdict::Failed(format!("the launch after it failed, and passes alone: {why}")));
                }
            }
            runs.push(match (attempt, program.traps) {
                (Err(verdict), _) => Err(whole_module.insert(verdict).clone()),
                (Ok(Ok(_)), true) => Err(Verdict::Failed("it returned, and should have trapped".into())),
                (Ok(Err(Stop::Fault(why))), true) if TRAP_ERRORS.iter().any(|name| why.contains(name)) => {
                    Err(Verdict::Passed)
                }
                (Ok(outputs), _) => outputs.map_err(|stop| Verdict::Failed(describe(&stop))),
            });
        }
        Ok(runs)
    }

    /// Starts a runner and loads the module as needed. The verdict is that of a module which does not load.
    fn attempt(
        &self,
        module: &CompiledModule,
        kernel: &Kernel,
        slot: &mut Option<Runner>,
        is_loaded: &mut bool,
    ) -> Result<Result<Result<Vec<Outputs>, Stop>, Verdict>> {
        let mut runner = slot.take().map_or_else(|| Runner::start(self.sanitizer).map(|(runner, _)| runner), Ok)?;
        if !*is_loaded && let Err(stop) = runner.ask(&Request::Load(module.ptx.clone())) {
            return Ok(Err(not_loaded(module, stop)));
        }
        let launches = self.bundle.programs[kernel.program].launches.iter();
        let outputs: Result<Vec<_>, _> = launches.map(|launch| runner.ask(&self.request(kernel, launch))).collect();
        *is_loaded = outputs.is_ok();
        *slot = is_loaded.then_some(runner);
        Ok(Ok(outputs))
    }

    fn skip(&self, program: &Program) -> Option<Verdict> {
        let tool = self.sanitizer?.tool;
        let stated = program
            .skip_under
            .iter()
            .find(|(skipped, _)| *skipped == tool)
            .map(|(_, why)| format!("{}: {why}", program.name));
        stated.or_else(|| program.traps.then(|| "a sanitizer reports a trap as an error".into())).map(Verdict::Skipped)
    }

    fn request(&self, kernel: &Kernel, launch: &Launch) -> Request {
        let arguments = launch.buffers.iter().map(|buffer| match buffer.role {
            Role::Value => Argument::Value(buffer.before.clone()),
            Role::Argument => Argument::Input(buffer.before.clone()),
            Role::Result | Role::Memory { .. } => Argument::Output(buffer.before.clone()),
        });
        let is_initcheck = self.sanitizer.is_some_and(|session| session.tool == SanitizerTool::Initcheck);
        Request::Launch {
            kernel: kernel.symbol.clone(),
            geometry: launch.geometry,
            arguments: arguments.collect(),
            slack: if is_initcheck { SLACK } else { 0 },
            limit: self.limit,
        }
    }

    fn judge(&self, kernel: &Kernel, outputs: &[Outputs], native: Option<&Vec<Outputs>>) -> Verdict {
        let program = &self.bundle.programs[kernel.program];
        let mut launches = program.launches.iter().zip(outputs).enumerate();
        let mismatch = launches.find_map(|(index, (launch, outputs))| {
            judge::mismatch(program, launch, outputs, native.map(|native| &native[index]))
        });
        match mismatch {
            Some(message) => Verdict::Failed(message),
            None if native.is_none() && judge::needs_native(program) => {
                Verdict::Skipped("no native lowering ran to compare it with".into())
            }
            None => Verdict::Passed,
        }
    }
}

fn not_loaded(module: &CompiledModule, stop: Stop) -> Verdict {
    match stop {
        Stop::Fault(why) if why.contains("UNSUPPORTED_PTX_VERSION") => {
            Verdict::Skipped(format!("the driver is too old for PTX {}", module.version))
        }
        stop => Verdict::Failed(format!("the driver cannot load its module: {}", describe(&stop))),
    }
}

fn describe(stop: &Stop) -> String {
    match stop {
        Stop::Fault(why) => why.clone(),
        Stop::Hang(limit) => format!("it hangs: no end after {} s", limit.as_secs_f32()),
        Stop::Crash => "the process that ran it crashed".into(),
    }
}

/// Fails each kernel that a report names, and returns the other reports.
fn attribute(reports: Vec<String>, bundle: &Bundle, verdicts: &mut [Verdict]) -> Vec<String> {
    let positions: HashMap<&str, usize> = bundle.kernels().map(|kernel| kernel.symbol.as_str()).zip(0..).collect();
    let mut named: HashMap<usize, Vec<String>> = HashMap::new();
    let mut unattributed = Vec::new();
    for report in reports {
        let mut words = report.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        match words.find_map(|word| positions.get(word)) {
            Some(position) => named.entry(*position).or_default().push(report),
            None => unattributed.push(report),
        }
    }
    for (position, reports) in named {
        verdicts[position] =
            Verdict::Failed(format!("{}\n{} in all", reports[0], text::count(reports.len(), "report")));
    }
    unattributed.sort();
    unattributed.dedup();
    unattributed
}
