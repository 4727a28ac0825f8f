//! From a Julia script, through the IR that Julia emits for all targets at once, to a module for one of them.

use super::module::{self, Calls, Contents};
use super::runner::{Runner, Script};
use super::{JuliaHost, overrides};
use crate::base::error::{Error, Result};
use crate::dispatch::{Context, Dispatcher};
use crate::finding::{Finding, Outcome, Place};
use crate::lower::codes::{self, Code};
use crate::lower::{DEFAULT_PASSES, FrontEnd, Job};
use crate::measure::{Grid, measure_calls};
use crate::spec::{PtxVersion, Shim, Sm};
use crate::toolchain::Toolbox;
use std::collections::BTreeSet;

/// With one of these words, a script may call shims that it does not name.
const INDIRECTIONS: [&str; 4] = ["include", "eval", "Symbol", "names("];

impl FrontEnd for JuliaHost {
    /// The functions that the script exports become kernels.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)> {
        let (shims, script) = (shims_module(toolbox, context, job)?, Script { name: job.name, source: job.source });
        let compiled = Runner::of(toolbox, &context.toolchain.front)?.compile(&shims, &[script])?.remove(0);
        let ir = for_target(&compiled.map_err(Error::refusal)?, context.target.sm, context.target.ptx_limit);

        // Only the optimiser knows which branches this target takes.
        let optimiser = toolbox.llvm(&context.with_usable_optimiser().toolchain.front)?;
        let mut trial = optimiser.load(job.name, ir.as_bytes(), context.target.into())?;
        trial.verify()?;
        trial.run_passes(DEFAULT_PASSES)?;
        Ok((ir, forbidden_calls(&trial.text()?).into_iter().map(|(_, finding)| finding).collect()))
    }
}

/// PTXShims.jl for all of the matrix's targets, so that a script meets the same branches as in a package. Loading
/// every shim would take longer than compiling the script.
fn shims_module(toolbox: &Toolbox, context: &Context, job: &Job) -> Result<String> {
    let (project, catalogue) = (&toolbox.project, toolbox.project.catalogue()?);
    let reverts = Vec::from_iter(project.reverts()?.iter().filter(|revert| job.enables(revert)));
    let overrides = reverts.iter().flat_map(|revert| overrides::methods(revert));
    let code = String::from_utf8_lossy(job.source).into_owned() + &itertools::join(overrides, "\n");
    let is_indirect = INDIRECTIONS.iter().any(|word| code.contains(word));
    let shims: Vec<&Shim> = catalogue.shims().iter().filter(|shim| is_indirect || code.contains(&shim.name)).collect();

    let targets: BTreeSet<Sm> = project.matrix.targets.iter().copied().chain([context.target.sm]).collect();
    let contexts = Grid::new(toolbox, vec![context.toolchain.clone()], Vec::from_iter(targets))?.contexts;
    measure_calls(toolbox, &contexts, &catalogue.calls(shims.iter().copied()), true)?;
    let contents = Contents { contexts: &contexts, shims: &shims, reverts: &reverts, calls: Calls::Measured };
    Ok(module::write(Dispatcher { catalogue, lock: &toolbox.lock() }, &contents)?.text)
}

/// Makes constants of the globals from which the shims read their target, as CUDA.jl does.
pub fn for_target(ir: &str, sm: Sm, ptx: PtxVersion) -> String {
    let features = sm.suffix.map_or(0, |suffix| if suffix == 'f' { 1 } else { 2 });
    let constants = [
        ("sm_major", sm.number / 10),
        ("sm_minor", sm.number % 10),
        ("sm_features", features),
        ("ptx_major", ptx.major.into()),
        ("ptx_minor", ptx.minor.into()),
    ];
    constants.iter().fold(ir.to_owned(), |ir, (name, value)| {
        ir.replacen(&format!("@{name} = external global i32"), &format!("@{name} = private constant i32 {value}"), 1)
    })
}

/// A call that must not remain in device code.
#[derive(Clone, Copy, PartialEq)]
pub enum ForbiddenCall {
    Refusal,
    /// Julia turns code that it cannot compile into an error at run time.
    DeferredError,
    Runtime,
}

impl ForbiddenCall {
    fn code(self) -> Code<'static> {
        if self == Self::Refusal { codes::SHIM_MISUSED } else { codes::UNDEFINED_FUNCTION }
    }
}

/// The calls of that kind in a module's text.
pub fn forbidden_calls(ir: &str) -> Vec<(ForbiddenCall, Finding)> {
    let (mut function, mut found) = ("", Vec::new());
    for line in ir.lines() {
        let Some((start, name)) = line.split_once('@').map(|(start, rest)| (start, global_name(rest))) else {
            continue;
        };
        if start.starts_with("define ") {
            function = name;
        } else if start.starts_with(' ') && start.contains("call ") {
            let (kind, problem) = match name.strip_prefix("ptxshim: ") {
                Some(message) => (ForbiddenCall::Refusal, decode(message)),
                None if name.trim_start_matches('i') == "jl_error" => {
                    let message = constant_in(line, ir).map_or(String::new(), |message| format!(": {message}"));
                    (ForbiddenCall::DeferredError, format!("a call of `jl_error` is left in the device code{message}"))
                }
                None if ["jl_", "ijl_", "julia."].iter().any(|prefix| name.starts_with(prefix)) => (
                    ForbiddenCall::Runtime,
                    "it allocates or dispatches at run time, which needs Julia's runtime".to_owned(),
                ),
                None => continue,
            };
            let place = Place { function: function.to_owned(), line: None };
            found.push((kind, kind.code().finding(Outcome::Refused, place, problem)));
        }
    }
    found
}

/// The name at the start of what follows an `@`.
fn global_name(text: &str) -> &str {
    let name = match text.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => text.split(['(', ')', ',', ' ']).next(),
    };
    name.unwrap_or_default()
}

/// The string that a call passes.
fn constant_in(call: &str, ir: &str) -> Option<String> {
    let name = global_name(call.splitn(3, '@').nth(2)?);
    let definition = ir.lines().find(|line| line.strip_prefix('@').is_some_and(|rest| global_name(rest) == name))?;
    let contents = definition.split_once(" c\"")?.1.split('"').next()?;
    Some(itertools::join(decode(contents).trim_end_matches('\0').split_whitespace(), " "))
}

/// LLVM escapes each byte of a character by itself.
fn decode(escaped: &str) -> String {
    String::from_utf8_lossy(&crate::ir::unescape(escaped)).into_owned()
}
