//! Has rustc compile the generated Rust, with one start for all the cells of a context.

use super::cell::{Cell, Sabotage};
use crate::emit::rust::{self, Translations};
use crate::error::Result;
use crate::spec::{Catalogue, Toolchain};
use crate::toolchain::{Rustc, Toolbox};
use crate::worker::Failure;
use crate::{ptx, text};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::HashMap;

const KERNEL_START: &str = ".visible .entry ";

struct Compiler<'a> {
    rustc: Rustc,
    catalogue: &'a Catalogue,
    translations: Translations,
    sabotage: Option<Sabotage>,
}

/// Each cell's PTX, or why there is none.
type Outcomes = Vec<Result<String, String>>;

pub fn compile(
    toolbox: &Toolbox,
    toolchain: &Toolchain,
    cells: &[&Cell],
    sabotage: Option<Sabotage>,
    tick: &(dyn Fn() + Sync),
) -> Result<Vec<Result<String, Failure>>> {
    let (rustc, catalogue) = (toolbox.rustc(&toolchain.front)?, toolbox.project.catalogue()?);
    let compiler = Compiler { rustc, catalogue, translations: Translations::default(), sabotage };
    let mut by_target: HashMap<_, Vec<&Cell>> = HashMap::new();
    cells.iter().for_each(|cell| by_target.entry(cell.context.target.sm).or_default().push(cell));
    let compiled = by_target.into_par_iter().map(|(sm, cells)| {
        let outcomes = compiler.together(&cells)?;
        cells.iter().for_each(|_| tick());
        Ok((sm, outcomes.into_iter()))
    });
    let mut compiled: HashMap<_, _> = compiled.collect::<Result<_>>()?;
    let outcomes = cells.iter().filter_map(|cell| compiled.get_mut(&cell.context.target.sm)?.next());
    Ok(outcomes.map(|outcome| outcome.map_err(Failure::Rejected)).collect())
}

impl Compiler<'_> {
    /// Halves the cells until a fault, or a function besides the kernels, belongs to one of them.
    fn together(&self, cells: &[&Cell]) -> Result<Outcomes> {
        let context = cells[0].context;
        let decided = cells.iter().flat_map(|cell| &cell.decided).map(|decided| (&decided.1.symbol, decided.clone()));
        let decided: Vec<_> = decided.collect::<IndexMap<_, _>>().into_values().collect();
        let mut module = self.translations.module(self.catalogue, &decided, context);

        let untranslated = |cell: &&Cell| {
            let mut lowered = cell.outcomes().filter(|(_, outcome)| outcome.choice().is_some());
            let reason = lowered.find_map(|(variant, _)| module.refusals.get(&variant.symbol))?;
            Some(format!("`{}` {reason}; add a lowering or a refusal with `when = {{ rust = \"*\" }}`", cell.shim.name))
        };
        let faults: Vec<Option<String>> = cells.iter().map(untranslated).collect();
        let sound = cells.iter().zip(&faults).filter(|(_, fault)| fault.is_none());
        let kernels: Vec<_> = sound.flat_map(|(cell, _)| cell.kernels()).collect();

        let mut flags = rust::target_flags(context);
        if self.sabotage == Some(Sabotage::NoNomerge) {
            module.text = text::join(module.text.lines().filter(|line| !line.contains("convergence::")), "\n");
        } else {
            flags.extend(rust::convergence_flags(&context.host_version));
        }
        let compiled = self.rustc.compile_to_ptx(&rust::kernels(&module.text, &kernels), &flags)?;
        let own = |cell: &Cell, texts: &HashMap<&str, &str>| {
            let own = cell.kernels().into_iter().filter_map(|kernel| texts.get(kernel.name.as_str()).copied());
            own.fold(ptx::header(context.target.ptx, context.target.sm), |ptx, kernel| ptx + KERNEL_START + kernel)
        };
        Ok(match (compiled.as_deref().ok().and_then(only_kernels), &faults[..]) {
            (Some(texts), _) => {
                cells.iter().zip(faults).map(|(cell, fault)| fault.map_or_else(|| Ok(own(cell, &texts)), Err)).collect()
            }
            (None, [fault]) => vec![fault.clone().map_or(compiled.clone(), Err)],
            (None, _) => {
                let (first, second) = cells.split_at(cells.len() / 2);
                [self.together(first)?, self.together(second)?].concat()
            }
        })
    }
}

/// The text of each kernel from its name on, if the PTX holds nothing else.
fn only_kernels(ptx: &str) -> Option<HashMap<&str, &str>> {
    const DECLARATIONS: [&str; 6] = [".visible", ".extern", ".weak", ".func", ".global", ".const"];
    if ptx.lines().any(|line| DECLARATIONS.iter().any(|word| line.starts_with(word)) && !line.starts_with(KERNEL_START))
    {
        return None;
    }
    ptx.split(KERNEL_START).skip(1).map(|kernel| Some((kernel.split_once('(')?.0, kernel))).collect()
}
