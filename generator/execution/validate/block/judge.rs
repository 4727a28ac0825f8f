//! Judges one input of a launch. A difference stands only if no other schedule or layout of the IR explains it.

use super::meetings::{self, Comparison};
use super::run::{CompiledRun, IrRun, Launch};
use crate::base::finding::Counterexample;
use crate::execution::machine::{Driver, Meeting, Observed, Party, RacingLoad, Report, ReportKind};
use crate::execution::validate::Miscompilation;
use crate::execution::validate::comparison::{Difference, byte_at};
use crate::execution::validate::input::Input;
use crate::execution::validate::run::Actual;
use itertools::Itertools;
use std::mem::discriminant;

pub enum Verdict {
    Agree,
    Discarded,
    Differ(Box<Miscompilation>),
}

enum Fault {
    /// The compiled code has a divergent barrier, a deadlock, a fault, or a race between stores.
    Reported(Report),
    /// A thread waits in a loop that no longer looks at memory. Whether it gets there depends on the schedule.
    BlindLoop(Report),
    /// These two race, and the first is a load.
    RacingLoad([Party; 2]),
    Split(Meeting),
    Merged(Meeting),
    /// The final memory differs at these addresses.
    Memory(Vec<u64>, Box<Actual>),
}

enum Outcome {
    Alike,
    Undecided,
    Wrong(Fault),
}

const RACES: &str = "has a data race that the IR lacks";

/// The most racing loads of one input that are given another value.
const MOST_ALTERED: usize = 4;

fn opcode(party: &Party) -> &str {
    party.instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default()
}

/// Whether the instruction changes each byte that it writes. A narrow atomic is expanded to an atomic on a whole word,
/// which rewrites the neighbouring bytes unchanged, and that is no race.
fn is_plain_write(party: &Party) -> bool {
    let mut parts = opcode(party).split('.');
    match parts.next() {
        Some("atom" | "red") => !parts.any(|part| matches!(part, "cas" | "and" | "or" | "xor")),
        mnemonic => mnemonic == Some("st"),
    }
}

fn suspects(observed: &Observed) -> impl Iterator<Item = &RacingLoad> {
    observed.racing_loads.iter().filter(|load| is_plain_write(&load.writer))
}

/// Names the threads and the instructions of a report. It leaves out the lines of the PTX, so that all contexts with one
/// fault give one finding.
fn in_brief(kind: ReportKind, parties: &[Party]) -> String {
    let mut parties = parties.iter().map(|party @ Party { block, thread, source, .. }| {
        let line = source.as_ref().map_or(String::new(), |line| format!(" ({line})"));
        let block = if *block == [0; 3] { String::new() } else { format!(" of block ({})", block.iter().format(", ")) };
        format!("thread ({}){block} at `{}`{line}", thread.iter().format(", "), opcode(party))
    });
    format!("{kind}: {}", parties.join(", and "))
}

impl Launch<'_> {
    /// Runs the compiled code on an input on which the IR has finished.
    pub fn judge(self, input: &Input, ir: &IrRun) -> Verdict {
        if let Some(code) = &self.entry.machine_code {
            return self.judge_machine_code(code, input, ir);
        }
        let run = self.run_compiled(input, ir, 0, Driver::Machine);
        let may_race = !ir.sharing.has_repeated_store && suspects(&run.observed).next().is_some();
        let outcome = match self.compare(ir, run) {
            outcome @ (Outcome::Alike | Outcome::Wrong(Fault::Memory(..))) if may_race => {
                self.decisive_race(input, ir).map_or(outcome, Outcome::Wrong)
            }
            outcome => outcome,
        };
        match outcome {
            Outcome::Alike => Verdict::Agree,
            Outcome::Undecided => Verdict::Discarded,
            Outcome::Wrong(fault) => {
                self.confirmed(input, ir, fault).map_or(Verdict::Discarded, |found| Verdict::Differ(found.into()))
            }
        }
    }

    /// Finds a racing load on whose value the memory depends. LLVM may add a load whose value goes unused, so the race
    /// alone is no fault.
    fn decisive_race(self, input: &Input, ir: &IrRun) -> Option<Fault> {
        let plain = self.run_compiled(input, ir, 0, Driver::Stepper(None));
        plain.observed.outcome.end.as_ref().ok()?;
        let is_decisive = |load: &&RacingLoad| {
            let CompiledRun { observed, memory } = self.run_compiled(input, ir, 0, Driver::Stepper(Some(load)));
            // If the altered value changes a thread's path, the schedule shifts, and that alone may change which thread
            // wins an atomic.
            let has_same_winners = !ir.sharing.is_contended || observed.outcome.steps == plain.observed.outcome.steps;
            let is_fixed = |address: u64| byte_at(&ir.expected.memory, address).undefined == 0;
            observed.outcome.end.is_ok()
                && has_same_winners
                && self.entry.wrong_addresses(&plain.memory, &memory).into_iter().any(is_fixed)
        };
        let load = suspects(&plain.observed).take(MOST_ALTERED).find(is_decisive)?;
        Some(Fault::RacingLoad([load.reader.clone(), load.writer.clone()]))
    }

    fn compare(self, ir: &IrRun, run: CompiledRun) -> Outcome {
        let CompiledRun { observed: Observed { outcome, meetings, loops_blindly, .. }, memory } = run;
        let report = |is_wanted: &dyn Fn(&Report) -> bool| {
            outcome.reports.iter().find(|it| is_wanted(it)).map(|it| Outcome::Wrong(Fault::Reported(it.clone())))
        };
        let has_finished = outcome.end.is_ok();
        let comparison = meetings::compare(&ir.meetings, &meetings);
        // A run that was cut short has too few meetings to compare. It is still judged if the IR's operations without a
        // mask all had the whole warp.
        let is_path_open = matches!(comparison, Comparison::Undecided)
            && (has_finished || ir.meetings.iter().any(|it| it.is_of_converged && it.mask() != u32::MAX));
        if is_path_open {
            return Outcome::Undecided;
        } else if loops_blindly && let Some(report) = outcome.reports.last() {
            return Outcome::Wrong(Fault::BlindLoop(report.clone()));
        } else if let Some(wrong) =
            report(&|it| !matches!(it.kind, ReportKind::DataRace | ReportKind::UninitialisedRead))
        {
            return wrong;
        }
        match comparison {
            _ if !has_finished => return Outcome::Undecided,
            Comparison::Split(meeting) => return Outcome::Wrong(Fault::Split(meeting.clone())),
            Comparison::Merged(meeting) => return Outcome::Wrong(Fault::Merged(meeting.clone())),
            Comparison::Alike | Comparison::Undecided => {}
        }
        let is_between_writes = |it: &Report| it.kind == ReportKind::DataRace && it.parties.iter().all(is_plain_write);
        if ir.sharing.has_repeated_store {
            return Outcome::Alike;
        } else if let Some(wrong) = report(&is_between_writes) {
            return wrong;
        } else if ir.sharing.is_contended {
            return Outcome::Alike;
        }
        match self.entry.wrong_addresses(&ir.expected.memory, &memory) {
            addresses if addresses.is_empty() => Outcome::Alike,
            addresses => Outcome::Wrong(Fault::Memory(addresses, Actual::returning(memory).into())),
        }
    }

    /// Checks that no schedule, address of a private object or broken aliasing promise explains the fault.
    fn confirmed(self, input: &Input, first: &IrRun, mut fault: Fault) -> Option<Miscompilation> {
        let (variables, limit) = (self.entry.pair.variables, 2 * first.expected.cost);
        for (layout, seed) in variables.other_layouts().iter().zip(1..) {
            let other = self.run_ir(input, layout, seed, limit, false);
            other.expected.end.as_ref().ok()?;
            if let Fault::BlindLoop(_) = fault {
                continue;
            }
            let run = self.run_compiled(input, &other, seed, Driver::Machine);
            if let Fault::RacingLoad(_) = fault {
                suspects(&run.observed).next()?;
                continue;
            }
            let Outcome::Wrong(again) = self.compare(&other, run) else { return None };
            if let (Fault::Memory(addresses, _), Fault::Memory(also, _)) = (&mut fault, &again) {
                // Two addresses can agree in some of their bytes, so the neighbours must be unchanged too.
                let stays = |near| byte_at(&first.expected.memory, near) == byte_at(&other.expected.memory, near);
                addresses.retain(|at| also.binary_search(at).is_ok() && (at.saturating_sub(7)..at + 8).all(stays));
            } else if discriminant(&fault) != discriminant(&again) {
                return None;
            }
        }
        let logged = self.run_ir(input, variables.first_layout(), 0, limit, true).expected;
        let log = logged.log.as_ref()?;
        // A race is not reported if inline PTX may have accessed memory. It may have stored one value from several
        // threads, which looks like a race only once LLVM has duplicated the store.
        let is_race = matches!(&fault, Fault::Reported(report) if report.kind == ReportKind::DataRace);
        if logged.end.is_err() || self.entry.breaks_promise(log) || (is_race && log.is_incomplete) {
            return None;
        }
        let in_words = |symptom: &str, subject: String, expected: &str, actual: String| {
            let input = self.entry.describe_input(input, &logged);
            let counterexample = Counterexample { input, subject, expected: expected.to_owned(), actual };
            self.entry.miscompilation(symptom, None, counterexample)
        };
        let of_launch = |symptom, actual| {
            let subject = if self.blocks() == 1 { "the block" } else { "the blocks" };
            in_words(symptom, subject.to_owned(), "every thread returns, with no race", actual)
        };
        let subject = |it: &Meeting| format!("`{}` in the lanes {:#010x} of warp {}", it.name, it.mask(), it.warp);
        let mut found = match fault {
            Fault::Reported(report) | Fault::BlindLoop(report) => {
                let symptom = match report.kind {
                    ReportKind::DivergentBarrier => "has a barrier that the threads of a warp do not reach together",
                    ReportKind::Deadlock => "deadlocks where the IR does not",
                    ReportKind::DataRace => RACES,
                    _ => "faults among other threads",
                };
                of_launch(symptom, in_brief(report.kind, &report.parties))
            }
            Fault::RacingLoad(parties) => of_launch(RACES, in_brief(ReportKind::DataRace, &parties)),
            Fault::Split(meeting) => in_words(
                "copies an operation that threads must reach together",
                subject(&meeting),
                "one instruction",
                "several instructions".to_owned(),
            ),
            Fault::Merged(meeting) => in_words(
                "merges operations that different threads reach",
                subject(&meeting),
                "several instructions",
                "one instruction".to_owned(),
            ),
            Fault::Memory(addresses, actual) => {
                self.entry.describe(input, &logged, &actual, &Difference::Memory(*addresses.first()?))
            }
        };
        found.counterexample.input.insert(0, self.in_words());
        Some(found)
    }

    pub fn in_words(self) -> String {
        let blocks = match (self.blocks(), self.geometry.cluster) {
            (1, _) => "a block".to_owned(),
            (blocks, None) => format!("{blocks} blocks"),
            (blocks, Some(_)) => format!("a cluster of {blocks} blocks"),
        };
        let is_varied = self.varying_parameters().next().is_some();
        let arguments = if is_varied { " with different arguments, of which the first has these" } else { "" };
        format!("{blocks} of {} threads{arguments}", self.block_size())
    }
}
