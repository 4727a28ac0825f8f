//! Seeded kernels that hold the PTX machine against a GPU: one for each form of instruction, random chains of those,
//! variables with initial values, matrix products and tensor copies. They are PTX, so they need no toolchain.

mod cooperative;
mod form;
mod kernel;
mod matrix;
mod operand;
mod tensor;
mod variable;

use super::bundle::{Bundle, CompiledModule, Kernel, Launch, TestCase, Tolerance};
use crate::execution::machine::mix;
use crate::languages::ptx;
use fastrand::Rng;
use form::Form;
use itertools::Itertools;
use kernel::Builder;
use rayon::prelude::*;

/// The target and the PTX version of the kernels for single instructions, and those of the kernels for matrices and tensors.
const PLAIN: (&str, &str) = ("sm_90", "8.3");
const HOPPER: (&str, &str) = ("sm_90a", "8.5");
const TENSOR_COPIES: usize = 256;
const KERNELS_IN_MODULE: usize = 64;
/// Of the random kernels, one in this many reads a variable.
const VARIABLE_SHARE: usize = 8;

/// A kernel for each form, `count` random ones, one for each matrix product, and some that copy tensors.
pub fn generated(seed: u64, count: usize) -> Bundle {
    let forms = form::all();
    // Forms are grouped by mnemonic, since the many forms of `cvt` would otherwise crowd out the rest.
    let plain = forms.iter().filter(|form| form.is_plain()).into_group_map_by(|form| form.text.split('.').next());
    let families = plain.into_iter().sorted_by_key(|(mnemonic, _)| *mnemonic).map(|(_, forms)| forms).collect_vec();
    let (products, plain_count) = (matrix::all(), forms.len() + count);
    let build = |index: usize| {
        let (rng, symbol) = (&mut Rng::with_seed(mix(seed, index as u64)), format!("generated_{index}"));
        let (ptx, launch) = match forms.get(index) {
            Some(form) => alone(form, &symbol, rng),
            None if index >= plain_count => match products.get(index - plain_count) {
                Some(product) => product.kernel(&symbol, rng),
                None => tensor::kernel(&symbol, rng),
            },
            None if index.is_multiple_of(VARIABLE_SHARE) => variable::kernel(&symbol, rng),
            None => chain(&families, &symbol, rng),
        };
        let (tolerance, skip_under) = (Tolerance::default(), Vec::new());
        (ptx, TestCase { name: symbol, launches: vec![launch], tolerance, unordered: false, traps: false, skip_under })
    };
    let total = plain_count + products.len() + TENSOR_COPIES;
    let (texts, programs): (Vec<String>, Vec<TestCase>) = (0..total).into_par_iter().map(build).unzip();

    let mut modules = Vec::new();
    for ((target, version), numbers) in [(PLAIN, 0..plain_count), (HOPPER, plain_count..total)] {
        let (sm, version) = (target.parse().expect("a target"), version.parse().expect("a version"));
        let kernel = |program: usize| Kernel {
            symbol: programs[program].name.clone(),
            program,
            context: target.into(),
            contexts: target.into(),
            is_emulated: false,
            lowerings: Vec::new(),
        };
        let module = |(texts, first): (&[String], usize)| CompiledModule {
            sm,
            version,
            ptx: format!("{}\n{}", ptx::header(version, sm), texts.join("\n")),
            kernels: (first..first + texts.len()).map(kernel).collect(),
        };
        let firsts = numbers.clone().step_by(KERNELS_IN_MODULE);
        modules.extend(texts[numbers].chunks(KERNELS_IN_MODULE).zip(firsts).map(module));
    }
    Bundle { seed, exclusions: Vec::new(), shims: Vec::new(), programs, modules, failures: Vec::new() }
}

fn alone(form: &Form, symbol: &str, rng: &mut Rng) -> (String, Launch) {
    let mut builder = Builder::new(rng);
    builder.add(form, false);
    builder.finish(symbol)
}

fn chain(families: &[Vec<&Form>], symbol: &str, rng: &mut Rng) -> (String, Launch) {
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
    builder.finish(symbol)
}
