//! The files that `generate` writes.

use crate::base::error::Result;
use crate::dispatch::{Context, Dispatcher};
use crate::emit::llvm::{self, Definitions};
use crate::emit::{GENERATED_MARK, GeneratedFile, reverts};
use crate::hosts::julia;
use crate::hosts::rust::{self, Translations};
use crate::lower;
use crate::measure::{Grid, measure_calls};
use crate::spec::{Host, Project, Toolchain};
use crate::toolchain::Toolbox;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// The grid's facts must have been measured.
pub fn all(toolbox: &Toolbox, grid: &Grid, with_julia: bool) -> Result<Vec<GeneratedFile>> {
    let julia_contexts = with_julia.then(|| julia_contexts(toolbox)).transpose()?;
    let revert_files = revert_files(toolbox, grid)?;
    let (project, lock) = (&toolbox.project, toolbox.lock());
    let dispatcher = Dispatcher { catalogue: project.catalogue()?, lock: &lock };
    let julia = || julia_contexts.map(|contexts| julia_module(project, dispatcher, &contexts)).transpose();
    let (libraries, julia) = rayon::join(|| libraries(dispatcher, grid), julia);

    let ignore = format!("# {GENERATED_MARK}. This toolchain differs from machine to machine.\n*\n");
    let ignores =
        local_folders(grid).map(|folder| GeneratedFile { path: folder.join(".gitignore"), text: ignore.clone() });
    Ok(libraries?.into_iter().chain(ignores).chain(julia?).chain(revert_files).collect())
}

/// The folders whose contents depend on the machine.
pub fn local_folders(grid: &Grid) -> impl Iterator<Item = PathBuf> {
    let local = grid.toolchains.iter().filter(|toolchain| toolchain.host() != Host::Julia && !toolchain.is_pinned());
    local.flat_map(|toolchain| {
        let reverts = (toolchain.host() == Host::Llvm).then_some(reverts::FOLDER);
        [toolchain.host().name()].into_iter().chain(reverts).map(|folder| Path::new(folder).join(&toolchain.name))
    })
}

fn libraries(dispatcher: Dispatcher, grid: &Grid) -> Result<Vec<GeneratedFile>> {
    let (definitions, translations) = (Definitions::default(), Translations::default());
    let library = |context: &Context| match context.toolchain.host() {
        Host::Llvm => Some(llvm::library(dispatcher, &definitions, context)),
        Host::Rust => Some(rust::library(dispatcher, &translations, context)),
        Host::Julia => None,
    };
    let mut libraries: Vec<_> = grid.contexts.par_iter().with_max_len(1).filter_map(library).collect::<Result<_>>()?;
    libraries.extend(grid.toolchains.iter().any(|toolchain| toolchain.host() == Host::Rust).then(rust::host_library));
    Ok(libraries)
}

fn revert_files(toolbox: &Toolbox, grid: &Grid) -> Result<Vec<GeneratedFile>> {
    let mut generated = Vec::new();
    for context in grid.contexts.iter().filter(|context| context.toolchain.host() == Host::Llvm) {
        let recipe = lower::recipe(toolbox, context, &lower::Job::new("", b""))?;
        let pipeline = lower::reverted_pipeline(toolbox, context, &recipe, lower::DEFAULT_PASSES)?;
        generated.extend(reverts::files(&recipe, context, &pipeline));
    }
    Ok(generated)
}

/// One file serves every Julia and target, so it is whole whatever was selected. Without a Julia in the matrix it
/// has only the variants for unmeasured ones, on the targets of another toolchain.
fn julia_contexts(toolbox: &Toolbox) -> Result<Vec<Context>> {
    let (matrix, catalogue) = (&toolbox.project.matrix, toolbox.project.catalogue()?);
    let rank = |toolchain: &Toolchain| {
        (toolchain.host() == Host::Julia, toolchain.host() == Host::Julia || toolchain.is_pinned())
    };
    let best = matrix.toolchains.iter().map(rank).max();
    let toolchains = matrix.toolchains.iter().filter(|toolchain| Some(rank(toolchain)) == best);
    let contexts = Grid::new(toolbox, toolchains.cloned().collect(), matrix.targets.clone())?.contexts;
    measure_calls(toolbox, &contexts, &catalogue.calls(catalogue.shims()), true).map(|()| contexts)
}

fn julia_module(project: &Project, dispatcher: Dispatcher, contexts: &[Context]) -> Result<GeneratedFile> {
    let shims = &Vec::from_iter(dispatcher.catalogue.shims());
    let reverts = &Vec::from_iter(project.reverts()?.iter().filter(|revert| revert.is_enabled));
    julia::module(dispatcher, &julia::Contents { contexts, shims, reverts, calls: julia::Calls::Measured })
}
