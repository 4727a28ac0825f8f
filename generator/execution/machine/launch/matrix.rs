//! Matrices that are spread over the lanes of a warp: `ldmatrix`, `stmatrix`, `movmatrix`, `mma` and `wmma`.

use super::cluster::{Member, View, malformed};
use super::fragment::Layout;
use super::warp::Group;
use super::wmma::{self, uniform};
use super::{WARP_SIZE, quad_pairs};
use crate::execution::machine::access::check_alignment;
use crate::execution::machine::code::Instruction;
use crate::execution::machine::cooperation::MatrixOp;
use crate::execution::machine::format::Format;
use crate::execution::machine::memory::Space;
use crate::execution::machine::multiplication::{Multiplication, Role};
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
        MatrixOp::Multiply(multiplication) => multiply(&multiplication, warp, at, view).map(|()| Vec::new())?,
        MatrixOp::Fragment(transfer) => as_one(warp, view, |warp, view| wmma::transfer(transfer, warp, at, view))?,
        MatrixOp::PublishMap => as_one(warp, view, |warp, view| warp[0].publish_map(at, view))?,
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

/// Executes a warp-wide instruction for which the ISA does not say which lane makes which access. Its accesses are
/// therefore ordered after all that the warp did before, and before all that it does next. It leaves no results to be
/// written.
fn as_one(
    warp: &mut [Member],
    view: &mut View,
    execute: impl FnOnce(&mut [Member], &mut View) -> Result<(), Stop>,
) -> Result<Vec<Fragment>, Stop> {
    let lanes = Vec::from_iter(warp.iter().map(|member| member.thread.id));
    let synchronise = |view: &mut View| {
        if let Some(order) = view.sanitizer.order() {
            let past = order.publish_lanes(&lanes, true);
            order.acquire_all(lanes.iter().copied(), &past);
        }
    };
    synchronise(view);
    execute(warp, view)?;
    synchronise(view);
    Ok(Vec::new())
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

/// Executes `mma` or `wmma.mma`, whose operands are the registers of `a`, `b` and `c`, and any metadata and selector.
fn multiply(op: &Multiplication, warp: &mut [Member], at: &Instruction, view: &mut View) -> Result<(), Stop> {
    if op.is_by_quad_pairs() {
        return quad_pairs::multiply(op, warp, at);
    }
    let a = Layout::new(Role::A, op.stored_shape(), op.a);
    let [b, c, d] =
        [(Role::B, op.b), (Role::Sums, op.c), (Role::Sums, op.d)].map(|(role, ty)| Layout::new(role, op.shape, ty));
    // `wmma` has eight registers for each factor of `f16`, of which the later ones may be repeats.
    let is_padded = op.shape.is_of_wmma() && op.a.format() == Some(Format::F16);
    let [b_start, b_count] = if is_padded { [8, 8] } else { [a.registers(), b.registers()] };
    let (c_start, end) = (b_start + b_count, b_start + b_count + c.registers());
    if at.inputs.len() != end + 2 * usize::from(op.is_sparse) || at.outputs.len() != d.registers() {
        return Err(malformed());
    }
    let mut left = a.read(warp, &at.inputs)?;
    if op.is_sparse {
        let metadata = Vec::from_iter(warp.iter().map(|member| member.thread.read(at.inputs[end])));
        left = op.expand(&left, &metadata, uniform(warp, at, end + 1, view)? as usize)?;
    }
    let sums = op.apply(&left, &b.read(warp, &at.inputs[b_start..])?, &c.read(warp, &at.inputs[c_start..])?);
    d.write(&sums, warp, &at.outputs);
    Ok(())
}
