//! Which rows of a tensor a copy moves, in the order that they have in shared memory.

use super::copy::LARGEST_BULK;
use crate::execution::machine::cooperation::Walk;
use crate::execution::machine::tensor_map::{Im2col, TensorMap};
use crate::execution::machine::thread::Stop;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// A row's coordinate along each axis but the first. It may lie outside the tensor.
pub type Row = SmallVec<[i64; 4]>;

/// The rows that a copy moves. `coordinates` are those of the instruction without the first, and `offsets` are those of
/// a load in im2col mode.
pub fn rows(map: &TensorMap, walk: Walk, coordinates: &[i64], offsets: &[u16]) -> Result<Vec<Row>, Stop> {
    match (walk, &map.im2col) {
        (Walk::Tile { .. }, None) => tile(map, coordinates),
        (Walk::Im2col { .. }, Some(im2col)) => pixels(map, im2col, coordinates, offsets),
        (Walk::FourRows, None) if map.axes[1].box_size == 1 => {
            Ok(coordinates.iter().map(|row| smallvec![*row]).collect())
        }
        (Walk::FourRows, None) => Err(Stop::Fault("names four rows, with a map whose box is not one row high".into())),
        _ => Err(Stop::Fault("uses a tensor map that was encoded for another mode".into())),
    }
}

fn tile(map: &TensorMap, corner: &[i64]) -> Result<Vec<Row>, Stop> {
    let axes = &map.axes[1..];
    let count: u64 = axes.iter().map(|axis| u64::from(axis.box_size.div_ceil(axis.step))).product();
    if count * map.row_bytes() > LARGEST_BULK {
        return Err(Stop::Fault("copies a box that does not lie in shared memory".into()));
    }
    let bounds = Vec::from_iter(axes.iter().zip(corner).map(|(axis, first)| *first..first + i64::from(axis.box_size)));
    Ok(traverse(map, corner, &bounds, count as usize))
}

/// The pixels that an im2col copy moves. The walk stays within the bounding box, and continues from one image to the
/// next. The offsets are added to each pixel that it visits.
fn pixels(map: &TensorMap, im2col: &Im2col, first: &[i64], offsets: &[u16]) -> Result<Vec<Row>, Stop> {
    let mut bounds = im2col.bounds(&map.axes);
    if !bounds.iter().zip(first).all(|(bounds, coordinate)| bounds.contains(coordinate)) {
        return Err(Stop::Fault("starts at a pixel outside the bounding box".into()));
    }
    if offsets.iter().any(|offset| u32::from(*offset) >> im2col.bits() != 0) {
        return Err(Stop::Fault(format!("gives an im2col offset of more than {} bits", im2col.bits())));
    }
    bounds.push(i64::MIN..i64::MAX);
    let mut rows = traverse(map, first, &bounds, im2col.pixels as usize);
    for (coordinate, offset) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(offsets)) {
        *coordinate += i64::from(*offset);
    }
    Ok(rows)
}

/// Counts like an odometer: a coordinate that steps out of its bounds starts them again, and the next one takes a step.
fn traverse(map: &TensorMap, first: &[i64], bounds: &[Range<i64>], count: usize) -> Vec<Row> {
    let next = |row: &Row| {
        let mut row = row.clone();
        for (coordinate, axis, bounds) in itertools::izip!(&mut row, &map.axes[1..], bounds) {
            *coordinate += i64::from(axis.step);
            if bounds.contains(coordinate) {
                break;
            }
            *coordinate = bounds.start;
        }
        Some(row)
    };
    std::iter::successors(Some(Row::from(first)), next).take(count).collect()
}
