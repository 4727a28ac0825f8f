//! The threads of one cluster, which is one block unless the launch says otherwise, and their turns.

use super::barrier::Barrier;
use super::copy::Copies;
use super::mbarrier::Mbarrier;
use super::{Grid, WARP_SIZE, volume};
use crate::execution::machine::code::{Code, Instruction, Op};
use crate::execution::machine::cooperation::Cooperation;
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::{Memory, Space};
use crate::execution::machine::program::PtxProgram;
use crate::execution::machine::thread::{Pause, Stop, Thread, World};
use crate::execution::machine::value::{Byte, Word};
use crate::languages::Geometry;
use rustc_hash::FxHashMap;

/// The number of instructions in a turn. It is small, so that threads contend for atomics as they do on a GPU.
const TURN: u64 = 24;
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
    pub cluster_arrivals: u64,
    pub copies: Copies,
}

/// What the threads of a cluster share.
pub struct Shared {
    /// Each block's shared memory, by rank. It is dropped once the block has exited.
    memories: Vec<Option<Memory>>,
    /// The mbarriers, by generic address.
    pub mbarriers: FxHashMap<u64, Mbarrier>,
    /// The addresses of the atomics in the current turn.
    updated: Vec<u64>,
}

pub struct Cluster<'p> {
    /// The cluster's coordinates in the grid.
    pub place: [u32; 3],
    pub block_size: usize,
    /// The cluster's threads, one block after another.
    pub members: Vec<Member<'p>>,
    /// For each block, the barriers at which warps have arrived, by number.
    pub barriers: Vec<FxHashMap<u64, Barrier>>,
    pub shared: Shared,
}

/// A cluster's view of memory.
pub struct View<'a> {
    pub global: &'a mut Memory,
    pub shared: &'a mut Shared,
}

impl World for View<'_> {
    fn memory(&mut self, generic: u64) -> Option<(&mut Memory, u64)> {
        match Space::of(generic) {
            Space::Shared => {
                Some((self.shared.memories.get_mut(rank_of(generic) as usize)?.as_mut()?, generic & !RANK_BITS))
            }
            _ => Some((self.global, generic)),
        }
    }

    fn access(&mut self, access: Access, address: u64, _: usize) {
        if access == Access::Update {
            self.shared.updated.push(address);
        }
    }

    fn fence(&mut self) {}

    fn relies_on(&mut self, word: Word) -> Result<(), Stop> {
        if word.undefined == 0 { Ok(()) } else { Err(Stop::Fault("lets unspecified bits decide what it does".into())) }
    }
}

fn rank_of(address: u64) -> u64 {
    (address & RANK_BITS) >> RANK_SHIFT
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
        place: [u32; 3],
        shared: &Memory,
    ) -> Result<Self, Stop> {
        let (block_size, blocks) = (volume(geometry.threads) as usize, geometry.cluster.map_or(1, volume) as usize);
        let member = |index: usize| {
            let thread = Thread::start(program, code, arguments, ((index / block_size) as u64) << RANK_SHIFT)?;
            Ok(Member { thread, state: State::Ready(0), cluster_arrivals: 0, copies: Copies::default() })
        };
        Ok(Self {
            place,
            block_size,
            members: (0..block_size * blocks).map(member).collect::<Result<_, Stop>>()?,
            barriers: (0..blocks).map(|_| FxHashMap::default()).collect(),
            shared: Shared {
                memories: vec![Some(shared.clone()); blocks],
                mbarriers: FxHashMap::default(),
                updated: Vec::new(),
            },
        })
    }

    /// Gives each ready thread a turn, and then releases those whose wait is over. Returns whether any thread made
    /// progress.
    pub fn round(&mut self, grid: &mut Grid) -> Result<bool, Stop> {
        let mut has_moved = false;
        for index in 0..self.members.len() {
            if matches!(self.members[index].state, State::Ready(from) if from <= grid.time) {
                self.turn(index, grid)?;
                has_moved = true;
            }
        }
        for (rank, block) in self.members.chunks_mut(self.block_size).enumerate() {
            let mut view = View { global: grid.global, shared: &mut self.shared };
            let barriers = &mut self.barriers[rank];
            for (index, warp) in block.chunks_mut(WARP_SIZE).enumerate() {
                has_moved |= super::warp::meet(warp, index, barriers, grid.time, &mut view)?;
            }
            has_moved |= super::barrier::release(block, barriers);
            if block.iter().all(Member::has_exited) {
                self.shared.memories[rank] = None;
            }
        }
        Ok(super::barrier::release_cluster(&mut self.members) || has_moved)
    }

    fn turn(&mut self, index: usize, grid: &mut Grid) -> Result<(), Stop> {
        let mut left = TURN;
        while left > 0 && matches!(self.members[index].state, State::Ready(from) if from <= grid.time) {
            let (member, before) = (&mut self.members[index], left);
            let mut view = View { global: grid.global, shared: &mut self.shared };
            match member.thread.run(&mut view, &mut left) {
                Ok(Pause::OutOfSteps) => {}
                Ok(Pause::Returned) | Err(Stop::Exit) => {
                    member.finish_copies(&mut view)?;
                    member.state = State::Exited;
                }
                Ok(Pause::Calling(name, _)) => {
                    return Err(Stop::Unsupported(format!("the machine has no `{name}` to call")));
                }
                Ok(Pause::At(instruction)) => {
                    self.cooperate(index, instruction, grid)
                        .map_err(|stop| self.members[index].thread.blame(stop, instruction))?;
                }
                Err(stop) => return Err(stop),
            }
            *grid.steps = grid.steps.checked_sub(before - left).ok_or(Stop::OverBudget)?;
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
        let (member, view) = (&mut self.members[index], &mut View { global: grid.global, shared: &mut self.shared });
        match cooperation {
            Cooperation::Hint => {}
            Cooperation::Sleep => {
                member.state = State::Ready(grid.time + member.number(instruction, 0, view)?.min(LONGEST_SLEEP))
            }
            Cooperation::Warp { .. } | Cooperation::Matrix(_) | Cooperation::Barrier { .. } => {
                member.state = State::Meeting { instruction, cooperation, since: grid.time };
            }
            Cooperation::ClusterArrive => member.cluster_arrivals += 1,
            Cooperation::ClusterWait => member.state = State::AtClusterBarrier(instruction),
            Cooperation::MapAddress => {
                let (address, rank) = (member.operand(instruction, 0)?, member.operand(instruction, 1)?);
                let mapped = address.bits & !RANK_BITS | rank.bits << RANK_SHIFT & RANK_BITS;
                member.resume(instruction, &[Word::exact(mapped).depending_on(&[address, rank])]);
            }
            Cooperation::RankOf => member.resume(instruction, &[member.operand(instruction, 0)?.map(rank_of)]),
            Cooperation::Mbarrier(op) => member.mbarrier(op, instruction, view)?,
            Cooperation::Copy(op) => member.copy(op, instruction, view)?,
        }
        Ok(())
    }

    pub fn has_exited(&self) -> bool {
        self.shared.memories.iter().all(Option::is_none)
    }

    pub fn next_waking(&self) -> Option<u64> {
        self.members
            .iter()
            .filter_map(|member| if let State::Ready(from) = member.state { Some(from) } else { None })
            .min()
    }

    pub fn deadlock(&self) -> Stop {
        let stop = Stop::Fault("deadlocks: every thread waits for another".into());
        let blamed = self.members.iter().find_map(|member| match member.state {
            State::Meeting { instruction, .. }
            | State::AtBarrier(instruction)
            | State::AtClusterBarrier(instruction) => Some(member.thread.blame(stop.clone(), instruction)),
            State::Ready(_) | State::Exited => None,
        });
        blamed.unwrap_or(stop)
    }
}
