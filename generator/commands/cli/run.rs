use super::options::{Format, Global, Selection, ShimSelection, parse_ptxas};
use super::{Verdict, print, print_json};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::commands::report::run as report;
use crate::commands::run::{self, Assembler, Bundle, Export, Generated, Record, Sanitizer, Settings};
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::spec::{SanitizerTool, Tool};
use indexmap::IndexSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Run the shims' behaviour tests on a GPU or on the PTX machine, in every distinct lowering
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ptxshim run --family warp --sanitize\n  \
    ptxshim run --emulate          # needs no GPU\n  \
    ptxshim run --export bundle    # where the toolchains are\n  ptxshim run --bundle bundle    # where the GPU is")]
// Generated kernels expect nothing, so running them proves something only against a GPU or their machine code.
#[command(group = clap::ArgGroup::new("generated_use").args(["export", "cross_check", "ptxas"]).multiple(true))]
pub struct Args {
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    /// Only the repairs' reproducers, besides any shims that are named
    #[arg(long)]
    reproducers: bool,
    /// The seed of the random inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write a bundle instead of running; needs no GPU
    #[arg(long, value_name = "DIR", conflicts_with_all = ["bundle", "sanitize", "launch_timeout"])]
    export: Option<PathBuf>,
    /// Run an exported bundle; needs only the driver, or --emulate
    #[arg(long, value_name = "DIR", conflicts_with_all = ["shims", "families", "own", "toolchains", "targets", "reproducers", "seed"])]
    bundle: Option<PathBuf>,
    /// Run on the PTX machine instead; needs no GPU
    #[arg(long, conflicts_with_all = ["export", "sanitize", "cross_check"])]
    emulate: bool,
    /// Exit 1 if a kernel is skipped, or if no test runs a shim and its file gives no reason
    #[arg(long, conflicts_with = "export")]
    deny_skips: bool,
    /// Also run on the PTX machine, and compare every bit that it specifies with the GPU's
    #[arg(long)]
    cross_check: bool,
    /// In place of the tests, a kernel for each instruction that the machine models, and N random ones
    #[arg(long, value_name = "N", requires = "generated_use", conflicts_with_all = ["bundle", "shims", "families", "own", "toolchains", "reproducers"])]
    generated: Option<usize>,
    /// Only N of the generated kernels, which the seed chooses
    #[arg(long, value_name = "N", requires = "generated")]
    sample: Option<usize>,
    /// Run the machine code of this ptxas, a version or a path; with --emulate, also compare it with the PTX
    #[arg(long, value_name = "VERSION", value_parser = parse_ptxas, conflicts_with_all = ["export", "no_driver_opt"])]
    ptxas: Option<Tool>,
    /// Have the driver compile the PTX without optimising it, which tells its faults from the code's
    #[arg(long, conflicts_with_all = ["export", "emulate"])]
    no_driver_opt: bool,
    /// Also run under these tools of compute-sanitizer [default: memcheck]
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', num_args = 0..=1, default_missing_value = "memcheck")]
    sanitize: Vec<SanitizerTool>,
    /// The compute-sanitizer to use [default: the one on the PATH or in $CUDA_HOME]
    #[arg(long, value_name = "PATH", requires = "sanitize")]
    sanitizer: Option<PathBuf>,
    /// Add to this file the targets for which each shim passed, for `list --record`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["export", "generated", "ptxas", "no_driver_opt"])]
    record: Option<PathBuf>,
    /// How long one launch may take before it counts as hung; 20 times that under a sanitizer
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    launch_timeout: NonZeroU32,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    if args.generated.is_some() && args.ptxas.is_none() && !args.selection.targets.is_empty() {
        return Err(Error::new("`--generated` takes `--sm` only with `--ptxas`, which tells what each target lacks"));
    } else if args.generated.is_some() && args.ptxas.is_some() && !args.emulate && !args.cross_check {
        return Err(Error::new("generated kernels expect nothing, so they need `--cross-check` or `--emulate`"));
    }
    let needs_tools = args.ptxas.is_some() || args.bundle.is_none() && args.generated.is_none();
    let toolbox = if needs_tools { Some(global.toolbox()?) } else { global.start_threads().map(|()| None)? };
    if let Some(folder) = &args.export {
        return export(toolbox.as_ref(), args, folder);
    }
    let earlier = args.record.as_deref().filter(|path| path.exists()).map(Record::read).transpose()?;
    let exported = args.bundle.as_deref().map(Bundle::read).transpose()?;
    let gpu = (!args.emulate).then(run::probe).transpose()?;
    let tools = Vec::from_iter(args.sanitize.iter().copied().collect::<IndexSet<_>>());
    let sanitizer = (!tools.is_empty()).then(|| Sanitizer::find(args.sanitizer.as_deref())).transpose()?;
    let (exported, integrity) = exported.unzip();
    let assembler = toolbox.as_ref().zip(args.ptxas.clone());
    let assembler = assembler.map(|(toolbox, ptxas)| Assembler::new(toolbox, ptxas)).transpose()?;
    let (bundle, left_out) = match (exported, args.generated.zip(assembler.as_ref())) {
        (Some(bundle), _) => (bundle, Default::default()),
        (None, Some((count, assembler))) => {
            Generated::new(args.seed, count, args.sample).bundle_for(assembler, &args.selection.targets)?
        }
        (None, None) => (build(toolbox.as_ref(), args, gpu.as_ref().map(|gpu| gpu.sm))?, Default::default()),
    };
    if args.record.is_some() {
        Record::check_recordable(&bundle)?;
    }
    let limit = Duration::from_secs(args.launch_timeout.get().into());
    let emulates = args.emulate || args.cross_check;
    let mut summary = run::run(
        &bundle,
        Settings {
            gpu,
            emulates,
            assembler: assembler.as_ref(),
            optimises: !args.no_driver_opt,
            sanitizer: sanitizer.as_ref(),
            tools: &tools,
            limit,
        },
    )?;
    summary.left_out = left_out;
    let damage = integrity.map(|integrity| integrity.findings(&summary));
    let damage = damage.unwrap_or_default();
    if let Some(path) = &args.record
        && damage.is_empty()
    {
        let mut record = earlier.unwrap_or_default();
        record.update(&bundle, &summary);
        record.write(path)?;
    }
    summary.findings.extend(damage);
    match args.format {
        Format::Json => print_json(&summary),
        Format::Text => print(&report::terminal(&summary)),
    }?;
    if summary.findings.is_empty() && summary.passes.iter().all(|pass| pass.passed == 0) {
        return Err(Error::new("no kernel was executed, so nothing is proved"));
    }
    if args.deny_skips
        && let Some(skips) = summary.skips()
    {
        return Err(Error::refusal(format!("`--deny-skips` allows no skip, and {skips}")));
    }
    Ok(Verdict::fine_if(summary.findings.is_empty()))
}

fn export(toolbox: Option<&Toolbox>, args: &Args, folder: &Path) -> Result<Verdict> {
    Bundle::check_destination(folder)?;
    let bundle = build(toolbox, args, None)?;
    bundle.write(folder)?;
    let (kernels, shims, untested) = (bundle.kernels().count(), bundle.shims.len(), bundle.untested());
    match args.format {
        Format::Json => print_json(
            &serde_json::json!({ "kernels": kernels, "shims": shims, "untested": untested, "findings": bundle.failures }),
        ),
        Format::Text => {
            let (kernels, shims) = (text::count(kernels, "kernel"), text::count(shims, "shim"));
            let problems = report::findings(&bundle.failures) + &report::not_executed("not tested", &untested);
            print(&format!("{problems}Wrote {kernels} for {shims} to {}.\n", folder.display()))
        }
    }?;
    Ok(Verdict::fine_if(bundle.failures.is_empty()))
}

/// Compiles the behaviour tests, or without a toolbox generates kernels.
fn build(toolbox: Option<&Toolbox>, args: &Args, gpu: Option<Sm>) -> Result<Bundle> {
    let Some(toolbox) = toolbox else {
        return Ok(Generated::new(args.seed, args.generated.unwrap_or(0), args.sample).bundle());
    };
    let project = &toolbox.project;
    let chosen = if args.reproducers && args.shims.is_whole() { Vec::new() } else { args.shims.shims(project)? };
    let plan = run::plan(project.catalogue()?, chosen, args.seed)?;
    toolbox.installer.require_toolchains(&args.selection.toolchains(project)?)?;
    let grid = args.selection.grid_for(toolbox, &plan.shims())?;
    toolbox.save_lock_if_writable()?;
    let with_reproducers = args.reproducers || args.shims.is_whole();
    run::export(&Export { toolbox, grid: &grid, gpu, seed: args.seed, with_reproducers }, plan)
}
