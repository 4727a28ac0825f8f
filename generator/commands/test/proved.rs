//! The built-in record of proofs, `proofs.lock`: how each built-in revert and repair fared on the pinned toolchains.
//!
//! The record ships in the binary with the code that it speaks of, and the test of the whole matrix compares the two.
//! What a project can vary, its packages and targets, is compared here.

use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::dispatch::{Context, Target};
use crate::shims::spec::{Project, Tool};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

const BUILT_IN: &str = include_str!("../../../proofs.lock");
const HEADING: &str = "# Written by `ptxshim test --write-proofs proofs.lock`. CI proves all of it again.\n";

/// The ways in which a proof passes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passed {
    Needed,
    NoLongerNeeded,
    NotApplied,
}

/// A proof's name, and the [`fingerprint`] of what it states.
pub type Statement = (String, String);

#[derive(Default, Serialize, Deserialize)]
struct RecordFile {
    /// The order that ranges refer to, which the keys of a TOML table do not keep.
    toolchains: Vec<String>,
    /// For each toolchain and target, the fingerprint of its packages and its back end's settings.
    contexts: IndexMap<String, IndexMap<Sm, String>>,
    proofs: IndexMap<String, StoredProof>,
}

#[derive(Serialize, Deserialize)]
struct StoredProof {
    fingerprint: String,
    /// The contexts of each outcome, as in `llvm-15..llvm-17 | sm_60, sm_80`.
    #[serde(flatten)]
    outcomes: BTreeMap<Passed, Vec<String>>,
}

/// The recorded outcomes, by statement and then by the fingerprint of the context.
#[derive(Default)]
pub struct Proved(HashMap<Statement, HashMap<String, Passed>>);

impl Proved {
    /// The built-in record, or an empty one for a project that adds a revert or switches a revert or a repair.
    pub fn built_in(project: &Project) -> Result<Self> {
        if !has_built_in_settings(project)? {
            return Ok(Self::default());
        }
        let proved = toml::from_str(BUILT_IN).ok().and_then(|file: RecordFile| file.expand());
        proved.ok_or_else(|| Error::new("the built-in proofs.lock is damaged"))
    }

    pub fn get(&self, statement: &Statement, context_fingerprint: &str) -> Option<Passed> {
        self.0.get(statement)?.get(context_fingerprint).copied()
    }
}

impl RecordFile {
    fn toolchains_and_targets(&self) -> (Vec<String>, Vec<Sm>) {
        let targets = self.contexts.values().flat_map(IndexMap::keys).copied().sorted().dedup();
        (self.toolchains.clone(), targets.collect())
    }

    fn expand(&self) -> Option<Proved> {
        let ((all_toolchains, all_targets), mut proved) = (self.toolchains_and_targets(), Proved::default());
        for (name, proof) in &self.proofs {
            let outcomes = proved.0.entry((name.clone(), proof.fingerprint.clone())).or_default();
            for (passed, blocks) in &proof.outcomes {
                for block in blocks {
                    let (toolchains, targets) = block.split_once(" | ")?;
                    let toolchains = text::parse_ranges(&all_toolchains, toolchains)?;
                    for (toolchain, sm) in
                        toolchains.iter().cartesian_product(text::parse_ranges(&all_targets, targets)?)
                    {
                        outcomes.insert(self.contexts.get(toolchain)?.get(&sm)?.clone(), *passed);
                    }
                }
            }
        }
        Some(proved)
    }
}

/// Whether the project's reverts and repairs are exactly the built-in ones. One revert can change another's proof.
pub fn has_built_in_settings(project: &Project) -> Result<bool> {
    let is_switched = !project.matrix.reverts.is_empty() || !project.matrix.repairs.is_empty();
    // They are compared by their effect, since a project may hold a copy of the built-in files, as ptxshim's own does.
    let effects = |project: &Project| -> Result<Digest> {
        let reverts = project.reverts()?.iter().map(|it| (&it.name, &it.when, it.is_enabled, &it.actions));
        Ok(Digest::of(&Vec::from_iter(reverts)))
    };
    Ok(!is_switched && effects(project)? == effects(&Project::open(None, project.matrix.hosts)?)?)
}

/// A short digest that is the same on every machine, whichever compiler built ptxshim.
pub fn fingerprint(value: &impl Serialize) -> String {
    Digest::of_bytes(&serde_json::to_vec(value).expect("the value is plain data")).hex()[..16].to_owned()
}

/// Identifies a context by its packages and its back end's settings, whatever its name. It is `None` unless every tool
/// is pinned.
pub fn context_fingerprint(toolbox: &Toolbox, context: &Context) -> Result<Option<String>> {
    let tools = context.toolchain.tools();
    if !tools.into_iter().all(Tool::is_pinned) {
        return Ok(None);
    }
    let mut packages = Vec::new();
    for tool in tools {
        packages
            .push((tool.id(), Vec::from_iter(toolbox.installer.pin(tool)?.into_iter().map(|it| it.sha256).sorted())));
    }
    let Target { sm, cpu, backend_ptx, ptx, ptx_limit, level } = context.target;
    Ok(Some(fingerprint(&(packages, sm, cpu, backend_ptx, ptx, ptx_limit, level))))
}

/// Writes the record of these outcomes, each with its toolchain and target in the grid.
pub fn file_text(toolbox: &Toolbox, grid: &Grid, outcomes: Vec<(Statement, Passed, (&str, Sm))>) -> Result<String> {
    let mut file = RecordFile::default();
    for context in &grid.contexts {
        let (name, sm) = (&context.toolchain.name, context.target.sm);
        if outcomes.iter().any(|(.., place)| *place == (name, sm))
            && let Some(fingerprint) = context_fingerprint(toolbox, context)?
        {
            file.contexts.entry(name.clone()).or_default().insert(sm, fingerprint);
        }
    }
    file.toolchains = file.contexts.keys().cloned().collect();
    let (toolchains, targets) = file.toolchains_and_targets();
    let groups = outcomes.into_iter().map(|(statement, passed, place)| ((statement, passed), place)).into_group_map();
    for (((name, fingerprint), passed), places) in BTreeMap::from_iter(groups) {
        let blocks = text::blocks(&toolchains, &targets, places).into_iter();
        let proof = file.proofs.entry(name).or_insert(StoredProof { fingerprint, outcomes: BTreeMap::new() });
        proof
            .outcomes
            .insert(passed, blocks.map(|(toolchains, targets)| format!("{toolchains} | {targets}")).collect());
    }
    Ok(format!("{HEADING}\n{}", toml::to_string_pretty(&file).expect("the record is plain data")))
}

#[test]
fn the_built_in_record_can_be_read() {
    assert!(!Proved::built_in(&Project::built_in()).unwrap().0.is_empty());
}
