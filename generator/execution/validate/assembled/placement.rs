//! Carries an input over to the addresses that ptxas chose, and the results back.
//!
//! ptxas packs each kernel's shared variables from address 0. The IR and the PTX keep theirs far apart, at the home
//! addresses, so that an access out of bounds is still seen as undefined behaviour.

use super::AssembledKernel;
use crate::execution::machine::{Fill, Memory, Object, Objects, PtxProgram, Space, Symbol};
use crate::execution::sass::Kernel;
use crate::execution::validate::events::Source;
use crate::execution::validate::regions;
use crate::execution::validate::run::{Expected, Pair};
use crate::execution::validate::variables::{OPEN_SIZE, padded_size};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// This is room for the most static shared memory and a dynamic array, and ends below the first home address.
const SHARED_SIZE: u64 = 2 * OPEN_SIZE;

/// One of the programs that run on an input after the IR.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Ptx,
    /// The PTX with its variables at ptxas's addresses, and its functions at others than the IR's.
    RelocatedPtx,
    MachineCode,
}

/// A program with the objects of its memory.
pub struct Loaded {
    pub program: PtxProgram,
    objects: Rc<Objects>,
}

pub struct SharedVariable {
    home: u64,
    size: u64,
    /// The generic address that ptxas gave the variable.
    packed: u64,
}

impl Loaded {
    /// Loads a program. Global variables keep the addresses that they have in the IR's run, and `address_of` may place
    /// the others.
    pub fn new(
        pair: Pair,
        text: &str,
        homes: &FxHashMap<&str, &Object>,
        address_of: impl Fn(&Symbol) -> Option<u64>,
    ) -> Self {
        let program = PtxProgram::load(text, |symbol| {
            let home = homes.get(symbol.name).map(|home| home.start);
            address_of(symbol).or(home.filter(|home| regions::is_observable(*home)))
        });
        let is_shared = |object: &Object| Space::of(object.start) == Space::Shared;
        let own = program.variables().iter().map(|it| &it.object).filter(|it| !is_shared(it));
        let starts = FxHashSet::from_iter(own.clone().map(|object| object.start));
        let is_kept =
            |it: &&Object| is_shared(it) || regions::is_observable(it.start) || matches!(it.fill, Fill::Input);
        let others = pair.variables.compiled_objects.iter().filter(is_kept).filter(|it| !starts.contains(&it.start));
        let own = own.map(|object| Object { size: padded_size(object.start, object.size), ..object.clone() });
        let objects = Rc::new(own.chain(others.cloned()).collect());
        Self { program, objects }
    }
}

impl SharedVariable {
    pub fn all(kernel: &Kernel, homes: &FxHashMap<&str, &Object>) -> Vec<Self> {
        let variables = kernel.shared.iter().filter_map(|(name, offset)| {
            let Object { start, size, .. } = **homes.get(name.as_str())?;
            Some(Self {
                home: start,
                size: if size == 0 { OPEN_SIZE } else { size },
                packed: Space::Shared.window() + offset,
            })
        });
        variables.collect()
    }

    /// The address that ptxas gave the byte at a home address, if that is in this variable.
    pub fn packed_address(&self, home: u64) -> Option<u64> {
        let offset = home.wrapping_sub(self.home);
        (offset < self.size).then(|| self.packed + offset)
    }
}

/// How far one block's shared memory lies from the first block's: at home, and where ptxas packs it.
pub type BlockOffsets = (u64, u64);

impl<'a> AssembledKernel<'a> {
    /// A side's program and objects, or `None` for the PTX itself.
    pub fn load(&self, pair: Pair, side: Side) -> Option<(&PtxProgram, &Rc<Objects>)> {
        let module = self.module;
        let relocate = || {
            let offsets = FxHashMap::from_iter(
                self.kernel.shared.iter().chain(&module.code.constants).map(|(name, offset)| (name.as_str(), *offset)),
            );
            let address_of = |symbol: &Symbol| Some(symbol.space?.window() + offsets.get(symbol.name)?);
            Loaded::new(pair, module.ptx, &module.homes, address_of)
        };
        let loaded = match side {
            Side::Ptx => return None,
            Side::RelocatedPtx => self.relocated_ptx.get_or_init(relocate),
            Side::MachineCode => &module.loaded,
        };
        Some((&loaded.program, &loaded.objects))
    }

    /// Gives `memory` the packed shared memory, with what the IR read of its variables. `home` is the PTX's first memory.
    pub fn pack(&self, home: &Memory, expected: &Expected, blocks: &[BlockOffsets], memory: &mut Memory) {
        let drawn = expected.trace.draws.iter().filter_map(|draw| match draw.source {
            Source::Memory(size) => Some(draw.key..draw.key + size),
            _ => None,
        });
        let stated =
            self.shared.iter().filter(|it| home.object(it.home).is_some_and(|it| matches!(it.fill, Fill::Data(_))));
        let ranges = drawn.chain(expected.untyped.iter().map(|word| *word..word + 8));
        let ranges = ranges.chain(stated.map(|it| it.home..it.home + it.size));
        for (_, offset) in blocks {
            let start = Space::Shared.window() + offset;
            memory.allocate(Object { start, size: SHARED_SIZE, fill: Fill::Input, is_read_only: false });
        }
        for address in ranges.filter(|range| Space::of(range.start) == Space::Shared).flatten() {
            for (from, to) in blocks {
                if let Some(packed) = self.shared.iter().find_map(|it| it.packed_address(address - from))
                    && let Ok(word) = home.load(address, 1)
                {
                    // The error can be ignored, since a run that has no room for its input ends at its first store.
                    let _ = memory.supply(packed + to, &[word.byte(0)]);
                }
            }
        }
    }

    /// Copies what a run has written to the packed shared memory to the home addresses.
    pub fn unpack(&self, blocks: &[BlockOffsets], memory: &mut Memory) {
        for address in Vec::from_iter(memory.written().filter(|address| Space::of(*address) == Space::Shared)) {
            for (to, from) in blocks {
                if let Some(variable) = self.shared.iter().find(|it| address.wrapping_sub(it.packed + from) < it.size)
                    && let Ok(word) = memory.load(address, 1)
                {
                    // The byte is written even if that takes the memory past its budget.
                    let _ = memory.write(address - (variable.packed + from) + variable.home + to, &[word.byte(0)]);
                }
            }
        }
    }
}
