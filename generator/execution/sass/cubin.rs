//! Reads from a cubin what its listing leaves out: parameters, constant banks, variables and the instructions' bits.

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SectionIndex, SymbolIndex, SymbolKind};
use rustc_hash::FxHashMap;
use std::error::Error;

/// The attributes of the sections `.nv.info` and `.nv.info.KERNEL`, with the names that nvdisasm prints.
const EIATTR_PARAM_CBANK: u8 = 0x0a;
const EIATTR_FRAME_SIZE: u8 = 0x11;
const EIATTR_MIN_STACK_SIZE: u8 = 0x12;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_KPARAM_INFO_V2: u8 = 0x45;
/// The format of an attribute whose value has a length. Any other has two bytes.
const EIFMT_SVAL: u8 = 4;
/// The bit in a symbol's `st_other` that marks a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;
/// The relocations that write a whole address, and the first of the eight that each write one byte of it.
const R_CUDA_64: u32 = 0x02;
const R_CUDA_G64: u32 = 0x04;
const R_CUDA_FUNC_DESC_64: u32 = 0x23;
const R_CUDA_G8_0: u32 = 0x54;

/// Initial bytes, with the addresses that the loader writes over them.
#[derive(Default)]
pub struct Data<'a> {
    pub size: u64,
    /// The bytes, without the zeros that may follow.
    pub bytes: &'a [u8],
    pub pointers: Vec<Pointer<'a>>,
}

/// One byte of an address.
#[derive(Clone)]
pub struct Pointer<'a> {
    pub offset: u64,
    pub symbol: &'a str,
    pub addend: i64,
    /// The number of less significant bytes in the address.
    pub significance: u32,
}

pub struct Variable<'a> {
    pub name: &'a str,
    /// The variable's offset in its section.
    pub offset: u64,
    pub data: Data<'a>,
}

pub struct Kernel<'a> {
    pub name: &'a str,
    /// Where the parameters start in constant bank 0. What lies before them is the driver's.
    pub first_parameter: u64,
    /// The offset and the size of each parameter.
    pub parameters: Vec<(u64, u64)>,
    /// The size of the stack, unless recursion or an indirect call leaves it open.
    pub stack_size: Option<u64>,
    /// The size of the kernel's own frame.
    pub frame_size: u64,
}

#[derive(Default)]
pub struct Cubin<'a> {
    pub sections: FxHashMap<&'a str, Data<'a>>,
    pub kernels: Vec<Kernel<'a>>,
    pub globals: Vec<Variable<'a>>,
    pub constants: Vec<Variable<'a>>,
    /// The functions that the driver has to supply.
    pub imports: Vec<&'a str>,
}

fn number(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes.iter().skip(offset).take(size).rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

impl<'a> Data<'a> {
    /// The size of a constant bank with this content, which ptxas may read 16 bytes at a time.
    pub fn bank_size(&self) -> u64 {
        self.size.next_multiple_of(16)
    }

    /// Notes the address that an entry of a relocation table asks for.
    fn relocate(&mut self, entry: &[u8], symbol: &'a str) -> Result<(), String> {
        let (offset, kind) = (number(entry, 0, 8), number(entry, 8, 4) as u32);
        let bytes = match (kind, kind.wrapping_sub(R_CUDA_G8_0)) {
            (R_CUDA_64 | R_CUDA_G64 | R_CUDA_FUNC_DESC_64, _) => 0..8,
            (_, byte @ ..8) => byte..byte + 1,
            _ => return Err(format!("it has a relocation of the unknown type {kind}")),
        };
        // An entry with no addend of its own leaves it in the data.
        let addend = match entry.len() > 16 {
            true => number(entry, 16, 8),
            false => number(self.bytes, offset as usize, bytes.len()) << (8 * bytes.start),
        } as i64;
        let pointer = |(significance, offset)| Pointer { offset, symbol, addend, significance };
        self.pointers.extend(bytes.zip(offset..).map(pointer));
        Ok(())
    }

    fn part(&self, offset: u64, size: u64) -> Self {
        let inside = self.pointers.iter().filter(|pointer| (offset..offset + size).contains(&pointer.offset));
        let pointers = inside.map(|pointer| Pointer { offset: pointer.offset - offset, ..*pointer }).collect();
        Self { size, bytes: self.bytes.get(offset as usize..(offset + size) as usize).unwrap_or_default(), pointers }
    }

    /// The values of one attribute in a section of them.
    fn attributes(&self, wanted: u8) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.bytes;
        let entries = std::iter::from_fn(move || {
            let (&[format, attribute, low, high], after) = rest.split_first_chunk()?;
            let length = if format == EIFMT_SVAL { u16::from_le_bytes([low, high]).into() } else { 0 };
            let value;
            (value, rest) = after.split_at_checked(length)?;
            Some((attribute, value))
        });
        entries.filter(move |(attribute, _)| *attribute == wanted).map(|(_, value)| value)
    }
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Box<dyn Error>> {
        let (file, mut cubin) = (object::read::elf::ElfFile64::<object::Endianness>::parse(bytes)?, Self::default());
        let section_name = |index: SectionIndex| file.section_by_index(index)?.name();
        if file.kind() == ObjectKind::Relocatable {
            return Err(
                "it is relocatable, and only the linker gives its variables and functions their addresses".into()
            );
        }
        for section in file.sections() {
            let data = Data { size: section.size(), bytes: section.data()?, pointers: Vec::new() };
            cubin.sections.insert(section.name()?, data);
        }
        // Relocations are found by their section's name, since ptxas 12.0 links them to the wrong table of symbols.
        for section in file.sections() {
            let name = section.name()?;
            let (prefix, target) = name.split_at(name.find(".nv.").unwrap_or(0));
            let holds_values = target.starts_with(".nv.constant") || target.starts_with(".nv.global");
            let (".rel" | ".rela", true, Some(data)) = (prefix, holds_values, cubin.sections.get_mut(target)) else {
                continue;
            };
            for entry in section.data()?.chunks(if prefix == ".rela" { 24 } else { 16 }) {
                let symbol = file.symbol_by_index(SymbolIndex(number(entry, 12, 4) as usize))?.name()?;
                data.relocate(entry, symbol)?;
            }
        }
        for symbol in file.symbols() {
            let (name, offset) = (symbol.name()?, symbol.address());
            if symbol.is_undefined() && symbol.elf_symbol().st_type() == object::elf::STT_FUNC {
                cubin.imports.push(name);
            }
            let Some(section) = symbol.section_index().map(section_name).transpose()? else { continue };
            let variable = || Variable { name, offset, data: cubin.sections[section].part(offset, symbol.size()) };
            match (symbol.kind(), section) {
                (SymbolKind::Data, ".nv.global" | ".nv.global.init") => cubin.globals.push(variable()),
                (SymbolKind::Data, ".nv.constant3") => cubin.constants.push(variable()),
                (SymbolKind::Text, _) if symbol.elf_symbol().st_other & STO_CUDA_ENTRY != 0 => {
                    cubin.kernels.push(cubin.kernel(name, symbol.index().0 as u64));
                }
                _ => {}
            }
        }
        Ok(cubin)
    }

    /// Whether the name is that of a global variable or of one of the driver's functions.
    pub fn declares(&self, name: &str) -> bool {
        self.imports.contains(&name) || self.globals.iter().any(|variable| variable.name == name)
    }

    /// The size of a kernel's shared memory, or `None` in a cubin for debugging, whose variables lie in another order.
    pub fn shared_size(&self, kernel: &str) -> Option<u64> {
        let size = self.sections.get(&*format!(".nv.shared.{kernel}")).map_or(0, |section| section.size);
        (size == 0 || !self.sections.contains_key(".nv_debug.shared") && !self.sections.contains_key(".debug_info"))
            .then_some(size)
    }

    fn kernel(&self, name: &'a str, symbol: u64) -> Kernel<'a> {
        let section = |name: &str| self.sections.get(name);
        let own =
            |attribute| section(&format!(".nv.info.{name}")).into_iter().flat_map(move |it| it.attributes(attribute));
        let old = own(EIATTR_KPARAM_INFO).map(|value| (number(value, 6, 2), number(value, 8, 4) >> 18));
        let large = own(EIATTR_KPARAM_INFO_V2).map(|value| (number(value, 6, 2), number(value, 8, 2)));
        let mut parameters = Vec::from_iter(old.chain(large));
        parameters.sort_unstable();
        let bank_size = section(&format!(".nv.constant0.{name}")).map_or(0, |bank| bank.size);
        let first_parameter = own(EIATTR_PARAM_CBANK).next().map_or(bank_size, |value| number(value, 4, 2));
        let stated = |attribute| {
            let mut sizes = section(".nv.info").into_iter().flat_map(|it| it.attributes(attribute));
            let size = sizes.find(|value| number(value, 0, 4) == symbol).map(|value| number(value, 4, 4));
            size.filter(|size| *size < u32::MAX.into())
        };
        let (stack_size, frame_size) = (stated(EIATTR_MIN_STACK_SIZE), stated(EIATTR_FRAME_SIZE).unwrap_or(0));
        Kernel { name, first_parameter, parameters, stack_size, frame_size }
    }
}
