//! The outcome of `ptxshim sweep`.

use crate::base::text;
use crate::commands::sweep::{Execution, Outcome, Swept, SweptCall, SweptCell};
use itertools::Itertools;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct Summary<'a> {
    pub calls: usize,
    pub cells: usize,
    /// The number of cells that give the reference's instructions and pass ptxas.
    pub matched: usize,
    /// The number of matched cells that have no more SASS instructions than the native form.
    pub no_longer: usize,
    pub refused: usize,
    pub different: usize,
    /// The number of cells whose results on the PTX machine differ from those of the newest LLVM's kernel.
    pub wrong: usize,
    /// The number of calls that the machine executes in full.
    pub executed: usize,
    /// The number of calls of each instruction that is compared only by its name and operands.
    pub recorded: BTreeMap<&'a str, usize>,
    /// The calls that could not be run at all, by the reason.
    pub not_executed: BTreeMap<&'a str, Vec<&'a str>>,
    /// The intrinsics of which no call compiles for the targets.
    pub uncompiled: &'a BTreeSet<String>,
    /// The calls with constant arguments that were compared, over all cells.
    pub constant_calls: usize,
    /// Every cell that is not as good as the native form.
    pub exceptions: Vec<&'a SweptCell>,
}

impl<'a> Summary<'a> {
    pub fn of(Swept { calls, uncompiled }: &'a Swept) -> Self {
        let cells = Vec::from_iter(calls.iter().flat_map(|call| &call.cells));
        let (mut executed, mut recorded, mut not_executed) = (0, BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for SweptCall { call, execution, .. } in calls {
            match execution {
                Execution::Whole => executed += 1,
                Execution::Recorded(mnemonic) => *recorded.entry(&**mnemonic).or_default() += 1,
                Execution::Impossible(reason) => not_executed.entry(&**reason).or_default().push(&*call.name),
            }
        }
        let count = |test: fn(&Outcome) -> bool| cells.iter().filter(|cell| test(&cell.outcome)).count();
        Self {
            calls: calls.len(),
            cells: cells.len(),
            matched: count(|outcome| matches!(outcome, Outcome::Native | Outcome::Longer(_))),
            no_longer: count(|outcome| *outcome == Outcome::Native),
            refused: count(|outcome| matches!(outcome, Outcome::Refused(_))),
            different: count(|outcome| matches!(outcome, Outcome::Different(_))),
            wrong: count(|outcome| matches!(outcome, Outcome::Wrong(_))),
            executed,
            recorded,
            not_executed,
            uncompiled,
            constant_calls: cells.iter().map(|cell| cell.constant_calls).sum(),
            exceptions: cells.into_iter().filter(|cell| cell.outcome != Outcome::Native).collect(),
        }
    }

    pub fn terminal(&self, toolchains: &[String]) -> String {
        let mut groups: BTreeMap<(&Outcome, &str), Vec<String>> = BTreeMap::new();
        self.exceptions
            .iter()
            .for_each(|cell| groups.entry((&cell.outcome, &cell.intrinsic)).or_default().push(cell.toolchain.clone()));
        let line = |((outcome, intrinsic), names): ((&Outcome, &str), Vec<String>)| {
            let finding = match outcome {
                Outcome::Native => String::new(),
                Outcome::Longer(extra) => format!("{} more", text::count(*extra, "SASS instruction")),
                Outcome::Refused(reason) => format!("refused: {reason}"),
                Outcome::Different(missing) => format!("DIFFERENT: lacks {missing}"),
                Outcome::Wrong(counterexample) => format!("WRONG: {counterexample}"),
            };
            format!("{intrinsic} on {}: {finding}\n", text::ranges(toolchains, &names))
        };
        let share = |part: usize| format!("{part} ({:.1}%)", (1000 * part / self.cells.max(1)) as f64 / 10.0);
        groups.into_iter().map(line).collect::<String>()
            + &self.coverage()
            + &format!(
                "{} in {}: {} give the reference's instructions, {} in no more SASS; {} refused, {} different, {} wrong\n",
                text::count(self.calls, "call"),
                text::count(self.cells, "cell"),
                share(self.matched),
                share(self.no_longer),
                self.refused,
                self.different,
                self.wrong
            )
    }

    fn coverage(&self) -> String {
        let mut lines = Vec::new();
        if !self.uncompiled.is_empty() {
            let families = self.uncompiled.iter().filter_map(|name| name.split('.').nth(2)).dedup_with_count();
            lines.push(format!(
                "not swept, since no call of them compiles for the targets: {}: {}",
                text::count(self.uncompiled.len(), "intrinsic"),
                families.map(|(count, family)| format!("{family} ({count})")).join(", ")
            ));
        }
        for (reason, names) in &self.not_executed {
            lines.push(format!("not executed, since {reason}: {}", names.join(", ")));
        }
        if !self.recorded.is_empty() {
            let counts = self.recorded.iter().map(|(mnemonic, count)| format!("{mnemonic} ({count})"));
            lines.push(format!("compared only by name and operands: {}", itertools::join(counts, ", ")));
        }
        lines.push(format!(
            "on the PTX machine: {} executed, {} compared only by name and operands, {} not executed; {} with constants",
            text::count(self.executed, "call"),
            self.recorded.values().sum::<usize>(),
            self.not_executed.values().map(Vec::len).sum::<usize>(),
            text::count(self.constant_calls, "call")
        ));
        lines.join("\n") + "\n"
    }
}
