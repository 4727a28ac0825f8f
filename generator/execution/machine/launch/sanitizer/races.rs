//! Finds data races: conflicting accesses that are neither morally strong nor ordered by happens-before.

use super::clock::Time;
use super::copies::Groups;
use super::order::{Order, Releases};
use super::record::{Cause, Kind, Record, lane_bit};
use super::shadow::{Judge, Shadow};
use super::sites::Sites;
use crate::execution::machine::environment::Access;
use crate::execution::machine::launch::MEMORY_LIMIT;
use crate::execution::machine::launch::numbering::Numbering;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::{Actor, Touch};
use crate::execution::machine::value::Byte;
use crate::languages::consistency::{Consistency, Scope};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::sync::Arc;

/// Once this many addresses have had strong writes, a kernel is no longer searched for flags that lack a fence.
const MOST_FLAGS: usize = 1 << 14;

pub struct Race {
    /// The earlier access and the later one. A copy's access has the thread that issued it.
    pub accesses: [Record; 2],
    pub address: u64,
    pub cause: Cause,
}

/// What is known of global memory, or of one cluster's shared memory.
#[derive(Default)]
struct Region {
    shadow: Shadow,
    releases: FxHashMap<u64, Releases>,
}

#[derive(Default)]
pub struct ClusterState {
    shared: Region,
    /// For each thread, the address and the site of its last weak read.
    last_reads: Vec<(u64, u32)>,
    /// The words of global memory that have many records, some of them this cluster's.
    crowded: Vec<u64>,
    /// For each thread that has started a copy, its groups of plain copies and of bulk copies.
    pub groups: FxHashMap<u32, [Groups; 2]>,
}

pub struct Detector {
    pub order: Order,
    pub(super) sites: Arc<Sites>,
    global: Region,
    /// The state of each cluster that is running.
    clusters: Vec<Option<Box<ClusterState>>>,
    /// The first race of each pair of sites.
    races: IndexMap<[u32; 2], Race, FxBuildHasher>,
    /// The sites of the weak loads that give a compare-and-swap its first guess, which may be stale. LLVM expands
    /// atomics into such loops.
    guesses: FxHashSet<u32>,
}

impl Detector {
    pub fn new(numbering: Numbering) -> Self {
        let (sites, global, clusters, races, guesses) = Default::default();
        Self { order: Order::new(numbering), sites, global, clusters, races, guesses }
    }

    pub fn start_cluster(&mut self) {
        let last_reads = vec![(0, 0); 1 << self.order.numbering.cluster_bits];
        self.clusters.push(Some(Box::new(ClusterState { last_reads, ..ClusterState::default() })));
        self.order.start_cluster();
    }

    pub fn end_cluster(&mut self, cluster: usize) {
        let mut crowded = self.clusters[cluster].take().map(|state| state.crowded).unwrap_or_default();
        crowded.sort_unstable();
        crowded.dedup();
        crowded.iter().for_each(|word| self.global.shadow.retire(*word, cluster, &self.order, &self.sites));
        self.order.end_cluster(cluster);
    }

    pub fn is_exhausted(&self) -> bool {
        self.order.now == Time::MAX || self.global.shadow.bytes_touched() > MEMORY_LIMIT
    }

    pub fn cluster(&mut self, thread: u32) -> &mut ClusterState {
        running(&mut self.clusters, &self.order, thread)
    }

    /// Checks and records an access that a thread makes itself.
    pub fn touch(&mut self, touch: &Touch, bytes: &[Byte]) {
        let Touch { actor: Actor { thread, site }, access, address, consistency, .. } = *touch;
        let index = thread as usize % (1 << self.order.numbering.cluster_bits);
        let (kind, stored) = match access {
            Access::Load => (Kind::Read, &[][..]),
            Access::Store if !bytes.is_empty() && consistency.ordering.is_none() => (Kind::Store, bytes),
            _ => (Kind::Write, &[][..]),
        };
        if consistency.ordering.is_none() {
            if access == Access::Load {
                self.cluster(thread).last_reads[index] = (address, site);
            }
            return self.record(touch, thread, kind, stored);
        }
        let (guessed, guess) = self.cluster(thread).last_reads[index];
        if touch.compares && guessed / 4 == address / 4 {
            self.guesses.insert(guess);
        }
        let (is_tested, may_signal) = (self.sites.at(site).is_tested, self.sites.may_signal);
        // An access comes after what it acquires, and before what it releases.
        let (region, order) = self.region(thread, address);
        if access != Access::Store
            && let Some(releases) = region.releases.get(&address)
        {
            order.observe(thread, address, consistency, releases);
            if is_tested && may_signal {
                order.test_flag(thread, consistency, releases);
            }
        }
        self.record(touch, thread, kind, stored);
        // The read orders later accesses only if its value is tested. Otherwise the thread would have gone on in the
        // same way before the observed writes.
        if is_tested {
            self.record(touch, thread, Kind::Observation, &[]);
        }
        let (region, order) = self.region(thread, address);
        let is_flag = may_signal && region.releases.len() < MOST_FLAGS;
        if access != Access::Load
            && (is_flag || order.would_release(thread, consistency) || region.releases.contains_key(&address))
        {
            let releases = region.releases.entry(address).or_default();
            order.release(thread, address, access, consistency, releases);
            if is_flag {
                order.raise_flag(thread, releases);
            }
        }
    }

    fn region(&mut self, thread: u32, address: u64) -> (&mut Region, &mut Order) {
        match Space::of(address) {
            Space::Shared => (&mut running(&mut self.clusters, &self.order, thread).shared, &mut self.order),
            _ => (&mut self.global, &mut self.order),
        }
    }

    /// Checks and records an access by `agent`, which is the touching thread or one of its copies.
    pub fn record(&mut self, touch: &Touch, agent: u32, kind: Kind, stored: &[Byte]) {
        let Self { order, sites, global, clusters, races, .. } = self;
        let Consistency { ordering, scope, .. } = touch.consistency;
        let new = Record {
            agent: Actor { thread: agent, ..touch.actor },
            time: order.epoch(agent),
            scope: ordering.and(scope).map_or(Scope::Thread, |scope| scope.min(Scope::Device)),
            kind,
            bytes: 0,
            is_overwritten: false,
            lanes_or_value: lane_bit(agent),
        };
        let ClusterState { shared, crowded, .. } = running(clusters, order, touch.actor.thread);
        let is_shared = Space::of(touch.address) == Space::Shared;
        let crowd = |word| {
            if !is_shared {
                push_to_set(crowded, word);
            }
        };
        let region = if is_shared { shared } else { global };
        region.shadow.record(new, stored, &Judge { order, sites, touch }, crowd, |old, address, cause| {
            let sites = [old.agent.site.min(new.agent.site), old.agent.site.max(new.agent.site)];
            let issued =
                |it: Record| Record { agent: Actor { thread: order.issuer(it.agent.thread), ..it.agent }, ..it };
            races.entry(sites).or_insert_with(|| Race { accesses: [*old, new].map(issued), address, cause });
        });
    }

    /// The races in the order in which they were found.
    pub fn races(&self) -> impl Iterator<Item = &Race> {
        let is_guess =
            |read: &Record, other: &Record| self.guesses.contains(&read.agent.site) && other.scope > Scope::Thread;
        self.races.values().filter(move |Race { accesses: [a, b], .. }| !is_guess(a, b) && !is_guess(b, a))
    }
}

/// Adds to a list whose repetitions are removed only when it would have to grow.
fn push_to_set(words: &mut Vec<u64>, word: u64) {
    if words.len() == words.capacity() {
        words.sort_unstable();
        words.dedup();
        words.reserve(words.len());
    }
    words.push(word);
}

#[inline]
fn running<'a>(clusters: &'a mut [Option<Box<ClusterState>>], order: &Order, thread: u32) -> &'a mut ClusterState {
    clusters[(thread >> order.numbering.cluster_bits) as usize].as_mut().expect("only a running cluster has threads")
}
