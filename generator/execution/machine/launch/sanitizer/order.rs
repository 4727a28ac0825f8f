//! Happens-before, which the PTX memory model calls causality order.
//!
//! The order of `fence.sc` operations is left out, since it differs from one schedule to the next.

use super::clock::{Clock, Time};
use super::record::{Record, first_of, lane_bit};
use crate::execution::machine::environment::Access;
use crate::execution::machine::launch::numbering::{Numbering, WARP_BITS};
use crate::languages::consistency::{Consistency, Proxy, Scope};
use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut};

/// The scopes that differ within one device, narrowest first.
const SCOPES: [Scope; 3] = [Scope::Block, Scope::Cluster, Scope::Device];
/// Asynchronous copies are numbered from here, above all threads.
const FIRST_COPY: u32 = 1 << 31;
/// The most addresses at which a thread's unfinished release and acquire patterns without a fence are tracked.
const MOST_LOCATIONS: usize = 64;
/// The key in [`Releases`] for the accesses that preceded a write, whether or not the write released them.
const FLAG: (Scope, u32) = (Scope::Thread, 0);

/// The ways in which an access can be ordered before a point of the execution. A [`Past`] has one clock for each.
#[derive(Clone, Copy)]
pub enum Knowledge {
    /// The access happens before that point, in the sense of the PTX memory model.
    All,
    /// An mbarrier with too narrow a scope has shown that the access is over. An ordinary write may still be invisible.
    Finished,
    /// A flag that was written after the access has been read and tested, with or without fences.
    Flagged,
    /// The access was released through that flag, which makes it visible to a volatile read even without an acquire.
    Signalled,
    /// A `fence.proxy.async` has followed the access, so that a bulk copy is sure to see it.
    Proxied,
    /// A release through the proxy of tensor maps has followed the access.
    MapReleased,
    /// An acquire through that proxy has followed the release.
    MapAcquired,
}

/// The accesses that lie before some point of the execution.
#[derive(Clone, Default)]
pub struct Past([Clock; Knowledge::MapAcquired as usize + 1]);

impl Index<Knowledge> for Past {
    type Output = Clock;

    fn index(&self, knowledge: Knowledge) -> &Clock {
        &self.0[knowledge as usize]
    }
}

impl IndexMut<Knowledge> for Past {
    fn index_mut(&mut self, knowledge: Knowledge) -> &mut Clock {
        &mut self.0[knowledge as usize]
    }
}

impl Past {
    pub fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| own.join(other));
    }

    /// The part of this past that a thread outside the scope of an mbarrier operation acquires. It learns only that the
    /// accesses are over.
    pub fn out_of_scope(&self) -> Self {
        let mut past = Self::default();
        past[Knowledge::Finished] = self[Knowledge::All].clone();
        past[Knowledge::Finished].join(&self[Knowledge::Finished]);
        past
    }

    fn is_shared_with(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own.is_shared_with(other))
    }
}

/// The first halves of release patterns and acquire patterns, for each scope.
#[derive(Clone, Default)]
struct Patterns {
    /// For each scope, the past of the last release with at least that scope. A later strong write releases that past.
    released: [Past; SCOPES.len()],
    /// For each scope, the past that strong reads have observed. A later acquire with at least that scope acquires it.
    observed: [Past; SCOPES.len()],
}

#[derive(Clone, Default)]
struct History {
    past: Past,
    /// The time that is recorded for the thread's current accesses. No clock can tell them apart, so they share it.
    epoch: Time,
    /// The patterns that fences begin or end.
    fences: Option<Box<Patterns>>,
    /// The patterns that consist of two accesses of one address.
    locations: FxHashMap<u64, Box<Patterns>>,
}

impl History {
    fn fenced(&self, index: usize) -> Option<&Past> {
        self.fences.as_ref().map(|fences| &fences.released[index])
    }
}

#[derive(Default)]
struct ClusterHistory {
    threads: Vec<History>,
    /// The accesses that this cluster has released to other clusters.
    exported: Past,
}

/// The pasts that writes to one address have released, by scope and by the block, cluster or device that they were
/// released to. A strong read of the address synchronises with these.
pub type Releases = FxHashMap<(Scope, u32), Past>;

/// The reads or the writes of asynchronous copies that complete together.
struct CopyAgent {
    issuer: u32,
    /// When the issuer finished waiting for the copies, if it has.
    awaited: Option<Time>,
}

pub struct Order {
    pub numbering: Numbering,
    levels: Vec<u32>,
    pub now: Time,
    /// The histories of each cluster's threads. They are empty unless the cluster is running.
    histories: Vec<ClusterHistory>,
    copies: Vec<CopyAgent>,
}

/// The scopes that are at most as wide as this one, with their indices.
fn within(scope: Option<Scope>) -> impl Iterator<Item = (usize, Scope)> {
    SCOPES.into_iter().enumerate().filter(move |(_, narrower)| Some(*narrower) <= scope)
}

fn index_of(scope: Scope) -> usize {
    SCOPES.partition_point(|narrower| *narrower < scope)
}

/// A thread's patterns at an address. It forgets those of other addresses once they are too many.
fn recent(locations: &mut FxHashMap<u64, Box<Patterns>>, address: u64) -> &mut Patterns {
    if locations.len() == MOST_LOCATIONS && !locations.contains_key(&address) {
        locations.clear();
    }
    locations.entry(address).or_default()
}

impl Order {
    pub fn new(numbering: Numbering) -> Self {
        Self { numbering, levels: numbering.levels(), now: 1, histories: Vec::new(), copies: Vec::new() }
    }

    /// Adds the history of the next cluster. Clusters must start in the order of their numbers.
    pub fn start_cluster(&mut self) {
        let threads = vec![History { epoch: self.now, ..History::default() }; 1 << self.numbering.cluster_bits];
        self.histories.push(ClusterHistory { threads, exported: Past::default() });
    }

    pub fn end_cluster(&mut self, cluster: usize) {
        self.histories[cluster] = ClusterHistory::default();
    }

    #[inline]
    fn history(&self, thread: u32) -> &History {
        let bits = self.numbering.cluster_bits;
        &self.histories[(thread >> bits) as usize].threads[(thread % (1 << bits)) as usize]
    }

    fn history_mut(&mut self, thread: u32) -> &mut History {
        let bits = self.numbering.cluster_bits;
        &mut self.histories[(thread >> bits) as usize].threads[(thread % (1 << bits)) as usize]
    }

    /// The time of an access that a thread or a copy makes now.
    #[inline]
    pub fn epoch(&self, agent: u32) -> Time {
        if self.is_copy(agent) { self.now } else { self.history(agent).epoch }
    }

    /// Those of a record's `lanes` whose accesses are not ordered before the thread in the sense of `knowledge`.
    #[inline]
    pub fn unknown(&self, knowledge: Knowledge, thread: u32, record: &Record, lanes: u32) -> u32 {
        let has_awaited = |copy: &CopyAgent| copy.issuer == thread && copy.awaited.is_some();
        if lanes == 0 || self.copy(record.agent.thread).is_some_and(has_awaited) {
            return 0;
        }
        self.unknown_to(&self.history(thread).past[knowledge], record, lanes)
    }

    /// The lanes of a record that belong to this cluster, and whose accesses it has released to no other.
    pub fn unreleased(&self, cluster: usize, record: &Record) -> u32 {
        if (self.issuer(record.agent.thread) >> self.numbering.cluster_bits) as usize != cluster {
            return 0;
        }
        let clocks = [Knowledge::All, Knowledge::Finished].map(|it| &self.histories[cluster].exported[it]);
        clocks.iter().fold(record.lanes(), |lanes, clock| self.unknown_to(clock, record, lanes))
    }

    #[inline]
    fn unknown_to(&self, clock: &Clock, record: &Record, lanes: u32) -> u32 {
        if clock.is_shared_with(&Clock::default()) {
            return lanes;
        }
        let (agent, levels) = (record.agent.thread, &self.levels[..]);
        let knows_wait = |copy: &CopyAgent| copy.awaited.is_some_and(|time| clock.knows(levels, copy.issuer, time));
        let knows_warp = clock.knows(&levels[..levels.len() - 1], agent, record.time);
        if knows_warp || self.copy(agent).is_some_and(knows_wait) {
            return 0;
        }
        let (mut rest, mut unknown) = (lanes, lanes);
        while rest != 0 {
            let thread = first_of(rest, agent);
            rest &= rest - 1;
            if clock.knows(levels, thread, record.time) {
                unknown &= !lane_bit(thread);
            }
        }
        unknown
    }

    /// A clock of all that the agents with this prefix have done so far.
    fn until_now(&mut self, agent: u32, bits: u32) -> Clock {
        let clock = Clock::of(&self.levels, agent, bits, self.now);
        self.now = self.now.saturating_add(1);
        clock
    }

    /// The thread's past, with its own accesses so far.
    pub(super) fn publish(&mut self, thread: u32) -> Past {
        let mut past = self.history(thread).past.clone();
        past[Knowledge::All].join(&self.until_now(thread, 0));
        self.history_mut(thread).epoch = self.now;
        past
    }

    /// The past that a thread releases by arriving at its cluster's barrier.
    pub fn arrive(&mut self, thread: u32, arrival: Consistency) -> Past {
        self.arrive_within(Scope::Cluster, thread, arrival)
    }

    /// What an arrival releases to the threads of its block or its cluster. A barrier's arrival has no scope of its own.
    pub fn arrive_within(&mut self, scope: Scope, thread: u32, arrival: Consistency) -> Past {
        let fenced = |order: &Self, scope| order.history(thread).fenced(index_of(scope)).cloned().unwrap_or_default();
        let past = if arrival.releases() { self.publish(thread) } else { fenced(self, scope) };
        if arrival.scope.is_some_and(|own| own < scope) { past.out_of_scope() } else { past }
    }

    /// Applies a wait that has seen the arrivals at the cluster's barrier complete.
    pub fn depart(&mut self, thread: u32, wait: Consistency, arrivals: &Past) {
        self.depart_within(Scope::Cluster, thread, wait, arrivals);
    }

    /// Applies a wait that has seen arrivals from its block or its cluster complete.
    pub fn depart_within(&mut self, scope: Scope, thread: u32, wait: Consistency, arrivals: &Past) {
        let History { past, fences, .. } = self.history_mut(thread);
        let known = if wait.acquires() { past } else { &mut fences.get_or_insert_default().observed[index_of(scope)] };
        match wait.scope.is_some_and(|own| own < scope) {
            true => known.join(&arrivals.out_of_scope()),
            false => known.join(arrivals),
        }
    }

    /// The joint past of some lanes of one warp, with their own accesses so far. If they are all of the warp's live
    /// lanes, one entry of the clock stands for them.
    pub fn publish_lanes(&mut self, lanes: &[u32], is_whole_warp: bool) -> Past {
        let mut past = Past::default();
        for (index, lane) in lanes.iter().enumerate() {
            let own = &self.history(*lane).past;
            if index == 0 || !own.is_shared_with(&self.history(lanes[index - 1]).past) {
                past.join(own);
            }
            if !is_whole_warp {
                past[Knowledge::All].join(&self.until_now(*lane, 0));
            }
        }
        if is_whole_warp {
            past[Knowledge::All].join(&self.until_now(lanes[0], WARP_BITS));
        }
        lanes.iter().for_each(|lane| self.history_mut(*lane).epoch = self.now);
        past
    }

    /// Adds to `past` every access that the thread's block has made. This is right only for a barrier at which the
    /// whole block waits.
    pub fn publish_block(&mut self, thread: u32, past: &mut Past) {
        past[Knowledge::All].join(&self.until_now(thread, self.numbering.block_bits));
    }

    /// Lets each thread acquire a past. Threads that shared their past before share the new one too.
    pub fn acquire_all(&mut self, threads: impl Iterator<Item = u32>, past: &Past) {
        let (mut before, mut after) = (Past::default(), past.clone());
        for thread in threads {
            let now = self.now;
            let History { past: own, epoch, .. } = self.history_mut(thread);
            *epoch = now;
            if !own.is_shared_with(&before) {
                (before, after) = (own.clone(), own.clone());
                after.join(past);
            }
            *own = after.clone();
        }
    }

    pub fn fence(&mut self, thread: u32, fence: Consistency) {
        match fence.proxy {
            Proxy::Generic => self.memory_fence(thread, fence),
            Proxy::Async => self.show_to_proxy(thread, Knowledge::Proxied),
            Proxy::TensorMap if fence.acquires() => {
                let past = &mut self.history_mut(thread).past;
                let released = past[Knowledge::MapReleased].clone();
                past[Knowledge::MapAcquired].join(&released);
            }
            Proxy::TensorMap => self.show_to_proxy(thread, Knowledge::MapReleased),
            // No two addresses of the machine are aliases of each other.
            Proxy::Alias | Proxy::Unknown => {}
        }
    }

    fn show_to_proxy(&mut self, thread: u32, knowledge: Knowledge) {
        let past = self.publish(thread);
        self.history_mut(thread).past[knowledge].join(&past[Knowledge::All]);
    }

    fn memory_fence(&mut self, thread: u32, fence: Consistency) {
        if fence.acquires()
            && let History { past, fences: Some(fences), .. } = self.history_mut(thread)
        {
            within(fence.scope).for_each(|(index, _)| past.join(&std::mem::take(&mut fences.observed[index])));
        }
        if fence.releases() {
            let past = self.publish(thread);
            let fences = self.history_mut(thread).fences.get_or_insert_default();
            within(fence.scope).for_each(|(index, _)| fences.released[index] = past.clone());
        }
    }

    /// Applies a strong read, which may be either half of an acquire pattern.
    pub fn observe(&mut self, thread: u32, address: u64, read: Consistency, releases: &Releases) {
        for (index, scope) in within(read.scope) {
            let released = releases.get(&(scope, self.numbering.domain(thread, scope)));
            let History { past, fences, locations, .. } = self.history_mut(thread);
            if read.acquires() {
                let earlier = locations.get(&address).map(|patterns| &patterns.observed[index]);
                released.into_iter().chain(earlier).for_each(|released| past.join(released));
            } else if let Some(released) = released {
                fences.get_or_insert_default().observed[index].join(released);
                recent(locations, address).observed[index].join(released);
            }
        }
    }

    /// Records the accesses that precede a strong write, for a thread that later reads the write as a flag.
    pub fn raise_flag(&mut self, thread: u32, releases: &mut Releases) {
        let (past, flagged) = (self.publish(thread), &mut releases.entry(FLAG).or_default()[Knowledge::Flagged]);
        flagged.join(&past[Knowledge::All]);
        flagged.join(&past[Knowledge::Flagged]);
    }

    /// Applies a strong read whose value is tested.
    pub fn test_flag(&mut self, thread: u32, read: Consistency, releases: &Releases) {
        let numbering = self.numbering;
        let past = &mut self.history_mut(thread).past;
        releases.get(&FLAG).into_iter().for_each(|flagged| past.join(flagged));
        for released in within(read.scope).filter_map(|(_, it)| releases.get(&(it, numbering.domain(thread, it)))) {
            past[Knowledge::Signalled].join(&released[Knowledge::All]);
        }
    }

    /// Whether a strong write may release anything.
    pub fn would_release(&self, thread: u32, write: Consistency) -> bool {
        write.releases() || self.history(thread).fenced(0).is_some_and(|it| !it.is_shared_with(&Past::default()))
    }

    /// Applies a strong write, which may end a release pattern. A store hides the earlier releases, and an update passes
    /// them on.
    pub fn release(&mut self, thread: u32, address: u64, access: Access, write: Consistency, releases: &mut Releases) {
        if access == Access::Store {
            releases.clear();
        }
        if write.releases() {
            let past = self.publish(thread);
            let patterns = recent(&mut self.history_mut(thread).locations, address);
            within(write.scope).for_each(|(index, _)| patterns.released[index] = past.clone());
        }
        let bits = self.numbering.cluster_bits;
        let ClusterHistory { threads, exported } = &mut self.histories[(thread >> bits) as usize];
        let history = &threads[(thread % (1 << bits)) as usize];
        for (index, scope) in within(write.scope) {
            let own = history.locations.get(&address).map(|patterns| &patterns.released[index]);
            for past in own.into_iter().chain(history.fenced(index)) {
                releases.entry((scope, self.numbering.domain(thread, scope))).or_default().join(past);
                if scope == Scope::Device {
                    exported.join(past);
                }
            }
        }
    }

    #[inline]
    pub fn is_copy(&self, agent: u32) -> bool {
        agent >= FIRST_COPY
    }

    #[inline]
    fn copy(&self, agent: u32) -> Option<&CopyAgent> {
        self.copies.get(agent.checked_sub(FIRST_COPY)? as usize)
    }

    /// The thread that issued a copy, or the agent itself if it is a thread.
    #[inline]
    pub fn issuer(&self, agent: u32) -> u32 {
        self.copy(agent).map_or(agent, |copy| copy.issuer)
    }

    /// Makes an agent whose accesses happen before nothing until it completes.
    pub fn start_copy(&mut self, issuer: u32) -> u32 {
        self.copies.push(CopyAgent { issuer, awaited: None });
        FIRST_COPY + (self.copies.len() - 1) as u32
    }

    pub fn await_copy(&mut self, agent: u32) {
        self.copies[(agent - FIRST_COPY) as usize].awaited.get_or_insert(self.now);
    }

    /// The accesses that a copy has made so far.
    pub fn publish_copy(&mut self, agent: u32) -> Past {
        let mut past = Past::default();
        past[Knowledge::All] = self.until_now(agent, 0);
        past
    }
}
