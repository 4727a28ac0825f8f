//! Lines up two texts in normal form, so that a respelling or a renumbered register is not shown as a change.

use super::spelling::CanonicalLine;
use crate::base::text;
use crate::languages::ptx::Listing;
use indexmap::IndexSet;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Same,
    /// The line differs only in spelling, in register numbers, or in where an argument is loaded.
    Respelt,
    Changed,
}

pub struct LinePair<'a> {
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    pub mark: Mark,
}

#[derive(Default)]
pub struct Alignment<'a> {
    pub rows: Vec<LinePair<'a>>,
    /// The canonical lines added and removed in each function. Texts with the same change have equal edits.
    pub edit: BTreeSet<Vec<String>>,
    /// The rows of each function that changed just as an earlier one did.
    repeats: Vec<Range<usize>>,
    /// The opcodes that were respelt, each before and after.
    pub respellings: IndexSet<(&'a str, &'a str)>,
}

/// A function, or a line outside any.
struct Section<'a> {
    title: String,
    lines: Vec<&'a str>,
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section> = Vec::new();
    for line in text.lines() {
        match sections.last_mut() {
            Some(open) if line.starts_with([' ', '$', '}']) => open.lines.push(line),
            _ => {
                let name = Listing::parse(line).functions().next().map(|function| function.name.to_owned());
                sections
                    .push(Section { title: name.unwrap_or_else(|| CanonicalLine::of(line).shape), lines: vec![line] });
            }
        }
    }
    sections
}

/// Matches two sequences, and returns the positions of equal items in pairs and those of the others alone.
fn matched<T: std::hash::Hash + Ord>(before: &[T], after: &[T]) -> Vec<(Option<usize>, Option<usize>)> {
    let mut pairs = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, before, after) {
        match operation.as_tag_tuple() {
            (DiffTag::Equal, old, new) => pairs.extend(old.map(Some).zip(new.map(Some))),
            (_, old, new) => pairs.extend(old.map(|old| (Some(old), None)).chain(new.map(|new| (None, Some(new))))),
        }
    }
    pairs
}

/// A one-to-one renaming of registers and labels, learnt from the lines that match.
#[derive(Default)]
struct Renaming<'a> {
    forward: HashMap<&'a str, &'a str>,
    backward: HashMap<&'a str, &'a str>,
}

impl<'a> Renaming<'a> {
    /// Extends the renaming by two lines. Returns false and changes nothing if they contradict it, as when operands are
    /// swapped.
    fn unify(&mut self, old: &CanonicalLine<'a>, new: &CanonicalLine<'a>) -> bool {
        let pairs = || old.names.iter().copied().zip(new.names.iter().copied());
        let fits = |(a, b): (&str, &str)| {
            self.forward.get(a).is_none_or(|known| *known == b)
                && self.backward.get(b).is_none_or(|known| *known == a)
                && pairs().all(|(c, d)| (a == c) == (b == d))
        };
        let is_consistent = pairs().all(fits);
        if is_consistent {
            self.forward.extend(pairs());
            self.backward.extend(pairs().map(|(a, b)| (b, a)));
        }
        is_consistent
    }
}

impl<'a> Alignment<'a> {
    pub fn of(before: &'a str, after: &'a str) -> Self {
        let (before, after) = (sections(before), sections(after));
        let titles = |sections: &[Section]| sections.iter().map(|section| section.title.clone()).collect::<Vec<_>>();
        let mut alignment = Self::default();
        for (old, new) in matched(&titles(&before), &titles(&after)) {
            alignment.add(old.map_or(&[], |old| &before[old].lines), new.map_or(&[], |new| &after[new].lines));
        }
        alignment
    }

    fn add(&mut self, before: &[&'a str], after: &[&'a str]) {
        if before == after {
            return self.rows.extend(after.iter().map(|line| LinePair {
                before: Some(line),
                after: Some(line),
                mark: Mark::Same,
            }));
        }
        let [old, new] =
            [before, after].map(|lines| lines.iter().map(|line| CanonicalLine::of(line)).collect::<Vec<_>>());
        let mut renaming = Renaming::default();
        // Argument loads are matched wherever they stand, and first, since they give registers their meaning.
        let (mut old_loads, mut new_loads) = (BTreeSet::new(), BTreeSet::new());
        for (i, load) in entry_loads(&old) {
            let mut candidates =
                entry_loads(&new).filter(|(j, other)| !new_loads.contains(j) && other.shape == load.shape);
            if let Some((j, _)) = candidates.find(|(_, other)| renaming.unify(load, other)) {
                drop(candidates);
                old_loads.insert(i);
                new_loads.insert(j);
            }
        }

        let shapes = [&old, &new].map(|lines| lines.iter().map(|line| line.shape.as_str()).collect::<Vec<_>>());
        let (start, mut edit) = (self.rows.len(), Vec::new());
        for (i, j) in matched(&shapes[0], &shapes[1]) {
            if let (Some(i), Some(j)) = (i, j)
                && renaming.unify(&old[i], &new[j])
            {
                let mark = if before[i] == after[j] { Mark::Same } else { Mark::Respelt };
                self.rows.push(LinePair { before: Some(before[i]), after: Some(after[j]), mark });
                self.respellings.extend(Some((old[i].opcode, new[j].opcode)).filter(|(a, b)| a != b));
                continue;
            }
            let mut mark = |is_moved: bool, sign: char, shape: &str| {
                edit.extend((!is_moved).then(|| format!("{sign}{shape}")));
                if is_moved { Mark::Respelt } else { Mark::Changed }
            };
            let removed = i.map(|i| (Some(before[i]), None, mark(old_loads.contains(&i), '-', &old[i].shape)));
            let added = j.map(|j| (None, Some(after[j]), mark(new_loads.contains(&j), '+', &new[j].shape)));
            self.rows.extend(removed.into_iter().chain(added).map(|(before, after, mark)| LinePair {
                before,
                after,
                mark,
            }));
        }
        edit.sort();
        if !edit.is_empty() && !self.edit.insert(edit) {
            self.repeats.push(start..self.rows.len());
        }
    }

    /// A unified diff of the changed lines, or of the respelt ones if nothing else differs. Each run of lines that is
    /// left out becomes `…`, and a function's first line is kept above its changes.
    pub fn unified(&self) -> Vec<String> {
        const CONTEXT: usize = 2;
        let shown = if self.edit.is_empty() { Mark::Respelt } else { Mark::Changed };
        let is_first = |(index, _): &(usize, &LinePair)| !self.repeats.iter().any(|repeat| repeat.contains(index));
        let rows: Vec<&LinePair> = self.rows.iter().enumerate().filter(is_first).map(|(_, row)| row).collect();
        let mut is_kept = vec![false; rows.len()];
        let mut header = 0;
        for (index, row) in rows.iter().enumerate() {
            if row.after.is_some_and(|line| line.starts_with('.')) {
                header = index;
            }
            if row.mark == shown {
                is_kept[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)].fill(true);
                is_kept[header] = true;
            }
        }
        let (mut lines, mut added) = (Vec::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            if row.mark == shown {
                lines.extend(row.before.map(|line| format!("-{line}")));
                added.extend(row.after.map(|line| format!("+{line}")));
                continue;
            }
            lines.append(&mut added);
            if is_kept[index] {
                lines.extend(row.after.map(|line| format!(" {line}")));
            } else if index > 0 && is_kept[index - 1] && is_kept[index..].contains(&true) {
                lines.push(" …".to_owned());
            }
        }
        lines.append(&mut added);
        if !self.repeats.is_empty() {
            lines.push(format!(" … and the same in {}", text::count(self.repeats.len(), "more function")));
        }
        lines
    }
}

/// The argument loads that always run, and that are the first to name their register.
fn entry_loads<'t, 'a>(lines: &'t [CanonicalLine<'a>]) -> impl Iterator<Item = (usize, &'t CanonicalLine<'a>)> {
    let entry = lines.iter().take_while(|line| !line.shape.contains("$L"));
    entry.enumerate().filter(|(index, line)| {
        line.loads_argument() && !lines[..*index].iter().any(|earlier| earlier.names.contains(&line.names[0]))
    })
}

#[cfg(test)]
mod tests {
    use super::Alignment;

    fn changed_lines(before: &str, after: &str) -> Vec<String> {
        let kernel =
            |body: &str| format!(".entry k(.param .b32 arg0) {{\n    {};\n}}\n", body.replace("; ", ";\n    "));
        let (before, after) = (kernel(before), kernel(after));
        let alignment = Alignment::of(&before, &after);
        let lines = alignment.unified().into_iter().filter(|line| !line.starts_with(' ') && !alignment.edit.is_empty());
        lines.map(|line| line.replace("    ", "")).collect()
    }

    const LOADS: &str = "ld.param.b32 %r1, [arg0]; ld.param.b32 %r2, [arg1]";

    #[test]
    fn loading_arguments_in_another_order_changes_nothing() {
        let after = "ld.param.u32 %r1, [arg1]; ld.param.u32 %r2, [arg0]; sub.s32 %r3, %r2, %r1";
        assert!(changed_lines(&format!("{LOADS}; sub.s32 %r3, %r1, %r2"), after).is_empty());
    }

    #[test]
    fn swapped_operands_are_a_change_even_if_the_line_reads_the_same() {
        let before = format!("{LOADS}; sub.s32 %r3, %r1, %r2");
        let after = "ld.param.b32 %r1, [arg1]; ld.param.b32 %r2, [arg0]; sub.s32 %r3, %r1, %r2";
        assert_eq!(changed_lines(&before, after), ["-sub.s32 %r3, %r1, %r2;", "+sub.s32 %r3, %r1, %r2;"]);
        assert_eq!(changed_lines(&before, &format!("{LOADS}; sub.s32 %r3, %r2, %r1")).len(), 2);
    }

    #[test]
    fn an_inserted_instruction_does_not_mark_the_renumbered_ones() {
        let before = "mov.u32 %r1, %tid.x; neg.s32 %r2, %r1; st.b32 [x], %r2";
        let after = "activemask.b32 %r1; mov.u32 %r2, %tid.x; neg.s32 %r3, %r2; st.b32 [x], %r3";
        assert_eq!(changed_lines(before, after), ["+activemask.b32 %r1;"]);
    }

    #[test]
    fn two_registers_do_not_become_one() {
        assert_eq!(changed_lines("mov.b64 %rd1, {%r1, %r2}", "mov.b64 %rd1, {%r1, %r1}").len(), 2);
    }
}
