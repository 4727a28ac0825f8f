//! Judges whether the PTX's accesses and fences are as strong and as wide as the IR's, by the PTX atomics ABI.
//!
//! An access may get its ordering from fences: one before it releases, and one after it acquires. A sequentially
//! consistent access always needs a `fence.sc` or a `membar` before it.

use crate::execution::machine::{Access, Space};
use crate::languages::Sm;
use crate::languages::consistency::{Consistency, Ordering, Proxy, Scope};
use smallvec::SmallVec;

/// A volatile or atomic access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StrongAccess {
    pub kind: Access,
    pub address: u64,
    pub size: u32,
    pub consistency: Consistency,
}

/// How well an access of the PTX matches the one that the IR asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    /// The access touches other bytes, or is of another kind.
    Unrelated,
    TooWeak,
    /// The access matches if an acquiring fence follows it.
    NeedsFence,
    Enough,
}

/// The fences that the PTX has executed since it last repeated an access or an instruction of the IR.
pub struct Fences {
    sm: Option<Sm>,
    executed: SmallVec<[Consistency; 2]>,
}

fn is_sequential(consistency: Consistency) -> bool {
    consistency.ordering == Some(Ordering::SeqCst)
}

impl StrongAccess {
    pub fn new(kind: Access, address: u64, size: usize, consistency: Consistency) -> Self {
        Self { kind, address, size: size as u32, consistency }
    }

    fn acquires(&self) -> bool {
        self.kind != Access::Store && self.consistency.acquires()
    }

    fn releases(&self) -> bool {
        self.kind != Access::Load && self.consistency.releases()
    }

    fn may_be_done_by(&self, other: &Self) -> bool {
        // Only an update reads the latest value and continues a release sequence, even if it stores nothing new or its
        // result is unused.
        let is_alike = other.kind == self.kind || other.kind == Access::Update;
        let end = |access: &Self| access.address + u64::from(access.size);
        is_alike && other.address < end(self) && self.address < end(other)
    }
}

impl Fences {
    pub fn new(sm: Option<Sm>) -> Self {
        Self { sm, executed: SmallVec::new() }
    }

    pub fn add(&mut self, fence: Consistency) {
        if !self.executed.contains(&fence) {
            self.executed.push(fence);
        }
    }

    pub fn clear(&mut self) {
        self.executed.clear();
    }

    fn is_before(&self, number: u16) -> bool {
        self.sm.is_some_and(|sm| sm.number < number)
    }

    /// The scope that the PTX needs for `wanted`. On a GPU without clusters, each block is a cluster of its own.
    fn scope_for(&self, wanted: Consistency) -> Option<Scope> {
        if wanted.scope == Some(Scope::Cluster) && self.is_before(90) { Some(Scope::Block) } else { wanted.scope }
    }

    fn is_wide_enough(&self, fence: Consistency, wanted: Consistency) -> bool {
        fence.proxy == wanted.proxy && fence.scope >= self.scope_for(wanted)
    }

    fn has(&self, wanted: Consistency, is_enough: fn(Consistency) -> bool) -> bool {
        self.executed.iter().any(|fence| self.is_wide_enough(*fence, wanted) && is_enough(*fence))
    }

    /// Whether these fences together give all that a fence of the IR asks for.
    pub fn cover(&self, wanted: Consistency) -> bool {
        let properties: [fn(Consistency) -> bool; 4] =
            [|_| true, is_sequential, Consistency::acquires, Consistency::releases];
        properties.into_iter().all(|property| !property(wanted) || self.has(wanted, property))
    }

    /// Whether a fence gives the access before it the acquire semantics that `wanted` asks for.
    pub fn completes(&self, fence: Consistency, wanted: &StrongAccess) -> bool {
        fence.acquires() && self.is_wide_enough(fence, wanted.consistency)
    }

    /// Judges an access of the PTX that follows these fences.
    pub fn judge(&self, wanted: &StrongAccess, given: &StrongAccess) -> Match {
        if !wanted.may_be_done_by(given) {
            return Match::Unrelated;
        }
        // Nothing outside the device can see shared memory, and before sm_60 nothing outside it sees an atomic.
        let orders = wanted.acquires() || wanted.releases();
        let stays_on_device = (Space::of(wanted.address) == Space::Shared && !orders) || self.is_before(60);
        let (asked, widest) = (wanted.consistency, if stays_on_device { Scope::Device } else { Scope::System });
        let is_ordered_before = (!is_sequential(asked) || self.has(asked, is_sequential))
            && (!wanted.releases() || given.releases() || self.has(asked, Consistency::releases));
        if !is_ordered_before || given.consistency.scope < self.scope_for(asked).min(Some(widest)) {
            Match::TooWeak
        } else if wanted.acquires() && !given.acquires() {
            Match::NeedsFence
        } else {
            Match::Enough
        }
    }
}

/// Words such as ", acq_rel at the scope sys", which follow the name of an access or a fence.
pub fn qualifiers(Consistency { ordering, scope, proxy }: Consistency) -> String {
    let name = |ordering| if ordering == Ordering::Monotonic { "relaxed".to_owned() } else { format!("{ordering}") };
    match ordering.zip(scope) {
        _ if proxy != Proxy::Generic => " between proxies".to_owned(),
        Some((ordering, scope)) => format!(", {} at the scope {}", name(ordering), scope.ptx()),
        None => String::new(),
    }
}
