//! The order of the steps: read, link shims, optimise, hand over to the back end, back-port, emit, assemble.

use super::backport::{self, Scope};
use super::{assembly, repairs, shims};
use crate::dispatch::Context;
use crate::error::{Error, Result};
use crate::measure::References;
use crate::repair::{Finding, Stage};
use crate::spec::{PtxVersion, Tool};
use crate::toolchain::{Ptxas, Toolbox};
use crate::worker::{Failure, RemoteModule};
use crate::{ptx, text};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

pub const DEFAULT_PASSES: &str = "default<O2>";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    Ptx,
    Ll,
    Bc,
}

pub struct Job<'a> {
    /// The file's name, for messages.
    pub name: &'a str,
    /// Text or bitcode.
    pub source: &'a [u8],
    pub passes: &'a str,
    pub emit: Emit,
    /// Whether functions that the module only declares will be linked in later.
    pub relocatable: bool,
    /// The codes of the repairs to leave out.
    pub repairs_off: &'a [String],
    /// Whether to spend two more runs of the optimiser on telling a mended fault from a precaution.
    pub confirm_findings: bool,
}

impl<'a> Job<'a> {
    /// To PTX, with every default.
    pub fn new(name: &'a str, source: &'a [u8]) -> Self {
        Self {
            repairs_off: &[],
            confirm_findings: false,
            name,
            source,
            passes: DEFAULT_PASSES,
            emit: Emit::Ptx,
            relocatable: false,
        }
    }
}

pub struct Lowered {
    pub output: Vec<u8>,
    /// What the user should know although it worked.
    pub notes: Vec<String>,
}

/// One module on its way through one context.
pub(super) struct Lowering<'a> {
    pub toolbox: &'a Toolbox,
    pub context: &'a Context,
    pub job: &'a Job<'a>,
    pub findings: RefCell<BTreeSet<Finding>>,
    /// Kernels, each with a directive that the back end cannot write.
    pub directives: RefCell<Vec<(String, String)>>,
    references: OnceCell<Result<References<'a>>>,
}

/// What the repairs found comes with a refusal too.
pub fn lower(toolbox: &Toolbox, context: &Context, job: &Job) -> (Result<Lowered>, BTreeSet<Finding>) {
    let (findings, directives, references) = Default::default();
    let lowering = Lowering { toolbox, context, job, findings, directives, references };
    let lowered = lowering.run().map_err(|error| match error.is_refusal() {
        true => {
            Error::refusal(format!("{} is refused for {context}\n{}", job.name, text::indent(&error.to_string(), "  ")))
        }
        false => error,
    });
    (lowered, lowering.findings.take())
}

pub(super) fn refuse_any(reasons: Vec<String>) -> Result<()> {
    let distinct: indexmap::IndexSet<String> = reasons.into_iter().collect();
    if distinct.is_empty() { Ok(()) } else { Err(Error::refusal(text::join(distinct, "\n"))) }
}

impl<'a> Lowering<'a> {
    /// A toolchain of this machine's own works with no download at all.
    pub fn may_install(&self) -> bool {
        self.context.toolchain.is_pinned()
    }

    pub fn references(&self) -> Result<&References<'a>> {
        self.references.get_or_init(|| References::new(self.toolbox, self.may_install())).as_ref().map_err(Clone::clone)
    }

    pub fn ptxas(&self) -> Result<Option<Ptxas>> {
        let tool = &self.context.toolchain.ptxas;
        let is_needed = self.may_install() || !tool.is_pinned() || self.toolbox.installed_prefix(tool).is_some();
        is_needed.then(|| self.toolbox.ptxas(tool)).transpose()
    }

    /// `None` where the front end is the back end.
    pub fn backend_layout(&self) -> Result<Option<String>> {
        let toolchain = &self.context.toolchain;
        let ask = || {
            Ok(self.toolbox.llvm(&toolchain.backend)?.load("empty", b"", self.context.target.into())?.data_layout()?)
        };
        (toolchain.backend != toolchain.front).then(ask).transpose()
    }

    fn run(&self) -> Result<Lowered> {
        let toolchain = &self.context.toolchain;
        let mut module = self.load(&toolchain.front, self.job.source)?;
        let triple = module.triple()?;
        if !triple.starts_with("nvptx64") {
            return Err(Error::refusal(format!(
                "its target triple is `{triple}`, and only nvptx64 modules can be lowered"
            )));
        }
        if module.fold_reflect(self.context.target.sm)? {
            module.allow_optimisation()?;
        }
        let sites = module.calls()?;
        backport::declare_effects(self, &mut module, &sites)?;
        repairs::apply(self, &mut module, Stage::Early)?;
        let mut least_ptx = shims::link(self, &mut module, &sites)?;
        self.optimise(&mut module, sites.iter().any(|site| site.is_hidden))?;

        if toolchain.backend != toolchain.front {
            module = self.load(&toolchain.backend, &module.bitcode()?)?;
        }
        least_ptx = least_ptx.max(backport::replace(self, &mut module, Scope::Unknown)?);
        least_ptx = least_ptx.max(repairs::apply(self, &mut module, Stage::Late)?);
        let mut bitcode = module.bitcode()?;
        let text = match self.emit(module, least_ptx)? {
            Ok(text) => text,
            Err(reason) => {
                let mut module = self.load(&toolchain.backend, &bitcode)?;
                let needed =
                    backport::replace(self, &mut module, Scope::Unselected)?.ok_or_else(|| Error::refusal(reason))?;
                bitcode = module.bitcode()?;
                self.emit(module, least_ptx.max(Some(needed)))?.map_err(Error::refusal)?
            }
        };
        self.output(text, bitcode)
    }

    /// Parses and verifies.
    fn load(&self, tool: &Tool, source: &[u8]) -> Result<RemoteModule> {
        let version = if *tool == self.context.toolchain.front { &self.context.llvm } else { &self.context.backend };
        let in_our_words = |what: &str, failure: Failure| match failure {
            Failure::Unavailable(error) => error,
            _ => Error::refusal(format!("LLVM {} {what}: {failure}", version.major)),
        };
        let loaded = self.toolbox.llvm(tool)?.load(self.job.name, source, self.context.target.into());
        let mut module = loaded
            .map_err(|failure| in_our_words("cannot read it; it is damaged, or too new for that version", failure))?;
        if module.verify().is_err() {
            backport::hide_invalid(self, &mut module, tool)?;
            module.verify().map_err(|failure| in_our_words("finds it invalid", failure))?;
        }
        Ok(module)
    }

    fn optimise(&self, module: &mut RemoteModule, has_unfolded_immediates: bool) -> Result<()> {
        if has_unfolded_immediates {
            module.allow_optimisation()?;
            module.run_passes(DEFAULT_PASSES)?;
        }
        if self.job.passes.is_empty() {
            return Ok(());
        }
        module.run_passes(self.job.passes).map_err(|failure| match failure {
            Failure::Rejected(why) if self.job.passes != DEFAULT_PASSES => {
                Error::new(format!("`--passes {}`: {why}", self.job.passes))
            }
            other => other.into(),
        })
    }

    /// The inner error is a reason to refuse, unless back-porting more calls removes it.
    fn emit(&self, module: RemoteModule, least_ptx: Option<PtxVersion>) -> Result<Result<String, String>> {
        match module.emit_ptx() {
            Ok(emitted) => assembly::finish(self, &repairs::add_directives(self, emitted)?, least_ptx),
            Err(failure) if failure.is_lasting() => Ok(Err(failure.to_string())),
            Err(failure) => Err(failure.into()),
        }
    }

    fn output(&self, text: String, bitcode: Vec<u8>) -> Result<Lowered> {
        let (toolchain, target) = (&self.context.toolchain, self.context.target);
        let mut notes = Vec::new();
        if self.ptxas()?.is_none() {
            notes.push(format!(
                "the PTX is not verified, since there is no ptxas; `ptxshim toolchain install {}` gets one",
                toolchain.ptxas
            ));
        }
        let version = ptx::version_of(&text).unwrap_or(target.ptx);
        if self.job.emit != Emit::Ptx && (target.cpu, target.backend_ptx) != (target.sm, version) {
            notes.push(format!(
                "compile it with -mcpu={} -mattr=+{}, then set the PTX header to `.version {version}` and `.target {}`",
                target.cpu,
                target.backend_ptx.feature(),
                target.sm
            ));
        }
        let output = match self.job.emit {
            Emit::Ptx => text.into_bytes(),
            Emit::Bc => bitcode,
            Emit::Ll => self.load(&toolchain.backend, &bitcode)?.text()?.into_bytes(),
        };
        Ok(Lowered { output, notes })
    }
}
