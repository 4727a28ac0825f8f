//! Has rustc compile the generated Rust, with one start for all the cells of a context.

use super::batch::{self, Compiled};
use super::cell::{Cell, Sabotage};
use crate::hosts::rust::{self, Translations};
use crate::toolchain::Toolbox;
use crate::worker::Failure;

pub const BATCH: usize = usize::MAX;

pub fn compile(
    toolbox: &Toolbox,
    translations: &Translations,
    cells: &[&Cell],
    sabotage: Option<Sabotage>,
) -> Compiled {
    let context = cells[0].context;
    let catalogue = toolbox.project.catalogue().map_err(Failure::Unavailable)?;
    let mut module = translations.module(catalogue, &batch::decided(cells), context);
    let kernels: Vec<_> = cells.iter().flat_map(|cell| cell.kernels()).collect();
    if let Some(reason) = kernels.iter().find_map(|kernel| module.refusals.get(&kernel.variant.symbol)) {
        let advice = "add a lowering or a refusal with `when = { rust = \"*\" }`";
        return Err(Failure::Rejected(format!("it {reason}; {advice}")));
    }
    let mut flags = rust::target_flags(context);
    if sabotage == Some(Sabotage::NoNomerge) {
        module.text = itertools::join(module.text.lines().filter(|line| !line.contains("convergence::")), "\n");
    } else {
        flags.extend(rust::convergence_flags(&context.host_version));
    }
    let source = rust::kernels(&module.text, &kernels);
    let compiled = toolbox.rustc(&context.toolchain.front).and_then(|rustc| rustc.compile_to_ptx(&source, &flags));
    compiled.map_err(Failure::Unavailable)?.map_err(Failure::Rejected)
}
