//! Has ptxas assemble each distinct PTX once, many cells to a run.

use crate::error::Result;
use crate::spec::{PtxVersion, Sm, Tool};
use crate::toolchain::{Digest, Toolbox};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::HashMap;

/// Large enough to hide ptxas's start, and small enough to share out over the cores.
const BATCH: usize = 128;

pub struct Submission {
    pub sm: Sm,
    pub version: PtxVersion,
    /// Of the normal form.
    pub digest: Digest,
    /// The PTX as it was emitted, without its header.
    pub body: String,
}

#[derive(Default)]
pub struct Assembler {
    /// The least version under which each text has been accepted. A later version only adds to the language.
    accepted: HashMap<(Tool, Sm, Digest), PtxVersion>,
}

impl Assembler {
    /// For each submission, ptxas's complaint if it has one.
    pub fn assemble(
        &mut self,
        toolbox: &Toolbox,
        tool: &Tool,
        submissions: &[&Submission],
    ) -> Result<Vec<Option<String>>> {
        let key = |submission: &Submission| (tool.clone(), submission.sm, submission.digest);
        let mut groups: IndexMap<(Sm, PtxVersion), Vec<usize>> = IndexMap::new();
        for (index, submission) in submissions.iter().enumerate() {
            if self.accepted.get(&key(submission)).is_none_or(|version| *version > submission.version) {
                groups.entry((submission.sm, submission.version)).or_default().push(index);
            }
        }
        let batches: Vec<_> = groups
            .iter()
            .flat_map(|(header, members)| members.chunks(BATCH).map(move |batch| (header, batch)))
            .collect();
        let ptxas = toolbox.ptxas(tool)?;
        let verdicts = batches.par_iter().map(|((sm, version), batch)| {
            let bodies: Vec<&str> = batch.iter().map(|index| submissions[*index].body.as_str()).collect();
            ptxas.assemble_each(&bodies, *sm, *version)
        });
        let verdicts: Vec<_> = verdicts.collect::<Result<_>>()?;

        let mut complaints = vec![None; submissions.len()];
        for (&index, verdict) in batches.iter().flat_map(|(_, batch)| *batch).zip(verdicts.into_iter().flatten()) {
            match verdict {
                Ok(()) => drop(self.accepted.insert(key(submissions[index]), submissions[index].version)),
                Err(rejection) => complaints[index] = Some(format!("ptxas rejects it: {rejection}")),
            }
        }
        Ok(complaints)
    }
}
