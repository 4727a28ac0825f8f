use super::module_options::ModuleOptions;
use super::options::{Global, PtxasChoice, Selection};
use super::sources::Sources;
use super::{Verdict, print, print_json};
use crate::api::{Matrix, Session};
use crate::base::error::Result;
use crate::base::finding::Outcome;
use crate::base::{progress, text};
use crate::commands::report::check::{self as report, Counts};
use crate::commands::report::sarif;
use crate::driving::lower::codes;
use std::path::{Path, PathBuf};

/// Say what would go wrong with modules as they are, in each context, and whether `lower` repairs it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ptxshim check kernels/*.ll --allow-repairs\n  ptxshim check -p build")]
pub struct Args {
    /// LLVM IR, bitcode, or source for a host's toolchains; `-` is standard input [default with `-p`: the build's CUDA files]
    #[arg(required_unless_present_any = ["build", "flags"], value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    ptxas: PtxasChoice,
    #[command(flatten)]
    module: ModuleOptions,
    /// Exit 0 if `lower` repairs every finding
    #[arg(long)]
    allow_repairs: bool,
    /// Exit 1 on a warning too, or if validation could not run a function
    #[arg(long)]
    deny_warnings: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let inputs = match (&args.files[..], &args.sources) {
        // With nothing else to check, `--` only ends the options.
        ([], Sources { build: None, flags }) => Sources::default().read(flags.iter().map(Path::new))?,
        (files, sources) => sources.read(files.iter().map(PathBuf::as_path))?,
    };
    let mut project = global.project()?;
    let selection = args.ptxas.apply(&mut project, &args.selection)?;
    let session = Session::open(Matrix(project), global.settings()?)?;
    let toolchains = Vec::from_iter(selection.toolchains.iter().map(String::as_str));
    let checked = session.check(&inputs, &toolchains, &selection.targets, &args.module.read()?)?;
    match args.format {
        Format::Json => print_json(&report::json(&checked)),
        Format::Sarif => {
            let codes = codes::all(session.project().reverts()?);
            print_json(&sarif::log(&checked, &inputs, &codes, args.allow_repairs))
        }
        Format::Text => print(&report::terminal(&checked.grid, &checked)),
    }?;
    let recalled = checked.cells.iter().filter(|cell| cell.is_recalled).count();
    if recalled > 0 {
        progress::note(format!(
            "note: nothing has changed for {}, so the last result stands",
            text::count(recalled, "cell")
        ));
    }
    let counts = Counts::of(&checked.cells);
    let is_warned =
        checked.findings.iter().any(|found| matches!(found.finding.outcome, Outcome::Warning | Outcome::Untested));
    Ok(Verdict::fine_if(
        counts.refused == 0 && (counts.repaired == 0 || args.allow_repairs) && !(is_warned && args.deny_warnings),
    ))
}
