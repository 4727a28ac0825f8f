//! Writes the module of each cell of an LLVM toolchain, so that `opt` and `llc` can be run on it by hand.

use super::cell::{Cell, Sabotage};
use super::llvm_host;
use crate::base::error::Result;
use crate::base::files;
use crate::dispatch::{Dispatcher, Form};
use crate::emit::llvm::Definitions;
use crate::emit::render;
use crate::lower::DEFAULT_PASSES;
use crate::measure::Grid;
use crate::spec::{Host, Shim};
use rayon::prelude::*;
use std::path::Path;

/// Says how many files it wrote. A refused cell has none.
pub fn dump(
    dispatcher: Dispatcher,
    grid: &Grid,
    shims: &[&Shim],
    sabotage: Option<Sabotage>,
    folder: &Path,
) -> Result<usize> {
    let definitions = Definitions::default();
    let contexts = grid.contexts.par_iter().filter(|context| context.toolchain.host() == Host::Llvm);
    let cells =
        contexts.flat_map_iter(|context| shims.iter().map(move |shim| Cell::plan(dispatcher, shim, context, sabotage)));
    let write = |cell: Cell| {
        if cell.form() == Form::Refused {
            return Ok(0);
        }
        let (shim, context, target) = (&cell.shim.name, cell.context, cell.context.target);
        let header = serde_json::json!({
            "shim": shim,
            "context": context.to_string(),
            "passes": DEFAULT_PASSES,
            "cpu": target.cpu,
            "feature": target.backend_ptx.feature(),
            "version": cell.version(),
            "sm": target.sm,
        });
        let text = render("llvm/cell", &header) + &llvm_host::source(&definitions, &[&cell], sabotage);
        let path = folder.join(&context.toolchain.name).join(target.sm.to_string()).join(format!("{shim}.ll"));
        files::write(&path, text.as_bytes()).map(|()| 1)
    };
    cells.map(|cell| write(cell?)).sum()
}
