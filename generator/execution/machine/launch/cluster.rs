//! The threads of one cluster, which is one block unless the launch says otherwise, and their turns.

use super::barrier::Barrier;
use super::block::{AWAITS_GUEST, Meeting};
use super::copy::Copies;
use super::lockstep::Warp;
use super::mbarrier::Mbarrier;
use super::numbering::Numbering;
use super::parallel::Footprint;
use super::report::ReportKind;
use super::sanitizer::{Copying, Past, Sanitizer};
use super::spinning::Mark;
use super::{Grid, WARP_SIZE, place, volume};
use crate::execution::machine::code::{Code, Instruction, Op};
use crate::execution::machine::cooperation::{Cooperation, CopyOp, MbarrierOp};
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::{Memory, Space};
use crate::execution::machine::program::PtxProgram;
use crate::execution::machine::thread::{Pause, Stop, Thread, Touch, World};
use crate::execution::machine::value::{Byte, Word};
use crate::languages::Geometry;
use crate::languages::consistency::Consistency;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// The number of instructions in a turn. It is small, so that threads contend for atomics as they do on a GPU.
pub const TURN: u64 = 24;
/// The longest `nanosleep`, in nanoseconds.
const LONGEST_SLEEP: u64 = 1_000_000;

/// As on a GPU, a shared address holds the rank of its block in these bits.
const RANK_SHIFT: u32 = 24;
const RANK_BITS: u64 = 0xf << RANK_SHIFT;

#[derive(Clone, Copy)]
pub enum State<'p> {
    /// The thread can run from this time on.
    Ready(u64),
    /// The thread waits for other lanes of its warp.
    Meeting {
        instruction: &'p Instruction,
        cooperation: Cooperation,
        since: u64,
    },
    /// The thread's warp has arrived, and the [`Barrier`] will release it.
    AtBarrier(&'p Instruction),
    AtClusterBarrier(&'p Instruction),
    Exited,
}

pub struct Member<'p> {
    pub thread: Thread<'p>,
    pub state: State<'p>,
    /// The lanes that run in lockstep with this one, itself included. It is 0 where threads are independent.
    pub path: u32,
    /// The number of turns that the thread has had.
    pub turns: u64,
    pub mark: Mark,
    pub cluster_arrivals: u64,
    pub copies: Copies,
    /// For a guest's thread, the place in the guest's program for which it runs this PTX.
    pub guest_position: Option<Vec<usize>>,
}

/// What the threads of a cluster share.
pub struct Shared {
    /// Each block's shared memory, by rank. It is dropped once the block has exited.
    memories: Vec<Option<Memory>>,
    /// Whether the cluster is one block, whose shared memory is kept with the global memory instead.
    pub is_in_global_memory: bool,
    /// The log of meetings, if one is kept.
    pub meetings: Option<Vec<Meeting>>,
    /// Where accesses of global memory are noted, if the cluster runs apart from others.
    pub footprint: Option<Rc<RefCell<Footprint>>>,
    /// The mbarriers, by generic address.
    pub mbarriers: FxHashMap<u64, Mbarrier>,
    /// The addresses of the atomics in the current turn.
    updated: Vec<u64>,
    /// The number of the thread whose turn it is.
    pub running: u32,
    pub activity: Activity,
    /// The accesses that threads have released to the even and to the odd phases of the cluster's barrier.
    pub arrivals: [Past; 2],
}

/// A summary of what the threads did in one round, from which the scheduler tells whether they are all waiting.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    /// Whether a thread has made a strong access or tested an mbarrier.
    pub polls: bool,
    /// Whether a thread has made a strong access of global memory, which a block that has not started may change.
    pub polls_global: bool,
    /// Whether a thread has changed an mbarrier, or memory that others can read.
    pub changes: bool,
}

pub struct Cluster<'p> {
    /// The cluster's linear index in the grid.
    pub number: usize,
    /// The cluster's coordinates in the grid.
    pub place: [u32; 3],
    pub block_size: usize,
    /// The cluster's threads, one block after another.
    pub members: Vec<Member<'p>>,
    /// For each block, the barriers at which warps have arrived, by number.
    pub barriers: Vec<FxHashMap<u64, Barrier>>,
    pub shared: Shared,
    /// The warps, if they run in lockstep.
    pub lockstep: Option<Vec<Warp>>,
}

/// A cluster's view of memory.
pub struct View<'a> {
    pub global: &'a mut Memory,
    pub shared: &'a mut Shared,
    pub sanitizer: &'a mut Sanitizer,
}

impl World for View<'_> {
    fn memory(&mut self, generic: u64) -> Option<(&mut Memory, u64)> {
        match Space::of(generic) {
            Space::Shared if !self.shared.is_in_global_memory => {
                Some((self.shared.memories.get_mut(rank_of(generic) as usize)?.as_mut()?, without_rank(generic)))
            }
            _ => Some((self.global, generic)),
        }
    }

    fn access(&mut self, access: Access, address: u64, _: usize, _: Consistency) {
        if access == Access::Update {
            self.shared.updated.push(address);
        }
    }

    fn fence(&mut self, consistency: Consistency) {
        if let Some(order) = self.sanitizer.order() {
            order.fence(self.shared.running, consistency);
        }
    }

    fn touch(&mut self, touch: &Touch, bytes: &[Byte]) {
        if let space @ (Space::Global | Space::Shared) = Space::of(touch.address) {
            let (activity, is_strong) = (&mut self.shared.activity, touch.consistency.ordering.is_some());
            activity.polls |= is_strong;
            activity.polls_global |= is_strong && space == Space::Global;
            activity.changes |= touch.changes;
            if let (Space::Global, Some(footprint)) = (space, &self.shared.footprint) {
                footprint.borrow_mut().touch(touch);
            }
        }
        self.sanitizer.touch(touch, bytes);
    }

    fn updates(&mut self, thread: &Thread, instruction: &Instruction, address: u64, old: &[Byte]) {
        if let (Space::Global, Some(footprint)) = (Space::of(address), &self.shared.footprint) {
            footprint.borrow_mut().update(thread, instruction, address, old);
        }
    }

    fn misses(&mut self, kind: ReportKind, address: u64) {
        self.sanitizer.classify(kind, Some(address));
    }

    fn relies_on(&mut self, word: Word) -> Result<(), Stop> {
        if word.undefined == 0 {
            return Ok(());
        }
        self.sanitizer.classify(ReportKind::UninitialisedRead, None);
        Err(Stop::Fault("lets unspecified bits decide what it does".into()))
    }
}

/// A shared address as it is in the first block of a cluster.
pub fn without_rank(address: u64) -> u64 {
    address & !RANK_BITS
}

fn rank_of(address: u64) -> u64 {
    (address & RANK_BITS) >> RANK_SHIFT
}

/// The shared address at the same place in the block with that rank.
pub fn in_block(address: u64, rank: u64) -> u64 {
    address & !RANK_BITS | rank << RANK_SHIFT & RANK_BITS
}

pub fn malformed() -> Stop {
    Stop::Unsupported("an instruction has operands that the machine does not model".into())
}

impl Member<'_> {
    pub fn has_exited(&self) -> bool {
        matches!(self.state, State::Exited)
    }

    pub fn operand(&self, instruction: &Instruction, index: usize) -> Result<Word, Stop> {
        instruction.inputs.get(index).map(|input| self.thread.read(*input)).ok_or_else(malformed)
    }

    /// Reads an operand that is an address, a size or a count.
    pub fn number(&self, instruction: &Instruction, index: usize, view: &mut View) -> Result<u64, Stop> {
        self.thread.decisive(*instruction.inputs.get(index).ok_or_else(malformed)?, view)
    }

    /// Writes the instruction's results, and makes the thread ready again.
    pub fn resume(&mut self, instruction: &Instruction, results: &[Word]) {
        instruction.outputs.iter().zip(results).for_each(|(output, result)| self.thread.write(*output, *result));
        self.state = State::Ready(0);
    }
}

impl<'p> Cluster<'p> {
    pub fn new(
        program: &'p PtxProgram,
        code: &'p Code,
        arguments: &[Vec<Byte>],
        geometry: &Geometry,
        number: usize,
        shared: &Memory,
    ) -> Result<Self, Stop> {
        let (block_size, blocks) = (volume(geometry.threads) as usize, geometry.cluster.map_or(1, volume) as usize);
        let numbering = Numbering::new(geometry);
        // All threads of a block start in the same state, and cloning a thread is cheaper than starting one.
        let start = |rank| Thread::start(program, code, arguments, rank << RANK_SHIFT);
        let firsts = (0..blocks as u64).map(start).collect::<Result<Vec<_>, _>>()?;
        let member = |index: usize| {
            let mut thread = firsts[index / block_size].clone();
            thread.id = numbering.number(number, index / block_size, index % block_size);
            Member {
                thread,
                state: State::Ready(0),
                path: 0,
                turns: 0,
                mark: Mark::default(),
                cluster_arrivals: 0,
                copies: Copies::default(),
                guest_position: None,
            }
        };
        Ok(Self {
            number,
            lockstep: None,
            place: place(number, numbering.clusters()),
            block_size,
            members: (0..block_size * blocks).map(member).collect(),
            barriers: (0..blocks).map(|_| FxHashMap::default()).collect(),
            shared: Shared {
                memories: vec![Some(shared.clone()); blocks],
                is_in_global_memory: false,
                meetings: None,
                footprint: None,
                mbarriers: FxHashMap::default(),
                updated: Vec::new(),
                running: 0,
                activity: Activity::default(),
                arrivals: Default::default(),
            },
        })
    }

    /// Gives each ready thread a turn, and then releases those whose wait is over. Returns whether any thread made
    /// progress.
    pub fn round(&mut self, grid: &mut Grid) -> Result<bool, Stop> {
        let mut lockstep = self.lockstep.take();
        let mut has_moved = match &mut lockstep {
            Some(warps) => self.turns_in_lockstep(warps, grid)?,
            None => self.independent_turns(grid)?,
        };
        self.lockstep = lockstep;
        for (rank, block) in self.members.chunks_mut(self.block_size).enumerate() {
            let mut view = View { global: grid.global, shared: &mut self.shared, sanitizer: &mut grid.sanitizer };
            let barriers = &mut self.barriers[rank];
            for (index, warp) in block.chunks_mut(WARP_SIZE).enumerate() {
                has_moved |= super::warp::meet(warp, index, barriers, grid.time, &mut view)?;
            }
            has_moved |= super::wgmma::meet(block, &mut view)?;
            has_moved |= super::barrier::release(block, barriers, view.sanitizer);
            if block.iter().all(Member::has_exited) {
                self.shared.memories[rank] = None;
            }
        }
        Ok(super::barrier::release_cluster(&mut self.members, &self.shared.arrivals, &mut grid.sanitizer) || has_moved)
    }

    fn independent_turns(&mut self, grid: &mut Grid) -> Result<bool, Stop> {
        let (mut has_moved, count) = (false, self.members.len());
        let (first, is_reversed) = grid.rng.as_mut().map_or((0, false), |rng| (rng.usize(..count), rng.bool()));
        for index in (first..count).chain(0..first) {
            let index = if is_reversed { count - 1 - index } else { index };
            if matches!(self.members[index].state, State::Ready(from) if from <= grid.time) {
                let length = grid.rng.as_mut().map_or(TURN, |rng| rng.u64(1..=2 * TURN));
                self.turn(index, length, grid)?;
                has_moved = true;
            }
        }
        Ok(has_moved)
    }

    /// Runs a thread for this many instructions, or until it has to wait.
    pub fn turn(&mut self, index: usize, length: u64, grid: &mut Grid) -> Result<(), Stop> {
        self.members[index].turns += 1;
        self.advance(index, length, grid).inspect_err(|_| grid.sanitizer.blame(self.members[index].thread.actor()))
    }

    fn advance(&mut self, index: usize, mut left: u64, grid: &mut Grid) -> Result<(), Stop> {
        self.shared.running = self.members[index].thread.id;
        while left > 0 && matches!(self.members[index].state, State::Ready(from) if from <= grid.time) {
            let (member, before) = (&mut self.members[index], left);
            let mut view = View { global: grid.global, shared: &mut self.shared, sanitizer: &mut grid.sanitizer };
            match member.run(&mut view, &mut left) {
                Ok(Pause::OutOfSteps) => {}
                Ok(Pause::Returned) if member.guest_position.is_some() => member.state = State::Ready(AWAITS_GUEST),
                Ok(Pause::Returned) | Err(Stop::Exit) => {
                    view.sanitizer.copying = Some(Copying::Landing);
                    member.finish_copies(&mut view)?;
                    view.sanitizer.copying = None;
                    member.state = State::Exited;
                }
                Ok(Pause::Calling(name, call)) => member.call_system(name, call, &mut view, &mut grid.services)?,
                Ok(Pause::At(instruction)) => {
                    self.cooperate(index, instruction, grid)
                        .map_err(|stop| self.members[index].thread.blame(stop, instruction))?;
                }
                Err(stop) => return Err(stop),
            }
            grid.steps = grid.steps.checked_sub(before - left).ok_or(Stop::OverBudget)?;
        }
        self.shared.updated.drain(..).for_each(|address| grid.contention.note(address, (self.place, index)));
        Ok(())
    }

    fn cooperate(&mut self, index: usize, instruction: &'p Instruction, grid: &mut Grid) -> Result<(), Stop> {
        let unmodelled = |name: &str| Stop::Unsupported(format!("the machine does not model `{name}`"));
        let cooperation = match &instruction.op {
            Op::External(external) => external.cooperation.ok_or_else(|| unmodelled(&external.name))?,
            Op::Special(name) => {
                let value = self.special_register(name, index, grid).ok_or_else(|| unmodelled(&format!("%{name}")))?;
                self.members[index].resume(instruction, &[value]);
                return Ok(());
            }
            _ => return Err(malformed()),
        };
        let (member, view) = (
            &mut self.members[index],
            &mut View { global: grid.global, shared: &mut self.shared, sanitizer: &mut grid.sanitizer },
        );
        match cooperation {
            Cooperation::Hint => view.fence(instruction.consistency()),
            Cooperation::Break => {
                let lane = index % self.block_size % WARP_SIZE;
                let end = (index - lane + WARP_SIZE).min((index + 1).next_multiple_of(self.block_size));
                return super::warp::leave_barrier(&mut self.members[index - lane..end], lane, instruction);
            }
            Cooperation::Sleep => {
                member.state = State::Ready(grid.time + member.number(instruction, 0, view)?.min(LONGEST_SLEEP))
            }
            Cooperation::Warp { .. }
            | Cooperation::Matrix(_)
            | Cooperation::Warpgroup(_)
            | Cooperation::Barrier { .. } => {
                member.state = State::Meeting { instruction, cooperation, since: grid.time };
            }
            Cooperation::ClusterArrive => {
                member.cluster_arrivals += 1;
                if let Some(order) = view.sanitizer.order() {
                    let released = order.arrive(member.thread.id, instruction.consistency());
                    view.shared.arrivals[member.cluster_arrivals as usize % 2].join(&released);
                }
            }
            Cooperation::ClusterWait => member.state = State::AtClusterBarrier(instruction),
            Cooperation::MapAddress => {
                let (address, rank) = (member.operand(instruction, 0)?, member.operand(instruction, 1)?);
                let mapped = in_block(address.bits, rank.bits);
                member.resume(instruction, &[Word::exact(mapped).depending_on(&[address, rank])]);
            }
            Cooperation::RankOf => member.resume(instruction, &[member.operand(instruction, 0)?.map(rank_of)]),
            Cooperation::StoreZeros => member.store_zeros(instruction, view)?,
            Cooperation::Multimem { op, element, count } => member.multimem(op, element, count, instruction, view)?,
            Cooperation::ReplaceInMap(field) => member.replace_in_map(field, instruction, view)?,
            Cooperation::Mbarrier(op) => {
                let activity = &mut view.shared.activity;
                *if matches!(op, MbarrierOp::Test { .. }) { &mut activity.polls } else { &mut activity.changes } = true;
                member.mbarrier(op, instruction, view)?;
            }
            Cooperation::Copy(op) => {
                let waits = matches!(op, CopyOp::Wait { .. } | CopyOp::WaitForSources);
                let (thread, pending) =
                    (member.thread.id, if waits { member.number(instruction, 0, view)? } else { 0 });
                view.sanitizer.copying = view.sanitizer.detector.as_mut().map(|it| it.begin_copy(thread, op, pending));
                member.copy(op, instruction, view)?;
                view.sanitizer.copying = None;
            }
        }
        Ok(())
    }

    pub fn has_exited(&self) -> bool {
        self.shared.memories.iter().all(Option::is_none)
    }

    /// The time at which the next sleeping thread wakes. In lockstep, a thread that is awake may still be held by its warp.
    pub fn next_waking(&self, now: u64) -> Option<u64> {
        let waking = |member: &Member| match member.state {
            State::Ready(from) if from > now => Some(from),
            _ => None,
        };
        self.members.iter().filter_map(waking).min()
    }
}
