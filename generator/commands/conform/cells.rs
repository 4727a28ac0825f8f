//! Runs every program in every context, plain and with `lower`.

use super::judge::{Compiled, Compiler, Judge, Outcome};
use super::program::Program;
use super::split::Code;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::toolchain::why_no_machine_code;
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
    pub machine_code: MachineCodeOutcomes,
    /// The code that `lower` emitted, if the caller asked to keep it.
    pub code: Option<Code>,
}

/// What ptxas made of a cell's PTX. There is an outcome only where that PTX is right, and machine code can be run.
#[derive(Default)]
pub struct MachineCodeOutcomes {
    pub plain: Option<Outcome>,
    /// Whether the repairs alone leave the machine code wrong, so that `lower` must rely on the local ptxas to see it.
    pub lacks_repair: bool,
    pub lowered: Option<Outcome>,
}

impl MachineCodeOutcomes {
    pub fn is_wrong_when_lowered(&self) -> bool {
        self.lowered.as_ref().is_some_and(Outcome::is_wrong)
    }

    /// The most careful compiler whose PTX ptxas gets wrong.
    pub(super) fn last_wrong(&self) -> Option<Compiler> {
        let wrong = [
            (Compiler::Lower, self.is_wrong_when_lowered() && !self.lacks_repair),
            (Compiler::Repairing, self.lacks_repair),
            (Compiler::Plain, self.plain.as_ref().is_some_and(Outcome::is_wrong)),
        ];
        wrong.into_iter().find_map(|(compiler, is_wrong)| is_wrong.then_some(compiler))
    }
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
            judges_ptxas: why_no_machine_code(judge.toolbox, &context.toolchain, context.target.sm)?.is_none(),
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
    judges_ptxas: bool,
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

    /// The outcome of each program's PTX, and that of its machine code if the PTX is right.
    fn outcomes(&self, cases: &[(&Program, &Compiled)]) -> Result<Vec<(Outcome, Option<Outcome>)>> {
        let Self { judge, context, judges_ptxas, .. } = *self;
        let outcomes = cases.iter().map(|(program, code)| judge.outcome(context, program, code)).collect_vec();
        let is_judged = |outcome: &Outcome| judges_ptxas && outcome.is_right();
        let right = cases.iter().zip(&outcomes).filter(|(_, outcome)| is_judged(outcome));
        let right = right.filter_map(|((program, code), _)| Some((*program, code.as_ref().ok()?))).collect_vec();
        let mut assembled = judge.machine_code_outcomes(context, &right)?.into_iter();
        let with_machine_code = |outcome: Outcome| {
            let machine_code = if is_judged(&outcome) { assembled.next() } else { None };
            (outcome, machine_code)
        };
        Ok(outcomes.into_iter().map(with_machine_code).collect())
    }

    fn batch(&self, batch: &[&'a Program]) -> Result<Vec<Cell<'a>>> {
        let Self { judge, context, .. } = *self;
        let plain = self.compile(batch, Compiler::Plain, &self.refused_plain)?;
        let repaired = self.compile(batch, Compiler::Repairing, &self.refused_by_lower)?;
        let mut of_plain =
            self.outcomes(&batch.iter().copied().cycle().zip(plain.iter().chain(&repaired)).collect_vec())?;
        let of_repaired = of_plain.split_off(batch.len());
        let mut cells = Vec::new();
        for (&program, (plain, plain_sass), (mut lowered, mut sass), mut code) in
            izip!(batch, of_plain, of_repaired, repaired)
        {
            let lacks_repair = sass.as_ref().is_some_and(Outcome::is_wrong);
            // `lower` departs from its first attempt only where that fails.
            let retries = matches!(lowered, Outcome::Wrong { .. } | Outcome::Refused { .. }) && !lowered.hangs();
            if retries || lacks_repair {
                code = judge.compile(context, &[program], Compiler::Lower)?.remove(0);
                (lowered, sass) = self.outcomes(&[(program, &code)])?.remove(0);
            }
            cells.push(Cell {
                program,
                context,
                plain,
                is_conservative: retries && lowered.is_right(),
                lowered,
                machine_code: MachineCodeOutcomes { plain: plain_sass, lacks_repair, lowered: sass },
                code: if self.keeps_code { code.ok() } else { None },
            });
        }
        Ok(cells)
    }
}
