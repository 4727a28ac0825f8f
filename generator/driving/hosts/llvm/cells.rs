//! The modules that test cells in LLVM IR.

use crate::driving::cell::{Cell, Sabotage, batch};
use crate::driving::lower::DEFAULT_PASSES;
use crate::languages::ir::replace_tokens;
use crate::shims::emit::llvm::Definitions;
use crate::shims::emit::render;
use crate::shims::spec::Catalogue;
use serde_json::json;

/// Writes a module with the kernels of cells that share a context, and the shims that they call.
pub fn test_module(catalogue: &Catalogue, cells: &[&Cell], sabotage: Option<Sabotage>) -> String {
    let mut source = catalogue.memos.get::<Definitions>().module(&batch::decided(cells));
    if sabotage == Some(Sabotage::NoNomerge) {
        source = replace_tokens(&source, |token| (token.text == "nomerge").then(String::new));
    }
    source.extend(cells.iter().flat_map(|cell| cell.kernels()).map(|kernel| kernel.to_ir()));
    source
}

/// A comment that says how to compile the cell's module by hand.
pub fn instructions(cell: &Cell) -> String {
    let target = cell.context.target;
    let header = json!({
        "shim": cell.shim.name,
        "context": cell.context.to_string(),
        "passes": DEFAULT_PASSES,
        "cpu": target.cpu,
        "feature": target.backend_ptx.feature(),
        "version": cell.version(),
        "sm": target.sm,
    });
    render("llvm/cell", &header)
}
