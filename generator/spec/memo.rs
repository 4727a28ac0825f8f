//! What hosts compute from a catalogue, kept as long as the catalogue.

use std::any::Any;
use std::sync::{Arc, RwLock};

/// At most one value of each type, so that this layer need not name the types.
#[derive(Default)]
pub struct Memos(RwLock<Vec<Arc<dyn Any + Send + Sync>>>);

impl Memos {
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
