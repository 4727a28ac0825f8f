//! Special registers, and constant banks. Bank 0 holds what the driver tells a kernel, and then its parameters.

use super::Lifter;
use super::kernel::STACK_TOP;
use super::values::{Value, Width, ZERO, braces, hex};
use crate::execution::machine::Space;
use crate::execution::sass::SHARED_MEMORY;
use crate::execution::sass::operand::{Kind, Operand};

/// The bank of the module's constant variables.
pub const VARIABLE_BANK: u32 = 3;

/// What the driver writes before the parameters.
#[derive(Clone, Copy)]
enum Field {
    /// A special register of PTX, or one for each axis if its name ends in a dot.
    Special(&'static str),
    /// The inverse of a cluster's size on each axis, as a float that is rounded up.
    InverseClusterSize,
    /// The generic address of a space's address 0, in 64 bits.
    Window(Space),
    /// The generic address of the bank itself, or of its first parameter, in 64 bits.
    OwnAddress {
        of_parameters: bool,
    },
    StackTop,
    /// `%envreg0` and those that follow it, to this number of registers.
    Environment(u64),
    GridId,
    /// This many words that change no result here: the policy for caches, the shared memory that the system reserves, or
    /// the choice between two fences.
    Zeros(u64),
}

use Field::*;

const UP_TO_HOPPER: [(u64, Field); 8] = [
    (0x0, Special("ntid.")),
    (0xc, Special("nctaid.")),
    (0x20, Window(Space::Local)),
    (0x28, StackTop),
    (0x2c, Special("dynamic_smem_size")),
    (0x30, GridId),
    (0x10c, Special("nsmid")),
    (0x114, Zeros(1)),
];
const BEFORE_HOPPER: [(u64, Field); 5] = [
    (0x18, Window(Space::Shared)),
    (0x40, OwnAddress { of_parameters: false }),
    (0x50, Window(Space::Const)),
    (0x88, Environment(32)),
    (0x118, Zeros(2)),
];
const HOPPER: [(u64, Field); 10] = [
    (0x40, Environment(32)),
    (0xd0, Window(Space::Const)),
    (0x140, Special("is_explicit_cluster")),
    (0x144, Special("cluster_nctaid.")),
    (0x150, InverseClusterSize),
    (0x15c, Special("nclusterid.")),
    (0x188, Special("cluster_nctarank")),
    (0x18c, Zeros(1)),
    (0x198, OwnAddress { of_parameters: true }),
    (0x208, Zeros(2)),
];
const BLACKWELL: [(u64, Field); 17] = [
    (0x120, Window(Space::Const)),
    (0x140, GridId),
    (0x16c, Zeros(1)),
    (0x250, Environment(3)),
    (0x2a0, Special("cluster_nctaid.")),
    (0x2ac, Special("dynamic_smem_size")),
    (0x2b0, InverseClusterSize),
    (0x2c0, Special("nclusterid.")),
    (0x2cc, Special("cluster_nctarank")),
    (0x2d0, Special("nsmid")),
    (0x2f8, Window(Space::Local)),
    (0x348, OwnAddress { of_parameters: true }),
    (0x358, Zeros(2)),
    (0x360, Special("ntid.")),
    (0x36c, Special("is_explicit_cluster")),
    (0x370, Special("nctaid.")),
    (0x37c, StackTop),
];
/// Blackwell has a copy of these fields for each kind of cluster, which `SR_CgaSize` selects.
const PER_CLUSTER_KIND: std::ops::Range<u64> = 0x250..0x2d0;

const SPECIAL_REGISTERS: [(&str, &str); 19] = [
    ("TID.X", "%tid.x"),
    ("TID.Y", "%tid.y"),
    ("TID.Z", "%tid.z"),
    ("CTAID.X", "%ctaid.x"),
    ("CTAID.Y", "%ctaid.y"),
    ("CTAID.Z", "%ctaid.z"),
    ("LANEID", "%laneid"),
    ("EQMASK", "%lanemask_eq"),
    ("LTMASK", "%lanemask_lt"),
    ("LEMASK", "%lanemask_le"),
    ("GTMASK", "%lanemask_gt"),
    ("GEMASK", "%lanemask_ge"),
    ("CgaSize", ZERO),
    ("SMEMSZ", "%total_smem_size"),
    ("VIRTUALSMID", "%smid"),
    ("CLOCKLO", "%clock"),
    ("CLOCKHI", "%clock_hi"),
    ("GLOBALTIMERLO", "%globaltimer_lo"),
    ("GLOBALTIMERHI", "%globaltimer_hi"),
];

impl Field {
    fn words(self) -> u64 {
        match self {
            Special(name) if name.ends_with('.') => 3,
            InverseClusterSize => 3,
            Special(_) | StackTop => 1,
            Window(_) | OwnAddress { .. } | GridId => 2,
            Environment(count) | Zeros(count) => count,
        }
    }
}

/// The variable that holds a section of constants.
pub fn variable_of(section: &str) -> String {
    section.replace('.', "$")
}

impl Lifter<'_> {
    /// `CS2R` reads 64 bits unless it has `.32`, and the others read 32.
    pub fn special_register(&mut self, mnemonic: &str) -> Option<()> {
        let [destination, Operand { kind: Kind::Name(name), .. }] = self.take_all()? else { return None };
        let width = if mnemonic.starts_with('C') && !self.modifiers.flag("32") { Width::Wide } else { Width::Word };
        let value = match (name, width) {
            ("SRZ", _) => ZERO.into(),
            ("SR_CLOCKLO", Width::Wide) => "%clock64".into(),
            ("SR_GLOBALTIMERLO", Width::Wide) => "%globaltimer".into(),
            (_, Width::Wide) => return None,
            ("SR_SWINHI", _) => hex(Space::Shared.window() >> 32),
            // Machine code builds shared addresses from this register. Validation also gives a rank to blocks that
            // share one memory but form no cluster.
            ("SR_CgaCtaId", _) => {
                let place = self.word("shr.u32", &[SHARED_MEMORY, "24"]);
                self.word("or.b32", &[&place, "%cluster_ctarank"])
            }
            ("SR_VIRTID", _) => self.word("shl.b32", &["%warpid", "8"]),
            ("SR_VIRTCFG", _) => self.word("shl.b32", &["%nwarpid", "8"]),
            _ => SPECIAL_REGISTERS.iter().find(|(known, _)| Some(*known) == name.strip_prefix("SR_"))?.1.into(),
        };
        self.set(&destination, width, &value)
    }

    pub fn load_constant(&mut self) -> Option<()> {
        let ((ty, count), [destination, source]) = (self.access_type(), self.take_all()?);
        let Kind::Constant(bank, mut terms) = source.kind else { return None };
        let mut words = Vec::new();
        for _ in 0..count {
            words.push(self.constant(bank, &terms, ty)?);
            terms.push(Operand::parse("0x4"));
        }
        for (words, registers) in words.chunks(2).zip(self.registers(&destination, count, "_")?.chunks(2)) {
            match (registers, words) {
                ([register], [word]) => self.emit("mov.b32", &[register, word]),
                _ => self.emit("mov.b64", &[&braces(registers), &braces(words)]),
            }
        }
        Some(())
    }

    /// Reads a value of a PTX type from a bank.
    pub fn constant(&mut self, bank: u32, terms: &[Operand], ty: &str) -> Option<Value> {
        let (index, offset) = self.narrow_address(terms)?;
        let width = if ty == "b64" { Width::Wide } else { Width::Word };
        let is_static = index == ZERO || self.module.sm.number >= 100 && PER_CLUSTER_KIND.contains(&offset);
        let section = |name: String| Some((self.module.cubin.sections.get(name.as_str())?.bank_size(), name));
        let (space, base, range) = match bank {
            0 if is_static && offset < self.kernel.first_parameter => return self.driver_value(offset, ty),
            0 => ("local", self.kernel.copy_of(0), self.kernel.copied_range()),
            _ => {
                let own = section(format!(".nv.constant{bank}.{}", self.section.name));
                let (size, name) = own.or_else(|| section(format!(".nv.constant{bank}")))?;
                ("const", if bank == VARIABLE_BANK { ZERO.into() } else { variable_of(&name) }, 0..size)
            }
        };
        let address = self.word("add.u32", &[&base, &index]);
        let (opcode, address) = (format!("ld.{space}.{ty}"), format!("[{address}+{}]", offset as i64));
        if index == ZERO && range.contains(&offset) {
            return Some(self.compute(width, &opcode, &[&address]));
        }
        // A read past the end of a bank does not fault, so ptxas may move one above the test that guards it.
        let place = self.word("add.u32", &[&index, &hex(offset.wrapping_sub(range.start) & 0xffff_ffff)]);
        let is_inside = self.test("setp.lt.u32", &[&place, &hex(range.end - range.start)]);
        let value = self.compute(width, &format!("mov.b{}", width.bits()), &[ZERO]);
        self.emit_if(Some(&is_inside), &opcode, &[&value, &address]);
        Some(value)
    }

    fn driver_value(&mut self, offset: u64, ty: &str) -> Option<Value> {
        let word = self.driver_word(offset)?;
        match ty {
            "b32" => Some(word),
            "b64" => self.driver_word(offset + 4).map(|high| self.join(Width::Wide, &word, &high)),
            _ => Some(self.word(&format!("cvt.s32.{ty}"), &[&word])),
        }
    }

    fn driver_word(&mut self, offset: u64) -> Option<Value> {
        let tables: &[&[(u64, Field)]] = match self.module.sm.number {
            ..90 => &[&UP_TO_HOPPER, &BEFORE_HOPPER],
            90..100 => &[&UP_TO_HOPPER, &HOPPER],
            100.. => &[&BLACKWELL],
        };
        let holds = |(start, field): &&(u64, Field)| (*start..start + 4 * field.words()).contains(&offset);
        let (start, field) = tables.iter().copied().flatten().find(holds).filter(|_| offset.is_multiple_of(4))?;
        let index = (offset - start) as usize / 4;
        let axis = ["x", "y", "z"][index % 3];
        Some(match *field {
            Special(name) if name.ends_with('.') => self.word("mov.u32", &[&format!("%{name}{axis}")]),
            Special(name) => self.word("mov.u32", &[&format!("%{name}")]),
            InverseClusterSize => {
                let size = self.word("cvt.rn.f32.u32", &[&format!("%cluster_nctaid.{axis}")]);
                self.word("rcp.rp.f32", &[&size])
            }
            Window(Space::Shared) if index == 0 => self.word("mov.u32", &[SHARED_MEMORY]),
            Window(space) => hex(space.window() >> (32 * index) & 0xffff_ffff),
            OwnAddress { of_parameters } => {
                let offset = if of_parameters { self.kernel.first_parameter } else { 0 };
                let address = self.wide("cvta.local.u64", &[&self.kernel.copy_of(offset)]);
                self.split(&address, Width::Word)[index].clone()
            }
            StackTop => STACK_TOP.into(),
            Environment(_) => self.word("mov.u32", &[&format!("%envreg{index}")]),
            GridId => {
                let number = self.wide("mov.u64", &["%gridid"]);
                self.split(&number, Width::Word)[index].clone()
            }
            Zeros(_) => ZERO.into(),
        })
    }
}
