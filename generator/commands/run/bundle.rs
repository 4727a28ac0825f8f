//! Everything that a run needs besides the driver: PTX, inputs and expected outputs.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::format::Format;
use crate::execution::machine::TensorMap;
use crate::languages::{Geometry, PtxVersion, Sm};
use crate::shims::spec::{Exclusion, SanitizerTool};

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub seed: u64,
    pub exclusions: Vec<Exclusion>,
    pub shims: Vec<Subject>,
    pub programs: Vec<TestCase>,
    pub modules: Vec<CompiledModule>,
    /// The programs that a context should have compiled and did not.
    pub failures: Vec<Finding>,
}

/// A shim that the run is to execute.
#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    /// The shim's distinct lowerings, which are numbered across the bundle, each with the contexts that get it.
    pub lowerings: Vec<(usize, String)>,
    /// The reason that the shim's file gives for having no test.
    pub skip: Option<String>,
    #[serde(default)]
    pub provenance: Option<Provenance>,
}

/// What a record of the run needs to know about a shim.
#[derive(Serialize, Deserialize)]
pub struct Provenance {
    /// A digest of the shim's code.
    pub code: String,
    /// For each target that does not refuse the shim, the numbers of the lowerings that it gets.
    pub targets: BTreeMap<Sm, Vec<usize>>,
}

/// One test of a shim's variant, or of a reproducer: its inputs and expected outputs, which all its kernels share.
#[derive(Default, Serialize, Deserialize)]
pub struct TestCase {
    pub name: String,
    pub launches: Vec<Launch>,
    pub tolerance: Tolerance,
    pub unordered: bool,
    pub traps: bool,
    pub skip_under: Vec<(SanitizerTool, String)>,
    /// Why a GPU cannot run the test.
    #[serde(default)]
    pub machine_only: Option<String>,
    #[serde(default)]
    pub tensor_maps: Vec<TestMap>,
}

/// In each row, the list of the buffer `pointer` holds this map of the list of the buffer `tensor`.
#[derive(Serialize, Deserialize)]
pub struct TestMap {
    pub pointer: String,
    pub tensor: String,
    pub map: TensorMap,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tolerance {
    pub ulps: Option<u32>,
    pub absolute: Option<f64>,
    pub relative: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub geometry: Geometry,
    /// The text of the rows. Each has an equal share of every buffer.
    pub rows: Vec<String>,
    /// The kernel's parameters.
    pub buffers: Vec<Buffer>,
}

#[derive(Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub role: Role,
    pub format: Format,
    /// Whether two numbers make one value.
    pub pair: bool,
    pub before: ByteBuf,
    /// The expected contents after the launch. It is empty if the buffer is not read back.
    pub after: ByteBuf,
    /// The ranges of numbers that follow a rule and need not equal `after`, in ascending order.
    pub rules: Vec<(Range<usize>, Rule)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// The buffer's bytes are passed by value.
    Value,
    /// The buffer holds one value for each thread.
    Argument,
    Result,
    /// The buffer holds copies of a list, each `stride` values long, whose first element follows `guard` values.
    Memory {
        stride: usize,
        guard: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    Any,
    Nan,
    Native,
    /// The number's [`Format::rank`] must lie between these two, inclusive.
    Ranks(i128, i128),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Want {
    Exactly(u64),
    Loosely(Rule),
}

#[derive(Serialize, Deserialize)]
pub struct CompiledModule {
    pub sm: Sm,
    pub version: PtxVersion,
    /// The module's text, which is stored in a file of its own so that people can read it.
    #[serde(skip)]
    pub ptx: String,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Kernel {
    pub symbol: String,
    pub program: usize,
    /// The context that compiled the kernel.
    pub context: String,
    /// All the contexts that the kernel stands for.
    pub contexts: String,
    pub is_emulated: bool,
    /// The numbers of the distinct lowerings that the kernel calls.
    pub lowerings: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The name of the shim or the reproducer.
    pub name: String,
    /// All the contexts that have the same lowering.
    pub contexts: String,
    /// The context that compiled the code that ran.
    pub compiled_by: Option<String>,
    pub tool: Option<SanitizerTool>,
    pub message: String,
}

impl Kernel {
    pub fn finding(&self, program: &TestCase, tool: Option<SanitizerTool>, message: String) -> Finding {
        Finding {
            name: program.name.clone(),
            contexts: self.contexts.clone(),
            compiled_by: Some(self.context.clone()),
            tool,
            message,
        }
    }
}

impl Buffer {
    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Result | Role::Memory { .. })
    }

    /// How many numbers make one value.
    pub fn width(&self) -> usize {
        1 + usize::from(self.pair)
    }

    pub fn expect(&mut self, want: Want) {
        let index = self.after.len() / self.format.bytes();
        match (want, self.rules.last_mut()) {
            (Want::Exactly(bits), _) => return self.format.append(&mut self.after, bits),
            (Want::Loosely(rule), Some((range, last))) if range.end == index && *last == rule => range.end += 1,
            (Want::Loosely(rule), _) => self.rules.push((index..index + 1, rule)),
        }
        self.format.append(&mut self.after, 0);
    }

    pub fn want(&self, index: usize) -> Want {
        match self.rules.get(self.rules.partition_point(|(range, _)| range.end <= index)) {
            Some((range, rule)) if range.contains(&index) => Want::Loosely(*rule),
            _ => Want::Exactly(self.format.read(&self.after, index)),
        }
    }
}

impl Bundle {
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.modules.iter().flat_map(|module| &module.kernels)
    }
}
