//! Asynchronous copies: of a few bytes, in bulk, and of tensors.

use super::Lifter;
use super::memory::following;
use super::values::{TRUE, Value, Width, ZERO, braces, hex};
use crate::execution::sass::operand::{Kind, Operand};

const TO_MBARRIER: &str = "mbarrier::complete_tx::bytes";
const REDUCTIONS: [&str; 8] = ["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR"];

impl Lifter<'_> {
    /// `LDGSTS to, from [, p]` copies from global to shared memory, or fills with zeros if `p` is false. With `.ZFILL`, the
    /// bits of `from` below its alignment count the zeros at the end.
    pub fn copy_to_shared(&mut self) -> Option<()> {
        let (_, (_, words), to, from) = (self.ordering(), self.access_type(), self.take()?, self.take()?);
        let (to, mut from, size) =
            (self.address_in(".shared", &to)?, self.generic_address(&from)?, 4 * u64::from(words));
        let mut present = hex(size);
        if self.modifiers.flag("ZFILL") {
            let low = self.word("cvt.u32.u64", &[&from]);
            let zeros = self.word("and.b32", &[&low, &hex(size - 1)]);
            (from, present) =
                (self.wide("and.b64", &[&from, &hex(!(size - 1))]), self.word("sub.u32", &[&present, &zeros]));
        }
        let is_read = if self.operands.is_empty() { TRUE.into() } else { self.take_truth()? };
        let present = self.word("selp.b32", &[&present, ZERO, &is_read]);
        self.emit("cp.async.ca.shared.global", &[&to, &format!("[{from}]"), &hex(size), &present]);
        Some(())
    }

    /// Scoreboard 0 counts the groups of copies, and the others concern only scheduling.
    pub fn wait_for_scoreboard(&mut self) -> Option<()> {
        if self.modifiers.flag("LE") && self.take()?.kind == Kind::Name("SB0") {
            let pending = self.take_word()?;
            self.emit("cp.async.wait_group", &[&pending]);
        }
        self.operands.clear();
        Some(())
    }

    /// Takes brackets around the first of several registers, and reads `count` of them.
    fn take_register_block(&mut self, count: u32) -> Option<Vec<Value>> {
        let Kind::Address(terms) = self.take()?.kind else { return None };
        let [first] = &terms[..] else { return None };
        self.registers(first, count, ZERO)
    }

    fn take_global_address(&mut self) -> Option<Value> {
        let address = self.take()?;
        self.generic_address(&address)
    }

    fn drop_cache_policy(&mut self) {
        self.operands.retain(|operand| !matches!(operand.kind, Kind::Name(name) if name.starts_with("desc[")));
    }

    /// Emits a bulk store that completes at once, so that it does not matter which lane waits for it.
    fn store_in_bulk(&mut self, opcode: &str, operands: &[&str]) {
        let waits: [(_, &[_]); 2] = [("cp.async.bulk.commit_group", &[]), ("cp.async.bulk.wait_group", &[ZERO])];
        self.once_for_warp(&[(opcode, operands), waits[0], waits[1]]);
    }

    /// `UBLKCP to, from, r`. The lower half of `r` counts 16 bytes each, and the upper one is the mask of a multicast. The
    /// register after a shared destination holds its mbarrier.
    pub fn bulk_copy(&mut self, mnemonic: &str) -> Option<()> {
        self.drop_cache_policy();
        let spaces = (self.modifiers.one_of(&["S", "G"])?, self.modifiers.one_of(&["S", "G"])?);
        let to = if spaces.0 == "S" { self.take_register_block(2)? } else { vec![self.take_global_address()?] };
        let (from, space) = match spaces.1 {
            "S" => (self.take_register_block(1)?.pop()?, "shared"),
            _ => (self.take_global_address()?, "global"),
        };
        let (packed, from) = (self.take_word()?, format!("[{from}]"));
        let (units, blocks) = (self.word("and.b32", &[&packed, "0xffff"]), self.word("shr.u32", &[&packed, "16"]));
        let (size, destination) = (self.word("shl.b32", &[&units, "4"]), format!("[{}]", to[0]));
        match (mnemonic, to.get(1)) {
            ("UBLKCP", Some(mbarrier)) => {
                let multicast = self.spell("MULTICAST", ".multicast::cluster");
                let operands = [destination.as_str(), &from, &size, &format!("[{mbarrier}]"), &blocks];
                let operands = &operands[..if multicast.is_empty() { 4 } else { 5 }];
                self.once_for_warp(&[(&format!("cp.async.bulk.shared.{space}.{TO_MBARRIER}{multicast}"), operands)]);
            }
            ("UBLKCP", None) => {
                self.store_in_bulk("cp.async.bulk.global.shared.bulk_group", &[&destination, &from, &size])
            }
            (_, None) => {
                let opcode = format!("cp.reduce.async.bulk.global.shared.bulk_group.{}", self.reduction()?);
                self.store_in_bulk(&opcode, &[&destination, &from, &size]);
            }
            _ => return None,
        }
        Some(())
    }

    /// Takes the operation and the type of a reduction, as PTX spells them.
    fn reduction(&mut self) -> Option<String> {
        let (operation, _) = (self.modifiers.one_of(&REDUCTIONS)?.to_lowercase(), self.modifiers.flag("RN"));
        Some(format!("{operation}.{}", self.atomic_type(&operation).0))
    }

    /// `UTMALDG block, map [, r]` loads a box. The registers of `block` hold the shared address, the mbarrier unless this is
    /// a store, and the coordinates. The upper half of `r` is the mask of a multicast.
    pub fn tensor_copy(&mut self, mnemonic: &str) -> Option<()> {
        self.drop_cache_policy();
        let axes: u32 = self.modifiers.take(|name| name.strip_suffix('D')?.parse().ok())?;
        let addresses = if mnemonic == "UTMALDG" { 2 } else { 1 };
        let (block, map) = (self.take_register_block(addresses + axes)?, self.take_global_address()?);
        let (shared, tensor) =
            (format!("[{}]", block[0]), format!("[{map}, {}]", braces(&block[addresses as usize..])));
        let store = format!("async.bulk.tensor.{axes}d.global.shared.bulk_group");
        match mnemonic {
            "UTMALDG" => {
                let multicast = self.spell("MULTICAST", ".multicast::cluster");
                let mut operands = vec![shared, tensor, format!("[{}]", block[1])];
                if !multicast.is_empty() {
                    let packed = self.take_word()?;
                    operands.push(self.word("shr.u32", &[&packed, "16"]));
                }
                let opcode = format!("cp.async.bulk.tensor.{axes}d.shared.global.{TO_MBARRIER}{multicast}");
                self.once_for_warp(&[(&opcode, &Vec::from_iter(operands.iter().map(String::as_str)))]);
            }
            "UTMASTG" => self.store_in_bulk(&format!("cp.{store}"), &[&tensor, &shared]),
            _ => {
                let operation = self.modifiers.one_of(&REDUCTIONS)?.to_lowercase();
                self.store_in_bulk(&format!("cp.reduce.{store}.{operation}"), &[&tensor, &shared]);
            }
        }
        Some(())
    }

    /// `STAS block, value` and `REDAS` reach another block's shared memory. `block` holds the address and the mbarrier.
    pub fn store_to_mbarrier(&mut self, mnemonic: &str) -> Option<()> {
        let (block, value) = (self.take_register_block(2)?, self.take()?);
        let (opcode, count) = match mnemonic {
            "STAS" => (format!("st.async.shared.{TO_MBARRIER}.b32"), self.access_type().1),
            _ => (format!("red.async.shared.{TO_MBARRIER}.{}", self.reduction()?), 1),
        };
        let width = if opcode.ends_with("64") { Width::Wide } else { Width::Word };
        for index in 0..count {
            let value = self.bits(&following(&value, index), width)?;
            self.emit(&opcode, &[&format!("[{}+{}]", block[0], 4 * index), &value, &format!("[{}]", block[1])]);
        }
        Some(())
    }

    /// The whole of a generic address, in one register.
    pub fn generic_address(&mut self, operand: &Operand) -> Option<Value> {
        let Kind::Address(terms) = &operand.kind else { return None };
        let (base, offset) = self.wide_address(terms)?;
        Some(self.wide("add.u64", &[&base, &hex(offset)]))
    }
}
