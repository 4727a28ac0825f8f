//! The result of a launch.

use super::Buffer;
use crate::base::error::{Error, Result};
use crate::execution::machine::Report as Defect;
use crate::shims::spec::unknown;
use indexmap::IndexMap;

/// How a launch ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// Every thread ran to its end. There may still be defects, such as a data race.
    Finished,
    /// The kernel faulted, trapped, deadlocked or used up its steps. The text says which.
    Stopped(String),
    /// The machine cannot run the kernel, for this reason. That says nothing about the kernel.
    Unsupported(String),
}

/// How far one element of a result can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    Exact,
    /// The value is one of several right ones, as that of an approximate instruction is.
    Uncertain,
    /// The value is garbage.
    Undefined,
}

/// What a launch did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Launched {
    /// How it ended.
    pub end: End,
    /// What the sanitizers found, followed by the fault or the failed assertion that stopped the kernel, if any.
    pub defects: Vec<Defect>,
    /// What the kernel printed.
    pub printed: String,
    /// What the user should know although it is no defect.
    pub notes: Vec<String>,
    /// The number of instructions that all threads together executed.
    pub steps: u64,
    /// Whether several threads updated one address atomically, so that another schedule may give other results.
    pub was_contended: bool,
    pub(crate) buffers: IndexMap<String, Buffer>,
    /// The mark of each element, for the buffers that have any inexact one.
    pub(crate) marks: IndexMap<String, Vec<Mark>>,
}

impl Launched {
    pub(crate) fn new(end: End, printed: String, buffers: IndexMap<String, Buffer>) -> Self {
        let (defects, notes, marks) = Default::default();
        Self { end, defects, printed, notes, steps: 0, was_contended: false, buffers, marks }
    }

    /// Whether the kernel ran to its end with no defect.
    pub fn is_clean(&self) -> bool {
        self.end == End::Finished && self.defects.is_empty()
    }

    /// What a buffer, or a variable that was to be read, holds at the end. It is an error if the kernel did not finish.
    pub fn buffer(&self, name: &str) -> Result<&Buffer> {
        if let End::Stopped(why) | End::Unsupported(why) = &self.end {
            return Err(Error::new(format!("the launch has no results: {why}")));
        }
        let names = || Vec::from_iter(self.buffers.keys().map(String::as_str));
        self.buffers.get(name).ok_or_else(|| Error::new(unknown("buffer", name, &names())))
    }

    /// All buffers with their names, and then the variables that were to be read. There are none unless the kernel
    /// finished.
    pub fn buffers(&self) -> impl Iterator<Item = (&str, &Buffer)> {
        self.buffers.iter().map(|(name, buffer)| (name.as_str(), buffer))
    }

    pub(crate) fn mark(&self, buffer: &str, index: usize) -> Mark {
        self.marks.get(buffer).map_or(Mark::Exact, |marks| marks[index])
    }
}
