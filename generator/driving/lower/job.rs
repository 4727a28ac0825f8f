//! The input and the output of `lower`.

use super::{FrontEnd, archive};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::finding::{Finding, Outcome};
use crate::execution::validate::Coverage;
use crate::languages::ir::bitcode::is_bitcode;
use crate::shims::dispatch::Context;
use crate::shims::spec::{Dialect, Revert};
use std::collections::BTreeSet;
use std::path::Path;

pub const DEFAULT_PASSES: &str = "default<O2>";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    Ptx,
    Ll,
    Bc,
}

/// When ptxas checks the PTX.
#[derive(Clone, Copy, PartialEq)]
pub enum Assembly {
    /// Once the PTX is there, unless it was accepted before.
    OnDemand,
    /// The same, but ptxas is started beside LLVM. That is quicker for one module, and wasteful for many.
    Eager,
    /// Not at all: the caller has it assembled with others, and lowers it again if it is rejected.
    Deferred,
}

/// Whether the PTX is run against the IR. `depth` multiplies the budget.
#[derive(Clone, Copy, PartialEq)]
pub enum Validate {
    No,
    /// A difference is only a finding.
    Report {
        depth: u32,
    },
    /// A function that differs is compiled again in a more conservative form, or refused.
    Enforce {
        depth: u32,
    },
}

/// A file of LLVM IR or bitcode.
pub struct Input {
    /// For messages.
    pub name: String,
    pub source: Vec<u8>,
    /// Whether it comes from an archive, and so is linked only if something needs it.
    pub is_member: bool,
}

impl Input {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        Ok(Self { name, source: files::read_module(path)?, is_member: false })
    }

    /// The same, or each member that is a module if the file is an archive such as an `.rlib`.
    pub fn read_library(path: &Path) -> Result<Vec<Self>> {
        let whole = Self::read(path)?;
        let Some(members) = archive::members(path, &whole.source)? else { return Ok(vec![whole]) };
        let modules = members.into_iter().filter(|(name, source)| is_bitcode(source) || name.ends_with(".ll"));
        let member = |(name, source)| Self { name: format!("{}({name})", whole.name), source, is_member: true };
        match Vec::from_iter(modules.map(member)) {
            none if none.is_empty() => {
                Err(Error::io("link", path, "the archive holds no LLVM bitcode; build it for nvptx64"))
            }
            members => Ok(members),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The file's name, for messages.
    pub name: &'a str,
    /// Text or bitcode.
    pub source: &'a [u8],
    /// What compiles the source, unless that is LLVM IR.
    pub front_end: Option<&'static dyn FrontEnd>,
    /// Its `-I` and `-D`.
    pub preprocessor_flags: &'a [String],
    pub libraries: &'a [Input],
    /// `None` takes what the module says of itself.
    pub dialect: Option<Dialect>,
    pub passes: &'a str,
    pub emit: Emit,
    pub assembly: Assembly,
    pub validate: Validate,
    /// Whether functions and variables that the module only declares will be linked in later.
    pub relocatable: bool,
    /// The reverts to apply although they are not enabled.
    pub on: &'a [String],
    /// The reverts and repairs to leave out.
    pub off: &'a [String],
    /// Whether to spend more runs of LLVM on warnings, and on telling a repaired fault from a precaution.
    pub is_checking: bool,
    /// Whether to spend them on finding the instruction at which the back end fails.
    pub finds_culprit: bool,
}

impl<'a> Job<'a> {
    /// To PTX, with the default pipeline and no validation.
    pub fn new(name: &'a str, source: &'a [u8]) -> Self {
        Self {
            name,
            source,
            front_end: None,
            preprocessor_flags: &[],
            libraries: &[],
            dialect: None,
            passes: DEFAULT_PASSES,
            emit: Emit::Ptx,
            assembly: Assembly::OnDemand,
            validate: Validate::No,
            relocatable: false,
            on: &[],
            off: &[],
            is_checking: false,
            finds_culprit: false,
        }
    }

    pub fn enables(&self, revert: &Revert) -> bool {
        (revert.is_enabled || self.on.contains(&revert.name)) && !self.off.contains(&revert.name)
    }

    /// Why this job cannot be compiled in that context, if so.
    pub fn why_incompatible(&self, context: &Context) -> Option<String> {
        let own = context.toolchain.host;
        let Some(profile) = self.front_end.map(|front_end| front_end.profile()) else {
            return (!own.profile().has_llvm).then(|| format!("{} takes no LLVM IR", own.compiler_name()));
        };
        let language = profile.source_files.as_ref()?.title;
        (!own.compiles(Path::new(self.name)))
            .then(|| format!("only a {} toolchain compiles {language} code", profile.title))
    }
}

pub struct Lowered {
    pub output: Vec<u8>,
    /// What the user should know although it worked.
    pub notes: Vec<String>,
}

impl Lowered {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }
}

/// What was found on the way. It comes with a refusal too, and then holds the reason.
#[derive(Default)]
pub struct Trace {
    pub findings: BTreeSet<Finding>,
    /// The reverts that changed the module, its passes or its options.
    pub used_reverts: BTreeSet<String>,
    /// The constructs that were rewritten for an older LLVM.
    pub downgraded: BTreeSet<String>,
    /// The first PTX that ptxas did not accept.
    pub rejected: Option<String>,
    /// Whether the back end could not compile something, which it may for a later target.
    pub has_back_end_failed: bool,
    /// `None` if there was no PTX to validate, or validation is off.
    pub coverage: Option<Coverage>,
}

impl Trace {
    pub fn refusals(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.outcome == Outcome::Refused)
    }
}
