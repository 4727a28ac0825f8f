//! Runs every program in every context, plain and with `lower`.

use super::judge::{Compiled, Compiler, Judge, Outcome};
use super::program::Program;
use super::split::Code;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::shims::dispatch::Context;
use itertools::{Itertools, izip};
use rayon::prelude::*;
use std::collections::HashSet;

/// A module has this many programs: enough to amortise starting LLVM and ptxas, and few enough that bisecting a module
/// that is refused is cheap.
const PROGRAMS_IN_MODULE: usize = 32;

/// One program in one context.
pub struct Cell<'a> {
    pub program: &'a Program,
    pub context: &'a Context,
    pub plain: Outcome,
    pub lowered: Outcome,
    /// Whether `lower` is right only since it fell back on a conservative form, which shows a fault with no repair.
    pub is_conservative: bool,
    /// The code that `lower` emitted, if the caller asked to keep it.
    pub code: Option<Code>,
}

/// Runs each program in the contexts that suit it, and returns the cells by context and then in the order of the programs.
pub fn run<'a>(
    judge: &Judge,
    contexts: &'a [Context],
    programs: &'a [Program],
    keeps_code: bool,
) -> Result<Vec<Cell<'a>>> {
    let suiting = |context: &Context| programs.iter().filter(|program| program.suits(context.target.sm)).collect_vec();
    let total = contexts.iter().map(|context| suiting(context).len()).sum();
    let bar = progress::bar(format!("Validating {}", text::count(total, "cell")), total);
    let (mut cells, mut last_start) = (Vec::<Cell>::new(), 0);
    // The contexts run in sequence, so that each can reuse the previous one's validations.
    for context in contexts {
        let last = &cells[std::mem::replace(&mut last_start, cells.len())..];
        let refused = |outcome: fn(&Cell) -> bool| {
            last.iter().filter(|cell| outcome(cell)).map(|cell| cell.program.name()).collect()
        };
        let run = ContextRun {
            judge,
            context,
            keeps_code,
            refused_plain: refused(|cell| matches!(cell.plain, Outcome::Refused { .. })),
            refused_by_lower: refused(|cell| matches!(cell.lowered, Outcome::Refused { .. })),
        };
        let programs = suiting(context);
        let batches = programs.par_chunks(PROGRAMS_IN_MODULE);
        let batches = batches.map(|batch| run.batch(batch).inspect(|_| bar.inc(batch.len() as u64)));
        cells.extend(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    }
    Ok(cells)
}

struct ContextRun<'a, 'j> {
    judge: &'j Judge<'j>,
    context: &'a Context,
    keeps_code: bool,
    /// The programs that were refused in the last context. Most will be again, so each gets a module of its own.
    refused_plain: HashSet<&'a str>,
    refused_by_lower: HashSet<&'a str>,
}

impl<'a> ContextRun<'a, '_> {
    fn compile(&self, batch: &[&Program], compiler: Compiler, apart: &HashSet<&str>) -> Result<Vec<Compiled>> {
        let together = batch.iter().copied().filter(|program| !apart.contains(program.name())).collect_vec();
        let mut together = self.judge.compile(self.context, &together, compiler)?.into_iter();
        let mut compiled = Vec::new();
        for program in batch {
            match apart.contains(program.name()) {
                true => compiled.extend(self.judge.compile(self.context, &[program], compiler)?),
                false => compiled.extend(together.next()),
            }
        }
        self.judge.assemble(self.context, compiled)
    }

    fn batch(&self, batch: &[&'a Program]) -> Result<Vec<Cell<'a>>> {
        let Self { judge, context, .. } = *self;
        let plain = self.compile(batch, Compiler::Plain, &self.refused_plain)?;
        let repaired = self.compile(batch, Compiler::Repairing, &self.refused_by_lower)?;
        let cell = |(program, plain, mut code): (&'a Program, Compiled, Compiled)| {
            let mut lowered = judge.outcome(context, program, &code);
            // `lower` departs from its first attempt only where that fails.
            let retries = matches!(lowered, Outcome::Wrong { .. } | Outcome::Refused { .. }) && !lowered.hangs();
            if retries {
                code = judge.compile(context, &[program], Compiler::Lower)?.remove(0);
                lowered = judge.outcome(context, program, &code);
            }
            let plain = judge.outcome(context, program, &plain);
            let is_conservative = retries && matches!(lowered, Outcome::Right { .. });
            Ok(Cell {
                program,
                context,
                plain,
                lowered,
                is_conservative,
                code: if self.keeps_code { code.ok() } else { None },
            })
        };
        izip!(batch.iter().copied(), plain, repaired).map(cell).collect()
    }
}
