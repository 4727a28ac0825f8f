//! The outcome of `ptxshim bisect`.

use super::style::{BOLD, grid_table};
use crate::base::text;
use crate::commands::bisect::{Assembler, Bisection, Property, Search, Verdict};
use crate::driving::lower::{DEFAULT_PASSES, Job};
use crate::driving::measure::Grid;
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use crate::shims::emit::render;
use crate::shims::spec::Toolchain;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

/// Two toolchains that are neighbours by version, and have different outcomes.
#[derive(Serialize)]
struct Change<'a> {
    from: &'a str,
    to: &'a str,
    becomes: &'static str,
    targets: Vec<Sm>,
}

/// Compares each host's toolchains in the order of their LLVMs. Those with a separate back end are left out if
/// there are others, and so are those that are untested.
fn changes<'a>(grid: &Grid, bisection: &Bisection<'a>) -> Vec<Change<'a>> {
    let mut changes: IndexMap<_, Vec<Sm>> = IndexMap::new();
    let is_whole = |context: &Context| context.toolchain.front == context.toolchain.backend;
    let has_whole = bisection.outcomes.iter().any(|(context, _)| is_whole(context));
    // The copies of the toolchains for one ptxas are compared only with each other.
    let series = |toolchain: &Toolchain| toolchain.copy_suffix().map(str::to_owned);
    for &sm in &grid.targets {
        let ordered = bisection
            .outcomes
            .iter()
            .filter(|(_, verdict)| verdict.why_untested().is_none())
            .filter(|(context, _)| context.target.sm == sm && (is_whole(context) || !has_whole));
        let mut line: Vec<_> = ordered.collect();
        line.sort_by_key(|(Context { toolchain, llvm, .. }, _)| {
            (toolchain.host, series(toolchain), llvm.major, !toolchain.is_pinned())
        });
        let is_comparable = |a: &Toolchain, b: &Toolchain| a.front.kind() == b.front.kind() && series(a) == series(b);
        let by_host = line.chunk_by(|(a, _), (b, _)| is_comparable(&a.toolchain, &b.toolchain));
        for ((older, before), (newer, after)) in by_host.flat_map(|line| line.iter().zip(line.iter().skip(1))) {
            if before.fault().is_some() != after.fault().is_some() {
                let becomes = if after.fault().is_some() { "bad" } else { "good" };
                changes.entry((&*older.toolchain.name, &*newer.toolchain.name, becomes)).or_default().push(sm);
            }
        }
    }
    changes.into_iter().map(|((from, to, becomes), targets)| Change { from, to, becomes, targets }).collect()
}

/// A guard's requirement for the chosen numbers. It is open-ended where they include the oldest or the newest tried.
fn requirement(tried: &BTreeSet<u64>, chosen: &BTreeSet<u64>) -> Option<toml::Value> {
    let tried = Vec::from_iter(tried.iter().copied());
    let range = |run: &[u64]| {
        let from = (run.first() != tried.first()).then(|| format!(">={}", run[0]));
        let to = (run.last() != tried.last()).then(|| format!("<={}", run[run.len() - 1]));
        itertools::join(from.into_iter().chain(to), ", ")
    };
    let ranges: Vec<String> =
        tried.split(|number| !chosen.contains(number)).filter(|run| !run.is_empty()).map(range).collect();
    match &ranges[..] {
        [only] => (!only.is_empty()).then(|| only.clone().into()),
        _ => Some(ranges.into()),
    }
}

/// The text of a file for `shims/reverts/` that applies the remedy.
fn revert(bisection: &Bisection, job: &Job, property: &Property) -> Option<String> {
    let Search { remedy, repaired, .. } = bisection.search.as_ref()?;
    let remedy = remedy.as_deref()?;
    let condition = |key: &str, number: fn(&Context) -> u64| {
        let tried = bisection.outcomes.iter().map(|(context, _)| number(context)).collect();
        Some(format!("{key} = {}", requirement(&tried, &repaired.iter().map(|context| number(context)).collect())?))
    };
    let when = [
        condition("llvm", |context| context.with_usable_optimiser().llvm.major),
        condition("sm", |context| context.target.sm.number.into()),
    ];
    let path = Path::new(job.name);
    let words = format!("{} without {remedy}", path.file_stem()?.to_string_lossy()).to_lowercase();
    let name = itertools::join(words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()), "-");
    let fault = bisection
        .outcomes
        .iter()
        .find(|(context, _)| repaired.iter().any(|other| std::ptr::eq(*context, *other)))?
        .1
        .fault()?;
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let listed = |patterns: &[String]| (!patterns.is_empty()).then(|| toml::Value::from(patterns.to_vec()).to_string());
    let values = json!({
        "name": name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()),
        "reason": quoted(&format!("After `{remedy}`, the module {}.", fault.lines().next()?)),
        "when": itertools::join(when.into_iter().flatten(), ", "),
        "leave_out": quoted(remedy),
        "file": quoted(&path.file_name()?.to_string_lossy()),
        "passes": (job.passes != DEFAULT_PASSES).then(|| quoted(job.passes)),
        "expect": listed(property.expect),
        "forbid": listed(property.forbid),
    });
    Some(render("reverts/suggestion", &values))
}

pub fn json(grid: &Grid, bisection: &Bisection, job: &Job, property: &Property) -> serde_json::Value {
    let outcome = |(context, verdict): &(&Context, Verdict)| {
        json!({
            "toolchain": context.toolchain.name,
            "sm": context.target.sm,
            "good": *verdict == Verdict::Good,
            "fault": verdict.fault(),
            "untested": verdict.why_untested(),
        })
    };
    let assembler = |Assembler { version, is_right_somewhere, wrong }: &Assembler| {
        let place = |(context, level): &(&Context, u8)| json!({ "toolchain": context.toolchain.name, "sm": context.target.sm, "lowest_level": level });
        json!({
            "version": version,
            "good": *is_right_somewhere && wrong.is_empty(),
            "lowest_level": wrong.iter().map(|(_, level)| level).min(),
            "wrong": Vec::from_iter(wrong.iter().map(place)),
        })
    };
    let search = bisection.search.as_ref();
    json!({
        "ptxas": Vec::from_iter(bisection.assemblers.iter().map(assembler)),
        "outcomes": Vec::from_iter(bisection.outcomes.iter().map(outcome)),
        "changes": changes(grid, bisection),
        "bisected": search.map(|search| json!({ "toolchain": search.context.toolchain.name, "sm": search.context.target.sm })),
        "pass": search.and_then(|search| Some(&search.culprit.as_ref()?.0)),
        "untested_prefixes": search.map(|search| search.untested_prefixes),
        "leave_out": search.and_then(|search| search.remedy.as_ref()),
        "revert": revert(bisection, job, property),
    })
}

pub fn terminal(grid: &Grid, bisection: &Bisection, job: &Job, property: &Property) -> String {
    let describe = |contexts: &[&Context]| {
        grid.describe(contexts.iter().map(|context| (&*context.toolchain.name, context.target.sm)))
    };
    let mut out = grid_table(grid, |toolchain, sm| {
        let found = bisection
            .outcomes
            .iter()
            .find(|(context, _)| context.toolchain.name == toolchain && context.target.sm == sm);
        found.map_or("skip", |(_, verdict)| match verdict {
            Verdict::Good => "good",
            Verdict::Bad(_) => "BAD",
            Verdict::Untested(_) => "untested",
        })
    }) + "\n";
    let mut troubles: IndexMap<String, Vec<&Context>> = IndexMap::new();
    for (context, verdict) in &bisection.outcomes {
        let trouble = match verdict {
            Verdict::Good => continue,
            Verdict::Bad(fault) => fault.clone(),
            Verdict::Untested(why) => format!("is untested: {why}"),
        };
        troubles.entry(trouble).or_default().push(context);
    }
    for (trouble, contexts) in &troubles {
        let _ = writeln!(out, "With {}, the module {trouble}", describe(contexts));
    }
    if bisection.assemblers.iter().any(|assembler| !assembler.wrong.is_empty()) {
        for Assembler { version, is_right_somewhere, wrong } in &bisection.assemblers {
            let ptxas = format!("{BOLD}ptxas {version}{BOLD:#}");
            if wrong.is_empty() {
                let verdict = if *is_right_somewhere { "is right wherever it was tested" } else { "is untested" };
                let _ = writeln!(out, "{ptxas} {verdict}.");
            }
            for level in BTreeSet::from_iter(wrong.iter().map(|(_, level)| *level)) {
                let contexts = describe(&Vec::from_iter(wrong.iter().filter(|it| it.1 == level).map(|it| it.0)));
                let _ = writeln!(out, "{ptxas} goes wrong from {BOLD}-O{level}{BOLD:#} on, with {contexts}.");
            }
        }
        return out;
    }
    let search = match &bisection.search {
        Some(search) => search,
        None if troubles.is_empty() => return out + "The outcome is good in every context.\n",
        None => return out + "No outcome is known to be bad, so there is nothing to bisect.\n",
    };
    for Change { from, to, becomes, targets } in changes(grid, bisection) {
        let targets = text::ranges(&grid.targets, &targets);
        let _ = writeln!(
            out,
            "The outcome turns {becomes} between {BOLD}{from}{BOLD:#} and {BOLD}{to}{BOLD:#} on {targets}."
        );
    }
    let Search { context, passes, culprit, untested_prefixes, remedy, repaired } = search;
    let _ = match culprit {
        Some((pass, position)) if *untested_prefixes > 0 => writeln!(
            out,
            "With {context}, it is bad after {BOLD}{pass}{BOLD:#}: pass {position} of {passes}. It may be sooner, since it is untested for {} before that.",
            text::count(*untested_prefixes, "step")
        ),
        Some((pass, position)) => {
            writeln!(out, "With {context}, {BOLD}{pass}{BOLD:#} is responsible: pass {position} of {passes}.")
        }
        None => {
            writeln!(out, "With {context}, it is bad before any pass has run, so look at the module and the back end.")
        }
    };
    let _ = match (remedy, revert(bisection, job, property)) {
        (Some(remedy), Some(revert)) => write!(
            out,
            "Leaving out {BOLD}{remedy}{BOLD:#} helps with {}.\n\nSave this as a .toml file in shims/reverts/, with a copy of the module beside it:\n\n{revert}",
            describe(repaired)
        ),
        _ => writeln!(out, "Leaving out any one pass does not help."),
    };
    out
}
