//! Why a project gives each of its cells the lowering that it does, for the review page.

use super::explain::Explanation;
use crate::base::error::Result;
use crate::commands::test::CellResult;
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::spec::Shim;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::HashMap;

/// The reason for each cell of a shim. Where it cannot be worked out, the text says why.
pub fn of(toolbox: Result<&Toolbox>, cells: &[Option<&CellResult>]) -> Vec<Option<String>> {
    let unknown = |error| Some(format!("The reason is not known: {error}"));
    match toolbox.and_then(|toolbox| explain_all(toolbox, cells)) {
        Ok(reasons) => reasons.into_iter().map(|reason| reason?.map_or_else(unknown, Some)).collect(),
        Err(error) => cells.iter().map(|cell| cell.and_then(|_| unknown(error.clone()))).collect(),
    }
}

fn explain_all(toolbox: &Toolbox, cells: &[Option<&CellResult>]) -> Result<Vec<Option<Result<String>>>> {
    let (matrix, catalogue) = (&toolbox.project.matrix, toolbox.project.catalogue()?);
    // The lock's facts about calls are read on demand.
    toolbox.facts.load(&toolbox.project, &catalogue.calls(catalogue.shims()))?;
    let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
    let shims: HashMap<&str, &Shim> = catalogue.shims().iter().map(|shim| (shim.name.as_str(), shim)).collect();
    let context = |(name, sm)| {
        ((name, sm), matrix.toolchain(name).and_then(|it| Context::new(it, sm, matrix.ptx, dispatcher.lock)))
    };
    let contexts: HashMap<_, _> =
        cells.iter().flatten().map(|cell| (&*cell.toolchain, cell.sm)).unique().map(context).collect();
    let reason = |cell: &CellResult| {
        let (shim, context) = (shims.get(&*cell.shim)?, contexts[&(&*cell.toolchain, cell.sm)].as_ref());
        Some(context.map_err(Clone::clone).and_then(|context| explain(dispatcher, shim, context)))
    };
    Ok(cells.par_iter().map(|cell| reason((*cell)?)).collect())
}

fn explain(dispatcher: Dispatcher, shim: &Shim, context: &Context) -> Result<String> {
    let mut groups: IndexMap<Vec<String>, Vec<&str>> = IndexMap::new();
    for variant in &shim.variants {
        let decision = dispatcher.decide(shim, variant, context)?;
        groups.entry(Explanation::of(shim, variant, context, &decision).reasons).or_default().push(&variant.symbol);
    }
    let heading = |symbols: &[&str]| if groups.len() > 1 { symbols.join(", ") + ":\n" } else { String::new() };
    Ok(groups.iter().map(|(reasons, symbols)| heading(symbols) + &reasons.join("\n")).join("\n"))
}
