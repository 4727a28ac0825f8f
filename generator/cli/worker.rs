use super::options::Global;
use crate::worker;
use std::path::PathBuf;
use std::process::ExitCode;

/// Hosts one libLLVM for another ptxshim process
#[derive(clap::Args)]
pub struct Args {
    library: PathBuf,
    #[arg(long)]
    describe: bool,
    #[arg(long)]
    spell_out: Option<String>,
    /// LLVM's own options
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn run(global: &Global, args: &Args) -> ExitCode {
    let ended = if args.describe {
        worker::describe(&args.library)
    } else if let Some(pipeline) = &args.spell_out {
        worker::spell_out(&args.library, &args.options, pipeline)
    } else {
        worker::serve(&args.library, &args.options, global.timeout.get()).map_err(|cause| cause.to_string())
    };
    ended.inspect_err(|why| eprintln!("{why}")).map_or(ExitCode::from(2), |()| ExitCode::SUCCESS)
}
