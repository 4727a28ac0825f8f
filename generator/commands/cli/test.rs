use super::options::{Global, Selection, ShimSelection};
use super::{Verdict, print, print_exactly, print_json};
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::commands::report::test::{self as report, Counts};
use crate::commands::report::{html, junit, proof as proof_report};
use crate::commands::test::proof::{self, ProofCell};
use crate::commands::test::{self, Block, Comparison, Options, Record, Shard, Update};
use crate::driving::cell::Sabotage;
use crate::driving::lower::codes;
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::Dispatcher;
use std::path::PathBuf;

/// Compile every shim in every context, and check its instructions, ptxas and its snapshot
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim test --shim cluster_wait --toolchain llvm-16")]
pub struct Args {
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    /// Only the proof of this revert or repair; may be repeated
    #[arg(long = "revert", visible_alias = "repair", value_name = "CODE", value_delimiter = ',', conflicts_with_all = ["shims", "families", "own", "shard", "sabotage"])]
    codes: Vec<String>,
    /// Record the PTX of the cells that pass; a built-in shim gets its first snapshot only if it is named
    #[arg(long)]
    update: bool,
    /// Compile every cell again
    #[arg(long)]
    no_cache: bool,
    /// Also run the proofs of reverts and repairs that the built-in record holds
    #[arg(long, conflicts_with_all = ["shims", "families", "sabotage"])]
    prove_all: bool,
    /// Test no shim, run every proof on the pinned toolchains, and write their record, as in proofs.lock
    #[arg(long, value_name = "FILE", conflicts_with_all = ["shims", "families", "codes", "update", "sabotage", "shard", "dump_ir", "Output"])]
    write_proofs: Option<PathBuf>,
    /// Break the shims on purpose, to see where a precaution is needed
    #[arg(long, value_enum, value_name = "HOW", conflicts_with = "update")]
    sabotage: Option<Sabotage>,
    /// Only the Ith of N parts of about equal cost; `merge` joins their reports
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Test nothing, and write the module of each LLVM cell as DIR/TOOLCHAIN/SM/SHIM.ll
    #[arg(long, value_name = "DIR", conflicts_with_all = ["update", "shard", "codes", "Output"])]
    dump_ir: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// Where the outcome of a run goes.
#[derive(clap::Args)]
pub struct Output {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write every cell to a file, for `merge` and `diff --report`
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also write JUnit XML to a file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Junit,
    Html,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let project = &toolbox.project;
    if args.update && project.root().is_none() {
        return Err(Error::new(
            "there is no matrix.toml here to keep snapshots beside; `ptxshim init` starts a project",
        ));
    }
    codes::require_known("revert or repair", &args.codes, &codes::switchable(project.reverts()?))?;
    let mut whole = args.selection.block(project, &args.shims)?;
    if let Some(folder) = &args.dump_ir {
        let grid = args.selection.grid_for(&toolbox, &whole.shims)?;
        let dispatcher = Dispatcher { catalogue: project.catalogue()?, lock: &toolbox.lock() };
        let written = test::dump(dispatcher, &grid, &whole.shims, args.sabotage, folder)?;
        return print(&format!("{}: {}\n", folder.display(), text::count(written, "module"))).map(|()| Verdict::Fine);
    }
    if let Some(path) = &args.write_proofs {
        let record = proof::record(&toolbox, prepare(&toolbox, &whole)?, args.no_cache)?;
        return files::write(path, record.as_bytes()).map(|()| Verdict::Fine);
    }
    let mut record = Record {
        shard: args.shard.map(|shard| shard.to_string()),
        sources: args.output.report.is_some().then(|| test::sources_digest(project)).transpose()?,
        is_sabotaged: args.sabotage.is_some(),
        ..Record::default()
    };
    if !args.codes.is_empty() {
        whole.shims.clear();
        toolbox.installer.require_toolchains(&whole.toolchains)?;
        record.proofs = proof::run(&toolbox, &args.selection.grid(&toolbox)?, &args.codes, args.no_cache)?;
    }
    let blocks = args.shard.unwrap_or(Shard::WHOLE).blocks(&whole);
    toolbox.installer.require_toolchains(blocks.iter().flat_map(|block| &block.toolchains))?;
    for block in blocks {
        let options = Options { no_cache: args.no_cache, sabotage: args.sabotage };
        let grid = prepare(&toolbox, &block)?;
        toolbox.save_lock_if_writable()?;
        // Each context's proofs go with its first shim, so that one shard has them.
        let has_proofs = args.shims.is_whole() && args.sabotage.is_none() && block.shims[0].name == whole.shims[0].name;
        // Proofs spend much of their time waiting for processes, so the cells run beside them.
        let prove = || has_proofs.then(|| proof::run_whole(&toolbox, &grid, args.prove_all, args.no_cache)).transpose();
        let (results, proofs) = rayon::join(|| test::run(&toolbox, &grid, &block.shims, options), prove);
        record.results.extend(results?);
        record.proofs.extend(proofs?.into_iter().flatten());
        if has_proofs {
            record
                .proved
                .extend(grid.contexts.iter().map(|context| (context.toolchain.name.clone(), context.target.sm)));
        }
    }
    record.sort(&whole);
    let update = match (args.update, args.shims.is_whole()) {
        (false, _) => Update::Nothing,
        (true, true) => Update::Own,
        (true, false) => Update::All,
    };
    let comparison = match args.sabotage {
        None => test::compare(project, &mut record.results, update)?,
        Some(_) => Comparison::default(),
    };
    record.orphans.clone_from(&comparison.orphans);
    args.output.write(&toolbox, &whole, &record, &comparison)
}

/// Installs the block's tools, and measures what its shims need.
pub fn prepare(toolbox: &Toolbox, block: &Block) -> Result<Grid> {
    toolbox.installer.require_toolchains(&block.toolchains)?;
    Selection::of(block).grid_for(toolbox, &block.shims)
}

impl Output {
    pub fn write(&self, toolbox: &Toolbox, whole: &Block, record: &Record, comparison: &Comparison) -> Result<Verdict> {
        let (matrix, mut proofs) = (&toolbox.project.matrix, record.proofs.clone());
        if record.shard.is_none() && whole.toolchains == matrix.toolchains && whole.targets == matrix.targets {
            proof::fail_unproved(&toolbox.project, &mut proofs)?;
        }
        let mut all = Record { results: record.results.clone(), ..Record::default() };
        all.results.extend(proofs.iter().map(ProofCell::as_result));
        all.sort(whole);
        let (results, grid) = (&all.results, whole.grid());
        if let Some(path) = &self.report {
            record.write(path)?;
        }
        if let Some(path) = &self.junit {
            files::write(path, junit::xml(results).as_bytes())?;
        }
        match self.format {
            Format::Text => {
                print(&(proof_report::terminal(&grid, &proofs) + &report::terminal(&grid, results, comparison)))
            }
            Format::Json => {
                let mut json = report::json(results, comparison);
                json["proofs"] = proof_report::json(&proofs);
                print_json(&json)
            }
            Format::Junit => print_exactly(junit::xml(results).as_bytes()),
            Format::Html => print_exactly(html::state(toolbox, results, &comparison.recorded)?.as_bytes()),
        }?;
        Ok(Verdict::fine_if(Counts::of(results).failed == 0))
    }
}
