//! Shadow memory: the accesses to each word that a later one may race with. It grows with the bytes touched.
//!
//! A record is dropped only if whatever races with it also races with one that is kept. Three things keep them few: the
//! lanes of a warp share a record, an access replaces those that happen before it, and one access that a finished cluster
//! never released stands for all that are like it.

use super::order::{Knowledge, Order};
use super::record::{Cause, Kind, NEVER, Record, first_of, lane_bit};
use super::sites::Sites;
use crate::execution::machine::environment::Access;
use crate::execution::machine::launch::numbering::WARP_BITS;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::Touch;
use crate::execution::machine::value::Byte;
use crate::languages::consistency::Scope;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const WORD: u64 = 4;
const WORDS_IN_LINE: usize = 16;
const LINE: u64 = WORD * WORDS_IN_LINE as u64;
const INLINE: usize = 2;
/// Once more records than this are stored outside the lines, the shadow memory thins out those of finished clusters.
const MOST_SPILLED: usize = 1 << 23;

/// A word's records, sorted by class and then by warp.
type Cell = SmallVec<[Record; INLINE]>;

#[derive(Default)]
pub struct Shadow {
    lines: FxHashMap<u64, Box<[Cell; WORDS_IN_LINE]>>,
    /// The number of records for which room has been allocated outside the lines.
    spilled: usize,
}

/// An access, with all that is needed to judge it.
pub struct Judge<'a> {
    pub order: &'a Order,
    pub sites: &'a Sites,
    pub touch: &'a Touch,
}

impl Shadow {
    pub fn bytes_touched(&self) -> u64 {
        self.lines.len() as u64 * LINE
    }

    /// Records an access. `race` is called with each earlier access that it races with, and with their first common
    /// address. A store comes with its bytes. `crowded` is called with each word that already had many records and has
    /// gained another.
    #[inline]
    pub fn record(
        &mut self,
        mut new: Record,
        mut stored: &[Byte],
        judge: &Judge,
        mut crowded: impl FnMut(u64),
        mut race: impl FnMut(&Record, u64, Cause),
    ) {
        let mut address = judge.touch.address;
        let end = address.saturating_add(judge.touch.size as u64);
        while address < end {
            let line = self.lines.entry(address / LINE).or_default();
            for cell in &mut line[(address % LINE / WORD) as usize..] {
                let word = address - address % WORD;
                let next = end.min(word.saturating_add(WORD));
                new.bytes = (1 << (next - word)) - (1 << (address - word));
                if let Some(bytes) = stored.split_off(..(next - address) as usize) {
                    new.lanes_or_value = bytes.iter().fold(0, |value, byte| value << 8 | u32::from(byte.bits));
                }
                let race = |old: &Record, cause| {
                    race(old, word + u64::from((old.bytes & new.bytes).trailing_zeros()), cause);
                };
                let room = cell.capacity();
                if cell.is_empty() {
                    cell.push(new);
                } else if judge.check(cell, &new, race) && judge.insert(cell, new) && cell.spilled() {
                    self.spilled += cell.capacity() - room;
                    crowded(word);
                }
                address = next;
                if address == end {
                    break;
                }
            }
        }
    }

    /// Shrinks a word's records when a cluster ends. An access that the cluster has not released can never be ordered
    /// before a later thread, so one such record can stand for all that are like it.
    pub fn retire(&mut self, word: u64, cluster: usize, order: &Order, sites: &Sites) {
        let Some(line) = self.lines.get_mut(&(word / LINE)) else { return };
        let cell = &mut line[(word % LINE / WORD) as usize];
        let stands_for = |it: &Record, other: &Record| {
            it.writes() == other.writes() && it.is_overwritten >= other.is_overwritten && it.covers(other, sites)
        };
        let mut lost = SmallVec::<[Record; 4]>::new();
        for old in cell.iter().filter(|old| old.time != NEVER && old.kind != Kind::Observation) {
            if !lost.iter().any(|it| stands_for(it, old))
                && let lanes @ 1.. = order.unreleased(cluster, old)
            {
                let mut record = Record { time: NEVER, ..*old };
                record.keep(lanes);
                lost.push(record);
            }
        }
        if !lost.is_empty() {
            cell.retain(|old| !lost.iter().any(|it| stands_for(it, old)));
            cell.extend(lost);
            cell.sort_unstable_by_key(|it| (it.class(), it.warp()));
        }
        if self.spilled > MOST_SPILLED {
            cell.dedup_by_key(|it| it.class());
        }
        let room = cell.capacity();
        if cell.len() <= INLINE.max(room / 4) {
            cell.shrink_to_fit();
            self.spilled -= room - cell.capacity();
        }
    }
}

impl Judge<'_> {
    /// The lanes of `old` whose accesses do not happen before `new`.
    #[inline]
    fn unordered(&self, old: &Record, new: &Record) -> u32 {
        let thread = self.touch.actor.thread;
        let own = if old.warp() == thread >> WARP_BITS { lane_bit(thread) } else { 0 };
        let lanes = self.order.unknown(Knowledge::All, thread, old, old.lanes() & !own);
        let is_copy = |it: &Record| self.order.is_copy(it.agent.thread);
        if lanes != 0 && (!old.writes() || is_copy(old) || new.writes() && is_copy(new)) {
            return self.order.unknown(Knowledge::Finished, thread, old, lanes);
        }
        lanes
    }

    /// Whether the thread of `new` is ordered after a read that has observed this write.
    fn is_observed(&self, write: &Record, cell: &[Record], new: &Record) -> bool {
        let mut observations = cell.iter().rev().take_while(|it| it.kind == Kind::Observation);
        write.writes()
            && write.scope > Scope::Thread
            && !write.is_overwritten
            && observations.any(|it| write.bytes & !it.bytes == 0 && self.unordered(it, new) != it.lanes())
    }

    /// Narrows a conflict between two classes to the threads that made the accesses.
    #[inline]
    fn cause(&self, conflict: Cause, old: &Record, new: &Record) -> Option<Cause> {
        let (other, thread) = (self.order.issuer(old.agent.thread), self.touch.actor.thread);
        match conflict {
            Cause::Unordered if other != old.agent.thread => Some(Cause::PendingCopy),
            Cause::NarrowScope => {
                let domain = |thread| self.order.numbering.domain(thread, old.scope.min(new.scope));
                (domain(other) != domain(thread)).then_some(conflict)
            }
            _ => Some(conflict),
        }
    }

    /// Those of the unordered `lanes` whose volatile accesses carry data that the threads fail to synchronise.
    ///
    /// The ISA makes such accesses relaxed, so that they never race. But neighbours that exchange data through them rely on
    /// lockstep, and a thread that waits for a flag before it touches them relies on a fence.
    fn unsynchronised(&self, old: &Record, lanes: u32, cell: &[Record], new: &Record) -> u32 {
        let unknown = |knowledge, lanes| self.order.unknown(knowledge, self.touch.actor.thread, old, lanes);
        let are_neighbours = old.warp() == new.warp() || Space::of(self.touch.address) == Space::Shared;
        let suspects = match are_neighbours && old.writes() != new.writes() {
            true => lanes,
            false if old.writes() && !old.is_overwritten => lanes & !unknown(Knowledge::Flagged, lanes),
            false => 0,
        };
        let is_flag = || cell.iter().any(|it| it.bytes & old.bytes != 0 && self.sites.at(it.agent.site).is_tested);
        if suspects == 0 || is_flag() { 0 } else { unknown(Knowledge::Signalled, suspects) }
    }

    /// The lanes of an ordinary write that no fence has shown to the proxy through which `new` reads.
    #[inline]
    fn unfenced(&self, old: &Record, new: &Record) -> Option<(u32, Cause)> {
        let (knowledge, cause) = match new.kind {
            _ if self.order.is_copy(old.agent.thread) => return None,
            Kind::BulkRead => (Knowledge::Proxied, Cause::NoProxyFence),
            Kind::MapRead => (Knowledge::MapAcquired, Cause::NoMapFence),
            _ => return None,
        };
        let lanes = self.order.unknown(knowledge, self.touch.actor.thread, old, old.lanes());
        (lanes != 0).then_some((lanes, cause))
    }

    /// Reports one race with each class that has any, and drops the records that `new` replaces. Returns whether `new`
    /// needs a record.
    #[inline]
    fn check(&self, cell: &mut Cell, new: &Record, mut race: impl FnMut(&Record, Cause)) -> bool {
        if new.kind == Kind::Observation {
            return true;
        }
        let (records, mut next, mut is_needed, mut has_dropped) = (&mut cell[..], 0, true, false);
        while let Some(&first) = records.get(next).filter(|it| new.writes() || it.writes() || it.time == NEVER) {
            let (start, class) = (next, first.class());
            next += 1;
            if records.get(next).is_some_and(|it| it.class() == class) {
                next += records[next..].partition_point(|it| it.class() == class);
            }
            is_needed &= first.time != NEVER || first.writes() != new.writes() || !first.covers(new, self.sites);
            let Some(conflict) = first.conflict(new, self.sites) else { continue };
            let is_covered = new.covers(&first, self.sites);
            for index in start..next {
                let old = records[index];
                let Some(cause) = self.cause(conflict, &old, new) else { continue };
                let mut lanes = self.unordered(&old, new);
                if lanes != 0 && self.is_observed(&old, records, new) {
                    lanes = 0;
                }
                if cause == Cause::Volatile && lanes != 0 {
                    lanes = self.unsynchronised(&old, lanes, records, new);
                    if lanes == 0 {
                        continue;
                    }
                }
                if is_covered {
                    // If two writes by one instruction race, only the later one is kept, since it suffices to show that
                    // race.
                    records[index].keep(if old.agent.site == new.agent.site && is_needed { 0 } else { lanes });
                    has_dropped |= records[index].bytes == 0;
                }
                if let Some((lanes, cause)) = if lanes == 0 { self.unfenced(&old, new) } else { Some((lanes, cause)) } {
                    let mut racing = old;
                    racing.agent.thread = first_of(lanes, old.agent.thread);
                    race(&racing, cause);
                    break;
                }
            }
        }
        if new.scope > Scope::Thread && self.touch.access == Access::Store {
            for index in 0..records.partition_point(Record::writes) {
                let old = records[index];
                // The record of the observation is about to be dropped, so the new store replaces the writes that this
                // observation orders before it.
                if new.scope <= old.scope && old.bytes & !new.bytes == 0 && self.is_observed(&old, records, new) {
                    records[index].keep(0);
                    (has_dropped, is_needed) = (true, true);
                }
                records[index].is_overwritten |= old.bytes & new.bytes != 0;
            }
        }
        if has_dropped || new.writes() && records.last().is_some_and(|last| last.kind == Kind::Observation) {
            let is_outdated = |old: &Record| old.kind == Kind::Observation && old.bytes & new.bytes != 0;
            cell.retain(|old| old.bytes != 0 && !is_outdated(old));
        }
        is_needed
    }

    /// Adds an access to the record of its class and warp, or else makes one. Returns whether it made one.
    #[inline]
    fn insert(&self, cell: &mut Cell, new: Record) -> bool {
        let (key, lane) = ((new.class(), new.warp()), new.lanes());
        let place = |cell: &Cell| cell.partition_point(|it| (it.class(), it.warp()) <= key);
        let (mut end, mut is_merged) = (place(cell), false);
        for index in (0..end).rev() {
            let old = &mut cell[index];
            if (old.class(), old.warp()) != key {
                break;
            }
            let has_lane = old.lanes() & lane != 0;
            let can_share = has_lane || new.kind != Kind::Store && !self.order.is_copy(new.agent.thread);
            if has_lane && new.kind == Kind::Observation {
                return false;
            } else if can_share && !is_merged && old.time == new.time && !old.is_overwritten {
                old.keep(old.lanes() | lane);
                is_merged = true;
            } else if has_lane {
                old.keep(old.lanes() & !lane);
                if old.bytes == 0 {
                    cell.remove(index);
                    end -= 1;
                }
            }
        }
        if is_merged {
            return false;
        }
        if cell.len() == cell.capacity() {
            self.make_room(cell, &new);
            end = place(cell);
        }
        cell.insert(end, new);
        true
    }

    /// Drops the records that `new` replaces. A cell that stays crowded doubles its room, so that this is seldom
    /// needed.
    fn make_room(&self, cell: &mut Cell, new: &Record) {
        cell.retain(|old| {
            if new.covers(old, self.sites) {
                old.keep(self.unordered(old, new));
            }
            old.bytes != 0
        });
        if cell.len() > INLINE {
            cell.reserve(cell.len());
        }
    }
}
