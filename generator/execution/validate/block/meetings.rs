//! Compares which lanes of each warp execute an operation together.

use crate::execution::machine::Meeting;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

pub enum Comparison<'m> {
    Alike,
    /// Lanes that meet at one operation in the IR are at several instructions in this meeting of the PTX.
    Split(&'m Meeting),
    /// This meeting of the PTX joins lanes that are at different operations in the IR.
    Merged(&'m Meeting),
    /// Other lanes happened to be converged on the two sides. Either may be right, and all that follows may differ.
    Undecided,
}

pub fn compare<'m>(ir: &[Meeting], ptx: &'m [Meeting]) -> Comparison<'m> {
    match compare_converged(ir, ptx) {
        Comparison::Alike => find_split(ir, ptx).map_or(Comparison::Alike, Comparison::Split),
        other => other,
    }
}

/// The meetings are not matched one by one, since the PTX may drop those whose results are unused.
fn find_split<'m>(ir: &[Meeting], ptx: &'m [Meeting]) -> Option<&'m Meeting> {
    fn kind(meeting: &Meeting) -> (&str, usize, u32) {
        (&meeting.name, meeting.warp, meeting.mask())
    }
    let is_split = |meeting: &&Meeting| meeting.is_split();
    let all = FxHashSet::from_iter(ir.iter().map(kind));
    let split = FxHashSet::from_iter(ir.iter().filter(is_split).map(kind));
    ptx.iter().filter(is_split).find(|meeting| all.contains(&kind(meeting)) && !split.contains(&kind(meeting)))
}

/// For each lane of each warp, the operations with no mask that it executed: the place, and the lanes that took part.
fn converged_by_lane(meetings: &[Meeting]) -> FxHashMap<(usize, usize), VecDeque<(u64, u32)>> {
    let mut by_lane = FxHashMap::<_, VecDeque<_>>::default();
    for meeting in meetings.iter().filter(|meeting| meeting.is_of_converged) {
        let mask = meeting.mask();
        for (lane, place) in &meeting.lanes {
            by_lane.entry((meeting.warp, *lane)).or_default().push_back((*place, mask));
        }
    }
    by_lane
}

/// Compares the operations that take whichever lanes are converged, such as `activemask`.
fn compare_converged<'m>(ir: &[Meeting], ptx: &'m [Meeting]) -> Comparison<'m> {
    let (mut expected, actual) = (converged_by_lane(ir), converged_by_lane(ptx));
    let has_same_counts = expected.len() == actual.len()
        && expected.iter().all(|(lane, all)| actual.get(lane).is_some_and(|other| other.len() == all.len()));
    if !has_same_counts {
        return Comparison::Undecided;
    }
    for meeting in ptx.iter().filter(|meeting| meeting.is_of_converged) {
        let next = |(lane, _): &(usize, u64)| expected.get_mut(&(meeting.warp, *lane))?.pop_front();
        let in_ir = meeting.lanes.iter().filter_map(next).collect_vec();
        if !in_ir.iter().map(|(place, _)| place).all_equal() {
            return Comparison::Merged(meeting);
        } else if in_ir.iter().any(|(_, mask)| *mask != meeting.mask()) {
            return Comparison::Undecided;
        }
    }
    Comparison::Alike
}
