//! Special registers in a launch.

use super::cluster::Cluster;
use super::{Grid, WARP_SIZE, place, volume};
use crate::execution::machine::value::Word;

const MULTIPROCESSORS: u64 = 128;
const WARPS_ON_MULTIPROCESSOR: u64 = 64;

impl Cluster<'_> {
    pub fn special_register(&self, name: &str, index: usize, grid: &Grid) -> Option<Word> {
        let (geometry, thread, rank) = (grid.geometry, index % self.block_size, index / self.block_size);
        let shape = geometry.cluster.unwrap_or([1; 3]);
        if let Some((name, axis)) = name.split_once('.') {
            let axis = ["x", "y", "z"].iter().position(|it| *it == axis)?;
            return Some(Word::exact(u64::from(match name {
                "tid" => place(thread, geometry.threads)[axis],
                "ntid" => geometry.threads[axis],
                "ctaid" => self.place[axis] * shape[axis] + place(rank, shape)[axis],
                "nctaid" => geometry.blocks[axis],
                "clusterid" => self.place[axis],
                "nclusterid" => geometry.blocks[axis] / shape[axis],
                "cluster_ctaid" => place(rank, shape)[axis],
                "cluster_nctaid" => shape[axis],
                _ => return None,
            })));
        }
        let lane = 1u32 << (thread % WARP_SIZE);
        // These registers differ from one GPU or run to the next.
        let possible = |bits| Some(Word { bits, undefined: 0, uncertain: u64::MAX });
        Some(Word::exact(match name {
            "laneid" => lane.ilog2().into(),
            "lanemask_eq" => lane.into(),
            "lanemask_lt" => (lane - 1).into(),
            "lanemask_le" => (lane | (lane - 1)).into(),
            "lanemask_gt" => (!(lane | (lane - 1))).into(),
            "lanemask_ge" => (!(lane - 1)).into(),
            "cluster_ctarank" => rank as u64,
            "cluster_nctarank" => volume(shape),
            "is_explicit_cluster" => geometry.cluster.is_some().into(),
            "dynamic_smem_size" => geometry.dynamic_shared.into(),
            "envreg1" => grid.services.grid_workspace? >> 32,
            "envreg2" => grid.services.grid_workspace? & u64::from(u32::MAX),
            "total_smem_size" => return possible(geometry.dynamic_shared.into()),
            "warpid" => return possible((thread / WARP_SIZE) as u64),
            "nwarpid" => return possible(WARPS_ON_MULTIPROCESSOR),
            "smid" => return possible(rank as u64),
            "nsmid" => return possible(MULTIPROCESSORS),
            "gridid" => return possible(1),
            "clock" | "clock64" | "globaltimer" | "globaltimer_lo" => return possible(grid.time),
            "clock_hi" | "globaltimer_hi" => return possible(grid.time >> 32),
            _ => return None,
        }))
    }
}
