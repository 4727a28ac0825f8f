//! The shape of a kernel launch.

use serde::{Deserialize, Serialize};

/// The shape of a launch. Each array holds the sizes along x, y and z.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Geometry {
    /// The number of threads in a block.
    pub threads: [u32; 3],
    /// The number of blocks in the grid.
    pub blocks: [u32; 3],
    /// The number of blocks in a cluster.
    pub cluster: Option<[u32; 3]>,
    /// The bytes of dynamic shared memory that each block gets.
    pub dynamic_shared: u32,
}

impl Geometry {
    /// The most shared memory that any GPU gives a block, in bytes.
    #[cfg(feature = "cli")]
    pub(crate) const MOST_SHARED: u32 = 227 << 10;

    /// The total number of threads in a block.
    pub fn block_size(&self) -> usize {
        self.threads.iter().product::<u32>() as usize
    }

    /// The total number of blocks in the grid.
    pub fn block_count(&self) -> usize {
        self.blocks.iter().product::<u32>() as usize
    }
}
