//! The events that involve other threads. The IR's run records them, with made-up results, and the PTX's run must
//! repeat them.

use super::geometry::Geometry;
use super::input::hash_of;
use super::regions;
use super::variables::Variables;
use crate::execution::eval::{Integer, Location, Promises, Site, World};
use crate::execution::machine::{Access, Environment, Opacity, Space, Word, mix};
use crate::languages::ir::Type;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::rc::Rc;

/// A run ends when its trace takes about this many bytes.
const LARGEST_TRACE: usize = 200 << 20;
const BYTES_PER_OPAQUE: usize = 256;

/// An event that the PTX must repeat, in the same order relative to the others.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Instruction(Box<Opaque>),
    Access { kind: Access, address: u64, size: u32 },
    Fence,
}

/// An instruction or a call that one thread cannot execute alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Opaque {
    pub name: String,
    pub operands: Vec<Word>,
    results: Vec<Word>,
    buffer_size: usize,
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
    /// Whether another right run might have gone another way.
    pub has_guessed: bool,
}

/// The addresses of the input's words that were read with no type. Their bytes can no longer be made up anew.
pub type UntypedReads = Rc<RefCell<indexmap::IndexSet<u64, rustc_hash::FxBuildHasher>>>;

pub struct Recorder<'a> {
    pub geometry: Geometry<'a>,
    pub variables: &'a Variables<'a>,
    pub untyped: UntypedReads,
    pub trace: Trace,
    pub site: Site,
    pub buffer_size: usize,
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

    fn access(&mut self, kind: Access, address: u64, size: usize) {
        let is_shared = matches!(Space::of(address), Space::Global | Space::Shared) && regions::is_observable(address);
        if is_shared && size > 0 && !self.site.is_removable {
            self.trace.events.push((Event::Access { kind, address, size: size as u32 }, self.site.location));
        }
    }

    fn fence(&mut self) {
        if !self.site.is_removable {
            self.trace.events.push((Event::Fence, self.site.location));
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
        let bits = self.geometry.input.scalar(address, ty, layout.width(ty), promises);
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
    /// The index of the first event that has not happened.
    pub next: usize,
    /// An instruction that the IR did not execute at that point.
    pub stray: Option<Event>,
    pub collectives: FxHashSet<u64>,
    pub has_guessed: bool,
}

pub fn may_be_equal(a: &Word, b: &Word) -> bool {
    (a.bits ^ b.bits) & !(a.undefined | a.uncertain | b.uncertain) == 0
}

impl<'a> Replayer<'a> {
    pub fn new(geometry: Geometry<'a>, trace: &'a Trace, ends_in_abort: bool) -> Self {
        Self {
            geometry,
            trace,
            ends_in_abort,
            may_add_barrier: false,
            next: 0,
            stray: None,
            collectives: Default::default(),
            has_guessed: false,
        }
    }

    fn expected(&self) -> Option<&'a Event> {
        self.trace.events.get(self.next).map(|(event, _)| event)
    }
}

impl Environment for Replayer<'_> {
    fn special_register(&mut self, name: &str) -> Word {
        Word::exact(self.geometry.register(name))
    }

    fn opaque(&mut self, name: &str, opacity: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        match self.expected() {
            // A variadic call has its buffer as one more operand.
            Some(Event::Instruction(wanted))
                if wanted.name == name
                    && wanted.operands.len() <= operands.len()
                    && wanted.operands.iter().zip(operands).all(|(a, b)| may_be_equal(a, b)) =>
            {
                results.iter_mut().zip(&wanted.results).for_each(|(result, given)| *result = *given);
                self.next += 1;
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
                self.stray = Some(Event::Instruction(
                    Opaque { name: name.to_owned(), operands: operands.to_vec(), ..Opaque::default() }.into(),
                ));
                false
            }
        }
    }

    fn access(&mut self, kind: Access, address: u64, size: usize) {
        if let Some(Event::Access { kind: wanted, address: start, size: length }) = self.expected() {
            // LLVM turns an update whose result is unused into a store, and one that changes nothing into a load.
            let is_alike = kind == *wanted || kind == Access::Update || *wanted == Access::Update;
            self.next +=
                usize::from(is_alike && address < start + u64::from(*length) && *start < address + size as u64);
        }
    }

    fn buffer_size(&self) -> usize {
        if let Some(Event::Instruction(wanted)) = self.expected() { wanted.buffer_size } else { 0 }
    }

    fn shows_lost_nans(&self) -> bool {
        true
    }

    /// Neighbouring fences may be merged.
    fn fence(&mut self) {
        while self.expected() == Some(&Event::Fence) {
            self.next += 1;
        }
    }

    fn guessed(&mut self) {
        self.has_guessed = true;
    }
}
