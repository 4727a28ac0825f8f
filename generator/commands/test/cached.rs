//! Reuses the results of earlier runs, as long as neither ptxshim nor the toolchain has changed.

use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::Toolchain;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::hash::Hash;

pub struct ResultCache<'a> {
    toolbox: &'a Toolbox,
    /// A digest of all that the results depend on in common, or `None` if nothing is to be cached.
    setting: Option<Digest>,
}

impl<'a> ResultCache<'a> {
    /// Opens the cache for a toolchain. `shared` is whatever else every result depends on.
    pub fn new(toolbox: &'a Toolbox, toolchain: &Toolchain, shared: impl Hash, no_cache: bool) -> Result<Self> {
        let tools: Vec<Digest> = toolchain.tools().into_iter().map(|it| toolbox.identity(it)).collect::<Result<_>>()?;
        let setting = Digest::of(&(toolbox.own_identity()?, tools, shared));
        let scripts: Vec<bool> =
            toolchain.tools().into_iter().map(|it| toolbox.is_script(it)).collect::<Result<_>>()?;
        Ok(Self { toolbox, setting: (!no_cache && !scripts.contains(&true)).then_some(setting) })
    }

    /// Returns a result for each item, in order. `compute` gets all the items that have no stored result, and answers
    /// in their order.
    ///
    /// Only a result that `has_passed` is stored: a failure may be the machine's fault, such as a full disk.
    pub fn get_or_compute<T: Sync, R: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        items: &[T],
        key: impl Fn(&T) -> Digest + Sync,
        has_passed: impl Fn(&R) -> bool + Sync,
        compute: impl FnOnce(&[&T]) -> Result<Vec<R>>,
    ) -> Result<Vec<R>> {
        let keys: Vec<_> = items.par_iter().map(|item| Some((self.setting?, key(item)))).collect();
        let stored: Vec<Option<R>> = keys.par_iter().map(|key| self.toolbox.cache.get(key.as_ref()?)).collect();
        let missing = Vec::from_iter(items.iter().zip(&stored).filter(|(_, it)| it.is_none()).map(|(item, _)| item));
        let computed = if missing.is_empty() { Vec::new() } else { compute(&missing)? };
        let new_keys = Vec::from_iter(keys.iter().zip(&stored).filter(|(_, it)| it.is_none()).map(|(key, _)| key));
        new_keys.into_par_iter().zip(&computed).for_each(|(key, result)| {
            if let Some(key) = key
                && has_passed(result)
            {
                self.toolbox.cache.put(key, result);
            }
        });
        let mut computed = computed.into_iter();
        Ok(stored.into_iter().filter_map(|stored| stored.or_else(|| computed.next())).collect())
    }
}
