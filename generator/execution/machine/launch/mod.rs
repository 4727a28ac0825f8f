//! Launches: a grid of threads that take short turns, and meet at the instructions that involve several.
//!
//! The schedule is fixed and memory is sequentially consistent, so a launch is one of the executions that a GPU may
//! show, and always the same one.

mod barrier;
mod cluster;
mod copy;
mod matrix;
mod mbarrier;
mod special;
mod warp;

use super::memory::{Fill, Memory, Object, Objects, Space};
use super::program::{DYNAMIC_SHARED, PtxProgram};
use super::thread::Stop;
use super::value::Byte;
use crate::languages::Geometry;
use cluster::Cluster;
use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;
use std::rc::Rc;

const WARP_SIZE: usize = 32;
const LARGEST_BLOCK: u64 = 1024;
const LARGEST_CLUSTER: u64 = 16;
/// Clusters run side by side until they have this many threads, so that one may wait for another.
const RESIDENT_THREADS: u64 = 2048;
/// How many nanoseconds pass while every thread has one turn.
const ROUND: u64 = 64;
/// The limit on written memory in each space, in bytes.
const MEMORY_LIMIT: u64 = 64 << 20;

/// What all clusters of a launch share.
struct Grid<'a> {
    geometry: &'a Geometry,
    global: &'a mut Memory,
    steps: &'a mut u64,
    /// The simulated time, in nanoseconds.
    time: u64,
    contention: Contention,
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
        let objects = self.variables().iter().map(|variable| &variable.object);
        let held = objects.filter(|object| object.size > 0 && holds(Space::of(object.start)));
        // LLVM widens a load up to the variable's alignment.
        let padded = held.map(|object| Object { size: object.size.next_multiple_of(16), ..object.clone() });
        Memory::new(Rc::new(Objects::from_iter(padded.chain(other))), MEMORY_LIMIT, Rc::new(|_| 0))
    }

    /// Runs a kernel to its end. Each instruction of each thread takes one from `steps`.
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
        let (start, size) = (Space::Shared.window() + DYNAMIC_SHARED, geometry.dynamic_shared.into());
        let dynamic = Object { start, size, fill: Fill::Undefined, is_read_only: false };
        let shared = self.memory(|space| space == Space::Shared, Some(dynamic));

        let [xs, ys, zs] = [0, 1, 2].map(|axis| 0..geometry.blocks[axis] / shape[axis]);
        let resident = (RESIDENT_THREADS / (volume(geometry.threads) * volume(shape))).max(1);
        let mut grid = Grid { geometry, global, steps, time: 0, contention: Contention::default() };
        for wave in &iproduct!(zs, ys, xs).chunks(resident as usize) {
            let wave = wave.map(|(z, y, x)| Cluster::new(self, code, arguments, geometry, [x, y, z], &shared));
            grid.run(wave.try_collect()?)?;
        }
        Ok(Finished { was_contended: grid.contention.has_occurred })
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

impl Grid<'_> {
    fn run(&mut self, mut clusters: Vec<Cluster>) -> Result<(), Stop> {
        while let Some(first) = clusters.first_mut() {
            let mut has_moved = first.round(self)?;
            for cluster in &mut clusters[1..] {
                has_moved |= cluster.round(self)?;
            }
            self.time = match has_moved {
                true => self.time + ROUND,
                false => {
                    clusters.iter().filter_map(Cluster::next_waking).min().ok_or_else(|| clusters[0].deadlock())?
                }
            };
            clusters.retain(|cluster| !cluster.has_exited());
        }
        Ok(())
    }
}
