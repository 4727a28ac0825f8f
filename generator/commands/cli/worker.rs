use super::Verdict;
use crate::base::cache::Cache;
use crate::base::error::Result;
use crate::driving::worker;
use std::path::PathBuf;

/// Hosts one libLLVM for another ptxshim process
#[derive(clap::Args)]
pub struct Args {
    library: PathBuf,
    #[arg(long)]
    describe: bool,
    #[arg(long)]
    spell_out: Option<String>,
    /// The folder for what repairs have probed
    #[arg(long)]
    cache: Option<PathBuf>,
    /// LLVM's own options
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn run(args: &Args) -> Result<Verdict> {
    let ended = if args.describe {
        worker::describe(&args.library)
    } else if let Some(pipeline) = &args.spell_out {
        worker::spell_out(&args.library, &args.options, pipeline)
    } else {
        worker::serve(&args.library, &args.options, args.cache.clone().map(|folder| Cache { folder }))
            .map_err(|cause| cause.to_string())
    };
    // The parent builds the reason into a message of its own.
    Ok(Verdict::fine_if(ended.inspect_err(|why| eprintln!("{why}")).is_ok()))
}
