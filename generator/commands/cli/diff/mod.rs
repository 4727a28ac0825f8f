mod revision;

use super::module_options::ModuleOptions;
use super::options::{Global, Selection, ShimSelection};
use super::test::prepare;
use super::{Verdict, print, print_exactly, print_json};
use crate::base::error::{Error, Result};
use crate::commands::diff::{self, Pair, Review, State};
use crate::commands::report::{diff as report, html, markdown};
use crate::commands::test::{self, CellResult, Options, Record};
use crate::driving::lower::{Input, Job};
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::Registry;
use revision::{Sides, open_project};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Review what changed in the PTX since a git revision, or between two toolchains, worst first
#[derive(clap::Args)]
#[command(
    override_usage = "ptxshim diff [OPTIONS] REV [FILE]...\n       ptxshim diff [OPTIONS] --toolchain A --toolchain B [FILE]...",
    after_help = "Examples:\n  ptxshim diff main kernel.cu\n  ptxshim diff main --format html > review.html\n  ptxshim diff --toolchain llvm-16 --toolchain llvm-22 kernel.ll"
)]
pub struct Args {
    /// A git revision, unless two toolchains are compared; then the kernel files to compare instead of the shims
    #[arg(value_name = "REV|FILE")]
    operands: Vec<String>,
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    /// Take the present state from what `test --report` or `merge --report` wrote, which has the failures too
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// In the terminal, unfold spelling and cut nothing short
    #[arg(long)]
    all: bool,
    /// Exit 1 if anything changed, or if the report is incomplete or stale
    #[arg(long)]
    exit_code: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten, next_help_heading = "For modules")]
    module: ModuleOptions,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

fn is_module(operand: &str, hosts: Registry) -> bool {
    let path = Path::new(operand);
    let is_ir = path.extension().is_some_and(|extension| ["ll", "bc"].map(OsStr::new).contains(&extension));
    is_ir || hosts.iter().any(|host| host.compiles(path)) || operand == "-" || path.is_file()
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let (revision, modules) = match args.operands.split_first() {
        Some((first, rest)) if !is_module(first, toolbox.project.matrix.hosts) => (Some(first), rest),
        _ => (None, &args.operands[..]),
    };
    if args.report.is_some() && (revision.is_none() || !modules.is_empty()) {
        return Err(Error::new("`--report` stands in for the snapshots, so it goes with a revision and no module"));
    }
    if !modules.is_empty() && !args.shims.is_whole() {
        return Err(Error::new("`--shim` and `--family` choose shims, so they go with no module"));
    }
    match (revision, &args.selection.toolchains[..]) {
        (Some(revision), _) if modules.is_empty() => snapshots_since(&toolbox, args, revision),
        (Some(revision), _) => modules_since(&toolbox, args, revision, modules),
        (None, [first, second]) if first != second => between_toolchains(&toolbox, args, [first, second], modules),
        _ => Err(Error::new("name a git revision, as in `ptxshim diff HEAD`, or two toolchains with `--toolchain`")),
    }
}

fn between_toolchains(toolbox: &Toolbox, args: &Args, [first, second]: [&str; 2], files: &[String]) -> Result<Verdict> {
    let inputs: Vec<Input> = files.iter().map(|name| Input::read(Path::new(name))).collect::<Result<_>>()?;
    let options = args.module.read()?;
    let options = options.resolve(&toolbox.project)?;
    let jobs: Vec<Job> = inputs.iter().map(|input| options.job(input)).collect();
    let (state, grid);
    if jobs.is_empty() {
        let block = args.selection.block(&toolbox.project, &args.shims)?;
        grid = prepare(toolbox, &block)?;
        state = State { cells: test::run(toolbox, &grid, &block.shims, Options::default())?, remarks: Vec::new() };
    } else {
        grid = args.selection.grid_to_compile(toolbox, &jobs)?;
        state = diff::lower_all(toolbox, &grid, &jobs)?;
    }
    let (pairs, remarks) = diff::across_toolchains(&state.cells, first, second);
    let refused = diff::uncompared(&Vec::from_iter(inputs.iter().map(|input| input.name.clone())), &pairs, &grid)?;
    show(toolbox, args, None, format!("{first} → {second}"), pairs, [remarks, refused, state.remarks].concat())
}

fn modules_since(toolbox: &Toolbox, args: &Args, revision: &str, files: &[String]) -> Result<Verdict> {
    let sides = Sides::lower(toolbox, &args.selection, &args.module, revision, files)?;
    let (pairs, remarks) = diff::across_revisions(&sides.before, &sides.after, &toolbox.project.matrix);
    let refused = diff::uncompared(&sides.names, &pairs, &sides.grid)?;
    let remarks = [remarks, refused, sides.after.remarks.clone()].concat();
    show(toolbox, args, None, format!("{revision} → working tree"), pairs, remarks)
}

fn snapshots_since(toolbox: &Toolbox, args: &Args, revision: &str) -> Result<Verdict> {
    let project = &toolbox.project;
    let (Some(root), Some(folder)) = (project.root(), project.snapshots_folder()) else {
        return Err(Error::new("there is no matrix.toml here, so no project to compare; `ptxshim init` starts one"));
    };
    let chosen = args.selection.block(project, &args.shims)?;
    let shims: HashSet<&str> = chosen.shims.iter().map(|shim| shim.name.as_str()).collect();
    let Selection { toolchains, targets } = &args.selection;
    let is_shim_chosen = |shim: &str| args.shims.is_whole() || shims.contains(shim);
    let is_chosen = |cell: &CellResult| {
        is_shim_chosen(&cell.shim)
            && (toolchains.is_empty() || toolchains.contains(&cell.toolchain))
            && (targets.is_empty() || targets.contains(&cell.sm))
    };
    let mut is_complete = true;
    let [before, mut after] = State::then_and_now(root, &folder, revision, is_shim_chosen)?;
    after.drop_orphans(&project.catalogue()?.shims().iter().map(|shim| shim.name.as_str()).collect());
    if let Some(path) = &args.report {
        let record = Record::read(path)?;
        let flaws = [record.why_invalid(project)?, record.shard.as_ref().map(|_| "is of one shard alone")];
        after.remarks.extend(flaws.iter().flatten().map(|why| format!("The report {why}.")));
        let is_due = |cell: &CellResult| is_chosen(cell) && chosen.has_context(&cell.toolchain, cell.sm);
        is_complete = after.overlay(record, is_due) && flaws == [None, None];
    }
    if before.cells.is_empty() && after.cells.is_empty() {
        after.remarks.push("There are no snapshots; `ptxshim test --update` records them.".to_owned());
    }
    after.cells.retain(is_chosen);
    let (mut pairs, remarks) = diff::across_revisions(&before, &after, &project.matrix);
    pairs.retain(|pair| is_chosen(pair.cell()));
    let verdict = show(
        toolbox,
        args,
        Some(revision),
        format!("{revision} → working tree"),
        pairs,
        [remarks, after.remarks.clone()].concat(),
    )?;
    Ok(if args.exit_code && !is_complete { Verdict::Finding } else { verdict })
}

fn show(
    toolbox: &Toolbox,
    args: &Args,
    revision: Option<&str>,
    title: String,
    pairs: Vec<Pair>,
    remarks: Vec<String>,
) -> Result<Verdict> {
    let review = Review::new(toolbox, title, pairs, remarks)?;
    match args.format {
        Format::Text => print(&report::terminal(&review, args.all)),
        Format::Json => print_json(&report::json(&review)),
        Format::Markdown => print_exactly(markdown::review(&review).as_bytes()),
        Format::Html => {
            let opened = revision.map(|revision| {
                open_project(toolbox, revision)?.ok_or_else(|| Error::new(format!("`{revision}` has no matrix")))
            });
            let earlier = opened.as_ref().map_or(Ok(toolbox), |it| it.as_ref().map(|(it, _)| it).map_err(Clone::clone));
            print_exactly(html::review(toolbox, earlier, &review)?.as_bytes())
        }
    }?;
    Ok(Verdict::fine_if(!args.exit_code || review.changes.is_empty()))
}
