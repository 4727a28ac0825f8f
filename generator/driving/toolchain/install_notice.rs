//! Decides when a command must say what it is about to install, and words that notice.

use crate::shims::spec::{Tool, ToolKind, Toolchain};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::path::Path;

/// The tools that a command wants, under the names by which the user knows them.
#[derive(Clone, Default)]
pub struct Wanted(IndexMap<String, Vec<Tool>>);

/// Whether the tool is an LLVM or a host's compiler. The others, such as ptxas, are small and shared.
fn is_compiler(tool: &Tool) -> bool {
    matches!(tool.kind(), ToolKind::Llvm | ToolKind::Compiler(_))
}

impl Wanted {
    pub fn add_toolchains<'a>(&mut self, toolchains: impl IntoIterator<Item = &'a Toolchain>) {
        self.0.extend(toolchains.into_iter().map(|it| (it.name.clone(), it.tools().map(Tool::clone).into())));
    }

    pub fn add_tools<'a>(&mut self, tools: impl IntoIterator<Item = &'a Tool>) {
        for tool in tools {
            self.0.entry(tool.id()).or_default().push(tool.clone());
        }
    }

    pub fn tools(&self) -> IndexSet<&Tool> {
        self.0.values().flatten().collect()
    }

    pub(super) fn only(&self, is_kept: impl Fn(&Tool) -> bool) -> Self {
        let kept = |tools: &[Tool]| tools.iter().filter(|tool| is_kept(tool)).cloned().collect();
        Self(self.0.iter().map(|(name, tools)| (name.clone(), kept(tools))).collect())
    }

    fn toolchains(&self) -> Vec<&String> {
        self.0.iter().filter(|(_, tools)| tools.iter().any(is_compiler)).map(|(name, _)| name).collect()
    }

    /// Whether there is more than one toolchain. Several that all lack the same compiler count as one.
    pub(super) fn is_several(&self) -> bool {
        self.toolchains().len() > 1 && self.tools().into_iter().filter(|tool| is_compiler(tool)).count() > 1
    }

    /// `sizes` has the bytes of each distinct package, or `None` where the channel did not tell.
    pub(super) fn notice(&self, is_certain: bool, sizes: &[Option<u64>], home: &Path) -> String {
        let (known, count) = (indicatif::DecimalBytes(sizes.iter().flatten().sum()), sizes.len());
        let size = match sizes.iter().filter(|size| size.is_none()).count() {
            0 => format!("Their {count} packages are {known} to download, and several times that on disk."),
            untold if untold == count => format!("The channel did not tell the size of their {count} packages."),
            untold => {
                format!("Their {count} packages are over {known}; the channel did not tell the size of {untold}.")
            }
        };
        let toolchains = self.toolchains();
        format!(
            "This command {} {} toolchains into {}: {}.\n{size}\n\
             To install fewer, choose some with `--toolchain NAME`, or list fewer in matrix.toml.",
            if is_certain { "installs" } else { "may install up to" },
            toolchains.len(),
            home.display(),
            toolchains.iter().join(", "),
        )
    }
}
