//! The report file of `test --report`: every cell of one run, which `merge` and `diff` read on another machine.

use super::proof::ProofCell;
use super::{Block, CellResult, Status};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::{embedded, files};
use crate::languages::Sm;
use crate::shims::dispatch::Form;
use crate::shims::spec::{Project, later_format};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FORMAT: u32 = 1;

/// Why a cell that no report holds is skipped.
pub const UNREPORTED: &str = "no report holds this cell";

#[derive(Default)]
pub struct Record {
    /// The shard, such as `2/3`, if the run was only one shard.
    pub shard: Option<String>,
    /// A digest of what was tested. Reports of the first release have none.
    pub sources: Option<String>,
    pub is_sabotaged: bool,
    pub results: Vec<CellResult>,
    pub proofs: Vec<ProofCell>,
    /// The contexts in which every revert and repair was tried.
    pub proved: BTreeSet<(String, Sm)>,
    pub orphans: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct RecordFile {
    format: u32,
    shard: Option<String>,
    sources: Option<String>,
    #[serde(default)]
    sabotaged: bool,
    cells: Vec<StoredCell>,
    /// The cells' distinct texts, each stored once.
    texts: IndexSet<Arc<str>>,
    proofs: Vec<ProofCell>,
    proved: Option<BTreeSet<(String, Sm)>>,
    orphans: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct StoredCell {
    shim: String,
    toolchain: String,
    sm: Sm,
    form: Form,
    status: Status,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    problems: Vec<String>,
    text: usize,
}

/// A digest of what `test` tests. It is the same on every machine, whichever line endings the files were checked out
/// with.
pub fn sources_digest(project: &Project) -> Result<String> {
    let mut parts = vec![env!("CARGO_PKG_VERSION").to_owned()];
    parts.extend(embedded::SHIMS.iter().chain(embedded::TEMPLATES).map(|(_, text)| (*text).to_owned()));
    let own = project.shims_folder().map_or(Ok(Vec::new()), |folder| files::tree(&folder))?;
    let is_source = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        ["toml", "ll", "bc"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            || project.matrix.hosts.iter().any(|host| host.compiles(path))
    };
    for path in project.matrix_path.iter().cloned().chain(own.into_iter().filter(is_source)) {
        let bytes = std::fs::read(&path).map_err(|cause| Error::io("read", &path, cause))?;
        parts.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(Digest::of_bytes(parts.join("\0").replace('\r', "").as_bytes()).hex())
}

impl Record {
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut texts = IndexSet::new();
        let store = |result: &CellResult| {
            let CellResult { shim, toolchain, sm, form, status, problems, text } = result.clone();
            StoredCell { shim, toolchain, sm, form, status, problems, text: texts.insert_full(text).0 }
        };
        let cells = self.results.iter().map(store).collect();
        let file = RecordFile {
            format: FORMAT,
            shard: self.shard.clone(),
            sources: self.sources.clone(),
            sabotaged: self.is_sabotaged,
            cells,
            texts,
            proofs: self.proofs.clone(),
            proved: Some(self.proved.clone()),
            orphans: self.orphans.clone(),
        };
        files::write(path, &serde_json::to_vec(&file).map_err(|cause| Error::io("write", path, cause))?)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::io("read", path, format!("it is no report that `test --report` writes: {why}"))
        };
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let bytes = files::read_module(path)?;
        let Versioned { format } = serde_json::from_slice(&bytes).map_err(|cause| unusable(&cause))?;
        if format != FORMAT {
            return Err(Error::io("read", path, later_format(format)));
        }
        let file: RecordFile = serde_json::from_slice(&bytes).map_err(|cause| unusable(&cause))?;
        let restore = |StoredCell { shim, toolchain, sm, form, status, problems, text }| {
            let text = file.texts.get_index(text).ok_or_else(|| unusable(&"a cell's text is missing"))?.clone();
            Ok(CellResult { shim, toolchain, sm, form, status, problems, text })
        };
        let results = file.cells.into_iter().map(restore).collect::<Result<_>>()?;
        let RecordFile { shard, sources, sabotaged, proofs, proved, orphans, .. } = file;
        let proved = proved.unwrap_or_else(|| proofs.iter().map(|cell| (cell.toolchain.clone(), cell.sm)).collect());
        Ok(Self { shard, sources, is_sabotaged: sabotaged, results, proofs, proved, orphans })
    }

    /// Says why the report does not apply to the project as it is now, in a phrase that completes "the report …".
    pub fn why_invalid(&self, project: &Project) -> Result<Option<&'static str>> {
        Ok(match &self.sources {
            _ if self.is_sabotaged => Some("comes from a run with `--sabotage`"),
            Some(tested) if *tested != sources_digest(project)? => {
                Some("is stale: the shims, the matrix or ptxshim have changed since it was written")
            }
            _ => None,
        })
    }

    /// Joins the reports of one run. Each cell of `whole` that none of them holds is skipped as [`UNREPORTED`].
    pub fn merge(parts: &[(&Path, Self)], whole: &Block) -> Result<Self> {
        let mut holders: HashMap<(&str, &str, Sm), &Path> = HashMap::new();
        let mut merged = Self::default();
        for (path, part) in parts {
            for result @ CellResult { shim, toolchain, sm, .. } in &part.results {
                if let Some(other) = holders.insert((shim, toolchain, *sm), path) {
                    let (first, second) = (other.display(), path.display());
                    return Err(Error::new(format!(
                        "{first} and {second} both hold `{shim}` for {toolchain} on {sm}, so they are not parts of one run"
                    )));
                }
                merged.results.push(result.clone());
            }
            merged.proofs.extend_from_slice(&part.proofs);
            merged.proved.extend(part.proved.iter().cloned());
        }
        merged.sources = parts.iter().map(|(_, part)| part.sources.clone()).min().flatten();
        for toolchain in &whole.toolchains {
            for shim in &whole.shims {
                let missing =
                    whole.targets.iter().filter(|sm| !holders.contains_key(&(&shim.name, &toolchain.name, **sm)));
                merged.results.extend(missing.map(|sm| CellResult::skipped(shim, &toolchain.name, *sm, UNREPORTED)));
            }
        }
        merged.sort(whole);
        Ok(merged)
    }

    /// Sorts the cells by toolchain, shim and target, so that the order does not show how the run was sharded.
    pub fn sort(&mut self, whole: &Block) {
        let toolchains: IndexSet<&str> = whole.toolchains.iter().map(|toolchain| toolchain.name.as_str()).collect();
        let shims: IndexSet<&str> = whole.shims.iter().map(|shim| shim.name.as_str()).collect();
        self.proofs.sort_by_cached_key(|cell| {
            (toolchains.get_index_of(&*cell.toolchain), cell.remedy, cell.code.clone(), cell.sm)
        });
        self.results.sort_by_cached_key(|result| {
            let shim = shims.get_index_of(result.shim.as_str()).ok_or_else(|| result.shim.clone());
            (toolchains.get_index_of(result.toolchain.as_str()), shim, result.sm)
        });
    }
}
