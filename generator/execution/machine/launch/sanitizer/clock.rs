//! Vector clocks that follow the hierarchy of a grid, so that one entry can stand for a warp, a block or a cluster.
//!
//! A clock is a persistent trie over thread numbers. Threads that have met share their nodes, so a join costs only as
//! much as the two clocks differ.

use itertools::{EitherOrBoth, Itertools};
use smallvec::SmallVec;
use std::rc::Rc;

/// A launch has one logical time, which starts at 1 and advances whenever a thread publishes its accesses.
pub type Time = u32;

type Children = SmallVec<[(u32, Rc<Node>); 1]>;

struct Node {
    /// For every thread below this node, the accesses up to this time are in the clock's past.
    floor: Time,
    /// The latest time in this node or below it.
    latest: Time,
    /// The children that have a later time than `floor`, sorted by their prefixes.
    children: Children,
}

/// For each thread, the time up to which its accesses happen before some point of the execution.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

/// For each level of the trie from the root down, the number of low bits that its prefixes leave out. The last is 0.
pub type Levels = [u32];

impl Clock {
    /// A clock whose past holds the accesses up to `time` of each thread whose number differs from `thread` only in the
    /// lowest `bits`.
    pub fn of(levels: &Levels, thread: u32, bits: u32, time: Time) -> Self {
        let leaf = Rc::new(Node { floor: time, latest: time, children: SmallVec::new() });
        let above = |child, shift: &u32| {
            Rc::new(Node { floor: 0, latest: time, children: SmallVec::from_buf([(thread >> shift, child)]) })
        };
        Self(Some(levels.iter().rev().filter(|shift| **shift >= bits).fold(leaf, above)))
    }

    #[inline]
    pub fn knows(&self, levels: &Levels, thread: u32, time: Time) -> bool {
        let Some(mut node) = self.0.as_deref() else { return false };
        for shift in levels {
            if node.floor >= time || node.latest < time {
                break;
            }
            match node.children.binary_search_by_key(&(thread >> shift), |(prefix, _)| *prefix) {
                Ok(index) => node = &node.children[index].1,
                Err(_) => return false,
            }
        }
        node.floor >= time
    }

    pub fn join(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (Some(own), Some(other)) if Rc::ptr_eq(own, other) => {}
            (Some(own), Some(other)) => *own = joined(own, other),
            (None, other) => self.0.clone_from(other),
        }
    }

    pub fn is_shared_with(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

/// Joins two nodes. If one already includes the other, it is returned and nothing is allocated.
fn joined(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) || b.latest <= a.floor {
        return a.clone();
    }
    if a.latest <= b.floor {
        return b.clone();
    }
    let floor = a.floor.max(b.floor);
    let pairs = a.children.iter().merge_join_by(b.children.iter(), |(a, _), (b, _)| a.cmp(b));
    let children = pairs.map(|pair| match pair {
        EitherOrBoth::Both((prefix, a), (_, b)) => (*prefix, joined(a, b)),
        EitherOrBoth::Left(child) | EitherOrBoth::Right(child) => child.clone(),
    });
    let children: Children = children.filter(|(_, child)| child.latest > floor).collect();
    let is_unchanged = |node: &&Rc<Node>| {
        node.floor == floor
            && node.children.len() == children.len()
            && node.children.iter().zip(&children).all(|(old, new)| old.0 == new.0 && Rc::ptr_eq(&old.1, &new.1))
    };
    let unchanged = [b, a].into_iter().find(is_unchanged).cloned();
    unchanged.unwrap_or_else(|| Rc::new(Node { floor, latest: a.latest.max(b.latest), children }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_knows_what_a_plain_vector_does() {
        const LEVELS: [u32; 3] = [4, 2, 0];
        let mut rng = fastrand::Rng::with_seed(0);
        let mut clocks = vec![(Clock::default(), [0; 64]); 8];
        for time in 1..400 {
            let (thread, bits) = (rng.u32(..64), LEVELS[rng.usize(..3)]);
            let group = std::array::from_fn(|other| if other as u32 >> bits == thread >> bits { time } else { 0 });
            let fresh = (Clock::of(&LEVELS, thread, bits, time), group);
            let other = if rng.bool() { fresh } else { clocks[rng.usize(..8)].clone() };
            let (clock, vector) = &mut clocks[rng.usize(..8)];
            clock.join(&other.0);
            for (thread, (known, other)) in (0..).zip(vector.iter_mut().zip(other.1)) {
                *known = other.max(*known);
                assert!(*known == 0 || clock.knows(&LEVELS, thread, *known));
                assert!(!clock.knows(&LEVELS, thread, *known + 1));
            }
        }
    }
}
