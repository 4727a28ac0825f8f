use super::options::{Format, Global, Selection};
use super::output_folder::Changes;
use super::{Verdict, print, print_json};
use crate::dispatch::Dispatcher;
use crate::emit::llvm::{self, Definitions};
use crate::emit::rust::{self, Translations};
use crate::emit::{GENERATED_MARK, GeneratedFile, julia, reverts};
use crate::error::Result;
use crate::measure::{Grid, measure_calls};
use crate::spec::{Host, Toolchain};
use crate::toolchain::Toolbox;
use crate::{files, lower, text};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// Write the shims for every toolchain
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim generate --out vendor/shims")]
pub struct Args {
    /// The folder to write [default: `generated`, beside the matrix]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write nothing, and exit 1 if the folder or the lock is out of date
    #[arg(long)]
    check: bool,
    /// Write or check the lock alone, for a project that does not commit the folder
    #[arg(long, conflicts_with = "out")]
    lock_only: bool,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let project = &toolbox.project;
    let grid = args.selection.grid_for(&toolbox, &Vec::from_iter(project.catalogue()?.shims()))?;
    let folder = args.out.clone().unwrap_or_else(|| project.root().unwrap_or(Path::new("")).join("generated"));
    let mut generated = generate(&toolbox, &grid)?;
    if args.selection.toolchains.is_empty() || grid.toolchains.iter().any(|toolchain| toolchain.host() == Host::Julia) {
        generated.push(julia_module(&toolbox)?);
    }
    generated.extend(revert_files(&toolbox, &grid)?);
    let kept = if args.lock_only { &[] } else { &generated[..] };
    let mut changes = Changes::find(&folder, kept, args.selection.is_whole() && !args.lock_only);

    let mut outdated_lock = None;
    if args.check {
        // A checkout has no files for this machine's own toolchains until `generate` runs there.
        let local: Vec<PathBuf> = local_folders(&grid).filter(|local| !folder.join(local).exists()).collect();
        changes.outdated.retain(|file| !local.iter().any(|local| file.path.starts_with(local)));
        let current = toolbox.lock_text()?;
        outdated_lock = project.lock_path().filter(|path| !files::holds(path, &current));
    } else {
        toolbox.save_lock()?;
        changes.apply()?;
    }

    let shown = |path: &PathBuf| folder.join(path).display().to_string();
    let changed: Vec<String> = changes
        .outdated
        .iter()
        .map(|file| shown(&file.path))
        .chain(outdated_lock.map(|path| path.display().to_string()))
        .collect();
    let stale: Vec<String> = changes.stale.iter().map(shown).collect();
    let is_current = changed.is_empty() && stale.is_empty();
    let total = text::count(generated.len(), "file");
    match args.format {
        Format::Json => {
            print_json(&serde_json::json!({ "files": generated.len(), "changed": changed, "stale": stale }))
        }
        Format::Text if is_current && args.lock_only => print("The lock is up to date.\n"),
        Format::Text if is_current => print(&format!("{}: {total}, all up to date\n", folder.display())),
        Format::Text if args.check => {
            let lines = changed
                .iter()
                .map(|path| format!("out of date: {path}\n"))
                .chain(stale.iter().map(|path| format!("stale: {path}\n")));
            print(&(lines.collect::<String>() + "Run `ptxshim generate`.\n"))
        }
        Format::Text => {
            print(&format!("{}: {total}, {} written, {} removed\n", folder.display(), changed.len(), stale.len()))
        }
    }?;
    Ok(Verdict::fine_if(is_current || !args.check))
}

/// The folders whose contents depend on the machine.
fn local_folders(grid: &Grid) -> impl Iterator<Item = PathBuf> {
    let local = grid.toolchains.iter().filter(|toolchain| toolchain.host() != Host::Julia && !toolchain.is_pinned());
    local.flat_map(|toolchain| {
        let reverts = (toolchain.host() == Host::Llvm).then_some(reverts::FOLDER);
        [toolchain.host().name()].into_iter().chain(reverts).map(|folder| Path::new(folder).join(&toolchain.name))
    })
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

fn generate(toolbox: &Toolbox, grid: &Grid) -> Result<Vec<GeneratedFile>> {
    let dispatcher = Dispatcher { catalogue: toolbox.project.catalogue()?, lock: &toolbox.lock() };
    let definitions = Definitions::default();
    let contexts = grid.contexts.par_iter().filter(|context| context.toolchain.host() == Host::Llvm);
    let mut generated: Vec<GeneratedFile> =
        contexts.map(|context| llvm::library(dispatcher, &definitions, context)).collect::<Result<_>>()?;
    let translations = Translations::default();
    let rust: Vec<_> = grid.contexts.iter().filter(|context| context.toolchain.host() == Host::Rust).collect();
    let libraries = rust.par_iter().map(|context| rust::library(dispatcher, &translations, context));
    generated.extend(libraries.collect::<Result<Vec<_>>>()?);
    generated.extend(grid.toolchains.iter().any(|toolchain| toolchain.host() == Host::Rust).then(rust::host_library));
    let ignore = format!("# {GENERATED_MARK}. This toolchain differs from machine to machine.\n*\n");
    generated.extend(
        local_folders(grid).map(|folder| GeneratedFile { path: folder.join(".gitignore"), text: ignore.clone() }),
    );
    Ok(generated)
}

/// One file serves every Julia and target, so it is whole whatever was selected. Without a Julia in the matrix it
/// has only the variants for unmeasured ones, on the targets of another toolchain.
fn julia_module(toolbox: &Toolbox) -> Result<GeneratedFile> {
    let (matrix, catalogue) = (&toolbox.project.matrix, toolbox.project.catalogue()?);
    let rank = |toolchain: &Toolchain| {
        (toolchain.host() == Host::Julia, toolchain.host() == Host::Julia || toolchain.is_pinned())
    };
    let best = matrix.toolchains.iter().map(rank).max();
    let toolchains = matrix.toolchains.iter().filter(|toolchain| Some(rank(toolchain)) == best);
    let contexts = Grid::new(toolbox, toolchains.cloned().collect(), matrix.targets.clone())?.contexts;
    measure_calls(toolbox, &contexts, &catalogue.calls(catalogue.shims()), true)?;
    let shims = Vec::from_iter(catalogue.shims());
    let reverts = &Vec::from_iter(toolbox.project.reverts()?.iter().filter(|revert| revert.is_enabled));
    let contents = julia::Contents { contexts: &contexts, shims: &shims, reverts, calls: julia::Calls::Measured };
    julia::module(Dispatcher { catalogue, lock: &toolbox.lock() }, &contents)
}
