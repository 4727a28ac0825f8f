//! How the intrinsics differ between two LLVMs.

use super::intrinsics::base_of;
use crate::rewriting::Intrinsic;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default, Serialize)]
pub struct Drift {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub retyped: Vec<String>,
    /// The old and new types of each retyped intrinsic.
    pub types: BTreeMap<String, Retyping>,
    pub attributes: BTreeMap<String, AttributeChange>,
}

#[derive(Serialize)]
pub struct Retyping {
    pub from: String,
    pub to: String,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct AttributeChange {
    pub gained: Vec<String>,
    pub lost: Vec<String>,
}

impl Drift {
    /// Compares two lists. With `used`, it covers only the intrinsics of which those full names are instances.
    pub fn between(old: &[Intrinsic], new: &[Intrinsic], used: Option<&BTreeSet<String>>) -> Self {
        let bases = |name: &String| [old, new].map(|listed| base_of(listed, name).map(|base| base.name.as_str()));
        let relevant: Option<BTreeSet<&str>> = used.map(|used| used.iter().flat_map(bases).flatten().collect());
        let mut pairs: BTreeMap<&String, [Option<&Intrinsic>; 2]> = BTreeMap::new();
        for (side, listed) in [old, new].into_iter().enumerate() {
            for intrinsic in
                listed.iter().filter(|intrinsic| relevant.as_ref().is_none_or(|names| names.contains(&*intrinsic.name)))
            {
                pairs.entry(&intrinsic.name).or_default()[side] = Some(intrinsic);
            }
        }
        let mut drift = Self::default();
        for (name, pair) in pairs {
            match pair {
                [Some(old), Some(new)] => drift.compare(old, new),
                [Some(_), None] => drift.removed.push(name.clone()),
                _ => drift.added.push(name.clone()),
            }
        }
        drift
    }

    fn compare(&mut self, old: &Intrinsic, new: &Intrinsic) {
        if old.ty != new.ty {
            self.retyped.push(new.name.clone());
            self.types.insert(new.name.clone(), Retyping { from: old.ty.clone(), to: new.ty.clone() });
        }
        let (before, after) = (attributes(old), attributes(new));
        if before != after {
            let change = AttributeChange {
                gained: after.difference(&before).cloned().collect(),
                lost: before.difference(&after).cloned().collect(),
            };
            self.attributes.insert(new.name.clone(), change);
        }
    }
}

/// An intrinsic's attributes, with memory effects spelt as from LLVM 16 on, so that the new spelling alone is no
/// change.
fn attributes(intrinsic: &Intrinsic) -> BTreeSet<String> {
    let mut all = BTreeSet::from_iter(intrinsic.attributes.iter().cloned());
    let mut take =
        |spellings: &[(&str, &'static str)]| spellings.iter().find(|(old, _)| all.remove(*old)).map(|(_, new)| *new);
    let access = take(&[("readnone", "none"), ("readonly", "read"), ("writeonly", "write")]);
    let places = take(&[
        ("argmemonly", "argmem"),
        ("inaccessiblememonly", "inaccessiblemem"),
        ("inaccessiblemem_or_argmemonly", "argmem inaccessiblemem"),
    ]);
    let memory = match (places, access) {
        (Some(places), access) => Some(itertools::join(
            places.split(' ').map(|place| format!("{place}: {}", access.unwrap_or("readwrite"))),
            ", ",
        )),
        (None, access) => access.map(str::to_owned),
    };
    all.extend(memory.map(|memory| format!("memory({memory})")));
    all.extend(intrinsic.immediates.iter().map(|index| format!("immarg(argument {})", index + 1)));
    all
}
