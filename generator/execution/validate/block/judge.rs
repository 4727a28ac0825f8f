//! Judges one input of a block. A difference stands only if every schedule and layout that is tried shows it.

use super::meetings::{self, Comparison};
use super::run::{Block, IrRun, PtxRun};
use crate::base::finding::Counterexample;
use crate::execution::machine::{Meeting, Party, Report, ReportKind};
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
    /// The PTX has a divergent barrier, a deadlock or a race.
    Reported(Report),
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

/// Whether both sides of a race are plain stores. LLVM may add a load whose value goes unused, and a narrow atomic may
/// rewrite its neighbours with the values that they have, so no other race is wrong in itself.
fn is_between_stores(race: &Report) -> bool {
    let is_store = |party: &Party| party.instruction.split_whitespace().take(2).any(|word| word.starts_with("st."));
    race.parties.iter().all(is_store)
}

/// Names the threads and the instructions of a report. It leaves out the lines of the PTX, so that all contexts with one
/// fault give one finding.
fn in_brief(report: &Report) -> String {
    let mut parties = report.parties.iter().map(|Party { thread, instruction, source, .. }| {
        let line = source.as_ref().map_or(String::new(), |line| format!(" ({line})"));
        let opcode = instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default();
        format!("thread ({}) at `{opcode}`{line}", thread.iter().format(", "))
    });
    format!("{}: {}", report.kind, parties.join(", and "))
}

impl Block<'_> {
    /// Runs the PTX on an input on which the IR has finished.
    pub fn judge(self, input: &Input, ir: &IrRun) -> Verdict {
        match self.compare(input, ir, 0) {
            Outcome::Alike => Verdict::Agree,
            Outcome::Undecided => Verdict::Discarded,
            Outcome::Wrong(fault) => {
                self.confirmed(input, ir, fault).map_or(Verdict::Discarded, |found| Verdict::Differ(found.into()))
            }
        }
    }

    fn compare(self, input: &Input, ir: &IrRun, seed: u64) -> Outcome {
        let PtxRun { outcome, meetings, memory } = self.run_ptx(input, ir, seed);
        let report = |is_wanted: &dyn Fn(&Report) -> bool| {
            outcome.reports.iter().find(|it| is_wanted(it)).map(|it| Outcome::Wrong(Fault::Reported(it.clone())))
        };
        let has_finished = outcome.end.is_ok();
        let comparison = meetings::compare(&ir.meetings, &meetings);
        // A run that was cut short has too few meetings to compare, so it is judged only if the IR had no choice in them.
        let is_path_open = matches!(comparison, Comparison::Undecided)
            && (has_finished || ir.meetings.iter().any(|it| it.is_of_converged && it.mask() != u32::MAX));
        if is_path_open {
            return Outcome::Undecided;
        } else if let Some(wrong) = report(&|it| matches!(it.kind, ReportKind::DivergentBarrier | ReportKind::Deadlock))
        {
            return wrong;
        }
        match comparison {
            _ if !has_finished => return Outcome::Undecided,
            Comparison::Split(meeting) => return Outcome::Wrong(Fault::Split(meeting.clone())),
            Comparison::Merged(meeting) => return Outcome::Wrong(Fault::Merged(meeting.clone())),
            Comparison::Alike | Comparison::Undecided => {}
        }
        if ir.sharing.is_contended || ir.sharing.has_repeated_store {
            return Outcome::Alike;
        } else if let Some(wrong) = report(&|it| it.kind == ReportKind::DataRace && is_between_stores(it)) {
            return wrong;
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
            let Outcome::Wrong(again) = self.compare(input, &other, seed) else { return None };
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
        // Inline PTX may have stored one value from several threads, which is a race only once LLVM has copied it.
        let is_race = matches!(&fault, Fault::Reported(report) if report.kind == ReportKind::DataRace);
        if logged.end.is_err() || log.has_forbidden_overlap || (is_race && log.is_incomplete) {
            return None;
        }
        let in_words = |symptom: &str, subject: String, expected: &str, actual: String| {
            let input = self.entry.describe_input(input, &logged);
            let counterexample = Counterexample { input, subject, expected: expected.to_owned(), actual };
            self.entry.miscompilation(symptom, None, counterexample)
        };
        let subject = |it: &Meeting| format!("`{}` in the lanes {:#010x} of warp {}", it.name, it.mask(), it.warp);
        let mut found = match fault {
            Fault::Reported(report) => {
                let symptom = match report.kind {
                    ReportKind::DivergentBarrier => "has a barrier that the threads of a warp do not reach together",
                    ReportKind::Deadlock => "deadlocks where the IR does not",
                    _ => "has a data race that the IR lacks",
                };
                in_words(symptom, "the block".to_owned(), "every thread returns, with no race", in_brief(&report))
            }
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
        found.counterexample.input.insert(0, format!("a block of {} threads", self.size()));
        Some(found)
    }
}
