//! Declares a cubin's variables and constant banks, with the initial bytes that ptxas gave them.

use super::Module;
use super::banks::{VARIABLE_BANK, variable_of};
use crate::execution::machine::Space;
use crate::execution::sass::cubin::{Data, Pointer};
use crate::execution::sass::{CONSTANT_MEMORY, SHARED_MEMORY};
use itertools::Itertools;
use std::fmt::Write;

/// The size of the shared memory that is declared, which is more than any GPU gives a block.
const SHARED_SIZE: u64 = 1 << 18;

impl Module<'_> {
    pub fn declare_variables(&self, ptx: &mut String) {
        let _ = writeln!(ptx, ".shared .align 16 .b8 {SHARED_MEMORY}[{SHARED_SIZE}];");
        self.cubin.imports.iter().for_each(|name| _ = writeln!(ptx, ".extern .func {name}();"));
        for variable in &self.cubin.globals {
            let align = 1 << (variable.offset | 16).trailing_zeros();
            self.declare(&format!(".global .align {align}"), variable.name, variable.data.size, &variable.data, ptx);
        }
        for (section, data) in self.cubin.sections.iter().sorted_by_key(|(name, _)| **name) {
            match section.strip_prefix(".nv.constant").and_then(|rest| rest.split('.').next()?.parse().ok()) {
                None | Some(0) => {}
                Some(VARIABLE_BANK) => self.declare(".const .align 16", CONSTANT_MEMORY, data.bank_size(), data, ptx),
                Some(_) => self.declare(".const .align 16", &variable_of(section), data.bank_size(), data, ptx),
            }
        }
    }

    fn declare(&self, kind: &str, name: &str, size: u64, data: &Data, ptx: &mut String) {
        let mut bytes = Vec::from_iter(data.bytes.iter().map(u8::to_string));
        for pointer in &data.pointers {
            if let Some(byte) = bytes.get_mut(pointer.offset as usize) {
                *byte = format!("{:#x}({})", 0xffu64 << (8 * pointer.significance), self.address(pointer));
            }
        }
        let value = if bytes.is_empty() { String::new() } else { format!(" = {{{}}}", bytes.join(",")) };
        let _ = writeln!(ptx, "{kind} .b8 {name}[{}]{value};", size.max(1));
    }

    /// The generic address of a constant variable or of code. The machine chooses those of other symbols.
    pub fn fixed_address(&self, symbol: &str) -> Option<u64> {
        let constant = self.cubin.constants.iter().find(|variable| variable.name == symbol);
        constant.map(|it| Space::Const.window() + it.offset).or(self.listing.labels.get(symbol).copied())
    }

    /// The generic address that the loader writes for a pointer.
    fn address(&self, Pointer { symbol, addend, .. }: &Pointer) -> String {
        match self.fixed_address(symbol) {
            Some(address) => format!("{:#x}", address.wrapping_add_signed(*addend)),
            None => format!("generic({symbol})+{addend}"),
        }
    }
}
