//! The instructions that involve other threads, and that a launch can execute.

use super::code::Update;
use super::modifiers::Modifiers;
use super::multiplication::{FragmentTransfer, Multiplication, WarpgroupOp};
use super::reduction::Reduction;
use super::tensor_map::{Field, MOST_AXES};
use super::types::Type;

#[derive(Clone, Copy, Debug)]
pub enum Cooperation {
    /// A hint that changes no result.
    Hint,
    Sleep,
    /// SASS's `BREAK`: the lane leaves the convergence barrier whose mask of lanes is in its operand's register.
    Break,
    /// A warp operation. Its last operand is a mask of lanes if it `has_mask`, and otherwise the converged lanes take
    /// part.
    Warp {
        op: WarpOp,
        has_mask: bool,
    },
    Matrix(MatrixOp),
    Warpgroup(WarpgroupOp),
    Barrier {
        op: BarrierOp,
        is_aligned: bool,
    },
    ClusterArrive,
    ClusterWait,
    /// `mapa`, which maps an address to another block's shared memory. Its shared addresses are not made generic.
    MapAddress,
    /// `getctarank`, which finds the block that owns a shared address.
    RankOf,
    Mbarrier(MbarrierOp),
    Copy(CopyOp),
    /// `tensormap.replace`, which sets a field of a tensor map.
    ReplaceInMap(Field),
    /// `st.bulk`, which fills shared memory with zeros.
    StoreZeros,
    /// An access of `count` elements through a multimem address.
    Multimem {
        op: MultimemOp,
        element: Type,
        count: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum MultimemOp {
    LoadReduce,
    Store,
    Reduce(Update),
}

#[derive(Clone, Copy, Debug)]
pub enum WarpOp {
    Sync,
    ActiveMask,
    Elect,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny,
    MatchAll,
    Reduce(Reduction),
}

#[derive(Clone, Copy, Debug, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Shuffle {
    Up,
    Down,
    Bfly,
    Idx,
}

#[derive(Clone, Copy, Debug, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Vote {
    All,
    Any,
    Uni,
    Ballot,
}

#[derive(Clone, Copy, Debug)]
pub enum MatrixOp {
    Load {
        transposes: bool,
    },
    Store {
        transposes: bool,
    },
    Transpose,
    Multiply(Multiplication),
    Fragment(FragmentTransfer),
    /// `tensormap.cp_fenceproxy`, with which a warp copies a tensor map to global memory.
    PublishMap,
}

#[derive(Clone, Copy, Debug)]
pub enum TensorOp {
    Load {
        walk: Walk,
        multicasts: bool,
    },
    /// A copy to the tensor, or a reduction into it with the operation of that name.
    Store {
        walk: Walk,
        reduction: Option<&'static str>,
    },
}

/// How a copy chooses its rows from a tensor with this many axes.
#[derive(Clone, Copy, Debug)]
pub enum Walk {
    Tile {
        axes: usize,
    },
    Im2col {
        axes: usize,
    },
    /// `tile::gather4` or `tile::scatter4`, whose operands name four rows of a matrix.
    FourRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum BarrierOp {
    Sync,
    Arrive,
    Popc,
    And,
    Or,
}

#[derive(Clone, Copy, Debug)]
pub enum MbarrierOp {
    Init,
    Invalidate,
    Arrive { drops: bool, expects_bytes: bool, may_complete: bool },
    ExpectBytes,
    CompleteBytes,
    Test { by_parity: bool },
    PendingCount,
}

#[derive(Clone, Copy, Debug)]
pub enum CopyOp {
    /// Starts a copy with `cp.async.ca` or `cp.async.cg`.
    Start {
        has_hint: bool,
    },
    /// A bulk copy that joins a group, and may reduce into its destination.
    StartBulk(Option<(Update, Type)>),
    /// A bulk copy that reports to an mbarrier.
    BulkToMbarrier {
        multicasts: bool,
    },
    Tensor(TensorOp),
    /// `st.async`, or `red.async` with its update.
    ValueToMbarrier(Option<Update>, Type),
    Commit {
        is_bulk: bool,
    },
    Wait {
        is_bulk: bool,
    },
    WaitAll,
    /// Waits only until the sources are read.
    WaitForSources,
    /// `cp.async.mbarrier.arrive`, which arrives at an mbarrier once the thread's earlier copies have landed.
    Arrive {
        increments: bool,
    },
}

impl Cooperation {
    pub fn parse(opcode: &str) -> Option<Self> {
        let (mnemonic, mut modifiers) = Modifiers::of(opcode);
        let modifiers = &mut modifiers;
        while modifiers.space().is_some() {}
        let cooperation = match mnemonic {
            "prefetch" | "prefetchu" | "applypriority" | "griddepcontrol" | "setmaxnreg" | "pmevent" | "fence" => {
                return Some(Self::Hint);
            }
            "nanosleep" => modifiers.ty().map(|_| Self::Sleep),
            "sass" if modifiers.flag("break") => Some(Self::Break),
            // SASS's `BSYNC` is an operation of its own, so that it never meets a `WARPSYNC`.
            "sass" => modifiers.flag("converge").then_some(Self::Warp { op: WarpOp::Sync, has_mask: true }),
            "mapa" => modifiers.ty().map(|_| Self::MapAddress),
            "getctarank" => modifiers.ty().map(|_| Self::RankOf),
            "bar" | "barrier" => barrier(mnemonic, modifiers),
            "mbarrier" => mbarrier(modifiers).map(Self::Mbarrier),
            "cp" => copy(modifiers),
            "st" if modifiers.flag("bulk") => (modifiers.ordering() == (None, None)).then_some(Self::StoreZeros),
            "multimem" => multimem(modifiers),
            "st" | "red" => value_to_mbarrier(modifiers).map(Self::Copy),
            "mma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix(mnemonic, modifiers).map(Self::Matrix),
            "wmma" => wmma(modifiers).map(Self::Matrix),
            "wgmma" => WarpgroupOp::parse(modifiers).map(Self::Warpgroup),
            "tensormap" => tensor_map(modifiers),
            _ => warp(mnemonic, modifiers),
        };
        if modifiers.is_empty() { cooperation } else { None }
    }
}

fn warp(mnemonic: &str, modifiers: &mut Modifiers) -> Option<Cooperation> {
    let ty = modifiers.ty();
    let op = match mnemonic {
        "activemask" => WarpOp::ActiveMask,
        "elect" => WarpOp::Elect,
        "shfl" => WarpOp::Shuffle(modifiers.parsed()?),
        "vote" => WarpOp::Vote(modifiers.parsed()?),
        "match" if modifiers.flag("any") => WarpOp::MatchAny,
        "match" if modifiers.flag("all") => WarpOp::MatchAll,
        "redux" => WarpOp::Reduce(Reduction::parse(ty?, modifiers)?),
        _ => return None,
    };
    Some(Cooperation::Warp { op, has_mask: modifiers.flag("sync") })
}

fn barrier(mnemonic: &str, modifiers: &mut Modifiers) -> Option<Cooperation> {
    let is_aligned = modifiers.flag("aligned") || mnemonic == "bar";
    match modifiers.one_of(&["warp", "cluster", "cta"]) {
        Some("warp") => modifiers.flag("sync").then_some(Cooperation::Warp { op: WarpOp::Sync, has_mask: true }),
        Some("cluster") => {
            modifiers.ordering();
            let arrives = modifiers.one_of(&["arrive", "wait"])? == "arrive";
            Some(if arrives { Cooperation::ClusterArrive } else { Cooperation::ClusterWait })
        }
        _ => {
            if modifiers.flag("red") {
                modifiers.ty()?;
            }
            Some(Cooperation::Barrier { op: modifiers.parsed()?, is_aligned })
        }
    }
}

fn mbarrier(modifiers: &mut Modifiers) -> Option<MbarrierOp> {
    modifiers.ordering();
    modifiers.ty()?;
    Some(match modifiers.take(Some)? {
        "init" => MbarrierOp::Init,
        "inval" => MbarrierOp::Invalidate,
        name @ ("arrive" | "arrive_drop") => MbarrierOp::Arrive {
            drops: name == "arrive_drop",
            expects_bytes: modifiers.flag("expect_tx"),
            may_complete: !modifiers.flag("noComplete"),
        },
        "expect_tx" => MbarrierOp::ExpectBytes,
        "complete_tx" => MbarrierOp::CompleteBytes,
        "test_wait" | "try_wait" => MbarrierOp::Test { by_parity: modifiers.flag("parity") },
        "pending_count" => MbarrierOp::PendingCount,
        _ => return None,
    })
}

fn copy(modifiers: &mut Modifiers) -> Option<Cooperation> {
    modifiers.one_of(&["async"])?;
    let (is_bulk, has_hint) = (modifiers.flag("bulk"), modifiers.cache_hints());
    if is_bulk && modifiers.flag("tensor") {
        return tensor_copy(modifiers);
    }
    let op = match modifiers.take(Some) {
        None if !is_bulk => CopyOp::Start { has_hint },
        Some("prefetch") => return modifiers.flag("L2").then_some(Cooperation::Hint),
        Some("commit_group") => CopyOp::Commit { is_bulk },
        Some("wait_group") if modifiers.flag("read") => CopyOp::WaitForSources,
        Some("wait_group") => CopyOp::Wait { is_bulk },
        Some("wait_all") => CopyOp::WaitAll,
        Some("mbarrier") if modifiers.flag("arrive") && modifiers.flag("b64") => {
            CopyOp::Arrive { increments: !modifiers.flag("noinc") }
        }
        Some("mbarrier::complete_tx::bytes") => {
            CopyOp::BulkToMbarrier { multicasts: modifiers.flag("multicast::cluster") }
        }
        Some("bulk_group") => CopyOp::StartBulk(None),
        Some("reduce") if modifiers.flag("bulk_group") => {
            let ty = modifiers.ty().filter(|ty| (16..=64).contains(&ty.width()))?;
            modifiers.flag("noftz");
            CopyOp::StartBulk(Some((modifiers.take(|name| Update::parse(name, ty))?, ty)))
        }
        _ => return None,
    };
    Some(Cooperation::Copy(op))
}

fn value_to_mbarrier(modifiers: &mut Modifiers) -> Option<CopyOp> {
    modifiers.one_of(&["async"]).and(modifiers.one_of(&["mbarrier::complete_tx::bytes"]))?;
    modifiers.ordering();
    let ty = modifiers.ty().filter(|ty| ty.width() <= 64)?;
    Some(CopyOp::ValueToMbarrier(modifiers.take(|name| Update::parse(name, ty)), ty))
}

fn matrix(mnemonic: &str, modifiers: &mut Modifiers) -> Option<MatrixOp> {
    modifiers.one_of(&["sync"]).and(modifiers.one_of(&["aligned"]))?;
    if mnemonic == "mma" {
        return Multiplication::of_mma(modifiers).map(MatrixOp::Multiply);
    }
    modifiers.one_of(&["m8n8"]).and(modifiers.one_of(&["b16"]))?;
    modifiers.one_of(&["x1", "x2", "x4"]);
    Some(match (mnemonic, modifiers.flag("trans")) {
        ("ldmatrix", transposes) => MatrixOp::Load { transposes },
        ("stmatrix", transposes) => MatrixOp::Store { transposes },
        _ => MatrixOp::Transpose,
    })
}

fn wmma(modifiers: &mut Modifiers) -> Option<MatrixOp> {
    modifiers.one_of(&["sync"]).and(modifiers.one_of(&["aligned"]))?;
    match modifiers.flag("mma") {
        true => Multiplication::of_wmma(modifiers).map(MatrixOp::Multiply),
        false => FragmentTransfer::parse(modifiers).map(MatrixOp::Fragment),
    }
}

fn tensor_copy(modifiers: &mut Modifiers) -> Option<Cooperation> {
    const REDUCTIONS: [&str; 8] = ["add", "min", "max", "inc", "dec", "and", "or", "xor"];
    let axes =
        modifiers.take(|name| name.strip_suffix('d')?.parse().ok().filter(|axes| (1..=MOST_AXES).contains(axes)))?;
    let walk = match modifiers.one_of(&["tile", "im2col", "im2col_no_offs", "tile::gather4", "tile::scatter4"]) {
        None | Some("tile") => Walk::Tile { axes },
        Some("im2col" | "im2col_no_offs") => Walk::Im2col { axes },
        Some(_) => Walk::FourRows,
    };
    let op = match modifiers.one_of(&["prefetch", "mbarrier::complete_tx::bytes", "bulk_group"])? {
        "prefetch" => return modifiers.flag("L2").then_some(Cooperation::Hint),
        "bulk_group" if modifiers.flag("reduce") => {
            TensorOp::Store { walk, reduction: Some(REDUCTIONS.into_iter().find(|name| modifiers.flag(name))?) }
        }
        "bulk_group" => TensorOp::Store { walk, reduction: None },
        _ => TensorOp::Load { walk, multicasts: modifiers.flag("multicast::cluster") },
    };
    Some(Cooperation::Copy(CopyOp::Tensor(op)))
}

fn multimem(modifiers: &mut Modifiers) -> Option<Cooperation> {
    modifiers.ordering();
    let (element, count) = (modifiers.ty().filter(|ty| (16..=64).contains(&ty.width()))?, modifiers.vector_length());
    let op = match (modifiers.one_of(&["ld_reduce", "st", "red"])?, modifiers.take(|name| Update::parse(name, element)))
    {
        ("ld_reduce", Some(_)) => {
            modifiers.flag("acc::f32");
            MultimemOp::LoadReduce
        }
        ("st", None) => MultimemOp::Store,
        ("red", Some(update)) => MultimemOp::Reduce(update),
        _ => return None,
    };
    (count as u64 * element.bytes() <= 16).then_some(Cooperation::Multimem { op, element, count })
}

fn tensor_map(modifiers: &mut Modifiers) -> Option<Cooperation> {
    if modifiers.flag("replace") {
        modifiers.one_of(&["tile"]).and(modifiers.one_of(&["b1024"])).and(modifiers.ty())?;
        return Some(Cooperation::ReplaceInMap(modifiers.parsed()?));
    }
    modifiers.ordering();
    let parts = ["cp_fenceproxy", "tensormap::generic", "sync", "aligned"];
    parts.iter().all(|part| modifiers.flag(part)).then_some(Cooperation::Matrix(MatrixOp::PublishMap))
}
