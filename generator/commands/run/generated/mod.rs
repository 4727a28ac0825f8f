//! Seeded kernels that hold the PTX machine against a GPU: one for each form of instruction, random chains of those,
//! variables with initial values, matrix products and tensor copies. They are PTX, so they need no toolchain.

mod cooperative;
mod form;
mod kernel;
mod matrix;
mod operand;
mod tensor;
mod variable;

use super::assembler::Assembler;
use super::bundle::{Bundle, CompiledModule, Kernel, Launch, TestCase};
use crate::base::error::Result;
use crate::execution::machine::mix;
use crate::languages::{PtxVersion, Sm, ptx};
use fastrand::Rng;
use form::Form;
use indexmap::IndexMap;
use itertools::Itertools;
use kernel::Builder;
use rayon::prelude::*;

/// The target and the PTX version of the kernels for single instructions, and those of the kernels for matrices and tensors.
const PLAIN: (&str, &str) = ("sm_90", "8.3");
const HOPPER: (&str, &str) = ("sm_90a", "8.5");
const TENSOR_COPIES: usize = 256;
const KERNELS_IN_MODULE: usize = 64;
/// Of the random kernels, one in this many reads a variable, and another computes on its parameters.
const VARIABLE_SHARE: usize = 8;

/// The kernels, which have no header yet.
pub struct Generated {
    seed: u64,
    texts: Vec<String>,
    programs: Vec<TestCase>,
    /// The number of kernels before those for matrices and tensors.
    plain_count: usize,
    /// The number of kernels before those that need a later target than sm_90.
    hopper_count: usize,
}

impl Generated {
    /// A kernel for each form, `count` random ones, one for each matrix product, and some that copy tensors. A `sample`
    /// keeps that many of them.
    pub fn new(seed: u64, count: usize, sample: Option<usize>) -> Self {
        let [forms, later_forms] = form::all();
        // Forms are grouped by mnemonic, since the many forms of `cvt` would otherwise crowd out the rest.
        let plain = forms.iter().filter(|form| form.is_plain()).into_group_map_by(|form| form.text.split('.').next());
        let families = plain.into_iter().sorted_by_key(|(mnemonic, _)| *mnemonic).map(|(_, forms)| forms).collect_vec();
        let (products, plain_count) = (matrix::all(), forms.len() + count);
        let hopper_count = plain_count + products.len() + TENSOR_COPIES;
        let build = |index: usize| {
            let (rng, symbol) = (&mut Rng::with_seed(mix(seed, index as u64)), format!("generated_{index}"));
            let once = |(ptx, launch)| (ptx, vec![launch]);
            let (ptx, launches) = match forms.get(index) {
                Some(form) => alone(form, &symbol, rng),
                None if index >= hopper_count => alone(&later_forms[index - hopper_count], &symbol, rng),
                None if index >= plain_count => match products.get(index - plain_count) {
                    Some(product) => once(product.kernel(&symbol, rng)),
                    None => once(tensor::kernel(&symbol, rng)),
                },
                None if index.is_multiple_of(VARIABLE_SHARE) => once(variable::kernel(&symbol, rng)),
                None => chain(&families, &symbol, index % VARIABLE_SHARE == 1, rng),
            };
            (ptx, TestCase { name: symbol, launches, ..TestCase::default() })
        };
        let total = hopper_count + later_forms.len();
        let mut indices = Rng::with_seed(seed).choose_multiple(0..total, sample.map_or(total, |size| size.min(total)));
        indices.sort();
        let [plain_count, hopper_count] =
            [plain_count, hopper_count].map(|end| indices.partition_point(|index| *index < end));
        let (texts, programs) = indices.into_par_iter().map(build).unzip();
        Self { seed, texts, programs, plain_count, hopper_count }
    }

    /// The kernels for sm_90.
    pub fn bundle(self) -> Bundle {
        let groups = [(PLAIN, 0..self.plain_count), (HOPPER, self.plain_count..self.hopper_count)];
        let modules = groups.into_iter().flat_map(|((sm, version), numbers)| {
            self.modules(sm.parse().expect("a target"), version.parse().expect("a version"), &Vec::from_iter(numbers))
        });
        let modules = modules.collect();
        self.with(modules)
    }

    /// The kernels that ptxas accepts for each target, and for each target the number of the others.
    pub fn bundle_for(self, assembler: &Assembler, targets: &[Sm]) -> Result<(Bundle, IndexMap<Sm, usize>)> {
        let (mut modules, mut left_out) = (Vec::new(), IndexMap::new());
        let (texts, hopper) =
            (Vec::from_iter(self.texts.iter().map(String::as_str)), HOPPER.0.parse().expect("a target"));
        for &sm in targets.iter().unique().chain(targets.is_empty().then_some(&hopper)) {
            let verdicts = texts.par_chunks(KERNELS_IN_MODULE).map(|texts| assembler.accepts(texts, sm));
            let verdicts = verdicts.collect::<Result<Vec<_>>>()?.concat();
            let numbers = verdicts.iter().positions(|is_accepted| *is_accepted).collect_vec();
            if numbers.len() < texts.len() {
                left_out.insert(sm, texts.len() - numbers.len());
            }
            modules.extend(self.modules(sm, assembler.newest_ptx(sm)?, &numbers));
        }
        Ok((self.with(modules), left_out))
    }

    fn modules(&self, sm: Sm, version: PtxVersion, numbers: &[usize]) -> Vec<CompiledModule> {
        let kernel = |&program: &usize| Kernel {
            symbol: self.programs[program].name.clone(),
            program,
            context: sm.to_string(),
            contexts: sm.to_string(),
            is_emulated: false,
            lowerings: Vec::new(),
        };
        let module = |numbers: &[usize]| CompiledModule {
            sm,
            version,
            ptx: format!("{}\n{}", ptx::header(version, sm), numbers.iter().map(|it| &self.texts[*it]).format("\n")),
            kernels: numbers.iter().map(kernel).collect(),
        };
        numbers.chunks(KERNELS_IN_MODULE).map(module).collect()
    }

    fn with(self, modules: Vec<CompiledModule>) -> Bundle {
        let Self { seed, programs, .. } = self;
        Bundle { seed, exclusions: Vec::new(), shims: Vec::new(), programs, modules, failures: Vec::new() }
    }
}

fn alone(form: &Form, symbol: &str, rng: &mut Rng) -> (String, Vec<Launch>) {
    let mut builder = Builder::new(rng);
    builder.add(form, false);
    builder.finish(symbol, false)
}

fn chain(families: &[Vec<&Form>], symbol: &str, is_uniform: bool, rng: &mut Rng) -> (String, Vec<Launch>) {
    let length = rng.usize(1..=5);
    let mut links: Vec<&Form> = Vec::new();
    while links.len() < length {
        let family = &families[rng.usize(..families.len())];
        let form = family[rng.usize(..family.len())];
        if links.last().is_none_or(|last| form.can_follow(last)) {
            links.push(form);
        }
    }
    let mut builder = Builder::new(rng);
    links.into_iter().for_each(|form| builder.add(form, true));
    builder.finish(symbol, is_uniform)
}
