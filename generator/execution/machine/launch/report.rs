//! What a launch finds wrong, in the terms of the program: threads, lines, buffers and variables.

use super::numbering::Numbering;
use crate::base::symbol;
use crate::execution::machine::memory::Space;
use crate::execution::machine::program::{DYNAMIC_SHARED, PtxProgram};
use crate::execution::machine::thread::Actor;
use crate::languages::ptx;
use itertools::Itertools;
use serde::Serialize;
use std::fmt;

/// An address further than this from every buffer and variable is named after none.
const NEARBY: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ReportKind {
    DataRace,
    OutOfBounds,
    Misaligned,
    UninitialisedRead,
    /// The lanes of a warp wait at two instructions of an aligned barrier.
    DivergentBarrier,
    Deadlock,
    Assertion,
    Trap,
    /// Any other fault that a GPU would raise.
    Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    pub kind: ReportKind,
    /// The whole report as text, which names the parties and the address.
    pub message: String,
    pub parties: Vec<Party>,
    /// The address as an offset in bytes into a buffer or a variable, such as `tile+16`.
    pub address: Option<String>,
}

/// A thread at an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Party {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub instruction: String,
    pub ptx_line: usize,
    /// The `file:line` of the source, if the PTX has line information.
    pub source: Option<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Party {
    /// The source line, or else the line of the PTX.
    pub fn place(&self) -> String {
        self.source.clone().unwrap_or_else(|| format!("PTX line {}", self.ptx_line))
    }

    /// Says that the thread does something at its instruction.
    pub fn does(&self, what: &str) -> String {
        let coordinates = |at: [u32; 3]| match at {
            [x, 0, 0] => x.to_string(),
            _ => format!("({})", at.iter().format(", ")),
        };
        let (thread, block) = (coordinates(self.thread), coordinates(self.block));
        format!("thread {thread} of block {block} {what} at {} (`{}`)", self.place(), self.instruction)
    }
}

/// Turns the machine's numbers and addresses into names.
pub struct Names<'a> {
    pub program: &'a PtxProgram,
    pub numbering: Numbering,
    pub buffers: &'a [(String, u64)],
}

impl Names<'_> {
    pub fn party(&self, Actor { thread, site }: Actor) -> Party {
        let (block, thread) = self.numbering.coordinates(thread);
        let (before, rest) = self.program.text.split_at_checked(site as usize).unwrap_or_default();
        let ptx_line = before.matches('\n').count() + 1;
        let instruction = rest.split(';').next().unwrap_or_default().split_whitespace().join(" ");
        Party { block, thread, instruction, ptx_line, source: ptx::source_line(&self.program.text, ptx_line) }
    }

    /// Names an address after the object that holds it, or else after the nearest one.
    pub fn address(&self, generic: u64) -> String {
        let space = Space::of(generic);
        let address = if space == Space::Shared { super::cluster::without_rank(generic) } else { generic };
        let variables = self.program.variables().iter().map(|it| (it.name.as_str(), it.object.start, it.object.size));
        let buffers = self.buffers.iter().map(|(name, start)| (name.as_str(), *start, 0));
        let dynamic = ("dynamic shared memory", Space::Shared.window() + DYNAMIC_SHARED, 0);
        let distance = |start: u64, size: u64| match address.checked_sub(start) {
            Some(offset) => offset.saturating_sub(size),
            None => start - address,
        };
        let objects = variables.chain(buffers).chain([dynamic]);
        let nearest = objects.min_by_key(|(_, start, size)| distance(*start, *size));
        match nearest.filter(|(_, start, size)| distance(*start, *size) < NEARBY) {
            Some((name, start, _)) => format!("{}{:+}", symbol::readable(name), address.wrapping_sub(start) as i64),
            None => format!("the {space} address {:#x}", address - space.window()),
        }
    }
}
