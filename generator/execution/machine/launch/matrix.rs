//! Matrices that are spread over the lanes of a warp: `ldmatrix`, `stmatrix`, `movmatrix` and `mma`.

use super::WARP_SIZE;
use super::cluster::{Member, View, malformed};
use super::warp::Group;
use crate::execution::machine::access::check_alignment;
use crate::execution::machine::code::Instruction;
use crate::execution::machine::convert::BELOW_TF32;
use crate::execution::machine::cooperation::{MatrixOp, Multiplication};
use crate::execution::machine::float::Clamp;
use crate::execution::machine::format::{Format, NEAREST};
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::{Class, Type};
use crate::execution::machine::value::{Byte, Word};

/// An 8 × 8 matrix of 16-bit elements. Four lanes hold a row, two elements each.
type Fragment = [Word; WARP_SIZE];

const ROW_BYTES: usize = 16;
const PAIR: Type = Type { class: Class::Bits, bits: 16, lanes: 2 };

pub fn execute(op: MatrixOp, warp: &mut [Member], group: &Group, view: &mut View) -> Result<(), Stop> {
    if group.len() < WARP_SIZE {
        return Err(Stop::Fault(format!("needs the whole warp, and has {} lanes", group.len())));
    }
    let at = group[0].1;
    let fragment = |input| -> Fragment { std::array::from_fn(|lane| warp[lane].thread.read(input)) };
    let inputs = Vec::from_iter(at.inputs.iter().copied().map(fragment));
    let turned = |fragment: &Fragment, transposes| if transposes { transposed(fragment) } else { *fragment };
    let results = match op {
        MatrixOp::Transpose => inputs.iter().map(transposed).collect(),
        MatrixOp::Multiply(multiplication) => multiplication.apply(&inputs).ok_or_else(malformed)?,
        MatrixOp::Load { transposes } => {
            let mut fragments = vec![Fragment::default(); at.outputs.len()];
            for (lane, row) in fragments.as_flattened_mut().chunks_mut(4).enumerate() {
                let (address, mut bytes) = (row_address(warp, lane, at, view)?, [Byte::default(); ROW_BYTES]);
                warp[lane].thread.read_bytes(address, &mut bytes, view)?;
                row.iter_mut().zip(bytes.chunks(4)).for_each(|(pair, bytes)| *pair = Word::from_bytes(bytes));
            }
            fragments.iter().map(|fragment| turned(fragment, transposes)).collect()
        }
        MatrixOp::Store { transposes } => {
            let fragments = Vec::from_iter(inputs.iter().skip(1).map(|fragment| turned(fragment, transposes)));
            for (lane, row) in fragments.as_flattened().chunks(4).enumerate() {
                let (address, mut bytes) = (row_address(warp, lane, at, view)?, [Byte::default(); ROW_BYTES]);
                row.iter().zip(bytes.chunks_mut(4)).for_each(|(pair, bytes)| pair.to_bytes(bytes));
                warp[lane].thread.write_bytes(address, &bytes, view)?;
            }
            Vec::new()
        }
    };
    for (lane, member) in warp.iter_mut().enumerate() {
        member.resume(at, &Vec::from_iter(results.iter().map(|fragment: &Fragment| fragment[lane])));
    }
    Ok(())
}

/// The address of the row that this lane names.
fn row_address(warp: &[Member], lane: usize, at: &Instruction, view: &mut View) -> Result<u64, Stop> {
    let address = warp.get(lane).ok_or_else(malformed)?.number(at, 0, view)?;
    if Space::of(address) != Space::Shared {
        return Err(Stop::Fault("names a row outside shared memory".into()));
    }
    check_alignment("moves", address, ROW_BYTES, ROW_BYTES).map(|()| address)
}

fn transposed(fragment: &Fragment) -> Fragment {
    let element = |row: usize, column: usize| PAIR.lane(fragment[row * 4 + column / 2], column as u32 % 2);
    std::array::from_fn(|lane| PAIR.pack(|half| element(lane % 4 * 2 + half as usize, lane / 4)))
}

impl Multiplication {
    /// Computes the registers of `d` from those of `a`, `b` and `c`.
    fn apply(&self, inputs: &[Fragment]) -> Option<Vec<Fragment>> {
        let packed = |ty: Type| Type { lanes: (32 / ty.bits).max(1), ..ty };
        let (factors, sums, halves) = (packed(self.a), packed(self.sums), self.rows / 8);
        // A quad of lanes holds this much of a row of `a`, or of a column of `b`, in one register each.
        let stretch = 4 * factors.lanes;
        let (a, rest) = inputs.split_at_checked((halves * self.depth / stretch) as usize)?;
        let (b, c) = rest
            .split_at_checked((self.depth / stretch) as usize)
            .filter(|(_, c)| c.len() as u32 * sums.lanes == 2 * halves)?;
        let factor = |fragment: &Fragment, quad: u32, k: u32| {
            factors.lane(fragment[(quad * 4 + k % stretch / factors.lanes) as usize], k % factors.lanes)
        };
        let element = |lane: u32, index: u32| {
            let (half, column) = (index / 2, lane % 4 * 2 + index % 2);
            let pair = |k: u32| {
                [
                    factor(&a[(k / stretch * halves + half) as usize], lane / 4, k),
                    factor(&b[(k / stretch) as usize], column, k),
                ]
            };
            let addend = sums.lane(c[(index / sums.lanes) as usize][lane as usize], index % sums.lanes);
            let pairs = Vec::from_iter((0..self.depth).map(pair));
            self.sum(&pairs, addend).depending_on(pairs.as_flattened()).depending_on(&[addend])
        };
        let register =
            |index: u32| std::array::from_fn(|lane| sums.pack(|half| element(lane as u32, index * sums.lanes + half)));
        Some((0..c.len() as u32).map(register).collect())
    }

    fn sum(&self, pairs: &[[Word; 2]], addend: Word) -> Word {
        let (Some(format), Some(left), Some(right)) = (self.sums.format(), self.a.format(), self.b.format()) else {
            let products = pairs.iter().map(|[a, b]| self.a.integer(a.bits).wrapping_mul(self.b.integer(b.bits)));
            let sum = products.fold(self.sums.integer(addend.bits), i128::wrapping_add);
            return Word::exact(if self.saturates { self.sums.saturate(sum) } else { sum as u64 });
        };
        let kept = if left == Format::F32 { !BELOW_TF32 } else { u64::MAX };
        let pairs = pairs.iter().map(|[a, b]| (left.to_f64(a.bits & kept), right.to_f64(b.bits & kept)));
        let pairs = Vec::from_iter(pairs.chain([(format.to_f64(addend.bits), 1.0)]));
        let (sum, size) =
            pairs.iter().fold((0.0, 0.0), |(sum, size), (a, b)| (a.mul_add(*b, sum), size + (a * b).abs()));
        // The ISA fixes neither the order nor the rounding, so a sum is certain only if every partial sum is exact. Tensor
        // cores keep fewer bits of the products of 8-bit floats.
        let precision = format.fraction().count_ones().min(if left.bits() == 8 { 12 } else { 52 });
        let unit = libm::scalbn(1.0, libm::ilogb(size).saturating_sub(precision as i32))
            .max(format.to_f64(format.fraction() + 1));
        let is_exact = pairs.iter().all(|(a, b)| a * b % unit == 0.0 && a.mul_add(*b, -(a * b)) == 0.0);
        let result = Clamp::None.apply(format, format.round(sum, NEAREST));
        match is_exact {
            true if sum == 0.0 => Word { uncertain: format.sign(), ..result },
            true => result,
            false => Word { uncertain: u64::MAX, ..result },
        }
    }
}
