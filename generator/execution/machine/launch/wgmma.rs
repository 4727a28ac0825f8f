//! `wgmma`, which the four warps of a warpgroup execute together.
//!
//! A product's registers are written at once, since ptxas itself waits wherever the PTX uses them early. As far as the
//! race detector is concerned, it writes them and reads its factors in shared memory until the warpgroup waits.

use super::accumulators::Registers;
use super::cluster::{Member, State, View, malformed};
use super::fragment::Layout;
use super::sanitizer::Kind;
use super::wmma::{uniform, unpacked};
use super::{ReportKind, WARP_SIZE};
use crate::execution::machine::code::Instruction;
use crate::execution::machine::cooperation::Cooperation;
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::Space;
use crate::execution::machine::multiplication::{Multiplication, Role, WarpgroupOp};
use crate::execution::machine::program::{DYNAMIC_SHARED, FIRST_VARIABLE};
use crate::execution::machine::tensor_map::Swizzle;
use crate::execution::machine::thread::{Stop, Thread, Touch, World};
use crate::execution::machine::types::Type;
use crate::execution::machine::value::{Byte, Word, mask};
use std::collections::VecDeque;

const WARPGROUP_SIZE: usize = 4 * WARP_SIZE;
const CHUNK_BYTES: usize = 16;
/// A descriptor holds a shared address modulo this.
const DESCRIPTOR_RANGE: u64 = 1 << 18;

/// A warpgroup's unfinished products, which its first thread keeps for the race detector.
#[derive(Default)]
pub struct InFlight {
    /// The agent that makes the reads of each committed group, oldest first.
    committed: VecDeque<Option<u32>>,
    open: Option<u32>,
    /// The state of the thread's registers, from its first `wgmma` on.
    pub registers: Option<Box<Registers>>,
}

/// A matrix descriptor, whose start is a generic address.
struct Descriptor {
    start: u64,
    leading: u64,
    stride: u64,
    phase: u64,
    swizzle: Swizzle,
}

/// Executes each `wgmma` that a whole warpgroup of the block has reached, and returns whether there was one.
pub fn meet(block: &mut [Member], view: &mut View) -> Result<bool, Stop> {
    let mut has_met = false;
    for threads in block.chunks_mut(WARPGROUP_SIZE) {
        let State::Meeting { instruction, cooperation: Cooperation::Warpgroup(op), .. } = threads[0].state else {
            continue;
        };
        let has_arrived = |member: &Member| match member.state {
            State::Meeting { instruction: other, .. } => std::ptr::eq(other, instruction),
            _ => member.has_exited(),
        };
        if threads.iter().all(has_arrived) {
            execute(op, threads, instruction, view)
                .inspect_err(|_| view.sanitizer.blame(threads[0].thread.actor()))
                .map_err(|stop| threads[0].thread.blame(stop, instruction))?;
            threads.iter_mut().for_each(|member| member.resume(instruction, &[]));
            has_met = true;
        }
    }
    Ok(has_met)
}

fn execute(op: WarpgroupOp, threads: &mut [Member], at: &Instruction, view: &mut View) -> Result<(), Stop> {
    let count = threads.iter().filter(|member| !member.has_exited()).count();
    if count < WARPGROUP_SIZE {
        return Err(Stop::Fault(format!("needs a whole warpgroup, and has {count} threads")));
    }
    if view.sanitizer.detector.is_some() {
        threads[0].track(op, at, view)?;
    }
    match op {
        WarpgroupOp::Fence => {}
        WarpgroupOp::Multiply(multiplication) => multiply(&multiplication, threads, at, view)?,
        WarpgroupOp::Commit => {
            let InFlight { committed, open, .. } = &mut threads[0].copies.products;
            committed.push_back(open.take());
        }
        WarpgroupOp::Wait => {
            let (pending, committed) = (uniform(threads, at, 0, view)?, &mut threads[0].copies.products.committed);
            let done = Vec::from_iter(committed.drain(..committed.len().saturating_sub(pending as usize)).flatten());
            if let Some(order) = view.sanitizer.order() {
                for agent in done {
                    let past = order.publish_copy(agent);
                    order.acquire_all(threads.iter().map(|member| member.thread.id), &past);
                }
            }
        }
    }
    Ok(())
}

fn multiply(op: &Multiplication, threads: &mut [Member], at: &Instruction, view: &mut View) -> Result<(), Stop> {
    let (sums, stored) = (Layout::new(Role::Sums, op.shape, op.d), op.stored_shape());
    let (is_float, can_transpose) = (op.d.format().is_some(), op.a.bits == 16);
    // After the sums and `a` come `b`, the metadata and selector, the scales of `d`, `a` and `b`, and the transposes.
    let later = 2 + 2 * usize::from(op.is_sparse) + 2 * usize::from(is_float) + usize::from(can_transpose);
    let first = sums.registers();
    let is_in_registers = match at.inputs.len().checked_sub(first + later) {
        _ if at.outputs.len() != first => return Err(malformed()),
        Some(4) => true,
        Some(count) if count == 1 + usize::from(can_transpose) => false,
        _ => return Err(malformed()),
    };
    let b_operand = first + if is_in_registers { 4 } else { 1 };
    let scale_operand = b_operand + 1 + 2 * usize::from(op.is_sparse);
    let last = at.inputs.len() - 1;

    let mut from_memory = |threads: &mut [Member], operand, transpose_operand, ty, lines, depth| {
        let descriptor = Descriptor::new(uniform(threads, at, operand, view)?, &threads[0].thread, view)?;
        let is_transposed = can_transpose && uniform(threads, at, transpose_operand, view)? != 0;
        descriptor.read(ty, [lines, depth], is_transposed, &mut threads[0], view)
    };
    let mut a = match is_in_registers {
        true => Layout::new(Role::A, stored, op.a).read(threads, &at.inputs[first..])?,
        false => from_memory(threads, first, last - 1, op.a, stored.rows, stored.depth)?,
    };
    let mut b = from_memory(threads, b_operand, last, op.b, op.shape.columns, op.shape.depth)?;
    if op.is_sparse {
        let metadata = Vec::from_iter(threads.iter().map(|member| member.thread.read(at.inputs[b_operand + 1])));
        a = op.expand(&a, &metadata, uniform(threads, at, b_operand + 2, view)? as usize)?;
    }
    for (matrix, operand) in [(&mut a, scale_operand + 1), (&mut b, scale_operand + 2)] {
        if is_float && uniform(threads, at, operand, view)? != 1 {
            matrix.iter_mut().for_each(|element| element.bits ^= 1 << (op.a.bits - 1));
        }
    }
    let c = match uniform(threads, at, scale_operand, view)? {
        0 => vec![Word::default(); op.shape.rows * op.shape.columns],
        _ => sums.read(threads, &at.inputs)?,
    };
    sums.write(&op.apply(&a, &b, &c), threads, &at.outputs);
    Ok(())
}

impl Descriptor {
    fn new(bits: u64, thread: &Thread, view: &mut View) -> Result<Self, Stop> {
        let distance = |place: u32| (bits >> place & mask(14)) << 4;
        let swizzle = [Swizzle::None, Swizzle::Bytes128, Swizzle::Bytes64, Swizzle::Bytes32][(bits >> 62) as usize];
        let start = whole_address(distance(0), thread, view)?;
        Ok(Self { start, leading: distance(16), stride: distance(32), phase: bits >> 49 & 7, swizzle })
    }

    /// Reads a matrix as rows of `a` or columns of `b`. Unless it is transposed, each of those lines is contiguous.
    fn read(
        &self,
        ty: Type,
        [lines, depth]: [usize; 2],
        is_transposed: bool,
        first: &mut Member,
        view: &mut View,
    ) -> Result<Vec<Word>, Stop> {
        let (span, in_chunk) = (self.swizzle.span(), 8 * CHUNK_BYTES / ty.bits as usize);
        let (stretches, length) = if is_transposed { (depth, lines) } else { (lines, depth) };
        // Eight stretches of `span` bytes are contiguous. These are the distances to the next such block.
        let (along, across) = match is_transposed && self.swizzle == Swizzle::None {
            true => (self.stride, self.leading),
            false => (self.leading, self.stride),
        };
        let mut matrix = vec![Word::default(); lines * depth];
        for (stretch, chunk) in itertools::iproduct!(0..stretches, 0..length / in_chunk) {
            let (row, byte) = (stretch as u64, (chunk * CHUNK_BYTES) as u64);
            let offset = row / 8 * across + row % 8 * span + byte / span * along + byte % span;
            let address = self.swizzle.apply(self.start + offset, self.phase);
            let bytes = read_chunk(address, first, view)?;
            for index in 0..in_chunk {
                let place = chunk * in_chunk + index;
                matrix[if is_transposed { place * depth + stretch } else { stretch * depth + place }] =
                    unpacked(&bytes, ty, index);
            }
        }
        Ok(matrix)
    }
}

/// Reads shared memory for the open group of products, as an agent of the warpgroup's `first` thread.
fn read_chunk(address: u64, first: &mut Member, view: &mut View) -> Result<[Byte; CHUNK_BYTES], Stop> {
    let mut bytes = [Byte::default(); CHUNK_BYTES];
    if view.memory(address).is_none_or(|(memory, at)| memory.read(at, &mut bytes).is_err()) {
        view.misses(ReportKind::OutOfBounds, address);
        return Err(Stop::Fault(format!("reads a matrix outside any object, at the shared address {address:#x}")));
    }
    if let Some(detector) = &mut view.sanitizer.detector {
        let agent = *first.copies.products.open.get_or_insert_with(|| detector.order.start_copy(first.thread.id));
        detector.record(
            &Touch::weak(first.thread.actor(), Access::Load, address, CHUNK_BYTES),
            agent,
            Kind::BulkRead,
            &[],
        );
    }
    Ok(bytes)
}

/// The generic address in a shared variable whose low bits a descriptor holds.
///
/// The machine gives the variables of all kernels their own addresses, which can span more than a descriptor does. So
/// where several match, it takes the one that the running functions name.
fn whole_address(low_bits: u64, thread: &Thread, view: &mut View) -> Result<u64, Stop> {
    let window = Space::Shared.window();
    let candidates = (window + FIRST_VARIABLE..=window + DYNAMIC_SHARED).step_by(DESCRIPTOR_RANGE as usize);
    // Address 0 of the window is a candidate too, since machine code has its shared memory there.
    let mut matches = Vec::from_iter(candidates.chain([window]).filter_map(|base| {
        let (memory, address) = view.memory(base + low_bits + thread.shared_offset)?;
        let object = memory.object(address).filter(|object| address < object.end())?;
        Some((address + thread.shared_offset, object.start - window))
    }));
    if matches.is_empty() {
        return Err(Stop::Fault("has a descriptor that points outside every shared variable".into()));
    }
    if matches.len() > 1 {
        let codes = Vec::from_iter(thread.callers.iter().map(|(frame, _)| frame.code).chain([thread.frame.code]));
        let named = codes.iter().flat_map(|code| code.shared_addresses.iter().map(|slot| code.slots[*slot].bits));
        matches.retain(|(_, variable)| named.clone().any(|address| address == *variable));
    }
    match matches[..] {
        [(address, _)] => Ok(address),
        _ => Err(Stop::Unsupported("the machine cannot tell which shared variable a `wgmma` descriptor means".into())),
    }
}
