//! One shim's snapshot: an insta `.snap` file in which each distinct text stands once, under the cells that give it.
//!
//! ```text
//! toolchains: llvm-15 llvm-16 llvm-17
//! targets: sm_80 sm_90
//!
//! ## llvm-15..llvm-17 | sm_80 | refused
//! cluster_wait needs sm_90 or newer
//! ```

use super::runs;
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::languages::Sm;
use crate::languages::ptx;
use crate::shims::dispatch::Form;
use crate::shims::spec::in_current_wording;
use indexmap::IndexMap;
use itertools::Itertools;
use std::cell::LazyCell;
use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const SOURCE: &str = "ptxshim test";

/// A toolchain's name and a target.
type Place = (String, Sm);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// The order that ranges refer to. It is stored so that they keep their meaning when the matrix changes.
    pub toolchains: Vec<String>,
    pub targets: Vec<Sm>,
    pub cells: HashMap<Place, (Form, Arc<str>)>,
}

impl Snapshot {
    /// Reads a snapshot file, or returns `None` if it is another tool's insta snapshot. An empty file has no cells.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::read_some(path, |_| true)
    }

    /// As [`read`](Self::read), but keeps only the wanted cells.
    pub fn read_some(path: &Path, is_wanted: impl Fn(&Place) -> bool) -> Result<Option<Self>> {
        let text = files::read_text(path)?;
        let unusable = |why: &str| {
            let shim = path.file_prefix().unwrap_or_default().display();
            Error::io("read", path, format!("{why}; `ptxshim test --update --shim {shim}` rewrites it"))
        };
        if let Some(line) = text::conflict_line(&text) {
            return Err(unusable(&format!("line {line} has the conflict marker of a merge")));
        }
        let mut lines = text.trim_start_matches('\u{feff}').trim().lines().map(str::trim_end);
        let Some(first) = lines.next() else { return Ok(Some(Self::default())) };
        let header = Vec::from_iter(lines.by_ref().take_while(|line| *line != "---"));
        let source = header.iter().find_map(|line| line.strip_prefix("source:"));
        if first != "---" || source.is_none_or(|source| source.trim_matches([' ', '"']) != SOURCE) {
            return Ok(None);
        }
        let parsed = Self::parse(&lines.join("\n"), is_wanted);
        parsed.map(Some).ok_or_else(|| unusable("it is damaged or of a later format"))
    }

    pub fn path(folder: &Path, shim: &str) -> PathBuf {
        folder.join(format!("{shim}.snap"))
    }

    /// Returns the file in which a change to the snapshot at `path` waits for review.
    pub fn pending_path(path: &Path) -> PathBuf {
        path.with_extension("snap.new")
    }

    /// Whether the snapshot has changed since its pending one was written, which would then hide that change.
    pub fn has_stale_pending(path: &Path) -> bool {
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        modified(&Self::pending_path(path)).is_some_and(|pending| modified(path) > Some(pending))
    }

    /// Reads what [`contents`](Self::contents) wrote. Texts are made canonical, since a stored one need not be.
    pub fn parse(contents: &str, is_wanted: impl Fn(&Place) -> bool) -> Option<Self> {
        let mut lines = contents.lines().peekable();
        let toolchains = lines.next()?.strip_prefix("toolchains:")?.split_whitespace().map(str::to_owned).collect();
        let targets = lines
            .next()?
            .strip_prefix("targets:")?
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()
            .ok()?;
        let mut snapshot = Self { toolchains, targets, cells: HashMap::new() };
        while lines.next_if(|line| line.is_empty()).is_some() || lines.peek().is_some() {
            let headings: Vec<&str> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("## "))).collect();
            let body: String =
                std::iter::from_fn(|| lines.next_if(|line| !line.is_empty())).flat_map(|line| [line, "\n"]).collect();
            if headings.is_empty() != body.is_empty() {
                return None;
            }
            let canonical = LazyCell::new(|| -> Arc<str> {
                let reworded = body.lines().map(|line| in_current_wording(line) + "\n").join("");
                ptx::canonical_form(&runs::unfold(&reworded)).into()
            });
            for heading in headings {
                let [toolchains, targets, form] = heading[3..].split(" | ").collect::<Vec<_>>()[..] else {
                    return None;
                };
                let form = form.parse().ok()?;
                let targets = text::parse_ranges(&snapshot.targets, targets)?;
                for toolchain in text::parse_ranges(&snapshot.toolchains, toolchains)? {
                    let places = targets.iter().map(|sm| (toolchain.clone(), *sm)).filter(&is_wanted);
                    snapshot.cells.extend(places.map(|place| (place, (form, Arc::clone(&canonical)))));
                }
            }
        }
        Some(snapshot)
    }

    pub fn contents(&self) -> String {
        let mut groups: IndexMap<&str, IndexMap<Form, Vec<_>>> = IndexMap::new();
        for toolchain in &self.toolchains {
            for sm in &self.targets {
                if let Some((form, body)) = self.cells.get(&(toolchain.clone(), *sm)) {
                    groups.entry(body).or_default().entry(*form).or_default().push((toolchain.as_str(), *sm));
                }
            }
        }
        let mut contents =
            format!("toolchains: {}\ntargets: {}\n", self.toolchains.join(" "), itertools::join(&self.targets, " "));
        for (body, forms) in groups {
            contents.push('\n');
            for (form, cells) in forms {
                for (toolchains, targets) in text::blocks(&self.toolchains, &self.targets, cells) {
                    let _ = writeln!(contents, "## {toolchains} | {targets} | {}", form.name());
                }
            }
            contents.push_str(&runs::fold(body));
        }
        contents
    }

    pub fn file_text(&self, shim: &str) -> String {
        format!("---\nsource: {SOURCE}\nexpression: \"{shim}\"\n---\n{}", self.contents())
    }
}

#[cfg(test)]
mod tests {
    use super::Snapshot;

    #[test]
    fn stored_texts_that_differ_only_in_spelling_read_as_one() {
        let cell = |toolchain: &str, ty: &str, register: &str| {
            format!("\n## {toolchain} | sm_80 | direct\n.entry k() {{\n    st.{ty} [x], {register};\n}}\n")
        };
        let read =
            |cells: String| Snapshot::parse(&format!("toolchains: a b\ntargets: sm_80\n{cells}"), |_| true).unwrap();
        let apart = read(cell("a", "f32", "%f1") + &cell("b", "u32", "%r1"));
        assert_eq!(apart, read(cell("a, b", "b32", "%r1")));
        assert_ne!(apart, read(cell("a, b", "b16", "%r1")));
    }
}
