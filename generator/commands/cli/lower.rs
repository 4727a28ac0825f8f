use super::module_options::ModuleOptions;
use super::options::{Format, Global, parse_ptxas};
use super::sources::Sources;
use super::{Verdict, print_exactly, print_json};
use crate::api::{LowerError, Lowered, Matrix, Refusal, Request, Session};
use crate::base::error::{Error, Result};
use crate::base::{files, progress};
use crate::commands::report;
use crate::driving::lower::{Emit, codes};
use crate::languages::{PtxVersion, Sm};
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
    /// Use this ptxas instead of the matrix's: a CUDA version or a path
    #[arg(long, value_name = "VERSION", value_parser = parse_ptxas)]
    ptxas: Option<Tool>,
    /// Say what was reverted and repaired
    #[arg(long)]
    explain: bool,
    /// Write the PTX even if ptxas rejects it; the exit status is still 1
    #[arg(long)]
    keep_rejected: bool,
    /// With `json`, standard output is a report, which holds the module unless `-o` names a file
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let file = args.output.as_deref().filter(|path| *path != Path::new("-"));
    if matches!(args.format, Format::Json) && matches!(args.emit, Emit::Bc | Emit::Cubin) && file.is_none() {
        let binary = if args.emit == Emit::Bc { "bitcode" } else { "a cubin" };
        return Err(Error::new(format!("JSON cannot hold {binary}; name a file for it with `-o`")));
    }
    let source = if args.file == Path::new("-") { Path::new("/dev/stdin") } else { &args.file };
    let mut inputs = args.module.link.iter().map(PathBuf::as_path).chain([source]);
    if let Some(output) = file.filter(|output| inputs.any(|input| files::is_same(input, output))) {
        return Err(Error::io("write", output, "it is also an input; give `-o` another name"));
    }
    let mut matrix = Matrix(global.project()?);
    if let Some(version) = args.ptx {
        matrix.limit_ptx(version);
    }
    // A misspelt toolchain is reported before standard input is waited for.
    matrix.0.matrix.toolchain(&args.toolchain)?;
    matrix.0.matrix.try_ptxas(args.ptxas.as_slice(), std::slice::from_ref(&args.toolchain))?;
    let (input, options) = (args.sources.read_one(&args.file)?, args.module.read()?);
    let (emit, explain) = (args.emit, args.explain);
    let request = Request { emit, explain, is_last: true, options, ..Request::new(&args.toolchain, args.sm) };
    let session = Session::open(matrix, global.settings()?)?;
    match session.lower(&input, &request) {
        Ok(lowered) => deliver(args, file, &lowered).map(|()| Verdict::Fine),
        Err(LowerError::Refused(refusal)) => {
            refuse(args, file, &refusal, || session.least_working_target(&input, &request))
        }
        Err(LowerError::UnsupportedTarget(error) | LowerError::Failed(error)) => Err(error),
    }
}

fn deliver(args: &Args, file: Option<&Path>, lowered: &Lowered) -> Result<()> {
    if let Some(path) = file {
        files::write(path, &lowered.output)?;
    }
    let found = &lowered.report;
    if args.format == Format::Json {
        return print_json(&report::lower::json(Some(lowered), found, file.is_none()));
    }
    if args.explain {
        report::lower::explanation(lowered).into_iter().for_each(progress::note);
    }
    let fenced = found.findings.iter().find(|finding| finding.code == codes::CUDA_ATOMICS_FENCED.name);
    let notes = fenced.map(ToString::to_string).into_iter().chain(lowered.notes.iter().cloned());
    let notes = notes.chain(found.coverage.iter().map(report::validation::summary));
    for note in notes.chain(found.machine_coverage.iter().map(report::validation::machine_summary)) {
        progress::note(format!("note: {note}"));
    }
    report::validation::untested(found).into_iter().for_each(progress::note);
    if file.is_none() { print_exactly(&lowered.output) } else { Ok(()) }
}

fn refuse(
    args: &Args,
    file: Option<&Path>,
    refusal: &Refusal,
    least_target: impl Fn() -> Option<Sm>,
) -> Result<Verdict> {
    match (&refusal.rejected_ptx, file) {
        (Some(ptx), Some(path)) if args.keep_rejected => files::write(path, ptx.as_bytes())?,
        (Some(ptx), None) if args.keep_rejected && args.format == Format::Text => print_exactly(ptx.as_bytes())?,
        _ => {}
    }
    if args.format == Format::Json {
        return print_json(&report::lower::json(None, &refusal.report, false)).map(|()| Verdict::Finding);
    }
    let mut message = refusal.message.clone();
    if refusal.may_suit_later_target
        && let Some(least) = least_target()
    {
        message += &match least.suffix {
            Some(_) => format!("\n  It compiles for {least}."),
            None => format!("\n  It compiles from {least} on."),
        };
    }
    if refusal.rejected_ptx.is_some() && !args.keep_rejected {
        message += "\n  `--keep-rejected` writes the whole PTX.";
    }
    Err(Error::refusal(message))
}
