//! A generated program of either kind, and the module that holds several.

use super::chain::Chain;
use super::threads::Threaded;
use super::{expected, kernel, reduce};
use crate::base::cache::Digest;
use crate::commands::run::TestCase;
use crate::execution::eval::Compile;
use crate::execution::machine::mix;
use crate::languages::{Sm, ir};
use fastrand::Rng;
use indexmap::IndexSet;
use itertools::Itertools;

/// Every global of a program starts with this and [`DIGITS`] digits, by which its PTX is found in a module of many.
pub const PREFIX: &str = "conform_";
pub const DIGITS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Program {
    /// A program for one thread.
    Chain(Chain),
    Threaded(Threaded),
}

/// Writes the programs as one module. Each comes with the name of its kernel.
pub fn module<'a>(programs: impl IntoIterator<Item = (&'a Program, String)>) -> String {
    let mut globals = IndexSet::new();
    let kernels = programs.into_iter().map(|(program, symbol)| match program {
        Program::Chain(chain) => indented(&chain.write(&symbol, &mut globals)),
        Program::Threaded(threaded) => indented(&threaded.write(&symbol, &mut globals)),
    });
    let kernels = kernels.collect_vec();
    let globals = globals.into_iter().map(|global| indented(&global));
    let globals = Some(globals.collect::<String>()).filter(|text| !text.is_empty());
    ["target triple = \"nvptx64-nvidia-cuda\"\n".to_owned()].into_iter().chain(globals).chain(kernels).join("\n")
}

/// Parses a program under this name, with a data layout, for the evaluator.
pub fn parse(program: &Program, symbol: &str) -> Result<ir::Module, String> {
    let text = format!("target datalayout = \"{}\"\n{}", kernel::LAYOUT, module([(program, symbol.to_owned())]));
    ir::Module::parse(&text).map_err(|error| error.to_string())
}

fn indented(text: &str) -> String {
    let is_outer =
        |line: &str| line.ends_with([':', '{']) || line.starts_with(['@', '}']) || line.starts_with("declare");
    text.lines().map(|line| format!("{}{line}\n", if is_outer(line) { "" } else { "  " })).collect()
}

impl Program {
    pub fn name(&self) -> &str {
        let (Self::Chain(Chain { name, .. }) | Self::Threaded(Threaded { name, .. })) = self;
        name
    }

    /// The kernel's name, which depends on the program's name alone. Validation seeds its inputs with it, so they stay
    /// the same during a reduction.
    pub fn symbol(&self) -> String {
        format!("{PREFIX}{}", &Digest::of_bytes(self.name().as_bytes()).hex()[..DIGITS])
    }

    pub fn text(&self) -> String {
        module([(self, self.symbol())])
    }

    pub fn parse(&self) -> Result<ir::Module, String> {
        parse(self, &self.symbol())
    }

    /// Whether the target has the warp operations that the program uses.
    pub fn suits(&self, sm: Sm) -> bool {
        !matches!(self, Self::Threaded(threaded) if threaded.least_sm() > sm.number)
    }

    /// The operations in the program, which name its fault once it is reduced.
    pub fn operations(&self) -> String {
        match self {
            Self::Chain(chain) => chain.steps.iter().map(|step| &step.template.name).join(", "),
            Self::Threaded(threaded) => threaded.operations().join(", "),
        }
    }

    /// The smaller programs to try in a reduction, starting with those that remove the most.
    pub fn smaller(&self) -> Vec<Self> {
        match self {
            Self::Chain(chain) => reduce::smaller_chains(chain).into_iter().map(Self::Chain).collect(),
            Self::Threaded(threaded) => threaded.smaller().into_iter().map(Self::Threaded).collect(),
        }
    }

    /// Makes a test of at most `count` launches, each with the results that it must give. `compile` gives
    /// inline PTX and NVVM intrinsics their meaning.
    pub fn test(&self, seed: u64, count: usize, compile: &Compile) -> TestCase {
        let rng = &mut Rng::with_seed(self.name().bytes().fold(seed, |hash, byte| mix(hash, byte.into())));
        let launches = match self {
            Self::Chain(chain) => expected::launches(self, chain, rng, count, compile),
            Self::Threaded(threaded) => threaded.launches(rng, count),
        };
        TestCase { name: self.name().to_owned(), launches, ..TestCase::default() }
    }
}
