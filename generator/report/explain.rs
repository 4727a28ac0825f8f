//! Which lowering wins in each context, and why each other one lost.

use super::style::BOLD;
use crate::base::text;
use crate::dispatch::{Context, Decision, Form, Outcome, Route};
use crate::measure::Grid;
use crate::spec::{Shim, Sm, Variant};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::fmt::Write;

/// A decision in words, which names no context.
#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct Explanation {
    pub form: Form,
    /// The winner's number.
    pub lowering: Option<usize>,
    /// One sentence for each lowering, or for the refusal.
    pub reasons: Vec<String>,
}

impl Explanation {
    pub fn of(shim: &Shim, variant: &Variant, context: &Context, decision: &Decision) -> Self {
        let mut reasons: Vec<String> =
            decision.lost.iter().map(|(number, why)| format!("lowering {number} lost: it {why}")).collect();
        let choice = match &decision.outcome {
            Outcome::Lowered(choice) => choice,
            Outcome::Refused { reason, .. } => {
                reasons.push(format!("{} {reason}", shim.name));
                return Self { form: Form::Refused, lowering: None, reasons };
            }
        };
        let winner = choice.lowering(variant);
        let guard = if winner.when.is_empty() { String::new() } else { format!(" ({})", winner.when) };
        reasons.push(format!("lowering {} won{guard}", winner.number));
        let host = context.toolchain.host;
        let routes = winner.calls.iter().zip(&choice.calls).map(|(call, form)| match form.route {
            Route::Direct => format!("  `{}`: the front end knows it, and the back end selects it", call.name),
            Route::Module => {
                format!("  `{}`: only the back end knows it, so it is passed through with its attributes", call.name)
            }
            Route::Inline(_) if !host.can_call(call) => {
                format!("  `{}`: {} lacks its types, so its PTX is written inline", call.name, host.profile().title)
            }
            Route::Inline(_) => format!("  `{}`: this LLVM cannot compile it, so its PTX is written inline", call.name),
        });
        reasons.extend(routes.collect::<IndexSet<_>>());
        let later = &variant.lowerings[choice.lowering + 1..];
        reasons.extend(later.iter().map(|lowering| format!("lowering {} lost: an earlier one won", lowering.number)));
        Self { form: choice.form, lowering: Some(winner.number), reasons }
    }
}

#[derive(Serialize)]
pub struct Entry<'a> {
    pub symbol: &'a str,
    pub toolchain: &'a str,
    pub sm: Sm,
    #[serde(flatten)]
    pub explanation: Explanation,
}

impl<'a> Entry<'a> {
    pub fn new(shim: &Shim, variant: &'a Variant, context: &'a Context, decision: &Decision) -> Self {
        let explanation = Explanation::of(shim, variant, context, decision);
        Self { symbol: &variant.symbol, toolchain: &context.toolchain.name, sm: context.target.sm, explanation }
    }
}

pub fn terminal(grid: &Grid, shim: &Shim, entries: &[Entry]) -> String {
    let origin = if shim.is_built_in { "built in" } else { "this project's" };
    let mut out =
        format!("{BOLD}{}{BOLD:#} ({}, {origin})\n{}\n", shim.name, shim.family, text::indent(&shim.doc, "  "));
    // Address spaces that are decided alike share a section.
    let mut sections: IndexMap<String, Vec<String>> = IndexMap::new();
    for variant in &shim.variants {
        let mut groups: IndexMap<&Explanation, Vec<(&str, Sm)>> = IndexMap::new();
        for entry in entries.iter().filter(|entry| entry.symbol == variant.symbol) {
            groups.entry(&entry.explanation).or_default().push((entry.toolchain, entry.sm));
        }
        let describe = |(explanation, cells): (&Explanation, Vec<(&str, Sm)>)| {
            let reasons = text::indent(&explanation.reasons.join("\n"), "    ");
            format!("  {BOLD}{}{BOLD:#}: {}\n{reasons}\n", explanation.form.name(), grid.describe(cells))
        };
        sections.entry(groups.into_iter().map(describe).collect()).or_default().push(format!(
            "{}{}",
            variant.symbol,
            variant.signature()
        ));
    }
    for (section, signatures) in sections {
        let _ = write!(out, "\n{}\n{section}", signatures.join("\n"));
    }
    out
}
