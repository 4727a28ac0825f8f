//! The grid: one program for each operation at each type.

use super::arithmetic::{self, FLOATS};
use super::calls;
use super::chain::{Chain, Operand};
use super::constant::Constant;
use super::kernel::{container, layout};
use super::memory::{self, Space};
use super::operation::Operation;
use crate::languages::ir::{StructType, Type};
use fastrand::Rng;
use itertools::{Itertools, iproduct};
use std::collections::HashMap;
use std::fmt::Display;
use strum::VariantArray;

const WIDTHS: [u32; 13] = [1, 3, 8, 13, 16, 24, 32, 33, 48, 64, 96, 128, 256];

/// The lane counts to try for each lane width. Bytes and halves have the most, since they are packed into registers.
const INTEGER_LANES: [(u32, &[u32]); 9] = [
    (1, &[2, 3, 8, 32]),
    (4, &[2]),
    (5, &[4]),
    (8, &[1, 2, 3, 4, 8, 16, 32]),
    (16, &[2, 3, 4, 8]),
    (24, &[2]),
    (32, &[2, 3, 4]),
    (64, &[2]),
    (128, &[2]),
];
const FLOAT_LANES: [&[u32]; 4] = [&[2, 3, 8], &[2, 4], &[1, 2, 3, 16], &[2]];

const COPY_SIZES: [u64; 6] = [3, 8, 23, 64, 128, 200];

fn vector(lanes: u32, lane: &Type) -> Type {
    Type::Vector(lanes, lane.clone().into())
}

fn numeric_types() -> Vec<Type> {
    let integers = INTEGER_LANES.map(|(width, lanes)| (Type::Int(width), lanes));
    let vectors = integers.into_iter().chain(FLOATS.into_iter().zip(FLOAT_LANES));
    let vectors = vectors.flat_map(|(lane, counts)| counts.iter().map(move |lanes| vector(*lanes, &lane)));
    WIDTHS.map(Type::Int).into_iter().chain(FLOATS).chain(vectors).collect()
}

fn aggregate_types() -> Vec<Type> {
    use Type::Int;
    let (array, [half, _, float, double]) = (|length, member: Type| Type::Array(length, member.into()), FLOATS);
    vec![
        Type::tuple(vec![Int(8), Int(32)]),
        Type::tuple(vec![Int(1), Int(16), double]),
        Type::tuple(vec![half.clone(), Int(128)]),
        Type::tuple(vec![Int(24), Int(8)]),
        Type::tuple(vec![vector(3, &float), float.clone()]),
        Type::tuple(vec![vector(2, &half), array(3, Int(8))]),
        Type::Struct(StructType { name: None, packed: true, fields: vec![Int(8), Int(32), Int(64)] }.into()),
        array(3, Int(8)),
        array(5, half),
        array(4, float),
        array(2, Type::tuple(vec![Int(32), Int(8)])),
        array(32, Int(32)),
    ]
}

#[derive(Default)]
struct Grid {
    programs: Vec<Chain>,
    /// How many programs have had each name.
    names: HashMap<String, usize>,
}

impl Grid {
    fn add(&mut self, operation: &Operation, detail: impl Display) {
        self.add_with(operation, operation.operands.clone(), detail);
    }

    fn add_with(&mut self, operation: &Operation, operands: Vec<Operand>, detail: impl Display) {
        let name = format!("{} {detail}", operation.template.name);
        let count = self.names.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let mut program =
            Chain { name: if *count == 1 { name } else { format!("{name} #{count}") }, steps: Vec::new() };
        operation.apply(&mut program, operands);
        self.programs.push(program);
    }

    fn add_arithmetic(&mut self, rng: &mut Rng, ty: &Type) {
        for operation in arithmetic::operations(ty) {
            self.add(&operation, ty);
            // A constant operand is selected by other patterns. Comparisons get theirs in the random programs.
            if let [rest @ .., Operand::Argument(last)] = &operation.operands[..]
                && !rest.is_empty()
                && operation.weight > 1
            {
                let constant = Operand::Constant(Constant::draw(rng, &last.ty));
                self.add_with(&operation, [rest, &[constant]].concat(), format!("{ty}, constant"));
            }
        }
    }

    fn add_accesses(&mut self, ty: &Type) {
        let natural = layout().align(ty).min(16);
        let aligns = [natural, 1, 2, 4].into_iter().filter(|align| *align <= natural).unique();
        for (align, space) in iproduct!(aligns.collect_vec(), Space::VARIANTS) {
            if *space == Space::Global || align == natural || align == 1 {
                self.add(&memory::access(ty, align, *space, false), format!("{ty}, align {align}, {space}"));
            }
        }
        self.add(&memory::access(ty, natural, Space::Global, true), ty);
        self.add(&memory::swap(ty, natural), ty);
    }

    fn add_all(&mut self, operations: Vec<Operation>, detail: impl Display) {
        operations.iter().for_each(|operation| self.add(operation, &detail));
    }
}

/// The grid's programs, which are the same for every seed.
pub fn programs() -> Vec<Chain> {
    let (mut grid, rng, numeric) = (Grid::default(), &mut Rng::with_seed(0), numeric_types());
    for ty in &numeric {
        grid.add_arithmetic(rng, ty);
    }
    for (from, to) in iproduct!(&numeric, &numeric) {
        grid.add_all(arithmetic::casts(from, to), format!("{from} to {to}"));
    }
    for ty in numeric.iter().chain(&aggregate_types()) {
        grid.add_accesses(ty);
        grid.add_all([calls::calls(ty), calls::flow(ty)].concat(), ty);
        for (detail, operation) in calls::initial_values(rng, ty) {
            grid.add(&operation, format!("{ty}, {detail}"));
        }
        let is_whole_bytes = container(ty) == *ty;
        match ty {
            Type::Vector(..=8, _) if is_whole_bytes => grid.add_all(memory::masked(ty), ty),
            Type::Int(_) => grid.add_all(memory::addressing(ty), ty),
            _ => {}
        }
        if is_whole_bytes && matches!(ty, Type::Int(..=64) | Type::Float(_)) {
            for space in [Space::Global, Space::Shared, Space::Generic] {
                grid.add_all(memory::atomics(ty, space), format!("{ty}, {space}"));
            }
        }
    }
    for (size, align, space) in iproduct!(COPY_SIZES, [1, 4, 16], [Space::Global, Space::Shared, Space::Local]) {
        memory::copies(size, align, space).iter().for_each(|(detail, operation)| grid.add(operation, detail));
    }
    grid.programs
}
