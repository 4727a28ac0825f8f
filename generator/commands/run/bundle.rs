//! Everything that a run needs besides the driver: PTX, inputs and expected outputs.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::format::Format;
use crate::languages::{Geometry, PtxVersion, Sm};
use crate::shims::spec::{Exclusion, SanitizerTool};

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub seed: u64,
    pub exclusions: Vec<Exclusion>,
    pub shims: Vec<Subject>,
    pub programs: Vec<Program>,
    pub modules: Vec<CompiledModule>,
    /// Programs that a context should have compiled, and did not.
    pub failures: Vec<Finding>,
}

/// A shim that the run is to execute.
#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    /// Its distinct lowerings, which are numbered across the bundle, each with the contexts that get it.
    pub lowerings: Vec<(usize, String)>,
    /// What its file gives as the reason for having no test.
    pub skip: Option<String>,
}

/// One test of a shim's variant, or of a reproducer: its inputs and expected outputs, which all its kernels share.
#[derive(Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    pub launches: Vec<Launch>,
    pub tolerance: Tolerance,
    pub unordered: bool,
    pub traps: bool,
    pub skip_under: Vec<(SanitizerTool, String)>,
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
    /// Empty if it is not read back.
    pub after: ByteBuf,
    /// The numbers that need not equal `after`, in order.
    pub rules: Vec<(Range<usize>, Rule)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Passed by value.
    Value,
    /// One value for each thread.
    Argument,
    Result,
    /// Copies of a list, each `stride` values long, whose first element follows `guard` values.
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
    /// From one [`Format::rank`] to another, inclusive.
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
    /// Kept in a file of its own, for people to read.
    #[serde(skip)]
    pub ptx: String,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Kernel {
    pub symbol: String,
    pub program: usize,
    /// The context that compiled it.
    pub context: String,
    /// All contexts that it stands for.
    pub contexts: String,
    pub is_emulated: bool,
    /// The distinct lowerings that it calls.
    pub lowerings: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The shim or reproducer.
    pub name: String,
    /// Every context with the same lowering.
    pub contexts: String,
    /// The one of them whose code ran.
    pub compiled_by: Option<String>,
    pub tool: Option<SanitizerTool>,
    pub message: String,
}

impl Kernel {
    pub fn finding(&self, program: &Program, tool: Option<SanitizerTool>, message: String) -> Finding {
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
