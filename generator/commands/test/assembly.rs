//! Runs ptxas on each distinct PTX once for each target, in batches.

use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::driving::toolchain::{Depth, Toolbox};
use crate::languages::{PtxVersion, Sm, ptx};
use crate::shims::spec::Tool;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;

/// A batch is large enough to amortise starting ptxas. In larger batches it compiles each kernel more slowly.
fn batch_size(depth: Depth) -> usize {
    if depth == Depth::Compile { 48 } else { 512 }
}

#[derive(Clone)]
pub struct Submission {
    pub sm: Sm,
    pub version: PtxVersion,
    /// The digest of the PTX's normal form.
    pub digest: Digest,
    /// The PTX as it was emitted, without its header.
    pub body: Arc<str>,
}

impl Submission {
    /// Renames the module's symbols, so that it can share a batch with any other.
    pub fn of_module(text: &str, sm: Sm) -> Option<Self> {
        let digest = Digest::of(&ptx::normal_form(&ptx::Listing::parse(text), |_| true));
        let body = ptx::with_suffixed_names(ptx::split_header(text).1, &format!("_{}", digest.hex()));
        Some(Self { sm, version: ptx::version_of(text)?, digest, body: body.into() })
    }
}

#[derive(Default)]
pub struct Assembler {
    /// The least version under which each ptxas has accepted each text. A later version only adds to the language.
    accepted: HashMap<Tool, HashMap<(Sm, Digest, Depth), PtxVersion>>,
}

impl Assembler {
    /// For each cell's submissions, ptxas's first complaint, if any. A text is validated for every target that has it, and
    /// compiled to machine code for the oldest of them and for each that no other includes.
    pub fn assemble(&mut self, toolbox: &Toolbox, tool: &Tool, cells: &[&[Submission]]) -> Result<Vec<Option<String>>> {
        let submissions = &Vec::from_iter(cells.iter().copied().flatten());
        let mut ends = submissions.iter().map(|it| (it.digest, it.sm)).unique().into_group_map();
        for targets in ends.values_mut() {
            *targets = Sm::richest(targets).chain(targets.iter().copied().min()).collect();
        }
        let depth = |it: &Submission| if ends[&it.digest].contains(&it.sm) { Depth::Compile } else { Depth::Validate };
        let key = |it: &Submission| (it.sm, it.digest, depth(it));
        let accepted = self.accepted.entry(tool.clone()).or_default();
        // Compiling a text validates it too.
        let is_accepted = |it: &Submission| {
            let least = |depth| accepted.get(&(it.sm, it.digest, depth));
            [depth(it), Depth::Compile].into_iter().filter_map(least).any(|least| *least <= it.version)
        };

        let mut groups: IndexMap<_, IndexMap<Digest, &Submission>> = IndexMap::new();
        for it in submissions.iter().filter(|it| !is_accepted(it)) {
            groups.entry((it.sm, it.version, depth(it))).or_default().insert(it.digest, it);
        }
        let groups: Vec<Vec<&Submission>> = groups.into_values().map(|group| group.into_values().collect()).collect();
        let batches: Vec<_> = groups.iter().flat_map(|group| group.chunks(batch_size(depth(group[0])))).collect();
        let ptxas = toolbox.ptxas(tool)?;
        let verdicts = batches.par_iter().with_max_len(1).map(|batch| {
            let bodies: Vec<&str> = batch.iter().map(|it| &*it.body).collect();
            ptxas.assemble_each(&bodies, batch[0].sm, batch[0].version, depth(batch[0]))
        });
        let verdicts: Vec<_> = verdicts.collect::<Result<_>>()?;

        let mut complaints = HashMap::new();
        for (it, verdict) in groups.iter().flatten().zip(verdicts.into_iter().flatten()) {
            match verdict {
                Ok(()) => drop(accepted.insert(key(it), it.version)),
                Err(rejection) => {
                    drop(complaints.insert((key(it), it.version), format!("ptxas rejects it: {rejection}")))
                }
            }
        }
        let complaint = |it: &Submission| complaints.get(&(key(it), it.version)).cloned();
        Ok(cells.iter().map(|cell| cell.iter().find_map(complaint)).collect())
    }
}
