//! Logs which instructions accessed each byte. The log tells whether a made-up input breaks the IR's aliasing promises,
//! and which store wrote a result.

use super::{IrProgram, Location};
use crate::languages::ir::{Attachments, Metadata, MetadataTable};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct AccessLog {
    /// For each address, the instructions that accessed it and whether they wrote, with the most recent last.
    accesses: BTreeMap<u64, SmallVec<[(Location, bool); 2]>>,
    /// The pairs of instructions whose metadata has been compared.
    checked: FxHashSet<(Location, Location)>,
    /// Whether two accesses overlapped that the optimiser may assume not to alias.
    pub has_forbidden_overlap: bool,
    /// Whether one of those was an `!invariant.load`, which is the only such promise that reaches ptxas.
    pub changes_invariant: bool,
    /// Whether inline PTX or an intrinsic may have accessed memory, with promises that are not known.
    pub is_incomplete: bool,
    pub last_return: Option<Location>,
}

impl AccessLog {
    pub(super) fn note(&mut self, program: &IrProgram, at: Location, bytes: Range<u64>, is_write: bool) {
        let metadata = |at| program.instruction(at).map(|instruction| &instruction.metadata);
        let table = &program.module.metadata;
        for address in bytes {
            let earlier = self.accesses.entry(address).or_default();
            if let Some(position) = earlier.iter().rposition(|access| *access == (at, is_write)) {
                // This access has been compared with all the others already, so it only moves to the end.
                earlier[position..].rotate_left(1);
                continue;
            }
            for (other, _) in earlier.iter().filter(|(_, wrote)| *wrote || is_write) {
                if self.checked.insert((at, *other))
                    && let Some((a, b)) = metadata(at).zip(metadata(*other))
                {
                    self.has_forbidden_overlap |= excludes(table, a, b) || excludes(table, b, a);
                    self.changes_invariant |= is_invariant(a) || is_invariant(b);
                }
            }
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

fn is_invariant(access: &Attachments) -> bool {
    access.get("invariant.load").is_some()
}

/// Whether the metadata `a` promises that its access never overlaps that of `b`. In doubt the answer is yes, which only
/// drops a finding.
fn excludes(table: &MetadataTable, a: &Attachments, b: &Attachments) -> bool {
    let (excluded, scopes) = (a.get("noalias"), b.get("alias.scope"));
    let is_out_of_scope =
        |(excluded, scopes)| table.members(scopes).iter().any(|it| table.members(excluded).contains(it));
    is_invariant(a)
        || excluded.zip(scopes).is_some_and(is_out_of_scope)
        || a.get("tbaa").zip(b.get("tbaa")).is_some_and(|(a, b)| !(leads_to(table, a, b) || leads_to(table, b, a)))
}

fn offset(member: Option<&Metadata>) -> u128 {
    if let Some(Metadata::Value(number)) = member { number.unsigned().unwrap_or(0) } else { 0 }
}

/// Whether the path of one TBAA tag passes through the base type of another, at that tag's offset. A tag is a base type,
/// an access type and an offset. A type is a name and then fields with their offsets, and a scalar's field is its parent.
fn leads_to(table: &MetadataTable, tag: &Metadata, other: &Metadata) -> bool {
    let start = |tag| Some((table.members(tag).first()?, offset(table.members(tag).get(2))));
    let path = std::iter::successors(start(tag), |(ty, at)| {
        let mut fields = table.members(ty).get(1..)?.chunks(2).map(|field| (&field[0], offset(field.get(1))));
        fields.rfind(|(_, start)| start <= at).map(|(field, start)| (field, at - start))
    });
    path.take(64).any(|place| Some(place) == start(other))
}
