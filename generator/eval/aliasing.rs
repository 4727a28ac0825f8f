//! Who touched each byte. It tells whether a made-up input breaks what the IR promises about aliasing, and which store
//! wrote a result.

use super::{Location, Program};
use crate::ir::{Attachments, Metadata, MetadataTable};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct AccessLog {
    /// By address: each instruction with whether it wrote, the latest last.
    accesses: BTreeMap<u64, SmallVec<[(Location, bool); 2]>>,
    /// Whether two accesses overlapped that the optimiser may take to be apart.
    pub has_forbidden_overlap: bool,
    pub last_return: Option<Location>,
}

impl AccessLog {
    pub(super) fn note(&mut self, program: &Program, at: Location, bytes: Range<u64>, is_write: bool) {
        let metadata = |at| program.instruction(at).map(|instruction| &instruction.metadata);
        for address in bytes {
            let earlier = self.accesses.entry(address).or_default();
            earlier.retain(|access| *access != (at, is_write));
            let mut conflicting = earlier.iter().filter(|(_, wrote)| *wrote || is_write);
            self.has_forbidden_overlap |= conflicting.any(|(other, _)| {
                let table = &program.module.metadata;
                metadata(at).zip(metadata(*other)).is_some_and(|(a, b)| excludes(table, a, b) || excludes(table, b, a))
            });
            earlier.push((at, is_write));
        }
    }

    pub(super) fn forget(&mut self, bytes: Range<u64>) {
        self.accesses.extract_if(bytes, |_, _| true).for_each(drop);
    }

    pub fn last_writer(&self, address: u64) -> Option<Location> {
        self.accesses.get(&address)?.iter().rev().find(|(_, wrote)| *wrote).map(|(at, _)| *at)
    }
}

/// Whether `a` says that it never overlaps `b`. Where that is in doubt it says yes, which only drops a finding.
fn excludes(table: &MetadataTable, a: &Attachments, b: &Attachments) -> bool {
    let list = |attachments: &'_ Attachments, kind| attachments.get(kind).map(|node| table.members(node).to_vec());
    let access_type = |attachments| list(attachments, "tbaa").and_then(|tag| tag.get(1).cloned());
    let is_out_of_scope = list(a, "noalias").zip(list(b, "alias.scope"));
    a.get("invariant.load").is_some()
        || is_out_of_scope.is_some_and(|(excluded, scopes)| scopes.iter().any(|scope| excluded.contains(scope)))
        || access_type(a).zip(access_type(b)).is_some_and(|(own, other)| {
            let has_path = |attachments| list(attachments, "tbaa").is_some_and(|tag| tag.first() != tag.get(1));
            let is_other_field = own == other && has_path(a) && has_path(b) && a.get("tbaa") != b.get("tbaa");
            is_other_field || !(descends(table, &own, &other) || descends(table, &other, &own))
        })
}

/// In the tree of TBAA's scalar types, where a node's second member is its parent.
fn descends(table: &MetadataTable, node: &Metadata, ancestor: &Metadata) -> bool {
    std::iter::successors(Some(node), |node| table.members(node).get(1)).take(64).any(|node| node == ancestor)
}
