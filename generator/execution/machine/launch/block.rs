//! Launches one block for validation: in one memory, with a log of who meets whom, and perhaps with a guest's threads.
//!
//! A guest is a program in another language. It executes what concerns one thread itself, and hands over a piece of PTX
//! for all else, so both languages meet under one scheduler and one memory model.

use super::cluster::{Cluster, Member, State, View};
use super::report::Names;
use super::warp::{self, Group};
use super::{Finished, Grid, Outcome, Settings};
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
    pub warp: usize,
    /// Each lane, with a hash of the place at which it was.
    pub lanes: Vec<(usize, u64)>,
    /// Whether the operation takes whichever lanes are converged, since nothing names them.
    pub is_of_converged: bool,
}

impl Meeting {
    pub(super) fn new(warp: &[Member], index: usize, group: &Group, cooperation: Cooperation) -> Self {
        let place = |lane: usize| warp::position(&warp[lane]).fold(0, |hash, part| mix(hash, part as u64));
        Self {
            name: warp::name(group[0].1).to_owned(),
            warp: index,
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

impl PtxProgram {
    /// Runs a kernel as one block of this shape, with all spaces in `memory`. With a guest, each thread goes on as the
    /// guest's once the kernel has returned.
    pub fn launch_block<'p>(
        &'p self,
        kernel: &str,
        threads: [u32; 3],
        arguments: &[Vec<Byte>],
        memory: &mut Memory,
        settings: &Settings,
        guest: Option<&mut dyn Guest<'p>>,
    ) -> (Outcome, Vec<Meeting>) {
        let geometry = Geometry { blocks: [1; 3], threads, cluster: None, dynamic_shared: 0 };
        let unused = Memory::new(Rc::default(), 0, Rc::new(|_| 0));
        let code = self.launchable(kernel, &geometry);
        let mut block = match code.and_then(|code| Cluster::new(self, code, arguments, &geometry, 0, &unused)) {
            Ok(block) => block,
            Err(stop) => return (Outcome::refused(stop), Vec::new()),
        };
        (block.shared.is_in_global_memory, block.shared.meetings) = (true, Some(Vec::new()));
        if settings.lockstep && self.is_for_lockstep {
            block.enter_lockstep();
        }
        let mut grid = Grid::new(&geometry, memory, settings);
        let end = grid.run_block(&mut block, guest);
        let names = Names { program: self, numbering: grid.numbering, buffers: &settings.buffers };
        let reports = grid.sanitizer.reports(end.as_ref().err(), &names);
        let outcome = Outcome { end, reports, printed: grid.services.printed, steps: settings.steps - grid.steps };
        (outcome, block.shared.meetings.unwrap_or_default())
    }
}

impl Grid<'_> {
    fn run_block<'p>(
        &mut self,
        block: &mut Cluster<'p>,
        mut guest: Option<&mut dyn Guest<'p>>,
    ) -> Result<Finished, Stop> {
        self.sanitizer.detector.iter_mut().for_each(|detector| detector.start_cluster());
        if guest.is_some() {
            block.members.iter_mut().for_each(|member| member.guest_position = Some(Vec::new()));
        }
        while !block.members.iter().all(Member::has_exited) {
            self.round(std::slice::from_mut(block))?;
            if let Some(guest) = &mut guest {
                self.resume_guests(block, *guest)?;
            }
        }
        Ok(Finished { was_contended: self.contention.has_occurred })
    }

    fn resume_guests<'p>(&mut self, block: &mut Cluster<'p>, guest: &mut dyn Guest<'p>) -> Result<(), Stop> {
        let waiting = block.members.iter().positions(|member| matches!(member.state, State::Ready(AWAITS_GUEST)));
        let (mut waiting, mut effects) = (waiting.collect_vec(), Vec::new());
        if let Some(rng) = &mut self.rng {
            rng.shuffle(&mut waiting);
        }
        for index in waiting {
            let (piece, member) = (guest.resume(index, self.global, &mut effects)?, &mut block.members[index]);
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
                    member.thread = Thread::start(program, program.entry(function)?, &[argument], 0)?;
                    (member.thread.id, member.guest_position) = (thread, Some(position));
                }
                // The thread executes its last `ret` again, and then exits as any other does.
                None => (member.thread.frame.next, member.guest_position) = (member.thread.frame.next - 1, None),
            }
        }
        Ok(())
    }
}
