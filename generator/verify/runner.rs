//! Runs the cells toolchain by toolchain, so that each thread keeps one worker busy.

use super::assembly::{Assembler, Submission};
use super::batch::compile_in_batches;
use super::cell::{Cell, CellResult, Sabotage, Status};
use super::julia_host::JuliaHost;
use super::{expectations, llvm_host, rust_host};
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::dispatch::{Context, Dispatcher, Form};
use crate::emit::kernels::Shape;
use crate::emit::llvm::Definitions;
use crate::measure::Grid;
use crate::ptx;
use crate::spec::{Host, Shim, Toolchain};
use crate::toolchain::Toolbox;
use crate::worker::Failure;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub no_cache: bool,
    pub sabotage: Option<Sabotage>,
}

/// The facts must have been measured. Results come by toolchain, then shim, then target.
pub fn run(toolbox: &Toolbox, grid: &Grid, shims: &[&Shim], options: Options) -> Result<Vec<CellResult>> {
    let catalogue = toolbox.project.catalogue()?;
    let lock = toolbox.lock();
    let mut runner = Runner {
        toolbox,
        options,
        dispatcher: Dispatcher { catalogue, lock: &lock },
        digests: catalogue.shims().par_iter().map(|shim| (shim.name.as_str(), Digest::of(shim))).collect(),
        definitions: Definitions::default(),
        assembler: Assembler::default(),
    };
    let mut results = Vec::new();
    // Most cells repeat another's text.
    let mut texts: HashSet<Arc<str>> = HashSet::new();
    for toolchain in &grid.toolchains {
        let contexts: Vec<&Context> = grid.contexts.iter().filter(|context| context.toolchain == *toolchain).collect();
        for mut result in runner.run_toolchain(toolchain, &contexts, shims)? {
            result.text = texts.get(&result.text).cloned().unwrap_or(result.text);
            texts.insert(result.text.clone());
            results.push(result);
        }
    }
    for (toolchain, sm, reason) in &grid.gaps {
        results.extend(shims.iter().map(|shim| CellResult::skipped(shim, toolchain, *sm, reason)));
    }
    Ok(results)
}

/// The PTX of each shim's [`every_case`](crate::emit::kernels::every_case) kernels, unchecked.
/// `wanted` comes shim by shim, and `contexts` are all of one toolchain's.
pub fn compile_for_running(
    toolbox: &Toolbox,
    dispatcher: Dispatcher,
    contexts: &[&Context],
    wanted: &[(&Shim, &Context)],
) -> Result<Vec<Result<String, Failure>>> {
    let plan =
        |&(shim, context): &(_, _)| Ok(Cell { is_for_running: true, ..Cell::plan(dispatcher, shim, context, None)? });
    let cells: Vec<Cell> = wanted.iter().map(plan).collect::<Result<_>>()?;
    let (options, digests, definitions, assembler) = Default::default();
    let runner = Runner { toolbox, options, dispatcher, digests, definitions, assembler };
    runner.compile(&contexts[0].toolchain, contexts, &Vec::from_iter(&cells), &|| ())
}

struct Runner<'a> {
    toolbox: &'a Toolbox,
    options: Options,
    dispatcher: Dispatcher<'a>,
    digests: HashMap<&'a str, Digest>,
    definitions: Definitions,
    assembler: Assembler,
}

/// One shim's cells on one toolchain, which share a cache entry.
struct Row<'a> {
    key: Digest,
    cells: Vec<Cell<'a>>,
    cached: Option<Vec<CellResult>>,
}

struct Checked {
    result: CellResult,
    submission: Option<Submission>,
}

impl<'a> Runner<'a> {
    fn run_toolchain(
        &mut self,
        toolchain: &Toolchain,
        contexts: &[&'a Context],
        shims: &[&'a Shim],
    ) -> Result<Vec<CellResult>> {
        let tools: Vec<Digest> =
            toolchain.tools().into_iter().map(|tool| self.toolbox.identity(tool)).collect::<Result<_>>()?;
        let setting = Digest::of(&(Toolbox::own_identity()?, tools, contexts, self.options.sabotage));
        let rows: Vec<Row> =
            shims.par_iter().map(|shim| self.plan_row(shim, contexts, setting)).collect::<Result<_>>()?;

        let cells: Vec<&Cell> = rows.iter().filter(|row| row.cached.is_none()).flat_map(|row| &row.cells).collect();
        let mut fresh = self.run_cells(toolchain, contexts, &cells)?.into_iter();
        let mut results = Vec::new();
        for row in rows {
            results.extend(row.cached.unwrap_or_else(|| {
                let computed: Vec<CellResult> = fresh.by_ref().take(row.cells.len()).collect();
                // A failure may be the machine's fault, such as a killed worker or a full disk.
                if !self.options.no_cache && computed.iter().all(|result| result.status != Status::Failed) {
                    self.toolbox.cache.put(&row.key, &computed);
                }
                computed
            }));
        }
        Ok(results)
    }

    fn plan_row(&self, shim: &'a Shim, contexts: &[&'a Context], setting: Digest) -> Result<Row<'a>> {
        let plan = |context: &&'a Context| Cell::plan(self.dispatcher, shim, context, self.options.sabotage);
        let cells: Vec<Cell> = contexts.iter().map(plan).collect::<Result<_>>()?;
        let decided = cells.iter().flat_map(|cell| &cell.decided);
        let inputs: Vec<_> = decided.map(|(shim, _, outcome)| (self.digests[shim.name.as_str()], outcome)).collect();
        let key = Digest::of(&("cells", setting, inputs));
        Ok(Row { key, cells, cached: if self.options.no_cache { None } else { self.toolbox.cache.get(&key) } })
    }

    fn run_cells(&mut self, toolchain: &Toolchain, contexts: &[&Context], cells: &[&Cell]) -> Result<Vec<CellResult>> {
        if cells.is_empty() {
            return Ok(Vec::new());
        }
        let bar =
            progress::bar(format!("Testing {} on {}", text::count(cells.len(), "cell"), toolchain.name), cells.len());
        let lowered: Vec<&Cell> = cells.iter().copied().filter(|cell| cell.form() != Form::Refused).collect();
        bar.inc((cells.len() - lowered.len()) as u64);
        let compiled = self.compile(toolchain, contexts, &lowered, &|| bar.inc(1))?;
        let mut checked: Vec<Checked> =
            lowered.par_iter().zip(compiled).map(|(cell, ptx)| check(cell, ptx)).collect::<Result<_>>()?;

        let submissions: Vec<&Submission> = checked.iter().filter_map(|checked| checked.submission.as_ref()).collect();
        let complaints = self.assembler.assemble(self.toolbox, &toolchain.ptxas, &submissions)?;
        for (checked, complaint) in checked.iter_mut().filter(|checked| checked.submission.is_some()).zip(complaints) {
            complaint.into_iter().for_each(|complaint| checked.result.fail(complaint));
        }
        let mut checked = checked.into_iter();
        let result = |cell: &&Cell| match cell.form() {
            Form::Refused => Some(CellResult::new(cell, cell.refusals(), Vec::new())),
            _ => checked.next().map(|checked| checked.result),
        };
        Ok(cells.iter().filter_map(result).collect())
    }

    /// Each cell's PTX, which holds its kernels and no other cell's. `tick` is called once a cell.
    fn compile(
        &self,
        toolchain: &Toolchain,
        contexts: &[&Context],
        cells: &[&Cell],
        tick: &(dyn Fn() + Sync),
    ) -> Result<Vec<Result<String, Failure>>> {
        match toolchain.host() {
            Host::Llvm => {
                let compile = |cells: &[&Cell], contexts: &[&Context]| {
                    let source = llvm_host::source(&self.definitions, cells, self.options.sabotage);
                    llvm_host::compile_for_each(self.toolbox, contexts, &cells[0].shim.name, &source)
                };
                let rows = Vec::from_iter(cells.chunk_by(|a, b| a.has_source_of(b)));
                Ok(compile_in_batches(&rows, llvm_host::batch_size(rows.len()), tick, compile))
            }
            Host::Julia => {
                let (toolbox, dispatcher, sabotage) = (self.toolbox, self.dispatcher, self.options.sabotage);
                JuliaHost { toolbox, dispatcher, contexts, sabotage }.compile(cells, tick)
            }
            Host::Rust => {
                let translations = crate::hosts::rust::Translations::default();
                let compile = |cells: &[&Cell], _: &[&Context]| {
                    vec![rust_host::compile(self.toolbox, &translations, cells, self.options.sabotage)]
                };
                Ok(compile_in_batches(&Vec::from_iter(cells.chunks(1)), rust_host::BATCH, tick, compile))
            }
        }
    }
}

fn check(cell: &Cell, compiled: Result<String, Failure>) -> Result<Checked> {
    let emitted = match compiled {
        Ok(emitted) => emitted,
        Err(Failure::Unavailable(error)) => return Err(error),
        Err(failure) => {
            return Ok(Checked {
                result: CellResult::new(cell, String::new(), vec![failure.to_string()]),
                submission: None,
            });
        }
    };
    let (module, kernels) = (ptx::Listing::parse(&emitted), cell.kernels());
    let is_branching = |name: &str| kernels.iter().any(|kernel| kernel.name == name && kernel.shape != Shape::Plain);
    let plain = ptx::normal_form(&module, |function| !is_branching(function.name));
    let result = CellResult::new(cell, cell.refusals() + &plain, expectations::problems(cell, &kernels, &module));
    // The branching kernels hold the same instructions again.
    let body = match ptx::independent_kernels(&emitted) {
        Some(texts) => {
            let plain = kernels.iter().filter(|kernel| kernel.shape == Shape::Plain);
            plain.filter_map(|kernel| texts.get(kernel.name.as_str()).copied()).collect()
        }
        None => ptx::split_header(&emitted).1.to_owned(),
    };
    let submission = Submission { sm: result.sm, version: cell.version(), digest: Digest::of(&plain), body };
    Ok(Checked { submission: (result.status != Status::Failed).then_some(submission), result })
}
