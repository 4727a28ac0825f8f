//! Translates each distinct choice once, however many contexts share it and however often dispatch asks.

use super::function::{self, Function};
use crate::spec::{Catalogue, Choice, Shim, Variant};
use std::collections::HashMap;
use std::sync::{Arc, RwLock};

/// The error completes "`SHIM` …".
type Translation = Result<Arc<Function>, String>;

/// By the variant's symbol. A variant has few distinct choices.
#[derive(Default)]
struct Translations(RwLock<HashMap<String, Vec<(Choice, Translation)>>>);

pub fn get(catalogue: &Catalogue, shim: &Shim, variant: &Variant, choice: &Choice) -> Translation {
    let all = catalogue.memos.get::<Translations>();
    let known = all.0.read().expect("no writer panics").get(&variant.symbol).and_then(|translations| {
        translations.iter().find(|(known, _)| known == choice).map(|(_, translation)| translation.clone())
    });
    known.unwrap_or_else(|| {
        let translated = function::lowered(catalogue, shim, variant, choice);
        let translation = translated.map(Arc::new).map_err(|why| format!("cannot be written in Rust: {why}"));
        let mut all = all.0.write().expect("no writer panics");
        all.entry(variant.symbol.clone()).or_default().push((choice.clone(), translation.clone()));
        translation
    })
}
