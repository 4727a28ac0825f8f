use super::options::{Format, Global, Selection};
use super::{Verdict, print, print_json};
use crate::base::error::Result;
use crate::commands::report::layout as report;
use crate::driving::hosts;
use crate::driving::measure;
use crate::languages::ir::Type;
use rayon::prelude::*;

/// Compare a type's layout on the host with its layout on the device
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim layout '{ i64, i128 }' --toolchain julia-1.10")]
pub struct Args {
    /// A type in LLVM syntax
    #[arg(value_name = "TYPE", value_parser = crate::shims::spec::layout::parse_type)]
    ty: Type,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let toolchains = args.selection.toolchains(&toolbox.project)?;
    toolbox.installer.require(toolchains.iter().flat_map(|toolchain| [&toolchain.front, &toolchain.backend]))?;
    let measured = toolchains.par_iter().map(|toolchain| {
        let ask_host = |types: &[Type]| hosts::of(toolchain).layouts(&toolbox, &toolchain.front, types);
        Ok((
            toolchain.name.as_str(),
            measure::layout(&toolbox, toolbox.project.matrix.llvm_for(toolchain), &args.ty, ask_host)?,
        ))
    });
    let layouts: Vec<_> = measured.collect::<Result<_>>()?;
    match args.format {
        Format::Json => print_json(&report::json(&args.ty, &layouts)),
        Format::Text => print(&report::terminal(&layouts)),
    }?;
    Ok(Verdict::fine_if(report::all_match(&layouts)))
}
