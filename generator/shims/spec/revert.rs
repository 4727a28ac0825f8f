//! Reverts: each undoes an upstream change in the contexts where it does harm.

use super::source::{Diagnostics, Location, Source, unknown};
use super::{Guard, HostRef, Matrix, revert_file};
use crate::base::error::{Error, Result};
use crate::base::{embedded, files};
use indexmap::IndexMap;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The folder of the revert files, relative to `shims/`.
pub const FOLDER: &str = "reverts";

#[derive(Clone, Debug, Hash)]
pub struct Revert {
    /// The revert's name, which is also the code of its findings.
    pub name: String,
    pub reason: String,
    pub when: Guard,
    pub is_opt_in: bool,
    /// Whether the revert is switched on. An opt-in revert is off unless it is asked for.
    pub is_enabled: bool,
    pub actions: Actions,
    pub reproducer: Reproducer,
    pub location: Location,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Actions {
    /// The passes to drop, by name, or the parameters to switch off, as in `simplifycfg<switch-to-lookup>`.
    pub leave_out: Vec<String>,
    pub run_before: Vec<String>,
    pub run_after: Vec<String>,
    /// LLVM options for the optimiser and the back end, each with its dash.
    pub options: Vec<String>,
    /// Attributes to add to every function that the module defines, in LLVM's syntax.
    pub attributes: Vec<String>,
    /// Functions and intrinsics that the optimiser must not recognise.
    pub hide: Vec<String>,
    /// Definitions in LLVM IR that take the place of the functions of the same names.
    pub override_ir: Vec<String>,
    /// Replacement definitions in the language of the reproducer's host.
    pub override_source: Vec<String>,
}

/// The name that an override's definition gets, since LLVM allows no body under that of an intrinsic.
pub fn definable_name(name: &str) -> String {
    if name.starts_with("llvm.") { name.replace('.', "_") } else { name.to_owned() }
}

/// A module that shows a fault, and what its PTX holds once the fault is gone.
#[derive(Clone, Debug, Hash)]
pub struct Reproducer {
    pub path: PathBuf,
    /// The host in whose language the reproducer is written, or `None` for LLVM IR.
    pub host: Option<HostRef>,
    pub built_in: Option<&'static str>,
    /// The pipeline that provokes the fault, if the default one does not.
    pub passes: Option<String>,
    /// The contexts in which the reproducer can be compiled and judged.
    pub requires: Guard,
    pub expect: Vec<String>,
    pub forbid: Vec<String>,
    /// Instruction patterns, each with the number of times that it must match.
    pub count: Vec<(String, usize)>,
}

impl Reproducer {
    pub fn read(&self) -> Result<Cow<'static, [u8]>> {
        self.built_in.map_or_else(|| files::read_module(&self.path).map(Cow::Owned), |text| Ok(text.as_bytes().into()))
    }
}

/// The built-in reverts, overlaid by name with those in the project's `shims` folder.
pub fn load(shims: Option<&Path>, matrix: &Matrix) -> Result<Vec<Revert>> {
    let mut errors = Diagnostics::default();
    let mut reverts: IndexMap<String, Revert> = IndexMap::new();
    let is_revert_file = |path: &str| Path::new(path).parent() == Some(Path::new(FOLDER)) && path.ends_with(".toml");
    for (path, text) in embedded::SHIMS.iter().filter(|(path, _)| is_revert_file(path)) {
        let built_in =
            revert_file::parse(&Source::new(format!("built-in shims/{path}"), text), None, matrix.hosts, &mut errors);
        reverts.extend(built_in.into_iter().map(|revert| (revert.name.clone(), revert)));
    }
    let folder = shims.map(|shims| shims.join(FOLDER));
    let own = folder.as_deref().map_or(Ok(Vec::new()), files::entries)?;
    for path in own.iter().filter(|path| path.extension().is_some_and(|found| found.eq_ignore_ascii_case("toml"))) {
        for revert in revert_file::parse(&Source::read(path)?, folder.as_deref(), matrix.hosts, &mut errors) {
            let twin = reverts.get(&revert.name).filter(|twin| twin.reproducer.built_in.is_none());
            if let Some(twin) = twin {
                let error = revert.location.error(format!("two reverts are named `{}`", twin.name));
                errors.push(error.with(&twin.location, "the other"));
            }
            reverts.insert(revert.name.clone(), revert);
        }
    }
    errors.finish()?;
    for (name, is_on) in &matrix.reverts {
        if !reverts.contains_key(name) {
            return Err(Error::new(unknown("revert", name, &Vec::from_iter(reverts.keys().map(String::as_str)))));
        }
        reverts[name].is_enabled = *is_on;
    }
    Ok(reverts.into_values().collect())
}
