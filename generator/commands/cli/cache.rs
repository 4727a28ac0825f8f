use super::options::Global;
use super::{Verdict, print};
use crate::base::error::Result;
use crate::base::{files, text};
use std::time::Duration;

/// Show or prune the cache of results and probes; installed tools are not touched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim cache prune --days 7")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show where the cache is, and how large
    #[command(after_help = "Example:\n  ptxshim cache size")]
    Size,
    /// Delete the entries that have not been used lately
    #[command(after_help = "Example:\n  ptxshim cache prune --days 0")]
    Prune {
        /// Keep what was used in this many days; 0 empties the cache
        #[arg(long, default_value_t = 30)]
        days: u32,
    },
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let cache = global.toolbox()?.cache;
    let mut entries = cache.entries()?;
    if let Action::Prune { days } = args.action {
        entries.retain(|entry| entry.unused_for >= Duration::from_secs(u64::from(days) * 24 * 60 * 60));
        entries.iter().try_for_each(|entry| files::remove(&entry.path))?;
    }
    let mebibytes = entries.iter().map(|entry| entry.bytes).sum::<u64>() as f64 / f64::from(1 << 20);
    let verb = if matches!(args.action, Action::Size) { "holds" } else { "lost" };
    print(&format!("{} {verb} {}, {mebibytes:.1} MiB\n", cache.folder.display(), text::count(entries.len(), "file")))?;
    Ok(Verdict::Fine)
}
