//! Shadow memory: the accesses to each word that a later one may race with. It grows with the bytes touched.

use super::clock::Time;
use super::order::Order;
use crate::execution::machine::thread::Actor;
use crate::execution::machine::value::Byte;
use crate::languages::consistency::Scope;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const WORD: u64 = 4;
const WORDS_IN_LINE: usize = 16;
const LINE: u64 = WORD * WORDS_IN_LINE as u64;
/// A word keeps this many unordered accesses of one kind, which are chosen to be far apart in the grid.
const MOST_ALIKE: usize = 4;

/// One access, which FastTrack calls an epoch.
#[derive(Clone, Copy)]
pub struct Record {
    /// The thread or the asynchronous copy that made the access.
    pub agent: Actor,
    pub time: Time,
    /// The scope of a strong access. A weak one has [`Scope::Thread`].
    pub scope: Scope,
    pub kind: Kind,
    /// A mask of the word's bytes.
    pub bytes: u8,
    /// What a [`Kind::Store`] puts in those bytes.
    pub value: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// A read through the asynchronous proxy.
    BulkRead,
    /// A write of a known value.
    Store,
    Write,
}

impl Record {
    #[inline]
    pub fn writes(&self) -> bool {
        matches!(self.kind, Kind::Store | Kind::Write)
    }

    /// Whether one instruction stores the same value both times, as it does when all threads set a flag. No order of the
    /// two can be told from another.
    fn repeats(&self, other: &Self) -> bool {
        let effect = |it: &Self| (it.kind, it.agent.site, it.bytes, it.value);
        self.kind == Kind::Store && effect(self) == effect(other)
    }
}

/// Why two conflicting accesses race.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Unordered,
    NarrowScope,
    PendingCopy,
    NoProxyFence,
}

type Cell = SmallVec<[Record; 2]>;

#[derive(Default)]
pub struct Shadow {
    lines: FxHashMap<u64, Box<[Cell; WORDS_IN_LINE]>>,
}

impl Shadow {
    pub fn bytes_touched(&self) -> u64 {
        self.lines.len() as u64 * LINE
    }

    /// Records an access, and calls `race` with each earlier one that it races with and their first common address.
    /// A store comes with its bytes.
    #[inline]
    pub fn record(
        &mut self,
        mut new: Record,
        mut address: u64,
        size: usize,
        mut stored: &[Byte],
        order: &Order,
        mut race: impl FnMut(&Record, u64, Cause),
    ) {
        let end = address.saturating_add(size as u64);
        while address < end {
            let line = self.lines.entry(address / LINE).or_default();
            for cell in &mut line[(address % LINE / WORD) as usize..] {
                let word = address - address % WORD;
                let next = end.min(word.saturating_add(WORD));
                new.bytes = (1 << (next - word)) - (1 << (address - word));
                if let Some(bytes) = stored.split_off(..(next - address) as usize) {
                    new.value = bytes.iter().fold(0, |value, byte| value << 8 | u32::from(byte.bits));
                }
                update(cell, new, order, |old, cause| {
                    race(old, word + u64::from((old.bytes & new.bytes).trailing_zeros()), cause);
                });
                address = next;
                if address == end {
                    break;
                }
            }
        }
    }
}

#[inline]
fn update(cell: &mut Cell, new: Record, order: &Order, mut race: impl FnMut(&Record, Cause)) {
    let thread = order.issuer(new.agent.thread);
    let is_alike = |old: &Record| (old.writes(), old.scope, old.bytes) == (new.writes(), new.scope, new.bytes);
    let mut alike = 0;
    cell.retain(|old| {
        if old.bytes & new.bytes == 0 {
            return true;
        }
        let (other, is_ordered) = (order.issuer(old.agent.thread), order.precedes(old.agent.thread, old.time, thread));
        let is_copy = other != old.agent.thread;
        if !is_ordered && (old.writes() || new.writes()) && !old.repeats(&new) {
            let scope = old.scope.min(new.scope);
            if scope == Scope::Thread {
                race(old, if is_copy { Cause::PendingCopy } else { Cause::Unordered });
            } else if order.numbering.domain(other, scope) != order.numbering.domain(thread, scope) {
                race(old, Cause::NarrowScope);
            }
        } else if new.kind == Kind::BulkRead && old.writes() && !is_copy && !order.is_proxied(other, old.time, thread) {
            race(old, Cause::NoProxyFence);
        }
        // Whatever would race with an access that is superseded also races with the new one.
        let is_superseded =
            is_ordered && (new.writes() || !old.writes()) && new.scope <= old.scope && old.bytes & !new.bytes == 0;
        alike += usize::from(!is_superseded && is_alike(old));
        !is_superseded
    });
    if alike < MOST_ALIKE {
        return cell.push(new);
    }
    let distance = |old: &&mut Record| order.issuer(old.agent.thread) ^ thread;
    if let Some(nearest) = cell.iter_mut().filter(|old| is_alike(old)).min_by_key(distance) {
        *nearest = new;
    }
}
