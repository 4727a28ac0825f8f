//! The order of the steps: read, link libdevice and shims, optimise, hand over to the back end, back-port, emit, and
//! then assemble and validate.

use super::backport::{self, Scope};
use super::codes::{self, Code};
use super::job::{DEFAULT_PASSES, Emit, Job, Lowered, Trace, Validate};
use super::retry::{self, Plan, When};
use super::validation::{Reference, keep_reference};
use super::{assembly, fallback, front_end, libraries, read, repairs, reverts, shims, warnings};
use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::base::text;
use crate::driving::measure::References;
use crate::driving::toolchain::{Ptxas, Standby, Toolbox};
use crate::driving::worker::{Compiler, Llvm, RemoteModule};
use crate::execution::validate::Validation;
use crate::languages::{PtxVersion, ptx};
use crate::rewriting::repair::Stage;
use crate::shims::dispatch::{Context, Recipe};
use crate::shims::spec::Tool;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

/// One module on its way through one context.
pub(super) struct Lowering<'a> {
    pub toolbox: &'a Toolbox,
    pub context: &'a Context,
    pub job: &'a Job<'a>,
    pub recipe: &'a Recipe<'a>,
    pub plan: &'a Plan,
    pub trace: &'a RefCell<Trace>,
    /// Kernels, each with a directive that the back end cannot write.
    pub directives: RefCell<Vec<(String, String)>>,
    /// Variables whose `.extern` declaration must be made to match their definition.
    pub declared_early: RefCell<Vec<String>>,
    /// Intrinsics that a repair hides from the optimiser.
    pub hidden: RefCell<BTreeSet<String>>,
    pub notes: RefCell<Vec<String>>,
    /// Findings that count as repaired only if the intrinsic that each is about can be compiled in the end.
    pub provisional: RefCell<Vec<(String, Finding)>>,
    pub reference: RefCell<Reference>,
    /// Of the PTX that was emitted last.
    pub validation: RefCell<Option<Validation>>,
    /// Whether the module asks for full debugging, and not only for line tables.
    pub is_debug_build: Cell<bool>,
    pub standby: Cell<Option<Standby>>,
    references: OnceCell<Result<References<'a>>>,
}

pub fn lower(toolbox: &Toolbox, context: &Context, job: &Job) -> (Result<Lowered>, Trace) {
    let trace = RefCell::default();
    let run = || {
        let compiled = front_end::compile(toolbox, context, job, &trace)?;
        let job = &Job { source: compiled.as_ref().map_or(job.source, String::as_bytes), ..*job };
        let recipe = reverts::recipe(toolbox, context, job)?;
        let context = &context.with_usable_optimiser();
        retry::until_valid(job.validate, &trace, |plan, trace| {
            let lowering = Lowering::new(toolbox, context, job, &recipe, plan, trace);
            Ok((lowering.run()?, lowering.validation.take()))
        })
    };
    let (lowered, mut trace) = (run(), trace.take());
    let lowered = lowered.map_err(|error| {
        if !error.is_refusal() {
            return error;
        }
        if trace.refusals().next().is_none() {
            trace.findings.insert(codes::COMPILER_FAILURE.finding(
                Outcome::Refused,
                Place::default(),
                error.to_string(),
            ));
        }
        Error::refusal(format!("{} is refused for {context}\n{}", job.name, text::indent(&error.to_string(), "  ")))
    });
    (lowered, trace)
}

pub(super) fn refuse_any(reasons: Vec<String>) -> Result<()> {
    let distinct: indexmap::IndexSet<String> = reasons.into_iter().collect();
    if distinct.is_empty() { Ok(()) } else { Err(Error::refusal(itertools::join(distinct, "\n"))) }
}

impl<'a> Lowering<'a> {
    fn new(
        toolbox: &'a Toolbox,
        context: &'a Context,
        job: &'a Job,
        recipe: &'a Recipe,
        plan: &'a Plan,
        trace: &'a RefCell<Trace>,
    ) -> Self {
        let (directives, declared_early, hidden, notes, provisional, reference, validation, standby, references) =
            Default::default();
        Self {
            toolbox,
            context,
            job,
            recipe,
            plan,
            trace,
            directives,
            declared_early,
            hidden,
            notes,
            provisional,
            reference,
            validation,
            is_debug_build: Cell::new(false),
            standby,
            references,
        }
    }

    pub fn found(&self, code: Code, outcome: Outcome, place: Place, message: String) {
        self.trace.borrow_mut().findings.insert(code.finding(outcome, place, message));
    }

    pub fn refusal(&self, code: Code, place: Place, message: String) -> Error {
        self.refusal_for(code.finding(Outcome::Refused, place, message))
    }

    pub fn refusal_for(&self, finding: Finding) -> Error {
        let error = Error::refusal(finding.to_string());
        self.trace.borrow_mut().findings.insert(finding);
        error
    }

    /// Notes the findings, and refuses the module if any of them does.
    pub fn record(&self, findings: Vec<Finding>) -> Result<()> {
        let refusals = findings.iter().filter(|finding| finding.outcome == Outcome::Refused);
        let refusals = refusals.map(Finding::to_string).collect();
        self.trace.borrow_mut().findings.extend(findings);
        refuse_any(refusals)
    }

    /// With the options that reverts set.
    pub fn llvm(&self, tool: &Tool) -> Result<Llvm> {
        Ok(self.toolbox.llvm(tool)?.with_options(&self.recipe.all(|actions| &actions.options)))
    }

    /// The back end alone, for the context's target.
    pub fn backend(&self) -> Result<Compiler> {
        Ok(Compiler::of(self.llvm(&self.context.toolchain.backend)?, self.context.target.into()))
    }

    /// A toolchain that is not pinned, such as rustc's own LLVM, must work with no download.
    pub fn may_install(&self) -> bool {
        self.context.toolchain.is_pinned()
    }

    pub fn references(&self) -> Result<&References<'a>> {
        self.references.get_or_init(|| References::new(self.toolbox, self.may_install())).as_ref().map_err(Clone::clone)
    }

    pub fn ptxas(&self) -> Result<Option<Ptxas>> {
        self.toolbox.ptxas_for(&self.context.toolchain)
    }

    /// `None` where the front end is the back end.
    pub fn backend_layout(&self) -> Result<Option<String>> {
        let toolchain = &self.context.toolchain;
        let ask =
            || Ok(self.llvm(&toolchain.backend)?.load("empty", b"", self.context.target.into())?.data_layout()?);
        (toolchain.backend != toolchain.front).then(ask).transpose()
    }

    fn run(&self) -> Result<Lowered> {
        let toolchain = &self.context.toolchain;
        self.standby.set(assembly::standby(self)?);
        let read::Read { mut module, original } = read::read(self)?;
        if self.job.is_checking {
            warnings::of_target(self);
        }
        self.complete(&mut module)?;
        let sites = module.calls()?;
        backport::declare_effects(self, &mut module, &sites)?;
        match original.filter(|_| self.job.validate != Validate::No) {
            Some(mut original) => self.complete(&mut original).and_then(|()| keep_reference(self, &mut original))?,
            None => keep_reference(self, &mut module)?,
        }
        repairs::apply(self, &mut module, Stage::Early)?;
        let mut least_ptx = shims::link(self, &mut module, &sites)?;
        if sites.iter().any(|site| site.is_hidden)
            || (self.job.front_end.is_some() && self.job.passes != DEFAULT_PASSES)
        {
            // An immediate, or a branch on the target, may still have to be folded.
            module.allow_optimisation()?;
            self.run_passes(&mut module, DEFAULT_PASSES)?;
        }
        self.plan.apply(&mut module, When::BeforeOptimiser)?;
        self.run_passes(&mut module, self.job.passes)?;

        if toolchain.backend != toolchain.front {
            module = self.hand_over(module)?;
        }
        repairs::apply(self, &mut module, Stage::Library)?;
        least_ptx = least_ptx.max(backport::replace(self, &mut module, Scope::Unknown)?);
        least_ptx = least_ptx.max(repairs::apply(self, &mut module, Stage::Late)?);
        self.plan.apply(&mut module, When::BeforeBackEnd)?;
        let mut bitcode = module.bitcode()?;
        let text = match self.emit(module, least_ptx)? {
            Ok(text) => text,
            Err(reason) => {
                let mut module = self.load(&toolchain.backend, &bitcode)?;
                let needed = backport::replace(self, &mut module, Scope::Unselected)?;
                let mut emitted = Err(reason);
                if needed.is_some() {
                    (bitcode, least_ptx) = (module.bitcode()?, least_ptx.max(needed));
                    emitted = self.emit(module, least_ptx)?;
                }
                emitted.or_else(|reason| fallback::emit(self, &mut bitcode, least_ptx, reason))?
            }
        };
        if self.job.is_checking {
            warnings::after_emitting(self, &bitcode, &text)?;
        }
        self.output(text, bitcode)
    }

    /// Links libdevice, and answers its questions about the target.
    fn complete(&self, module: &mut RemoteModule) -> Result<()> {
        libraries::link_own(self, module)?;
        if module.fold_reflect(self.context.target.sm)? {
            module.allow_optimisation()?;
        }
        Ok(())
    }

    /// The inner error is a reason to refuse, unless back-porting more calls removes it.
    pub fn emit(&self, module: RemoteModule, least_ptx: Option<PtxVersion>) -> Result<Result<String, Finding>> {
        match self.backend()?.emit(module) {
            Ok(emitted) => assembly::finish(self, &repairs::complete(self, emitted)?, least_ptx),
            Err(failure) if failure.is_deterministic() => {
                self.trace.borrow_mut().has_back_end_failed = true;
                Ok(Err(codes::COMPILER_FAILURE.finding(Outcome::Refused, Place::default(), failure.to_string())))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn output(&self, text: String, bitcode: Vec<u8>) -> Result<Lowered> {
        let (toolchain, target) = (&self.context.toolchain, self.context.target);
        let mut notes = self.notes.take();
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
