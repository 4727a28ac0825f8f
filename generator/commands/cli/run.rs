use super::options::{Format, Global, Selection, ShimSelection};
use super::{Verdict, print, print_json};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::commands::report::run as report;
use crate::commands::run::{self, Bundle, Export, Sanitizer, Settings};
use crate::shims::spec::{SanitizerTool, Toolchain};
use indexmap::IndexSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Run the shims' behaviour tests on a GPU or on the PTX machine, in every distinct lowering
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ptxshim run --family warp --sanitize\n  \
    ptxshim run --emulate          # needs no GPU\n  \
    ptxshim run --export bundle    # where the toolchains are\n  ptxshim run --bundle bundle    # where the GPU is")]
// Generated kernels expect nothing, so running them proves something only against a GPU.
#[command(group = clap::ArgGroup::new("generated_use").args(["export", "cross_check"]))]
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
    #[arg(long, value_name = "DIR", conflicts_with_all = ["shims", "families", "toolchains", "targets", "reproducers", "seed"])]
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
    #[arg(long, value_name = "N", requires = "generated_use", conflicts_with_all = ["bundle", "shims", "families", "toolchains", "targets", "reproducers"])]
    generated: Option<usize>,
    /// Have the driver compile the PTX without optimising it, which tells its faults from the code's
    #[arg(long, conflicts_with_all = ["export", "emulate"])]
    no_driver_opt: bool,
    /// Also run under these tools of compute-sanitizer [default: memcheck]
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', num_args = 0..=1, default_missing_value = "memcheck")]
    sanitize: Vec<SanitizerTool>,
    /// The compute-sanitizer to use [default: the one on the PATH or in $CUDA_HOME]
    #[arg(long, value_name = "PATH", requires = "sanitize")]
    sanitizer: Option<PathBuf>,
    /// How long one launch may take before it counts as hung; 20 times that under a sanitizer
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    launch_timeout: NonZeroU32,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    if let Some(folder) = &args.export {
        return export(global, args, folder);
    }
    let exported =
        args.bundle.as_deref().map(|folder| global.start_threads().and_then(|()| Bundle::read(folder))).transpose()?;
    let gpu = (!args.emulate).then(run::probe).transpose()?;
    let tools = Vec::from_iter(args.sanitize.iter().copied().collect::<IndexSet<_>>());
    let sanitizer = (!tools.is_empty()).then(|| Sanitizer::find(args.sanitizer.as_deref())).transpose()?;
    let (exported, integrity) = exported.unzip();
    let bundle = exported.map_or_else(|| build(global, args), Ok)?;
    let limit = Duration::from_secs(args.launch_timeout.get().into());
    let emulates = args.emulate || args.cross_check;
    let mut summary = run::run(
        &bundle,
        Settings { gpu, emulates, optimises: !args.no_driver_opt, sanitizer: sanitizer.as_ref(), tools: &tools, limit },
    )?;
    let damage = integrity.map(|integrity| integrity.findings(&summary));
    summary.findings.extend(damage.unwrap_or_default());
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

fn export(global: &Global, args: &Args, folder: &Path) -> Result<Verdict> {
    Bundle::check_destination(folder)?;
    let bundle = build(global, args)?;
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

fn build(global: &Global, args: &Args) -> Result<Bundle> {
    if let Some(count) = args.generated {
        return global.start_threads().map(|()| run::generated(args.seed, count));
    }
    let toolbox = global.toolbox()?;
    let project = &toolbox.project;
    let chosen = if args.reproducers && args.shims.is_whole() { Vec::new() } else { args.shims.shims(project)? };
    let plan = run::plan(project.catalogue()?, chosen, args.seed)?;
    toolbox.installer.require(args.selection.toolchains(project)?.iter().flat_map(Toolchain::tools))?;
    let grid = args.selection.grid_for(&toolbox, &plan.shims())?;
    toolbox.save_lock_if_writable()?;
    let with_reproducers = args.reproducers || args.shims.is_whole();
    run::export(&Export { toolbox: &toolbox, grid: &grid, seed: args.seed, with_reproducers }, plan)
}
