//! Launches: a grid of threads that take short turns, and meet at the instructions that involve several.
//!
//! A seed fixes the schedule and memory is sequentially consistent, so a launch is one of the executions that a GPU may
//! show. The sanitizer finds the races that would let other executions differ.

mod accumulators;
mod barrier;
mod block;
mod cluster;
mod copy;
mod deadlock;
mod fragment;
mod heap;
mod lockstep;
mod matrix;
mod mbarrier;
mod multimem;
mod numbering;
mod parallel;
mod printf;
mod product;
mod quad_pairs;
mod racing;
mod report;
mod sanitizer;
mod special;
mod spinning;
mod system;
mod tensor_copy;
mod tensor_rows;
mod warp;
mod wgmma;
mod wmma;

pub use block::{Driver, Effect, Guest, Meeting, Observed, Piece, shared_offset};
pub use racing::RacingLoad;
pub use report::{Party, Report, ReportKind};
pub use warp::source_lane;

use super::code::Code;
use super::memory::{Fill, Memory, Object, Objects, Space};
use super::program::{DYNAMIC_SHARED, PtxProgram};
use super::thread::Stop;
use super::value::Byte;
use crate::languages::Geometry;
use cluster::{Activity, Cluster};
use heap::Heap;
use numbering::{MOST_THREADS, Numbering};
use report::Names;
use rustc_hash::FxHashMap;
use sanitizer::{Sanitizer, Sites};
use spinning::Spinning;
use std::rc::Rc;
use std::sync::Arc;
use system::Services;

const WARP_SIZE: usize = 32;
const LARGEST_BLOCK: u64 = 1024;
const LARGEST_CLUSTER: u64 = 16;
/// Clusters run side by side until they have this many threads.
const RESIDENT_THREADS: u64 = 2048;
/// While all threads only poll memory, more clusters start, up to about as many threads as the largest GPUs hold.
const MOST_RESIDENT_THREADS: u64 = 1 << 18;
/// The number of rounds of polling after which more clusters start.
const STALL: u32 = 64;
/// How many nanoseconds pass while every thread has one turn.
const ROUND: u64 = 64;
/// The limit on the memory that a launch touches in each space, in bytes.
const MEMORY_LIMIT: u64 = 256 << 20;
/// A cooperative launch has two words here, far from all buffers and variables.
const GRID_WORKSPACE: u64 = 0x5f00_0000_1000;

/// How a kernel is launched.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The seed of the schedule. With 0, threads take equal turns in the order of their numbers.
    pub seed: u64,
    /// Whether to look for data races and reads of uninitialised memory.
    pub sanitizes: bool,
    /// Whether warps run in lockstep if the PTX is for a target below sm_70. Newer GPUs run such PTX without it.
    pub lockstep: bool,
    /// The number of instructions that all threads together may execute.
    pub steps: u64,
    /// The name and the address of each buffer, for reports.
    pub buffers: Vec<(String, u64)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { seed: 0, sanitizes: true, lockstep: true, steps: 10_000_000_000, buffers: Vec::new() }
    }
}

/// All that a launch gives, apart from the contents of memory.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub end: Result<Finished, Stop>,
    /// What the launch found wrong. If it ended with a fault or a trap, the last report describes that.
    pub reports: Vec<Report>,
    /// The output of `printf`.
    pub printed: String,
    /// The number of instructions that were executed.
    pub steps: u64,
}

/// A launch that can start.
struct Job<'a> {
    program: &'a PtxProgram,
    code: &'a Code,
    geometry: &'a Geometry,
    arguments: &'a [Vec<Byte>],
    settings: &'a Settings,
    sites: Arc<Sites>,
}

/// What all clusters that run on one core share.
struct Grid<'a> {
    geometry: &'a Geometry,
    global: &'a mut Memory,
    numbering: Numbering,
    /// The number of steps that are left.
    steps: u64,
    /// The source of the schedule, unless it is the fixed one.
    rng: Option<fastrand::Rng>,
    /// The simulated time, in nanoseconds.
    time: u64,
    contention: Contention,
    sanitizer: Sanitizer,
    services: Services,
}

/// Notices when the order of threads matters to an atomic.
#[derive(Default)]
struct Contention {
    /// For each address, the cluster and the thread that updated it last.
    updaters: FxHashMap<u64, ([u32; 3], usize)>,
    has_occurred: bool,
}

/// What a launch that ran to its end says about its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finished {
    /// Whether several threads updated one address atomically, so that another schedule may give other results.
    pub was_contended: bool,
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.iter().fold(1, |volume: u64, size| volume.saturating_mul((*size).into()))
}

/// The number of threads in a cluster.
fn cluster_size(geometry: &Geometry) -> u64 {
    volume(geometry.threads) * geometry.cluster.map_or(1, volume)
}

/// Turns a linear index into coordinates within a box of this shape. The x axis varies fastest.
fn place(number: usize, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let number = number as u32;
    [number % x, number / x % y, number / x / y]
}

impl PtxProgram {
    /// Global and constant memory with the module's variables, for launches.
    pub fn device_memory(&self) -> Memory {
        self.memory(|space| space != Space::Shared, None)
    }

    fn memory(&self, holds: impl Fn(Space) -> bool, other: Option<Object>) -> Memory {
        let held = self.variables().iter().filter(|it| it.object.size > 0 && holds(Space::of(it.object.start)));
        // LLVM widens a load up to the variable's alignment, and a small atomic to a word.
        let padded =
            held.map(|it| Object { size: it.object.size.next_multiple_of(it.align.clamp(4, 16)), ..it.object.clone() });
        Memory::new(Rc::new(Objects::from_iter(padded.chain(other))), MEMORY_LIMIT, Rc::new(|_| 0))
    }

    /// Runs a kernel to its end, without sanitizers. Each instruction of each thread takes one from `steps`.
    ///
    /// A deadlock is a fault, and so is a branch or an address that rests on undefined bits.
    pub fn launch(
        &self,
        kernel: &str,
        geometry: &Geometry,
        arguments: &[Vec<Byte>],
        global: &mut Memory,
        steps: &mut u64,
    ) -> Result<Finished, Stop> {
        let settings = Settings { sanitizes: false, lockstep: false, steps: *steps, ..Settings::default() };
        let outcome = self.launch_with(kernel, geometry, arguments, global, &settings);
        *steps -= outcome.steps;
        outcome.end
    }

    /// Runs a kernel to its end, and reports what is wrong with it.
    pub fn launch_with(
        &self,
        kernel: &str,
        geometry: &Geometry,
        arguments: &[Vec<Byte>],
        global: &mut Memory,
        settings: &Settings,
    ) -> Outcome {
        let code = match self.launchable(kernel, geometry) {
            Ok(code) => code,
            Err(stop) => return Outcome::refused(stop),
        };
        let sites = Arc::new(if settings.sanitizes { Sites::of(self, code) } else { Sites::default() });
        let job = Job { program: self, code, geometry, arguments, settings, sites };
        parallel::attempt(&job, global).unwrap_or_else(|| job.run_on_one_core(global))
    }

    /// The kernel's code, if it can be launched with that grid.
    fn launchable(&self, kernel: &str, geometry: &Geometry) -> Result<&Code, Stop> {
        let (code, shape) = (self.entry(kernel)?, geometry.cluster.unwrap_or([1; 3]));
        let is_valid = (1..=LARGEST_BLOCK).contains(&volume(geometry.threads))
            && (1..=LARGEST_CLUSTER).contains(&volume(shape))
            && geometry.blocks.iter().zip(shape).all(|(blocks, size)| blocks.is_multiple_of(size));
        if !is_valid || !code.is_kernel {
            return Err(Stop::Fault("cannot be launched with that grid".into()));
        }
        if let Some((name, problem)) = self.variables().iter().find_map(|it| Some((&it.name, it.problem.as_ref()?))) {
            return Err(Stop::Unsupported(format!("`{name}`: {problem}")));
        }
        if volume(geometry.blocks).saturating_mul(volume(geometry.threads)) > MOST_THREADS {
            return Err(Stop::Unsupported(format!("the machine runs at most {MOST_THREADS} threads in a launch")));
        }
        Ok(code)
    }
}

impl<'a> Job<'a> {
    fn numbering(&self) -> Numbering {
        Numbering::new(self.geometry)
    }

    fn names(&self) -> Names<'a> {
        Names { program: self.program, numbering: self.numbering(), buffers: &self.settings.buffers }
    }

    /// The shared memory that each block starts with.
    fn shared_memory(&self) -> Memory {
        let (start, size) = (Space::Shared.window() + DYNAMIC_SHARED, self.geometry.dynamic_shared.into());
        let dynamic = Object { start, size, fill: Fill::Undefined, is_read_only: false };
        self.program.memory(|space| space == Space::Shared, Some(dynamic))
    }

    fn cluster(&self, number: usize, shared: &Memory) -> Result<Cluster<'a>, Stop> {
        let mut cluster = Cluster::new(self.program, self.code, self.arguments, self.geometry, number, shared)?;
        if self.settings.lockstep && self.program.is_for_lockstep {
            cluster.enter_lockstep();
        }
        Ok(cluster)
    }

    fn run_on_one_core(&self, global: &mut Memory) -> Outcome {
        let (shared, clusters) = (self.shared_memory(), volume(self.numbering().clusters()) as usize);
        global.allocate(Object { start: GRID_WORKSPACE, size: 8, fill: Fill::Data([].into()), is_read_only: false });
        let mut grid = Grid::new(self.geometry, global, self.settings);
        grid.sanitizer.use_sites(&self.sites);
        (grid.services.heap, grid.services.grid_workspace) = (Some(Heap::of(grid.global)), Some(GRID_WORKSPACE));
        let end = grid.run(clusters, RESIDENT_THREADS, |number| self.cluster(number, &shared), |_| Ok(()));
        grid.global.free(GRID_WORKSPACE);
        let reports = grid.sanitizer.reports(end.as_ref().err(), &self.names());
        Outcome { end, reports, printed: grid.services.printed, steps: self.settings.steps - grid.steps }
    }
}

impl Outcome {
    /// The outcome of a launch that cannot start.
    fn refused(stop: Stop) -> Self {
        let mut reports = Vec::new();
        if let Stop::Fault(what) = &stop {
            let message = format!("the PTX {what}");
            reports.push(Report { kind: ReportKind::Fault, message, parties: Vec::new(), address: None });
        }
        Self { end: Err(stop), reports, printed: String::new(), steps: 0 }
    }
}

impl Contention {
    fn note(&mut self, address: u64, updater @ (cluster, _): ([u32; 3], usize)) {
        let is_shared_with =
            |other| Space::of(address) == Space::Global || Space::of(address) == Space::Shared && other == cluster;
        self.has_occurred |=
            self.updaters.insert(address, updater).is_some_and(|last| last != updater && is_shared_with(last.0));
    }
}

impl<'a> Grid<'a> {
    fn new(geometry: &'a Geometry, global: &'a mut Memory, settings: &Settings) -> Self {
        let numbering = Numbering::new(geometry);
        Self {
            geometry,
            global,
            numbering,
            steps: settings.steps,
            rng: (settings.seed != 0).then(|| fastrand::Rng::with_seed(settings.seed)),
            time: 0,
            contention: Contention::default(),
            sanitizer: Sanitizer::new(numbering, settings.sanitizes),
            services: Services::default(),
        }
    }

    /// Runs `count` clusters, which `start` makes from their numbers, with about `threads` threads at a time.
    /// `after_round` is told each round's number of steps, and may stop the run.
    fn run<'p>(
        &mut self,
        count: usize,
        threads: u64,
        mut start: impl FnMut(usize) -> Result<Cluster<'p>, Stop>,
        mut after_round: impl FnMut(u64) -> Result<(), Stop>,
    ) -> Result<Finished, Stop> {
        let size = cluster_size(self.geometry);
        let [usual, most] = [threads, MOST_RESIDENT_THREADS].map(|threads| (threads / size).max(1) as usize);
        let mut waiting = 0..count;
        let (mut clusters, mut resident, mut stalled) = (Vec::new(), usual, 0);
        let mut spinning = Spinning::default();
        loop {
            for number in waiting.by_ref().take(resident - clusters.len()) {
                clusters.push(start(number)?);
                self.sanitizer.detector.iter_mut().for_each(|detector| detector.start_cluster());
            }
            if clusters.is_empty() {
                return Ok(Finished { was_contended: self.contention.has_occurred });
            }
            let steps = self.steps;
            let activity = self.round(&mut clusters)?;
            after_round(steps - self.steps)?;
            stalled = if activity.changes { 0 } else { stalled + u32::from(activity.polls_global) };
            let may_wait_for_more = activity.polls_global && resident < most && !waiting.is_empty();
            if activity.changes || may_wait_for_more || clusters.iter().any(Cluster::has_exited) {
                spinning = Spinning::default();
            } else if activity.polls && spinning.is_endless(&mut clusters, self.time) {
                return Err(clusters[0].deadlock(&mut self.sanitizer));
            }
            if stalled == STALL {
                (resident, stalled) = (most.min(2 * resident), 0);
            }
            for cluster in clusters.extract_if(.., |cluster| cluster.has_exited()) {
                self.sanitizer.detector.iter_mut().for_each(|detector| detector.end_cluster(cluster.number));
            }
        }
    }

    /// Gives each thread a turn, and advances the time.
    fn round(&mut self, clusters: &mut [Cluster]) -> Result<Activity, Stop> {
        if let Some(rng) = &mut self.rng {
            rng.shuffle(clusters);
        }
        let (mut has_moved, mut activity) = (false, Activity::default());
        for cluster in &mut *clusters {
            cluster.shared.activity = activity;
            has_moved |= cluster.round(self)?;
            activity = std::mem::take(&mut cluster.shared.activity);
        }
        if self.sanitizer.detector.as_ref().is_some_and(|detector| detector.is_exhausted()) {
            return Err(Stop::OverBudget);
        }
        let waking = || clusters.iter().filter_map(|cluster| cluster.next_waking(self.time)).min();
        self.time = match has_moved {
            true => self.time + ROUND,
            false => waking().ok_or_else(|| clusters[0].deadlock(&mut self.sanitizer))?,
        };
        Ok(activity)
    }
}
