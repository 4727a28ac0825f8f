//! Opens a project's installer, cache, worker pool and fact store, and hands out its tools.

use super::nvdisasm::Waiting;
use super::{FactStore, Installer, Ptxas, Settings, locate};
use crate::base::cache::{Cache, Digest};
use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use crate::base::{files, progress};
use crate::driving::worker::{Compiler, Cpu, Llvm, Pool};
use crate::shims::spec::{Lock, Project, Tool, ToolKind, Toolchain};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub struct Toolbox {
    pub project: Project,
    pub settings: Settings,
    pub installer: Installer,
    pub cache: Cache,
    pub pool: Arc<Pool>,
    pub facts: Arc<FactStore>,
    libraries: Mutex<HashMap<Tool, Llvm>>,
    /// A mutex for each piece of work that only one thread should do.
    turns: Mutex<HashMap<Digest, Arc<Mutex<()>>>>,
    pub(super) waiting: Waiting,
}

impl Toolbox {
    pub fn open(project: Project, mut settings: Settings) -> Result<Self> {
        for path in [&mut settings.home, &mut settings.worker] {
            *path = std::path::absolute(&path).map_err(|cause| Error::io("find", path, cause))?;
        }
        let cache = Cache { folder: settings.home.join("cache") };
        let facts = Arc::new(FactStore::open(&project)?);
        Ok(Self {
            installer: Installer::new(&settings, facts.clone(), cache.clone()),
            pool: Pool::new(settings.worker.clone(), settings.inherits_library_path, settings.timeout, cache.clone()),
            libraries: Mutex::default(),
            turns: Mutex::default(),
            waiting: Waiting::default(),
            project,
            settings,
            cache,
            facts,
        })
    }

    /// A snapshot of the lock, which lacks whatever is measured after it is taken.
    pub fn lock(&self) -> Arc<Lock> {
        self.facts.snapshot()
    }

    pub fn supervision(&self) -> Supervision {
        Supervision { supervisor: self.settings.worker.clone(), timeout: self.settings.timeout }
    }

    /// Does the work while no other thread does so under the same key. The work must not wait for a thread pool, whose
    /// threads may be waiting here.
    pub(super) fn alone_on<T>(&self, key: &impl std::hash::Hash, work: impl FnOnce() -> T) -> T {
        let key = Digest::of(key);
        let turn = self.turns.lock().expect("no holder panics").entry(key).or_default().clone();
        let _held = turn.lock();
        let result = work();
        self.turns.lock().expect("no holder panics").remove(&key);
        result
    }

    pub fn save_lock(&self) -> Result<()> {
        self.facts.save(&self.project)
    }

    /// Saves the lock, and only warns in a read-only checkout. This suits a command whose result does not need it
    /// saved.
    pub fn save_lock_if_writable(&self) -> Result<()> {
        match (self.save_lock(), self.project.lock_path()) {
            (Err(error), Some(path)) if files::is_in_read_only_folder(&path) => progress::warn(&error.to_string()),
            (saved, _) => saved?,
        }
        Ok(())
    }

    /// A program of the tool's, such as `ptxas`.
    pub fn program(&self, tool: &Tool, name: &str) -> Result<PathBuf> {
        locate::program(&self.installer.prefix(tool)?, name)
    }

    /// The LLVM that the tool is, or has inside.
    pub fn llvm(&self, tool: &Tool) -> Result<Llvm> {
        let known = self.libraries.lock().expect("no holder panics").get(tool).cloned();
        known.map(Ok).unwrap_or_else(|| {
            let place = match tool.kind().installation() {
                Some(installation) if !tool.is_pinned() => {
                    installation.llvm_of(&self.installer.prefix(tool)?, self.supervision())?
                }
                _ => self.installer.prefix(tool)?,
            };
            let llvm = Llvm::new(locate::llvm_library(&place)?, &self.pool);
            self.libraries.lock().expect("no holder panics").insert(tool.clone(), llvm.clone());
            Ok(llvm)
        })
    }

    /// The toolchain's two LLVMs, with no options set.
    pub fn compiler(&self, toolchain: &Toolchain, cpu: Cpu) -> Result<Compiler> {
        let lock = self.lock();
        let major = |tool: &Tool| lock.llvm(&tool.id()).map(|facts| facts.version.major);
        let is_backend_older = major(&toolchain.backend) < major(&toolchain.front);
        let (front, backend) = (self.llvm(&toolchain.front)?, self.llvm(&toolchain.backend)?);
        Ok(Compiler { front, backend, is_backend_older, cpu })
    }

    pub fn ptxas(&self, tool: &Tool) -> Result<Ptxas> {
        Ok(Ptxas { path: self.program(tool, "ptxas")?, supervision: self.supervision() })
    }

    /// The toolchain's ptxas. It is `None` if it is not installed and the toolchain is not pinned, since such a
    /// toolchain must work with no download.
    pub fn ptxas_for(&self, toolchain: &Toolchain) -> Result<Option<Ptxas>> {
        let tool = &toolchain.ptxas;
        let is_needed = toolchain.is_pinned() || !tool.is_pinned() || self.installer.installed_prefix(tool).is_some();
        is_needed.then(|| self.ptxas(tool)).transpose()
    }

    /// A digest that changes whenever the tool might behave differently.
    pub fn identity(&self, tool: &Tool) -> Result<Digest> {
        match tool {
            Tool::Pinned { .. } => Ok(Digest::of(&self.installer.pin(tool)?)),
            Tool::Path { kind: ToolKind::Ptxas, .. } => {
                let ptxas = self.ptxas(tool)?;
                let version = self.is_script(tool)?.then(|| ptxas.print("--version")).transpose()?;
                Ok(Digest::of(&(Digest::of_file(&ptxas.path)?, version)))
            }
            Tool::Path { kind: ToolKind::Compiler(host), .. } => {
                let program = self.program(tool, host.compiler_name())?;
                let library = tool.has_llvm().then(|| Digest::of_file(&self.llvm(tool)?.library)).transpose()?;
                Ok(Digest::of(&(Digest::of_file(&program)?, library)))
            }
            _ => Digest::of_file(&self.llvm(tool)?.library),
        }
    }

    /// Whether the tool is a wrapper script. What a script runs can change unseen, so its verdicts are not cached.
    pub fn is_script(&self, tool: &Tool) -> Result<bool> {
        let program = match tool {
            Tool::Path { kind: ToolKind::Ptxas, .. } => self.ptxas(tool)?.path,
            Tool::Path { kind: ToolKind::Compiler(host), .. } => self.program(tool, host.compiler_name())?,
            _ => return Ok(false),
        };
        Ok(locate::is_script(&program))
    }

    /// The identity of the running program, which holds the validator, the templates and the built-in shims, and of its
    /// worker.
    pub fn own_identity(&self) -> Result<Digest> {
        let own =
            std::env::current_exe().map_err(|cause| Error::new(format!("cannot find ptxshim itself: {cause}")))?;
        Ok(Digest::of(&(Digest::of_file(&own)?, Digest::of_file(&self.settings.worker)?)))
    }
}
