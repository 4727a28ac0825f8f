//! Says where a tool is, pinning and installing it when it is first needed.

use super::install::Installs;
use super::{FactStore, Settings, Wanted, conda, locate};
use crate::base::cache::Cache;
use crate::base::error::{Error, Result};
use crate::base::progress;
use crate::shims::spec::{Package, Project, Tool, Toolchain};
use indexmap::IndexSet;
use std::collections::{HashMap, HashSet};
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
    consent: Mutex<Consent>,
}

/// What the user has been told about this command's installs.
#[derive(Default)]
struct Consent {
    /// The toolchains that the command works with. It installs each only when it finds that it needs it.
    expected: Wanted,
    /// The tools that need no further notice.
    settled: HashSet<Tool>,
    is_declined: bool,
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
            consent: Mutex::default(),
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

    /// Names the toolchains that the command may come to install, so that the first install can warn of them all.
    pub fn expect(&self, toolchains: &[Toolchain]) {
        self.consent.lock().expect("no holder panics").expected.add_toolchains(toolchains);
    }

    /// Installs whichever of the tools are missing, or under `--offline` names them all.
    pub fn require<'a>(&self, tools: impl IntoIterator<Item = &'a Tool>) -> Result<()> {
        let mut wanted = Wanted::default();
        wanted.add_tools(tools);
        self.require_all(&wanted)
    }

    /// Installs all that the toolchains lack, as [`require`](Self::require) does. The command needs no others.
    pub fn require_toolchains<'a>(&self, toolchains: impl IntoIterator<Item = &'a Toolchain>) -> Result<()> {
        let mut wanted = Wanted::default();
        wanted.add_toolchains(toolchains);
        self.consent.lock().expect("no holder panics").expected = wanted.clone();
        self.require_all(&wanted)
    }

    pub fn require_all(&self, wanted: &Wanted) -> Result<()> {
        let absent = wanted.only(|tool| self.is_absent(tool));
        if self.is_offline && !absent.tools().is_empty() {
            return Err(missing(absent.tools()));
        }
        self.announce(&mut self.consent.lock().expect("no holder panics"), &absent, true)?;
        absent.tools().into_iter().try_for_each(|tool| self.prefix(tool).map(drop))
    }

    fn is_absent(&self, tool: &Tool) -> bool {
        tool.is_pinned() && self.installed_prefix(tool).is_none()
    }

    /// If several toolchains are missing, says so with their size, and fails if the user then declines.
    fn announce(&self, consent: &mut Consent, wanted: &Wanted, is_certain: bool) -> Result<()> {
        let news = wanted.only(|tool| self.is_absent(tool) && !consent.settled.contains(tool));
        if progress::is_shown() && !consent.is_declined && news.is_several() {
            let mut packages = IndexSet::new();
            for tool in news.tools() {
                packages.extend(self.pin(tool)?);
            }
            let sizes = self.installs.sizes(&Vec::from_iter(packages))?;
            progress::note(news.notice(is_certain, &sizes, &self.installs.home));
            consent.is_declined = !progress::may_go_on();
            consent.settled.extend(news.tools().into_iter().cloned());
        }
        if consent.is_declined { Err(Error::new("the toolchains were not installed, as you chose")) } else { Ok(()) }
    }

    /// Installs a tool. If it is one of the expected toolchains', the user first hears of all of those.
    fn install(&self, tool: &Tool, packages: &[Package]) -> Result<PathBuf> {
        let mut consent = self.consent.lock().expect("no holder panics");
        let expected =
            if consent.expected.tools().contains(tool) { consent.expected.clone() } else { Wanted::default() };
        self.announce(&mut consent, &expected, false)?;
        drop(consent);
        self.installs.install(tool, packages)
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
                    _ => self.install(tool, &packages)?,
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
