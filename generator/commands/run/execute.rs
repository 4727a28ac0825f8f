//! One pass over a bundle on a GPU: runs each kernel, plainly or under one sanitizer tool.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::ProgressBar;

use super::assembler::Assembly;
use super::bundle::{Bundle, CompiledModule, Kernel, Launch, Role, TestCase};
use super::device::{Argument, Gpu};
use super::judge::Outputs;
use super::runner::{Request, Runner, Stop};
use super::sanitizer::Session;
use super::shared_memory::shortage;
use super::verdict::{Run, Verdict};
use crate::base::error::Result;
use crate::base::text;
use crate::shims::spec::SanitizerTool;

/// What the driver reports for a `trap`. A bad address or a launch that never began gives other errors.
const TRAP_ERRORS: [&str; 2] = ["CUDA_ERROR_LAUNCH_FAILED", "CUDA_ERROR_ILLEGAL_INSTRUCTION"];

/// Each runner has a CUDA context, which takes device memory, and they all share one GPU.
const MAX_RUNNERS: usize = 8;
/// Under initcheck, this much unwritten memory follows each buffer.
const SLACK: usize = 4096;

pub struct Pass<'a> {
    pub bundle: &'a Bundle,
    /// The cubin of each module, unless the driver is to compile the PTX.
    pub cubins: Option<&'a [Assembly]>,
    pub gpu: &'a Gpu,
    pub sanitizer: Option<&'a Session<'a>>,
    /// The time limit for one launch.
    pub limit: Duration,
    /// Whether the driver optimises the PTX.
    pub optimises: bool,
    pub progress: &'a ProgressBar,
}

impl Pass<'_> {
    /// Runs every kernel, and returns the results in the bundle's order.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let next = AtomicUsize::new(0);
        let runners = rayon::current_num_threads().min(MAX_RUNNERS);
        let shares =
            rayon::broadcast(|thread| if thread.index() < runners { self.work(&next) } else { Ok(Vec::new()) });
        let mut modules: Vec<_> = shares.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        modules.sort_by_key(|(index, _)| *index);
        Ok(modules.into_iter().flat_map(|(_, runs)| runs).collect())
    }

    fn work(&self, next: &AtomicUsize) -> Result<Vec<(usize, Vec<Run>)>> {
        let (mut runner, mut done) = (None, Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(module) = self.bundle.modules.get(index) else { return Ok(done) };
            let runs = match self.cubins.map(|cubins| &cubins[index]) {
                Some(Err(verdict)) => vec![Err(verdict.clone()); module.kernels.len()],
                Some(Ok(cubin)) => self.module(module, &Request::LoadCubin(cubin.bytes.clone().into()), &mut runner)?,
                None => {
                    let load = Request::Load { ptx: module.ptx.clone(), optimises: self.optimises };
                    self.module(module, &load, &mut runner)?
                }
            };
            done.push((index, runs));
            self.progress.inc(module.kernels.len() as u64);
        }
    }

    fn module(&self, module: &CompiledModule, load: &Request, runner: &mut Option<Runner>) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        let mut is_loaded = false;
        let mut whole_module = self.gpu.cannot_run(module.sm).map(Verdict::Skipped);
        for kernel in &module.kernels {
            let program = &self.bundle.programs[kernel.program];
            if let Some(verdict) = whole_module.clone().or_else(|| self.skip(module, program)) {
                runs.push(Err(verdict));
                continue;
            }
            let follows_another = is_loaded;
            let mut attempt = self.attempt(module, load, kernel, runner, &mut is_loaded)?;
            // The driver may report a fault one launch late. If this kernel passes in a new process, the fault was the
            // previous kernel's.
            if follows_another
                && !program.traps
                && let Ok(Err(Stop::Fault(why))) = attempt
            {
                attempt = self.attempt(module, load, kernel, runner, &mut is_loaded)?;
                if is_loaded && let Some(earlier) = runs.iter_mut().rfind(|run| run.is_ok()) {
                    *earlier = Err(Verdict::Failed(format!("the launch after it failed, and passes alone: {why}")));
                }
            }
            runs.push(match (attempt, program.traps) {
                (Err(verdict), _) => Err(whole_module.insert(verdict).clone()),
                (Ok(Ok(_)), true) => Err(Verdict::untrapped()),
                (Ok(Err(Stop::Fault(why))), true) if TRAP_ERRORS.iter().any(|name| why.contains(name)) => {
                    Err(Verdict::Passed)
                }
                (Ok(outputs), _) => outputs.map_err(|stop| Verdict::Failed(describe(&stop))),
            });
        }
        Ok(runs)
    }

    /// Runs one kernel, starting a runner and loading the module as needed. A module that does not load gives a
    /// verdict.
    fn attempt(
        &self,
        module: &CompiledModule,
        load: &Request,
        kernel: &Kernel,
        slot: &mut Option<Runner>,
        is_loaded: &mut bool,
    ) -> Result<Result<Result<Vec<Outputs>, Stop>, Verdict>> {
        let mut runner = slot.take().map_or_else(|| Runner::start(self.sanitizer).map(|(runner, _)| runner), Ok)?;
        if !*is_loaded && let Err(stop) = runner.ask(load) {
            return Ok(Err(not_loaded(module, stop)));
        }
        let launches = self.bundle.programs[kernel.program].launches.iter();
        let outputs: Result<Vec<_>, _> = launches.map(|launch| runner.ask(&self.request(kernel, launch))).collect();
        *is_loaded = outputs.is_ok();
        *slot = is_loaded.then_some(runner);
        Ok(Ok(outputs))
    }

    fn skip(&self, module: &CompiledModule, program: &TestCase) -> Option<Verdict> {
        let on_gpu = shortage(program.dynamic_shared(), "this GPU", self.gpu.shared_bytes);
        if let Some(why) = program.machine_only.clone().or(program.shortage_on(module.sm)).or(on_gpu) {
            return Some(Verdict::Skipped(why));
        }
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
            maps: self.bundle.programs[kernel.program].placed_maps(launch),
            slack: if is_initcheck { SLACK } else { 0 },
            limit: self.limit,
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
pub fn attribute(reports: Vec<String>, bundle: &Bundle, verdicts: &mut [Verdict]) -> Vec<String> {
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
