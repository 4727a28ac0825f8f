//! The outcome of `ptxshim conform`, as JSON and for the terminal.

mod page;
mod ptxas;

pub use ptxas::PtxasSummary;

use super::style::{self, BAD, BOLD};
use crate::base::text;
use crate::commands::conform::{Cell, Fault, Kind, Outcome, Program};
use crate::driving::measure::Grid;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// How many programs a line names.
const NAMES_SHOWN: usize = 3;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub right: usize,
    pub wrong: usize,
    pub refused: usize,
    pub inconclusive: usize,
}

/// The cells of one toolchain.
#[derive(Serialize)]
pub struct Column {
    toolchain: String,
    /// The back end's version.
    llvm: String,
    plain: Counts,
    lowered: Counts,
}

#[derive(Serialize)]
pub struct FaultSummary<'a> {
    /// The class of the fault, which is `wrong` or `refused`.
    class: &'static str,
    name: &'a str,
    file: PathBuf,
    contexts: String,
    /// The contexts in which `lower` is wrong too.
    lower_is_wrong_in: String,
    /// The outcome of the fault's example file.
    example: &'a Outcome,
    programs: Vec<&'a str>,
    toolchains: Vec<Column>,
}

/// The cells that could not be tested for one reason, whether compiled plainly or with `lower`.
#[derive(Serialize)]
pub struct Inconclusive<'a> {
    reason: &'a str,
    cells: usize,
    programs: Vec<&'a str>,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    command: String,
    programs: usize,
    cells: usize,
    /// The median number of inputs, over the cells in which `lower` is right.
    inputs_per_cell: usize,
    plain: Counts,
    pub lowered: Counts,
    toolchains: Vec<Column>,
    faults: Vec<FaultSummary<'a>>,
    inconclusive: Vec<Inconclusive<'a>>,
    /// The programs for which `lower` needed a conservative form, each with the contexts in which it did.
    conservative: IndexMap<&'a str, String>,
    /// The toolchains and targets that do not go together, and the programs that a target cannot run, each with the reason.
    skipped: Vec<String>,
    pub ptxas: PtxasSummary<'a>,
}

impl Counts {
    fn of<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Self {
        let mut counts = Self::default();
        for outcome in outcomes {
            *match outcome {
                Outcome::Right { .. } => &mut counts.right,
                Outcome::Wrong { .. } => &mut counts.wrong,
                Outcome::Refused { .. } => &mut counts.refused,
                Outcome::Inconclusive { .. } => &mut counts.inconclusive,
            } += 1;
        }
        counts
    }

    fn named(self) -> [(&'static str, usize); 4] {
        [("right", self.right), ("wrong", self.wrong), ("refused", self.refused), ("inconclusive", self.inconclusive)]
    }

    /// The counts as text, such as `3 right, 1 refused`.
    fn in_words(self) -> String {
        self.named().iter().filter(|(_, count)| *count > 0).map(|(word, count)| format!("{count} {word}")).join(", ")
    }
}

/// One column for each toolchain that has any of the cells.
fn columns(grid: &Grid, cells: &[&Cell]) -> Vec<Column> {
    let by_toolchain = cells.iter().into_group_map_by(|cell| &cell.context.toolchain.name);
    let column = |cells: &Vec<&&Cell>| Column {
        toolchain: cells[0].context.toolchain.name.clone(),
        llvm: cells[0].context.backend.to_string(),
        plain: Counts::of(cells.iter().map(|cell| &cell.plain)),
        lowered: Counts::of(cells.iter().map(|cell| &cell.lowered)),
    };
    grid.toolchains.iter().filter_map(|toolchain| by_toolchain.get(&toolchain.name)).map(column).collect()
}

fn names<'a>(cells: &[&Cell<'a>]) -> Vec<&'a str> {
    cells.iter().map(|cell| cell.program.name()).unique().collect()
}

fn conservative<'a>(grid: &Grid, cells: &[Cell<'a>]) -> IndexMap<&'a str, String> {
    let mut places = IndexMap::<_, Vec<_>>::new();
    for Cell { program, context, .. } in cells.iter().filter(|cell| cell.is_conservative) {
        places.entry(program.name()).or_default().push((&*context.toolchain.name, context.target.sm));
    }
    places.into_iter().map(|(name, places)| (name, grid.describe(places))).collect()
}

fn skipped(grid: &Grid, programs: &[Program]) -> Vec<String> {
    let gaps = grid.gaps.iter().map(|(toolchain, sm, reason)| format!("{toolchain} on {sm}: {reason}"));
    let unsuited = grid.contexts.iter().map(|context| context.target.sm).unique().filter_map(|sm| {
        let count = programs.iter().filter(|program| !program.suits(sm)).count();
        (count > 0).then(|| format!("{} on {sm}: it has no `match` or no `redux`", text::count(count, "program")))
    });
    gaps.chain(unsuited).collect()
}

/// Lists the first few names, and says how many more there are.
fn some_of(names: &[&str]) -> String {
    let shown = names.iter().take(NAMES_SHOWN).map(|name| format!("`{name}`")).join(", ");
    if names.len() > NAMES_SHOWN { format!("{shown} and {} more", names.len() - NAMES_SHOWN) } else { shown }
}

impl<'a> FaultSummary<'a> {
    fn new(grid: &Grid, fault: &'a Fault<'a>, file: &Path) -> Self {
        let contexts = |is_wanted: fn(&Cell) -> bool| {
            let cells = fault.cells.iter().filter(|cell| is_wanted(cell));
            let places = cells.map(|cell| (&*cell.context.toolchain.name, cell.context.target.sm)).unique();
            let position = |name: &str| grid.toolchains.iter().position(|toolchain| toolchain.name == name);
            grid.describe(places.sorted_by_key(|(name, sm)| (position(name), *sm)))
        };
        Self {
            class: if matches!(fault.kind, Kind::Wrong(_)) { "wrong" } else { "refused" },
            name: fault.name(),
            file: file.to_owned(),
            contexts: contexts(|_| true),
            lower_is_wrong_in: contexts(|cell| cell.lowered.is_wrong()),
            example: &fault.example.outcome,
            programs: names(&fault.cells),
            toolchains: columns(grid, &fault.cells),
        }
    }

    fn total(&self, side: fn(&Column) -> Counts) -> Counts {
        self.toolchains.iter().map(side).fold(Counts::default(), |sum, more| Counts {
            right: sum.right + more.right,
            wrong: sum.wrong + more.wrong,
            refused: sum.refused + more.refused,
            inconclusive: sum.inconclusive + more.inconclusive,
        })
    }

    fn terminal(&self) -> String {
        let (plain, lowered) = (self.total(|it| it.plain).in_words(), self.total(|it| it.lowered).in_words());
        let mut lines =
            vec![self.contexts.clone(), some_of(&self.programs), format!("plain: {plain}; with `lower`: {lowered}")];
        if !self.lower_is_wrong_in.is_empty() {
            lines.push(format!("{BAD}`lower` is wrong{BAD:#} for {}", self.lower_is_wrong_in));
        }
        lines.push(self.file.display().to_string());
        format!("{BOLD}{}: {}{BOLD:#}\n{}\n\n", self.class, self.name, text::indent(&lines.join("\n"), "  "))
    }
}

impl<'a> Summary<'a> {
    /// `files` hold the faults' examples, in the same order.
    pub fn new(
        command: String,
        grid: &Grid,
        programs: &[Program],
        cells: &'a [Cell],
        faults: &'a [Fault],
        files: &[PathBuf],
        ptxas: PtxasSummary<'a>,
    ) -> Self {
        let mut inconclusive = IndexMap::<&str, Vec<&Cell>>::new();
        let mut inputs = Vec::new();
        for cell in cells {
            if let (_, Outcome::Inconclusive { reason }) | (Outcome::Inconclusive { reason }, _) =
                (&cell.plain, &cell.lowered)
            {
                inconclusive.entry(reason).or_default().push(cell);
            }
            if let Outcome::Right { inputs: count } = cell.lowered {
                inputs.push(count);
            }
        }
        inputs.sort_unstable();
        let inconclusive = inconclusive.into_iter().map(|(reason, cells)| Inconclusive {
            reason,
            cells: cells.len(),
            programs: names(&cells),
        });
        Self {
            command,
            programs: programs.len(),
            cells: cells.len(),
            inputs_per_cell: inputs.get(inputs.len() / 2).copied().unwrap_or(0),
            plain: Counts::of(cells.iter().map(|cell| &cell.plain)),
            lowered: Counts::of(cells.iter().map(|cell| &cell.lowered)),
            toolchains: columns(grid, &Vec::from_iter(cells)),
            faults: faults.iter().zip(files).map(|(fault, file)| FaultSummary::new(grid, fault, file)).collect(),
            inconclusive: inconclusive.collect(),
            conservative: conservative(grid, cells),
            skipped: skipped(grid, programs),
            ptxas,
        }
    }

    /// The size of the run, such as `40 programs in 80 cells, on a median of 250 inputs each`.
    fn extent(&self) -> String {
        let [programs, cells] =
            [(self.programs, "program"), (self.cells, "cell")].map(|(count, noun)| text::count(count, noun));
        format!("{programs} in {cells}, on a median of {} each", text::count(self.inputs_per_cell, "input"))
    }

    fn doubts(&self) -> impl Iterator<Item = String> {
        let line = |it: &Inconclusive| {
            format!("{}, since {}: {}", text::count(it.cells, "cell"), it.reason, some_of(&it.programs))
        };
        self.inconclusive.iter().map(line)
    }

    pub fn terminal(&self) -> String {
        let faults = self.faults.iter().map(FaultSummary::terminal);
        let doubts = self.doubts().map(|line| format!("inconclusive: {line}\n"));
        let names = self.conservative.keys().copied().collect_vec();
        let conservative = (!names.is_empty()).then(|| format!("needed a conservative form: {}\n", some_of(&names)));
        let skipped = self.skipped.iter().map(|line| format!("skipped: {line}\n"));
        let rows =
            self.toolchains.iter().map(|it| vec![it.toolchain.clone(), it.plain.in_words(), it.lowered.in_words()]);
        let header = ["", "plain", "with `lower`"].map(str::to_owned).to_vec();
        let table = style::table(&Vec::from_iter([header].into_iter().chain(rows)));
        let last = format!("Tested {}. With `lower`: {}.\n", self.extent(), self.lowered.in_words());
        let (ptxas_faults, ptxas_totals) = (self.ptxas.terminal_faults(), self.ptxas.terminal_totals());
        let notes = conservative.into_iter().chain(doubts).chain(skipped);
        faults.chain([ptxas_faults]).chain(notes).chain([table, last, ptxas_totals]).collect()
    }
}
