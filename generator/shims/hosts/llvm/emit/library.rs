//! Writes the catalogue as a library of LLVM IR.

use crate::base::error::Result;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::llvm::{Definitions, least_ptx};
use crate::shims::emit::{GENERATED_MARK, GeneratedFile, render};
use serde_json::json;

pub const FOLDER: &str = "llvm";

/// Writes the whole catalogue for one context.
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
        text: render("llvm/library", &header),
        shared: dispatcher.catalogue.memos.get::<Definitions>().pieces(&decided),
    })
}
