//! The device's `malloc` and `free`. No address is given out twice, so a use after `free` is out of bounds.

use super::cluster::View;
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::{Fill, Memory, Object};
use crate::execution::machine::thread::{Actor, Stop, Touch, World};
use std::ops::Range;

/// The heap's addresses, which are far from those of buffers and variables.
const ADDRESSES: Range<u64> = 0x6000_0000_0000..0x7000_0000_0000;
/// The number of bytes that may be allocated at once, which is CUDA's default.
const SIZE: u64 = 8 << 20;
/// The alignment of allocations, and the least distance between them.
const GAP: u64 = 256;

pub struct Heap {
    /// The end of the last allocation.
    end: u64,
    used: u64,
}

impl Heap {
    /// The heap as earlier launches have left it in this memory.
    pub fn of(memory: &Memory) -> Self {
        let live = memory.allocated().iter().filter(|object| ADDRESSES.contains(&object.start));
        let (end, used) = live.fold((ADDRESSES.start, 0), |(_, used), object| (object.end(), used + object.size));
        Self { end, used }
    }

    /// Returns the address, or 0 if the heap is too full.
    pub fn allocate(&mut self, size: u64, memory: &mut Memory) -> u64 {
        let start = self.end.next_multiple_of(GAP) + GAP;
        if size > SIZE - self.used || !ADDRESSES.contains(&(start + size)) {
            return 0;
        }
        // LLVM widens a small atomic to a word.
        let size = size.next_multiple_of(4);
        memory.allocate(Object { start, size, fill: Fill::Undefined, is_read_only: false });
        (self.end, self.used) = (start + size, self.used + size);
        start
    }

    pub fn free(&mut self, address: u64, actor: Actor, view: &mut View) -> Result<(), Stop> {
        if address == 0 {
            return Ok(());
        }
        let found = view.global.object(address).filter(|it| it.start == address && ADDRESSES.contains(&address));
        let Some(&Object { size, .. }) = found else {
            return Err(Stop::Fault("frees an address that `malloc` did not give, or that was freed before".into()));
        };
        // A `free` races with another thread's access just as a store would.
        view.touch(&Touch::weak(actor, Access::Store, address, size as usize), &[]);
        view.global.free(address);
        self.used -= size;
        Ok(())
    }
}
