//! Copies of a tensor's boxes, and the instructions that edit tensor maps.

use super::cluster::{Member, View, malformed};
use super::copy::LARGEST_BULK;
use super::sanitizer::Copying;
use super::tensor_rows::{Row, rows};
use crate::execution::machine::access::check_alignment;
use crate::execution::machine::code::{Instruction, Update};
use crate::execution::machine::cooperation::{TensorOp, Walk};
use crate::execution::machine::memory::Space;
use crate::execution::machine::tensor_map::{Field, MAP_BYTES, MapError, Swizzle, TensorMap};
use crate::execution::machine::thread::{Stop, World};
use crate::execution::machine::value::{Byte, Word};
use crate::languages::consistency::{Consistency, Proxy};

const CHUNK_BYTES: u64 = 16;
const MAP_ALIGN: usize = 64;
const BOX_ALIGN: usize = 128;
/// The GPU fills each 16 bits of an element outside the tensor with these, which makes a NaN of every float type.
const NAN_FILL: [u8; 2] = 0x7ff7_u16.to_le_bytes();

/// Sixteen bytes of a box.
struct Chunk {
    shared: u64,
    global: u64,
    /// How many of the bytes lie within the tensor. They are the first ones.
    inside: usize,
}

impl Member<'_> {
    pub fn tensor(&mut self, op: TensorOp, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        match op {
            TensorOp::Load { walk, multicasts } => {
                let (map, corner) = self.map_and_corner(at, 1, walk, view)?;
                let barrier = 2 + corner.len();
                let mask = barrier + 1 + map.im2col.as_ref().map_or(0, |im2col| im2col.corners.len());
                let offsets = (barrier + 1..mask).map(|operand| Ok(self.number(at, operand, view)? as u16));
                let rows = rows(&map, walk, &corner[1..], &offsets.collect::<Result<Vec<_>, Stop>>()?)?;
                let fill = if map.fills_with_nan { NAN_FILL } else { [0; 2] };
                let mut transfers = Vec::new();
                for Chunk { shared, global, inside } in chunks(&map, corner[0], &rows, self.number(at, 0, view)?)? {
                    let mut bytes = fill.map(Byte::exact).repeat(CHUNK_BYTES as usize / 2);
                    if inside > 0 {
                        self.thread.read_bytes(global, &mut bytes[..inside], view)?;
                    }
                    transfers.push(self.transfer(shared, bytes, true));
                }
                self.deliver(transfers, at, barrier, multicasts.then_some(mask), view)
            }
            TensorOp::Store { walk, reduction } => {
                let (map, corner) = self.map_and_corner(at, 0, walk, view)?;
                if corner.iter().any(|coordinate| *coordinate < 0) {
                    return Err(Stop::Fault("stores a box at a negative coordinate".into()));
                }
                if map.im2col.iter().flat_map(|im2col| &im2col.corners).any(|[lower, upper]| *lower < 0 || *upper > 0) {
                    return Err(Stop::Fault("stores through a bounding box that reaches outside its images".into()));
                }
                let (rows, from) = (rows(&map, walk, &corner[1..], &[])?, self.number(at, 1 + corner.len(), view)?);
                let ty = map.element.ty();
                let update = |name| Update::parse(name, ty).map(|update| (update, ty)).ok_or_else(malformed);
                let reduction = reduction.map(update).transpose()?;
                for Chunk { shared, global, inside } in chunks(&map, corner[0], &rows, from)? {
                    // The GPU stores a whole chunk, even where a row of the tensor ends within it.
                    let mut bytes = vec![Byte::default(); CHUNK_BYTES as usize];
                    if inside > 0 {
                        self.thread.read_bytes(shared, &mut bytes, view)?;
                        let mut transfer = self.transfer(global, bytes, true);
                        transfer.reduction = reduction;
                        self.start(transfer, view)?;
                    }
                }
                Ok(())
            }
        }
    }

    pub fn replace_in_map(&mut self, field: Field, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        let (map, last) = (self.number(at, 0, view)?, at.inputs.len().saturating_sub(1));
        let ordinal = if last == 2 { self.number(at, 1, view)? } else { 0 };
        let range = field.bytes(ordinal as usize).ok_or_else(malformed)?;
        let mut bytes = vec![Byte::default(); range.len()];
        self.operand(at, last)?.to_bytes(&mut bytes);
        check_alignment("writes", map, MAP_BYTES, MAP_ALIGN)?;
        self.thread.write_bytes(map + range.start as u64, &bytes, view)
    }

    /// `tensormap.cp_fenceproxy`, which one lane executes for its warp.
    pub fn publish_map(&mut self, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        let (to, from, mut bytes) =
            (self.number(at, 0, view)?, self.number(at, 1, view)?, [Byte::default(); MAP_BYTES]);
        check_alignment("moves", to | from, MAP_BYTES, MAP_ALIGN)?;
        self.thread.read_bytes(from, &mut bytes, view)?;
        self.thread.write_bytes(to, &bytes, view)?;
        if let Some(order) = view.sanitizer.order() {
            order.fence(self.thread.id, Consistency { proxy: Proxy::TensorMap, ..at.consistency() });
        }
        Ok(())
    }

    /// Reads the map that an operand points at, and the coordinates of the box that follow it.
    fn map_and_corner(
        &mut self,
        at: &Instruction,
        operand: usize,
        walk: Walk,
        view: &mut View,
    ) -> Result<(TensorMap, Vec<i64>), Stop> {
        let (address, mut bytes) = (self.number(at, operand, view)?, [Byte::default(); MAP_BYTES]);
        check_alignment("reads", address, MAP_BYTES, MAP_ALIGN)?;
        if matches!(Space::of(address), Space::Shared | Space::Local) {
            return Err(Stop::Fault(format!("uses a tensor map in {} memory", Space::of(address))));
        }
        let copying = view.sanitizer.copying.replace(Copying::Map);
        self.thread.read_bytes(address, &mut bytes, view)?;
        view.sanitizer.copying = copying;
        bytes.chunks(8).try_for_each(|bytes| view.relies_on(Word::from_bytes(bytes)))?;
        let map = TensorMap::decode(&bytes.map(|byte| byte.bits)).map_err(|error| match error {
            MapError::Invalid(rule) => Stop::Fault(format!("uses an invalid tensor map, which {rule}")),
            MapError::Unmodelled(what) => {
                Stop::Unsupported(format!("the machine does not model a tensor map with {what}"))
            }
        })?;
        let (axes, coordinates) = match walk {
            Walk::Tile { axes } | Walk::Im2col { axes } => (axes, axes),
            Walk::FourRows => (2, 5),
        };
        if map.axes.len() != axes {
            return Err(Stop::Fault(format!("gives {axes} coordinates for a tensor of rank {}", map.axes.len())));
        }
        let corner = (1..=coordinates).map(|axis| Ok(i64::from(self.number(at, operand + axis, view)? as i32)));
        Ok((map, corner.collect::<Result<_, Stop>>()?))
    }
}

/// Cuts the rows of a box, whose place in shared memory starts at `start`, into chunks.
fn chunks(map: &TensorMap, first_column: i64, rows: &[Row], start: u64) -> Result<Vec<Chunk>, Stop> {
    let (element, row_bytes) = (map.element.ty().bytes() as i64, map.row_bytes());
    // A swizzled row takes up the swizzle's whole span.
    let pitch = if map.swizzle == Swizzle::None { row_bytes } else { map.swizzle.span() };
    if rows.len() as u64 * pitch > LARGEST_BULK || Space::of(start) != Space::Shared {
        return Err(Stop::Fault("copies a box that does not lie in shared memory".into()));
    }
    check_alignment("moves", start, rows.len() * row_bytes as usize, BOX_ALIGN)?;
    if first_column * element % CHUNK_BYTES as i64 != 0 {
        return Err(Stop::Fault("copies a box whose rows do not start at a multiple of 16 bytes".into()));
    }
    let mut chunks = Vec::new();
    for (index, row) in (0..).zip(rows) {
        let (mut address, mut is_inside) = (map.address, true);
        for (axis, coordinate) in map.axes[1..].iter().zip(row) {
            is_inside &= (0..axis.size.into()).contains(coordinate);
            address = address.wrapping_add(axis.stride.wrapping_mul(*coordinate as u64));
        }
        for offset in (0..row_bytes).step_by(CHUNK_BYTES as usize) {
            let byte = first_column * element + offset as i64;
            let left = if is_inside && byte >= 0 { i64::from(map.axes[0].size) * element - byte } else { 0 };
            chunks.push(Chunk {
                shared: map.swizzle.apply(start + index * pitch + offset, 0),
                global: address.wrapping_add_signed(byte),
                inside: left.clamp(0, CHUNK_BYTES as i64) as usize,
            });
        }
    }
    Ok(chunks)
}
