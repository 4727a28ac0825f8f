//! Has ptxas assemble each distinct PTX once, many cells to a run.

use crate::error::Result;
use crate::ptx;
use crate::spec::{PtxVersion, Sm, Tool};
use crate::toolchain::{Digest, Toolbox};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::HashMap;

/// Large enough to hide ptxas's start. Past it, ptxas takes longer for each kernel.
const BATCH: usize = 48;

pub struct Submission {
    pub sm: Sm,
    pub version: PtxVersion,
    /// Of the normal form.
    pub digest: Digest,
    /// The PTX as it was emitted, without its header.
    pub body: String,
}

impl Submission {
    /// Any PTX, under names that no other submission has.
    pub fn of_module(text: &str, sm: Sm) -> Option<Self> {
        let digest = Digest::of(&ptx::normal_form(&ptx::Module::parse(text), |_| true));
        let body = ptx::with_suffixed_names(ptx::split_header(text).1, &format!("_{}", digest.hex()));
        Some(Self { sm, version: ptx::version_of(text)?, digest, body })
    }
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
        let mut groups: IndexMap<(Sm, PtxVersion), IndexMap<Digest, &Submission>> = IndexMap::new();
        for submission in submissions {
            if self.accepted.get(&key(submission)).is_none_or(|version| *version > submission.version) {
                groups.entry((submission.sm, submission.version)).or_default().insert(submission.digest, submission);
            }
        }
        let groups: Vec<Vec<&Submission>> = groups.into_values().map(|group| group.into_values().collect()).collect();
        let batches: Vec<&[&Submission]> = groups.iter().flat_map(|group| group.chunks(BATCH)).collect();
        let ptxas = toolbox.ptxas(tool)?;
        let verdicts = batches.par_iter().with_max_len(1).map(|batch| {
            let bodies: Vec<&str> = batch.iter().map(|submission| submission.body.as_str()).collect();
            ptxas.assemble_each(&bodies, batch[0].sm, batch[0].version)
        });
        let verdicts: Vec<_> = verdicts.collect::<Result<_>>()?;

        let mut complaints = HashMap::new();
        for (submission, verdict) in groups.iter().flatten().zip(verdicts.into_iter().flatten()) {
            match verdict {
                Ok(()) => drop(self.accepted.insert(key(submission), submission.version)),
                Err(rejection) => drop(complaints.insert((key(submission), submission.version), rejection)),
            }
        }
        let complaint = |submission: &&Submission| complaints.get(&(key(submission), submission.version));
        Ok(submissions.iter().map(complaint).map(|found| found.map(|it| format!("ptxas rejects it: {it}"))).collect())
    }
}
