use super::options::{Format, Global, Selection, ShimSelection};
use super::{Verdict, print, print_json};
use crate::error::{Error, Result};
use crate::report::test::{self as report, Counts};
use crate::spec::Toolchain;
use crate::verify::{self, Comparison, Options, Sabotage};

/// Compile every shim in every context, and check its instructions, ptxas and its snapshot
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim test --shim cluster_wait --toolchain llvm-16")]
pub struct Args {
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    /// Record the PTX of the cells that pass as their snapshots
    #[arg(long)]
    update: bool,
    /// Compile every cell again
    #[arg(long)]
    no_cache: bool,
    /// Break the shims on purpose, to see where a precaution is needed
    #[arg(long, value_enum, value_name = "HOW", conflicts_with = "update")]
    sabotage: Option<Sabotage>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let project = &toolbox.project;
    if args.update && project.root().is_none() {
        return Err(Error::new(
            "there is no matrix.toml here to keep snapshots beside; `ptxshim init` starts a project",
        ));
    }
    let shims = args.shims.shims(project)?;
    toolbox.require(args.selection.toolchains(project)?.iter().flat_map(Toolchain::tools))?;
    let grid = args.selection.grid_for(&toolbox, &shims)?;
    toolbox.save_lock()?;

    let mut results =
        verify::run(&toolbox, &grid, &shims, Options { no_cache: args.no_cache, sabotage: args.sabotage })?;
    let comparison = match args.sabotage {
        None => verify::compare(project, &mut results, args.update)?,
        Some(_) => Comparison::default(),
    };
    match args.format {
        Format::Json => print_json(&report::json(&results, &comparison)),
        Format::Text => print(&report::terminal(&grid, &results, &comparison)),
    }?;
    Ok(Verdict::fine_if(Counts::of(&results).failed == 0))
}
