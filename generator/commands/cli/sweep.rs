use super::options::{Format, Global, Selection};
use super::{Verdict, print, print_json};
use crate::base::error::{Error, Result};
use crate::commands::report::sweep::Summary;
use crate::commands::sweep::{self, Sample};
use crate::shims::spec::Toolchain;

/// Lower every intrinsic on each LLVM, and compare its PTX, its SASS and its results with the newest LLVM's
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim sweep 'llvm.nvvm.stmatrix.*' --toolchain llvm-15")]
pub struct Args {
    /// Only these intrinsics; `*` stands for any text
    patterns: Vec<String>,
    /// Only this many intrinsics, picked by the seed
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    #[arg(long, default_value_t = 0, requires = "sample")]
    seed: u64,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let is_plain = |toolchain: &Toolchain| toolchain.is_pinned() && toolchain.front == toolchain.backend;
    let mut toolchains = args.selection.toolchains(&toolbox.project)?;
    toolchains.retain(|toolchain| {
        toolchain.host.links_ir() && (is_plain(toolchain) || !args.selection.toolchains.is_empty())
    });
    toolbox.installer.expect(&toolchains);
    let sample = args.sample.map(|size| Sample { size, seed: args.seed });
    let swept = sweep::run(&toolbox, &toolchains, &args.selection.targets(&toolbox.project), &args.patterns, sample)?;
    if swept.calls.is_empty() {
        return Err(Error::new(
            "there is nothing to sweep: it takes an LLVM toolchain, and an intrinsic that compiles for the targets",
        ));
    }
    let summary = Summary::of(&swept);
    match args.format {
        Format::Json => print_json(&summary),
        Format::Text => {
            print(&summary.terminal(&Vec::from_iter(toolchains.into_iter().map(|toolchain| toolchain.name))))
        }
    }?;
    Ok(Verdict::fine_if(summary.different + summary.wrong == 0))
}
