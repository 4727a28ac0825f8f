//! The part of `ptxshim conform`'s outcome that is about ptxas, by its version.

use super::page::row;
use super::{Counts, names, some_of};
use crate::base::error::Result;
use crate::base::finding::Counterexample;
use crate::base::text;
use crate::commands::conform::{Cell, Judge, Outcome, PtxasFault};
use crate::commands::report::style::{self, BAD, BOLD};
use crate::driving::measure::Grid;
use crate::driving::toolchain::why_no_machine_code;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use std::path::PathBuf;

/// The cells of one ptxas whose PTX is right, counted by their machine code.
#[derive(Serialize)]
struct Column {
    ptxas: String,
    plain: Counts,
    /// The cells that are wrong with the repairs alone, and so with another ptxas than `lower` validated with.
    unrepaired: usize,
    lowered: Counts,
}

#[derive(Serialize)]
struct FaultSummary<'a> {
    name: &'a str,
    file: PathBuf,
    contexts: String,
    lowest_level: Option<&'static str>,
    counterexample: &'a Counterexample,
    programs: Vec<&'a str>,
    versions: Vec<Column>,
}

#[derive(Serialize)]
pub struct PtxasSummary<'a> {
    plain: Counts,
    pub lowered: Counts,
    versions: Vec<Column>,
    faults: Vec<FaultSummary<'a>>,
    /// For each reason why machine code could not be compared, the programs that it held for.
    inconclusive: IndexMap<&'a str, Vec<&'a str>>,
    /// The contexts whose machine code was not judged, each with the reason.
    skipped: Vec<String>,
}

impl Column {
    fn new(ptxas: String, cells: &[&Cell]) -> Self {
        let outcomes = cells.iter().map(|cell| &cell.machine_code);
        Self {
            ptxas,
            plain: Counts::of(outcomes.clone().flat_map(|it| &it.plain)),
            unrepaired: outcomes.clone().filter(|it| it.lacks_repair).count(),
            lowered: Counts::of(outcomes.flat_map(|it| &it.lowered)),
        }
    }

    /// One column for each ptxas that has any of the cells, oldest first.
    fn all(cells: &[&Cell]) -> Vec<Self> {
        let by_version = cells.iter().copied().into_group_map_by(|cell| &cell.context.ptxas);
        let by_version = by_version.into_iter().sorted_by_key(|(version, _)| *version);
        by_version.map(|(version, cells)| Self::new(version.to_string(), &cells)).collect()
    }

    /// How many cells are wrong with plain LLVM, and in brackets how many are with ptxshim.
    fn entry(&self) -> String {
        match (self.plain.wrong, self.unrepaired, self.lowered.wrong) {
            (plain, 0, 0) => plain.to_string(),
            (plain, unrepaired, 0) => format!("{plain} ({unrepaired} unrepaired)"),
            (plain, _, wrong) => format!("{plain} (**{wrong} wrong**)"),
        }
    }
}

impl FaultSummary<'_> {
    fn terminal(&self) -> String {
        let level = self.lowest_level.map_or(String::new(), |level| format!(", from {level} on"));
        let mut lines = vec![format!("{}{level}", self.contexts), some_of(&self.programs)];
        for Column { ptxas, plain, unrepaired, lowered } in &self.versions {
            let lowered = match lowered.wrong {
                0 => "0 with `lower`".to_owned(),
                wrong => format!("{BAD}{wrong} with `lower`{BAD:#}"),
            };
            lines.push(format!(
                "ptxas {ptxas}: {} wrong plain, {unrepaired} with the repairs alone, {lowered}",
                plain.wrong
            ));
        }
        lines.push(self.file.display().to_string());
        format!("{BOLD}miscompiled by ptxas: {}{BOLD:#}\n{}\n\n", self.name, text::indent(&lines.join("\n"), "  "))
    }
}

impl<'a> PtxasSummary<'a> {
    /// `files` hold the faults' reports, in the same order.
    pub fn new(
        judge: &Judge,
        grid: &Grid,
        cells: &'a [Cell],
        faults: &'a [PtxasFault],
        files: &[PathBuf],
    ) -> Result<Self> {
        let mut skipped = IndexMap::<_, Vec<_>>::new();
        for context in &grid.contexts {
            if let Some(reason) = why_no_machine_code(judge.toolbox, &context.toolchain, context.target.sm)? {
                skipped.entry(reason).or_default().push((&*context.toolchain.name, context.target.sm));
            }
        }
        let skipped =
            skipped.into_iter().map(|(why, places)| format!("the machine code of {}: {why}", grid.describe(places)));
        let (mut judged, mut inconclusive) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
        for cell in cells {
            let outcomes = cell.machine_code.lowered.iter().chain(&cell.machine_code.plain).collect_vec();
            judged.extend((!outcomes.is_empty()).then_some(cell));
            for outcome in outcomes {
                if let Outcome::Inconclusive { reason } = outcome {
                    inconclusive.entry(reason.as_str()).or_default().push(cell);
                }
            }
        }
        let fault = |(fault, file): (&'a PtxasFault, &PathBuf)| {
            let has = |context| fault.cells.iter().any(|cell| std::ptr::eq(cell.context, context));
            let contexts = grid.contexts.iter().filter(|context| has(*context));
            FaultSummary {
                name: &fault.name,
                file: file.clone(),
                contexts: grid.describe(contexts.map(|context| (&*context.toolchain.name, context.target.sm))),
                lowest_level: fault.lowest_level,
                counterexample: &fault.counterexample,
                programs: names(&fault.cells),
                versions: Column::all(&fault.cells),
            }
        };
        let Column { plain, lowered, .. } = Column::new(String::new(), &judged);
        Ok(Self {
            plain,
            lowered,
            versions: Column::all(&judged),
            faults: faults.iter().zip(files).map(fault).collect(),
            inconclusive: inconclusive.into_iter().map(|(reason, cells)| (reason, names(&cells))).collect(),
            skipped: skipped.collect(),
        })
    }

    fn doubts(&self) -> impl Iterator<Item = String> {
        self.inconclusive
            .iter()
            .map(|(reason, programs)| format!("the machine code of {}, since {reason}", some_of(programs)))
    }

    pub(super) fn terminal_faults(&self) -> String {
        let doubts = self.doubts().map(|line| format!("inconclusive: {line}\n"));
        let skipped = self.skipped.iter().map(|line| format!("skipped: {line}\n"));
        self.faults.iter().map(FaultSummary::terminal).chain(doubts).chain(skipped).collect()
    }

    pub(super) fn terminal_totals(&self) -> String {
        if self.versions.is_empty() {
            return String::new();
        }
        let header =
            ["machine code", "plain", "wrong with the repairs alone", "with `lower`"].map(str::to_owned).to_vec();
        let rows = self.versions.iter().map(|it| {
            vec![format!("ptxas {}", it.ptxas), it.plain.in_words(), it.unrepaired.to_string(), it.lowered.in_words()]
        });
        format!("\n{}", style::table(&Vec::from_iter([header].into_iter().chain(rows))))
    }

    pub(super) fn markdown(&self) -> String {
        let doubts = self.doubts().map(|line| format!("- Inconclusive: {line}\n"));
        let doubts: String = doubts.chain(self.skipped.iter().map(|line| format!("- Skipped {line}\n"))).collect();
        if self.versions.is_empty() {
            return format!("\n## Cells by ptxas\n\n{doubts}");
        }
        let line = |first: &[&str], value: &dyn Fn(&Column) -> String| {
            row(first.iter().map(|cell| (*cell).to_owned()).chain(self.versions.iter().map(value)))
        };
        let header = |first: &[&str]| {
            line(first, &|it| it.ptxas.clone()) + &line(&vec!["---"; first.len()], &|_| "---".to_owned())
        };
        let totals = [
            header(&[""]),
            line(&["Plain: right"], &|it| it.plain.right.to_string()),
            line(&["Plain: wrong"], &|it| it.plain.wrong.to_string()),
            line(&["Plain: inconclusive"], &|it| it.plain.inconclusive.to_string()),
            line(&["With the repairs alone: wrong"], &|it| it.unrepaired.to_string()),
            line(&["With ptxshim: right"], &|it| it.lowered.right.to_string()),
            line(&["With ptxshim: wrong"], &|it| it.lowered.wrong.to_string()),
            line(&["With ptxshim: inconclusive"], &|it| it.lowered.inconclusive.to_string()),
        ];
        let kind = |fault: &FaultSummary| {
            let entry = |column: &Column| fault.versions.iter().find(|it| it.ptxas == column.ptxas).map(Column::entry);
            let first = [fault.name, &some_of(&fault.programs), fault.lowest_level.unwrap_or_default()];
            line(&first, &|column| entry(column).unwrap_or_default())
        };
        let kinds = match self.faults.is_empty() {
            true => "None was found.\n".to_owned(),
            false => header(&["Operations", "Programs", "From"]) + &self.faults.iter().map(kind).join(""),
        };
        format!(
            "\n## Cells by ptxas\n\n\
             Where a cell's PTX is right, the machine code that ptxas makes of it is compared with the IR too.\n\n{}\n\
             ## Wrong machine code\n\n\
             A kind is named after the operations that are left when its PTX has been reduced, so one bug may have several rows.\n\
             Each entry counts the cells that are wrong after plain LLVM. An unrepaired cell is right or refused with ptxshim only\n\
             because `lower` validates the machine code. The command writes a few lines of PTX for each row.\n\n{kinds}{}{doubts}",
            totals.concat(),
            if doubts.is_empty() { "" } else { "\n" },
        )
    }
}
