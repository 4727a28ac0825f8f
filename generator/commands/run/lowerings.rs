//! Groups the contexts in which a shim has the same PTX, so that each distinct lowering runs once.

use super::plan::Called;
use crate::base::error::Result;
use crate::commands::test::{CellResult, Status};
use crate::languages::Sm;
use crate::shims::dispatch::{Context, Dispatcher, Form};
use crate::shims::spec::Shim;
use indexmap::IndexMap;
use std::collections::HashMap;

/// Whether the target's warps run in lockstep. The driver compiles the same PTX alike for every target, except that
/// threads run in lockstep before Volta.
pub fn is_lockstep(sm: Sm) -> bool {
    sm.number < 70
}

#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    symbol: &'a str,
    ptx: &'a str,
    form: Form,
    is_lockstep: bool,
}

pub struct Lowerings<'a> {
    /// The distinct lowerings, each with its shim and the positions of the contexts that get it.
    distinct: IndexMap<Identity<'a>, (&'a str, Vec<usize>)>,
    /// Maps a variant's symbol and a context's position to the lowering's number and whether it involves an emulation.
    chosen: HashMap<(&'a str, usize), (usize, bool)>,
}

impl<'a> Lowerings<'a> {
    pub fn new(
        dispatcher: Dispatcher<'a>,
        contexts: &[&Context],
        shims: &[&'a Shim],
        cells: &'a [CellResult],
    ) -> Result<Self> {
        let passed = cells.iter().filter(|cell| cell.status == Status::Passed);
        let cells: HashMap<_, _> = passed.map(|cell| ((&cell.shim, &cell.toolchain, cell.sm), &*cell.text)).collect();
        let mut all = Self { distinct: IndexMap::new(), chosen: HashMap::new() };
        for (shim, variant) in shims.iter().flat_map(|shim| shim.variants.iter().map(move |variant| (*shim, variant))) {
            for (position, context) in contexts.iter().enumerate() {
                let Some(ptx) = cells.get(&(&shim.name, &context.toolchain.name, context.target.sm)) else { continue };
                let decided = dispatcher.closure([(shim, variant)], context)?;
                let form = decided[0].2.form();
                if form != Form::Refused {
                    let identity =
                        Identity { symbol: &variant.symbol, ptx, form, is_lockstep: is_lockstep(context.target.sm) };
                    let entry = all.distinct.entry(identity);
                    let is_emulated = decided.iter().any(|(_, _, outcome)| outcome.form() == Form::Emulated);
                    all.chosen.insert((&variant.symbol, position), (entry.index(), is_emulated));
                    entry.or_insert((&shim.name, Vec::new())).1.push(position);
                }
            }
        }
        Ok(all)
    }

    /// The number of the variant's lowering in that context, or `None` if the variant is refused or fails its cell.
    pub fn number(&self, (_, variant): Called<'a>, context: usize) -> Option<usize> {
        self.chosen.get(&(&*variant.symbol, context)).map(|(number, _)| *number)
    }

    pub fn is_emulated(&self, (_, variant): Called<'a>, context: usize) -> bool {
        self.chosen.get(&(&*variant.symbol, context)).is_some_and(|(_, is_emulated)| *is_emulated)
    }

    /// Maps each shim to the numbers and contexts of its lowerings.
    pub fn by_shim(&self) -> HashMap<&'a str, Vec<(usize, &[usize])>> {
        let mut grouped: HashMap<_, Vec<_>> = HashMap::new();
        for (number, (shim, contexts)) in self.distinct.values().enumerate() {
            grouped.entry(*shim).or_default().push((number, &contexts[..]));
        }
        grouped
    }
}
