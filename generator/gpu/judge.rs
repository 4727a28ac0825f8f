//! Compares what a launch wrote with what its rows expect.

use serde_bytes::ByteBuf;

use super::bundle::{Buffer, Launch, Program, Role, Rule, Tolerance, Want};
use super::format::Format;
use crate::text;

/// A launch's output buffers, in order.
pub type Outputs = Vec<ByteBuf>;

/// Describes the first wrong value. `native` holds what a native lowering wrote; without it `native` matches anything.
pub fn mismatch(program: &Program, launch: &Launch, outputs: &Outputs, native: Option<&Outputs>) -> Option<String> {
    let buffers = launch.buffers.iter().filter(|buffer| buffer.is_output());
    buffers.zip(outputs).enumerate().find_map(|(position, (buffer, output))| {
        if buffer.rules.is_empty() && buffer.after == *output {
            return None;
        }
        let (format, length) = (buffer.format, output.len() / buffer.format.bytes());
        let mut found: Vec<u64> = (0..length).map(|index| format.read(output, index)).collect();
        let resolve = |index| match (buffer.want(index), native.map(|native| format.read(&native[position], index))) {
            (Want::Loosely(Rule::Native), Some(bits)) if format.is_nan(bits) => (Want::Loosely(Rule::Nan), true),
            (Want::Loosely(Rule::Native), Some(bits)) => (Want::Exactly(bits), true),
            (want, _) => (want, false),
        };
        let mut wanted: Vec<(Want, bool)> = (0..length).map(resolve).collect();
        let is_unordered = program.unordered && buffer.role == Role::Result;
        if is_unordered {
            let (per_row, width) = (length / launch.rows.len(), 1 + usize::from(buffer.pair));
            sort_values(&mut found, per_row, width, |bits| format.rank(*bits));
            sort_values(&mut wanted, per_row, width, |(want, _)| match *want {
                Want::Exactly(bits) => format.rank(bits),
                Want::Loosely(Rule::Ranks(least, _)) => least,
                Want::Loosely(_) => i128::MAX,
            });
        }
        let mut wrong =
            (0..length).filter(|index| !accepts(wanted[*index].0, found[*index], format, program.tolerance));
        let index = wrong.next()?;
        let expected = match wanted[index] {
            (Want::Exactly(bits), false) => format.show(bits),
            (Want::Exactly(bits), true) => format!("{}, as the native instruction gives", format.show(bits)),
            (Want::Loosely(Rule::Ranks(least, most)), _) => {
                format!("{} to {}", format.show_rank(least), format.show_rank(most))
            }
            (Want::Loosely(_), _) => "NaN".into(),
        };
        let row = index / (length / launch.rows.len());
        Some(format!(
            "row `{}`\n{} is {}, expected {expected}; {} wrong in all{}",
            launch.rows[row],
            place(buffer, index % (length / launch.rows.len()), is_unordered),
            format.show(found[index]),
            text::count(1 + wrong.count(), "value"),
            arguments(
                launch,
                row,
                (buffer.role == Role::Result && !is_unordered).then(|| index >> u8::from(buffer.pair))
            ),
        ))
    })
}

pub fn needs_native(program: &Program) -> bool {
    let mut buffers = program.launches.iter().flat_map(|launch| &launch.buffers);
    buffers.any(|buffer| buffer.rules.iter().any(|(_, rule)| *rule == Rule::Native))
}

/// Sorts each row's values, which are `width` numbers long.
fn sort_values<T: Copy>(numbers: &mut [T], per_row: usize, width: usize, rank: impl Fn(&T) -> i128) {
    for row in numbers.chunks_mut(per_row) {
        let mut values: Vec<&[T]> = row.chunks(width).collect();
        values.sort_by_cached_key(|value| (rank(&value[0]), rank(&value[width - 1])));
        let sorted = values.concat();
        row.copy_from_slice(&sorted);
    }
}

fn accepts(want: Want, found: u64, format: Format, tolerance: Tolerance) -> bool {
    match want {
        Want::Exactly(bits) => bits == found || is_close(bits, found, format, tolerance),
        Want::Loosely(Rule::Any | Rule::Native) => true,
        Want::Loosely(Rule::Nan) => format.is_nan(found),
        Want::Loosely(Rule::Ranks(least, most)) => (least..=most).contains(&format.rank(found)),
    }
}

fn is_close(wanted: u64, found: u64, format: Format, tolerance: Tolerance) -> bool {
    let [right, near] = [wanted, found].map(|bits| format.decode(bits).to_float());
    let error = (right - near).abs();
    format.is_float()
        && error.is_finite()
        && (tolerance.ulps.is_some_and(|ulps| format.rank(wanted).abs_diff(format.rank(found)) <= ulps.into())
            || tolerance.absolute.is_some_and(|bound| error <= bound)
            || tolerance.relative.is_some_and(|bound| error <= bound * right.abs()))
}

/// Names a number by its index within its row.
fn place(buffer: &Buffer, number: usize, is_unordered: bool) -> String {
    let (value, name) = (number >> u8::from(buffer.pair), &buffer.name);
    let half = if buffer.pair { ["the low half of ", "the high half of "][number % 2] } else { "" };
    match buffer.role {
        Role::Memory { stride, guard } => {
            let block = if value < stride { String::new() } else { format!(" in block {}", value / stride) };
            format!("{half}{name}[{}]{block}", (value % stride) as i64 - guard as i64)
        }
        _ if is_unordered => format!("{half}the {name} at place {value} in ascending order"),
        _ => format!("{half}thread {value}'s {name}"),
    }
}

/// The inputs of that thread, or else of the row's first, since a random row does not show them.
fn arguments(launch: &Launch, row: usize, thread: Option<usize>) -> String {
    let shown = launch.buffers.iter().filter_map(|buffer| {
        let (format, width) = (buffer.format, 1 + usize::from(buffer.pair));
        let row_start = buffer.before.len() / format.bytes() / width / launch.rows.len() * row;
        let (suffix, value) = match buffer.role {
            Role::Value | Role::Argument => ("", thread.unwrap_or(row_start)),
            Role::Memory { guard, .. } => ("[0]", row_start + guard),
            Role::Result => return None,
        };
        let numbers = (0..width).map(|half| format.show(format.read(&buffer.before, value * width + half)));
        Some(format!("{}{suffix} = {}", buffer.name, text::join(numbers, " and ")))
    });
    let shown = text::join(shown, ", ");
    if shown.is_empty() { shown } else { format!("\nwith {shown}") }
}
