//! The record of an access, and the rules by which two of them conflict.

use super::clock::Time;
use super::sites::Sites;
use crate::execution::machine::launch::WARP_SIZE;
use crate::execution::machine::thread::Actor;
use crate::languages::consistency::Scope;

/// The time of an access that is not ordered before any later one, since its cluster ended without releasing it.
pub const NEVER: Time = Time::MAX;
const WARP: u32 = WARP_SIZE as u32;

/// The accesses that some lanes of a warp make with one instruction in one epoch, as FastTrack calls it.
#[derive(Clone, Copy)]
pub struct Record {
    /// One of the threads, or the asynchronous copy, that made the access.
    pub agent: Actor,
    pub time: Time,
    /// The scope of a strong access. A weak one has [`Scope::Thread`].
    pub scope: Scope,
    pub kind: Kind,
    /// A mask of the word's bytes.
    pub bytes: u8,
    /// Whether a strong store has replaced this write, so that no read observes it any more.
    pub is_overwritten: bool,
    /// A mask of the lanes. A [`Kind::Store`] stands for one thread, and keeps its value here.
    pub lanes_or_value: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A weak write of a known value.
    Store,
    Write,
    Read,
    /// A read through the asynchronous proxy.
    BulkRead,
    /// A read through the proxy of tensor maps.
    MapRead,
    /// A strong read whose value is tested. What follows it also follows the writes that it has observed.
    Observation,
}

/// Why two conflicting accesses race.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Unordered,
    NarrowScope,
    MixedSizes,
    Volatile,
    PendingCopy,
    NoProxyFence,
    NoMapFence,
}

pub fn lane_bit(thread: u32) -> u32 {
    1 << (thread % WARP)
}

/// The thread of the lowest of these lanes, in the warp of `neighbour`.
pub fn first_of(lanes: u32, neighbour: u32) -> u32 {
    neighbour - neighbour % WARP + lanes.trailing_zeros() % WARP
}

impl Record {
    #[inline]
    pub fn writes(&self) -> bool {
        matches!(self.kind, Kind::Store | Kind::Write)
    }

    #[inline]
    pub fn warp(&self) -> u32 {
        self.agent.thread / WARP
    }

    #[inline]
    pub fn lanes(&self) -> u32 {
        if self.kind == Kind::Store { lane_bit(self.agent.thread) } else { self.lanes_or_value }
    }

    /// Narrows the record to some of its lanes. If `lanes` is empty, the mask of bytes is cleared, which marks the
    /// record for removal.
    #[inline]
    pub fn keep(&mut self, lanes: u32) {
        if lanes == 0 {
            self.bytes = 0;
        } else if self.kind != Kind::Store {
            (self.lanes_or_value, self.agent.thread) = (lanes, first_of(lanes, self.agent.thread));
        }
    }

    /// A key that is equal for records which differ only in their threads and their time. Writes sort first, and then
    /// the reads whose time is [`NEVER`].
    #[inline]
    pub fn class(&self) -> (u64, u32) {
        let rank = u8::from(!self.writes()) << 4 | u8::from(self.time != NEVER) << 3 | self.kind as u8;
        let manner = u32::from_be_bytes([0, rank, self.scope as u8, self.bytes]);
        let value = if self.kind == Kind::Store { self.lanes_or_value } else { 0 };
        (u64::from(manner) << 32 | u64::from(self.agent.site), value)
    }

    /// Whether one instruction stores the same value both times, as it does when all threads set a flag. Both orders of
    /// the two stores then give the same result.
    #[inline]
    pub fn repeats(&self, other: &Self) -> bool {
        let effect = |it: &Self| (it.kind, it.agent.site, it.bytes, it.lanes_or_value);
        self.kind == Kind::Store && effect(self) == effect(other)
    }

    /// Why the two accesses would race if nothing ordered them, whichever threads made them.
    #[inline]
    pub fn conflict(&self, new: &Self, sites: &Sites) -> Option<Cause> {
        let is_harmless = self.bytes & new.bytes == 0 || !self.writes() && !new.writes() || self.repeats(new);
        if is_harmless || self.kind == Kind::Observation {
            return None;
        }
        let scope = self.scope.min(new.scope);
        if scope == Scope::Thread {
            return Some(Cause::Unordered);
        }
        if self.agent.site != new.agent.site || sites.may_signal {
            let [a, b] = [self, new].map(|it| sites.at(it.agent.site));
            if a.is_wide.zip(b.is_wide).is_some_and(|(a, b)| a != b) {
                return Some(Cause::MixedSizes);
            }
            if a.is_volatile && b.is_volatile && !a.is_tested && !b.is_tested {
                return Some(Cause::Volatile);
            }
        }
        (scope < Scope::Device).then_some(Cause::NarrowScope)
    }

    /// Whether all that conflicts with `other` also conflicts with this access.
    #[inline]
    pub fn covers(&self, other: &Self, sites: &Sites) -> bool {
        let is_as_strict = || {
            let (own, others) = (self.agent.site, other.agent.site);
            self.scope == Scope::Thread || own == others || sites.at(own) == sites.at(others)
        };
        (self.writes() || !other.writes())
            && self.scope <= other.scope
            && other.bytes & !self.bytes == 0
            && self.kind != Kind::Observation
            && other.kind != Kind::Observation
            && is_as_strict()
    }
}
