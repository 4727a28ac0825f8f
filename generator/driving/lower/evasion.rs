//! Looks for a form of the PTX that ptxas compiles right, once it has been seen to get a kernel wrong.
//!
//! The instruction at which wrong machine code shows is seldom the one that is wrong. So all operands of the kernel are
//! made opaque first, and that is then narrowed by bisection to the few instructions that need it.

use super::checks::{self, Candidate, Passed};
use super::job::Validate;
use super::remedies::Culprit;
use super::validation::Reference;
use super::{Lowering, Trace};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::{symbol, text};
use crate::execution::validate::Miscompilation;
use crate::languages::ptx::{self, OpaqueSites};
use std::collections::BTreeSet;

/// Each trial assembles, disassembles and validates the module again.
const MOST_NARROWING_TRIALS: usize = 24;

/// Replaces PTX whose machine code is wrong with a form whose machine code validates, if the job asks for that and
/// there is one. Returns a finding for each kernel that this repairs.
pub fn evade(
    lowering: &Lowering,
    trace: &mut Trace,
    passed: &mut Passed,
    reference: Option<&Reference>,
    ptxas_level: Option<u8>,
) -> Result<Vec<Finding>> {
    if passed.wrong_machine_code.is_empty() || !matches!(lowering.job.validate, Validate::Enforce { .. }) {
        return Ok(Vec::new());
    }
    if !passed.miscompilations.is_empty() {
        // PTX that is wrong itself is about to be replaced or refused.
        passed.wrong_machine_code.clear();
        return Ok(Vec::new());
    }
    // No edit of the PTX reaches the back end's input.
    if lowering.job.emit.is_ir() {
        return Ok(Vec::new());
    }
    let (ptx, wrong) = (&passed.ptx, &passed.wrong_machine_code);
    let search = Search { lowering, reference, ptx, ptxas_level, sites: OpaqueSites::of(ptx), wrong };
    let Some((right, count)) = search.fewest_opaque_sites()? else { return Ok(Vec::new()) };
    let culprit = Culprit::Ptxas(lowering.ptxas_release()?);
    let names = itertools::join(wrong.iter().map(|it| format!("`{}`", symbol::readable(&it.global))), ", ");
    trace.notes.push(format!(
        "{culprit} miscompiles {names}, so the operands of {} are hidden from its optimiser; `--explain` shows how",
        text::count(count, "instruction")
    ));
    let findings = wrong.iter().map(|found| culprit.finding(Outcome::Repaired, found)).collect();
    *passed = right;
    Ok(findings)
}

struct Search<'a, 'job> {
    lowering: &'a Lowering<'job>,
    reference: Option<&'a Reference>,
    ptx: &'a str,
    ptxas_level: Option<u8>,
    sites: OpaqueSites<'a>,
    wrong: &'a [Miscompilation],
}

impl Search<'_, '_> {
    fn fewest_opaque_sites(&self) -> Result<Option<(Passed, usize)>> {
        let right_with = |chosen: BTreeSet<usize>| -> Result<_> {
            Ok(self.check(&chosen)?.filter(|passed| self.is_all_right(passed)).map(|passed| (passed, chosen.len())))
        };
        let mut kernels =
            Vec::from_iter(self.wrong.iter().map(|it| Narrowing::of(self.sites.reached_from(&it.global))));
        let known = |kernels: &[Narrowing]| kernels.iter().flat_map(Narrowing::sufficient).collect();
        let Some(widest) = right_with(known(&kernels))? else { return Ok(None) };
        for _ in 0..MOST_NARROWING_TRIALS {
            if kernels.iter().all(Narrowing::is_done) {
                break;
            }
            let passed = self.check(&kernels.iter().flat_map(Narrowing::trial).collect())?;
            for (kernel, found) in kernels.iter_mut().zip(self.wrong) {
                kernel.learn(passed.as_ref().is_some_and(|passed| is_right(passed, &found.global)));
            }
        }
        // Kernels that share a callee may have relied on each other's trials.
        Ok(Some(right_with(known(&kernels))?.unwrap_or(widest)))
    }

    /// Runs every check on the PTX with these sites hidden. Returns `None` if one rejects it.
    fn check(&self, chosen: &BTreeSet<usize>) -> Result<Option<Passed>> {
        let candidate = Candidate {
            ptx: &self.sites.hiding(chosen),
            version: ptx::version_of(self.ptx).unwrap_or(self.lowering.context.target.ptx),
            reference: self.reference,
            earlier: &[],
            earlier_in_machine_code: self.wrong,
            ptxas_level: self.ptxas_level,
        };
        Ok(checks::run(self.lowering, &mut Trace::default(), &candidate, None)?.ok())
    }

    fn is_all_right(&self, passed: &Passed) -> bool {
        passed.miscompilations.is_empty()
            && passed.wrong_machine_code.is_empty()
            && self.wrong.iter().all(|found| is_right(passed, &found.global))
    }
}

/// Whether a kernel's machine code ran and was right. A form that cannot be tested has not been seen to help.
fn is_right(passed: &Passed, kernel: &str) -> bool {
    let mut covered = passed.machine_coverage.iter().flat_map(|coverage| &coverage.kernels.functions);
    covered.any(|function| function.name == kernel && function.inconclusive.is_none())
        && passed.miscompilations.iter().chain(&passed.wrong_machine_code).all(|found| found.global != kernel)
}

/// The bisection for a short run of a kernel's sites that is enough. It finds the run's end, and then its start.
struct Narrowing {
    sites: Vec<usize>,
    /// `start..end` is known to be enough, no end below `least_end` is, and no start above `last_start`.
    start: usize,
    last_start: usize,
    least_end: usize,
    end: usize,
}

impl Narrowing {
    fn of(sites: Vec<usize>) -> Self {
        Self { start: 0, last_start: sites.len().saturating_sub(1), least_end: 1, end: sites.len(), sites }
    }

    fn sufficient(&self) -> impl Iterator<Item = usize> {
        self.sites[self.start..self.end].iter().copied()
    }

    fn is_done(&self) -> bool {
        self.least_end >= self.end && self.start >= self.last_start
    }

    fn next_bounds(&self) -> (usize, usize) {
        match () {
            _ if self.least_end < self.end => (0, self.least_end.midpoint(self.end)),
            // One site is most often enough.
            _ if self.last_start + 1 == self.end => (self.last_start, self.end),
            _ => ((self.start + self.last_start).div_ceil(2), self.end),
        }
    }

    fn trial(&self) -> impl Iterator<Item = usize> {
        let (start, end) = self.next_bounds();
        self.sites[start..end].iter().copied()
    }

    fn learn(&mut self, is_enough: bool) {
        let (start, end) = self.next_bounds();
        if is_enough {
            (self.start, self.end, self.last_start) = (start, end, self.last_start.min(end.saturating_sub(1)));
        } else if end < self.end {
            self.least_end = end + 1;
        } else if start > self.start {
            self.last_start = start - 1;
        }
    }
}

#[test]
fn narrowing_finds_the_shortest_run_that_holds_the_needed_sites() {
    for (first, last) in itertools::iproduct!(0..20, 0..20).filter(|(first, last)| first <= last) {
        let (mut narrowing, mut trials) = (Narrowing::of((0..20).collect()), 0);
        while !narrowing.is_done() {
            let tried = Vec::from_iter(narrowing.trial());
            narrowing.learn(tried.contains(&first) && tried.contains(&last));
            trials += 1;
        }
        assert!(narrowing.sufficient().eq(first..=last));
        assert!(trials <= if first == last { 6 } else { 11 }, "{trials} trials for {first}..={last}");
    }
}
