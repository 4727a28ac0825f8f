//! The input and the output of `lower`.

use super::{BackEnd, Build, FrontEnd, archive};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::languages::ir::bitcode::is_bitcode;
use crate::shims::dispatch::Context;
use crate::shims::spec::{Dialect, Revert, Toolchain};
use std::path::Path;

pub const DEFAULT_PASSES: &str = "default<O2>";
/// The `-O` at which ptxas optimises unless it is told otherwise.
pub const DEFAULT_PTXAS_LEVEL: u8 = 3;

/// The format of a lowered module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Hash)]
pub enum Emit {
    /// PTX
    Ptx,
    /// The back end's input, as LLVM IR
    Ll,
    /// The back end's input, as bitcode
    Bc,
    /// The machine code that ptxas made of the PTX, and that was validated
    Cubin,
}

impl Emit {
    /// Whether the output is the back end's input, which no edit of the PTX reaches.
    pub(crate) fn is_ir(self) -> bool {
        matches!(self, Self::Ll | Self::Bc)
    }
}

/// When ptxas checks the PTX.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Assembly {
    /// ptxas is started once the PTX is there, unless it has accepted the same text before.
    OnDemand,
    /// The same, but the cubin waits for those of the thread pool's other jobs, to be disassembled with them.
    Pooled,
    /// ptxas is started beside LLVM, and waits for the PTX. That is quicker for one module, and wasteful for many.
    Eager,
    /// The same for the last job of a session, whose idle workers are stopped to leave their memory to ptxas.
    Last,
    /// ptxas is not run. The caller assembles the PTX in a batch, and lowers the module again if it is rejected.
    Deferred,
}

/// Whether the PTX is run against the IR. `depth` multiplies the budget.
#[derive(Clone, Copy, PartialEq, Hash)]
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

impl Validate {
    pub fn depth(self) -> Option<u32> {
        match self {
            Self::No => None,
            Self::Report { depth } | Self::Enforce { depth } => Some(depth),
        }
    }
}

/// A module to compile or link: LLVM IR, bitcode, or source code for a host's compiler.
#[derive(Clone, Hash)]
pub struct Input {
    /// The name that messages use. Its extension says whether a front end must compile the source.
    pub name: String,
    /// The contents of the file.
    pub source: Vec<u8>,
    /// Whether it comes from an archive, and so is linked only if something needs it.
    pub(crate) is_member: bool,
    /// How a CUDA file is compiled, if a compile command or flags for clang say so.
    pub(crate) build: Option<Build>,
}

impl Input {
    /// A module in memory. A host's compiler reads source code from the file that `name` names instead.
    pub fn new(name: impl Into<String>, source: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), source: source.into(), is_member: false, build: None }
    }

    /// Reads a file, or standard input if the path is `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        Ok(Self { name, source: files::read_module(path)?, is_member: false, build: None })
    }

    /// Reads a library: one module, or each member that is a module if the file is an archive such as an `.rlib`.
    pub fn read_library(path: &Path) -> Result<Vec<Self>> {
        let whole = Self::read(path)?;
        let Some(members) = archive::members(path, &whole.source)? else { return Ok(vec![whole]) };
        let modules = members.into_iter().filter(|(name, source)| is_bitcode(source) || name.ends_with(".ll"));
        let member =
            |(name, source)| Self { name: format!("{}({name})", whole.name), source, is_member: true, build: None };
        match Vec::from_iter(modules.map(member)) {
            none if none.is_empty() => {
                Err(Error::io("link", path, "the archive holds no LLVM bitcode; build it for nvptx64"))
            }
            members => Ok(members),
        }
    }
}

#[derive(Clone, Copy, Hash)]
pub struct Job<'a> {
    /// The file's name, for messages.
    pub name: &'a str,
    /// LLVM IR as text or bitcode, or source code for the front end.
    pub source: &'a [u8],
    /// The front end that compiles the source, or `None` if the source is LLVM IR.
    pub front_end: Option<&'static dyn FrontEnd>,
    /// Whether `source` is the LLVM IR that the front end has already made of the file.
    pub is_compiled: bool,
    /// The flags and targets of the source file's own compile command, if the user's build names one.
    pub build: Option<&'a Build>,
    /// The front end's `-I` and `-D` flags.
    pub preprocessor_flags: &'a [String],
    /// Whether the front end records the source line of each instruction.
    pub line_tables: bool,
    pub libraries: &'a [Input],
    /// The dialect of the IR. With `None`, it is inferred from the compiler that wrote the module.
    pub dialect: Option<Dialect>,
    pub passes: &'a str,
    /// The options of the back end, if it runs alone.
    pub back_end: Option<&'a BackEnd>,
    pub emit: Emit,
    pub assembly: Assembly,
    pub validate: Validate,
    /// Whether validation also runs the machine code that ptxas makes, unless that is deferred.
    pub validates_machine_code: bool,
    /// The level of ptxas's optimiser, if it is not the default.
    pub ptxas_level: Option<u8>,
    /// The caller's own flags for ptxas.
    pub ptxas_flags: &'a [String],
    /// Whether functions and variables that the module only declares will be linked in later.
    pub relocatable: bool,
    /// The reverts to apply although they are not enabled.
    pub on: &'a [String],
    /// The reverts and repairs to leave out.
    pub off: &'a [String],
    /// Whether to spend more runs of LLVM on warnings, and on telling a repaired fault from a precaution.
    pub is_checking: bool,
    /// Whether to spend more runs of LLVM on finding the instruction at which the back end fails.
    pub finds_culprit: bool,
}

impl<'a> Job<'a> {
    /// A job that emits PTX, with the default pipeline and no validation.
    pub fn new(name: &'a str, source: &'a [u8]) -> Self {
        Self {
            name,
            source,
            front_end: None,
            is_compiled: false,
            build: None,
            preprocessor_flags: &[],
            line_tables: false,
            libraries: &[],
            dialect: None,
            passes: DEFAULT_PASSES,
            back_end: None,
            emit: Emit::Ptx,
            assembly: Assembly::OnDemand,
            validate: Validate::No,
            validates_machine_code: false,
            ptxas_level: None,
            ptxas_flags: &[],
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
        (!self.is_native_to(&context.toolchain) && !own.links_ir())
            .then(|| format!("only a {} toolchain or a plain LLVM takes {language} code", profile.title))
    }

    /// Whether the toolchain's own host compiles the source.
    pub fn is_native_to(&self, toolchain: &Toolchain) -> bool {
        let own = toolchain.host.profile();
        own.source_files.is_some() && self.front_end.is_some_and(|front_end| own.is_for(front_end.profile().language))
    }
}

pub struct Lowered {
    pub output: Vec<u8>,
    /// The PTX that was checked, whatever the format of the output.
    pub ptx: String,
    /// What the user should know although it worked.
    pub notes: Vec<String>,
}

impl Lowered {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }
}
