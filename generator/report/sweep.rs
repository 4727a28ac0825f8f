//! The outcome of `ptxshim sweep`.

use crate::base::text;
use crate::sweep::{Outcome, SweptCell};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct Summary<'a> {
    pub calls: usize,
    pub cells: usize,
    /// Cells that give the reference's instructions and pass ptxas.
    pub matched: usize,
    /// Those of them that have no more SASS instructions than the native form.
    pub no_longer: usize,
    pub refused: usize,
    pub different: usize,
    /// Every cell that is not as good as the native form.
    pub exceptions: Vec<&'a SweptCell>,
}

impl<'a> Summary<'a> {
    pub fn of(cells: &'a [SweptCell]) -> Self {
        let count = |test: fn(&Outcome) -> bool| cells.iter().filter(|cell| test(&cell.outcome)).count();
        Self {
            calls: cells.iter().map(|cell| &cell.intrinsic).collect::<BTreeSet<_>>().len(),
            cells: cells.len(),
            matched: count(|outcome| matches!(outcome, Outcome::Native | Outcome::Longer(_))),
            no_longer: count(|outcome| *outcome == Outcome::Native),
            refused: count(|outcome| matches!(outcome, Outcome::Refused(_))),
            different: count(|outcome| matches!(outcome, Outcome::Different(_))),
            exceptions: cells.iter().filter(|cell| cell.outcome != Outcome::Native).collect(),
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
            };
            format!("{intrinsic} on {}: {finding}\n", text::ranges(toolchains, &names))
        };
        let share = |part: usize| format!("{part} ({:.1}%)", (1000 * part / self.cells.max(1)) as f64 / 10.0);
        groups.into_iter().map(line).collect::<String>()
            + &format!(
                "{} in {}: {} give the reference's instructions, {} in no more SASS; {} refused, {} different\n",
                text::count(self.calls, "call"),
                text::count(self.cells, "cell"),
                share(self.matched),
                share(self.no_longer),
                self.refused,
                self.different
            )
    }
}
