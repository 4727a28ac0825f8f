//! Launches a few blocks for validation. They share one memory, and the launch logs which lanes execute each operation
//! together. The threads may belong to a guest.
//!
//! A guest is a program in another language, such as the IR. It executes single-threaded instructions itself, and hands
//! a piece of PTX to the machine for all others. So both languages run under one scheduler and one memory model.

use super::cluster::{Cluster, Member, State, View, in_block};
use super::racing::RacingLoad;
use super::report::Names;
use super::spinning::Spinning;
use super::warp::{self, Group};
use super::{Finished, Grid, Outcome, Settings, WARP_SIZE, volume};
use crate::execution::machine::cooperation::Cooperation;
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::Memory;
use crate::execution::machine::program::PtxProgram;
use crate::execution::machine::thread::{Actor, Stop, Thread, Touch, World};
use crate::execution::machine::value::{Byte, mix};
use crate::languages::Geometry;
use crate::languages::consistency::Consistency;
use itertools::Itertools;
use std::rc::Rc;

/// A guest's thread sleeps until this time once its PTX has returned.
pub const AWAITS_GUEST: u64 = u64::MAX;

pub trait Guest<'p> {
    /// Runs a thread until it needs a piece of PTX, and adds to `effects` what other threads can see of that. Returns
    /// `None` once the thread has ended.
    fn resume(
        &mut self,
        thread: usize,
        memory: &mut Memory,
        effects: &mut Vec<Effect>,
    ) -> Result<Option<Piece<'p>>, Stop>;
}

/// A call of a PTX function that a guest's thread waits for.
pub struct Piece<'p> {
    pub program: &'p PtxProgram,
    pub function: &'static str,
    pub argument: Vec<Byte>,
    /// Where the thread is in the guest's program. A later place compares as greater.
    pub position: Vec<usize>,
}

pub enum Effect {
    /// An access at a generic address. `site` tells the guest's instructions apart.
    Access {
        site: u32,
        access: Access,
        address: u64,
        size: usize,
        consistency: Consistency,
    },
    Fence(Consistency),
}

/// Lanes of one warp that have executed an operation together, or arrived at a barrier.
#[derive(Clone)]
pub struct Meeting {
    pub name: String,
    /// The number of the warp in the launch.
    pub warp: usize,
    /// Each lane, with a hash of the place at which it was.
    pub lanes: Vec<(usize, u64)>,
    /// Whether the operation takes whichever lanes are converged, since nothing names them.
    pub is_of_converged: bool,
}

impl Meeting {
    pub(super) fn new(warp: &[Member], group: &Group, cooperation: Cooperation) -> Self {
        let place = |lane: usize| warp::position(&warp[lane]).fold(0, |hash, part| mix(hash, part as u64));
        Self {
            name: warp::name(group[0].1).to_owned(),
            warp: warp[0].thread.id as usize / WARP_SIZE,
            lanes: group.iter().map(|(lane, _)| (*lane, place(*lane))).collect(),
            is_of_converged: matches!(cooperation, Cooperation::Warp { has_mask: false, .. }),
        }
    }

    /// Whether the lanes were at more than one place.
    pub fn is_split(&self) -> bool {
        !self.lanes.iter().map(|(_, place)| place).all_equal()
    }

    pub fn mask(&self) -> u32 {
        self.lanes.iter().fold(0, |mask, (lane, _)| mask | 1 << lane)
    }
}

/// What schedules the threads of a launch for validation.
pub enum Driver<'d, 'p> {
    Machine,
    /// Each thread goes on as the guest's once its function has returned.
    Guest(&'d mut dyn Guest<'p>),
    /// Threads execute one instruction at a time in a fixed order, which makes the run repeatable. If a load from an
    /// earlier such run is given, it reads another value this time.
    Stepper(Option<&'d RacingLoad>),
}

/// What a launch for validation shows, apart from the contents of memory.
pub struct Observed {
    pub outcome: Outcome,
    pub meetings: Vec<Meeting>,
    pub racing_loads: Vec<RacingLoad>,
    /// Whether the launch ended in a loop that no other thread could end, since it reads nothing that they write.
    pub loops_blindly: bool,
}

/// How far the shared variables of the block with this linear index lie from those of the first block.
pub fn shared_offset(block: usize) -> u64 {
    in_block(0, block as u64)
}

impl PtxProgram {
    /// Runs a kernel or a device function in one cluster, or in a few blocks without clusters. All spaces are in
    /// `memory`, with each block's shared variables at its [`shared_offset`]. Threads take the lists of `arguments` in
    /// turn, so a single list serves them all.
    pub fn launch_blocks<'p>(
        &'p self,
        function: &str,
        geometry: &Geometry,
        arguments: &[Vec<Vec<Byte>>],
        memory: &mut Memory,
        settings: &Settings,
        driver: Driver<'_, 'p>,
    ) -> Observed {
        let unused = Memory::new(Rc::default(), 0, Rc::new(|_| 0));
        let mut grid = Grid::new(geometry, memory, settings);
        let (mut arguments, mut meetings, mut loops_blindly) = (arguments.iter().cycle(), Vec::new(), false);
        let start = |number: usize| {
            let code = self.entry(function)?;
            let mut cluster = Cluster::new(self, code, &[], geometry, number, &unused)?;
            for (index, member) in cluster.members.iter_mut().enumerate() {
                let (id, offset) = (member.thread.id, shared_offset(number + index / cluster.block_size));
                member.thread = Thread::start(self, code, arguments.next().map_or(&[], Vec::as_slice), offset)?;
                member.thread.id = id;
                member.guest_position = matches!(driver, Driver::Guest(_)).then(Vec::new);
            }
            (cluster.shared.is_in_global_memory, cluster.shared.meetings) = (true, Some(Vec::new()));
            if settings.lockstep && self.is_for_lockstep {
                cluster.enter_lockstep();
            }
            Ok(cluster)
        };
        let clusters: Result<_, Stop> = (0..volume(grid.numbering.clusters()) as usize).map(start).collect();
        let end = clusters.and_then(|clusters| grid.run_blocks(clusters, driver, &mut meetings, &mut loops_blindly));
        let names = Names { program: self, numbering: grid.numbering, buffers: &settings.buffers };
        let (reports, racing_loads) = (grid.sanitizer.reports(end.as_ref().err(), &names), grid.racing_loads(&names));
        let outcome = Outcome { end, reports, printed: grid.services.printed, steps: settings.steps - grid.steps };
        Observed { outcome, meetings, racing_loads, loops_blindly }
    }
}

impl Grid<'_> {
    fn run_blocks<'p>(
        &mut self,
        mut clusters: Vec<Cluster<'p>>,
        mut driver: Driver<'_, 'p>,
        meetings: &mut Vec<Meeting>,
        loops_blindly: &mut bool,
    ) -> Result<Finished, Stop> {
        for _ in &clusters {
            self.sanitizer.detector.iter_mut().for_each(|detector| detector.start_cluster());
        }
        let is_running = |cluster: &Cluster| !cluster.members.iter().all(Member::has_exited);
        let mut spinning = Spinning::default();
        while !clusters.is_empty() {
            if let Driver::Stepper(altered) = driver {
                clusters.iter_mut().try_for_each(|cluster| self.step_through(cluster, altered))?;
                clusters.retain(is_running);
                if clusters.is_empty() {
                    break;
                }
            }
            let activity = self.round(&mut clusters);
            meetings.extend(clusters.iter_mut().flat_map(|it| it.shared.meetings.replace(Vec::new())).flatten());
            let activity = activity?;
            match &mut driver {
                Driver::Guest(guest) => clusters.iter_mut().try_for_each(|it| self.resume_guests(it, *guest))?,
                // In lockstep, lanes of one warp that contend for a lock spin for ever under any compiler, so such
                // spinning is not reported.
                Driver::Machine if activity.changes || clusters[0].lockstep.is_some() => spinning = Spinning::default(),
                Driver::Machine if spinning.is_endless(&mut clusters, self.time) => {
                    *loops_blindly = !activity.polls;
                    return Err(clusters[0].deadlock(&mut self.sanitizer));
                }
                Driver::Machine | Driver::Stepper(_) => {}
            }
            clusters.retain(is_running);
        }
        Ok(Finished { was_contended: self.contention.has_occurred })
    }

    fn resume_guests<'p>(&mut self, block: &mut Cluster<'p>, guest: &mut dyn Guest<'p>) -> Result<(), Stop> {
        let first = block.number * block.members.len();
        let waiting = block.members.iter().positions(|member| matches!(member.state, State::Ready(AWAITS_GUEST)));
        let (mut waiting, mut effects) = (waiting.collect_vec(), Vec::new());
        if let Some(rng) = &mut self.rng {
            rng.shuffle(&mut waiting);
        }
        for index in waiting {
            let (piece, member) = (guest.resume(first + index, self.global, &mut effects)?, &mut block.members[index]);
            let thread = member.thread.id;
            block.shared.running = thread;
            let mut view = View { global: self.global, shared: &mut block.shared, sanitizer: &mut self.sanitizer };
            for effect in effects.drain(..) {
                match effect {
                    Effect::Access { site, access, address, size, consistency } => {
                        let touch = Touch::weak(Actor { thread, site }, access, address, size);
                        view.touch(&Touch { consistency, ..touch }, &[]);
                    }
                    Effect::Fence(consistency) => view.fence(consistency),
                }
            }
            member.state = State::Ready(0);
            match piece {
                Some(Piece { program, function, argument, position }) => {
                    let offset = member.thread.shared_offset;
                    member.thread = Thread::start(program, program.entry(function)?, &[argument], offset)?;
                    (member.thread.id, member.guest_position) = (thread, Some(position));
                }
                // The thread executes its last `ret` again, and then exits as any other does.
                None => (member.thread.frame.next, member.guest_position) = (member.thread.frame.next - 1, None),
            }
        }
        Ok(())
    }
}
