//! Joins the code of several cubins in one file, since nvdisasm reads only one, and splits the listing again. The file
//! is good for nothing else: each later cubin gives only its code sections and their symbols.

use itertools::Itertools;
use object::elf::{FileHeader64, SHN_LORESERVE, SHT_REL, SHT_RELA, SHT_SYMTAB, SectionHeader64};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, pod};

type Section = SectionHeader64<LE>;

/// The bits of a code section's `sh_info` that give its function's symbol.
const SYMBOL_BITS: u32 = 0xff_ffff;
const ALIGNMENT: usize = 128;

/// What precedes each section in a listing.
const RULE: &str = "\n//--------------------- ";

/// What the names from the cubin at this position end in. No PTX name can hold it.
fn suffix(position: usize) -> String {
    format!("$.{position}.$")
}

fn is_code(file: &ElfFile64<LE>, section: &Section) -> bool {
    file.elf_section_table().section_name(LE, section).is_ok_and(|name| name.starts_with(b".text."))
}

/// What cubins must have in common to be joined: the ABI and the target. Code that has relocations cannot be joined.
pub fn kind(cubin: &[u8]) -> Option<(u8, u8, u32)> {
    let file = ElfFile64::<LE>::parse(cubin).ok()?;
    let (header, sections) = (file.elf_header(), file.elf_section_table().iter().as_slice());
    let relocates_code = |section: &Section| {
        [SHT_REL, SHT_RELA].contains(&section.sh_type.get(LE))
            && section.sh_size.get(LE) > 0
            && sections.get(section.sh_info.get(LE) as usize).is_some_and(|target| is_code(&file, target))
    };
    let kind = (header.e_ident.os_abi, header.e_ident.abi_version, header.e_flags.get(LE));
    (!sections.iter().any(relocates_code)).then_some(kind)
}

/// The first cubin, with the code of the others added. They must be of one [`kind`].
pub fn join(cubins: &[&[u8]]) -> Option<Vec<u8>> {
    let (mut out, first) = (cubins.first()?.to_vec(), ElfFile64::<LE>::parse(cubins[0]).ok()?);
    let mut sections = first.elf_section_table().iter().copied().collect_vec();
    let symbol_table = sections.iter().position(|section| section.sh_type.get(LE) == SHT_SYMTAB)?;
    let tables =
        [first.elf_header().e_shstrndx.get(LE).into(), sections[symbol_table].sh_link.get(LE) as usize, symbol_table];
    let contents = tables.map(|index| Some(sections.get(index)?.data(LE, cubins[0]).ok()?.to_vec()));
    let [Some(mut section_names), Some(mut symbol_names), Some(mut symbols)] = contents else { return None };

    for (position, cubin) in cubins.iter().enumerate().skip(1) {
        let file = ElfFile64::<LE>::parse(cubin).ok()?;
        let add_name = |table: &mut Vec<u8>, name: &[u8]| {
            let offset = u32::try_from(table.len()).ok();
            table.extend([name, suffix(position).as_bytes(), b"\0"].concat());
            offset
        };
        for (index, original) in file.elf_section_table().enumerate().filter(|(_, it)| is_code(&file, it)) {
            let (mut section, info) = (*original, original.sh_info.get(LE));
            let name = file.elf_section_table().section_name(LE, original).ok()?;
            section.sh_name.set(LE, add_name(&mut section_names, name)?);
            section.sh_link.set(LE, symbol_table as u32);
            place(&mut out, &mut section, original.data(LE, *cubin).ok()?);
            let own = file.elf_symbol_table().enumerate().filter(|(_, it)| usize::from(it.st_shndx.get(LE)) == index.0);
            for (number, original) in own {
                let (mut symbol, name) = (*original, file.elf_symbol_table().symbol_name(LE, original).ok()?);
                if number.0 == (info & SYMBOL_BITS) as usize {
                    section.sh_info.set(LE, info & !SYMBOL_BITS | (symbols.len() / size_of_val(&symbol)) as u32);
                }
                symbol.st_name.set(LE, add_name(&mut symbol_names, name)?);
                symbol.st_shndx.set(LE, sections.len() as u16);
                symbols.extend(pod::bytes_of(&symbol));
            }
            sections.push(section);
        }
    }

    for (index, table) in tables.into_iter().zip([section_names, symbol_names, symbols]) {
        place(&mut out, &mut sections[index], &table);
    }
    let count = u16::try_from(sections.len()).ok().filter(|count| *count < SHN_LORESERVE)?;
    let offset = append(&mut out, pod::bytes_of_slice(&sections));
    let (header, _) = pod::from_bytes_mut::<FileHeader64<LE>>(&mut out).ok()?;
    header.e_shoff.set(LE, offset);
    header.e_shnum.set(LE, count);
    Some(out)
}

fn append(file: &mut Vec<u8>, bytes: &[u8]) -> u64 {
    let offset = file.len().next_multiple_of(ALIGNMENT);
    file.resize(offset, 0);
    file.extend(bytes);
    offset as u64
}

fn place(file: &mut Vec<u8>, section: &mut Section, bytes: &[u8]) {
    section.sh_offset.set(LE, append(file, bytes));
    section.sh_size.set(LE, bytes.len() as u64);
}

/// The listing of each of `count` joined cubins. One with a jump table has none, since the labels of its targets come
/// from a section that was left out.
pub fn split(listing: &str, count: usize) -> Vec<Option<String>> {
    let mut listings = vec![String::new(); count];
    for section in listing.split(RULE).filter(|section| section.starts_with(".text.")) {
        let name = section.split_whitespace().next().unwrap_or_default();
        let position = (1..count).find(|position| name.ends_with(&suffix(*position))).unwrap_or(0);
        listings[position].extend([RULE, &section.replace(&suffix(position), "")]);
    }
    listings.into_iter().map(|listing| (!listing.is_empty() && !listing.contains(" BRX")).then_some(listing)).collect()
}
