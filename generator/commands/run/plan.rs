//! Works out which tests a run needs, evaluates their rows and writes their kernels. It does no I/O.

use super::bundle::{Launch, TestCase, Tolerance};
use super::harness::Harness;
use super::launch::{Callee, element};
use super::rows::{self, Definitions, Draw, Shape};
use super::shared_memory::{Placement, shortage};
use super::tensor_maps;
use crate::base::error::Result;
use crate::languages::{Geometry, SYMBOL_PREFIX, Space};
use crate::shims::emit::ir;
use crate::shims::spec::{BehaviourTest, Catalogue, Diagnostic, Diagnostics, Guard, Shim, Variant};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

/// The most threads that one row may have over all its repeats. More would take minutes to evaluate.
const MAX_THREADS: usize = 1 << 22;

pub type Called<'a> = (&'a Shim, &'a Variant);

pub struct Plan<'a> {
    pub chosen: Vec<&'a Shim>,
    pub tests: Vec<Planned<'a>>,
    /// The stated reasons for not executing a shim, by its name.
    pub skips: HashMap<&'a str, String>,
}

pub struct Planned<'a> {
    pub program: TestCase,
    pub harness: Harness,
    pub when: Guard,
    pub subject: Called<'a>,
    pub called: Vec<Called<'a>>,
    /// The declarations of the intrinsics that the test's driver calls.
    pub declarations: BTreeSet<String>,
}

impl<'a> Plan<'a> {
    /// The chosen shims, and those that their drivers call.
    pub fn shims(&self) -> Vec<&'a Shim> {
        let called =
            self.tests.iter().flat_map(|test| test.called.iter().chain([&test.subject])).map(|(shim, _)| *shim);
        let all: IndexMap<_, _> = self.chosen.iter().copied().chain(called).map(|shim| (&shim.name, shim)).collect();
        all.into_values().collect()
    }
}

/// Plans the chosen shims' own tests and, for a shim that has none, the drivers that call it.
pub fn plan<'a>(catalogue: &'a Catalogue, chosen: Vec<&'a Shim>, seed: u64) -> Result<Plan<'a>> {
    let mut errors = Diagnostics::default();
    let names: HashSet<&str> = chosen.iter().map(|shim| shim.name.as_str()).collect();
    let mut tests: Vec<(Called, BehaviourTest)> = Vec::new();
    for (shim, variant) in catalogue.variants() {
        let expanded = errors.keep(variant.tests.expand()).into_iter().flatten();
        tests.extend(expanded.map(|test| ((shim, variant), test)));
    }
    let tested: HashSet<&str> = tests.iter().map(|((_, variant), _)| variant.symbol.as_str()).collect();
    let is_wanted = |symbol: &str| {
        !tested.contains(symbol)
            && catalogue.resolve(symbol).is_some_and(|(shim, _)| names.contains(shim.name.as_str()))
    };
    tests.retain(|((shim, _), test)| {
        names.contains(shim.name.as_str()) || test.driver_shims().any(|symbol| is_wanted(&symbol))
    });

    let skips = tests.iter().filter_map(|((shim, _), test)| Some((shim.name.as_str(), test.skip.clone()?))).collect();
    let runnable = tests.par_iter().filter(|(_, test)| test.skip.is_none());
    let planned: Vec<_> = runnable.map(|(subject, test)| plan_test(catalogue, *subject, test, seed)).collect();
    let tests = planned.into_iter().filter_map(|planned| errors.keep(planned)).flatten().collect();
    errors.finish().map(|()| Plan { chosen, tests, skips })
}

fn plan_test<'a>(
    catalogue: &'a Catalogue,
    subject: Called<'a>,
    test: &BehaviourTest,
    seed: u64,
) -> Result<Vec<Planned<'a>>, Diagnostic> {
    let (_, variant) = subject;
    let wrong = |why: String| test.location.error(why);
    let (callee, called, declarations) = match &test.driver {
        None => (
            Callee { test, params: &variant.params, results: &variant.results, returns_array: variant.returns_array },
            vec![subject],
            BTreeSet::new(),
        ),
        Some(_) => {
            let declarations = test.driver_intrinsics()?.iter().filter_map(ir::declaration).collect();
            let symbols: BTreeSet<_> = test.driver_shims().collect();
            let resolve =
                |symbol: &str| catalogue.resolve(symbol).ok_or_else(|| wrong(catalogue.unknown_symbol(symbol)));
            let called = symbols.iter().map(|symbol| resolve(symbol)).collect::<Result<_, _>>()?;
            (
                Callee { test, params: &test.params, results: &test.results, returns_array: test.returns_array },
                called,
                declarations,
            )
        }
    };
    if let Some(param) = callee.params.iter().find(|param| callee.actual_space(param) == Some(Space::Tensor)) {
        return Err(wrong(format!("a row cannot give `{}` tensor memory; allocate it in a `driver`", param.name)));
    }
    let name = variant.symbol.trim_start_matches(SYMBOL_PREFIX);
    let groups = callee.by_immediates(draws(callee, name, seed)?).map_err(wrong)?;
    let plan_group = |(constants, draws): (&Vec<u64>, &Vec<Draw>)| {
        let strides = callee.strides(draws);
        let needs = Placement::new(callee, &strides).dynamic_bytes;
        if let Some(why) = shortage(needs, "the largest GPU", Geometry::MOST_SHARED as usize) {
            return Err(wrong(why));
        }
        let tensor_maps = tensor_maps::read(callee, draws).map_err(wrong)?;
        Ok(Planned {
            program: TestCase { tensor_maps, ..program(name, test, callee.launches(draws))? },
            harness: Harness::new(callee, &variant.symbol, constants, &strides),
            when: test.when.clone(),
            subject,
            called: called.clone(),
            declarations: declarations.clone(),
        })
    };
    groups.iter().map(plan_group).collect()
}

/// Evaluates a test's rows. The random values depend on the seed and the test alone, so that a run of one shim repeats
/// its failure.
pub fn draws(callee: Callee, name: &str, seed: u64) -> Result<Vec<Draw>, Diagnostic> {
    let test = callee.test;
    let mut hasher = DefaultHasher::new();
    (seed, name, test.number).hash(&mut hasher);
    let mut rng = fastrand::Rng::with_seed(hasher.finish());
    let shape = Shape {
        inputs: &callee.inputs(),
        results: &callee.results.iter().map(element).collect::<Vec<_>>(),
        returns_array: callee.returns_array,
        block_size: test.geometry.block_size(),
        blocks: test.geometry.block_count(),
        active: test.active.as_deref(),
        definitions: &Definitions::parse(&test.define).map_err(|why| test.location.error(why))?,
    };
    let repeat = test.repeat.min(MAX_THREADS / (shape.block_size * shape.blocks));
    let mut all = Vec::new();
    for (row, location) in &test.rows {
        all.extend(
            shape
                .draws(row, repeat, &mut rng)
                .map_err(|why| location.error(format!("in this row of `{name}`, {why}")))?,
        );
    }
    Ok(all)
}

pub fn program(name: &str, test: &BehaviourTest, launches: Vec<Launch>) -> Result<TestCase, Diagnostic> {
    let bound =
        |text: &Option<String>| text.as_deref().map(rows::constant).transpose().map_err(|why| test.location.error(why));
    let tolerance = Tolerance { ulps: test.ulps, absolute: bound(&test.absolute)?, relative: bound(&test.relative)? };
    Ok(TestCase {
        name: name.to_owned(),
        launches,
        tolerance,
        unordered: test.unordered,
        traps: test.traps,
        skip_under: test.skip_under.clone(),
        machine_only: test.machine_only.clone(),
        tensor_maps: Vec::new(),
    })
}
