//! Writes decided shims as LLVM IR functions, for the library, for `lower` and for hosts that embed IR.

use super::{ir, render};
use crate::languages::ir::escape;
use crate::languages::{IrType, PtxVersion};
use crate::shims::dispatch::Outcome;
use crate::shims::spec::{Body, Shim, Variant};
use indexmap::IndexSet;
use serde_json::json;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, RwLock};

/// One variant's function, and the intrinsics that it calls.
pub struct Definition {
    pub text: Arc<str>,
    pub declarations: BTreeSet<String>,
}

/// Renders each distinct outcome once, however many contexts share it.
#[derive(Default)]
pub struct Definitions(RwLock<HashMap<(String, Outcome), Arc<Definition>>>);

impl Definitions {
    pub fn get(&self, shim: &Shim, variant: &Variant, outcome: &Outcome) -> Arc<Definition> {
        let key = (variant.symbol.clone(), outcome.clone());
        let known = self.0.read().expect("no writer panics").get(&key).cloned();
        known.unwrap_or_else(|| {
            let rendered = Arc::new(definition(shim, variant, outcome));
            self.0.write().expect("no writer panics").insert(key, rendered.clone());
            rendered
        })
    }

    /// Writes the functions and their declarations as a module that every LLVM parses.
    pub fn module(&self, decided: &[(&Shim, &Variant, Outcome)]) -> String {
        self.pieces(decided).concat()
    }

    /// The text of [`Self::module`], in pieces that other modules share.
    pub fn pieces(&self, decided: &[(&Shim, &Variant, Outcome)]) -> Vec<Arc<str>> {
        let definitions: Vec<_> =
            decided.iter().map(|(shim, variant, outcome)| self.get(shim, variant, outcome)).collect();
        let mut declarations = String::new();
        for declaration in ir::distinct(definitions.iter().flat_map(|definition| &definition.declarations)) {
            declarations.extend([declaration, "\n"]);
        }
        let line_break = Arc::<str>::from("\n");
        let functions = definitions.iter().flat_map(|definition| [definition.text.clone(), line_break.clone()]);
        functions.chain([declarations.into()]).collect()
    }
}

/// The least PTX version that a header must state for these outcomes.
pub fn least_ptx(decided: &[(&Shim, &Variant, Outcome)]) -> Option<PtxVersion> {
    decided.iter().filter_map(|(_, _, outcome)| outcome.choice()?.least_ptx).max()
}

fn definition(shim: &Shim, variant: &Variant, outcome: &Outcome) -> Definition {
    let returns = variant.returns();
    let mut data = json!({
        "doc": ir::comment(&shim.doc),
        "symbol": variant.symbol,
        "returns": returns,
        "has_result": returns != IrType::Void,
        "params": ir::params(variant),
        "attributes": ir::function_attributes(shim),
    });
    let choice = match outcome {
        Outcome::Lowered(choice) => choice,
        Outcome::Refused { reason, .. } => {
            data["message"] = escape(format!("{} {reason}", shim.name)).into();
            return Definition { text: render("llvm/refused", &data).into(), declarations: BTreeSet::new() };
        }
    };
    let bodies = choice.bodies(variant);
    let distinct: IndexSet<&Body> = bodies.iter().collect();
    let text = if variant.immediates().next().is_none() {
        data["body"] = bodies[0].to_string().into();
        render("llvm/shim", &data)
    } else {
        let cases: Vec<usize> = bodies.iter().filter_map(|body| distinct.get_index_of(body)).collect();
        let rules = variant.immediates().map(|(param, rule)| format!("{} must be {}", param.name, rule.requirement()));
        data["switches"] = switches(variant, &cases).into();
        data["cases"] = distinct.iter().map(|body| body.to_string()).collect();
        data["can_be_invalid"] = variant.immediates().any(|(_, rule)| !rule.run_time).into();
        data["message"] = escape(format!("{}: {}", shim.name, itertools::join(rules, "; "))).into();
        render("llvm/immediates", &data)
    };
    Definition { text: text.into(), declarations: ir::declarations(distinct) }
}

/// Builds a tree of `switch` blocks, one level for each immediate. Inlining a call with constants leaves one case.
fn switches(variant: &Variant, cases: &[usize]) -> Vec<serde_json::Value> {
    let immediates: Vec<_> = variant.immediates().collect();
    let label = |chosen: &[u32]| match variant.combinations.iter().position(|combination| combination == chosen) {
        Some(index) => format!("case.{}", cases[index]),
        None if chosen.is_empty() => "entry".to_owned(),
        None => itertools::join(
            immediates.iter().zip(chosen).map(|((param, _), value)| format!("{}.{value}", param.name)),
            ".",
        ),
    };
    let mut blocks = Vec::new();
    for (depth, (param, rule)) in immediates.iter().enumerate() {
        let prefixes: IndexSet<&[u32]> = variant.combinations.iter().map(|combination| &combination[..depth]).collect();
        for prefix in prefixes {
            let longer = variant.combinations.iter().filter(|combination| combination.starts_with(prefix));
            let arms: IndexSet<&[u32]> = longer.map(|combination| &combination[..=depth]).collect();
            let largest = if rule.saturate { arms.last() } else { None };
            blocks.push(json!({
                "label": label(prefix),
                "type": param.ty.ir(),
                "param": param.name,
                "default": largest.map_or("invalid.value".to_owned(), |arm| label(arm)),
                "arms": arms.iter().map(|arm| json!({ "value": arm[depth], "label": label(arm) })).collect::<Vec<_>>(),
            }));
        }
    }
    blocks
}
