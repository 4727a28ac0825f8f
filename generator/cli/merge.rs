use super::Verdict;
use super::options::{Global, Selection, ShimSelection};
use super::test::Output;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::verify::{Block, Comparison, Record, Shard, UNREPORTED};
use indexmap::IndexSet;
use std::path::PathBuf;

/// Join the reports of `test --report` into that of one run, and fail if a cell is in none of them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim merge shard-*.json --report whole.json")]
pub struct Args {
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let whole = args.selection.block(&toolbox.project, &args.shims)?;
    let parts: Vec<_> = args.reports.iter().map(|path| Ok((&**path, Record::read(path)?))).collect::<Result<_>>()?;
    let merged = Record::merge(&parts, &whole)?;
    let comparison = Comparison { orphans: merged.orphans.clone(), ..Comparison::default() };
    let verdict = args.output.write(&toolbox, &whole, &merged, &comparison)?;
    let shards: Vec<Shard> = parts.iter().filter_map(|(_, part)| part.shard.as_ref()?.parse().ok()).collect();
    check_complete(&merged, &whole, &shards).map(|()| verdict)
}

fn check_complete(merged: &Record, whole: &Block, shards: &[Shard]) -> Result<()> {
    let missing: Vec<_> = merged.results.iter().filter(|result| result.problems == [UNREPORTED]).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let places: IndexSet<_> = missing.iter().map(|result| (result.toolchain.as_str(), result.sm)).collect();
    let places = whole.grid().describe(places);
    let count = shards.first().map_or(0, |shard| shard.count);
    let absent = (1..=count).map(|index| Shard { index, count }).filter(|shard| !shards.contains(shard));
    let absent = itertools::join(absent.take(100).map(|shard| format!("\n  shard {shard} is missing")), "");
    Err(Error::refusal(format!("the reports lack {} of {places}{absent}", text::count(missing.len(), "cell"))))
}
