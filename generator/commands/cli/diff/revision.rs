//! Lowers users' modules twice: with all that a revision had, and with all that there is today.

use crate::api::Options;
use crate::base::error::{Error, Result};
use crate::commands::cli::module_options::ModuleOptions;
use crate::commands::cli::options::Selection;
use crate::commands::diff::{self, Checkout, Earlier, State};
use crate::driving::hosts;
use crate::driving::lower::Input;
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::{Project, Toolchain};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Opens the project as it was at a revision, and returns it with the folder that holds its matrix, lock and shims.
/// Returns `None` if the revision has no such project.
pub fn open_project(toolbox: &Toolbox, revision: &str) -> Result<Option<(Toolbox, TempDir)>> {
    let project = &toolbox.project;
    let Some(root) = tracked_root(project) else { return Ok(None) };
    let paths = [project.matrix_path.clone(), project.lock_path(), project.shims_folder()];
    let names: Vec<&str> = paths.iter().filter_map(|path| path.as_ref()?.file_name()?.to_str()).collect();
    let copy = diff::copy_revision(root, revision, &names)?;
    let matrix = copy.path().join(names[0]);
    if !matrix.exists() {
        return Ok(None);
    }
    Ok(Some((Toolbox::open(Project::open(Some(&matrix), project.matrix.hosts)?, toolbox.settings.clone())?, copy)))
}

/// The project's folder, if it lies in a repository.
fn tracked_root(project: &Project) -> Option<&Path> {
    project.root().filter(|root| diff::repository_prefix(root).is_ok())
}

pub struct Sides {
    /// The names of the files, under which both states hold their cells.
    pub names: Vec<String>,
    pub before: State,
    pub after: State,
    /// Today's toolchains and targets.
    pub grid: Grid,
}

/// One file that the user has named.
struct Module {
    name: String,
    today: Option<Input>,
    earlier: Earlier,
}

impl Module {
    fn find(checkout: &Checkout, path: &Path) -> Result<Self> {
        let earlier = checkout.earlier(path)?;
        let is_deleted = matches!(earlier, Earlier::At(_)) && !path.exists();
        let today = (!is_deleted).then(|| Input::read(path)).transpose()?;
        let name = today.as_ref().map_or_else(|| path.display().to_string(), |input| input.name.clone());
        Ok(Self { name, today, earlier })
    }

    /// Reads the revision's version. The checkout must have been entered.
    fn read_earlier(&self) -> Result<Option<Input>> {
        match &self.earlier {
            Earlier::At(path) => Input::read(path).map(Some),
            Earlier::Absent => Ok(None),
            Earlier::Unknown => Ok(self.today.clone()),
        }
    }

    fn remark(&self, revision: &str) -> Option<String> {
        let name = &self.name;
        match &self.earlier {
            Earlier::At(old) if old != Path::new(name) => Some(format!("{name} was {} at {revision}.", old.display())),
            Earlier::Unknown => Some(format!("This repository does not track {name}, so both sides compile today's.")),
            _ => None,
        }
    }
}

impl Sides {
    pub fn lower(
        toolbox: &Toolbox,
        selection: &Selection,
        flags: &ModuleOptions,
        revision: &str,
        files: &[String],
    ) -> Result<Self> {
        let checkout = Checkout::new(tracked_root(&toolbox.project).unwrap_or(Path::new("")), revision)?;
        let paths = files.iter().map(|file| checkout.name(Path::new(file))).unique();
        let modules: Vec<Module> = paths.map(|path| Module::find(&checkout, &path)).collect::<Result<_>>()?;
        let options = |libraries: &[PathBuf]| -> Result<Options> {
            let mut options = flags.read_with_libraries(libraries)?;
            options.include.iter_mut().for_each(|it| *it = checkout.name(Path::new(it)).display().to_string());
            Ok(options)
        };
        let [old_libraries, libraries] = libraries(&checkout, &flags.link)?;

        let languages = modules.iter().map(|module| hosts::job(&module.name, &[])).collect_vec();
        let grid = selection.grid_to_compile(toolbox, &languages)?;
        let inputs = modules.iter().filter_map(|module| module.today.clone()).collect_vec();
        let mut after = lower(toolbox, &grid, &options(&libraries)?, &inputs)?;

        let opened = open_project(toolbox, revision)?;
        let earlier = opened.as_ref().map_or(toolbox, |(earlier, _)| earlier);
        let old_grid =
            Grid::new(earlier, toolchains(earlier, toolbox, selection), selection.targets(&earlier.project))?;
        let lower_earlier = |libraries: &[PathBuf]| {
            let inputs: Vec<Option<Input>> = modules.iter().map(Module::read_earlier).collect::<Result<_>>()?;
            let distinct = inputs.iter().flatten().unique_by(|input| &input.name).cloned().collect_vec();
            let lowered = lower(earlier, &old_grid, &options(libraries)?, &distinct)?;
            let mut state = State::default();
            for (module, input) in modules.iter().zip(&inputs).filter_map(|(it, input)| Some((it, input.as_ref()?))) {
                for mut cell in lowered.cells.iter().filter(|cell| cell.shim == input.name).cloned() {
                    cell.shim.clone_from(&module.name);
                    state.cells.push(cell);
                }
            }
            Ok(state)
        };
        let before = checkout.enter(|| lower_earlier(&old_libraries));
        let before = before.map_err(|error| Error::new(format!("at `{revision}`: {error}")))?;

        after.remarks.extend(modules.iter().filter_map(|module| module.remark(revision)));
        let submodules = checkout.changed_submodules.iter();
        after
            .remarks
            .extend(submodules.map(|it| format!("The submodule {it} has changed, but both sides use today's.")));
        if opened.is_none() && toolbox.project.root().is_some() {
            after.remarks.push(format!("{revision} has no matrix, so both sides use today's matrix and shims."));
        }
        Ok(Self { names: modules.into_iter().map(|module| module.name).collect(), before, after, grid })
    }
}

fn lower(toolbox: &Toolbox, grid: &Grid, options: &Options, inputs: &[Input]) -> Result<State> {
    let options = options.resolve(&toolbox.project)?;
    diff::lower_all(toolbox, grid, &inputs.iter().map(|input| options.job(input)).collect_vec())
}

/// The libraries that the revision links, and those of today. One that only one side has is left out of the other.
fn libraries(checkout: &Checkout, named: &[PathBuf]) -> Result<[Vec<PathBuf>; 2]> {
    let [mut old, mut new] = [Vec::new(), Vec::new()];
    for path in named.iter().map(|path| checkout.name(path)) {
        let earlier = if let Earlier::At(earlier) = checkout.earlier(&path)? { earlier } else { path.clone() };
        let existed = checkout.has(&earlier);
        old.extend(existed.then_some(earlier));
        new.extend((path.exists() || !existed).then_some(path));
    }
    Ok([old, new])
}

/// The revision's chosen toolchains. One that is not pinned is today's, since a path would lead elsewhere from the copy.
fn toolchains(earlier: &Toolbox, today: &Toolbox, selection: &Selection) -> Vec<Toolchain> {
    let named = &selection.toolchains;
    let chosen = earlier.project.matrix.toolchains.iter().filter(|it| named.is_empty() || named.contains(&it.name));
    let usable =
        chosen.filter_map(|it| if it.is_pinned() { Some(it) } else { today.project.matrix.toolchain(&it.name).ok() });
    usable.cloned().collect()
}
