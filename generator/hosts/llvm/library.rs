//! The shims as LLVM IR: the whole library, and the module that tests some cells.

use crate::base::error::Result;
use crate::driving::cell::{Cell, Sabotage, batch};
use crate::driving::lower::DEFAULT_PASSES;
use crate::languages::ir::replace_tokens;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::llvm::{Definitions, least_ptx};
use crate::shims::emit::{GENERATED_MARK, GeneratedFile, render};
use crate::shims::spec::Catalogue;
use serde_json::json;

pub const FOLDER: &str = "llvm";

/// The whole catalogue for one context.
pub fn library(dispatcher: Dispatcher, context: &Context) -> Result<GeneratedFile> {
    let decided = dispatcher.closure(dispatcher.catalogue.variants(), context)?;
    let target = &context.target;
    let version = target.version_for(least_ptx(&decided));
    let header = json!({
        "mark": GENERATED_MARK,
        "toolchain": context.toolchain.name,
        "sm": target.sm,
        "cpu": target.cpu,
        "feature": target.backend_ptx.feature(),
        "version": version,
        "raise_header": target.cpu != target.sm || version != target.backend_ptx,
    });
    Ok(GeneratedFile {
        path: [FOLDER, &context.toolchain.name, &format!("{}.ll", target.sm)].iter().collect(),
        text: render("llvm/library", &header) + &dispatcher.catalogue.memos.get::<Definitions>().module(&decided),
    })
}

/// The kernels of cells that share a context, with the shims that they call.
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
