//! The options that commands share.

use crate::base::error::{Error, Result};
use crate::base::progress;
use crate::commands::test::{Block, is_own};
use crate::driving::measure::{self, Grid, measure_calls, resolve_wrappers};
use crate::driving::toolchain::{Settings, Toolbox};
use crate::languages::Sm;
use crate::shims::dispatch::{Dispatcher, check_coverage};
use crate::shims::spec::{Project, Shim, Tool, ToolKind, Toolchain};
use itertools::Itertools;
use rayon::prelude::*;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Global {
    /// The matrix [default: the nearest matrix.toml, else the built-in one]
    #[arg(long, global = true, value_name = "FILE", env = "PTXSHIM_MATRIX")]
    pub matrix: Option<PathBuf>,
    /// Never download; name what is missing instead
    #[arg(long, global = true)]
    offline: bool,
    /// How many cells to work on at once [default: one for each core]
    #[arg(long, short, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long LLVM, ptxas or a host's compiler may take for one step on one module [default: 120; 20 for conform]
    #[arg(long, global = true, value_name = "SECONDS")]
    pub timeout: Option<NonZeroU32>,
}

impl Global {
    pub fn project(&self) -> Result<Project> {
        let nearest = || {
            let here = std::env::current_dir().ok()?;
            Project::find_matrix(&here).map(|path| path.strip_prefix(&here).map_or(path.clone(), Path::to_owned))
        };
        let project = Project::open(self.matrix.clone().or_else(nearest).as_deref(), crate::shims::hosts::registry())?;
        project.warnings()?.iter().for_each(|warning| progress::warn(warning));
        Ok(project)
    }

    pub fn toolbox(&self) -> Result<Toolbox> {
        self.toolbox_for(self.project()?)
    }

    /// Applies `--jobs`, for a command that needs no toolbox.
    pub fn start_threads(&self) -> Result<()> {
        let Some(jobs) = self.jobs else { return Ok(()) };
        let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs.get()).build_global();
        threads.map_err(|cause| Error::new(format!("cannot start {jobs} threads: {cause}")))
    }

    pub fn toolbox_for(&self, project: Project) -> Result<Toolbox> {
        self.open_toolbox(project, self.settings()?)
    }

    /// Opens a toolbox whose time limit is `default` unless `--timeout` is given.
    pub fn toolbox_with_timeout(&self, project: Project, default: Duration) -> Result<Toolbox> {
        self.open_toolbox(project, Settings { timeout: self.timeout_or(default), ..self.settings()? })
    }

    fn open_toolbox(&self, project: Project, settings: Settings) -> Result<Toolbox> {
        self.start_threads()?;
        let toolbox = Toolbox::open(project, settings)?;
        resolve_wrappers(&toolbox)?;
        Ok(toolbox)
    }

    pub fn settings(&self) -> Result<Settings> {
        let own =
            std::env::current_exe().map_err(|cause| Error::new(format!("cannot find ptxshim itself: {cause}")))?;
        let settings = Settings::from_env(own)?;
        Ok(Settings { offline: self.offline, jobs: self.jobs, timeout: self.timeout_or(settings.timeout), ..settings })
    }

    fn timeout_or(&self, default: Duration) -> Duration {
        self.timeout.map_or(default, |seconds| Duration::from_secs(seconds.get().into()))
    }
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, clap::Args)]
pub struct Selection {
    /// Only this toolchain; may be repeated
    #[arg(long = "toolchain", value_name = "NAME", value_delimiter = ',')]
    pub toolchains: Vec<String>,
    /// Only this target; may be repeated
    #[arg(long = "sm", value_name = "SM", value_delimiter = ',')]
    pub targets: Vec<Sm>,
}

impl Selection {
    pub fn of(block: &Block) -> Self {
        let toolchains = block.toolchains.iter().map(|toolchain| toolchain.name.clone()).collect();
        Self { toolchains, targets: block.targets.clone() }
    }

    /// A selection of the same targets, and of the toolchains whose users write that language.
    pub fn of_language(&self, project: &Project, language: &str) -> Result<Self> {
        let hosts = project.matrix.hosts.iter().map(|host| host.profile());
        let keys = Vec::from_iter(hosts.clone().filter(|host| host.is_for(language)).map(|it| format!("`{}`", it.key)));
        let own = project.matrix.toolchains.iter().filter(|toolchain| toolchain.host.profile().is_for(language));
        match Vec::from_iter(own.map(|toolchain| toolchain.name.clone())) {
            _ if keys.is_empty() => Err(Error::new(crate::shims::spec::unknown(
                "language",
                language,
                &Vec::from_iter(hosts.map(|it| it.language)),
            ))),
            none if none.is_empty() => Err(Error::new(format!(
                "the matrix has no toolchain for {language}; add one with {}",
                keys.join(" or ")
            ))),
            toolchains => Ok(Self { toolchains, targets: self.targets.clone() }),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.toolchains.is_empty() && self.targets.is_empty()
    }

    pub fn toolchains(&self, project: &Project) -> Result<Vec<Toolchain>> {
        measure::select_toolchains(&project.matrix, &self.toolchains)
    }

    pub fn targets(&self, project: &Project) -> Vec<Sm> {
        measure::select_targets(&project.matrix, &self.targets)
    }

    pub fn block<'a>(&self, project: &'a Project, shims: &ShimSelection) -> Result<Block<'a>> {
        Ok(Block {
            toolchains: self.toolchains(project)?,
            shims: shims.shims(project)?,
            targets: self.targets(project),
        })
    }

    pub fn grid(&self, toolbox: &Toolbox) -> Result<Grid> {
        Grid::select(toolbox, &self.toolchains, &self.targets)
    }

    /// The grid, after measuring what dispatch needs for these shims and checking their lowerings.
    pub fn grid_for(&self, toolbox: &Toolbox, shims: &[&Shim]) -> Result<Grid> {
        let (grid, catalogue) = (self.grid(toolbox)?, toolbox.project.catalogue()?);
        shims.iter().flat_map(|shim| &shim.warning).for_each(|warning| progress::warn(warning));
        measure_calls(toolbox, &grid.contexts, &catalogue.calls(shims.iter().copied()), true)?;
        let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
        let check = |shims: &[&Shim]| {
            check_coverage(dispatcher, toolbox.project.matrix.hosts, shims.iter().copied(), &grid.contexts)
        };
        // After a failure all are checked again together, so that the message has all the errors in order.
        shims.par_chunks(16).try_for_each(check).or_else(|_| check(shims))?;
        Ok(grid)
    }
}

#[derive(clap::Args)]
pub struct PtxasChoice {
    /// Use this ptxas instead of the matrix's: a CUDA version or a path; may be repeated
    #[arg(long, value_name = "VERSION", value_delimiter = ',', value_parser = parse_ptxas)]
    pub ptxas: Vec<Tool>,
}

pub fn parse_ptxas(text: &str) -> Result<Tool, String> {
    let kind = ToolKind::Ptxas;
    let path = || Path::new(text).exists().then(|| Tool::Path { kind, path: text.into() });
    Tool::pinned(kind, text)
        .or_else(path)
        .ok_or_else(|| "expected a version such as 12.9, or a path that exists".into())
}

impl PtxasChoice {
    /// Changes the project's matrix, and returns the selection with a toolchain for each ptxas.
    pub fn apply(&self, project: &mut Project, selection: &Selection) -> Result<Selection> {
        let versions = Vec::from_iter(self.ptxas.iter().unique().cloned());
        Ok(Selection { toolchains: project.matrix.try_ptxas(&versions, &selection.toolchains)?, ..selection.clone() })
    }
}

#[derive(clap::Args)]
pub struct ShimSelection {
    /// Only this shim; may be repeated
    #[arg(long = "shim", value_name = "NAME", value_delimiter = ',')]
    shims: Vec<String>,
    /// Only this family of shims; may be repeated
    #[arg(long = "family", value_name = "NAME", value_delimiter = ',')]
    families: Vec<String>,
    /// Only the project's own shims and the built-in ones that have a snapshot, besides any that are named
    #[arg(long)]
    own: bool,
}

impl ShimSelection {
    /// The command-line arguments that make this selection.
    pub fn arguments(&self) -> Vec<String> {
        let own = Vec::from_iter(self.own.then(|| "--own".to_owned()));
        [own, option("--shim", &self.shims), option("--family", &self.families)].concat()
    }

    pub fn is_whole(&self) -> bool {
        self.shims.is_empty() && self.families.is_empty() && !self.own
    }

    /// The selected shims, in the catalogue's order.
    pub fn shims<'a>(&self, project: &'a Project) -> Result<Vec<&'a Shim>> {
        let catalogue = project.catalogue()?;
        let named: Vec<&str> =
            self.shims.iter().map(|name| Ok(catalogue.shim(name)?.name.as_str())).collect::<Result<_>>()?;
        let families: indexmap::IndexSet<&str> = catalogue.shims().iter().map(|shim| shim.family.as_str()).collect();
        if let Some(wrong) = self.families.iter().find(|family| !families.contains(family.as_str())) {
            return Err(Error::new(crate::shims::spec::unknown("family", wrong, &Vec::from_iter(families))));
        }
        let is_chosen = |shim: &&Shim| {
            self.is_whole()
                || named.contains(&shim.name.as_str())
                || self.families.contains(&shim.family)
                || self.own && is_own(project, shim)
        };
        let chosen = Vec::from_iter(catalogue.shims().iter().filter(is_chosen));
        if chosen.is_empty() {
            return Err(Error::new("`--own` chooses nothing, since there is no shim in shims/ and no snapshot"));
        }
        Ok(chosen)
    }
}

/// The option with its values as one list, or nothing if there is no value.
pub fn option(name: &str, values: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<String> {
    let list = itertools::join(values, ",");
    if list.is_empty() { Vec::new() } else { vec![name.to_owned(), list] }
}
