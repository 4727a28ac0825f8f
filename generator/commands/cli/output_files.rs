//! The files that `generate` writes.

use super::output_folder;
use crate::base::error::Result;
use crate::driving::hosts;
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::shims::emit::{GENERATED_MARK, GeneratedFile};
use crate::shims::spec::{Catalogue, Toolchain};
use itertools::Itertools;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// All the files for a grid, whose facts must have been measured. A language with no toolchain in the grid is left out,
/// unless `every_language` is set.
pub fn all(toolbox: &Toolbox, catalogue: &Catalogue, grid: &Grid, every_language: bool) -> Result<Vec<GeneratedFile>> {
    let language = |toolchain: &Toolchain| toolchain.host.profile().language;
    let mut toolchains = grid.toolchains.iter().cloned().into_group_map_by(language);
    let mut contexts = grid.contexts.iter().cloned().into_group_map_by(|context| language(&context.toolchain));
    let mut wanted = Vec::new();
    for host in hosts::ALL.iter().unique_by(|host| host.profile().language) {
        let chosen = Grid {
            toolchains: toolchains.remove(host.profile().language).unwrap_or_default(),
            contexts: contexts.remove(host.profile().language).unwrap_or_default(),
            targets: grid.targets.clone(),
            gaps: Vec::new(),
        };
        if every_language || !chosen.toolchains.is_empty() {
            wanted.push((host, chosen));
        }
    }
    let by_host: Vec<_> = wanted.par_iter().map(|(host, chosen)| host.generate(toolbox, catalogue, chosen)).collect();
    let mut generated: Vec<GeneratedFile> = by_host.into_iter().flatten_ok().try_collect()?;
    let ignore = format!("# {GENERATED_MARK}. This toolchain differs from machine to machine.\n*\n");
    generated.extend(local_folders(grid).map(|it| GeneratedFile::new(it.join(".gitignore"), ignore.clone())));
    generated.par_iter_mut().for_each(|file| output_folder::stamp(file, GENERATED_MARK));
    Ok(generated)
}

/// The subfolders that hold the files of all hosts.
pub fn subfolders() -> Vec<&'static str> {
    hosts::ALL.iter().flat_map(|host| host.output_folders()).map(|folder| folder.name).unique().collect()
}

/// The folders whose contents depend on the machine.
pub fn local_folders(grid: &Grid) -> impl Iterator<Item = PathBuf> {
    grid.toolchains.iter().filter(|toolchain| !toolchain.is_pinned()).flat_map(|toolchain| {
        let folders = hosts::of(toolchain).output_folders().iter().filter(|folder| folder.is_by_toolchain);
        folders.map(|folder| Path::new(folder.name).join(&toolchain.name))
    })
}
