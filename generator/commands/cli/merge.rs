use super::Verdict;
use super::options::{Global, Selection, ShimSelection};
use super::test::Output;
use crate::base::error::{Error, Result};
use crate::base::{progress, text};
use crate::commands::test::{self, Block, CellResult, Record, Shard, Status, UNREPORTED, Update};
use crate::driving::measure::Grid;
use crate::languages::Sm;
use indexmap::IndexSet;
use itertools::Itertools;
use std::path::PathBuf;

/// Join the reports of `test --report` into that of one run, and pass exactly if that run would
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
    for (path, part) in &parts {
        if let Some(why) = part.why_invalid(&toolbox.project)? {
            return Err(Error::refusal(format!("{} {why}", path.display())));
        }
        if part.sources.is_none() {
            progress::warn(&format!("{} does not say what it tested, and may be stale", path.display()));
        }
    }
    let mut merged = Record::merge(&parts, &whole)?;
    Grid { gaps: gaps(&merged, &whole), ..whole.grid() }.require_served(&toolbox)?;
    // The snapshots may have changed since the reports were written.
    merged.results.iter_mut().for_each(CellResult::forget_comparison);
    let comparison = test::compare(&toolbox.project, &mut merged.results, Update::Nothing)?;
    merged.orphans.clone_from(&comparison.orphans);
    let verdict = args.output.write(&toolbox, &whole, &merged, &comparison)?;
    let shards: Vec<Shard> = parts.iter().filter_map(|(_, part)| part.shard.as_ref()?.parse().ok()).collect();
    check_complete(&merged, &whole, &shards)?;
    if args.shims.is_whole() {
        check_proved(&merged, &whole)?;
    }
    Ok(verdict)
}

/// The chosen toolchains and targets that the runs could not compile for, each with the reason.
fn gaps(merged: &Record, whole: &Block) -> Vec<(String, Sm, String)> {
    let skipped = merged.results.iter().filter(|it| it.status == Status::Skipped && it.problems != [UNREPORTED]);
    let chosen = skipped.filter(|result| whole.has_context(&result.toolchain, result.sm));
    let distinct = chosen.unique_by(|result| (&result.toolchain, result.sm));
    distinct.map(|result| (result.toolchain.clone(), result.sm, result.problems.concat())).collect()
}

fn check_proved(merged: &Record, whole: &Block) -> Result<()> {
    let compiled = merged.results.iter().filter(|result| result.status != Status::Skipped);
    let mut unproved: IndexSet<_> = compiled.map(|result| (result.toolchain.as_str(), result.sm)).collect();
    unproved.retain(|(name, sm)| whole.has_context(name, *sm) && !merged.proved.contains(&((*name).to_owned(), *sm)));
    if unproved.is_empty() {
        return Ok(());
    }
    Err(Error::refusal(format!(
        "the reports lack the proofs of the reverts and repairs for {}\n  `test` runs those only without `--shim`, `--family` and `--own`; split it with `--shard`",
        whole.grid().describe(unproved)
    )))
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
