//! Builds a bundle: one kernel for each test and each distinct lowering of the shims that it calls.

use super::bundle::{Bundle, Finding, Kernel, Provenance, Subject};
use super::compile::{Pending, TestCompiler};
use super::lowerings::{Lowerings, is_lockstep};
use super::plan::{Plan, Planned};
use super::{record, reproducers};
use crate::base::error::Result;
use crate::commands::test::{self, CellResult, Status};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::dispatch::{Context, Dispatcher};
use indexmap::IndexMap;
use itertools::Itertools;

pub struct Export<'a> {
    pub toolbox: &'a Toolbox,
    /// The contexts, whose facts must have been measured for all of the plan's shims.
    pub grid: &'a Grid,
    /// The GPU that will run the bundle, if it is known.
    pub gpu: Option<Sm>,
    pub seed: u64,
    pub with_reproducers: bool,
}

impl Export<'_> {
    pub(super) fn describe<'c>(&self, contexts: impl IntoIterator<Item = &'c Context>) -> String {
        self.grid.describe(contexts.into_iter().map(|context| (context.toolchain.name.as_str(), context.target.sm)))
    }
}

pub fn export(export: &Export, mut plan: Plan) -> Result<Bundle> {
    let (toolbox, shims) = (export.toolbox, plan.shims());
    let cells = test::run(toolbox, export.grid, &shims, test::Options::default())?;
    // Each lowering is compiled by the first context that has it, of those that the GPU can run if there are any. The
    // oldest target runs on the most GPUs, and an LLVM toolchain starts fastest.
    let mut contexts: Vec<&Context> = export.grid.contexts.iter().collect();
    let is_foreign = |sm| export.gpu.is_some_and(|gpu| !gpu.can_run(sm));
    contexts
        .sort_by_key(|context| (is_foreign(context.target.sm), context.target.sm, !context.toolchain.host.links_ir()));
    let lock = toolbox.lock();
    let dispatcher = Dispatcher { catalogue: toolbox.project.catalogue()?, lock: &lock };
    let lowerings = Lowerings::new(dispatcher, &contexts, &shims, &cells)?;
    let describe = |positions: &[usize]| export.describe(positions.iter().map(|position| contexts[*position]));

    let mut pending: Vec<Vec<Pending>> = contexts.iter().map(|_| Vec::new()).collect();
    for (program, test) in plan.tests.iter().enumerate() {
        for ((numbers, ..), positions) in group_contexts(test, &contexts, &lowerings) {
            let first = positions[0];
            let kernel = Kernel {
                symbol: format!("run_{}_{program}_{first}", test.program.name),
                program,
                context: contexts[first].to_string(),
                contexts: describe(&positions),
                is_emulated: lowerings.is_emulated(test.subject, first),
                lowerings: numbers,
            };
            pending[first].push(Pending { kernel, test });
        }
    }
    let (modules, mut failures) =
        TestCompiler { toolbox, dispatcher }.compile(contexts.iter().copied().zip(pending).collect())?;
    failures.extend(failed_cells(export.grid, &cells));

    let by_shim = lowerings.by_shim();
    let subjects = plan.chosen.iter().map(|shim| {
        let own = by_shim.get(shim.name.as_str()).into_iter().flatten();
        let uses =
            own.clone().flat_map(|(number, positions)| positions.iter().map(|at| (contexts[*at].target.sm, *number)));
        let targets = uses.unique().into_group_map().into_iter().collect();
        Subject {
            name: shim.name.clone(),
            lowerings: own.map(|(number, positions)| (*number, describe(positions))).collect(),
            skip: plan.skips.remove(shim.name.as_str()),
            provenance: Some(Provenance { code: record::fingerprint(dispatcher.catalogue, shim), targets }),
        }
    });
    let mut bundle = Bundle {
        seed: export.seed,
        exclusions: toolbox.project.matrix.sanitizer_exclusions.clone(),
        shims: subjects.collect(),
        programs: plan.tests.into_iter().map(|test| test.program).collect(),
        modules,
        failures,
    };
    if export.with_reproducers {
        reproducers::add(export, &mut bundle)?;
    }
    Ok(bundle)
}

/// The contexts in which a test applies, grouped by the lowerings that it would call. Targets that have too little
/// shared memory for it are kept apart, so that they do not stand for the others.
fn group_contexts<'a>(
    test: &Planned<'a>,
    contexts: &[&Context],
    lowerings: &Lowerings<'a>,
) -> IndexMap<(Vec<usize>, bool, bool), Vec<usize>> {
    let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
    for (position, context) in contexts.iter().enumerate().filter(|(_, context)| test.when.holds(**context)) {
        if let Some(numbers) = test.called.iter().map(|called| lowerings.number(*called, position)).collect() {
            let sm = context.target.sm;
            groups
                .entry((numbers, is_lockstep(sm), test.program.shortage_on(sm).is_none()))
                .or_default()
                .push(position);
        }
    }
    groups
}

fn failed_cells(grid: &Grid, cells: &[CellResult]) -> Vec<Finding> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for cell in cells.iter().filter(|cell| cell.status == Status::Failed) {
        groups.entry((&cell.shim, &cell.problems)).or_default().push((cell.toolchain.as_str(), cell.sm));
    }
    let finding = |((shim, problems), places): ((&String, &Vec<String>), Vec<_>)| Finding {
        name: shim.clone(),
        contexts: grid.describe(places),
        compiled_by: None,
        tool: None,
        message: format!("it fails `ptxshim test`: {}", problems.join("\n")),
    };
    groups.into_iter().map(finding).collect()
}
