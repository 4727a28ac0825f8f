use super::module_options::ModuleOptions;
use super::options::{Format, Global};
use super::{Verdict, print_exactly, print_json};
use crate::base::error::{Error, Result};
use crate::base::{files, progress};
use crate::commands::check::check::effective_reverts;
use crate::commands::report;
use crate::driving::lower::{Assembly, Emit, Input, Job, codes, lower, preload};
use crate::driving::measure;
use crate::driving::toolchain::Toolbox;
use crate::languages::{PtxVersion, Sm};
use crate::shims::dispatch::Context;
use crate::shims::spec::Tool;
use std::path::{Path, PathBuf};

/// Link the shims into a module, repair it for one toolchain and target, optimise it and emit it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim lower kernel.ll --toolchain llvm-16 --sm 90 -o kernel.ptx")]
pub struct Args {
    /// LLVM IR, bitcode, or CUDA C++, Julia or Rust source; `-` is standard input
    file: PathBuf,
    #[arg(long, value_name = "NAME")]
    toolchain: String,
    #[arg(long)]
    sm: Sm,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    module: ModuleOptions,
    #[arg(long, value_enum, default_value = "ptx")]
    emit: Emit,
    /// The newest PTX version to use [default: the matrix's `ptx`, else ptxas's newest]
    #[arg(long, value_name = "VERSION")]
    ptx: Option<PtxVersion>,
    /// Say what was reverted and repaired
    #[arg(long)]
    explain: bool,
    /// Write the PTX even if ptxas rejects it; the exit status is still 1
    #[arg(long)]
    keep_rejected: bool,
    /// With `json`, standard output is a report, which holds the module unless `-o` names a file
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let file = args.output.as_deref().filter(|path| *path != Path::new("-"));
    if matches!(args.format, Format::Json) && args.emit == Emit::Bc && file.is_none() {
        return Err(Error::new("JSON cannot hold bitcode; name a file for it with `-o`"));
    }
    let source = if args.file == Path::new("-") { Path::new("/dev/stdin") } else { &args.file };
    let mut inputs = args.module.link.iter().map(PathBuf::as_path).chain([source]);
    if let Some(output) = file.filter(|output| inputs.any(|input| files::is_same(input, output))) {
        return Err(Error::io("write", output, "it is also an input; give `-o` another name"));
    }
    let mut project = global.project()?;
    project.matrix.ptx = args.ptx.or(project.matrix.ptx);
    let toolchain = project.matrix.toolchain(&args.toolchain)?.clone();
    let (input, options) = (Input::read(&args.file)?, args.module.prepare(&project)?);
    let toolbox = global.toolbox_for(project)?;
    let is_unlocked = |tool: &Tool| tool.is_pinned() && !toolbox.lock().tools.contains_key(&tool.id());
    let adds_pins = toolchain.tools().into_iter().any(is_unlocked);
    if toolchain.is_pinned() {
        toolbox.installer.require(toolchain.tools())?;
    }
    let context = measure::context(&toolbox, &toolchain, args.sm)?;
    if adds_pins {
        toolbox.save_lock_if_writable()?;
    }

    let job = Job { emit: args.emit, assembly: Assembly::Eager, is_checking: args.explain, ..options.job(&input) };
    let (lowered, trace) = std::thread::scope(|scope| {
        // An error here is dropped: lowering runs into it too, and reports it.
        scope.spawn(|| preload(&toolbox, job.source));
        lower(&toolbox, &context, &job)
    });
    let rejected = trace.rejected.as_ref().filter(|_| trace.refusals().any(|it| it.code == codes::PTXAS_REJECTS.name));
    let kept = rejected.filter(|_| args.keep_rejected).map(String::as_bytes);
    match (lowered.as_ref().map(|lowered| &lowered.output[..]).ok().or(kept), file) {
        (Some(output), Some(path)) => files::write(path, output)?,
        (Some(output), None) if lowered.is_err() && !matches!(args.format, Format::Json) => print_exactly(output)?,
        _ => {}
    }
    if matches!(args.format, Format::Json) && lowered.as_ref().err().is_none_or(Error::is_refusal) {
        print_json(&report::lower::json(&job, &lowered, &trace, file.is_none()))?;
        return Ok(Verdict::fine_if(lowered.is_ok()));
    }
    let lowered = lowered.map_err(|error| {
        let least = trace.has_back_end_failed.then(|| least_working_target(&toolbox, &context, &job)).flatten();
        let hints = [
            least.map(|least| format!("It compiles from {least} on.")),
            (rejected.is_some() && kept.is_none()).then(|| "`--keep-rejected` writes the whole PTX.".to_owned()),
        ];
        hints.into_iter().flatten().fold(error, |error, hint| Error::refusal(format!("{error}\n  {hint}")))
    })?;
    if args.explain {
        let reverts = effective_reverts(&toolbox, &context, &job, &trace.used_reverts)?;
        report::lower::explanation(&reverts, &trace).into_iter().for_each(progress::note);
    }
    let fenced = trace.findings.iter().find(|finding| finding.code == codes::CUDA_ATOMICS_FENCED.name);
    fenced.into_iter().for_each(|finding| progress::note(format!("note: {finding}")));
    let coverage = trace.coverage.iter().map(report::validation::summary);
    lowered.notes.into_iter().chain(coverage).for_each(|note| progress::note(format!("note: {note}")));
    trace.coverage.iter().flat_map(report::validation::untested).for_each(progress::note);
    if file.is_none() {
        print_exactly(&lowered.output)?;
    }
    Ok(Verdict::Fine)
}

/// The oldest of the matrix's later targets from which the module compiles on all.
fn least_working_target(toolbox: &Toolbox, context: &Context, job: &Job) -> Option<Sm> {
    let works = |sm: &Sm| {
        measure::context(toolbox, &context.toolchain, *sm).is_ok_and(|later| lower(toolbox, &later, job).0.is_ok())
    };
    toolbox.project.matrix.targets.iter().rev().copied().take_while(|sm| *sm > context.target.sm && works(sm)).last()
}
