//! Makes up the arguments of a call: the edge values of their types, and seeded mixtures of those with random bits.

use crate::execution::edges;
use crate::execution::machine::{Space, mask};
use crate::languages::IrType;

use crate::shims::spec::{Call, register_types};
use fastrand::Rng;
use itertools::Itertools;

/// The value of each register that the call's kernel takes.
pub type Row = Vec<u64>;

/// Pointers point into this part of their space, which [`super::execution`] fills with memory.
pub const POINTEES: std::ops::Range<u64> = 0x10_0000..0x20_0000;

/// The number of each type's first edge values that are tried in every pair.
const PAIRED_EDGES: usize = edges::PRIMARY_COUNT + 2;

/// The run-time arguments of one call, by register.
pub struct Registers {
    /// What each register holds: a number, a pointer or a packed vector.
    pub types: Vec<IrType>,
    edges: Vec<Vec<u64>>,
}

fn carried(ty: &IrType) -> Vec<IrType> {
    match (ty, register_types(ty)) {
        (IrType::Struct(body), _) => body.fields.iter().flat_map(carried).collect(),
        (IrType::Vector(length, element), _) if ty.bits() != Some(32) => {
            (0..*length).flat_map(|_| carried(element)).collect()
        }
        (_, registers) if registers.len() == 1 => vec![ty.clone()],
        (_, registers) => registers,
    }
}

/// The edge values of one register. `position` keeps two pointers of one call apart.
fn edges(ty: &IrType, position: usize) -> Vec<u64> {
    let pointee = POINTEES.start + 0x1000 * position as u64;
    match ty {
        IrType::Pointer(0) => vec![pointee, Space::Shared.window() + pointee],
        IrType::Vector(length, element) => {
            let (lanes, width) = (edges(element, position), 32 / length);
            let pack = |first: usize| {
                (0..*length).map(|lane| lanes[(first + lane as usize) % lanes.len()] << (lane * width)).sum()
            };
            (0..lanes.len()).map(pack).collect()
        }
        IrType::Int(width) => edges::integers(*width),
        IrType::Float(format) => edges::floats(*format),
        _ => vec![pointee],
    }
}

impl Registers {
    pub fn of(call: &Call) -> Self {
        let run_time = call.arguments.iter().filter(|(_, constant)| constant.is_none());
        let types = run_time.flat_map(|(ty, _)| carried(ty)).collect_vec();
        Self { edges: types.iter().enumerate().map(|(position, ty)| edges(ty, position)).collect(), types }
    }

    pub fn is_number(&self, position: usize) -> bool {
        self.types[position].bits().is_some()
    }

    pub fn edges(&self, position: usize) -> &[u64] {
        &self.edges[position]
    }

    /// Mixes edge values with random bits, in the same way on every run. There are fewer than `count` rows if the types
    /// have few values.
    pub fn mixtures(&self, count: usize) -> Vec<Row> {
        let mut rng = Rng::with_seed(0);
        let mut draw = |(ty, edges): (&IrType, &Vec<u64>)| match ty.bits() {
            Some(width) if rng.bool() => rng.u64(..) & mask(width as u32),
            _ => edges[rng.usize(..edges.len())],
        };
        (0..count).map(|_| self.types.iter().zip(&self.edges).map(&mut draw).collect_vec()).unique().collect()
    }

    /// Every edge value of a lone register, or every pair of the main ones for two, and then some mixtures.
    pub fn rows(&self, mixtures: usize) -> Vec<Row> {
        let combined = match &self.edges[..] {
            [only] => only.iter().map(|edge| vec![*edge]).collect(),
            [_, _] => {
                let paired = self.edges.iter().map(|edges| edges.iter().copied().take(PAIRED_EDGES));
                paired.multi_cartesian_product().collect()
            }
            _ => Vec::new(),
        };
        combined.into_iter().chain(self.mixtures(mixtures)).unique().collect()
    }
}
