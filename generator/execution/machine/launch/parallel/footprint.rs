//! What one batch does to global memory.
//!
//! A reduction is an atomic whose result is never read. Batches may reduce into the same word, since each can run
//! without the word's true value, and the operands can be applied to it afterwards.

use crate::execution::machine::code::{Code, Instruction, Op, Place, Update};
use crate::execution::machine::environment::Access;
use crate::execution::machine::integer::IntegerKind;
use crate::execution::machine::memory::{LINE, Memory, Space, byte_mask, pieces};
use crate::execution::machine::thread::{Thread, Touch};
use crate::execution::machine::value::{Byte, Word};
use crate::languages::consistency::Scope;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Each core has shadow memory for all that its batch touches, so a batch may touch only this many bytes.
const MOST_BYTES: u64 = 4 << 20;
/// The limit on the operands of reductions that a batch keeps.
const MOST_OPERANDS: usize = 1 << 18;

/// Which bytes of one line of memory a batch has read, written and reduced into, as bit masks.
#[derive(Clone, Copy, Default)]
pub struct Use {
    read: u64,
    written: u64,
    reduced: u64,
    /// The sizes of the reductions in bytes, which are powers of two, as a set of bits.
    sizes: u8,
}

/// The reductions of one element.
pub struct Reductions {
    pub size: usize,
    /// The element's value before them.
    pub initial: Word,
    /// The instruction of the last operand.
    last_site: u32,
    pub operands: SmallVec<[(Update, Word); 1]>,
}

#[derive(Default)]
pub struct Footprint {
    /// How each line is used, by its number.
    uses: FxHashMap<u64, Use>,
    reductions: FxHashMap<u64, Reductions>,
    operands: usize,
    /// Whether the access that is about to be reported is a reduction.
    is_reducing: bool,
    /// Whether a thread has made a strong read, which is how blocks wait for each other.
    listens: bool,
    /// For each function that has made an atomic, which of its slots it reads anywhere.
    read_slots: FxHashMap<*const Code, Vec<bool>>,
}

impl Use {
    /// Adds another batch's use, and returns whether the two are independent.
    pub fn join(&mut self, other: Self) -> bool {
        let changes = |a: &Self, b: &Self| a.written & (b.read | b.written | b.reduced) | a.reduced & b.read != 0;
        let has_two_sizes = self.reduced & other.reduced != 0 && !(self.sizes | other.sizes).is_power_of_two();
        let conflicts = changes(self, &other) || changes(&other, self) || has_two_sizes;
        self.read |= other.read;
        self.written |= other.written;
        self.reduced |= other.reduced;
        self.sizes |= other.sizes;
        !conflicts
    }
}

impl Footprint {
    /// Whether the batch may go on apart from the others.
    pub fn is_separable(&self) -> bool {
        !self.listens && self.uses.len() as u64 * LINE <= MOST_BYTES && self.operands <= MOST_OPERANDS
    }

    /// Notes an access of global memory.
    pub fn touch(&mut self, touch: &Touch) {
        if std::mem::take(&mut self.is_reducing) {
            return;
        }
        self.listens |= touch.access != Access::Store && touch.consistency.ordering.is_some();
        for (line, offset, length) in pieces(touch.address, touch.size as u64) {
            let Use { read, written, .. } = self.uses.entry(line).or_default();
            *if touch.access == Access::Load { read } else { written } |= byte_mask(offset, length);
        }
    }

    /// Records an atomic as a reduction if its result is unused and its scope includes all blocks. `old` holds the
    /// bytes that it found in global memory.
    pub fn update(&mut self, thread: &Thread, instruction: &Instruction, address: u64, old: &[Byte]) {
        let Op::Atomic(transfer, update) = &instruction.op else { return };
        let code = thread.frame.code;
        let is_read = self.read_slots.entry(code).or_insert_with(|| read_slots(code));
        self.is_reducing = !matches!(update, Update::CompareAndSwap)
            && transfer.consistency.scope >= Some(Scope::Device)
            && instruction.outputs.iter().all(|output| !is_read[output.slot as usize]);
        if !self.is_reducing {
            return;
        }
        let (size, site) = (old.len() / transfer.count, thread.actor().site);
        for ((address, old), input) in (address..).step_by(size).zip(old.chunks(size)).zip(&instruction.inputs[1..]) {
            let used = self.uses.entry(address / LINE).or_default();
            used.reduced |= byte_mask((address % LINE) as usize, size);
            used.sizes |= size as u8;
            let first =
                || Reductions { size, initial: Word::from_bytes(old), last_site: site, operands: SmallVec::new() };
            let Reductions { last_site, operands, .. } = self.reductions.entry(address).or_insert_with(first);
            match operands.last_mut() {
                Some((_, last)) if *last_site == site && is_associative(update) => {
                    *last = update.apply(*last, thread.read(*input), Space::Global);
                }
                _ => {
                    operands.push((*update, thread.read(*input)));
                    self.operands += 1;
                }
            }
            *last_site = site;
        }
    }

    /// Returns each line's use and each element's reductions, whose effects it takes out of the batch's memory.
    pub fn finish(mut self, memory: &mut Memory) -> (FxHashMap<u64, Use>, FxHashMap<u64, Reductions>) {
        // A reduction cannot be replayed afterwards if the same bytes are also stored to, or reduced at another size.
        // It then counts as a write.
        for used in self.uses.values_mut().filter(|it| it.reduced & it.written != 0 || it.sizes.count_ones() > 1) {
            used.written |= std::mem::take(&mut used.reduced);
        }
        self.reductions.retain(|address, _| self.uses[&(address / LINE)].reduced != 0);
        self.reductions.iter().for_each(|(address, reductions)| memory.forget(*address, reductions.size as u64));
        (self.uses, self.reductions)
    }
}

fn is_associative(update: &Update) -> bool {
    match update {
        Update::Integer(op) => !matches!(op.kind, IntegerKind::Inc | IntegerKind::Dec),
        Update::Exchange => true,
        Update::Float(_) | Update::CompareAndSwap => false,
    }
}

fn read_slots(code: &Code) -> Vec<bool> {
    let mut is_read = vec![false; code.slots.len()];
    let register = |place: &Place| if let Place::Register(operand) = place { Some(*operand) } else { None };
    let mut operands = Vec::from_iter(code.results.iter().filter_map(register));
    for Instruction { guard, op, outputs, inputs, .. } in &code.instructions {
        operands.extend(inputs.iter().chain(guard));
        match op {
            Op::Call(call) => operands.extend(call.arguments.iter().filter_map(register)),
            // A matrix product may add to its outputs.
            Op::External(_) => operands.extend(outputs),
            _ => {}
        }
    }
    operands.iter().for_each(|operand| is_read[operand.slot as usize] = true);
    is_read
}
