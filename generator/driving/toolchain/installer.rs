//! Says where a tool is, pinning and installing it when it is first needed.

use super::install::Installs;
use super::{FactStore, Settings, conda, locate};
use crate::base::cache::Cache;
use crate::base::error::{Error, Result};
use crate::shims::spec::{Package, Project, Tool};
use indexmap::IndexSet;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub struct Installer {
    installs: Installs,
    /// The lock, which holds the pins.
    facts: Arc<FactStore>,
    cache: Cache,
    is_offline: bool,
    rustc: PathBuf,
    prefixes: Mutex<HashMap<Tool, PathBuf>>,
}

impl Installer {
    pub(super) fn new(settings: &Settings, facts: Arc<FactStore>, cache: Cache) -> Self {
        let installs = Installs { home: settings.home.clone(), channel: settings.channel.clone() };
        Self {
            installs,
            facts,
            cache,
            is_offline: settings.offline,
            rustc: settings.rustc.clone(),
            prefixes: Mutex::default(),
        }
    }

    fn locked_packages(&self, tool: &Tool) -> Option<Vec<Package>> {
        self.facts.snapshot().tools.get(&tool.id())?.packages.get(&conda::platform().to_string()).cloned()
    }

    /// The packages that this machine last chose for a tool that the lock does not pin.
    fn solved_packages(&self, tool: &Tool) -> Option<Vec<Package>> {
        self.cache.get(&("packages", tool))
    }

    /// Pins the tool in the lock, unless it is one of this machine's own.
    pub fn pin(&self, tool: &Tool) -> Result<Vec<Package>> {
        let Tool::Pinned { kind, version } = tool else { return Ok(Vec::new()) };
        if let Some(packages) = self.locked_packages(tool) {
            return Ok(packages);
        }
        let packages = match self.is_offline {
            true => self.solved_packages(tool).ok_or_else(|| missing([tool]))?,
            false => self.cache.get_or(&("packages", tool), || self.installs.solve(*kind, version))?,
        };
        self.facts.add_packages(tool, conda::platform().to_string(), packages.clone());
        Ok(packages)
    }

    /// The major version of the newest LLVM that can be installed.
    pub fn newest_llvm(&self, project: &Project) -> Result<u32> {
        if self.is_offline {
            return Err(Error::new("finding the newest LLVM needs the network, which `--offline` forbids"));
        }
        let built_in = Project::open(None, project.matrix.hosts)?;
        let known = [&built_in, project].into_iter().flat_map(|project| project.matrix.tools());
        self.installs.newest_llvm(known.filter_map(Tool::llvm_major).max().unwrap_or_default())
    }

    /// Where the tool is, if using it needs no download.
    pub fn installed_prefix(&self, tool: &Tool) -> Option<PathBuf> {
        if !tool.is_pinned() {
            return self.prefix(tool).ok().filter(|prefix| prefix.exists());
        }
        let packages = self.locked_packages(tool).or_else(|| self.solved_packages(tool))?;
        Some(self.installs.prefix(tool, &packages)).filter(|prefix| prefix.is_dir())
    }

    /// Installs whichever of the tools are missing, or under `--offline` names them all.
    pub fn require<'a>(&self, tools: impl IntoIterator<Item = &'a Tool>) -> Result<()> {
        let pinned: IndexSet<&Tool> = tools.into_iter().filter(|tool| tool.is_pinned()).collect();
        let absent: Vec<&Tool> = pinned.into_iter().filter(|tool| self.installed_prefix(tool).is_none()).collect();
        if self.is_offline && !absent.is_empty() {
            return Err(missing(absent));
        }
        absent.into_iter().try_for_each(|tool| self.prefix(tool).map(drop))
    }

    /// The tool's folder, or the file that the matrix names.
    pub fn prefix(&self, tool: &Tool) -> Result<PathBuf> {
        let mut prefixes = self.prefixes.lock().expect("no holder panics");
        if let Some(known) = prefixes.get(tool) {
            return Ok(known.clone());
        }
        let prefix = match tool {
            Tool::Path { kind, path } => kind.installation().map_or(Ok(path.clone()), |it| it.prefix_of(path))?,
            Tool::RustcLlvm => locate::rust_sysroot(&self.rustc)?,
            Tool::Pinned { .. } => {
                let packages = self.pin(tool)?;
                match self.installs.prefix(tool, &packages) {
                    prefix if prefix.is_dir() => prefix,
                    _ if self.is_offline => return Err(missing([tool])),
                    _ => self.installs.install(tool, &packages)?,
                }
            }
        };
        Ok(prefixes.entry(tool.clone()).or_insert(prefix).clone())
    }
}

fn missing<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> Error {
    let names = itertools::join(tools, " ");
    Error::new(format!(
        "not installed, and `--offline` forbids a download: {names}\nRun `ptxshim toolchain install {names}` while online."
    ))
}
