//! Takes a module of any kind to the PTX that is launched.

use crate::api::{LowerError, Refusal, Request, Session};
use crate::base::error::{Error, Result};
use crate::base::finding::{Outcome, Place};
use crate::driving::hosts::{self, PtxCompiler};
use crate::driving::lower::{Emit, Input, Job, Trace, codes};
use crate::driving::measure::Grid;
use crate::languages::{Sm, ptx};
use crate::shims::dispatch::Context;
use crate::shims::spec::Toolchain;
use std::path::Path;

pub struct Compiled {
    pub ptx: String,
    pub target: Sm,
    pub notes: Vec<String>,
}

/// The toolchain's compiler, if it takes the module straight to PTX.
fn ptx_compiler(toolchain: &Toolchain, module: &Input) -> Option<&'static dyn PtxCompiler> {
    hosts::of(toolchain).ptx_compiler().filter(|compiler| compiler.takes(Path::new(&module.name)))
}

/// Turns a compiler's refusal of the source into a refusal with its finding. Other errors stay as they are.
fn refused(error: Error, job: &Job) -> LowerError {
    if !error.is_refusal() {
        return error.into();
    }
    let mut trace = Trace::default();
    trace.findings.insert(codes::COMPILER_FAILURE.finding(Outcome::Refused, Place::default(), error.to_string()));
    LowerError::Refused(Refusal::of(&error, job, trace).into())
}

impl Input {
    /// The target of the module if it is PTX, and `None` if it is in another language.
    pub(crate) fn ptx_target(&self) -> Result<Option<Sm>> {
        if !ptx::is_module(&self.source) {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&self.source);
        let operands = text.lines().find_map(|line| line.trim_start().strip_prefix(".target"));
        let target = operands.and_then(|line| line.split([',', ' ', '\t', '/']).find_map(|word| word.parse().ok()));
        target.map(Some).ok_or_else(|| Error::new(format!("{} has no `.target` line with a GPU", self.name)))
    }
}

impl Session {
    /// The chosen toolchains that can compile the module, with the chosen targets. An empty list chooses all.
    pub(crate) fn grid_for(&self, module: &Input, toolchains: &[String], targets: &[Sm]) -> Result<Grid> {
        self.threads.install(|| {
            let (job, mut grid) =
                (hosts::job(&module.name, &module.source), Grid::select(&self.toolbox, toolchains, targets)?);
            // A plain LLVM runs a source file only if it is named.
            let is_wanted =
                |it: &Context| job.front_end.is_none() || job.is_native_to(&it.toolchain) || !toolchains.is_empty();
            let compiles = |it: &Context| {
                job.why_incompatible(it).is_none() && is_wanted(it) || ptx_compiler(&it.toolchain, module).is_some()
            };
            let unable = Vec::from_iter(grid.contexts.extract_if(.., |context| !compiles(context)));
            grid.gaps.retain(|(name, _, _)| unable.iter().all(|context| context.toolchain.name != *name));
            Ok(grid)
        })
    }

    pub(crate) fn compile(&self, module: &Input, request: &Request) -> Result<Compiled, LowerError> {
        self.threads.install(|| {
            let toolchain = self.project().matrix.toolchain(&request.toolchain)?;
            let options = request.options.resolve(self.project())?;
            let job = options.job(module);
            let (ptx, target) = match (module.ptx_target()?, ptx_compiler(toolchain, module)) {
                (Some(target), _) => (String::from_utf8_lossy(&module.source).replace('\u{feff}', ""), target),
                (None, Some(compiler)) => {
                    let context = self.context(&request.toolchain, request.sm)?;
                    let ptx = compiler.compile_to_ptx(&self.toolbox, &context, &Job { line_tables: true, ..job });
                    (ptx.map_err(|error| refused(error, &job))?, request.sm)
                }
                (None, None) => {
                    let mut request = Request { emit: Emit::Ptx, ..request.clone() };
                    request.options.line_tables = true;
                    let lowered = self.lower(module, &request)?;
                    return Ok(Compiled { ptx: lowered.text(), target: request.sm, notes: lowered.notes });
                }
            };
            if !job.libraries.is_empty() {
                return Err(Error::new(format!("no library can be linked into the PTX of {}", module.name)).into());
            }
            let note = self.assemble(toolchain, &job, &ptx, target).map_err(|error| refused(error, &job))?;
            Ok(Compiled { ptx, target, notes: Vec::from_iter(note) })
        })
    }

    /// Has ptxas check PTX that was not lowered here, since the machine runs much that no GPU would load. Returns a
    /// note if ptxas cannot judge it.
    fn assemble(&self, toolchain: &Toolchain, job: &Job, ptx: &str, target: Sm) -> Result<Option<String>> {
        let Some(ptxas) = self.toolbox.ptxas_for(toolchain)? else {
            return Ok(Some(format!("no ptxas checked the PTX, since {} is not installed", toolchain.ptxas)));
        };
        let Err(rejection) = ptxas.run(ptx, target, if job.relocatable { &["-c"] } else { &[] })? else {
            return Ok(None);
        };
        let complaints = rejection.to_string();
        if ["Unsupported .version", "not defined for option 'gpu-name'"].iter().any(|it| complaints.contains(it)) {
            return Ok(Some(format!("{} cannot check the PTX: {complaints}", toolchain.ptxas)));
        }
        let line = rejection.0.first().and_then(|(line, _)| *line).map(|line| format!(" at line {line}"));
        Err(Error::refusal(format!("ptxas rejects the PTX of {}{}: {complaints}", job.name, line.unwrap_or_default())))
    }
}
