//! Names the instructions of the machine code that a difference comes from.

use super::judge::Start;
use super::{AssembledKernel, Side};
use crate::execution::machine::{History, Stop};
use crate::execution::validate::Miscompilation;
use crate::execution::validate::comparison::Difference;
use crate::execution::validate::input::Input;
use crate::execution::validate::run::{Actual, Entry, Expected};
use rustc_hash::FxHashSet;

/// The forms in which machine code may hold a word of the PTX. It has no 16-bit registers, and may extend the sign.
fn forms(word: u32) -> [u32; 2] {
    [word, u16::try_from(word).map_or(word, |half| half as i16 as u32)]
}

impl AssembledKernel<'_> {
    fn history(&self, entry: &Entry, side: Side, input: &Input, expected: &Expected, steps: u64) -> History {
        let Start { program, mut memory, arguments, .. } = self.start(entry, side, input, expected, steps);
        program.history(entry.name, &arguments, &mut memory, &mut entry.replayer(input, expected), steps)
    }

    fn instruction_at(&self, site: usize) -> Option<&str> {
        self.module.code.instruction_at(site).map(|text| text.trim_end_matches([' ', ';']))
    }

    /// The instruction that a line of the restatement belongs to. The first line has the number 1.
    pub fn instruction_in_line(&self, line: usize) -> Option<&str> {
        self.instruction_at(
            self.module.code.ptx.split_inclusive('\n').take(line).map(str::len).sum::<usize>().checked_sub(1)?,
        )
    }

    /// The executions that produced the operands of a SASS instruction, given one execution within its restatement. The
    /// other steps of the same restatement are skipped.
    fn operands(&self, history: &History, index: u32) -> Vec<u32> {
        let at = |index: u32| self.instruction_at(history.executed[index as usize].site);
        let (mut own, mut others) = (vec![index], Vec::new());
        while let Some(step) = own.pop() {
            for &source in &history.executed[step as usize].sources {
                let is_own = at(source) == at(index)
                    && history.executed[source as usize].site < history.executed[step as usize].site;
                if is_own { own.push(source) } else { others.push(source) }
            }
        }
        others
    }

    /// Follows a wrong value back for as long as it comes from values that the PTX never computes. Constants are left
    /// out, since ptxas makes up its own.
    fn origin(&self, history: &History, of_ptx: &History, mut index: u32) -> u32 {
        let known = FxHashSet::from_iter(of_ptx.executed.iter().flat_map(|it| &it.results).flat_map(|it| forms(*it)));
        let is_strange = |index: &u32| {
            history.executed[*index as usize].results.iter().any(|value| !known.contains(value))
                && !self.operands(history, *index).is_empty()
        };
        while let Some(earlier) = self.operands(history, index).into_iter().filter(is_strange).max() {
            index = earlier;
        }
        index
    }

    /// The instruction that last wrote a byte, when the thread runs alone for at most `steps` steps.
    pub fn writer(&self, entry: &Entry, input: &Input, expected: &Expected, address: u64, steps: u64) -> Option<&str> {
        let history = self.history(entry, Side::MachineCode, input, expected, steps);
        self.instruction_at(history.writers.get(&self.packed(address))?.site)
    }

    fn packed(&self, address: u64) -> u64 {
        self.shared.iter().find_map(|variable| variable.packed_address(address)).unwrap_or(address)
    }

    /// Adds the instruction to a difference of one thread.
    pub fn blame(
        &self,
        entry: &Entry,
        (input, expected, actual): (&Input, &Expected, &Actual),
        difference: &Difference,
        found: &mut Miscompilation,
    ) {
        let history = self.history(entry, Side::MachineCode, input, expected, actual.steps);
        let writer = match difference {
            Difference::Memory(address) => history.writers.get(&self.packed(*address)),
            _ => None,
        };
        let mut site = writer.map_or(history.last_site, |writer| writer.site);
        let shown = &mut found.counterexample.actual;
        match (writer, difference, &actual.end) {
            (Some(writer), ..) => {
                shown.extend(self.instruction_at(site).map(|store| format!(", which `{store}` stores")));
                if let Some(source) = writer.source {
                    let of_ptx = self.history(entry, Side::RelocatedPtx, input, expected, actual.steps);
                    site = history.executed[self.origin(&history, &of_ptx, source) as usize].site;
                }
            }
            (None, Difference::Memory(_), _) => shown.push_str(", since the thread ends without a store to it"),
            (None, _, Err(Stop::Fault(fault))) => *shown = without_instruction(fault).to_owned(),
            _ => {}
        }
        found.symptom.extend(self.instruction_at(site).map(|instruction| format!(", at `{instruction}`")));
    }
}

/// A fault's text without the PTX that restates the instruction.
pub fn without_instruction(fault: &str) -> &str {
    fault.split_once(", in `").map_or(fault, |(what, _)| what)
}
