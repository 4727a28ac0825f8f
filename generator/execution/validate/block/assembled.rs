//! Judges the machine code on one input of a launch, by its memory, its deadlocks and its faults.
//!
//! ptxas adds, drops and merges warp operations, and relies on lanes that stay converged. So who meets whom is not
//! compared, and a difference counts only if it is the same under every schedule and comes with no race.

use super::judge::Verdict;
use super::run::{CompiledRun, IrRun, Launch};
use crate::base::finding::Counterexample;
use crate::execution::machine::{Driver, Outcome, ReportKind, Settings, Stop, shared_offset};
use crate::execution::validate::Miscompilation;
use crate::execution::validate::assembled::{AssembledKernel, Side, without_instruction};
use crate::execution::validate::comparison::{Difference, byte_at};
use crate::execution::validate::input::{Input, hash_of};
use crate::execution::validate::run::Actual;
use itertools::{Itertools, iproduct};

/// The machine code may take this many times the steps that the PTX may.
const STEPS_PER_PTX_STEP: u64 = 4;

#[derive(PartialEq)]
enum Finding {
    Fault,
    /// The final memory differs at these addresses. With none, the machine code is right.
    Memory(Vec<u64>),
}

impl Launch<'_> {
    fn run_side(self, code: &AssembledKernel, side: Side, input: &Input, ir: &IrRun, seed: u64) -> CompiledRun {
        let (entry, expected, steps) = (self.entry, &ir.expected, self.most_steps(ir) * STEPS_PER_PTX_STEP);
        let memory_of = |objects| entry.ptx_input(&self.objects(objects), input, expected, steps).0;
        let (mut program, mut memory) = (entry.pair.compiled, memory_of(&entry.pair.variables.compiled_objects));
        let mut blocks = Vec::new();
        if let Some((relocated, objects)) = code.load(entry.pair, side) {
            let home = std::mem::replace(&mut memory, memory_of(objects));
            blocks.extend((0..self.blocks()).map(|block| (shared_offset(block), shared_offset(block))));
            code.pack(&home, expected, &blocks, &mut memory);
            program = relocated;
        }
        // Only the runs that confirm a difference look for races.
        let settings = Settings { seed, steps, lockstep: false, sanitizes: seed != 0, ..Settings::default() };
        let observed =
            program.launch_blocks(entry.name, &self.geometry, &ir.arguments, &mut memory, &settings, Driver::Machine);
        code.unpack(&blocks, &mut memory);
        CompiledRun { observed, memory }
    }

    /// Runs the PTX and the machine code under one schedule. Returns `None` if that shows nothing.
    fn compare_sides(
        self,
        code: &AssembledKernel,
        input: &Input,
        ir: &IrRun,
        seed: u64,
    ) -> Option<(Finding, [CompiledRun; 2])> {
        let ptx = self.run_side(code, Side::Ptx, input, ir, seed);
        ptx.observed.outcome.end.as_ref().ok()?;
        let run = self.run_side(code, Side::MachineCode, input, ir, seed);
        let has = |kind| run.observed.outcome.reports.iter().any(|report| report.kind == kind);
        let finding = match &run.observed.outcome.end {
            _ if has(ReportKind::DataRace) && !ir.sharing.has_repeated_store => return None,
            Ok(_) if ir.sharing.is_contended => Finding::Memory(Vec::new()),
            Ok(_) => Finding::Memory(AssembledKernel::wrong_addresses(
                self.entry,
                input,
                [&ir.expected.memory, &ptx.memory, &run.memory],
            )),
            // ptxas leaves garbage in the bits that it does not need, and the machine may overrate where that spreads.
            Err(_) if has(ReportKind::UninitialisedRead) => return None,
            Err(Stop::Fault(_) | Stop::Trap) => Finding::Fault,
            Err(stop) => {
                code.excuse(stop);
                return None;
            }
        };
        Some((finding, [ptx, run]))
    }

    pub fn judge_machine_code(self, code: &AssembledKernel, input: &Input, ir: &IrRun) -> Verdict {
        match self.compare_sides(code, input, ir, 0) {
            Some((Finding::Memory(addresses), _)) if addresses.is_empty() => Verdict::Agree,
            compared => compared
                .and_then(|(finding, runs)| self.blamed_on_ptxas(code, input, ir, finding, runs))
                .map_or(Verdict::Discarded, |found| Verdict::Differ(found.into())),
        }
    }

    /// Checks that neither the PTX, a schedule, an address nor a broken promise explains the finding.
    fn blamed_on_ptxas(
        self,
        code: &AssembledKernel,
        input: &Input,
        ir: &IrRun,
        finding: Finding,
        [ptx, run]: [CompiledRun; 2],
    ) -> Option<Miscompilation> {
        let (entry, limit) = (self.entry, 2 * ir.expected.cost);
        // Which lanes are converged is ptxas's choice.
        let is_open = ir.meetings.iter().any(|meeting| meeting.is_of_converged);
        if is_open || !(ir.sharing.is_contended || entry.wrong_addresses(&ir.expected.memory, &ptx.memory).is_empty()) {
            return None;
        }
        let relocated = self.run_side(code, Side::RelocatedPtx, input, ir, 0);
        if relocated.observed.outcome.end.is_err() || relocated.observed.outcome.steps != ptx.observed.outcome.steps {
            return None;
        }
        let mut addresses = if let Finding::Memory(addresses) = &finding { addresses.clone() } else { Vec::new() };
        addresses.retain(|at| AssembledKernel::is_independent_of_addresses(&ptx.memory, &relocated.memory, *at));
        for (layout, seed) in entry.pair.variables.other_layouts().iter().zip(1..) {
            let other = self.run_ir(input, layout, seed, limit, false);
            let is_left = finding == Finding::Fault || !addresses.is_empty();
            if !is_left || other.expected.end.is_err() || self.compare_sides(code, input, &other, seed)?.0 != finding {
                return None;
            }
            addresses.retain(|at| byte_at(&ir.expected.memory, *at) == byte_at(&other.expected.memory, *at));
        }
        let logged = self.run_ir(input, entry.pair.variables.first_layout(), 0, limit, true).expected;
        if logged.end.is_err() || entry.breaks_promise(logged.log.as_ref()?) {
            return None;
        }
        let Outcome { end, reports, steps, .. } = run.observed.outcome;
        let (mut found, instruction) = match end {
            Ok(_) => {
                let (address, actual) = (*addresses.first()?, Actual::returning(run.memory));
                let writer =
                    self.inputs_of_threads(input).find_map(|it| code.writer(entry, &it, &logged, address, steps));
                (entry.describe(input, &logged, &actual, &Difference::Memory(address)), writer)
            }
            Err(stop) => {
                let actual = if let Stop::Fault(fault) = &stop { without_instruction(fault) } else { "traps" };
                let counterexample = Counterexample {
                    input: entry.describe_input(input, &logged),
                    subject: "the launch".to_owned(),
                    expected: "every thread returns".to_owned(),
                    actual: actual.to_owned(),
                };
                let party = reports.last().and_then(|report| report.parties.first());
                let found = entry.miscompilation("deadlocks or faults among other threads", None, counterexample);
                (found, party.and_then(|party| code.instruction_in_line(party.ptx_line)))
            }
        };
        found.symptom.extend(instruction.map(|instruction| format!(", at `{instruction}`")));
        found.counterexample.input.insert(0, self.in_words());
        Some(found)
    }

    /// For each thread of the launch, the input with which it runs alone in its place.
    fn inputs_of_threads(self, input: &Input) -> impl Iterator<Item = Input> {
        let places =
            |shape: [u32; 3]| iproduct!(0..shape[0], 0..shape[1], 0..shape[2]).map(<[u32; 3]>::from).collect_vec();
        let (threads, blocks) = (self.geometry.threads, self.geometry.blocks);
        iproduct!(places(blocks), places(threads)).map(move |(block, thread)| {
            let registers = [("ntid", threads), ("nctaid", blocks), ("ctaid", block), ("tid", thread)];
            input.pinning(iproduct!(registers, 0..3).map(|((name, values), axis)| {
                (hash_of(&format!("{name}.{}", ["x", "y", "z"][axis])), values[axis].into())
            }))
        })
    }
}
