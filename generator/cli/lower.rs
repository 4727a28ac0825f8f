use super::module_options::ModuleOptions;
use super::options::{Format, Global};
use super::{Verdict, print_exactly, print_json};
use crate::base::error::{Error, Result};
use crate::base::{files, progress};
use crate::dispatch::Context;
use crate::finding::Outcome;
use crate::lower::{Assembly, Emit, Input, Job, lower, preload};
use crate::spec::{PtxVersion, Sm, Tool};
use crate::toolchain::Toolbox;
use crate::{measure, report};
use std::path::{Path, PathBuf};

/// Link the shims into a module, repair it for one toolchain and target, optimise it and emit it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim lower kernel.ll --toolchain llvm-16 --sm 90 -o kernel.ptx")]
pub struct Args {
    /// LLVM IR, bitcode or a Julia script; `-` is standard input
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
    let (input, libraries) = (Input::read(&args.file)?, args.module.prepare(&project)?);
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

    let job = Job {
        emit: args.emit,
        assembly: Assembly::Eager,
        is_checking: args.explain,
        ..args.module.job(&input, &libraries)
    };
    let (lowered, trace) = std::thread::scope(|scope| {
        // An error here is dropped: lowering runs into it too, and reports it.
        scope.spawn(|| preload(&toolbox, job.source));
        lower(&toolbox, &context, &job)
    });
    if let (Ok(lowered), Some(path)) = (&lowered, file) {
        files::write(path, &lowered.output)?;
    }
    if matches!(args.format, Format::Json) && lowered.as_ref().err().is_none_or(Error::is_refusal) {
        print_json(&report::lower::json(&lowered, &trace, file.is_none()))?;
        return Ok(Verdict::fine_if(lowered.is_ok()));
    }
    let lowered = lowered.map_err(|error| {
        match trace.has_back_end_failed.then(|| least_working_target(&toolbox, &context, &job)) {
            Some(Some(least)) => Error::refusal(format!("{error}\n  It compiles from {least} on.")),
            _ => error,
        }
    })?;
    if args.explain {
        trace.used_reverts.iter().for_each(|name| progress::note(format!("revert: {name}")));
        for finding in trace.findings.iter().filter(|finding| finding.outcome != Outcome::Warning) {
            let label = if finding.outcome == Outcome::Repaired { "repaired" } else { "precaution" };
            progress::note(format!("{label}: {finding}"));
        }
    }
    let coverage = trace.coverage.iter().flat_map(report::validation::lines);
    lowered.notes.into_iter().chain(coverage).for_each(|note| progress::note(format!("note: {note}")));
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
