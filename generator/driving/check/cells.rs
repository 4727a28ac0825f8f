//! Checks cells in parallel. A source file is compiled once for all the cells that share a host and a target.

use super::memo::{Found, Memo};
use super::{findings, lines};
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome, Place};
use crate::base::{progress, text};
use crate::driving::lower::{Assembly, Job, Trace, codes, compile_source};
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::Context;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};

/// Bounds how many cells wait on one thread's stack for their machine code to be disassembled.
const CELLS_AT_ONCE: usize = 64;

pub struct Cell<'a> {
    pub job: &'a Job<'a>,
    pub context: &'a Context,
    /// The context in which the job's source is compiled to LLVM IR.
    pub host: Context,
}

/// What a host's compiler makes of a job's source.
enum Source {
    IsIr,
    Compiled(String),
    Refused(Found),
}

impl Cell<'_> {
    fn source_key(&self) -> Digest {
        Digest::of(&(std::ptr::from_ref(self.job), &self.host))
    }

    fn compile(&self, toolbox: &Toolbox) -> Result<Source> {
        let mut trace = Trace::default();
        match compile_source(toolbox, &self.host, &Job { line_tables: true, ..*self.job }, &mut trace) {
            Ok(ir) => Ok(ir.map_or(Source::IsIr, Source::Compiled)),
            Err(error) if error.is_refusal() => {
                trace.explain(&error);
                Ok(Source::Refused(trace.into()))
            }
            Err(error) => Err(error),
        }
    }

    fn check(&self, toolbox: &Toolbox, memo: &Memo, source: &Source, assembly: Assembly) -> Result<Found> {
        let job = Job { assembly, ..*self.job };
        let job = match source {
            Source::IsIr => job,
            Source::Compiled(ir) => Job { source: ir.as_bytes(), is_compiled: true, ..job },
            Source::Refused(found) => return Ok(found.clone()),
        };
        memo.recall_or(self.context, &job, || {
            // Only a whole program's machine code can be run, and builds ask for a link that most files do not need.
            let may_be_whole = job.build.is_some_and(|build| build.is_relocatable);
            let mut trace =
                findings(toolbox, self.context, &Job { relocatable: job.relocatable && !may_be_whole, ..job })?;
            if may_be_whole && trace.needs_link() {
                trace = findings(toolbox, self.context, &job)?;
            }
            if trace.refusals().next().is_none() {
                trace.findings.extend(unverified(toolbox, self.context)?);
            }
            if let Source::Compiled(ir) = source {
                // The line tables are the check's own.
                trace.findings.retain(|finding| finding.code != codes::LINE_TABLES_DEBUG.name);
                trace.findings = lines::complete(trace.findings, ir);
            }
            Ok(trace.into())
        })
    }
}

/// The results are in the order of the cells.
pub fn check_all(toolbox: &Toolbox, cells: &[Cell]) -> Result<Vec<Found>> {
    let bar = progress::bar(format!("Checking {}", text::count(cells.len(), "cell")), cells.len());
    let assembly = if cells.len() > 1 { Assembly::Pooled } else { Assembly::OnDemand };
    // Only the cubins of one target can be disassembled together.
    let order = |(_, cell): &(usize, &Cell)| (cell.context.target.sm, std::ptr::from_ref(cell.job).addr());
    let ordered = cells.iter().enumerate().sorted_by_key(order).collect_vec();
    let mut found = BTreeMap::new();
    for chunk in ordered.chunks(CELLS_AT_ONCE.max(4 * rayon::current_num_threads())) {
        let distinct = chunk.iter().map(|(_, cell)| *cell).unique_by(|cell| cell.source_key()).collect_vec();
        let sources = distinct.par_iter().with_max_len(1).map(|cell| Ok((cell.source_key(), cell.compile(toolbox)?)));
        let sources: HashMap<Digest, Source> = sources.collect::<Result<_>>()?;
        let memo = Memo::open(toolbox)?;
        let check = |(index, cell): &(usize, &Cell)| {
            Ok((*index, cell.check(toolbox, &memo, &sources[&cell.source_key()], assembly)?))
        };
        let checked = chunk.par_iter().with_max_len(1).map(check).inspect(|_| bar.inc(1));
        found.extend(checked.collect::<Result<Vec<(usize, Found)>>>()?);
    }
    Ok(found.into_values().collect())
}

fn unverified(toolbox: &Toolbox, context: &Context) -> Result<Option<Finding>> {
    let ptxas = &context.toolchain.ptxas;
    let message = format!("no ptxas has checked the PTX; `ptxshim toolchain install {ptxas}` gets one");
    let finding = codes::UNVERIFIED.finding(Outcome::Warning, Place::default(), message);
    Ok(toolbox.ptxas_for(&context.toolchain)?.is_none().then_some(finding))
}
