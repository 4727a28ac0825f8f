//! Has a host compile a source file to the LLVM IR that is then lowered.

use super::codes;
use super::job::Job;
use super::trace::{Trace, refuse_any};
use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::measure;
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use crate::shims::spec::{HostSpec, Toolchain};
use std::hash::{Hash, Hasher};

/// A host whose source files `lower` takes.
pub trait FrontEnd: HostSpec {
    /// The job's source as a module that is not yet optimised, and each reason to refuse it.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)>;
}

impl Hash for dyn FrontEnd {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.profile().key.hash(state);
    }
}

/// How a project's own build compiles a CUDA file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Build {
    /// The flags for clang, with paths that hold in the current folder.
    pub flags: Vec<String>,
    /// The GPUs that the file is built for. If there are none, it may be built for any.
    pub targets: Vec<Sm>,
    /// Whether the file's device code is linked with that of other files.
    pub is_relocatable: bool,
    /// Whether libdevice may approximate a division.
    pub approximates_division: bool,
    /// Whether libdevice may approximate a square root.
    pub approximates_roots: bool,
}

const REJECTS_SOURCE: &str = " rejects the source:\n";

/// The message for a compiler that has found errors in its input, as opposed to one that has crashed.
pub fn rejects_source(compiler: &str, diagnostics: &str) -> String {
    format!("{compiler}{REJECTS_SOURCE}{}", diagnostics.trim_end())
}

/// What [`FrontEnd::compile`] returns for a compiler's failure.
pub fn rejection(file: &str, message: String) -> Result<(String, Vec<Finding>)> {
    match message.contains(REJECTS_SOURCE) {
        true => Ok((String::new(), vec![source_error(file, message)])),
        false => Err(Error::refusal(message)),
    }
}

/// The finding for an error in a source file. It stands at the first `FILE:LINE:COLUMN: error` of the message, or else
/// at the first line of `file` that the message names.
pub fn source_error(file: &str, message: String) -> Finding {
    let of_diagnostic = |line: &str| {
        let position = line.split_once(": error").or_else(|| line.split_once(": fatal error"))?.0;
        let (file, number) = position.rsplit_once(':')?.0.rsplit_once(':')?;
        number.parse::<u32>().ok().map(|number| format!("{file}:{number}"))
    };
    let of_mention = |after: &str| {
        let number: u32 = after.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()?;
        Some(format!("{file}:{number}"))
    };
    let line = message.lines().find_map(of_diagnostic);
    let line = line.or_else(|| message.split(&format!("{file}:")).skip(1).find_map(of_mention));
    codes::SOURCE_ERROR.finding(Outcome::Refused, Place { line, ..Place::default() }, message)
}

/// The context whose host compiles the job's source for `context`. A plain LLVM borrows the newest compiler of the
/// matrix whose IR it can read, or else the oldest, whose IR is then downgraded. It is a refusal if there is none.
pub fn host_context(toolbox: &Toolbox, context: &Context, job: &Job) -> Result<Context> {
    if let Some(why) = job.why_incompatible(context) {
        return Err(Error::refusal(why));
    }
    let (Some(front_end), false) = (job.front_end, job.is_native_to(&context.toolchain)) else {
        return Ok(context.clone());
    };
    let (profile, Context { toolchain, target, .. }) = (front_end.profile(), context);
    let mut obstacle = format!("the matrix has no toolchain with `{}` to compile the source", profile.key);
    let mut hosts = Vec::new();
    for own in toolbox.project.matrix.toolchains.iter().filter(|own| job.is_native_to(own)) {
        let own = Toolchain { ptxas: toolchain.ptxas.clone(), ..own.clone() };
        // The source must use no later PTX version than the borrower states.
        let limited = |_| Context::new(&own, target.sm, Some(target.ptx), &toolbox.lock());
        match measure::context(toolbox, &own, target.sm).and_then(limited) {
            Ok(host) => hosts.push(host),
            Err(gap) if gap.is_refusal() => obstacle = gap.to_string(),
            Err(error) => return Err(error),
        }
    }
    let distance =
        |host: &Context| (host.llvm.major > context.llvm.major, host.llvm.major.abs_diff(context.llvm.major));
    hosts.into_iter().min_by_key(distance).ok_or_else(|| Error::refusal(obstacle))
}

/// Compiles the job's source to LLVM IR, or returns `None` if it is LLVM IR already. `host` is its [`host_context`].
pub fn compile_source(toolbox: &Toolbox, host: &Context, job: &Job, trace: &mut Trace) -> Result<Option<String>> {
    let Some(front_end) = job.front_end else { return Ok(None) };
    let (ir, refusals) = front_end.compile(toolbox, host, job)?;
    let reasons = refusals.iter().map(|found| found.to_string().trim_start().to_owned()).collect();
    trace.findings.extend(refusals);
    refuse_any(reasons).map(|()| Some(ir))
}

/// The same for the context in which the module is lowered.
pub(super) fn compile(toolbox: &Toolbox, context: &Context, job: &Job, trace: &mut Trace) -> Result<Option<String>> {
    if job.is_compiled {
        return Ok(None);
    }
    let host = host_context(toolbox, context, job).map_err(|why| {
        Error::new(format!("{} cannot be lowered with `{}`: {why}", job.name, context.toolchain.name))
    })?;
    compile_source(toolbox, &host, job, trace)
}
