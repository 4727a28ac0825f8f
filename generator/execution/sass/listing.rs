//! Reads nvdisasm's listing into sections of instructions.

use rustc_hash::FxHashMap;

/// The size of every instruction from Volta on, in bytes.
pub const INSTRUCTION_SIZE: u64 = 16;

/// The code of one kernel or function, with the subroutines that ptxas placed after it.
pub struct Section<'a> {
    pub name: &'a str,
    /// The module's sections lie one after another. This is the address of the first instruction in that order.
    pub start: u64,
    pub instructions: Vec<Instruction<'a>>,
}

pub struct Instruction<'a> {
    pub text: &'a str,
    pub guard: Option<&'a str>,
    pub opcode: &'a str,
    pub operands: &'a str,
    pub is_labelled: bool,
}

#[derive(Default)]
pub struct Listing<'a> {
    pub sections: Vec<Section<'a>>,
    /// The address of each label and function.
    pub labels: FxHashMap<&'a str, u64>,
}

impl Section<'_> {
    pub fn end(&self) -> u64 {
        self.start + self.instructions.len() as u64 * INSTRUCTION_SIZE
    }
}

pub fn parse(text: &str) -> Listing<'_> {
    let (mut listing, mut address, mut is_labelled) = (Listing::default(), 0, false);
    for line in text.lines().map(str::trim) {
        if let Some(label) = line.strip_suffix(':') {
            if let Some(name) = label.strip_prefix(".text.") {
                listing.sections.push(Section { name, start: address, instructions: Vec::new() });
            }
            listing.labels.insert(label, address);
            is_labelled = true;
        } else if let Some((_, text)) = line.strip_prefix("/*").and_then(|line| line.split_once("*/"))
            && let Some(section) = listing.sections.last_mut()
        {
            section.instructions.push(instruction(text, std::mem::take(&mut is_labelled)));
            address += INSTRUCTION_SIZE;
        }
    }
    listing
}

fn instruction(line: &str, is_labelled: bool) -> Instruction<'_> {
    // Annotations and scheduling hints may follow the operands.
    let end = ["(*", " &", " ?", ";"].iter().filter_map(|mark| line.find(mark)).min().unwrap_or(line.len());
    let text = line[..end].trim();
    let (guard, rest) = match text.strip_prefix('@').and_then(|text| text.split_once(' ')) {
        Some((guard, rest)) => (Some(guard), rest.trim_start()),
        None => (None, text),
    };
    let (opcode, operands) = rest.split_once(' ').unwrap_or((rest, ""));
    Instruction { text, guard, opcode, operands, is_labelled }
}
