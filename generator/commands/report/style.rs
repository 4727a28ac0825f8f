//! Colours and columns. `anstream` strips the colours where they do not belong.

use crate::driving::measure::Grid;
use crate::languages::Sm;
use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

pub fn coloured_diff(diff: &str) -> String {
    let paint = |line: &str| match line.chars().next() {
        Some('+') => format!("{GOOD}{line}{GOOD:#}\n"),
        Some('-') => format!("{BAD}{line}{BAD:#}\n"),
        _ => format!("{line}\n"),
    };
    diff.lines().map(paint).collect()
}

/// Pads each column to its widest cell.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table of toolchains by targets, with a word for each pair.
pub fn grid_table(grid: &Grid, word: impl Fn(&str, Sm) -> &'static str) -> String {
    let header = std::iter::once(String::new()).chain(grid.targets.iter().map(Sm::to_string)).collect();
    let rows = grid.toolchains.iter().map(|toolchain| {
        let words = grid.targets.iter().map(|sm| word(&toolchain.name, *sm).to_owned());
        std::iter::once(toolchain.name.clone()).chain(words).collect()
    });
    table(&Vec::from_iter(std::iter::once(header).chain(rows)))
}
