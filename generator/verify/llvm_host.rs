//! Compiles a cell as a user of the LLVM IR library would: link, optimise, emit, with no repairs.

use super::batch;
use super::cell::{Cell, Sabotage};
use crate::dispatch::Context;
use crate::emit::llvm::Definitions;
use crate::lower::DEFAULT_PASSES;
use crate::toolchain::Toolbox;
use crate::worker::Failure;

/// Past this many cells to a module, LLVM gains nothing more.
pub const BATCH: usize = 48;

pub fn compile(
    toolbox: &Toolbox,
    definitions: &Definitions,
    cells: &[&Cell],
    sabotage: Option<Sabotage>,
) -> Result<String, Failure> {
    emit(toolbox, cells[0].context, &cells[0].shim.name, &source(definitions, cells, sabotage))
}

/// The kernels of cells that share a context, with the shims that they call.
pub fn source(definitions: &Definitions, cells: &[&Cell], sabotage: Option<Sabotage>) -> String {
    let mut source = definitions.module(&batch::decided(cells));
    if sabotage == Some(Sabotage::NoNomerge) {
        source = source.replace(" nomerge", "");
    }
    source.extend(cells.iter().flat_map(|cell| cell.kernels()).map(|kernel| kernel.to_ir()));
    source
}

/// Optimises in the front end, and emits in the back end.
pub fn emit(toolbox: &Toolbox, context: &Context, name: &str, source: &str) -> Result<String, Failure> {
    let (toolchain, cpu) = (&context.toolchain, context.target.into());
    let llvm = |tool| toolbox.llvm(tool).map_err(Failure::Unavailable);
    let mut module = llvm(&toolchain.front)?.load(name, source.as_bytes(), cpu)?;
    module.verify()?;
    module.run_passes(DEFAULT_PASSES)?;
    if toolchain.backend != toolchain.front {
        module = llvm(&toolchain.backend)?.load(name, &module.bitcode()?, cpu)?;
    }
    module.emit_ptx()
}
