//! Asynchronous copies. A copy in a group completes as late as it may, which exposes a missing wait.

use super::cluster::{Member, View, in_block, malformed};
use super::wgmma::InFlight;
use crate::execution::machine::access::check_alignment;
use crate::execution::machine::code::{Instruction, Update};
use crate::execution::machine::cooperation::CopyOp;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::Type;
use crate::execution::machine::value::{Byte, Word};

const BULK_ALIGN: usize = 16;
/// The limit on one bulk copy, which is more than a block's shared memory.
pub const LARGEST_BULK: u64 = 256 << 10;
/// The most bytes in flight for one thread, so that an endless loop of copies cannot use up the host's memory.
const MOST_BYTES: usize = 1 << 20;

pub struct Transfer {
    to: u64,
    bytes: Vec<Byte>,
    pub reduction: Option<(Update, Type)>,
    is_bulk: bool,
    /// The number of groups of the same kind that were committed before this copy started.
    group: u64,
}

/// A thread's copies that have not landed, and its matrix products that have not finished.
#[derive(Default)]
pub struct Copies {
    pending: Vec<Transfer>,
    pending_bytes: usize,
    /// The number of committed groups of plain copies, and that of bulk copies.
    committed: [u64; 2],
    pub products: InFlight,
}

impl Member<'_> {
    pub fn copy(&mut self, op: CopyOp, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        match op {
            CopyOp::Start { has_hint } => {
                let size =
                    Some(self.number(at, 2, view)?).filter(|size| matches!(size, 4 | 8 | 16)).ok_or_else(malformed)?;
                let present = match at.inputs[..at.inputs.len() - usize::from(has_hint)].get(3) {
                    None => size,
                    // The predicate says to ignore the source.
                    Some(operand) if operand.width == 1 => size * (1 - self.number(at, 3, view)?),
                    Some(_) => self.number(at, 3, view)?,
                };
                let transfer = self.fetch(at, false, size, present, view)?;
                self.start(transfer, view)
            }
            CopyOp::StartBulk(reduction) => {
                let transfer = self.fetch_bulk(at, view)?;
                self.start(Transfer { reduction, ..transfer }, view)
            }
            CopyOp::BulkToMbarrier { multicasts } => {
                let transfer = self.fetch_bulk(at, view)?;
                self.deliver(vec![transfer], at, 3, multicasts.then_some(4), view)
            }
            CopyOp::Tensor(op) => self.tensor(op, at, view),
            CopyOp::ValueToMbarrier(update, ty) => {
                let (to, mut bytes) = (self.number(at, 0, view)?, vec![Byte::default(); ty.bytes() as usize]);
                check_alignment("writes", to, bytes.len(), bytes.len())?;
                Word::exact(self.number(at, 1, view)?).to_bytes(&mut bytes);
                let reduction = update.map(|update| (update, ty));
                self.land(&Transfer { to, bytes, reduction, is_bulk: false, group: 0 }, view)?;
                let barrier = self.number(at, 2, view)?;
                view.mbarrier(barrier)?.advance(0, -(ty.bytes() as i64)).map(drop)
            }
            CopyOp::Commit { is_bulk } => {
                self.copies.committed[usize::from(is_bulk)] += 1;
                Ok(())
            }
            CopyOp::Wait { is_bulk } => {
                let done = self.copies.committed[usize::from(is_bulk)].saturating_sub(self.number(at, 0, view)?);
                self.land_all(|transfer| transfer.is_bulk == is_bulk && transfer.group < done, view)
            }
            CopyOp::WaitAll => self.land_all(|transfer| !transfer.is_bulk, view),
            // The sources were read when the copies started.
            CopyOp::WaitForSources => Ok(()),
            CopyOp::Arrive { increments } => {
                self.land_all(|transfer| !transfer.is_bulk, view)?;
                let barrier = self.number(at, 0, view)?;
                view.mbarrier(barrier)?.advance(u64::from(!increments), 0).map(drop)
            }
        }
    }

    /// `st.bulk`, which unlike the copies has finished when it returns.
    pub fn store_zeros(&mut self, at: &Instruction, view: &mut View) -> Result<(), Stop> {
        let (to, size) = (self.number(at, 0, view)?, self.number(at, 1, view)?);
        if size > LARGEST_BULK || !size.is_multiple_of(8) || Space::of(to) != Space::Shared {
            return Err(Stop::Fault(format!(
                "zeroes {size} bytes, which must be a multiple of 8 and lie in shared memory"
            )));
        }
        if size == 0 { Ok(()) } else { self.thread.write_bytes(to, &vec![Byte::exact(0); size as usize], view) }
    }

    pub fn finish_copies(&mut self, view: &mut View) -> Result<(), Stop> {
        self.land_all(|_| true, view)
    }

    fn fetch_bulk(&self, at: &Instruction, view: &mut View) -> Result<Transfer, Stop> {
        let size = self.number(at, 2, view)?;
        if size > LARGEST_BULK || !size.is_multiple_of(BULK_ALIGN as u64) {
            return Err(Stop::Fault(format!(
                "copies {size} bytes in bulk, which must be a multiple of {BULK_ALIGN} and fit shared memory"
            )));
        }
        self.fetch(at, true, size, size, view)
    }

    /// Reads the `present` bytes of the source, and pads them with zeros.
    fn fetch(
        &self,
        at: &Instruction,
        is_bulk: bool,
        size: u64,
        present: u64,
        view: &mut View,
    ) -> Result<Transfer, Stop> {
        let (to, from, size) = (self.number(at, 0, view)?, self.number(at, 1, view)?, size as usize);
        let align = if is_bulk { BULK_ALIGN } else { size };
        check_alignment("reads", from, size, align).and(check_alignment("writes", to, size, align))?;
        let mut bytes = vec![Byte::default(); size];
        let read =
            bytes.get_mut(..present as usize).ok_or_else(|| Stop::Fault("reads more bytes than it copies".into()))?;
        if !read.is_empty() {
            self.thread.read_bytes(from, read, view)?;
        }
        Ok(self.transfer(to, bytes, is_bulk))
    }

    pub fn transfer(&self, to: u64, bytes: Vec<Byte>, is_bulk: bool) -> Transfer {
        Transfer { to, bytes, reduction: None, is_bulk, group: self.copies.committed[usize::from(is_bulk)] }
    }

    /// Lands transfers at once, and reports their bytes to the mbarrier that the operand names. A multicast does both in
    /// each block of the mask that the operand `mask` holds.
    pub fn deliver(
        &mut self,
        mut transfers: Vec<Transfer>,
        at: &Instruction,
        operand: usize,
        mask: Option<usize>,
        view: &mut View,
    ) -> Result<(), Stop> {
        let barrier = self.number(at, operand, view)?;
        let ranks = match mask {
            Some(mask) => {
                let blocks = self.number(at, mask, view)?;
                (0..super::LARGEST_CLUSTER).filter(|rank| blocks >> rank & 1 == 1).map(Some).collect()
            }
            None => vec![None],
        };
        let size: usize = transfers.iter().map(|transfer| transfer.bytes.len()).sum();
        for rank in ranks {
            let moved = |address| rank.map_or(address, |rank| in_block(address, rank));
            for transfer in &mut transfers {
                transfer.to = moved(transfer.to);
                self.land(transfer, view)?;
            }
            view.mbarrier(moved(barrier))?.advance(0, -(size as i64))?;
        }
        Ok(())
    }

    pub fn start(&mut self, transfer: Transfer, view: &mut View) -> Result<(), Stop> {
        view.sanitizer.reserve(self.thread.actor(), transfer.to, transfer.bytes.len());
        self.copies.pending_bytes += transfer.bytes.len().max(BULK_ALIGN);
        self.copies.pending.push(transfer);
        if self.copies.pending_bytes > MOST_BYTES { Err(Stop::OverBudget) } else { Ok(()) }
    }

    fn land_all(&mut self, is_due: impl Fn(&Transfer) -> bool, view: &mut View) -> Result<(), Stop> {
        for transfer in Vec::from_iter(self.copies.pending.extract_if(.., |transfer| is_due(transfer))) {
            self.copies.pending_bytes -= transfer.bytes.len().max(BULK_ALIGN);
            self.land(&transfer, view)?;
        }
        Ok(())
    }

    fn land(&mut self, Transfer { to, bytes, reduction, .. }: &Transfer, view: &mut View) -> Result<(), Stop> {
        let Some((update, ty)) = reduction else { return self.thread.write_bytes(*to, bytes, view) };
        let (mut target, size) = (bytes.clone(), ty.bytes() as usize);
        self.thread.read_bytes(*to, &mut target, view)?;
        for (old, value) in target.chunks_mut(size).zip(bytes.chunks(size)) {
            update.apply(Word::from_bytes(old), Word::from_bytes(value), Space::of(*to)).to_bytes(old);
        }
        self.thread.write_bytes(*to, &target, view)
    }
}
