//! What a call does on the newest LLVM that compiles it. Every other compilation of the call is held against that.

use super::Execution;
use super::arguments::{Registers, Row};
use super::compile::{Kernel, Source};
use super::constants::{self, Constants};
use super::execution::Run;
use crate::execution::machine::mix;
use crate::shims::spec::{Call, register_types};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashMap;

/// The number of rows beyond those of edge values. An instruction that is only recorded needs few.
const MIXTURES: usize = 96;
const MIXTURES_OF_EVENTS: usize = 4;

/// The number of rows for the run-time arguments of the kernel with constants.
const ROWS_WITH_CONSTANTS: usize = 4;

pub struct Standard<'a> {
    call: &'a Call,
    pub execution: Execution,
    plain: Vec<(Row, Run)>,
    /// The kernel with constants, or `None` if the call takes no number or could not be run.
    pub with_constants: Option<Source>,
    constants: Vec<Constants>,
    /// What the plain kernel does when it is run once for each call of the kernel with constants.
    unfolded: Vec<(Row, Run)>,
    /// The counterexample, if any, for the normal form of each kernel that has been run.
    verdicts: RefCell<HashMap<String, Option<String>>>,
}

/// Sets up the memory for a row. For some rows memory holds the second register, which an atomic comparison then finds
/// equal.
fn start(row: &Row) -> Run {
    let seed = row.iter().fold(0, |seed, value| mix(seed, *value));
    let repeated = if seed % 4 == 0 { row.get(1).copied() } else { None };
    Run::new(move |address| repeated.unwrap_or_else(|| mix(seed, address)))
}

impl<'a> Standard<'a> {
    pub fn new(call: &'a Call, kernel: &Kernel) -> Self {
        let registers = Registers::of(call);
        let run =
            |rows: Vec<Row>| rows.into_iter().map(|row| (row.clone(), start(&row).then(kernel, 0, &row))).collect();
        let mut plain: Vec<(Row, Run)> = run(registers.mixtures(MIXTURES_OF_EVENTS));
        let opaque = plain.iter().find_map(|(_, run)| run.opaque()).map(str::to_owned);
        if opaque.is_none() {
            plain = run(registers.rows(MIXTURES));
        }
        let obstacle = plain.iter().find_map(|(_, run)| run.obstacle());
        plain.retain(|(_, run)| run.obstacle().is_none());

        let constants = if plain.is_empty() { Vec::new() } else { constants::choose(&registers, opaque.is_some()) };
        let unfold = |(row, _): &(Row, Run)| {
            let slots = (0..).step_by(register_types(&call.returns).len().max(1));
            let next = |run: Run, (constants, slot)| run.then(kernel, slot, &constants::filled(constants, row));
            (row.clone(), constants.iter().zip(slots).fold(start(row), next))
        };
        let is_all_constant = constants.iter().flatten().all(Option::is_some);
        let rows = plain.iter().rev().take(if is_all_constant { 1 } else { ROWS_WITH_CONSTANTS });
        let unfolded = rows.map(unfold).filter(|(_, run)| run.obstacle().is_none()).collect_vec();
        let with_constants = (!constants.is_empty() && !unfolded.is_empty())
            .then(|| constants::kernel(format!("{}_constants", kernel.name), call, &registers, &constants));
        let execution = match (obstacle, opaque) {
            (Some(obstacle), _) if plain.is_empty() => Execution::Impossible(obstacle),
            (_, Some(mnemonic)) => Execution::Recorded(mnemonic),
            _ => Execution::Whole,
        };
        let verdicts = RefCell::new(HashMap::from([(kernel.normal_form.clone(), None)]));
        Self { call, execution, plain, with_constants, constants, unfolded, verdicts }
    }

    pub fn calls_with_constants(&self) -> usize {
        self.constants.len()
    }

    /// Returns a counterexample, if another compilation of the plain kernel does something else.
    pub fn refute(&self, kernel: &Kernel) -> Option<String> {
        self.first_difference(kernel, &self.plain, |row, _| show(&vec![None; row.len()], row))
    }

    /// Returns a counterexample if a compilation of the kernel with constants does something else than the plain
    /// kernel.
    pub fn refute_folding(&self, kernel: &Kernel) -> Option<String> {
        self.first_difference(kernel, &self.unfolded, |row, slot| match slot {
            Some(slot) => show(&self.constants[slot / register_types(&self.call.returns).len()], row),
            None => "constant arguments".to_owned(),
        })
    }

    fn first_difference(
        &self,
        kernel: &Kernel,
        expected: &[(Row, Run)],
        describe: impl Fn(&Row, Option<usize>) -> String,
    ) -> Option<String> {
        let differ = |(row, expected): &(Row, Run)| {
            let difference = start(row).then(kernel, 0, row).difference_from(expected)?;
            Some(format!("on {}, {}", describe(row, difference.slot), difference.text))
        };
        let mut verdicts = self.verdicts.borrow_mut();
        verdicts.entry(kernel.normal_form.clone()).or_insert_with(|| expected.iter().find_map(differ)).clone()
    }
}

fn show(constants: &Constants, row: &Row) -> String {
    let show = |(constant, value): (&Option<u64>, &u64)| match constant {
        Some(constant) => format!("the constant {constant:#x}"),
        None => format!("{value:#x}"),
    };
    format!("({})", constants.iter().zip(row).map(show).join(", "))
}
