//! Numbers the threads of a launch so that each warp, block and cluster is a prefix of its threads' numbers.

use super::{WARP_SIZE, place, volume};
use crate::languages::Geometry;
use crate::languages::consistency::Scope;
use itertools::Itertools;

pub const WARP_BITS: u32 = WARP_SIZE.ilog2();
/// The most threads in a launch. Their numbers then fit 31 bits, however much of each warp and block is unused.
pub const MOST_THREADS: u64 = 1 << 24;

#[derive(Clone, Copy)]
pub struct Numbering {
    geometry: Geometry,
    /// The number of low bits that tell the threads of a block apart.
    pub block_bits: u32,
    pub cluster_bits: u32,
}

fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Numbering {
    pub fn new(geometry: &Geometry) -> Self {
        let block_bits = bits_for(volume(geometry.threads)).max(WARP_BITS);
        Self {
            geometry: *geometry,
            block_bits,
            cluster_bits: block_bits + bits_for(geometry.cluster.map_or(1, volume)),
        }
    }

    /// The number of clusters along each axis.
    pub fn clusters(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.geometry.blocks[axis] / self.geometry.cluster.unwrap_or([1; 3])[axis])
    }

    pub fn number(&self, cluster: usize, rank: usize, thread: usize) -> u32 {
        (cluster << self.cluster_bits | rank << self.block_bits | thread) as u32
    }

    /// The coordinates of a thread's block in the grid, and those of the thread in its block.
    pub fn coordinates(&self, number: u32) -> ([u32; 3], [u32; 3]) {
        let (number, shape) = (number as usize, self.geometry.cluster.unwrap_or([1; 3]));
        let cluster = place(number >> self.cluster_bits, self.clusters());
        let rank = place((number % (1 << self.cluster_bits)) >> self.block_bits, shape);
        let block = [0, 1, 2].map(|axis| cluster[axis] * shape[axis] + rank[axis]);
        (block, place(number % (1 << self.block_bits), self.geometry.threads))
    }

    /// Identifies the block, cluster or device that holds the thread, according to `scope`. Two threads get the same
    /// number if that scope includes both.
    #[inline]
    pub fn domain(&self, thread: u32, scope: Scope) -> u32 {
        match scope {
            Scope::Thread => thread,
            Scope::Block => thread >> self.block_bits,
            Scope::Cluster => thread >> self.cluster_bits,
            Scope::Device | Scope::System => 0,
        }
    }

    /// The levels of a clock's trie. Above the clusters, each has as many branches as a warp.
    pub fn levels(&self) -> Vec<u32> {
        let grid_bits = self.cluster_bits + bits_for(volume(self.clusters()));
        let above = (self.cluster_bits..grid_bits).step_by(WARP_BITS as usize);
        let mut levels =
            [0, WARP_BITS, self.block_bits, self.cluster_bits].into_iter().chain(above).dedup().collect_vec();
        levels.reverse();
        levels
    }
}
