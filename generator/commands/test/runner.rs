//! Runs the cells toolchain by toolchain, so that each thread keeps one worker busy.

use super::assembly::{Assembler, Submission};
use super::cached::ResultCache;
use super::{CellResult, Status, expectations, hostile};
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload};
use crate::driving::hosts;
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::Failure;
use crate::languages::ptx;
use crate::shims::dispatch::{Context, Dispatcher, Form};
use crate::shims::emit::kernels::Shape;
use crate::shims::spec::{Shim, Toolchain};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub no_cache: bool,
    pub sabotage: Option<Sabotage>,
}

/// Tests the cells, whose facts must have been measured. The results are ordered by toolchain, shim and target.
pub fn run(toolbox: &Toolbox, grid: &Grid, shims: &[&Shim], options: Options) -> Result<Vec<CellResult>> {
    let catalogue = toolbox.project.catalogue()?;
    let lock = toolbox.lock();
    let runner = Runner {
        toolbox,
        options,
        dispatcher: Dispatcher { catalogue, lock: &lock },
        digests: catalogue.shims().par_iter().map(|shim| (shim.name.as_str(), Digest::of(shim))).collect(),
    };
    let (mut results, mut assembler) = (Vec::new(), Assembler::default());
    // Most cells have the same text as another, so texts are interned.
    let mut texts: HashSet<Arc<str>> = HashSet::new();
    for toolchain in &grid.toolchains {
        let contexts: Vec<&Context> = grid.contexts.iter().filter(|context| context.toolchain == *toolchain).collect();
        for mut result in runner.run_toolchain(toolchain, &contexts, shims, &mut assembler)? {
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

struct Runner<'a> {
    toolbox: &'a Toolbox,
    options: Options,
    dispatcher: Dispatcher<'a>,
    digests: HashMap<&'a str, Digest>,
}

struct Checked {
    result: CellResult,
    submission: Option<Submission>,
}

impl<'a> Runner<'a> {
    fn run_toolchain(
        &self,
        toolchain: &Toolchain,
        contexts: &[&'a Context],
        shims: &[&'a Shim],
        assembler: &mut Assembler,
    ) -> Result<Vec<CellResult>> {
        let Options { no_cache, sabotage } = self.options;
        let plan =
            |shim: &&'a Shim| contexts.iter().map(|it| Cell::plan(self.dispatcher, shim, it, sabotage)).collect();
        // One shim's cells share a cache entry.
        let by_shim: Vec<Vec<Cell>> = shims.par_iter().map(plan).collect::<Result<_>>()?;
        let key = |cells: &Vec<Cell>| {
            let decided = cells.iter().flat_map(|cell| &cell.decided);
            Digest::of(&Vec::from_iter(decided.map(|(shim, _, outcome)| (self.digests[shim.name.as_str()], outcome))))
        };
        let has_passed = |results: &Vec<CellResult>| results.iter().all(|result| result.status != Status::Failed);
        let cache = ResultCache::new(self.toolbox, toolchain, ("cells", contexts, sabotage), no_cache)?;
        let results = cache.get_or_compute(&by_shim, key, has_passed, |missing| {
            let cells = Vec::from_iter(missing.iter().copied().flatten());
            let mut results = self.run_cells(toolchain, contexts, &cells, assembler)?.into_iter();
            Ok(missing.iter().map(|cells| results.by_ref().take(cells.len()).collect()).collect())
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    fn run_cells(
        &self,
        toolchain: &Toolchain,
        contexts: &[&Context],
        cells: &[&Cell],
        assembler: &mut Assembler,
    ) -> Result<Vec<CellResult>> {
        if cells.is_empty() {
            return Ok(Vec::new());
        }
        let bar =
            progress::bar(format!("Testing {} on {}", text::count(cells.len(), "cell"), toolchain.name), cells.len());
        let settled: Vec<Option<CellResult>> = cells.par_iter().map(|cell| without_compiling(cell)).collect();
        let lowered = Vec::from_iter(cells.iter().zip(&settled).filter(|(_, it)| it.is_none()).map(|(cell, _)| *cell));
        bar.inc((cells.len() - lowered.len()) as u64);
        let work = Workload {
            toolbox: self.toolbox,
            dispatcher: self.dispatcher,
            contexts,
            cells: &lowered,
            sabotage: self.options.sabotage,
            tick: &|| bar.inc(1),
        };
        let compiled = Vec::from_iter(lowered.iter().copied().zip(hosts::of(toolchain).compile_cells(work)?));
        // Most neighbouring targets get the same PTX from the same source, and that is checked once.
        let alike = compiled.par_chunk_by(|(a, first), (b, second)| have_one_body(first, second) && a.has_source_of(b));
        let checked: Vec<Vec<Checked>> = alike.map(check_alike).collect::<Result<_>>()?;
        let mut checked = Vec::from_iter(checked.into_iter().flatten());
        bar.finish_and_clear();

        let is_sound = |checked: &Checked| checked.result.has_text() && self.options.sabotage.is_none();
        let sound = Vec::from_iter(lowered.iter().zip(&checked).filter(|(_, it)| is_sound(it)).map(|(cell, _)| *cell));
        let submissions = Vec::from_iter(checked.iter().map(|checked| checked.submission.as_slice()));
        // Each of these ends with a few long batches, so the other keeps the remaining threads busy.
        let (complaints, exploits) = rayon::join(
            || assembler.assemble(self.toolbox, &toolchain.ptxas, &submissions),
            || hostile::problems(Workload { cells: &sound, ..work }),
        );
        let complaints = complaints?;
        for (checked, problems) in checked.iter_mut().filter(|it| is_sound(it)).zip(exploits?) {
            problems.into_iter().for_each(|problem| checked.result.fail(problem));
        }
        let mut results = checked.into_iter().zip(complaints).map(|(Checked { mut result, .. }, complaint)| {
            complaint.into_iter().for_each(|complaint| result.fail(complaint));
            result
        });
        Ok(settled.into_iter().filter_map(|result| result.or_else(|| results.next())).collect())
    }
}

/// The result of a cell that is refused, or that fails since its host cannot express it.
fn without_compiling(cell: &Cell) -> Option<CellResult> {
    if let Some(reason) = cell.inexpressible() {
        let key = cell.context.toolchain.host.profile().key;
        let problem = format!("it {reason}; add a lowering or a refusal with `when = {{ {key} = \"*\" }}`");
        return Some(CellResult::new(cell, String::new(), vec![problem]));
    }
    (cell.form() == Form::Refused).then(|| CellResult::new(cell, cell.refusals(), Vec::new()))
}

/// Whether both are PTX, and differ at most in their headers.
fn have_one_body(first: &Compiled, second: &Compiled) -> bool {
    matches!((first, second), (Ok(first), Ok(second)) if ptx::split_header(first).1 == ptx::split_header(second).1)
}

/// Checks cells that have the same source and the same PTX below its header.
fn check_alike(alike: &[(&Cell, Compiled)]) -> Result<Vec<Checked>> {
    let Checked { result, submission } = check(alike[0].0, &alike[0].1)?;
    let for_cell = |(cell, _): &(&Cell, Compiled)| {
        let sm = cell.context.target.sm;
        let submission = submission.clone().map(|it| Submission { sm, version: cell.version(), ..it });
        Checked { result: CellResult { sm, ..result.clone() }, submission }
    };
    Ok(alike.iter().map(for_cell).collect())
}

fn check(cell: &Cell, compiled: &Compiled) -> Result<Checked> {
    let emitted = match compiled {
        Ok(emitted) => emitted,
        Err(Failure::Unavailable(error)) => return Err(error.clone()),
        Err(failure) => {
            return Ok(Checked {
                result: CellResult::new(cell, String::new(), vec![failure.to_string()]),
                submission: None,
            });
        }
    };
    let (module, kernels) = (ptx::Listing::parse(emitted), cell.kernels());
    let is_branching = |name: &str| kernels.iter().any(|kernel| kernel.name == name && kernel.shape != Shape::Plain);
    let plain = ptx::normal_form(&module, |function| !is_branching(function.name));
    let result = CellResult::new(cell, cell.refusals() + &plain, expectations::problems(cell, &kernels, &module));
    // ptxas gets only the plain kernels, since the branching ones repeat their instructions.
    let body = match ptx::independent_kernels(emitted) {
        Some(texts) => {
            let plain = kernels.iter().filter(|kernel| kernel.shape == Shape::Plain);
            let plain: String = plain.filter_map(|kernel| texts.get(kernel.name.as_str()).copied()).collect();
            ptx::declarations_for(&plain) + &plain
        }
        None => ptx::split_header(emitted).1.to_owned(),
    };
    let submission =
        Submission { sm: result.sm, version: cell.version(), digest: Digest::of(&plain), body: body.into() };
    Ok(Checked { submission: (result.status != Status::Failed).then_some(submission), result })
}
