//! Groups the cells whose machine code is wrong into kinds, each with a file that is ready for a bug report.

use super::super::cells::Cell;
use super::super::fault::file_name;
use super::super::judge::{Compiler, Judge, Outcome};
use super::super::program::Program;
use super::super::reduce::reduce_in_batches;
use super::super::split::Code;
use super::kernel::{Kernel, NAME};
use super::shrink::Assembler;
use super::witness::{Arguments, Difference};
use crate::base::error::Result;
use crate::base::finding::Counterexample;
use crate::base::{progress, text};
use crate::driving::toolchain::{self, Keep};
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};

/// ptxas's levels of optimisation. The last is its default.
const LEVELS: [&str; 4] = ["-O0", "-O1", "-O2", "-O3"];

pub struct PtxasFault<'a> {
    /// The PTX operations that are left after reduction.
    pub name: String,
    pub cells: Vec<&'a Cell<'a>>,
    /// The report's first comment, and the PTX with its SASS.
    heading: String,
    module: String,
    sm: Sm,
    pub counterexample: Counterexample,
    /// The lowest level of optimisation that goes wrong. It is unknown if the PTX could not be reduced.
    pub lowest_level: Option<&'static str>,
}

impl PtxasFault<'_> {
    pub fn file_name(&self) -> String {
        file_name("ptxas", &self.name, "ptx")
    }

    /// A module of PTX for a bug report, which says in comments what goes wrong and how to see it.
    pub fn text(&self, file: &str) -> String {
        let command = format!("ptxas -arch={} {file} -o k.cubin && nvdisasm --print-code k.cubin", self.sm);
        format!("{}\n{}", text::indent(&format!("{}\n{command}", self.heading), "// "), self.module)
    }
}

/// A cell whose machine code is wrong after this compiler.
#[derive(Clone)]
struct Failure<'a> {
    cell: &'a Cell<'a>,
    compiler: Compiler,
    /// The cell's program, reduced as IR in some context.
    reduced: Program,
}

pub fn group<'a>(judge: &Judge, cells: &'a [Cell<'a>]) -> Result<Vec<PtxasFault<'a>>> {
    let mut by_program = IndexMap::<_, Vec<_>>::new();
    // Later contexts go first, since a bug report is about the newest ptxas that has the bug.
    for cell in cells.iter().rev() {
        if let Some(compiler) = cell.machine_code.last_wrong() {
            by_program.entry((cell.program.name(), compiler)).or_default().push(cell);
        }
    }
    let bar =
        progress::bar(format!("Reducing {} of ptxas", text::count(by_program.len(), "failure")), by_program.len());
    let failures = by_program.into_iter().collect_vec().into_par_iter().map(|((_, compiler), cells)| {
        let reduced = reduce_in_batches(cells[0].program.clone(), |programs| {
            Ok(wrong_code(judge, cells[0].context, compiler, programs)?.iter().position(Option::is_some))
        })?;
        bar.inc(1);
        Ok(cells.into_iter().map(|cell| Failure { cell, compiler, reduced: reduced.clone() }).collect_vec())
    });
    let mut by_operations = IndexMap::<_, Vec<_>>::new();
    for failure in failures.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        by_operations.entry((failure.reduced.operations(), failure.compiler)).or_default().push(failure);
    }
    drop(bar);

    let bar = progress::bar(
        format!("Reducing the PTX of {}", text::count(by_operations.len(), "failure")),
        by_operations.len(),
    );
    let groups = by_operations.into_values().collect_vec().into_par_iter();
    let reduced = groups.map(|failures| faults_of(judge, failures).inspect(|_| bar.inc(1)));
    let mut faults = BTreeMap::<String, PtxasFault>::new();
    for mut fault in reduced.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        if let Some(mut earlier) = faults.remove(&fault.name) {
            let cells = [std::mem::take(&mut earlier.cells), std::mem::take(&mut fault.cells)].concat();
            fault = PtxasFault { cells, ..std::cmp::min_by_key(earlier, fault, |it| it.module.len()) };
        }
        faults.insert(fault.name.clone(), fault);
    }
    Ok(faults.into_values().collect())
}

/// Compiles each program, and returns its PTX and the counterexample if its machine code is wrong.
fn wrong_code(
    judge: &Judge,
    context: &Context,
    compiler: Compiler,
    programs: &[Program],
) -> Result<Vec<Option<(Code, Counterexample)>>> {
    // The programs of a reduction have one name, so each needs a module of its own.
    let compiled: Vec<_> =
        programs.iter().map(|it| judge.compile(context, &[it], compiler)).flatten_ok().try_collect()?;
    let cases = programs.iter().zip(&compiled).filter_map(|(program, code)| Some((program, code.as_ref().ok()?)));
    let mut outcomes = judge.machine_code_outcomes(context, &cases.collect_vec())?.into_iter();
    let wrong = compiled.into_iter().map(|code| match (code.ok()?, outcomes.next()?) {
        (code, Outcome::Wrong { counterexample, .. }) => Some((code, *counterexample)),
        _ => None,
    });
    Ok(wrong.collect())
}

/// Reduces the PTX of failures that have the same operations in their IR. It is reduced again for each ptxas or target
/// that gets the result right.
fn faults_of<'a>(judge: &Judge, mut failures: Vec<Failure<'a>>) -> Result<Vec<PtxasFault<'a>>> {
    let mut faults = Vec::new();
    while !failures.is_empty() {
        let Failure { cell, compiler, reduced } = failures.remove(0);
        let (context, programs) = (cell.context, [reduced, cell.program.clone()]);
        let wrong = programs.iter().zip(wrong_code(judge, context, compiler, &programs)?);
        let Some((program, (code, counterexample))) = wrong.filter_map(|(it, wrong)| Some((it, wrong?))).next() else {
            continue;
        };
        let assembler = Assembler { judge, context, version: code.version };
        let kernel = assembler.witness(program, &code)?.map(|kernel| assembler.shrink(kernel)).transpose()?;
        let fault = kernel.as_ref().map(|kernel| assembler.reduced_fault(program, kernel)).transpose()?.flatten();
        let mut fault = match fault {
            Some(fault) => fault,
            None => {
                let body = code.body.replace(&program.symbol(), NAME);
                assembler.fault(program, format!("{} in the IR", program.operations()), &body, counterexample, None)?
            }
        };
        fault.cells.push(cell);

        let place = |context: &Context| (context.toolchain.ptxas.id(), context.target.sm);
        let mut shows_in = HashMap::from([(place(context), true)]);
        for failure in std::mem::take(&mut failures) {
            let context = failure.cell.context;
            if let Some(kernel) = &kernel
                && !shows_in.contains_key(&place(context))
            {
                let other = Assembler { judge, context, version: context.target.ptx };
                shows_in.insert(place(context), other.differences(&[kernel], &[])?[0].is_some());
            }
            match shows_in.get(&place(context)) {
                Some(false) => failures.push(failure),
                _ => fault.cells.push(failure.cell),
            }
        }
        faults.push(fault);
    }
    Ok(faults)
}

/// Bytes as little-endian words, such as `u32 0x11228344 0x20`.
fn words(bytes: &[u8]) -> String {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, byte| high << 8 | u32::from(*byte));
    format!("u32 {}", bytes.chunks(4).map(|bytes| format!("{:#x}", word(bytes))).format(" "))
}

fn counterexample(arguments: &Arguments, Difference { offset, expected, actual }: Difference) -> Counterexample {
    let threads = arguments.geometry.threads.iter().product::<u32>() as usize;
    let mut input = vec![format!("one block of {}", text::count(threads, "thread"))];
    input.extend((!arguments.input.is_empty()).then(|| format!("[{NAME}_param_0] = {}", words(&arguments.input))));
    input.push(match arguments.output.iter().all(|byte| *byte == 0) {
        true => format!("[{NAME}_param_1] = {} bytes of zeros", arguments.output.len()),
        false => format!("[{NAME}_param_1] = {}", words(&arguments.output)),
    });
    input.extend(arguments.values.iter().zip(2..).map(|(value, at)| format!("{NAME}_param_{at} = {}", words(value))));
    Counterexample {
        input,
        subject: format!("[{NAME}_param_1+{offset}]"),
        expected: format!("u32 {expected:#x}"),
        actual: format!("u32 {actual:#x}"),
    }
}

impl Assembler<'_> {
    /// Describes a reduced kernel, unless it is right when it is assembled alone.
    fn reduced_fault<'a>(self, program: &Program, kernel: &Kernel) -> Result<Option<PtxasFault<'a>>> {
        let Some(difference) = self.differences(&[kernel], &[])?[0] else { return Ok(None) };
        let mut lowest = 0;
        while lowest + 1 < LEVELS.len() && self.differences(&[kernel], &[LEVELS[lowest]])?[0].is_none() {
            lowest += 1;
        }
        let (body, arguments) = kernel.write();
        self.fault(program, kernel.operations(), &body, counterexample(&arguments, difference), Some(LEVELS[lowest]))
            .map(Some)
    }

    fn fault<'a>(
        self,
        program: &Program,
        name: String,
        body: &str,
        counterexample: Counterexample,
        lowest_level: Option<&'static str>,
    ) -> Result<PtxasFault<'a>> {
        let (toolbox, tool, sm) = (self.judge.toolbox, &self.context.toolchain.ptxas, self.context.target.sm);
        let module = format!("{}\n{body}", self.header());
        let listing = match toolchain::assemble(toolbox, tool, &module, sm, &[], Keep::Cubin, None)? {
            Ok(assembled) => toolchain::disassemble(toolbox, tool, &assembled.cubin)?,
            Err(_) => String::new(),
        };
        let instructions =
            listing.lines().map(str::trim).filter(|line| line.starts_with("/*") && !line.contains(" NOP"));
        let instructions = instructions.map(|line| line.split_whitespace().join(" ")).join("\n");
        let level = lowest_level.map_or(String::new(), |level| format!(", from {level} on"));
        let heading = format!(
            "ptxas {} miscompiles this for {sm}{level}.\n{counterexample}\n\n\
             Reduced from the program `{}` of `ptxshim conform`. The values come from its models of PTX and SASS.",
            self.context.ptxas,
            program.name(),
        );
        let module = format!("{module}\n{}\n", text::indent(&instructions, "// "));
        Ok(PtxasFault { name, cells: Vec::new(), heading, module, sm, counterexample, lowest_level })
    }
}
