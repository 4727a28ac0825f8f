//! The events that involve other threads. The IR's run records them, with made-up results, and the PTX's run must
//! repeat them.

use super::geometry::Geometry;
use super::input::hash_of;
use super::strength::{Fences, Match, StrongAccess};
use super::variables::Variables;
use super::{overlap, regions};
use crate::execution::eval::{Comparison, Integer, Location, Promises, Site, World};
use crate::execution::machine::{Access, Environment, Opacity, Space, Word, execute_in_lone_lane, mix};
use crate::languages::Sm;
use crate::languages::consistency::Consistency;
use crate::languages::ir::{Function, Type};
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A run ends when its trace takes about this many bytes.
const LARGEST_TRACE: usize = 200 << 20;
const BYTES_PER_OPAQUE: usize = 256;

/// The mnemonics of the barriers and the warp operations.
const MEETINGS: [&str; 8] = ["activemask", "bar", "barrier", "elect", "match", "redux", "shfl", "vote"];

/// An event that the PTX must repeat, in the same order relative to the others.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Instruction(Box<Opaque>),
    Access(StrongAccess),
    Fence(Consistency),
}

/// An instruction or a call that one thread cannot execute alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Opaque {
    pub name: String,
    pub operands: Vec<Word>,
    results: Vec<Word>,
    buffer_size: usize,
}

impl Opaque {
    /// The instruction as the PTX executed it.
    fn seen(name: &str, operands: &[Word]) -> Self {
        Self { name: name.to_owned(), operands: operands.to_vec(), ..Self::default() }
    }
}

/// One value of the input, as the IR read it.
#[derive(Clone)]
pub struct Draw {
    pub key: u64,
    pub source: Source,
    pub ty: Type,
    pub bits: Integer,
}

#[derive(Clone)]
pub enum Source {
    /// The value is this many bytes of memory, at the address that is the draw's key.
    Memory(u64),
    Register(String),
    Result(String),
}

#[derive(Default)]
pub struct Trace {
    pub events: Vec<(Event, Location)>,
    /// The warp-wide instructions that may be dropped if their results are unused, each with a hash of its operands.
    pub collectives: Vec<(Site, String, u64)>,
    /// The hashes of the names of all the instructions that may be dropped, merged or moved.
    removable: FxHashSet<u64>,
    /// How many instructions have been given results.
    opaque_count: usize,
    pub draws: Vec<Draw>,
    /// The keys of the special registers among the draws.
    registers: FxHashSet<u64>,
    /// The blocks that the run reached, each as the index of its function and its own.
    pub blocks: FxHashSet<(usize, usize)>,
    pub comparisons: Vec<Comparison>,
    /// Whether the run executed an instruction at which the threads of a warp or a block meet.
    pub meets_others: bool,
    /// The keys of the pointer parameters that were drawn to overlap an earlier one.
    pub overlapping: Vec<u64>,
    /// Whether another right run might have gone another way.
    pub has_guessed: bool,
}

/// The addresses of the input's words that were read with no type. Their bytes can no longer be made up anew.
pub type UntypedReads = Rc<RefCell<indexmap::IndexSet<u64, rustc_hash::FxBuildHasher>>>;

pub struct Recorder<'a> {
    pub geometry: Geometry<'a>,
    pub function: &'a Function,
    pub variables: &'a Variables<'a>,
    pub untyped: UntypedReads,
    pub trace: Trace,
    pub site: Site,
    pub buffer_size: usize,
    /// Whether the thread is the only live one of its block, so that only its calls are events. This mode is for
    /// machine code, since ptxas adds, drops and merges the other events.
    pub is_lone_lane: bool,
}

/// Gives results that depend on the instruction and its operands alone. Returns the hash of both, if the operands are
/// the same on both sides.
fn hashed_results(geometry: Geometry, name: &str, operands: &[Word], results: &mut [Word]) -> Option<u64> {
    let hash = operands.iter().fold(hash_of(name), |hash, operand| mix(hash, operand.bits));
    let is_settled = operands.iter().all(|operand| operand.is_exact() && !regions::is_private(operand.bits));
    for (result, index) in results.iter_mut().zip(0..) {
        let bits = geometry.input.word(mix(hash, index));
        *result = Word { bits, undefined: 0, uncertain: if is_settled { 0 } else { u64::MAX } };
    }
    is_settled.then_some(hash)
}

impl Recorder<'_> {
    fn strong_access(&mut self, access: StrongAccess) {
        let StrongAccess { address, size, .. } = access;
        let is_shared = matches!(Space::of(address), Space::Global | Space::Shared) && regions::is_observable(address);
        if is_shared && size > 0 && !self.site.is_removable && !self.is_lone_lane {
            self.trace.events.push((Event::Access(access), self.site.location));
        }
    }
}

impl Environment for Recorder<'_> {
    fn special_register(&mut self, name: &str) -> Word {
        let (key, bits) = (hash_of(name), self.geometry.register(name));
        if self.trace.registers.insert(key) {
            let source = Source::Register(name.to_owned());
            self.trace.draws.push(Draw { key, source, ty: Type::Int(32), bits: bits.into() });
        }
        Word::exact(bits)
    }

    fn opaque(&mut self, name: &str, opacity: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        let buffer_size = std::mem::take(&mut self.buffer_size);
        self.trace.meets_others |=
            opacity == Opacity::Collective || name.split_once('.').is_some_and(|(stem, _)| MEETINGS.contains(&stem));
        if self.is_lone_lane && opacity != Opacity::Call {
            let lane = self.geometry.register("laneid");
            self.trace.has_guessed |= !execute_in_lone_lane(lane, name, opacity, operands, results);
            return true;
        }
        self.trace.opaque_count += usize::from(opacity != Opacity::Pure);
        if self.site.is_removable || opacity == Opacity::Pure {
            self.trace.removable.insert(hash_of(name));
            let hash = hashed_results(self.geometry, name, operands, results);
            if let Some(hash) = hash
                && opacity == Opacity::Collective
            {
                self.trace.collectives.push((self.site, name.to_owned(), hash));
            }
            return true;
        }
        // LLVM knows `malloc` and `free`, and may remove them along with the stores to their memory.
        self.trace.has_guessed |= matches!(name, "malloc" | "free");
        for (result, index) in results.iter_mut().zip(0..) {
            let key = mix(mix(hash_of(name), self.trace.events.len() as u64), index);
            *result = Word::exact(self.geometry.input.result(key, opacity == Opacity::Call, operands.first()));
            let source = Source::Result(name.to_owned());
            self.trace.draws.push(Draw { key, source, ty: Type::Int(64), bits: result.bits.into() });
        }
        let open = |word: &Word| if regions::is_private(word.bits) { Word::garbage(0) } else { *word };
        let (operands, results) = (operands.iter().map(open).collect(), results.to_vec());
        let instruction = Opaque { name: name.to_owned(), operands, results, buffer_size };
        self.trace.events.push((Event::Instruction(instruction.into()), self.site.location));
        true
    }

    fn access(&mut self, kind: Access, address: u64, size: usize, consistency: Consistency) {
        self.strong_access(StrongAccess::new(kind, address, size, consistency));
    }

    fn fence(&mut self, consistency: Consistency) {
        if !self.site.is_removable && !self.is_lone_lane {
            self.trace.events.push((Event::Fence(consistency), self.site.location));
        }
    }

    fn guessed(&mut self) {
        self.trace.has_guessed = true;
    }
}

impl World for Recorder<'_> {
    fn make_up(&mut self, address: u64, ty: &Type, promises: &Promises) -> Option<Integer> {
        let layout = &self.variables.program.layout;
        let size = layout.store_size(ty);
        if (address & !7..address + size).step_by(8).any(|word| self.untyped.borrow().contains(&word)) {
            return None;
        }
        self.trace.has_guessed |= self.variables.may_have_known_range(address);
        let input = self.geometry.input;
        let bits = overlap::draw(input, self.function, &self.trace.draws, address, promises)
            .inspect(|_| self.trace.overlapping.push(address))
            .unwrap_or_else(|| input.scalar(address, ty, layout.width(ty), promises));
        self.trace.draws.push(Draw { key: address, source: Source::Memory(size), ty: ty.clone(), bits: bits.clone() });
        Some(bits)
    }

    fn enter(&mut self, site: Site) {
        self.site = site;
    }

    fn attach_buffer(&mut self, size: usize) {
        self.buffer_size = size;
    }

    fn reach(&mut self, function: usize, block: usize) {
        self.trace.blocks.insert((function, block));
    }

    fn compare(&mut self, comparison: Comparison) {
        self.trace.comparisons.push(comparison);
    }

    /// Only the search of machine code solves the comparisons that lead to no branch.
    fn wants_final_comparisons(&self) -> bool {
        self.is_lone_lane
    }

    fn values_made_up(&self) -> usize {
        self.trace.draws.len()
    }

    fn is_full(&self) -> bool {
        let Trace { events, draws, opaque_count, .. } = &self.trace;
        size_of_val(&events[..]) + size_of_val(&draws[..]) + opaque_count * BYTES_PER_OPAQUE > LARGEST_TRACE
    }
}

/// Follows the IR's events while the PTX runs. The PTX may add fences and accesses, as an expanded atomic does.
pub struct Replayer<'a> {
    geometry: Geometry<'a>,
    trace: &'a Trace,
    /// Whether the IR's last event does not return.
    ends_in_abort: bool,
    /// Whether the PTX may still add the barrier that follows its stores of shared variables' initial values.
    pub may_add_barrier: bool,
    /// See [`Recorder::is_lone_lane`].
    pub is_lone_lane: bool,
    /// See [`Environment::doubts_garbage`].
    pub doubts_garbage: bool,
    /// The index of the first event that has not happened.
    pub next: usize,
    /// An instruction that the IR did not execute at that point.
    pub stray: Option<Event>,
    /// The PTX's latest attempt at the next event, which was too weak or too narrow.
    pub too_weak: Option<Event>,
    /// The instructions whose operands differ from the IR's in uncertain bits, by the index of their event.
    pub inexact_events: BTreeMap<usize, Opaque>,
    fences: Fences,
    /// Whether the next event is an access that the PTX has made, and that lacks only the fence after it.
    awaits_fence: bool,
    pub collectives: FxHashSet<u64>,
    pub has_guessed: bool,
}

pub fn may_be_equal(a: &Word, b: &Word) -> bool {
    (a.bits ^ b.bits) & !(a.undefined | a.uncertain | b.uncertain) == 0
}

impl<'a> Replayer<'a> {
    pub fn new(geometry: Geometry<'a>, sm: Option<Sm>, trace: &'a Trace, ends_in_abort: bool) -> Self {
        Self {
            geometry,
            trace,
            ends_in_abort,
            may_add_barrier: false,
            is_lone_lane: false,
            doubts_garbage: false,
            next: 0,
            stray: None,
            too_weak: None,
            inexact_events: BTreeMap::new(),
            fences: Fences::new(sm),
            awaits_fence: false,
            collectives: Default::default(),
            has_guessed: false,
        }
    }

    fn expected(&self) -> Option<&'a Event> {
        self.trace.events.get(self.next).map(|(event, _)| event)
    }

    /// Moves on to the next event once the PTX has repeated an access or an instruction. The fences so far are
    /// forgotten, since they do not order that next event.
    fn advance(&mut self) {
        (self.next, self.too_weak, self.awaits_fence) = (self.next + 1, None, false);
        self.fences.clear();
    }
}

impl Environment for Replayer<'_> {
    fn special_register(&mut self, name: &str) -> Word {
        Word::exact(self.geometry.register(name))
    }

    fn opaque(&mut self, name: &str, opacity: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        if self.is_lone_lane && opacity != Opacity::Call {
            self.has_guessed |=
                !execute_in_lone_lane(self.geometry.register("laneid"), name, opacity, operands, results);
            return true;
        }
        match self.expected() {
            // A variadic call has its buffer as one more operand.
            Some(Event::Instruction(wanted))
                if wanted.name == name
                    && (wanted.operands.len() == operands.len()
                        || (opacity == Opacity::Call && wanted.operands.len() < operands.len()))
                    && wanted.operands.iter().zip(operands).all(|(a, b)| may_be_equal(a, b)) =>
            {
                results.iter_mut().zip(&wanted.results).for_each(|(result, given)| *result = *given);
                if wanted.operands.iter().zip(operands).any(|(a, b)| (a.bits ^ b.bits) & a.uncertain != 0) {
                    self.inexact_events.insert(self.next, Opaque::seen(name, operands));
                }
                self.advance();
                !(self.ends_in_abort && self.expected().is_none())
            }
            _ if matches!(opacity, Opacity::Pure | Opacity::Collective)
                || self.trace.removable.contains(&hash_of(name)) =>
            {
                self.collectives.extend(hashed_results(self.geometry, name, operands, results));
                true
            }
            _ if name == "bar.sync" && self.may_add_barrier => {
                self.may_add_barrier = false;
                true
            }
            _ => {
                self.stray = Some(Event::Instruction(Opaque::seen(name, operands).into()));
                false
            }
        }
    }

    fn access(&mut self, kind: Access, address: u64, size: usize, consistency: Consistency) {
        let Some(Event::Access(wanted)) = self.expected() else { return };
        let given = StrongAccess::new(kind, address, size, consistency);
        match self.fences.judge(wanted, &given) {
            Match::Unrelated => {}
            Match::Enough => self.advance(),
            shortfall => {
                self.awaits_fence |= shortfall == Match::NeedsFence;
                self.too_weak = Some(Event::Access(given));
            }
        }
    }

    fn buffer_size(&self) -> usize {
        if let Some(Event::Instruction(wanted)) = self.expected() { wanted.buffer_size } else { 0 }
    }

    /// ptxas may keep a NaN's bits or lose them.
    fn shows_lost_nans(&self) -> bool {
        !self.is_lone_lane
    }

    fn doubts_garbage(&self) -> bool {
        self.doubts_garbage
    }

    /// One fence may stand for several neighbours, and also complete the access before them.
    fn fence(&mut self, consistency: Consistency) {
        if let Some(Event::Access(wanted)) = self.expected()
            && self.awaits_fence
            && self.fences.completes(consistency, wanted)
        {
            self.advance();
        }
        self.fences.add(consistency);
        let first = self.next;
        while matches!(self.expected(), Some(Event::Fence(wanted)) if self.fences.cover(*wanted)) {
            (self.next, self.too_weak) = (self.next + 1, None);
        }
        if self.next == first && matches!(self.expected(), Some(Event::Fence(_))) {
            self.too_weak = Some(Event::Fence(consistency));
        }
    }

    fn guessed(&mut self) {
        self.has_guessed = true;
    }
}
