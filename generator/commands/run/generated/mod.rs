//! Seeded kernels that hold the PTX machine against a GPU: one for each form of instruction, random chains of those, and
//! variables with initial values. They are written as PTX, so they need no toolchain.

mod form;
mod kernel;
mod operand;
mod variable;

use super::bundle::{Bundle, CompiledModule, Kernel, Launch, TestCase, Tolerance};
use crate::execution::machine::mix;
use crate::languages::ptx;
use fastrand::Rng;
use form::Form;
use itertools::Itertools;
use kernel::Builder;
use rayon::prelude::*;

const TARGET: &str = "sm_90";
const VERSION: &str = "8.3";
const KERNELS_IN_MODULE: usize = 64;
/// Of the random kernels, one in this many reads a variable.
const VARIABLE_SHARE: usize = 8;

/// A kernel for each form, and `count` random ones.
pub fn generated(seed: u64, count: usize) -> Bundle {
    let forms = form::all();
    // Forms are grouped by mnemonic, since the many forms of `cvt` would otherwise crowd out the rest.
    let plain = forms.iter().filter(|form| form.is_plain()).into_group_map_by(|form| form.text.split('.').next());
    let families = plain.into_iter().sorted_by_key(|(mnemonic, _)| *mnemonic).map(|(_, forms)| forms).collect_vec();
    let build = |index: usize| {
        let (rng, symbol) = (&mut Rng::with_seed(mix(seed, index as u64)), format!("generated_{index}"));
        let (ptx, launch) = match forms.get(index) {
            Some(form) => alone(form, &symbol, rng),
            None if index.is_multiple_of(VARIABLE_SHARE) => variable::kernel(&symbol, rng),
            None => chain(&families, &symbol, rng),
        };
        let (tolerance, skip_under) = (Tolerance::default(), Vec::new());
        (ptx, TestCase { name: symbol, launches: vec![launch], tolerance, unordered: false, traps: false, skip_under })
    };
    let (texts, programs): (Vec<String>, Vec<TestCase>) = (0..forms.len() + count).into_par_iter().map(build).unzip();

    let (sm, version) = (TARGET.parse().expect("a target"), VERSION.parse().expect("a version"));
    let kernel = |program: usize| Kernel {
        symbol: programs[program].name.clone(),
        program,
        context: TARGET.into(),
        contexts: TARGET.into(),
        is_emulated: false,
        lowerings: Vec::new(),
    };
    let module = |(texts, first): (&[String], usize)| CompiledModule {
        sm,
        version,
        ptx: format!("{}\n{}", ptx::header(version, sm), texts.join("\n")),
        kernels: (first..first + texts.len()).map(kernel).collect(),
    };
    let modules = texts.chunks(KERNELS_IN_MODULE).zip((0..).step_by(KERNELS_IN_MODULE)).map(module).collect();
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
