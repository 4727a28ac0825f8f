//! Cuts the cells into parts of about equal cost, in the same way on every machine.
//!
//! Cells are laid out by toolchain, then shim, then target, and a shard is a contiguous range of them, so it
//! installs few toolchains. Costs are estimated from the shim files alone, since measured facts may differ between runners.

use crate::driving::hosts;
use crate::driving::measure::Grid;
use crate::languages::Sm;
use crate::shims::emit::kernels;
use crate::shims::spec::{Key, Shim, Situation, Toolchain};
use semver::Version;
use std::fmt;
use std::str::FromStr;

/// The fixed cost of a kernel, in the same unit as a body's cost: instructions.
const KERNEL_COST: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// The shard's number, counted from 1.
    pub index: u32,
    pub count: u32,
}

/// All the cells of these toolchains, shims and targets.
pub struct Block<'a> {
    pub toolchains: Vec<Toolchain>,
    pub shims: Vec<&'a Shim>,
    pub targets: Vec<Sm>,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u32>().ok();
        match typed.split_once('/').and_then(|(index, count)| Some((number(index)?, number(count)?))) {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 2/3".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Block<'_> {
    pub fn has_context(&self, toolchain: &str, sm: Sm) -> bool {
        self.targets.contains(&sm) && self.toolchains.iter().any(|known| known.name == toolchain)
    }

    /// A grid without contexts, which is enough to describe cells that were run in parts or elsewhere.
    pub fn grid(&self) -> Grid {
        Grid {
            toolchains: self.toolchains.clone(),
            targets: self.targets.clone(),
            contexts: Vec::new(),
            gaps: Vec::new(),
        }
    }
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// This shard's part of `whole`, as at most five blocks.
    pub fn blocks<'a>(self, whole: &Block<'a>) -> Vec<Block<'a>> {
        let row = |shim: &&Shim| whole.targets.iter().map(|sm| cell_cost(shim, *sm)).collect();
        let costs: Vec<Vec<u128>> = whole.shims.iter().map(row).collect();
        let weights: u128 = whole.toolchains.iter().map(host_weight).sum();
        let total = weights * costs.iter().flatten().sum::<u128>();

        let mut spent = 0;
        let mut blocks: Vec<Block> = Vec::new();
        for toolchain in &whole.toolchains {
            let mut rows = Vec::new();
            for (shim, costs) in whole.shims.iter().zip(&costs) {
                // A cell belongs to the shard in which its middle falls.
                let mut is_ours = |cost: u128| {
                    let cost = cost * host_weight(toolchain);
                    spent += cost;
                    (2 * spent - cost) * u128::from(self.count) / (2 * total) + 1 == u128::from(self.index)
                };
                let ours = whole.targets.iter().zip(costs).filter(|(_, cost)| is_ours(**cost));
                rows.push((*shim, ours.map(|(sm, _)| *sm).collect::<Vec<_>>()));
            }
            for alike in rows.chunk_by(|a, b| a.1 == b.1).filter(|alike| !alike[0].1.is_empty()) {
                let (shims, targets): (Vec<_>, _) = (alike.iter().map(|(shim, _)| *shim).collect(), alike[0].1.clone());
                let is_whole = |shims: &[&Shim], targets| shims.len() == whole.shims.len() && whole.targets == targets;
                match blocks.last_mut() {
                    Some(last) if is_whole(&shims, targets.clone()) && is_whole(&last.shims, last.targets.clone()) => {
                        last.toolchains.push(toolchain.clone());
                    }
                    _ => blocks.push(Block { toolchains: vec![toolchain.clone()], shims, targets }),
                }
            }
        }
        blocks
    }
}

fn host_weight(toolchain: &Toolchain) -> u128 {
    hosts::of(toolchain).cell_cost().into()
}

/// A target with tools newer than any guard asks for.
struct AnyToolchain(Sm);

impl Situation for AnyToolchain {
    fn version(&self, key: Key) -> Option<Version> {
        Some(Version::new(if key == Key::Sm { self.0.number.into() } else { u64::MAX }, 0, 0))
    }

    fn sm(&self) -> Sm {
        self.0
    }
}

fn cell_cost(shim: &Shim, sm: Sm) -> u128 {
    let situation = AnyToolchain(sm);
    if !shim.requires.holds(&situation) {
        return 1;
    }
    let costs = shim.variants.iter().filter_map(|variant| {
        let likely = variant.lowerings.iter().find(|lowering| lowering.when.holds(&situation))?;
        Some(kernels::plan(shim, variant).len() * (KERNEL_COST + likely.cases.first()?.body.line_count()))
    });
    1 + costs.sum::<usize>() as u128
}
