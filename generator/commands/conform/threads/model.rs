//! Computes a program's results from its statements, with all threads in step. It shares nothing with the evaluator or
//! the PTX machine.

use super::statement::{Head, Jump, Memory, Shuffle, Source, Statement, Tally, Test, Update};
use super::{CELLS, LANES, OUT_WORDS, RECORDS, RESULTS, SPREAD, THREADS, TOTALS, Threaded};
use crate::commands::run::{Buffer, Format, Launch, Role};
use crate::languages::Geometry;
use fastrand::Rng;

/// A set of threads, with one bit for each.
type Set = u64;
type PerThread = [u32; THREADS as usize];

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..THREADS as usize).filter(move |thread| set >> thread & 1 == 1)
}

fn subset(set: Set, holds: impl Fn(usize) -> bool) -> Set {
    members(set).filter(|thread| holds(*thread)).map(|thread| 1 << thread).sum()
}

fn first_of_warp(thread: usize) -> usize {
    thread - thread % LANES as usize
}

/// The lanes of a thread's warp that are in the set.
fn lanes(set: Set, thread: usize) -> u32 {
    (set >> first_of_warp(thread)) as u32
}

fn scrambled(value: u32, number: u32) -> u32 {
    let product = value.wrapping_add(number).wrapping_mul(SPREAD);
    product ^ product >> 15
}

fn updated(update: Update, old: u32, operand: u32) -> u32 {
    match update {
        Update::Add => old.wrapping_add(operand),
        Update::Xor => old ^ operand,
        Update::Or => old | operand,
        Update::UnsignedMax => old.max(operand),
        Update::SignedMin => (old as i32).min(operand as i32) as u32,
    }
}

fn shuffle_source(shuffle: Shuffle, distance: u32, active: Set, thread: usize) -> usize {
    let lane = thread as u32 % LANES;
    let source = match shuffle {
        Shuffle::Index => distance,
        Shuffle::Up => lane.wrapping_sub(distance),
        Shuffle::Down => lane + distance,
        Shuffle::Butterfly => lane ^ distance,
    };
    let takes_part = source < LANES && lanes(active, thread) >> source & 1 == 1;
    if takes_part { first_of_warp(thread) + source as usize } else { thread }
}

impl Threaded {
    /// Makes launches on random inputs, with the results that they must give.
    pub fn launches(&self, rng: &mut Rng, count: usize) -> Vec<Launch> {
        let buffer = |name: &str, role, before: &[u32], after: &[u32]| {
            let bytes = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())).into();
            let (name, format) = (name.to_owned(), Format::Unsigned(32));
            Buffer { name, role, format, pair: false, before: bytes(before), after: bytes(after), rules: Vec::new() }
        };
        let launch = |_| {
            let input = [rng.u32(..), rng.u32(..)];
            let out = self.results(input);
            Launch {
                geometry: Geometry { threads: [THREADS, 1, 1], blocks: [1; 3], cluster: None, dynamic_shared: 0 },
                rows: vec![format!("[%in] = i32 {}, [%in+4] = i32 {}", input[0], input[1])],
                buffers: vec![
                    buffer("in", Role::Argument, &input, &[]),
                    buffer("out", Role::Memory { stride: out.len(), guard: 0 }, &vec![0; out.len()], &out),
                ],
            }
        };
        (0..count).map(launch).collect()
    }

    fn results(&self, [u, salt]: [u32; 2]) -> Vec<u32> {
        let x = std::array::from_fn(|thread| scrambled(thread as u32, salt));
        let mut block = Block { x, u, live: self.live, out: vec![0; OUT_WORDS as usize], frame: Frame::new() };
        let live = Set::MAX >> (THREADS - self.live);
        block.run(&self.body, live);
        for thread in members(live) {
            block.out[RESULTS as usize + thread] = block.x[thread] ^ block.u;
        }
        block.out
    }
}

/// What each function has for itself.
struct Frame {
    arm: PerThread,
    turn: u32,
    /// The threads that wait for the next turn of the innermost loop, and those that wait after it.
    continued: Set,
    broken: Set,
}

impl Frame {
    fn new() -> Self {
        Self { arm: [0; _], turn: 0, continued: 0, broken: 0 }
    }
}

struct Block {
    x: PerThread,
    u: u32,
    live: u32,
    out: Vec<u32>,
    frame: Frame,
}

impl Block {
    fn value(&self, source: Source, thread: usize) -> u32 {
        match source {
            Source::Constant(number) => number,
            Source::Uniform => self.u,
            Source::Turn => self.frame.turn,
            Source::Warp => thread as u32 / LANES,
            Source::Lane => thread as u32 % LANES,
            Source::Thread => thread as u32,
            Source::Data => self.x[thread],
            Source::Arm => self.frame.arm[thread],
        }
    }

    fn passing(&self, Test(source, comparison): Test, active: Set) -> Set {
        subset(active, |thread| comparison.holds(self.value(source, thread)))
    }

    /// Adds to each active thread's `x` a number that is computed from the values that all had before.
    fn add(&mut self, active: Set, addend: impl Fn(&PerThread, usize) -> u32) {
        let before = self.x;
        members(active).for_each(|thread| self.x[thread] = before[thread].wrapping_add(addend(&before, thread)));
    }

    fn store(&mut self, array: u32, active: Set) {
        members(active).for_each(|thread| self.out[array as usize + thread] = self.x[thread]);
    }

    fn publish(&mut self, memory: Memory, active: Set) {
        if memory == Memory::Global {
            self.store(CELLS, active);
        }
    }

    /// Returns the threads that reach the end of the body.
    fn run(&mut self, body: &[Statement], active: Set) -> Set {
        body.iter().fold(active, |active, statement| if active == 0 { 0 } else { self.step(statement, active) })
    }

    fn arm(&mut self, number: usize, body: &[Statement], active: Set) -> Set {
        members(active).for_each(|thread| self.frame.arm[thread] = number as u32);
        self.run(body, active)
    }

    fn step(&mut self, statement: &Statement, active: Set) -> Set {
        match *statement {
            Statement::Fence(_) | Statement::Check(_) | Statement::Barrier(_) => {}
            Statement::WarpBarrier | Statement::ActiveMask => {}
            Statement::Mix(number) => members(active).for_each(|it| self.x[it] = scrambled(self.x[it], number)),
            Statement::MixUniform(number) => self.u = scrambled(self.u, number),
            Statement::Record { .. } => self.store(RECORDS, active),
            Statement::OwnAtomic(update, _) => {
                for thread in members(active) {
                    let record = &mut self.out[RECORDS as usize + thread];
                    let old = std::mem::replace(record, updated(update, *record, self.x[thread]));
                    self.x[thread] = self.x[thread].wrapping_add(old);
                }
            }
            Statement::Atomic(update, _) => {
                let total = &mut self.out[TOTALS as usize + update as usize];
                members(active).for_each(|thread| *total = updated(update, *total, self.x[thread]));
            }
            Statement::BarrierTally(tally, test) => {
                let passing = self.passing(test, active);
                self.u = self.u.wrapping_add(match tally {
                    Tally::All => (passing == active).into(),
                    Tally::Any => (passing != 0).into(),
                    Tally::Each => passing.count_ones(),
                });
            }
            Statement::Exchange(memory, _, distance) => {
                let live = self.live as usize;
                self.publish(memory, active);
                self.add(active, |x, thread| x[(thread + distance as usize) % live]);
            }
            Statement::Broadcast(memory, _, atomic) => {
                let mut cell = self.x[0];
                if let Some((test, update, _)) = atomic {
                    members(self.passing(test, active)).for_each(|it| cell = updated(update, cell, self.x[it]));
                }
                if memory == Memory::Global {
                    self.out[CELLS as usize] = cell;
                }
                self.u = self.u.wrapping_add(cell);
            }
            Statement::Shuffle(shuffle, distance) => {
                self.add(active, |x, thread| x[shuffle_source(shuffle, distance, active, thread)]);
            }
            Statement::WarpExchange(memory, distance) => {
                self.publish(memory, active);
                self.add(active, |x, thread| x[shuffle_source(Shuffle::Butterfly, distance, active, thread)]);
            }
            Statement::Vote(tally, test) => {
                let passing = self.passing(test, active);
                self.add(active, |_, thread| match tally {
                    Tally::All => (lanes(passing, thread) == lanes(active, thread)).into(),
                    Tally::Any => (lanes(passing, thread) != 0).into(),
                    Tally::Each => lanes(passing, thread),
                });
            }
            Statement::Match => self.add(active, |x, own| lanes(subset(active, |it| x[it] & 3 == x[own] & 3), own)),
            Statement::Redux(update) => self.add(active, |x, thread| {
                let others = members(active).filter(|it| *it != thread && first_of_warp(*it) == first_of_warp(thread));
                others.fold(x[thread], |total, other| updated(update, total, x[other]))
            }),
            Statement::If(test, ref arms) => {
                let passing = self.passing(test, active);
                return self.arm(0, &arms[0], active & !passing) | self.arm(1, &arms[1], passing);
            }
            Statement::Switch { source, ref arms, falls_through, .. } => {
                let mut sets = [0, 1, 2, 3].map(|arm| subset(active, |thread| self.value(source, thread) & 3 == arm));
                for (number, arm) in arms.iter().enumerate() {
                    sets[number] = self.arm(number, arm, sets[number]);
                    if falls_through && number % 2 == 0 {
                        sets[number + 1] |= std::mem::take(&mut sets[number]);
                    }
                }
                return sets.iter().sum();
            }
            Statement::Loop { repeats, ref head, ref body } => return self.cycle(repeats, head.as_ref(), body, active),
            Statement::Call { ref body, .. } => {
                let caller = std::mem::replace(&mut self.frame, Frame::new());
                self.run(body, active);
                self.frame = caller;
            }
            Statement::Jump(jump, test) => {
                let leaving = self.passing(test, active);
                match jump {
                    Jump::Break => self.frame.broken |= leaving,
                    Jump::Continue => self.frame.continued |= leaving,
                    Jump::Return => {}
                }
                return active & !leaving;
            }
        }
        active
    }

    fn cycle(&mut self, repeats: Source, head: Option<&Head>, body: &[Statement], mut active: Set) -> Set {
        let repeats: PerThread = std::array::from_fn(|thread| self.value(repeats, thread) & 3);
        let outer = self.frame.turn;
        let (continued, broken) = (std::mem::take(&mut self.frame.continued), std::mem::take(&mut self.frame.broken));
        self.frame.turn = 0;
        while active != 0 {
            if let Some(head) = head {
                let test = if self.frame.turn == 0 { head.on_entry } else { head.on_repeat };
                let entering = test.map_or(active, |test| self.passing(test, active));
                active = active & !entering | self.arm(1, &head.body, entering);
            }
            let at_latch = self.run(body, active) | std::mem::take(&mut self.frame.continued);
            active = subset(at_latch, |thread| self.frame.turn < repeats[thread]);
            self.frame.broken |= at_latch & !active;
            self.frame.turn += 1;
        }
        (self.frame.turn, self.frame.continued) = (outer, continued);
        std::mem::replace(&mut self.frame.broken, broken)
    }
}
