//! A project's tools, each installed when it is first needed, and the lock that they add to.

use super::install::Installs;
use super::{Julia, Ptxas, Rustc, conda, locate};
use crate::base::cache::{Cache, Digest};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::spec::{Call, Lock, Package, Project, Tool, ToolKind};
use crate::worker::{Llvm, Pool};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Settings {
    pub offline: bool,
    /// For one step of a tool on one module.
    pub timeout: Duration,
}

pub struct Toolbox {
    pub project: Project,
    pub cache: Cache,
    pub settings: Settings,
    pub pool: Arc<Pool>,
    installs: Installs,
    /// Also holds facts about this machine's own tools, which are never saved.
    lock: RwLock<Lock>,
    prefixes: Mutex<HashMap<Tool, PathBuf>>,
    libraries: Mutex<HashMap<Tool, Llvm>>,
}

fn home() -> Result<PathBuf> {
    let chosen = std::env::var_os("PTXSHIM_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = chosen.or_else(|| Some(dirs::cache_dir()?.join("ptxshim")));
    let home = home.ok_or_else(|| Error::new("this user has no cache folder; set PTXSHIM_HOME"))?;
    std::path::absolute(&home).map_err(|cause| Error::io("find", &home, cause))
}

impl Toolbox {
    pub fn open(project: Project, settings: Settings) -> Result<Self> {
        let home = home()?;
        let cache = Cache { folder: home.join("cache") };
        Ok(Self {
            lock: RwLock::new(project.read_lock_for(|_| false)?),
            installs: Installs { home },
            pool: Pool::new(settings.timeout, cache.clone()),
            prefixes: Mutex::default(),
            libraries: Mutex::default(),
            project,
            cache,
            settings,
        })
    }

    /// Hold it only while nothing is measured or installed.
    pub fn lock(&self) -> RwLockReadGuard<'_, Lock> {
        self.lock.read().expect("no writer panics")
    }

    pub fn lock_mut(&self) -> RwLockWriteGuard<'_, Lock> {
        self.lock.write().expect("no writer panics")
    }

    /// Brings in what the stored lock says about these calls. Until then [`lock`](Self::lock) has nothing on them.
    pub fn load_facts(&self, calls: &[&Call]) -> Result<()> {
        let absent = calls.iter().filter(|call| !self.lock().intrinsics.contains_key(call));
        let names: HashSet<&str> = absent.map(|call| call.name.as_str()).collect();
        if !names.is_empty() {
            let stored = self.project.read_lock_for(|name| names.contains(name))?;
            let mut lock = self.lock_mut();
            for (call, facts) in stored.intrinsics {
                lock.intrinsics.entry(call).or_insert(facts);
            }
        }
        Ok(())
    }

    /// What ptxshim.lock should hold now.
    pub fn lock_text(&self) -> Result<String> {
        let (matrix, catalogue) = (&self.project.matrix, self.project.catalogue()?);
        let pinned: BTreeSet<String> =
            matrix.tools().into_iter().filter(|tool| tool.is_pinned()).map(Tool::id).collect();
        let calls = catalogue.calls(catalogue.shims());
        self.load_facts(&calls)?;
        let mut lock = self.lock().restricted(&pinned, &matrix.targets, &calls);
        lock.wrappers = self.project.wrappers()?.clone();
        Ok(lock.to_toml())
    }

    /// The built-in project has no file to write.
    pub fn save_lock(&self) -> Result<()> {
        self.project.lock_path().map_or(Ok(()), |path| files::write_if_changed(&path, &self.lock_text()?).map(drop))
    }

    /// The lock's pins, or else those that this machine last solved.
    fn known_packages(&self, tool: &Tool) -> Option<Vec<Package>> {
        let platform = conda::platform().to_string();
        let locked = self.lock().tools.get(&tool.id()).and_then(|facts| facts.packages.get(&platform).cloned());
        locked.or_else(|| self.cache.get(&("packages", tool)))
    }

    /// Pins the tool in the lock, if it is one to pin.
    pub fn pin(&self, tool: &Tool) -> Result<Vec<Package>> {
        let Tool::Pinned { kind, version } = tool else { return Ok(Vec::new()) };
        let packages = match self.known_packages(tool) {
            Some(packages) => packages,
            None if self.settings.offline => return Err(missing([tool])),
            None => self.cache.get_or(&("packages", tool), || self.installs.solve(*kind, version))?,
        };
        self.lock_mut()
            .tools
            .entry(tool.id())
            .or_default()
            .packages
            .insert(conda::platform().to_string(), packages.clone());
        Ok(packages)
    }

    /// The major version of the newest LLVM that can be installed.
    pub fn newest_llvm(&self) -> Result<u32> {
        if self.settings.offline {
            return Err(Error::new("finding the newest LLVM needs the network, which `--offline` forbids"));
        }
        let built_in = Project::open(None)?;
        let known = [&built_in, &self.project].into_iter().flat_map(|project| project.matrix.tools());
        self.installs.newest_llvm(known.filter_map(Tool::llvm_major).max().unwrap_or_default())
    }

    /// Where the tool is, if using it needs no download.
    pub fn installed_prefix(&self, tool: &Tool) -> Option<PathBuf> {
        match tool {
            Tool::Pinned { .. } => {
                Some(self.installs.prefix(tool, &self.known_packages(tool)?)).filter(|prefix| prefix.is_dir())
            }
            _ => self.prefix(tool).ok().filter(|prefix| prefix.exists()),
        }
    }

    /// Installs whichever of the tools are missing, or under `--offline` names them all.
    pub fn require<'a>(&self, tools: impl IntoIterator<Item = &'a Tool>) -> Result<()> {
        let pinned: indexmap::IndexSet<&Tool> = tools.into_iter().filter(|tool| tool.is_pinned()).collect();
        let absent: Vec<&Tool> = pinned.into_iter().filter(|tool| self.installed_prefix(tool).is_none()).collect();
        if self.settings.offline && !absent.is_empty() {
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
            Tool::Path { kind: crate::spec::ToolKind::Rust, path } => {
                locate::rust_sysroot(&locate::program(path, "rustc")?)?
            }
            Tool::Path { path, .. } => path.clone(),
            Tool::RustcLlvm => locate::rust_sysroot(Path::new(&std::env::var_os("RUSTC").unwrap_or("rustc".into())))?,
            Tool::Pinned { .. } => {
                let packages = self.pin(tool)?;
                match self.installs.prefix(tool, &packages) {
                    prefix if prefix.is_dir() => prefix,
                    _ if self.settings.offline => return Err(missing([tool])),
                    _ => self.installs.install(tool, &packages)?,
                }
            }
        };
        Ok(prefixes.entry(tool.clone()).or_insert(prefix).clone())
    }

    /// A program of the tool's, such as `julia`.
    pub fn program(&self, tool: &Tool, name: &str) -> Result<PathBuf> {
        locate::program(&self.prefix(tool)?, name)
    }

    /// The LLVM that the tool is, or has inside.
    pub fn llvm(&self, tool: &Tool) -> Result<Llvm> {
        let known = self.libraries.lock().expect("no holder panics").get(tool).cloned();
        known.map(Ok).unwrap_or_else(|| {
            let place = match tool {
                // It may be a launcher, or a Julia that uses the system's LLVM.
                Tool::Path { kind: ToolKind::Julia, .. } => {
                    self.julia(tool)?.evaluate("print(Base.libllvm_path())")?.into()
                }
                _ => self.prefix(tool)?,
            };
            let llvm = Llvm::new(locate::llvm_library(&place)?, &self.pool);
            self.libraries.lock().expect("no holder panics").insert(tool.clone(), llvm.clone());
            Ok(llvm)
        })
    }

    pub fn julia(&self, tool: &Tool) -> Result<Julia> {
        Ok(Julia { path: self.program(tool, "julia")?, timeout: self.settings.timeout })
    }

    pub fn ptxas(&self, tool: &Tool) -> Result<Ptxas> {
        Ok(Ptxas { path: self.program(tool, "ptxas")?, timeout: self.settings.timeout })
    }

    pub fn rustc(&self, tool: &Tool) -> Result<Rustc> {
        Ok(Rustc { sysroot: self.prefix(tool)?, timeout: Some(self.settings.timeout) })
    }

    /// Changes whenever the tool might behave differently.
    pub fn identity(&self, tool: &Tool) -> Result<Digest> {
        match tool {
            Tool::Pinned { .. } => Ok(Digest::of(&self.pin(tool)?)),
            Tool::Path { kind: ToolKind::Ptxas, .. } => Digest::of_file(&self.ptxas(tool)?.path),
            Tool::Path { kind: kind @ (ToolKind::Julia | ToolKind::Rust), .. } => {
                let program = self.program(tool, if *kind == ToolKind::Julia { "julia" } else { "rustc" })?;
                Ok(Digest::of(&(Digest::of_file(&program)?, Digest::of_file(&self.llvm(tool)?.library)?)))
            }
            _ => Digest::of_file(&self.llvm(tool)?.library),
        }
    }

    /// The same for ptxshim itself, with its templates and built-in shims.
    pub fn own_identity() -> Result<Digest> {
        Digest::of_file(
            &std::env::current_exe().map_err(|cause| Error::new(format!("cannot find ptxshim itself: {cause}")))?,
        )
    }
}

fn missing<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> Error {
    let names = itertools::join(tools, " ");
    Error::new(format!(
        "not installed, and `--offline` forbids a download: {names}\nRun `ptxshim toolchain install {names}` while online."
    ))
}
