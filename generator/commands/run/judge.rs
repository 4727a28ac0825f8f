//! Compares what a launch wrote with what its rows expect.

use serde_bytes::ByteBuf;

use super::bundle::{Buffer, Launch, Role, Rule, TestCase, Tolerance, Want};
use super::format::Format;
use crate::base::text;

/// A launch's output buffers, in order.
pub type Outputs = Vec<ByteBuf>;

/// Describes the first wrong value. `native` holds what a native lowering wrote; without it `native` matches anything.
pub fn mismatch(program: &TestCase, launch: &Launch, outputs: &Outputs, native: Option<&Outputs>) -> Option<String> {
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
        let (per_row, width) = (length / launch.rows.len(), buffer.width());
        let is_unordered = program.unordered && buffer.role == Role::Result;
        if is_unordered {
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
        let (found, count) = (format.show(found[index]), text::count(1 + wrong.count(), "value"));
        let describe = |name| format!("{name} is {found}, expected {expected}; {count} wrong in all");
        Some(locate(launch, buffer, index, is_unordered, describe))
    })
}

pub fn needs_native(program: &TestCase) -> bool {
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

/// Reports on one number of a buffer: its row, what `describe` says given its name, and the inputs.
pub fn locate(
    launch: &Launch,
    buffer: &Buffer,
    index: usize,
    is_unordered: bool,
    describe: impl FnOnce(String) -> String,
) -> String {
    let per_row = buffer.before.len() / buffer.format.bytes() / launch.rows.len();
    let thread = (buffer.role == Role::Result && !is_unordered).then_some(index / buffer.width());
    let (row, name) = (index / per_row, place(buffer, index % per_row, is_unordered));
    format!("row `{}`\n{}{}", launch.rows[row], describe(name), arguments(launch, row, thread))
}

/// Names a number by its index within its row.
fn place(buffer: &Buffer, number: usize, is_unordered: bool) -> String {
    let (value, name) = (number / buffer.width(), &buffer.name);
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

/// Shows the inputs of that thread, or else of the row's first thread. The text of a random row does not show them.
fn arguments(launch: &Launch, row: usize, thread: Option<usize>) -> String {
    let shown = launch.buffers.iter().filter_map(|buffer| {
        let (format, width) = (buffer.format, buffer.width());
        let row_start = buffer.before.len() / format.bytes() / width / launch.rows.len() * row;
        let (suffix, value) = match buffer.role {
            Role::Value | Role::Argument => ("", thread.unwrap_or(row_start)),
            Role::Memory { guard, .. } => ("[0]", row_start + guard),
            Role::Result => return None,
        };
        let numbers = (0..width).map(|half| format.show(format.read(&buffer.before, value * width + half)));
        Some(format!("{}{suffix} = {}", buffer.name, itertools::join(numbers, " and ")))
    });
    let shown = itertools::join(shown, ", ");
    if shown.is_empty() { shown } else { format!("\nwith {shown}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shims::spec::ShimFiles;

    /// Judges a launch of `(x: TYPE) -> TYPE` whose threads returned `found`.
    fn judge(ty: &str, test: &str, found: &[u64], native: Option<&[u64]>) -> Option<String> {
        let shim = format!(
            "[[shim]]\nname = 'f'\ndoc = ''\nparams = ['x: {ty}']\nreturns = '{ty}'\nrefuse = ''\ntest = {{ {test} }}"
        );
        let catalogue = ShimFiles::alone("own.toml", &shim).catalogue().unwrap();
        let plan = crate::commands::run::plan(&catalogue, vec![catalogue.shim("f").unwrap()], 0).unwrap();
        let (program, launch) = (&plan.tests[0].program, &plan.tests[0].program.launches[0]);
        let outputs = |numbers: &[u64]| {
            let mut bytes = Vec::new();
            numbers.iter().for_each(|bits| launch.buffers.last().unwrap().format.append(&mut bytes, *bits));
            vec![bytes.into()]
        };
        mismatch(program, launch, &outputs(found), native.map(outputs).as_ref())
    }

    #[test]
    fn a_mismatch_names_its_row_thread_and_inputs() {
        let test = "threads = 2, rows = ['1 -> 1', '20 + LANE -> x']";
        assert_eq!(judge("u32", test, &[1, 1, 20, 21], None), None);
        assert_eq!(
            judge("u32", test, &[1, 1, 20, 7], None).unwrap(),
            "row `20 + LANE -> x`\nthread 1's result is 7, expected 21 (0x15); 1 value wrong in all\nwith x = 21 (0x15)"
        );
    }

    #[test]
    fn each_kind_of_expectation_accepts_one_result_and_rejects_its_neighbour() {
        let kinds: [(&str, &str, &[u64], &[u64]); 9] = [
            ("f32", "rows = ['0 -> -0.0']", &[0x8000_0000], &[0]),
            ("f32", "rows = ['0 -> nan']", &[0xffc0_0001], &[0x7f80_0000]),
            ("f32", "ulps = 2, rows = ['0 -> 1']", &[0x3f7f_fffe], &[0x3f7f_fffd]),
            ("f32", "ulps = 2, rows = ['0 -> inf']", &[0x7f80_0000], &[0x7f7f_ffff]),
            ("f32", "relative = '2 ** -1', rows = ['0 -> 2']", &[0x4040_0000], &[0x4040_0001]),
            ("i32", "rows = ['0 -> -1..2']", &[0xffff_ffff], &[2]),
            ("f16x2", "rows = ['(1, 2) -> (high(x), _)']", &[0x4000, 9], &[0x3c00, 9]),
            ("u32", "threads = 3, unordered = true, rows = ['0 -> THREAD']", &[2, 0, 1], &[2, 0, 0]),
            ("u32", "threads = 2, active = 'LANE', rows = ['0 -> 5']", &[0, 5], &[5, 5]),
        ];
        for (ty, test, right, wrong) in kinds {
            assert_eq!(judge(ty, test, right, None), None, "{test}");
            assert!(judge(ty, test, wrong, None).is_some(), "{test}");
        }
        let test = "repeat = 2, rows = ['random -> native']";
        assert_eq!(judge("f16", test, &[5, 0x7e00], Some(&[5, 0x7fff])), None);
        assert!(judge("f16", test, &[4, 0x7e00], Some(&[5, 0x7fff])).unwrap().contains("native instruction"));
    }
}
