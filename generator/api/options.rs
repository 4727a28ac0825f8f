//! How a module is to be compiled.

use crate::base::error::{Error, Result};
use crate::driving::hosts;
use crate::driving::lower::{BackEnd, DEFAULT_PASSES, Emit, Input, Job, Validate, codes};
use crate::languages::Sm;
use crate::shims::spec::{Dialect, PassList, Project};
use std::num::NonZeroU32;

/// The options that `lower` and `check` share. The defaults are those of the command line.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The optimiser's pipeline, as for `opt -passes`.
    pub passes: String,
    /// The libraries to link. libdevice is linked without being named.
    pub link: Vec<Input>,
    /// What the IR means. With `None`, that is the matrix's `dialect`, or else what the module's front end means.
    pub dialect: Option<Dialect>,
    /// The folders that are searched for the headers of a `.cu` file.
    pub include: Vec<String>,
    /// The macros that are defined for a `.cu` file, each as `NAME` or `NAME=VALUE`.
    pub define: Vec<String>,
    /// Whether a source file is compiled with line tables, as it always is for a launch.
    pub line_tables: bool,
    /// Whether the module may use functions and variables that will be linked in later.
    pub relocatable: bool,
    /// The opt-in reverts to apply, and the repairs to apply although the matrix switches them off.
    pub with: Vec<String>,
    /// The reverts and repairs to leave out.
    pub without: Vec<String>,
    /// The factor on the time that validation may take. `None` switches validation off.
    pub validation_depth: Option<NonZeroU32>,
    /// Whether validation also runs the machine code that ptxas makes. `false` is `--validate ptx`.
    pub validate_machine_code: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            passes: DEFAULT_PASSES.to_owned(),
            link: Vec::new(),
            dialect: None,
            include: Vec::new(),
            define: Vec::new(),
            line_tables: false,
            relocatable: false,
            with: Vec::new(),
            without: Vec::new(),
            validation_depth: Some(NonZeroU32::MIN),
            validate_machine_code: true,
        }
    }
}

/// What [`Session::lower`](super::Session::lower) is to make of a module.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The name of one of the matrix's toolchains.
    pub toolchain: String,
    /// The target, which need not be one of the matrix's.
    pub sm: Sm,
    /// The format of the output.
    pub emit: Emit,
    /// Whether to spend more runs of LLVM on warnings, on telling repairs from precautions, and on
    /// [`Lowered::reverts`](super::Lowered::reverts).
    pub explain: bool,
    /// Whether the session will lower nothing else. Its workers are then stopped as soon as they are done, which leaves
    /// their memory to ptxas.
    pub is_last: bool,
    /// How the module is linked, optimised and validated.
    pub options: Options,
    /// The options of the back end, if it is to run alone. [`Options::passes`] is then not used.
    pub back_end: Option<BackEnd>,
    /// More flags for ptxas, such as `-lineinfo`. The machine code that they give is what is validated.
    pub ptxas_flags: Vec<String>,
}

impl Request {
    /// A request for validated PTX, with the default options.
    pub fn new(toolchain: impl Into<String>, sm: Sm) -> Self {
        let options = Options::default();
        Self {
            toolchain: toolchain.into(),
            sm,
            emit: Emit::Ptx,
            explain: false,
            is_last: false,
            options,
            back_end: None,
            ptxas_flags: Vec::new(),
        }
    }
}

/// Options that have been checked, with what the matrix adds to them.
pub(crate) struct Resolved<'a> {
    options: &'a Options,
    preprocessor_flags: Vec<String>,
    dialect: Option<Dialect>,
    off: Vec<String>,
}

impl Options {
    pub(crate) fn resolve(&self, project: &Project) -> Result<Resolved<'_>> {
        let (switchable, matrix) = (codes::switchable(project.reverts()?), &project.matrix);
        codes::require_known("revert or repair", &self.with, &switchable)?;
        codes::require_known("revert or repair", &self.without, &switchable)?;
        codes::require_known("repair", &Vec::from_iter(matrix.repairs.keys().cloned()), &codes::switchable(&[]))
            .map_err(|error| Error::new(format!("in the matrix's `[repairs]`: {error}")))?;
        self.passes.parse::<PassList>().map_err(|why| Error::new(format!("`--passes`: {why}")))?;
        let off = matrix.repairs.iter().filter(|(code, is_on)| !**is_on && !self.with.contains(code));
        let includes = self.include.iter().map(|folder| format!("-I{folder}"));
        Ok(Resolved {
            options: self,
            preprocessor_flags: includes.chain(self.define.iter().map(|name| format!("-D{name}"))).collect(),
            dialect: self.dialect.or(matrix.dialect),
            off: off.map(|(code, _)| code).chain(&self.without).cloned().collect(),
        })
    }
}

impl Resolved<'_> {
    pub(crate) fn job<'a>(&'a self, input: &'a Input) -> Job<'a> {
        let options = self.options;
        Job {
            passes: options.passes.trim(),
            preprocessor_flags: &self.preprocessor_flags,
            line_tables: options.line_tables,
            libraries: &options.link,
            dialect: self.dialect,
            relocatable: options.relocatable || input.build.as_ref().is_some_and(|build| build.is_relocatable),
            on: &options.with,
            off: &self.off,
            finds_culprit: true,
            validate: options.validation_depth.map_or(Validate::No, |depth| Validate::Enforce { depth: depth.get() }),
            validates_machine_code: options.validate_machine_code,
            ..hosts::job_for(input)
        }
    }
}
