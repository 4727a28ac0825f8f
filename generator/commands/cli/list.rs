use super::options::{Global, Selection, ShimSelection};
use super::{Verdict, print, print_json};
use crate::base::error::Result;
use crate::commands::report::catalogue;
use crate::commands::report::style::table;
use crate::shims::dispatch::Dispatcher;
use crate::shims::spec::{Project, Shim};
use serde_json::json;

/// List the shims
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ptxshim list --family warp\n  ptxshim list --format markdown > docs/catalogue.md")]
pub struct Args {
    #[command(flatten)]
    shims: ShimSelection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// A reference page, with each shim's support on the matrix
    Markdown,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let project = global.toolbox()?.project;
    let shims = args.shims.shims(&project)?;
    match args.format {
        Format::Json => print_json(&shims.into_iter().map(entry).collect::<Vec<_>>()),
        Format::Markdown => print(&reference(global, &project, &shims)?),
        Format::Text => {
            let row = |shim: &Shim| vec![shim.family.clone(), format!("{}{}", shim.name, shim.variants[0].signature())];
            print(&table(&shims.into_iter().map(row).collect::<Vec<_>>()))
        }
    }?;
    Ok(Verdict::Fine)
}

/// The reference page. A toolchain given by path is left out, so that the page is the same on every machine.
fn reference(global: &Global, project: &Project, shims: &[&Shim]) -> Result<String> {
    let pinned = project.matrix.toolchains.iter().filter(|toolchain| toolchain.is_pinned());
    let selection =
        Selection { toolchains: pinned.map(|toolchain| toolchain.name.clone()).collect(), targets: Vec::new() };
    let toolbox = global.toolbox()?;
    let grid = selection.grid_for(&toolbox, shims)?;
    catalogue::markdown(Dispatcher { catalogue: project.catalogue()?, lock: &toolbox.lock() }, &grid, shims)
}

fn entry(shim: &Shim) -> serde_json::Value {
    let variants = shim.variants.iter().map(|variant| {
        json!({ "symbol": variant.symbol, "signature": variant.signature(), "declaration": variant.ir_signature().declaration() })
    });
    json!({
        "name": shim.name,
        "family": shim.family,
        "doc": shim.doc,
        "effects": shim.effects,
        "requires": (!shim.requires.is_empty()).then(|| shim.requires.to_string()),
        "built_in": shim.is_built_in,
        "variants": variants.collect::<Vec<_>>(),
    })
}
