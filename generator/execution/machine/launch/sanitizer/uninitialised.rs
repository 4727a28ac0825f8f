//! Traces undefined bits to a read of memory that nothing had written.
//!
//! Such a read is harmless until its result is used, and compilers add them when they widen or speculate loads.

use crate::execution::machine::call::STACK;
use crate::execution::machine::environment::Access;
use crate::execution::machine::launch::cluster::without_rank;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::{Actor, Touch};
use crate::execution::machine::value::Byte;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// A read of unwritten memory, and an instruction that depends on undefined bits after it.
#[derive(Clone, Copy)]
pub struct Use {
    pub reader: Actor,
    pub address: u64,
    pub user: Actor,
}

#[derive(Default)]
pub struct Origins {
    /// Each thread's last read of unwritten memory, with its address.
    reads: FxHashMap<u32, (Actor, u64)>,
    /// The last such read of any thread outside its own stack, whose result may have been passed on.
    latest: Option<(Actor, u64)>,
    /// For the site of each read, the first store of undefined bits to global memory after it.
    stored: IndexMap<u32, Use>,
}

impl Origins {
    /// Notes an access of bytes that have undefined bits.
    #[cold]
    pub fn note(&mut self, touch: &Touch, bytes: &[Byte]) {
        let (Touch { actor, access, address, .. }, space) = (*touch, Space::of(touch.address));
        // Unwritten memory holds garbage that is derived from its address, which tells it from undefined bits that were
        // stored there.
        let first = match space {
            Space::Local => address.wrapping_sub(space.window() + STACK),
            Space::Shared => without_rank(address),
            _ => address,
        };
        let mut undefined = bytes.iter().zip(0..).filter(|(byte, _)| byte.undefined != 0);
        if access != Access::Store && undefined.all(|(byte, index)| *byte == Byte::garbage(first.wrapping_add(index))) {
            self.reads.insert(actor.thread, (actor, address));
            if space != Space::Local {
                self.latest = Some((actor, address));
            }
        }
        if access != Access::Load
            && space == Space::Global
            && let Some(found) = self.used_by(actor)
            // A structure on the stack is often copied with its padding.
            && (Space::of(found.address) != Space::Local || bytes.iter().all(|byte| byte.undefined != 0))
        {
            self.stored.entry(found.reader.site).or_insert(found);
        }
    }

    /// The read from which a thread's undefined bits most likely come.
    pub fn used_by(&self, user: Actor) -> Option<Use> {
        let (reader, address) = self.reads.get(&user.thread).copied().or(self.latest)?;
        Some(Use { reader, address, user })
    }

    pub fn stored(&self) -> impl Iterator<Item = &Use> {
        self.stored.values()
    }
}
