//! Which lowering wins in each context, and why each other one lost.

use super::style::BOLD;
use crate::base::text;
use crate::driving::measure::Grid;
use crate::languages::{SYMBOL_PREFIX, Sm};
use crate::shims::dispatch::{Context, Decision, Form, Outcome, Route};
use crate::shims::spec::{Lowering, LoweringKind, Shim, Variant};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::fmt::Write;

/// A decision in words, which names no context.
#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct Explanation {
    pub form: Form,
    /// The number of the lowering that is chosen.
    pub lowering: Option<usize>,
    /// One sentence for each lowering, or for the refusal.
    pub reasons: Vec<String>,
}

impl Explanation {
    pub fn of(shim: &Shim, variant: &Variant, context: &Context, decision: &Decision) -> Self {
        let what =
            |number: usize| variant.lowerings.iter().find(|it| it.number == number).map(describe).unwrap_or_default();
        let lost =
            |number: usize, why: String| format!("lowering {number} lost: it would give {}, but {why}", what(number));
        let mut reasons = Vec::from_iter(decision.lost.iter().map(|(number, why)| lost(*number, format!("it {why}"))));
        let choice = match &decision.outcome {
            Outcome::Lowered(choice) => choice,
            Outcome::Refused { reason, .. } => {
                reasons.push(format!("{} {reason}", shim.name));
                return Self { form: Form::Refused, lowering: None, reasons };
            }
        };
        let winner = choice.lowering(variant);
        let guard = shim.requires.and(&winner.when);
        let needs = if guard.is_empty() { String::new() } else { format!(", and it needs {guard}") };
        reasons.push(format!("lowering {} won: it gives {}{needs}", winner.number, describe(winner)));
        let host = context.toolchain.host;
        let routes = winner.calls.iter().zip(&choice.calls).map(|(call, form)| {
            let name = &call.name;
            match form.route {
                Route::Direct => format!("  the front end knows `{name}`, and the back end selects it"),
                Route::Module => {
                    format!("  only the back end knows `{name}`, so it is passed through with its attributes")
                }
                Route::Inline(_) if !host.can_call(call) => {
                    format!("  {} cannot call `{name}`, so its PTX is written inline", host.profile().title)
                }
                Route::Inline(_) => {
                    format!("  this LLVM lacks `{name}` or assumes too much of it, so its PTX is written inline")
                }
            }
        });
        reasons.extend(routes.collect::<IndexSet<_>>());
        let later = &variant.lowerings[choice.lowering + 1..];
        reasons.extend(later.iter().map(|it| lost(it.number, format!("lowering {} comes first", winner.number))));
        Self { form: choice.form, lowering: Some(winner.number), reasons }
    }
}

/// Describes a lowering by the instruction that it is expected to give, and by what it calls.
fn describe(lowering: &Lowering) -> String {
    let Some(case) = lowering.cases.first() else { return "a refusal".to_owned() };
    let instruction = text::either(case.expectations.expect[0].split('|').map(|it| format!("`{}`", it.trim())));
    let callees = lowering.callees.iter().map(|symbol| format!("`{}`", symbol.trim_start_matches(SYMBOL_PREFIX)));
    match (&lowering.kind, text::all(callees)) {
        (LoweringKind::Emulation, _) if case.body.line_count() == 1 => "an emulation with no instruction".to_owned(),
        (LoweringKind::Emulation, none) if none.is_empty() => format!("an emulation with {instruction}"),
        (LoweringKind::Emulation, callees) => format!("an emulation with {instruction} that calls {callees}"),
        (_, callees) if !callees.is_empty() => format!("{instruction} through {callees}"),
        _ if !lowering.calls.is_empty() => format!("{instruction} from an intrinsic"),
        _ if case.body.invocations().next().is_some() => format!("{instruction} as inline PTX"),
        _ => format!("{instruction} from plain IR"),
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
