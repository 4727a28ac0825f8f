//! How much validation has covered, for `lower` and `check`.

use crate::api::Report;
use crate::base::{symbol, text};
use crate::driving::check::{Checked, untested};
use crate::driving::lower::{MachineCoverage, codes};
use crate::execution::validate::Coverage;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

/// How many of the functions that are inconclusive for one reason are named.
const NAMES_SHOWN: usize = 3;

pub const IS_OFF: &str = "`--no-validate` switches validation off, so no PTX was compared with its IR";

pub fn json(coverage: &Coverage, machine_code: Option<&MachineCoverage>) -> serde_json::Value {
    let counts = |coverage: &Coverage| {
        json!({
            "functions_tested": coverage.tested(),
            "inputs": coverage.inputs(),
            "blocks": coverage.blocks,
            "blocks_reached": coverage.blocks_reached,
            "functions": coverage.functions,
        })
    };
    let mut entry = counts(coverage);
    entry["machine_code"] = json!(machine_code.map(|MachineCoverage { ptxas, not_run, kernels }| {
        let mut entry = counts(kernels);
        (entry["ptxas"], entry["not_run"]) = (json!(ptxas), json!(not_run));
        entry
    }));
    entry
}

/// Summarises coverage in one line, which counts as tested only what ran.
pub fn summary(coverage: &Coverage) -> String {
    match coverage.tested() {
        0 if coverage.functions.is_empty() => "validation found no kernel or exported function to run".to_owned(),
        0 => "validation could run no function".to_owned(),
        _ => format!("validation tested {coverage}; that is no proof"),
    }
}

/// Says in one line how many kernels ran as machine code, or why none did.
pub fn machine_summary(MachineCoverage { ptxas, not_run, kernels }: &MachineCoverage) -> String {
    let share = format!("{} of {}", kernels.tested(), text::count(kernels.functions.len(), "kernel"));
    match not_run {
        Some(reason) => format!("no machine code was run: {reason}"),
        None => {
            format!("the machine code of ptxas {ptxas} ran for {share} on {}", text::count(kernels.inputs(), "input"))
        }
    }
}

/// The share of all cells' kernels that ran as machine code, and a line for each reason why none of a cell's did.
pub fn machine_shares(checked: &Checked) -> Vec<String> {
    let (mut tested, mut all) = (0, 0);
    let mut not_run: IndexMap<&str, (usize, IndexSet<_>)> = IndexMap::new();
    for (cell, coverage) in checked.cells.iter().filter_map(|cell| Some((cell, cell.machine_coverage.as_ref()?))) {
        let count = coverage.kernels.functions.len();
        (tested, all) = (tested + coverage.kernels.tested(), all + count);
        if let Some(reason) = &coverage.not_run {
            let (kernels, contexts) = not_run.entry(reason).or_default();
            *kernels += count;
            contexts.insert((cell.toolchain.as_str(), cell.sm));
        }
    }
    let share = (100 * tested).checked_div(all).map(|percent| {
        format!("machine code ran for {tested} of {} ({percent}%), counted in each cell", text::count(all, "kernel"))
    });
    let omission = |(reason, (count, contexts))| {
        let kernels = if count > 0 { format!(" for {}", text::count(count, "kernel")) } else { String::new() };
        format!("no machine code was run{kernels} with {}: {reason}", checked.grid.describe(contexts))
    };
    share.into_iter().chain(not_run.into_iter().map(omission)).collect()
}

/// A warning for each reason why a function did not run.
pub fn untested(report: &Report) -> Vec<String> {
    let mut by_reason: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (name, reason) in untested::functions(report.coverage.as_ref(), report.machine_coverage.as_ref()) {
        by_reason.entry(reason).or_default().push(format!("`{}`", symbol::readable(name)));
    }
    let line = |(reason, mut names): (&str, Vec<String>)| {
        let more = names.split_off(names.len().min(NAMES_SHOWN)).len();
        names.extend((more > 0).then(|| format!("and {}", text::count(more, "other"))));
        format!("warning [{}]: validation is inconclusive for {}: {reason}", codes::UNTESTED.name, names.join(", "))
    };
    by_reason.into_iter().map(line).collect()
}
