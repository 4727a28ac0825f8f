//! The packages that each tool is pinned to, and the facts measured about the tools.

use super::{Call, Effects, Wrappers};
use crate::languages::{PtxVersion, Sm};
use semver::Version;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    /// The facts about each tool, by [`Tool::id`](super::Tool::id).
    pub tools: BTreeMap<String, ToolFacts>,
    pub intrinsics: BTreeMap<Call, IntrinsicFacts>,
    pub wrappers: Wrappers,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolFacts {
    /// The tool's own version, once measured.
    pub version: Option<Version>,
    /// The facts about the LLVM that the tool is or contains.
    pub llvm: Option<LlvmFacts>,
    pub ptxas: Option<PtxasFacts>,
    /// The pinned packages for each conda platform.
    #[serde(default)]
    pub packages: BTreeMap<String, Vec<Package>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    /// The package's path within the channel, such as `noarch/tzdata-2025b-h78e105d_0.conda`.
    pub file: String,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LlvmFacts {
    pub version: Version,
    pub targets: BTreeSet<Sm>,
    pub ptx: BTreeSet<PtxVersion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PtxasFacts {
    pub ptx: BTreeSet<PtxVersion>,
    /// The supported targets, each with the oldest PTX version that may name it.
    pub targets: BTreeMap<Sm, PtxVersion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IntrinsicFacts {
    pub effects: Effects,
    /// The version of the LLVM that the effects and the PTX come from.
    pub reference: Version,
    /// The version of the ptxas that judged the PTX. A newer one may accept more.
    pub ptxas: Option<Version>,
    /// The derived PTX for each target, or `None` where the GPU lacks the instruction.
    pub targets: BTreeMap<Sm, Option<Derived>>,
    /// Each tool's support for the intrinsic, by the tool's id.
    pub support: BTreeMap<String, Support>,
}

/// The PTX that the reference LLVM emits for a call on one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Derived {
    pub least_ptx: PtxVersion,
    /// Inline PTX over the call's [`register_types`](super::register_types), unless it cannot be written as such.
    pub code: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Support {
    pub knowledge: Knowledge,
    /// Whether the back end selects the intrinsic on each target. It is measured only if the tool knows the intrinsic,
    /// and only on targets that have the instruction.
    pub selects: BTreeMap<Sm, bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Knowledge {
    Known,
    /// The tool does not know the name, so it treats the call as that of an ordinary function.
    Unknown,
    /// The tool has the name with another type, or rewrites the call when it parses it.
    Clashes,
}

impl Lock {
    pub fn llvm(&self, tool: &str) -> Option<&LlvmFacts> {
        self.tools.get(tool)?.llvm.as_ref()
    }

    /// Takes what this lock lacks from `other`, for the tools that are not pinned differently there. Where both have
    /// derived a call, `other` is right unless this one had a newer LLVM.
    pub fn borrow_from(&mut self, other: Self) {
        let mut same_tools = BTreeSet::new();
        for (id, theirs) in other.tools {
            let ours = self.tools.entry(id.clone()).or_insert_with(|| theirs.clone());
            if ours.packages == theirs.packages {
                same_tools.insert(id);
            }
        }
        for (call, mut theirs) in other.intrinsics {
            theirs.support.retain(|tool, _| same_tools.contains(tool));
            match self.intrinsics.get_mut(&call) {
                Some(ours) => {
                    ours.correct_from(&theirs);
                    ours.extend_missing(theirs);
                }
                None => drop(self.intrinsics.insert(call, theirs)),
            }
        }
    }

    /// Copies the part of the lock that a project with these tools, targets and calls commits. `beyond` has the other
    /// targets whose PTX is kept for a call.
    pub fn restricted(
        &self,
        tools: &BTreeSet<String>,
        targets: &[Sm],
        calls: &[&Call],
        beyond: &BTreeMap<&Call, BTreeSet<Sm>>,
    ) -> Self {
        let mut kept = Self::default();
        kept.tools.extend(tools.iter().filter_map(|id| Some((id.clone(), self.tools.get(id)?.clone()))));
        for call in calls {
            let Some(mut facts) = self.intrinsics.get(call).cloned() else { continue };
            facts
                .targets
                .retain(|sm, _| targets.contains(sm) || beyond.get(call).is_some_and(|more| more.contains(sm)));
            facts.support.retain(|tool, _| tools.contains(tool));
            facts.support.values_mut().for_each(|support| support.selects.retain(|sm, _| targets.contains(sm)));
            kept.intrinsics.insert((*call).clone(), facts);
        }
        kept
    }
}

impl IntrinsicFacts {
    /// The measured target whose facts serve `sm`, with its PTX, unless the GPU lacks the instruction. That is `sm`
    /// itself, or else the richest target that it includes, or else the newest plain one.
    pub fn stand_in(&self, sm: Sm) -> Option<(Sm, &Derived)> {
        let having = |measured: Sm| Some((measured, self.targets[&measured].as_ref()?));
        let nearest = sm.nearest(self.targets.keys().copied())?;
        if nearest.includes(sm) {
            return having(nearest);
        }
        having(nearest).or_else(|| having(sm.nearest(self.targets.keys().copied().filter(|it| it.suffix.is_none()))?))
    }

    /// The derived PTX that an unmeasured GPU inherits.
    pub fn inherited(&self, sm: Sm) -> Option<&Derived> {
        self.stand_in(sm).map(|(_, derived)| derived)
    }

    /// Whether an unmeasured GPU may have the instruction although it inherits none: an `a` or `f` target that is no
    /// newer has it, or no measured target has.
    pub fn leaves_open(&self, sm: Sm) -> bool {
        let least = self.least_targets();
        let is_sibling = |other: &Sm| other.suffix.is_some() && other.architecture() <= sm.architecture();
        !self.targets.contains_key(&sm)
            && self.inherited(sm).is_none()
            && (least.is_empty() || least.iter().any(is_sibling))
    }

    fn correct_from(&mut self, trusted: &Self) {
        let was_older = self.reference < trusted.reference;
        if !was_older && self.reference != trusted.reference {
            return;
        }
        (self.effects, self.reference) = (trusted.effects, trusted.reference.clone());
        for (sm, derived) in self.targets.iter_mut().filter(|(sm, _)| was_older || trusted.targets.contains_key(sm)) {
            *derived = trusted.inherited(*sm).cloned().or(derived.take());
        }
    }

    pub fn extend_missing(&mut self, other: Self) {
        for (sm, derived) in other.targets {
            self.targets.entry(sm).or_insert(derived);
        }
        for (tool, theirs) in other.support {
            let ours = self.support.entry(tool).or_insert_with(|| theirs.clone());
            for (sm, selects) in theirs.selects {
                ours.selects.entry(sm).or_insert(selects);
            }
        }
    }

    /// The measured targets that have the instruction, without those that include another such target.
    pub fn least_targets(&self) -> Vec<Sm> {
        let having = || self.targets.iter().filter(|(_, derived)| derived.is_some()).map(|(sm, _)| *sm);
        having().filter(|sm| !having().any(|other| sm.includes(other) && !other.includes(*sm))).collect()
    }

    /// The oldest measured target that has the instruction.
    pub fn least_sm(&self) -> Option<Sm> {
        self.targets.iter().find(|(_, derived)| derived.is_some()).map(|(sm, _)| *sm)
    }
}
