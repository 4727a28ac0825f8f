use super::options::{Format, Global, Selection};
use super::{Verdict, print, print_json};
use crate::base::error::Result;
use crate::commands::report::explain::{self, Entry};
use crate::shims::dispatch::Dispatcher;

/// Show which of a shim's lowerings wins in each context, and why each other one lost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim explain cluster_wait --sm 90")]
pub struct Args {
    shim: String,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let catalogue = toolbox.project.catalogue()?;
    let shim = catalogue.shim(&args.shim)?;
    let grid = args.selection.grid_for(&toolbox, &[shim])?;
    let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
    let mut entries = Vec::new();
    for variant in &shim.variants {
        for context in &grid.contexts {
            entries.push(Entry::new(shim, variant, context, &dispatcher.decide(shim, variant, context)?));
        }
    }
    match args.format {
        Format::Json => print_json(&entries),
        Format::Text => print(&explain::terminal(&grid, shim, &entries)),
    }?;
    Ok(Verdict::Fine)
}
