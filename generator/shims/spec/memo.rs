//! Memoises what hosts compute from a catalogue, for as long as the catalogue lives.

use super::{Choice, Variant};
use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, RwLock};

/// Holds at most one value of each type, so that `spec` need not name the hosts' types.
#[derive(Default)]
pub struct Memos(RwLock<Vec<Arc<dyn Any + Send + Sync>>>);

impl Memos {
    /// Computes a value for each distinct choice once, however many contexts share it and however often dispatch asks.
    pub fn of_choice<T: Clone + Send + Sync + 'static>(
        &self,
        variant: &Variant,
        choice: &Choice,
        compute: impl FnOnce() -> T,
    ) -> T {
        // The map is keyed by the variant's symbol. A list is enough below that, since a variant has few distinct
        // choices.
        let all = self.get::<RwLock<HashMap<String, Vec<(Choice, T)>>>>();
        let find =
            |known: &Vec<(Choice, T)>| known.iter().find(|(own, _)| own == choice).map(|(_, value)| value.clone());
        let known = all.read().expect("no writer panics").get(&variant.symbol).and_then(find);
        known.unwrap_or_else(|| {
            let value = compute();
            let mut all = all.write().expect("no writer panics");
            all.entry(variant.symbol.clone()).or_default().push((choice.clone(), value.clone()));
            value
        })
    }

    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let find = |all: &[Arc<dyn Any + Send + Sync>]| all.iter().find(|memo| memo.is::<T>())?.clone().downcast().ok();
        let known = find(&self.0.read().expect("no writer panics"));
        known.unwrap_or_else(|| {
            let mut all = self.0.write().expect("no writer panics");
            find(&all).unwrap_or_else(|| {
                let created = Arc::new(T::default());
                all.push(created.clone());
                created
            })
        })
    }
}
