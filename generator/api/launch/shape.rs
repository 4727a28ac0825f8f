//! Checks a launch's shape against the limits of GPUs, and against what the kernel requires.

use super::Launch;
use crate::base::error::{Error, Result};
use crate::execution::machine::Interface;
use crate::languages::{Geometry, Sm};
use itertools::Itertools;

const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const MOST_THREADS: u128 = 1024;
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MOST_BLOCKS_IN_CLUSTER: u128 = 16;

pub fn volume(sizes: [u32; 3]) -> u128 {
    sizes.into_iter().map(u128::from).product()
}

fn shown(sizes: [u32; 3]) -> String {
    sizes[..=sizes.iter().rposition(|size| *size != 1).unwrap_or(0)].iter().join(",")
}

fn require(holds: bool, complaint: String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(complaint)) }
}

/// The shape that is given or required. It is an error if there are both and they differ.
fn agreed(noun: &str, given: Option<[u32; 3]>, required: Option<[u32; 3]>) -> Result<Option<[u32; 3]>> {
    if let Some((given, required)) = given.zip(required) {
        require(
            given == required,
            format!("the kernel requires a {noun} of {}, not {}", shown(required), shown(given)),
        )?;
    }
    Ok(given.or(required))
}

fn require_within(noun: &str, sizes: [u32; 3], largest: [u32; 3]) -> Result<()> {
    let is_within = sizes.iter().zip(largest).all(|(size, largest)| (1..=largest).contains(size));
    require(is_within, format!("no GPU takes a {noun} of {}; the sizes go from 1 to {}", shown(sizes), shown(largest)))
}

pub fn geometry(launch: &Launch, kernel: &Interface, target: Sm) -> Result<Geometry> {
    let threads = agreed("block", launch.block, kernel.block)?;
    let threads = threads.ok_or_else(|| Error::new("the launch needs the size of a block, such as `--block 128`"))?;
    require_within("block", threads, LARGEST_BLOCK)?;
    require_within("grid", launch.grid, LARGEST_GRID)?;
    let most = kernel.largest_block.map_or(MOST_THREADS, volume).min(MOST_THREADS);
    let count = volume(threads);
    require(count <= most, format!("the kernel takes at most {most} threads in a block, not {count}"))?;
    let (blocks, dynamic_shared) = (launch.grid, launch.dynamic_shared);
    let complaint = format!(
        "no GPU has {dynamic_shared} bytes of shared memory for a block; the most is {}",
        Geometry::MOST_SHARED
    );
    require(dynamic_shared <= Geometry::MOST_SHARED, complaint)?;

    let cluster = agreed("cluster", launch.cluster, kernel.cluster)?;
    let complaint = "the kernel needs the size of a cluster, such as `--cluster 2`";
    require(cluster.is_some() || !kernel.needs_cluster, complaint.into())?;
    if let Some(sizes) = cluster {
        require(target.number >= 90, format!("clusters need sm_90 or later, and the code is for {target}"))?;
        let complaint = format!("a cluster has 1 to {MOST_BLOCKS_IN_CLUSTER} blocks, not {}", volume(sizes));
        require((1..=MOST_BLOCKS_IN_CLUSTER).contains(&volume(sizes)), complaint)?;
        let complaint = format!("a grid of {} is no multiple of a cluster of {}", shown(blocks), shown(sizes));
        require(blocks.iter().zip(sizes).all(|(blocks, size)| blocks.is_multiple_of(size)), complaint)?;
    }
    Ok(Geometry { threads, blocks, cluster, dynamic_shared })
}
