//! Draws programs. A statement is only put where the threads that it needs are sure to arrive together.

use super::statement::{
    Barrier, Comparison, Failure, Head, Jump, Memory, Shuffle, Source, Statement, Strength, Tally, Test, Update,
};
use super::{LANES, THREADS, Threaded};
use crate::execution::edges::random::pick;
use crate::execution::machine::mix;
use fastrand::Rng;

/// These limits keep a run of the whole block within validation's budget.
const MOST_STATEMENTS: u32 = 20;
const MOST_DEPTH: u32 = 4;
const MOST_NESTED_LOOPS: u32 = 2;

/// The threads that are known to reach a place together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Group {
    Thread,
    /// The lanes of a mask that the program can compute.
    Lanes,
    Block,
}

/// Which threads may jump out of a loop or a function, without leaving others to wait for them.
#[derive(Clone, Copy, PartialEq)]
enum Leavers {
    None,
    AllTogether,
    Any,
}

#[derive(Clone, Copy)]
struct Place {
    group: Group,
    from_loop: Leavers,
    from_function: Leavers,
    depth: u32,
    loops: u32,
}

impl Place {
    /// The place that only some of the threads here may reach, of which no more than `group` is known.
    fn divided(self, group: Group) -> Self {
        let divided = |leavers| if leavers == Leavers::Any { leavers } else { Leavers::None };
        Self {
            group: if group < self.group { group } else { self.group },
            from_loop: divided(self.from_loop),
            from_function: divided(self.from_function),
            ..self
        }
    }

    fn behind(self, source: Source, group: Group) -> Self {
        if source.is_uniform() { self } else { self.divided(group) }
    }

    /// Who may leave a loop or a function whose body starts here.
    fn leavers(self) -> Leavers {
        if self.group == Group::Thread { Leavers::Any } else { Leavers::AllTogether }
    }
}

/// Generates `count` programs, each of which depends on the seed and its own number alone.
pub fn programs(seed: u64, count: usize) -> Vec<Threaded> {
    let program = |number| Generator::new(mix(!seed, number as u64)).program(format!("threads {seed}.{number}"));
    (0..count).map(program).collect()
}

struct Generator {
    rng: Rng,
    statements_left: u32,
    /// Tests that the program makes again and again, which invites jump threading and unswitching.
    favourites: Vec<Test>,
    /// Most programs have no orderings, whose faults would hide all others, and only instructions of every target.
    has_orderings: bool,
    sm: u32,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (has_orderings, sm) = (rng.u8(..4) == 0, *pick(&mut rng, &[0, 0, 70, 80]));
        Self { statements_left: rng.u32(8..=MOST_STATEMENTS), rng, favourites: Vec::new(), has_orderings, sm }
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    fn one_of<T: Copy>(&mut self, all: &[T]) -> T {
        *pick(&mut self.rng, all)
    }

    fn program(mut self, name: String) -> Threaded {
        self.favourites = vec![self.new_test(Source::Thread), self.new_test(Source::Lane)];
        let live = if self.one_in(8) { self.one_of(&[20, 32, 48]) } else { THREADS };
        let (from_loop, from_function) = (Leavers::None, Leavers::AllTogether);
        let top = Place { group: Group::Block, from_loop, from_function, depth: 0, loops: 0 };
        let mut body = Vec::new();
        while self.statements_left > 0 {
            body.extend(self.body(top));
        }
        if self.one_in(4) {
            self.statements_left = 3;
            body.extend(self.body(Place { group: Group::Thread, from_function: Leavers::Any, ..top }));
        }
        Threaded { name, live, body }
    }

    fn source(&mut self) -> Source {
        use Source::*;
        self.one_of(&[Uniform, Uniform, Uniform, Turn, Warp, Lane, Thread, Data, Data, Arm])
    }

    fn new_test(&mut self, source: Source) -> Test {
        use Comparison::*;
        let comparison = match source {
            Source::Lane | Source::Thread => self.one_of(&[Equal(0), Equal(0), Below(5), Below(16), HasBits(1)]),
            Source::Uniform | Source::Data => HasBits(1 << self.rng.u32(..4)),
            _ => self.one_of(&[Equal(0), Equal(0), Equal(1), Below(2)]),
        };
        Test(source, comparison)
    }

    fn test(&mut self) -> Test {
        if self.rng.bool() {
            return *pick(&mut self.rng, &self.favourites);
        }
        let source = self.source();
        self.new_test(source)
    }

    fn strength(&mut self, orderings: &[&'static str]) -> Strength {
        match self.has_orderings {
            true => Strength {
                ordering: self.one_of(orderings),
                scope: self.one_of(&[None, Some("device"), Some("block")]),
            },
            false => Strength { ordering: "monotonic", scope: Some("device") },
        }
    }

    fn atomic(&mut self) -> (Update, Strength) {
        (self.one_of(&Update::ALL), self.strength(&["monotonic", "acquire", "release", "acq_rel", "seq_cst"]))
    }

    /// Draws at least one statement, so that no loop or branch is empty for want of budget.
    fn body(&mut self, place: Place) -> Vec<Statement> {
        let inner = Place { depth: place.depth + 1, ..place };
        if place.group > Group::Thread && self.statements_left > 2 && inner.depth < MOST_DEPTH && self.one_in(4) {
            return self.around_meeting(inner);
        }
        let length = self.rng.u32(1..=3).min(self.statements_left.max(1));
        (0..length).map(|_| self.statement(inner)).collect()
    }

    /// Puts an operation that threads must reach together between two related branches. Threading one branch through
    /// to the other would copy it.
    fn around_meeting(&mut self, place: Place) -> Vec<Statement> {
        self.statements_left -= 3;
        let first = self.test();
        let second = if self.one_in(3) { self.new_test(Source::Arm) } else { first };
        let meeting = if place.group == Group::Block && !self.one_in(3) { self.of_block() } else { self.of_warp() };
        vec![self.branch(first, place), meeting, self.branch(second, place)]
    }

    fn statement(&mut self, place: Place) -> Statement {
        self.statements_left = self.statements_left.saturating_sub(1);
        let may_nest = self.statements_left > 0 && place.depth < MOST_DEPTH;
        loop {
            let drawn = match self.rng.u8(..20) {
                0..=3 if may_nest => {
                    let test = self.test();
                    Some(self.branch(test, place))
                }
                4..=7 if may_nest && place.loops < MOST_NESTED_LOOPS => Some(self.cycle(place)),
                8 if may_nest => Some(self.switch(place)),
                9 if may_nest => Some(self.call(place)),
                10 => self.jump(place),
                11..=14 if place.group == Group::Block => Some(self.of_block()),
                15..=17 if place.group >= Group::Lanes => Some(self.of_warp()),
                18 | 19 => Some(self.of_thread()),
                _ => None,
            };
            if let Some(statement) = drawn {
                return statement;
            }
        }
    }

    fn of_thread(&mut self) -> Statement {
        let (update, strength) = self.atomic();
        match self.rng.u8(..10) {
            0..=2 => Statement::Record { is_volatile: self.rng.bool() },
            3 => Statement::OwnAtomic(update, strength),
            4 => Statement::Atomic(update, strength),
            5 if self.has_orderings => Statement::Fence(self.strength(&["acquire", "release", "acq_rel", "seq_cst"])),
            6 | 7 => Statement::Check(self.one_of(&[Failure::Trap, Failure::Unreachable, Failure::Call])),
            _ => Statement::Mix(self.rng.u32(1..100)),
        }
    }

    fn of_warp(&mut self) -> Statement {
        let distance = self.rng.u32(1..LANES);
        match self.rng.u8(..12) {
            0 => Statement::WarpBarrier,
            1 | 2 => Statement::Vote(self.one_of(&[Tally::All, Tally::Any, Tally::Each]), self.test()),
            3 => Statement::ActiveMask,
            4 => Statement::WarpExchange(self.one_of(&[Memory::Shared, Memory::Global]), distance),
            5 | 6 if self.sm >= 70 => Statement::Match,
            7 | 8 if self.sm >= 80 => Statement::Redux(self.one_of(&Update::ALL)),
            _ => Statement::Shuffle(
                self.one_of(&[Shuffle::Index, Shuffle::Up, Shuffle::Down, Shuffle::Butterfly]),
                distance,
            ),
        }
    }

    fn of_block(&mut self) -> Statement {
        use Barrier::*;
        let barrier = self.one_of(&[Aligned, Aligned, Aligned, Numbered, Unaligned, Inline]);
        let memory = self.one_of(&[Memory::Shared, Memory::Shared, Memory::Global]);
        match self.rng.u8(..10) {
            0 => Statement::MixUniform(self.rng.u32(1..100)),
            1 | 2 => Statement::BarrierTally(self.one_of(&[Tally::All, Tally::Any, Tally::Each]), self.test()),
            3 | 4 => Statement::Exchange(memory, barrier, self.rng.u32(1..THREADS)),
            5 => Statement::Broadcast(memory, barrier, None),
            6 => {
                let (update, strength) = self.atomic();
                Statement::Broadcast(memory, barrier, Some((self.test(), update, strength)))
            }
            _ => Statement::Barrier(barrier),
        }
    }

    /// Arms often begin or end alike, which invites hoisting, sinking and tail merging.
    fn arms<const COUNT: usize>(&mut self, place: Place) -> [Vec<Statement>; COUNT] {
        let mut arms = std::array::from_fn(|arm| if arm == 1 || self.rng.bool() { self.body(place) } else { vec![] });
        if self.one_in(3) {
            let (twin, is_first) = (self.statement(Place { depth: MOST_DEPTH, ..place }), self.rng.bool());
            for arm in &mut arms {
                arm.insert(if is_first { 0 } else { arm.len() }, twin.clone());
            }
        }
        arms
    }

    fn branch(&mut self, test: Test, place: Place) -> Statement {
        Statement::If(test, self.arms(place.behind(test.0, Group::Lanes)))
    }

    fn switch(&mut self, place: Place) -> Statement {
        let (source, falls_through) = (self.source(), self.one_in(3));
        let arms = self.arms(place.behind(source, if falls_through { Group::Thread } else { Group::Lanes }));
        Statement::Switch { source, arms, falls_through, has_impossible_default: self.rng.bool() }
    }

    /// Now and then, gives up on what is known of the threads, so that each may leave a loop or a function by itself.
    fn loosened(&mut self, place: Place) -> Place {
        if self.one_in(6) { place.divided(Group::Thread) } else { place }
    }

    fn cycle(&mut self, place: Place) -> Statement {
        let repeats = match self.rng.u8(..4) {
            0 => Source::Constant(self.rng.u32(1..4)),
            1 => Source::Uniform,
            _ => self.source(),
        };
        let inner = self.loosened(place).behind(repeats, Group::Lanes);
        let inner = Place { from_loop: inner.leavers(), loops: place.loops + 1, ..inner };
        let head = self.rng.bool().then(|| {
            let (first, second) = (Some(self.test()), Some(self.test()));
            let never = Some(Test(Source::Constant(0), Comparison::Equal(1)));
            let shapes = [(first, first), (first, second), (first, None), (None, first), (never, first), (never, None)];
            let (on_entry, on_repeat) = self.one_of(&shapes);
            let tests = on_entry.iter().chain(&on_repeat);
            let place = tests.fold(inner, |place, test| place.behind(test.0, Group::Thread));
            Head { on_entry, on_repeat, body: self.body(place) }
        });
        let mut body = self.body(inner);
        if inner.group == Group::Block && self.rng.bool() {
            body.insert(self.rng.usize(..=body.len()), self.of_block());
        }
        Statement::Loop { repeats, head, body }
    }

    fn call(&mut self, place: Place) -> Statement {
        let inner = self.loosened(place);
        let body = self.body(Place { from_loop: Leavers::None, from_function: inner.leavers(), ..inner });
        Statement::Call { is_inlinable: self.rng.bool(), is_marked_convergent: self.rng.bool(), body }
    }

    fn jump(&mut self, place: Place) -> Option<Statement> {
        let jump = self.one_of(&[Jump::Break, Jump::Continue, Jump::Return]);
        let test = match if jump == Jump::Return { place.from_function } else { place.from_loop } {
            Leavers::None => return None,
            Leavers::AllTogether => self.new_test(Source::Uniform),
            Leavers::Any => self.test(),
        };
        Some(Statement::Jump(jump, test))
    }
}
