//! An open matrix, with the threads and worker processes that compile for it.

use super::{LowerError, Lowered, Matrix, Options, Refusal, Report, Request};
use crate::base::error::{Error, Result};
use crate::driving::check::{self, Checked};
use crate::driving::lower::{self, Assembly, Emit, Input, Job};
use crate::driving::measure;
use crate::driving::toolchain::{Settings, Toolbox};
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use crate::shims::spec::{Project, Tool};
use std::num::NonZeroUsize;

/// The stack of each of a session's threads is as large as a main thread's, since modules can nest deeply.
const STACK_SIZE: usize = 8 << 20;

/// An open matrix. Open one for the whole program, and share it between threads.
///
/// LLVM runs in worker processes, which are kept between calls. They end when the session is dropped or the program
/// ends, however that happens.
///
/// ```
/// use ptxshim::{Input, Matrix, Request, Session, Settings};
///
/// # let worker = concat!(env!("OUT_DIR"), "/../../../ptxshim");
/// # let home = tempfile::tempdir()?;
/// # let home = home.path();
/// let session = Session::open(Matrix::built_in()?, Settings::new(worker, home))?;
/// let module = Input::new("lane.ll", r#"
///     target triple = "nvptx64-nvidia-cuda"
///     declare i32 @ptxshim_lane_id()
///     define ptx_kernel void @lane(ptr %out) {
///       %lane = call i32 @ptxshim_lane_id()
///       store i32 %lane, ptr %out
///       ret void
///     }"#);
/// let lowered = session.lower(&module, &Request::new("local", "sm_80".parse()?))?;
/// assert!(lowered.text().contains("%laneid"));
/// assert_eq!(lowered.report.coverage.map(|coverage| coverage.tested()), Some(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Session {
    pub(super) toolbox: Toolbox,
    /// All work runs on these threads. The kernel kills a worker when the thread that started it ends, so that must not
    /// be one of the caller's. They also keep the session out of rayon's global pool, which is the caller's to
    /// configure.
    pub(crate) threads: rayon::ThreadPool,
}

impl Session {
    /// Opens a matrix. Its tools are installed, and workers are started, when they are first needed.
    pub fn open(matrix: Matrix, settings: Settings) -> Result<Self> {
        let jobs = settings.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_SIZE).build();
        let threads = threads.map_err(|cause| Error::new(format!("cannot start {jobs} threads: {cause}")))?;
        let toolbox = Toolbox::open(matrix.0, settings)?;
        threads.install(|| measure::resolve_wrappers(&toolbox))?;
        Ok(Self { toolbox, threads })
    }

    /// Links the shims into a module, repairs it for one toolchain and target, optimises it, emits it and validates it.
    ///
    /// If the toolchain is not pinned in the project's lock yet, its pins are written there.
    ///
    /// ```
    /// # use ptxshim::{Input, LowerError, Matrix, Request, Session, Settings};
    /// # let home = tempfile::tempdir()?;
    /// # let settings = Settings::new(concat!(env!("OUT_DIR"), "/../../../ptxshim"), home.path());
    /// # let session = Session::open(Matrix::built_in()?, settings)?;
    /// let module = Input::new("calls.ll", r#"
    ///     target triple = "nvptx64-nvidia-cuda"
    ///     declare void @elsewhere()
    ///     define ptx_kernel void @calls() {
    ///       call void @elsewhere()
    ///       ret void
    ///     }"#);
    /// let mut request = Request::new("local", "sm_80".parse()?);
    /// let Err(LowerError::Refused(refusal)) = session.lower(&module, &request) else { panic!() };
    /// assert_eq!(refusal.report.findings[0].code, "undefined-function");
    ///
    /// request.options.relocatable = true;
    /// assert!(session.lower(&module, &request)?.text().contains(".extern .func elsewhere"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lower(&self, module: &Input, request: &Request) -> Result<Lowered, LowerError> {
        self.threads.install(|| {
            let toolbox = &self.toolbox;
            let options = request.options.resolve(&toolbox.project)?;
            let context = self.context(&request.toolchain, request.sm).map_err(|error| match error.is_refusal() {
                true => LowerError::UnsupportedTarget(error),
                false => LowerError::Failed(error),
            })?;
            let assembly = match request.emit {
                _ if request.is_last => Assembly::Last,
                // Whoever asks for a cubin is most likely a JIT, whose module is new and whose user waits.
                Emit::Cubin => Assembly::Eager,
                _ => Assembly::OnDemand,
            };
            let job = Job {
                emit: request.emit,
                assembly,
                is_checking: request.explain,
                back_end: request.back_end.as_ref(),
                ptxas_flags: &request.ptxas_flags,
                ..options.job(module)
            };
            let (lowered, trace) = std::thread::scope(|scope| {
                // An error here is dropped: lowering runs into it too, and reports it.
                scope.spawn(|| lower::preload(toolbox, job.source));
                lower::lower(toolbox, &context, &job)
            });
            let lower::Lowered { output, ptx, notes } = match lowered {
                Ok(lowered) => lowered,
                Err(error) if error.is_refusal() => {
                    return Err(LowerError::Refused(Refusal::of(&error, &job, trace).into()));
                }
                Err(error) => return Err(error.into()),
            };
            let reverts = match request.explain {
                true => check::effective_reverts(toolbox, &context, &job, &trace.used_reverts)?,
                false => Vec::new(),
            };
            Ok(Lowered { output, ptx, notes, reverts, report: Report::of(&job, trace) })
        })
    }

    /// The oldest of the matrix's plain targets after the request's, such that the module compiles for it and all later
    /// ones. Failing that, it is the oldest `a` or `f` target after the request's for which the module compiles.
    pub fn least_working_target(&self, module: &Input, request: &Request) -> Option<Sm> {
        let works = |sm: &Sm| self.lower(module, &Request { sm: *sm, explain: false, ..request.clone() }).is_ok();
        let later = self.toolbox.project.matrix.targets.iter().copied().filter(|sm| *sm > request.sm);
        let (plain, specific): (Vec<Sm>, Vec<Sm>) = later.partition(|sm| sm.suffix.is_none());
        plain.into_iter().rev().take_while(works).last().or_else(|| specific.into_iter().find(works))
    }

    /// Says what would go wrong with modules as they are, for each toolchain and target, and whether `lower` repairs
    /// it.
    ///
    /// An empty list of toolchains stands for all of the matrix's. So does an empty list of targets, except for a file
    /// whose flags [name its own](Input::targets). A module that is refused is a finding, and no error.
    ///
    /// ```
    /// # use ptxshim::{Input, Matrix, Options, Outcome, Session, Settings};
    /// # let home = tempfile::tempdir()?;
    /// # let settings = Settings::new(concat!(env!("OUT_DIR"), "/../../../ptxshim"), home.path());
    /// # let session = Session::open(Matrix::built_in()?, settings)?;
    /// let module = Input::new("host.ll", r#"target triple = "x86_64-unknown-linux-gnu""#);
    /// let targets = ["sm_80".parse()?, "sm_90".parse()?];
    /// let checked = session.check(&[module], &["local"], &targets, &Options::default())?;
    /// assert!(checked.cells.iter().all(|cell| cell.outcome == Some(Outcome::Refused)));
    /// assert_eq!(checked.findings[0].finding.code, "wrong-triple");
    /// assert_eq!(checked.findings[0].contexts.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn check(&self, modules: &[Input], toolchains: &[&str], targets: &[Sm], options: &Options) -> Result<Checked> {
        self.threads.install(|| {
            let options = options.resolve(&self.toolbox.project)?;
            let jobs = Vec::from_iter(modules.iter().map(|module| options.job(module)));
            check::run(&self.toolbox, &jobs, toolchains, targets)
        })
    }

    pub(crate) fn project(&self) -> &Project {
        &self.toolbox.project
    }

    /// Installs and measures a toolchain, and saves the pins that this adds.
    pub(super) fn context(&self, toolchain: &str, sm: Sm) -> Result<Context> {
        let (toolbox, toolchain) = (&self.toolbox, self.project().matrix.toolchain(toolchain)?);
        let is_unlocked = |tool: &Tool| tool.is_pinned() && !toolbox.lock().tools.contains_key(&tool.id());
        let adds_pins = toolchain.tools().into_iter().any(is_unlocked);
        if toolchain.is_pinned() {
            toolbox.installer.require_toolchains([toolchain])?;
        }
        let context = measure::context(toolbox, toolchain, sm)?;
        if adds_pins {
            toolbox.save_lock_if_writable()?;
        }
        Ok(context)
    }
}
