//! Behaviour tests of the reproducers that compute a result, as `ptxshim lower` repairs them.

use super::bundle::{Bundle, CompiledModule, Kernel};
use super::export::Export;
use super::launch::Callee;
use super::lowerings::is_lockstep;
use super::{compile, plan};
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::languages::ptx;
use crate::shims::dispatch::Context;
use crate::shims::spec::{RawTests, Source, Spanned};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Deserialize;

macro_rules! cases {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../tests/cases/", $name, ".ll")))),*] };
}

const CASES: &[(&str, &str)] = cases![
    "activemask-merged",
    "barrier-duplicated",
    "barrier-renamed",
    "bf16-from-int",
    "bf16-retyped",
    "fastmath-attrs-ignored",
    "fence-acquire-load",
    "i128-aggregate-param",
    "i128-divide",
    "kernel-annotation",
    "ldg-removed",
    "lifetime-retyped",
    "maximum-f64",
    "rmw-order-dropped",
    "rounding-mode-lost",
    "shfl-default-ptx",
    "tanh-vendor-intrinsic",
    "twin-kernels-merged",
    "unknown-sm",
    "unreachable-fallthrough"
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reproducer {
    kernel: Spanned<String>,
    /// The pointer parameters whose lists the kernel takes by value.
    #[serde(default)]
    records: Vec<String>,
    test: RawTests,
}

pub fn add(export: &Export, bundle: &mut Bundle) -> Result<()> {
    let source = Source::new("built-in reproducers.toml", include_str!("reproducers.toml"));
    let reproducers: IndexMap<String, Reproducer> = source.parse()?;
    let hosts = export.toolbox.project.matrix.hosts;
    let first_program = bundle.programs.len();
    let mut tests = Vec::new();
    for (name, _) in CASES {
        let reproducer = &reproducers[*name];
        let test = reproducer.test.alone(source.locate(&reproducer.kernel), hosts).expand()?.remove(0);
        let callee = Callee { test: &test, params: &test.params, results: &[], returns_array: false };
        let draws = plan::draws(callee, name, export.seed)?;
        let launches = draws.iter().map(|draw| callee.direct_launch(draw, &reproducer.records)).collect();
        bundle.programs.push(plan::program(&format!("{name}.ll"), &test, launches)?);
        tests.push(test);
    }

    let contexts = export.grid.contexts.iter().filter(|context| context.toolchain.host.links_ir());
    let cells = contexts.flat_map(|context| (0..CASES.len()).map(move |case| (case, context)));
    let cells: Vec<_> = cells.filter(|(case, context)| tests[*case].when.holds(*context)).collect();
    let bar = progress::bar(format!("Lowering {}", text::count(CASES.len(), "reproducer")), cells.len());
    let lowered = cells.par_iter().map(|(case, context)| {
        let (name, module) = CASES[*case];
        compile::lower(export.toolbox, context, name, module).inspect(|_| bar.inc(1))
    });
    let mut distinct: IndexMap<_, (Result<CompiledModule, String>, Vec<&Context>)> = IndexMap::new();
    for ((case, context), outcome) in cells.iter().zip(lowered.collect::<Result<Vec<_>>>()?) {
        let code = outcome.as_ref().ok().map(|module| ptx::normal_form(&ptx::Listing::parse(&module.ptx), |_| true));
        distinct.entry((*case, code, is_lockstep(context.target.sm))).or_insert((outcome, Vec::new())).1.push(context);
    }

    for (number, ((case, ..), (outcome, contexts))) in distinct.into_iter().enumerate() {
        let name = reproducers[CASES[case].0].kernel.get_ref();
        let kernel = Kernel {
            // A sanitizer's report is tied to its context by this name.
            symbol: format!("run_{name}_{number}"),
            program: first_program + case,
            context: contexts[0].to_string(),
            contexts: export.describe(contexts),
            is_emulated: false,
            lowerings: Vec::new(),
        };
        match outcome {
            Ok(module) => {
                let ptx = module.ptx.replace(&format!(".entry {name}("), &format!(".entry {}(", kernel.symbol));
                bundle.modules.push(CompiledModule { ptx, kernels: vec![kernel], ..module });
            }
            Err(reason) => bundle.failures.push(kernel.finding(&bundle.programs[kernel.program], None, reason)),
        }
    }
    Ok(())
}
