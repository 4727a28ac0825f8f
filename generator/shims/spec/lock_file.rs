//! Reads and writes ptxshim.lock. Equal facts are written once, under all their tools or targets, to keep its diffs
//! short.

use super::source::{FORMAT, Source, Spanned};
use super::{Call, Derived, Effects, IntrinsicFacts, Knowledge, Lock, Support, ToolFacts, Wrappers};
use crate::base::error::Result;
use crate::languages::{PtxVersion, Sm};
use indexmap::IndexMap;
use semver::Version;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::Hash;
use std::sync::Arc;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawLock {
    format: Spanned<u32>,
    #[serde(default)]
    tool: BTreeMap<String, ToolFacts>,
    #[serde(default)]
    intrinsic: BTreeMap<Call, RawIntrinsic>,
    #[serde(default)]
    wrappers: Wrappers,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawIntrinsic {
    effects: Effects,
    reference: Version,
    ptxas: Option<Version>,
    #[serde(default)]
    lacking: Targets,
    #[serde(default)]
    derived: Vec<RawDerived>,
    #[serde(default)]
    support: Vec<RawSupport>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawDerived {
    targets: Targets,
    ptx: PtxVersion,
    code: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawSupport {
    tools: String,
    name: Knowledge,
    #[serde(default, skip_serializing_if = "Targets::is_empty")]
    selects: Targets,
    #[serde(default, skip_serializing_if = "Targets::is_empty")]
    fails: Targets,
}

/// A list of targets, written as one string such as `"sm_90 sm_90a"`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Targets(Vec<Sm>);

impl Targets {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Targets> for String {
    fn from(targets: Targets) -> Self {
        itertools::join(targets.0, " ")
    }
}

impl TryFrom<String> for Targets {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split_whitespace().map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Lock {
    pub(super) fn parse(source: &Arc<Source>) -> Result<Self> {
        let raw: RawLock = source.parse()?;
        source.check_format(Some(&raw.format))?;
        Ok(Self {
            tools: raw.tool,
            wrappers: raw.wrappers,
            intrinsics: raw.intrinsic.into_iter().map(|(call, raw)| (call, raw.into())).collect(),
        })
    }

    pub fn to_toml(&self) -> String {
        let mut out = format!(
            "# Written by ptxshim: the packages of each tool, and what was measured. Commit it.\nformat = {FORMAT}\n"
        );
        for (id, tool) in &self.tools {
            let _ = writeln!(out, "\n[tool.{}]", inline(id));
            write_key(&mut out, "version", tool.version.as_ref());
            write_key(&mut out, "llvm", tool.llvm.as_ref());
            write_key(&mut out, "ptxas", tool.ptxas.as_ref());
            for (platform, packages) in &tool.packages {
                write_array(&mut out, &format!("packages.{}", inline(platform)), packages);
            }
        }
        if !self.wrappers.is_empty() {
            out.push_str("\n[wrappers]\n");
            self.wrappers.iter().for_each(|(pattern, wrappers)| write_array(&mut out, &inline(pattern), wrappers));
        }
        for (call, facts) in &self.intrinsics {
            let _ = writeln!(out, "\n[intrinsic.{}]", inline(call));
            write_key(&mut out, "effects", Some(&facts.effects));
            write_key(&mut out, "reference", Some(&facts.reference));
            write_key(&mut out, "ptxas", facts.ptxas.as_ref());
            let mut derived = Vec::new();
            for (form, targets) in keys_by_value(&facts.targets) {
                let targets = Targets(targets);
                match form {
                    Some(form) => derived.push(RawDerived { targets, ptx: form.least_ptx, code: form.code.clone() }),
                    None => write_key(&mut out, "lacking", Some(&targets)),
                }
            }
            write_array(&mut out, "derived", &derived);
            let support = keys_by_value(&facts.support).into_iter().map(|(support, tools)| {
                let with = |outcome| {
                    Targets(support.selects.iter().filter(|(_, s)| **s == outcome).map(|(sm, _)| *sm).collect())
                };
                RawSupport { tools: tools.join(" "), name: support.knowledge, selects: with(true), fails: with(false) }
            });
            write_array(&mut out, "support", &support.collect::<Vec<_>>());
        }
        out
    }
}

impl From<RawIntrinsic> for IntrinsicFacts {
    fn from(raw: RawIntrinsic) -> Self {
        let mut targets: BTreeMap<Sm, Option<Derived>> = raw.lacking.0.into_iter().map(|sm| (sm, None)).collect();
        for form in raw.derived {
            let derived = Derived { least_ptx: form.ptx, code: form.code };
            targets.extend(form.targets.0.into_iter().map(|sm| (sm, Some(derived.clone()))));
        }
        let mut support = BTreeMap::new();
        for group in raw.support {
            let selects =
                group.selects.0.iter().map(|sm| (*sm, true)).chain(group.fails.0.iter().map(|sm| (*sm, false)));
            let shared = Support { knowledge: group.name, selects: selects.collect() };
            support.extend(group.tools.split_whitespace().map(|tool| (tool.to_owned(), shared.clone())));
        }
        Self { effects: raw.effects, reference: raw.reference, ptxas: raw.ptxas, targets, support }
    }
}

fn keys_by_value<K: Clone, V: Eq + Hash>(map: &BTreeMap<K, V>) -> IndexMap<&V, Vec<K>> {
    let mut groups: IndexMap<&V, Vec<K>> = IndexMap::new();
    map.iter().for_each(|(key, value)| groups.entry(value).or_default().push(key.clone()));
    groups
}

fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value
        .serialize(toml::ser::ValueSerializer::new(&mut text))
        .expect("the lock holds only strings, arrays and tables");
    text
}

fn write_key(out: &mut String, key: &str, value: Option<&impl Serialize>) {
    out.extend(value.map(|value| format!("{key} = {}\n", inline(value))));
}

fn write_array(out: &mut String, key: &str, items: &[impl Serialize]) {
    if !items.is_empty() {
        let _ = writeln!(out, "{key} = [\n    {},\n]", itertools::join(items.iter().map(inline), ",\n    "));
    }
}
