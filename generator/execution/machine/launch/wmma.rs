//! `wmma.load` and `wmma.store`. The ISA leaves the layout of their fragments open, and the machine has that of sm_90.

use super::WARP_SIZE;
use super::cluster::{Member, View};
use super::fragment::Layout;
use crate::execution::machine::access::check_alignment;
use crate::execution::machine::code::Instruction;
use crate::execution::machine::multiplication::{FragmentTransfer, Role};
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::Type;
use crate::execution::machine::value::{Byte, Word};

/// The element with that index, among those that are packed into the bytes.
pub fn unpacked(bytes: &[Byte], ty: Type, index: usize) -> Word {
    let bit = index * ty.bits as usize;
    Word::from_bytes(&bytes[bit / 8..][..ty.bytes() as usize]).map(|bits| bits >> (bit % 8)).truncated(ty.bits)
}

pub fn transfer(op: FragmentTransfer, warp: &mut [Member], at: &Instruction, view: &mut View) -> Result<(), Stop> {
    let FragmentTransfer { role, shape, element, is_row_major, is_store } = op;
    let layout = Layout::new(role, shape, element);
    let (lines, length) = match role {
        Role::A => (shape.rows, shape.depth),
        Role::B => (shape.columns, shape.depth),
        Role::Sums => (shape.rows, shape.columns),
    };
    // A stretch is a row or a column whose elements are contiguous in memory.
    let is_along_lines = is_row_major != (role == Role::B);
    let (stretches, count) = if is_along_lines { (lines, length) } else { (length, lines) };
    let index = |stretch, place| if is_along_lines { stretch * length + place } else { place * length + stretch };

    let stride_operand = 1 + if is_store { layout.registers() } else { 0 };
    let start = uniform(warp, at, 0, view)?;
    let stride = if at.inputs.len() > stride_operand { uniform(warp, at, stride_operand, view)? } else { count as u64 };
    let stride = i64::from(stride as i32) * i64::from(element.bits) / 8;
    let mut matrix = if is_store { layout.read(warp, &at.inputs[1..])? } else { vec![Word::default(); lines * length] };
    let mut bytes = vec![Byte::default(); count * element.bits as usize / 8];
    for stretch in 0..stretches {
        let address = start.wrapping_add_signed(stretch as i64 * stride);
        check_alignment("moves", address, bytes.len(), bytes.len().min(16))?;
        if is_store {
            for (place, bytes) in bytes.chunks_mut(element.bytes() as usize).enumerate() {
                matrix[index(stretch, place)].to_bytes(bytes);
            }
            warp[stretch % WARP_SIZE].thread.write_bytes(address, &bytes, view)?;
        } else {
            warp[stretch % WARP_SIZE].thread.read_bytes(address, &mut bytes, view)?;
            (0..count).for_each(|place| matrix[index(stretch, place)] = unpacked(&bytes, element, place));
        }
    }
    layout.write(&matrix, warp, &at.outputs);
    Ok(())
}

/// Reads an operand that all the threads must give alike.
pub fn uniform(threads: &[Member], at: &Instruction, index: usize, view: &mut View) -> Result<u64, Stop> {
    let value = threads[0].number(at, index, view)?;
    for member in threads {
        if member.number(at, index, view)? != value {
            return Err(Stop::Fault("has an operand that differs between threads that must agree on it".into()));
        }
    }
    Ok(value)
}
