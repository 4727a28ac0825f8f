use super::options::{Global, Selection, ShimSelection};
use super::output_folder::{self, Changes};
use super::{Verdict, print, print_json};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::commands::report::catalogue::{self, Reference};
use crate::commands::report::style::table;
use crate::commands::run::Record;
use crate::shims::dispatch::Dispatcher;
use crate::shims::spec::{Project, Shim};
use serde_json::json;
use std::path::{Path, PathBuf};

/// List the shims
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ptxshim list --family warp\n  ptxshim list --format markdown --out docs")]
pub struct Args {
    #[command(flatten)]
    shims: ShimSelection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// With markdown: write an index, catalogue.md, and a page for each family into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With markdown: say where each shim has run, from this file of `run --record`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// A reference page, with each shim's support on the matrix
    Markdown,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    if args.format != Format::Markdown && (args.out.is_some() || args.record.is_some()) {
        return Err(Error::new("`--out` and `--record` go with `--format markdown`"));
    }
    let project = global.toolbox()?.project;
    let shims = args.shims.shims(&project)?;
    match args.format {
        Format::Json => print_json(&shims.into_iter().map(entry).collect::<Vec<_>>()),
        Format::Markdown => {
            let record = args.record.as_deref().map(Record::read).transpose()?;
            let reference = reference(global, &project, &shims, record.as_ref())?;
            args.out.as_deref().map_or_else(|| print(&reference.single_page()), |out| write_pages(&reference, out))
        }
        Format::Text => {
            let row = |shim: &Shim| vec![shim.family.clone(), format!("{}{}", shim.name, shim.variants[0].signature())];
            print(&table(&shims.into_iter().map(row).collect::<Vec<_>>()))
        }
    }?;
    Ok(Verdict::Fine)
}

/// A toolchain given by path is left out, so that the reference is the same on every machine.
fn reference(global: &Global, project: &Project, shims: &[&Shim], record: Option<&Record>) -> Result<Reference> {
    let pinned = project.matrix.toolchains.iter().filter(|toolchain| toolchain.is_pinned());
    let selection =
        Selection { toolchains: pinned.map(|toolchain| toolchain.name.clone()).collect(), targets: Vec::new() };
    let toolbox = global.toolbox()?;
    let grid = selection.grid_for(&toolbox, shims)?;
    Reference::new(Dispatcher { catalogue: project.catalogue()?, lock: &toolbox.lock() }, &grid, shims, record)
}

fn write_pages(reference: &Reference, folder: &Path) -> Result<()> {
    let mut pages = reference.pages();
    pages.iter_mut().for_each(|page| output_folder::stamp(page, catalogue::MARK));
    let changes = Changes::find(folder, catalogue::MARK, &pages, &[catalogue::FOLDER]);
    changes.apply()?;
    let (total, written, removed) = (text::count(pages.len(), "page"), changes.outdated.len(), changes.stale.len());
    print(&format!("{}: {total}, {written} written, {removed} removed\n", folder.display()))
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
