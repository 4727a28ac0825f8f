//! The outcome of `ptxshim conform` as a page: each kind of fault by toolchain, plain and with ptxshim.

use super::{Column, FaultSummary, Summary, some_of};
use itertools::Itertools;

pub(super) fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().map(|cell| cell.replace('|', "\\|")).format(" | "))
}

/// How many cells fail, and in brackets how many still fail with ptxshim.
fn entry(column: &Column) -> String {
    let (failing, lowered) = (column.plain.wrong + column.plain.refused, column.lowered);
    let left =
        [(lowered.wrong, "**", "wrong"), (lowered.refused, "", "refused"), (lowered.inconclusive, "", "inconclusive")];
    let left = left
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, bold, word)| format!("{bold}{count} {word}{bold}"))
        .join(", ");
    if left.is_empty() { failing.to_string() } else { format!("{failing} ({left})") }
}

impl Summary<'_> {
    fn header(&self, first: &[&str]) -> String {
        let names =
            first.iter().map(|name| (*name).to_owned()).chain(self.toolchains.iter().map(|it| it.toolchain.clone()));
        row(names.clone()) + &row(names.map(|_| "---".to_owned()))
    }

    fn totals(&self) -> String {
        let line = |name: &str, value: &dyn Fn(&Column) -> String| {
            row([name.to_owned()].into_iter().chain(self.toolchains.iter().map(value)))
        };
        let mut table = self.header(&[""]) + &line("Back end", &|column| column.llvm.clone());
        for (side, counts) in [("Plain", (|it| it.plain) as fn(&Column) -> _), ("With ptxshim", |it| it.lowered)] {
            for (index, (word, _)) in self.plain.named().into_iter().enumerate() {
                table += &line(&format!("{side}: {word}"), &|column| counts(column).named()[index].1.to_string());
            }
        }
        table
    }

    fn kinds(&self, class: &str, heading: &str) -> String {
        let line = |fault: &FaultSummary| {
            let of = |column: &Column| fault.toolchains.iter().find(|it| it.toolchain == column.toolchain).map(entry);
            let entries = self.toolchains.iter().map(|column| of(column).unwrap_or_default());
            row([fault.name.to_owned(), some_of(&fault.programs)].into_iter().chain(entries))
        };
        let rows: String = self.faults.iter().filter(|fault| fault.class == class).map(line).collect();
        if rows.is_empty() { "None was found.\n".to_owned() } else { self.header(&[heading, "Programs"]) + &rows }
    }

    pub fn markdown(&self) -> String {
        let doubts = self.doubts().chain(self.skipped.iter().map(|line| format!("Skipped {line}")));
        let doubts = Some(doubts.map(|line| format!("- {line}\n")).collect::<String>()).filter(|text| !text.is_empty());
        format!(
            "# Conformance of the NVPTX back end\n\n\
             This page is the output of\n\n```sh\n{} --format markdown\n```\n\n\
             That tested {}. A cell is one generated program with one toolchain\n\
             and one target. Its PTX runs on the PTX machine and is compared with its IR. \"Plain\" is `opt -passes='default<O2>'` and\n\
             `llc`, and \"with ptxshim\" is `ptxshim lower`. This is testing, not proof: a fault that needs another program or a rarer\n\
             input is missing here.\n\n\
             ## Cells by toolchain\n\n\
             A cell is refused if there is no PTX that ptxas accepts, and inconclusive if no input could be compared.\n\n{}\n\
             ## Wrong code\n\n\
             A kind is named after the operations that are left when a program has been reduced, so one bug may have several rows.\n\
             Each entry counts the cells that fail with plain LLVM. They are right with ptxshim, but for those in brackets. The\n\
             command writes a reduced module for each row.\n\n{}\n\
             ## No code\n\n\
             The entries read as above.\n\n{}\n\
             ## Inconclusive\n\n{}{}",
            self.command,
            self.extent(),
            self.totals(),
            self.kinds("wrong", "Operations"),
            self.kinds("refused", "Reason"),
            doubts.as_deref().unwrap_or("No cell was.\n"),
            self.ptxas.markdown(),
        )
    }
}
