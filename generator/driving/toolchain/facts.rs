//! The lock while ptxshim runs: what was stored, and all that has been measured and pinned since.

use super::{cuda_headers, targets_beyond};
use crate::base::error::Result;
use crate::base::files;
use crate::shims::spec::{Call, IntrinsicFacts, Lock, Package, Project, Support, Tool, ToolFacts, Wrapper};
use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

/// The lock in memory. Readers get snapshots and writers one method each, so no caller ever holds the mutex. It also
/// has facts about this machine's own tools, which are never saved.
pub struct FactStore(Mutex<Arc<Lock>>);

impl FactStore {
    /// Reads the lock without its facts about intrinsics, which [`load`](Self::load) brings in when they are needed.
    pub fn open(project: &Project) -> Result<Self> {
        Ok(Self(Mutex::new(Arc::new(project.read_lock_for(|_| false)?))))
    }

    /// What is known now. Facts that are added later are not in it.
    pub fn snapshot(&self) -> Arc<Lock> {
        self.0.lock().expect("no holder panics").clone()
    }

    /// Changes the lock, and copies it only if a snapshot of it is alive.
    fn update<T>(&self, change: impl FnOnce(&mut Lock) -> T) -> T {
        change(Arc::make_mut(&mut self.0.lock().expect("no holder panics")))
    }

    /// Brings in what the project's lock file says about these calls.
    pub fn load(&self, project: &Project, calls: &[&Call]) -> Result<()> {
        let absent = calls.iter().filter(|call| !self.snapshot().intrinsics.contains_key(call));
        let names: HashSet<&str> = absent.map(|call| call.name.as_str()).collect();
        if !names.is_empty() {
            let stored = project.read_lock_for(|name| names.contains(name))?;
            self.update(|lock| {
                for (call, facts) in stored.intrinsics {
                    lock.intrinsics.entry(call).or_insert(facts);
                }
            });
        }
        Ok(())
    }

    pub(super) fn add_packages(&self, tool: &Tool, platform: String, packages: Vec<Package>) {
        self.update(|lock| lock.tools.entry(tool.id()).or_default().packages.insert(platform, packages));
    }

    /// Stores what was measured of a tool, and returns it together with the tool's pins.
    pub fn add_tool(&self, tool: &Tool, measured: ToolFacts) -> ToolFacts {
        self.update(|lock| {
            let facts = lock.tools.entry(tool.id()).or_default();
            *facts = ToolFacts { packages: std::mem::take(&mut facts.packages), ..measured };
            facts.clone()
        })
    }

    /// Stores a call's derived PTX, and keeps what is known about its support.
    pub fn set_derived(&self, call: &Call, facts: IntrinsicFacts) {
        self.update(|lock| {
            let support = lock.intrinsics.remove(call).map(|earlier| earlier.support).unwrap_or_default();
            lock.intrinsics.insert(call.clone(), IntrinsicFacts { support, ..facts });
        });
    }

    /// Stores where one LLVM selects a call, whose PTX must have been derived.
    pub fn add_support(&self, call: &Call, tool: &Tool, measured: Support) {
        self.update(|lock| {
            if let Some(facts) = lock.intrinsics.get_mut(call) {
                facts.support.entry(tool.id()).or_insert_with(|| measured.clone()).selects.extend(measured.selects);
            }
        });
    }

    pub fn add_wrappers(&self, pattern: &str, wrappers: Vec<Wrapper>) {
        self.update(|lock| lock.wrappers.insert(pattern.to_owned(), wrappers));
    }

    /// What the project's lock file should hold now.
    pub fn text(&self, project: &Project) -> Result<String> {
        let (matrix, catalogue) = (&project.matrix, project.catalogue()?);
        let mut pinned: BTreeSet<String> =
            matrix.tools().into_iter().filter(|tool| tool.is_pinned()).map(Tool::id).collect();
        pinned.extend(cuda_headers::to_pin(&self.snapshot(), matrix).iter().map(Tool::id));
        let calls = catalogue.calls(catalogue.shims());
        self.load(project, &calls)?;
        let beyond = targets_beyond(project, &self.snapshot())?;
        let mut lock = self.snapshot().restricted(&pinned, &matrix.targets, &calls, &beyond);
        if !matrix.has_pinned_toolchain() {
            // Whatever was derived came from this machine's own LLVM.
            lock.intrinsics = project.read_lock()?.restricted(&pinned, &matrix.targets, &calls, &beyond).intrinsics;
        }
        lock.wrappers = project.wrappers()?.clone();
        Ok(lock.to_toml())
    }

    /// Writes the lock file if it has changed. The built-in project has none.
    pub fn save(&self, project: &Project) -> Result<()> {
        if project.matrix.is_trial {
            return Ok(());
        }
        project.lock_path().map_or(Ok(()), |path| files::write_if_changed(&path, &self.text(project)?).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_can_be_added_while_a_snapshot_is_held() {
        let store = FactStore(Mutex::default());
        let before = store.snapshot();
        store.add_wrappers("llvm.nvvm.*", Vec::new());
        assert!(before.wrappers.is_empty());
        assert!(store.snapshot().wrappers.contains_key("llvm.nvvm.*"));
    }
}
