//! Happens-before, which the PTX memory model calls causality order.
//!
//! The order of `fence.sc` operations is left out, since it differs from one schedule to the next.

use super::clock::{Clock, Time};
use crate::execution::machine::environment::Access;
use crate::execution::machine::launch::numbering::{Numbering, WARP_BITS};
use crate::languages::consistency::{Consistency, Proxy, Scope};
use rustc_hash::FxHashMap;

/// The scopes that differ within one device, narrowest first.
const SCOPES: [Scope; 3] = [Scope::Block, Scope::Cluster, Scope::Device];
/// Asynchronous copies are numbered from here, above all threads.
const FIRST_COPY: u32 = 1 << 31;

/// The accesses that happen before some point of the execution.
#[derive(Clone, Default)]
pub struct Past {
    all: Clock,
    /// The accesses that a `fence.proxy.async` has followed, which are the only ones that a bulk copy is sure to see.
    proxied: Clock,
}

impl Past {
    pub fn join(&mut self, other: &Self) {
        self.all.join(&other.all);
        self.proxied.join(&other.proxied);
    }

    fn is_shared_with(&self, other: &Self) -> bool {
        self.all.is_shared_with(&other.all) && self.proxied.is_shared_with(&other.proxied)
    }
}

#[derive(Clone, Default)]
struct History {
    past: Past,
    /// For each scope, the past of the last release fence that was as wide. A later strong write releases it.
    fenced: [Past; SCOPES.len()],
    /// For each scope, what strong reads have observed. A later acquire fence that is as wide acquires it.
    observed: [Past; SCOPES.len()],
}

/// What a strong read of one address synchronises with.
#[derive(Default)]
pub struct Releases {
    /// What has been released to each domain of each scope.
    to: FxHashMap<(Scope, u32), Past>,
    last_writer: u32,
}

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
    histories: Vec<Vec<History>>,
    copies: Vec<CopyAgent>,
}

/// The scopes that are at most as wide as this one, with their indices.
fn within(scope: Option<Scope>) -> impl Iterator<Item = (usize, Scope)> {
    SCOPES.into_iter().enumerate().filter(move |(_, narrower)| Some(*narrower) <= scope)
}

impl Order {
    pub fn new(numbering: Numbering) -> Self {
        Self { numbering, levels: numbering.levels(), now: 1, histories: Vec::new(), copies: Vec::new() }
    }

    /// Clusters must start in the order of their numbers.
    pub fn start_cluster(&mut self) {
        self.histories.push(vec![History::default(); 1 << self.numbering.cluster_bits]);
    }

    pub fn end_cluster(&mut self, cluster: usize) {
        self.histories[cluster] = Vec::new();
    }

    #[inline]
    fn history(&self, thread: u32) -> &History {
        let bits = self.numbering.cluster_bits;
        &self.histories[(thread >> bits) as usize][(thread % (1 << bits)) as usize]
    }

    fn history_mut(&mut self, thread: u32) -> &mut History {
        let bits = self.numbering.cluster_bits;
        &mut self.histories[(thread >> bits) as usize][(thread % (1 << bits)) as usize]
    }

    /// Whether what a thread or a copy did at `time` happens before what `thread` does next.
    #[inline]
    pub fn precedes(&self, agent: u32, time: Time, thread: u32) -> bool {
        let knows = |agent, time| agent == thread || self.history(thread).past.all.knows(&self.levels, agent, time);
        knows(agent, time) || self.copy(agent).is_some_and(|it| it.awaited.is_some_and(|time| knows(it.issuer, time)))
    }

    /// Whether a proxy fence lies between what `writer` did at `time` and what `thread` does next.
    pub fn is_proxied(&self, writer: u32, time: Time, thread: u32) -> bool {
        self.history(thread).past.proxied.knows(&self.levels, writer, time)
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
        past.all.join(&self.until_now(thread, 0));
        past
    }

    /// What a thread releases by arriving at an mbarrier or at its cluster's barrier.
    pub fn arrive(&mut self, thread: u32, arrival: Consistency) -> Past {
        if arrival.releases() { self.publish(thread) } else { self.history(thread).fenced[0].clone() }
    }

    /// Applies a wait that has seen those arrivals complete.
    pub fn depart(&mut self, thread: u32, wait: Consistency, arrivals: &Past) {
        let History { past, observed, .. } = self.history_mut(thread);
        if wait.acquires() { past } else { &mut observed[0] }.join(arrivals);
    }

    /// Publishes for the lanes of one warp at once. If they are all that is left of the warp, one entry stands for them.
    pub fn publish_lanes(&mut self, lanes: &[u32], is_whole_warp: bool) -> Past {
        let mut past = Past::default();
        for (index, lane) in lanes.iter().enumerate() {
            let own = &self.history(*lane).past;
            if index == 0 || !own.is_shared_with(&self.history(lanes[index - 1]).past) {
                past.join(own);
            }
            if !is_whole_warp {
                past.all.join(&self.until_now(*lane, 0));
            }
        }
        if is_whole_warp {
            past.all.join(&self.until_now(lanes[0], WARP_BITS));
        }
        past
    }

    /// Adds all that the thread's block has done, for a barrier at which the whole block waits.
    pub fn publish_block(&mut self, thread: u32, past: &mut Past) {
        past.all.join(&self.until_now(thread, self.numbering.block_bits));
    }

    /// Lets each thread acquire a past. Threads that shared their past before share the new one too.
    pub fn acquire_all(&mut self, threads: impl Iterator<Item = u32>, past: &Past) {
        let (mut before, mut after) = (Past::default(), past.clone());
        for thread in threads {
            let own = &mut self.history_mut(thread).past;
            if !own.is_shared_with(&before) {
                (before, after) = (own.clone(), own.clone());
                after.join(past);
            }
            *own = after.clone();
        }
    }

    pub fn fence(&mut self, thread: u32, fence: Consistency) {
        if fence.proxy == Proxy::Async {
            let past = self.publish(thread);
            self.history_mut(thread).past.proxied.join(&past.all);
        }
        if fence.proxy != Proxy::Generic {
            return;
        }
        if fence.acquires() {
            let History { past, observed, .. } = self.history_mut(thread);
            within(fence.scope).for_each(|(index, _)| past.join(&std::mem::take(&mut observed[index])));
        }
        if fence.releases() {
            let past = self.publish(thread);
            within(fence.scope).for_each(|(index, _)| self.history_mut(thread).fenced[index] = past.clone());
        }
    }

    /// Applies a strong read, which may be the first half of an acquire pattern.
    pub fn observe(&mut self, thread: u32, read: Consistency, releases: &Releases) {
        for (index, scope) in within(read.scope) {
            if let Some(released) = releases.to.get(&(scope, self.numbering.domain(thread, scope))) {
                let History { past, observed, .. } = self.history_mut(thread);
                if read.acquires() { past } else { &mut observed[index] }.join(released);
            }
        }
    }

    /// Whether a strong write releases anything.
    pub fn would_release(&self, thread: u32, write: Consistency) -> bool {
        write.releases() || !self.history(thread).fenced[0].is_shared_with(&Past::default())
    }

    /// Applies a strong write, which may end a release pattern. Another thread's store hides the earlier releases, and
    /// an update passes them on.
    pub fn release(&mut self, thread: u32, access: Access, write: Consistency, releases: &mut Releases) {
        if access == Access::Store && releases.last_writer != thread {
            releases.to.clear();
        }
        releases.last_writer = thread;
        let own = write.releases().then(|| self.publish(thread));
        for (index, scope) in within(write.scope) {
            let past = own.as_ref().unwrap_or(&self.history(thread).fenced[index]);
            releases.to.entry((scope, self.numbering.domain(thread, scope))).or_default().join(past);
        }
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
        Past { all: self.until_now(agent, 0), proxied: Clock::default() }
    }
}
