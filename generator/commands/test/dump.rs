//! Writes the module of each cell of an LLVM toolchain, so that `opt` and `llc` can be run on it by hand.

use crate::base::error::Result;
use crate::base::signed::SignedFile;
use crate::driving::cell::{Cell, Sabotage};
use crate::driving::hosts;
use crate::driving::measure::Grid;
use crate::shims::dispatch::{Dispatcher, Form};
use crate::shims::spec::Shim;
use rayon::prelude::*;
use std::path::Path;

/// Writes each cell's module, and returns the number of files. A refused cell has no file.
pub fn dump(
    dispatcher: Dispatcher,
    grid: &Grid,
    shims: &[&Shim],
    sabotage: Option<Sabotage>,
    folder: &Path,
) -> Result<usize> {
    let contexts = grid.contexts.par_iter();
    let cells =
        contexts.flat_map_iter(|context| shims.iter().map(move |shim| Cell::plan(dispatcher, shim, context, sabotage)));
    let write = |cell: Cell| {
        let (toolchain, sm) = (&cell.context.toolchain, cell.context.target.sm);
        let module = || hosts::of(toolchain).cell_ir(dispatcher.catalogue, &cell, sabotage);
        let Some(text) = (cell.form() != Form::Refused).then(module).flatten() else { return Ok(0) };
        let path = folder.join(&toolchain.name).join(sm.to_string()).join(format!("{}.ll", cell.shim.name));
        SignedFile::new(path, &text, ";").write().map(|()| 1)
    };
    cells.map(|cell| write(cell?)).sum()
}
