use super::Verdict;
use crate::base::cache::Cache;
use crate::base::error::Result;
use crate::rewriting::{Slots, server};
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

pub fn run(args: &Args, slots: Slots) -> Result<Verdict> {
    let ended = if args.describe {
        server::describe(&args.library, slots)
    } else if let Some(pipeline) = &args.spell_out {
        server::spell_out(&args.library, slots, &args.options, pipeline)
    } else {
        server::serve(&args.library, slots, &args.options, args.cache.clone().map(|folder| Cache { folder }))
            .map_err(|cause| cause.to_string())
    };
    // The parent builds the reason into a message of its own.
    Ok(Verdict::fine_if(ended.inspect_err(|why| eprintln!("{why}")).is_ok()))
}
