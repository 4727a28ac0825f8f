//! Places the one thread in its grid, with special registers that agree with each other and with the launch bounds.

use super::input::{Input, Style, hash_of};
use crate::languages::ir::{Function, Metadata, Module, Value};
use rustc_hash::FxHashMap;

const AXES: [&str; 3] = ["x", "y", "z"];
const MOST_THREADS: u64 = 1024;
const LARGEST_CLUSTER: u64 = 16;

/// What a kernel promises about its launch, by axis. The optimiser relies on it.
#[derive(Clone, Copy, Default)]
pub struct LaunchBounds {
    most_threads: [Option<u64>; 3],
    threads: [Option<u64>; 3],
    cluster: [Option<u64>; 3],
    most_blocks: [Option<u64>; 3],
}

impl LaunchBounds {
    /// The launch bounds in `!nvvm.annotations`, by function.
    pub fn annotated(module: &Module) -> FxHashMap<&str, Self> {
        let mut all = FxHashMap::<&str, Self>::default();
        for row in module.metadata.rows("nvvm.annotations") {
            let [Metadata::Value(subject), pairs @ ..] = row else { continue };
            let Value::Global(name) = &subject.value else { continue };
            for pair in pairs.chunks(2) {
                if let [Metadata::String(key), Metadata::Value(number)] = pair
                    && let (kind, axis) = (AXES.iter().zip(0..))
                        .find_map(|(it, axis)| Some((key.strip_suffix(it)?, axis)))
                        .unwrap_or((key, 0))
                    && let Some(limits) = all.entry(name).or_default().of_kind(kind.trim_end_matches('_'))
                {
                    limits[axis] = number.unsigned().map(|number| number as u64);
                }
            }
        }
        all
    }

    /// Adds the bounds in the function's attributes, where newer LLVMs keep them.
    pub fn with_attributes(mut self, function: &Function) -> Self {
        for kind in ["maxntid", "reqntid", "cluster_dim", "maxclusterrank"] {
            if let Some((text, limits)) = function.attributes.text(&format!("nvvm.{kind}")).zip(self.of_kind(kind)) {
                limits.iter_mut().zip(text.split(',')).for_each(|(limit, number)| *limit = number.trim().parse().ok());
            }
        }
        self
    }

    /// The shape of the cluster that the kernel must be launched in, if that has several blocks.
    pub fn cluster_shape(self) -> Option<[u32; 3]> {
        let shape = self.cluster.map(|blocks| blocks.unwrap_or(1).clamp(1, u32::MAX.into()) as u32);
        (shape != [1; 3]).then_some(shape)
    }

    /// Whether the kernel may be launched in a cluster of two blocks, although it does not ask for one.
    pub fn allows_pair(self) -> bool {
        self.cluster[0].is_none_or(|blocks| blocks == 0) && self.most_blocks[0] != Some(1)
    }

    /// The shape of a block that keeps these bounds, with the wanted size if they allow it. Returns `None` if no GPU
    /// could launch the kernel, or if the launch would have one thread.
    pub fn block_shape(self, wanted: u64) -> Option<[u32; 3]> {
        let stated =
            |limits: [Option<u64>; 3]| limits.iter().any(Option::is_some).then(|| limits.map(|it| it.unwrap_or(1)));
        let mut left = wanted;
        let shape = stated(self.threads).unwrap_or_else(|| {
            stated(self.most_threads).unwrap_or([wanted; 3]).map(|most| {
                let size = most.clamp(1, left);
                left /= size;
                size
            })
        });
        let volume = |shape: [u64; 3]| shape.iter().fold(1, |size: u64, length| size.saturating_mul(*length));
        let (threads, blocks) = (volume(shape), self.cluster_shape().map_or(1, |it| volume(it.map(u64::from))));
        let is_possible = (1..=MOST_THREADS).contains(&threads) && blocks <= LARGEST_CLUSTER;
        (is_possible && threads * blocks > 1).then(|| shape.map(|length| length as u32))
    }

    fn of_kind(&mut self, kind: &str) -> Option<&mut [Option<u64>; 3]> {
        match kind {
            "maxntid" => Some(&mut self.most_threads),
            "reqntid" => Some(&mut self.threads),
            "cluster_dim" => Some(&mut self.cluster),
            "maxclusterrank" | "cluster_max_blocks" => Some(&mut self.most_blocks),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Geometry<'a> {
    pub input: &'a Input,
    pub bounds: LaunchBounds,
}

impl Geometry<'_> {
    pub fn register(self, name: &str) -> u64 {
        let (family, axis) = name.split_once('.').unwrap_or((name, "x"));
        let Some(axis) = AXES.iter().position(|it| *it == axis) else { return u64::from(family.starts_with('n')) };
        let on = |family: &str, axis: usize| self.register(&format!("{family}.{}", AXES[axis]));
        let rank = |index, size| (0..3).rev().fold(0, |rank, axis| rank * on(size, axis) + on(index, axis));
        let lane = || 1u64 << self.register("laneid");
        let cluster = self.bounds.cluster[axis].unwrap_or(1).max(1);
        match family {
            "ntid" => self.block_size(axis),
            "tid" => self.index_below(name, self.block_size(axis)),
            "nctaid" => cluster * self.size(name, axis, 65535 / cluster),
            "ctaid" => self.index_below(name, on("nctaid", axis)),
            "laneid" => rank("tid", "ntid") % 32,
            "warpid" => rank("tid", "ntid") / 32,
            "lanemask_eq" => lane(),
            "lanemask_lt" => lane() - 1,
            "lanemask_le" => 2 * lane() - 1,
            "lanemask_ge" => (1 << 32) - lane(),
            "lanemask_gt" => (1 << 32) - 2 * lane(),
            "cluster_nctaid" => cluster,
            "cluster_ctaid" => on("ctaid", axis) % cluster,
            "nclusterid" => on("nctaid", axis) / cluster,
            "clusterid" => on("ctaid", axis) / cluster,
            "cluster_nctarank" => (0..3).map(|axis| on("cluster_nctaid", axis)).product(),
            "cluster_ctarank" => rank("cluster_ctaid", "cluster_nctaid"),
            "is_explicit_cluster" => self.bounds.cluster[0].is_some().into(),
            "nwarpid" => 64,
            "nsmid" => 128,
            _ => self.index_below(name, 128),
        }
    }

    fn block_size(self, axis: usize) -> u64 {
        let LaunchBounds { most_threads, threads, .. } = self.bounds;
        if threads.iter().any(Option::is_some) {
            return threads[axis].unwrap_or(1).max(1);
        }
        let most =
            if most_threads.iter().any(Option::is_some) { most_threads[axis].unwrap_or(1) } else { MOST_THREADS };
        let left = MOST_THREADS / (0..axis).map(|earlier| self.block_size(earlier)).product::<u64>();
        self.size(["ntid.x", "ntid.y", "ntid.z"][axis], axis, most.min(left).min(if axis == 2 { 64 } else { most }))
    }

    fn size(self, name: &str, axis: usize, most: u64) -> u64 {
        let (mut rng, style) = self.input.source(hash_of(name));
        let size = match style {
            Style::Zeros => 1,
            Style::Small if axis > 0 => rng.u64(1..3),
            Style::Small => 1 << rng.u32(1..7),
            Style::Random => rng.u64(1..=most.max(1)),
            _ => 1 << rng.u32(..11),
        };
        // The size must exceed an index that the input has pinned. The index register has the size's name without the
        // leading `n`.
        let index = self.input.pinned(hash_of(&name[1..])).unwrap_or(0).min(most);
        let size = self.input.pinned(hash_of(name)).unwrap_or(size);
        (if index < size { size } else { (index + 1).next_power_of_two() }).clamp(1, most.max(1))
    }

    /// Draws an index, favouring low ones: code singles out the first threads and blocks, and a bounds check passes
    /// most often there.
    fn index_below(self, name: &str, size: u64) -> u64 {
        if let Some(index) = self.input.pinned(hash_of(name)) {
            return index.min(size - 1);
        }
        let (mut rng, style) = self.input.source(hash_of(name));
        match (style, rng.u8(..4)) {
            (Style::Zeros, _) | (_, 0) => 0,
            (Style::Small, _) if name.starts_with("ctaid") => 0,
            (Style::Small, _) | (_, 1) => rng.u64(..size.min(4)),
            (Style::Edges, 2) => size - 1,
            _ => rng.u64(..size),
        }
    }
}
