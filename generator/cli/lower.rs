use super::options::Global;
use super::{Verdict, print_exactly};
use crate::error::Result;
use crate::lower::{DEFAULT_PASSES, Emit, Job, lower};
use crate::repair::{Outcome, REPAIRS};
use crate::spec::{PtxVersion, Sm, Tool};
use crate::{files, measure, progress};
use clap::builder::{PossibleValue, PossibleValuesParser};
use std::path::{Path, PathBuf};

/// Link the shims into a module, mend it for one toolchain and target, optimise it and emit it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim lower kernel.ll --toolchain llvm-16 --sm 90 -o kernel.ptx")]
pub struct Args {
    /// LLVM IR or bitcode; `-` is standard input
    file: PathBuf,
    #[arg(long, value_name = "NAME")]
    toolchain: String,
    #[arg(long)]
    sm: Sm,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The optimiser's pipeline, as for `opt -passes`
    #[arg(long, default_value = DEFAULT_PASSES)]
    passes: String,
    #[arg(long, value_enum, default_value = "ptx")]
    emit: Emit,
    /// The newest PTX version to use [default: the matrix's `ptx`, else ptxas's newest]
    #[arg(long, value_name = "VERSION")]
    ptx: Option<PtxVersion>,
    /// Allow calls of functions that will be linked in later
    #[arg(long)]
    relocatable: bool,
    /// Leave out a repair
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = PossibleValuesParser::new(REPAIRS.iter().map(|repair| PossibleValue::new(repair.code).help(repair.summary))))]
    without: Vec<String>,
    /// Say what was repaired
    #[arg(long)]
    explain: bool,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let mut project = global.project()?;
    project.matrix.ptx = args.ptx.or(project.matrix.ptx);
    let toolchain = project.matrix.toolchain(&args.toolchain)?.clone();
    let source = files::read_module(&args.file)?;
    let toolbox = global.toolbox_for(project)?;
    let is_unlocked = |tool: &Tool| tool.is_pinned() && !toolbox.lock().tools.contains_key(&tool.id());
    let adds_pins = toolchain.tools().into_iter().any(is_unlocked);
    if toolchain.is_pinned() {
        toolbox.require(toolchain.tools())?;
    }
    let context = measure::context(&toolbox, &toolchain, args.sm)?;
    if adds_pins {
        toolbox.save_lock()?;
    }

    let name = if args.file == Path::new("-") { "standard input".to_owned() } else { args.file.display().to_string() };
    let job = Job {
        name: &name,
        source: &source,
        passes: args.passes.trim(),
        emit: args.emit,
        relocatable: args.relocatable,
        repairs_off: &args.without,
        confirm_findings: args.explain,
    };
    let (lowered, findings) = lower(&toolbox, &context, &job);
    let lowered = lowered?;
    for finding in findings.iter().filter(|_| args.explain) {
        progress::note(format!(
            "{}: {finding}",
            if finding.outcome == Outcome::Mended { "mended" } else { "precaution" }
        ));
    }
    lowered.notes.iter().for_each(|note| progress::note(format!("note: {note}")));
    match args.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => files::write(path, &lowered.output),
        None => print_exactly(&lowered.output),
    }?;
    Ok(Verdict::Fine)
}
