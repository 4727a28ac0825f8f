use super::options::{Global, PtxasChoice, Selection, option};
use super::{Verdict, print, print_json};
use crate::base::error::{Error, Result};
use crate::base::signed::SignedFile;
use crate::base::{progress, text};
use crate::commands::conform::{self, Choice, Judge};
use crate::commands::report::conform::{PtxasSummary, Summary};
use crate::commands::run::Bundle;
use crate::commands::test::Shard;
use crate::driving::measure::Grid;
use crate::shims::spec::{Tool, Toolchain};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The default time limit is short, since the programs are tiny and LLVM hangs on a few of them.
const TIMEOUT: Duration = Duration::from_secs(20);

/// The default number of random programs for each threaded one, which takes far longer to validate.
const RANDOM_PER_THREADED: usize = 10;
const RANDOM_PER_IDIOM: usize = 2;

/// Generate programs, and validate what plain LLVM, `lower` and ptxas make of them in each context
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ptxshim conform --toolchain llvm-18 --sm sm_80\n  \
    ptxshim conform 'fsh? *' --sm sm_90                  # only the funnel shifts\n  \
    ptxshim conform --sample 0 --count 20000 --seed 7    # all but the grid\n  \
    ptxshim conform 'threads *' --threaded 500           # only threaded programs")]
pub struct Args {
    /// Only these programs; `*` stands for any text
    patterns: Vec<String>,
    /// Only this many programs of the grid, picked by the seed
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// How many random programs
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: usize,
    /// How many programs of the idioms that ptxas folds [default: half of --count]
    #[arg(long, value_name = "N")]
    idioms: Option<usize>,
    /// How many programs for a block of threads [default: a tenth of --count]
    #[arg(long, value_name = "N")]
    threaded: Option<usize>,
    /// The seed of all programs but the grid, of the sample and a bundle's inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    ptxas: PtxasChoice,
    /// Only part I of N equal parts of the programs
    #[arg(long, value_name = "I/N", default_value_t = Shard::WHOLE)]
    shard: Shard,
    /// Spend this many times as long on validating each program
    #[arg(long, value_name = "FACTOR", default_value = "1")]
    validate_depth: NonZeroU32,
    /// Where to write a reduced module for each kind of fault
    #[arg(long, value_name = "DIR", default_value = "ptxshim-conform")]
    out: PathBuf,
    /// Also write a bundle of what `lower` gave, for `ptxshim run --bundle`
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// Print the programs' names instead; needs no toolchain
    #[arg(long, conflicts_with_all = ["export", "format"])]
    list: bool,
    /// Print the programs as one module instead; needs no toolchain
    #[arg(long, conflicts_with_all = ["export", "format", "list"])]
    print: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

impl Args {
    /// The command that runs the same cells.
    fn command(&self, global: &Global) -> String {
        let words = [
            self.patterns.iter().map(|pattern| format!("'{pattern}'")).collect(),
            option("--sample", self.sample),
            option("--count", [self.count]),
            option("--idioms", self.idioms),
            option("--threaded", self.threaded),
            option("--seed", [self.seed]),
            option("--toolchain", &self.selection.toolchains),
            option("--ptxas", self.ptxas.ptxas.iter().map(as_typed)),
            option("--sm", &self.selection.targets),
            option("--shard", Some(self.shard).filter(|shard| *shard != Shard::WHOLE)),
            option("--validate-depth", Some(self.validate_depth).filter(|depth| depth.get() > 1)),
            option("--timeout", global.timeout),
        ];
        format!("ptxshim conform {}", words.concat().join(" "))
    }
}

/// The version or the path by which `--ptxas` names a tool.
fn as_typed(ptxas: &Tool) -> String {
    match ptxas {
        Tool::Pinned { version, .. } => version.clone(),
        Tool::Path { path, .. } => path.display().to_string(),
        Tool::RustcLlvm => ptxas.to_string(),
    }
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let Args { sample, count, seed, shard, .. } = *args;
    let threaded = args.threaded.unwrap_or(count / RANDOM_PER_THREADED);
    let idioms = args.idioms.unwrap_or(count / RANDOM_PER_IDIOM);
    let programs =
        conform::programs(&Choice { patterns: &args.patterns, sample, count, idioms, threaded, seed, shard })?;
    if programs.is_empty() {
        return Err(Error::new("no program is chosen; raise `--sample`, `--count`, `--idioms` or `--threaded`"));
    } else if args.list {
        return print(&String::from_iter(programs.iter().flat_map(|it| [it.name(), "\n"]))).map(|()| Verdict::Fine);
    } else if args.print {
        return print(&conform::module(programs.iter().map(|it| (it, it.symbol())))).map(|()| Verdict::Fine);
    }
    args.export.as_deref().map_or(Ok(()), Bundle::check_destination)?;
    if args.out.is_file() {
        return Err(Error::io("write to", &args.out, "it is not a folder"));
    }
    let mut project = global.project()?;
    let selection = args.ptxas.apply(&mut project, &args.selection)?;
    let toolbox = global.toolbox_with_timeout(project, TIMEOUT)?;
    let mut toolchains = selection.toolchains(&toolbox.project)?;
    toolchains.retain(|toolchain| toolchain.host.links_ir() || !args.selection.toolchains.is_empty());
    toolbox.installer.require_toolchains(toolchains.iter().filter(|it| it.is_pinned()))?;
    let grid = Grid::new(&toolbox, toolchains, args.selection.targets(&toolbox.project))?;
    if grid.contexts.is_empty() {
        return Err(Error::new(
            "there is no context to run in: it takes an LLVM toolchain that has one of the targets",
        ));
    }

    for toolchain in &grid.toolchains {
        if toolbox.ptxas_for(toolchain)?.is_none() {
            let Toolchain { name, ptxas, .. } = toolchain;
            progress::note(format!(
                "ptxas does not check the PTX of `{name}`; `ptxshim toolchain install {ptxas}` gets it"
            ));
        }
    }

    let judge = Judge::new(&toolbox, args.validate_depth.get());
    let cells = conform::run(&judge, &grid.contexts, &programs, args.export.is_some())?;
    if let Some(folder) = &args.export {
        let bundle = conform::bundle(&judge, &grid, &programs, &cells, seed);
        bundle.write(folder)?;
        let (kernels, tested) = (text::count(bundle.kernels().count(), "kernel"), bundle.programs.len());
        progress::note(format!(
            "Wrote {kernels} for {tested} of {} to {}",
            text::count(programs.len(), "program"),
            folder.display()
        ));
    }
    let faults = conform::group(&judge, &cells)?;
    let files = faults.iter().map(|it| write_example(&args.out, &it.file_name(), ";", |name| it.example.text(name)));
    let files: Vec<PathBuf> = files.collect::<Result<_>>()?;
    let of_ptxas = conform::group_faults_of_ptxas(&judge, &cells)?;
    let reports = of_ptxas.iter().map(|it| write_example(&args.out, &it.file_name(), "//", |name| it.text(name)));
    let ptxas = PtxasSummary::new(&judge, &grid, &cells, &of_ptxas, &reports.collect::<Result<Vec<_>>>()?)?;
    let summary = Summary::new(args.command(global), &grid, &programs, &cells, &faults, &files, ptxas);
    match args.format {
        Format::Text => print(&summary.terminal()),
        Format::Json => print_json(&summary),
        Format::Markdown => print(&summary.markdown()),
    }?;
    if summary.lowered.right + summary.lowered.wrong == 0 {
        return Err(Error::new("no program that `lower` compiled was compared with its IR, so nothing is proved"));
    }
    Ok(Verdict::fine_if(summary.lowered.wrong == 0 && summary.ptxas.lowered.wrong == 0))
}

/// Writes a fault's example. Its name gets a number if it is taken, for instance by an example that was edited.
fn write_example(folder: &Path, usual: &str, comment: &str, text: impl Fn(&str) -> String) -> Result<PathBuf> {
    let (stem, extension) = usual.rsplit_once('.').expect("it has an extension");
    let numbered = (2..).map(|number| format!("{stem}.{number}.{extension}"));
    let names = std::iter::once(usual.to_owned()).chain(numbered);
    let mut candidates = names.map(|name| SignedFile::new(folder.join(&name), &text(&name), comment));
    let file = candidates.find(SignedFile::may_be_written).expect("the numbers never end");
    file.write().map(|()| file.path)
}
