use super::module_options::ModuleOptions;
use super::options::{Format, Global, PtxasChoice, Selection};
use super::sources::Sources;
use super::{Verdict, print, print_json};
use crate::base::error::Result;
use crate::commands::bisect::{self, Property};
use crate::commands::report::bisect as report;
use crate::driving::lower::codes;
use clap::builder::NonEmptyStringValueParser;
use std::path::PathBuf;

/// Find the toolchains, then the pass, at which a property of a module's PTX changes
#[derive(clap::Args)]
#[command(
    after_help = "With no property stated, a good outcome is one that compiles.\n\nExample:\n  ptxshim bisect kernel.ll --expect cvt.rz.f32.s32 --sm 80"
)]
pub struct Args {
    /// LLVM IR, bitcode, or CUDA C++, Julia or Rust source; `-` is standard input
    file: PathBuf,
    /// An instruction, or a piece of text, that the PTX must hold; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = NonEmptyStringValueParser::new())]
    expect: Vec<String>,
    /// One that it must not hold; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = NonEmptyStringValueParser::new())]
    forbid: Vec<String>,
    /// A finding that `check` must not report
    #[arg(long, conflicts_with_all = ["expect", "forbid"])]
    code: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    ptxas: PtxasChoice,
    #[command(flatten)]
    module: ModuleOptions,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let (input, mut project) = (args.sources.read_one(&args.file)?, global.project()?);
    let selection = args.ptxas.apply(&mut project, &args.selection)?;
    let toolbox = global.toolbox_for(project)?;
    let reverts = toolbox.project.reverts()?;
    codes::require_known(
        "code",
        args.code.as_slice(),
        &Vec::from_iter(codes::all(reverts).iter().map(|code| code.name)),
    )?;
    let options = args.module.read()?;
    let options = options.resolve(&toolbox.project)?;
    let job = options.job(&input);
    let grid = selection.grid_to_compile(&toolbox, &[job])?;

    let property = Property { expect: &args.expect, forbid: &args.forbid, code: args.code.as_deref() };
    let bisection = bisect::run(&toolbox, &grid, &job, &property)?;
    match args.format {
        Format::Json => print_json(&report::json(&grid, &bisection, &job, &property)),
        Format::Text => print(&report::terminal(&grid, &bisection, &job, &property)),
    }?;
    Ok(Verdict::Fine)
}
