use super::options::{Format, Global, Selection, ShimSelection};
use super::output_files::{self, local_folders};
use super::output_folder::Changes;
use super::{Verdict, print, print_json};
use crate::base::error::Result;
use crate::base::{files, text};
use crate::driving::measure;
use crate::shims::emit::GENERATED_MARK;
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
    /// Only the files for this language: llvm, julia, rust or cuda
    #[arg(long, value_name = "NAME", conflicts_with = "toolchains")]
    language: Option<String>,
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let project = &toolbox.project;
    measure::audit_lock(&toolbox, args.check)?;
    let selection =
        args.language.as_ref().map_or(Ok(args.selection.clone()), |it| args.selection.of_language(project, it))?;
    let grid = selection.grid_for(&toolbox, &Vec::from_iter(project.catalogue()?.shims()))?;
    measure::measure_beyond(&toolbox)?;
    let folder = args.out.clone().unwrap_or_else(|| project.root().unwrap_or(Path::new("")).join("generated"));
    let narrowed =
        (!args.shims.is_whole()).then(|| project.catalogue()?.narrowed(&args.shims.shims(project)?)).transpose()?;
    let catalogue = narrowed.as_ref().unwrap_or(project.catalogue()?);
    let generated = output_files::all(&toolbox, catalogue, &grid, selection.toolchains.is_empty())?;
    let kept = if args.lock_only { &[] } else { &generated[..] };
    let swept = if selection.is_whole() && !args.lock_only { output_files::subfolders() } else { Vec::new() };
    let mut changes = Changes::find(&folder, GENERATED_MARK, kept, &swept);

    let mut outdated_lock = None;
    if args.check {
        // A checkout has no files for this machine's own toolchains until `generate` runs there.
        let local: Vec<PathBuf> = local_folders(&grid).filter(|local| !folder.join(local).exists()).collect();
        changes.outdated.retain(|file| !local.iter().any(|local| file.path.starts_with(local)));
        let current = toolbox.facts.text(&toolbox.project)?;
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
            let removed = String::from_iter(stale.iter().map(|path| format!("removed: {path}\n")));
            let (folder, written) = (folder.display(), changed.len());
            print(&format!("{removed}{folder}: {total}, {written} written, {} removed\n", stale.len()))
        }
    }?;
    Ok(Verdict::fine_if(is_current || !args.check))
}
