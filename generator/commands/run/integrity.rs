//! Checks whether a bundle's modules are the ones that were exported. The PTX machine cannot tell: it takes what is
//! missing or garbled for something that it does not model, and skips it.

use super::bundle::{CompiledModule, Finding};
use super::summary::{Executor, Summary};
use super::verdict::NO_NATIVE_LOWERING;
use crate::languages::ptx::{self, Item};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The prefixes of the opcodes that the machine is known not to model.
const UNMODELLED: [&str; 18] = [
    "mma.",
    "tcgen05.",
    "cp.async.bulk.",
    "cp.reduce.",
    "tex.",
    "tld4.",
    "txq.",
    "suld.",
    "sust.",
    "sured.",
    "suq.",
    "vabsdiff",
    "vadd",
    "vavrg",
    "vm",
    "vset",
    "vsh",
    "vsub",
];

pub enum Integrity {
    /// The `altered` modules are complete but do not match their checksums. They still run, so that an edit can be
    /// tried.
    Checked { altered: Vec<PathBuf> },
    /// The index has no checksums.
    Unchecked { folder: PathBuf },
}

impl Integrity {
    /// The findings that keep a run of a damaged bundle from passing.
    pub fn findings(&self, summary: &Summary) -> Vec<Finding> {
        let finding = |path: &Path, message: String| Finding {
            name: path.display().to_string(),
            contexts: "any context".to_owned(),
            compiled_by: None,
            tool: None,
            message,
        };
        match self {
            Self::Checked { altered } => {
                let message = "it is damaged or was edited: its checksum is not the one that was exported";
                altered.iter().map(|path| finding(path, message.to_owned())).collect()
            }
            Self::Unchecked { folder } => {
                let is_expected = |reason: &str| {
                    reason == NO_NATIVE_LOWERING || UNMODELLED.iter().any(|start| reason.contains(&format!("`{start}")))
                };
                let emulated = summary.passes.iter().filter(|pass| pass.on == Executor::Machine);
                let reasons =
                    emulated.flat_map(|pass| pass.skipped_because.keys()).filter(|reason| !is_expected(reason));
                let message =
                    |reason| format!("it has no checksums and may be damaged, since {reason}; export it again");
                reasons.map(|reason| finding(folder, message(reason))).collect()
            }
        }
    }
}

/// Says why the text cannot be the module's whole PTX, or returns `None` if it can be.
pub fn why_incomplete(module: &CompiledModule) -> Option<String> {
    if module.ptx.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()) {
        return Some("it is not text".to_owned());
    }
    let tokens = ptx::tokens(&module.ptx);
    let count = |wanted: &str| tokens.iter().filter(|token| **token == wanted).count();
    if ptx::version_of(&module.ptx).is_none()
        || count("{") != count("}")
        || !matches!(tokens.last(), Some(&("}" | ";")))
    {
        return Some("it is cut short".to_owned());
    }
    let listing = ptx::Listing::parse(&module.ptx);
    let defined: HashSet<&str> = listing.functions().map(|function| function.name).collect();
    let is_prototype = |tokens: &[&str]| tokens.contains(&".func") && !tokens.contains(&".extern");
    let lacks_body = |item: &Item| match item {
        Item::Declaration(tokens) => is_prototype(tokens) && !tokens.iter().any(|token| defined.contains(token)),
        Item::Function(_) => false,
    };
    // An alias is declared like a function, and has no body of its own.
    if listing.items.iter().filter(|item| lacks_body(item)).count() > count(".alias") {
        return Some("it lacks a function that it declares".to_owned());
    }
    let missing = module.kernels.iter().find(|kernel| !defined.contains(&*kernel.symbol))?;
    Some(format!("it lacks the kernel `{}`", missing.symbol))
}
