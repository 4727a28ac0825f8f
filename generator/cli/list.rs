use super::options::{Format, Global, ShimSelection};
use super::{Verdict, print, print_json};
use crate::error::Result;
use crate::report::style::table;
use crate::spec::Shim;
use serde_json::json;

/// List the shims
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim list --family warp")]
pub struct Args {
    #[command(flatten)]
    shims: ShimSelection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let project = global.toolbox()?.project;
    let shims = args.shims.shims(&project)?;
    match args.format {
        Format::Json => print_json(&shims.into_iter().map(entry).collect::<Vec<_>>()),
        Format::Text => {
            let row = |shim: &Shim| vec![shim.family.clone(), format!("{}{}", shim.name, shim.variants[0].signature())];
            print(&table(&shims.into_iter().map(row).collect::<Vec<_>>()))
        }
    }?;
    Ok(Verdict::Fine)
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
