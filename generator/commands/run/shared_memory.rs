//! Places a test's shared lists, and says whether a target or a GPU has enough shared memory for the test.

use super::bundle::TestCase;
use super::launch::{Callee, LIST_START};
use crate::languages::{Sm, Space};

/// The most shared memory that a kernel may declare. A launch can ask for more only as dynamic shared memory.
const MOST_STATIC_BYTES: usize = 48 << 10;

/// Where the lists of one kernel are in shared memory.
pub struct Placement {
    /// For each parameter, the offset of its copy in dynamic shared memory, if it is there.
    pub offsets: Vec<Option<usize>>,
    /// The bytes of dynamic shared memory that the launch asks for.
    pub dynamic_bytes: usize,
}

impl Placement {
    /// Each list is a variable of its own, so that a sanitizer sees an access that leaves it. If the test needs more
    /// than a kernel may declare, the lists follow the test's own dynamic shared memory instead.
    pub fn new(callee: Callee, strides: &[usize]) -> Self {
        let own = callee.test.geometry.dynamic_shared as usize;
        let (mut offsets, mut end) = (Vec::new(), own);
        for (param, stride) in callee.params.iter().zip(strides) {
            let is_shared = callee.actual_space(param) == Some(Space::Shared);
            let offset = is_shared.then(|| end.next_multiple_of(LIST_START));
            end = offset.map_or(end, |offset| offset + stride);
            offsets.push(offset);
        }
        if end <= MOST_STATIC_BYTES {
            return Self { offsets: vec![None; strides.len()], dynamic_bytes: own };
        }
        Self { offsets, dynamic_bytes: end }
    }
}

/// The most shared memory that a block can have on the target's own GPUs, by the CUDA Programming Guide.
pub fn most_on(target: Sm) -> usize {
    let kilobytes = match target.number {
        ..70 => 48,
        70..75 => 96,
        75..80 => 64,
        80 | 87 => 163,
        90..120 => 227,
        _ => 99,
    };
    kilobytes << 10
}

/// Says that `owner`, which gives a block at most `limit` bytes, has too little for a test that `needs` this many.
pub fn shortage(needs: usize, owner: impl std::fmt::Display, limit: usize) -> Option<String> {
    (needs > limit).then(|| format!("the test needs {needs} bytes of shared memory, and {owner} gives a block {limit}"))
}

impl TestCase {
    /// The dynamic shared memory of the largest launch. That is all of its shared memory if it has more than 48 KB.
    pub fn dynamic_shared(&self) -> usize {
        self.launches.iter().map(|launch| launch.geometry.dynamic_shared as usize).max().unwrap_or(0)
    }

    /// Says why the target's own GPUs cannot run the test, if they have too little shared memory.
    pub fn shortage_on(&self, target: Sm) -> Option<String> {
        shortage(self.dynamic_shared(), target, most_on(target))
    }
}
