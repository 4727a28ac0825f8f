//! Conditions on a context: `{ sm = ">=70", llvm = "<17" }`.

mod wording;

#[cfg(feature = "cli")]
pub use wording::in_current_wording;

use super::source::{Diagnostic, Source, Spanned, unknown};
use super::{HostRef, Registry};
use crate::languages::{PtxVersion, Sm};
use indexmap::IndexMap;
use semver::{Comparator, Op, Version, VersionReq};
use serde::Deserialize;
use std::sync::Arc;

pub type RawGuard = IndexMap<Spanned<String>, Spanned<Alternatives>>;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a string, a number, or an array of those")]
pub enum Alternatives {
    One(Alternative),
    Many(Vec<Alternative>),
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Alternative {
    Text(String),
    Number(f64),
}

/// Returns each alternative as text. A number is taken as it is typed, since TOML reads `1.10` as 1.1.
pub(super) fn alternatives(source: &Arc<Source>, raw: &Spanned<Alternatives>) -> Vec<String> {
    let location = source.locate(raw);
    let mut words = location.text().split([',', '[', ']']).map(str::trim);
    let text = |alternative: &Alternative| match alternative {
        Alternative::Text(text) => text.clone(),
        Alternative::Number(number) => {
            words.find(|word| word.parse() == Ok(*number)).map_or_else(|| number.to_string(), str::to_owned)
        }
    };
    let all = match raw.get_ref() {
        Alternatives::One(one) => std::slice::from_ref(one),
        Alternatives::Many(many) => many,
    };
    all.iter().map(text).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Key {
    Llvm,
    Backend,
    /// The version of one host's compiler.
    Compiler(HostRef),
    Sm,
    Ptx,
    Ptxas,
}

impl Key {
    fn all(hosts: Registry) -> impl Iterator<Item = Self> {
        let compilers = hosts.iter().filter_map(|host| host.guard_key());
        [Self::Llvm, Self::Backend].into_iter().chain(compilers).chain([Self::Sm, Self::Ptx, Self::Ptxas])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Compiler(host) => host.profile().key,
            fixed => fixed.into(),
        }
    }
}

/// The toolchain and target that a guard is tested against.
pub trait Situation {
    /// The version that `key` stands for, or `None` if the key does not apply, as for another host's compiler.
    fn version(&self, key: Key) -> Option<Version>;
    fn sm(&self) -> Sm;
}

/// A target alone, to which only the key `sm` applies.
impl Situation for Sm {
    fn version(&self, key: Key) -> Option<Version> {
        (key == Key::Sm).then(|| Version::new(self.architecture().into(), 0, 0))
    }

    fn sm(&self) -> Sm {
        *self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guard(Vec<Condition>);

/// One key's requirement, which holds if any alternative does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub key: Key,
    alternatives: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Requirement {
    Range(VersionReq),
    /// Holds on any target that has this one's features. It is written `sm = "90a"` or `sm = "100f"`.
    Architecture(Sm),
}

impl Guard {
    /// Parses a guard. It skips `other_keys`, which the caller reads, and passes each requirement through `expand`.
    pub fn parse(
        source: &Arc<Source>,
        raw: &RawGuard,
        hosts: Registry,
        other_keys: &[&str],
        expand: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Self, Diagnostic> {
        let mut conditions = Vec::new();
        for (name, value) in raw.iter().filter(|(name, _)| !other_keys.contains(&name.get_ref().as_str())) {
            let Some(key) = Key::all(hosts).find(|key| key.name() == name.get_ref()) else {
                let known = [&Vec::from_iter(Key::all(hosts).map(Key::name)), other_keys].concat();
                return Err(source.locate(name).error(unknown("key", name.get_ref(), &known)));
            };
            let alternatives =
                alternatives(source, value).into_iter().map(|text| Requirement::parse(key, &expand(&text)?));
            let alternatives = alternatives.collect::<Result<_, _>>().map_err(|why| source.locate(value).error(why))?;
            conditions.push(Condition { key, alternatives });
        }
        Ok(Self(conditions))
    }

    pub fn holds(&self, situation: &impl Situation) -> bool {
        self.unmet(situation).is_none()
    }

    /// The first condition that fails.
    pub fn unmet(&self, situation: &impl Situation) -> Option<&Condition> {
        self.0.iter().find(|condition| !condition.holds(situation))
    }

    /// Whether the guard's conditions on the target hold, whatever the toolchain is.
    #[cfg(feature = "cli")]
    pub fn admits(&self, sm: Sm) -> bool {
        self.0.iter().all(|condition| condition.key != Key::Sm || condition.holds(&sm))
    }

    /// The targets at which the guard starts or stops holding.
    #[cfg(feature = "cli")]
    pub fn targets(&self) -> Vec<Sm> {
        let of_comparator = |comparator: &Comparator| {
            let changes_after = !matches!(comparator.op, Op::GreaterEq | Op::Less);
            (0..=u16::from(changes_after)).map(|step| step + comparator.major as u16).collect::<Vec<_>>()
        };
        let requirements = self.0.iter().filter(|c| c.key == Key::Sm).flat_map(|c| &c.alternatives);
        let targets = requirements.flat_map(|requirement| match requirement {
            Requirement::Range(range) => {
                range.comparators.iter().flat_map(of_comparator).map(|number| Sm { number, suffix: None }).collect()
            }
            Requirement::Architecture(sm) => vec![*sm],
        });
        targets.map(Sm::renamed).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.0.iter().map(|condition| condition.key)
    }

    /// The versions that the guard names for a key: the only places where its truth can change.
    pub fn boundaries(&self, key: Key) -> Vec<Version> {
        let requirements = self.0.iter().filter(|c| c.key == key).flat_map(|c| &c.alternatives);
        let versions = requirements.flat_map(|requirement| match requirement {
            Requirement::Range(range) => range.comparators.iter().map(comparator_version).collect(),
            Requirement::Architecture(sm) => vec![Version::new(sm.number.into(), 0, 0)],
        });
        versions.collect()
    }

    /// The PTX version that code under this guard needs in its header.
    pub fn least_ptx(&self) -> Option<PtxVersion> {
        let requirements = self.0.iter().filter(|c| c.key == Key::Ptx).flat_map(|c| &c.alternatives);
        let floors = requirements.filter_map(|requirement| match requirement {
            Requirement::Range(range) => range.comparators.iter().find(|c| !matches!(c.op, Op::Less | Op::LessEq)),
            Requirement::Architecture(_) => None,
        });
        let versions = floors.map(|floor| PtxVersion {
            major: floor.major as u8,
            minor: floor.minor.unwrap_or(0) as u8 + u8::from(floor.op == Op::Greater),
        });
        versions.min()
    }
}

fn comparator_version(comparator: &Comparator) -> Version {
    Version::new(comparator.major, comparator.minor.unwrap_or(0), comparator.patch.unwrap_or(0))
}

impl Condition {
    fn holds(&self, situation: &impl Situation) -> bool {
        self.alternatives.iter().any(|requirement| match requirement {
            Requirement::Range(range) => situation.version(self.key).is_some_and(|version| range.matches(&version)),
            Requirement::Architecture(sm) => situation.sm().includes(*sm),
        })
    }
}

/// Parses a version requirement. A bare `1.7` means 1.7.x here, whereas Cargo would read it as 1.7 up to 2.0.
pub fn version_range(text: &str) -> Result<VersionReq, semver::Error> {
    let exact = if text.starts_with(|c: char| c.is_ascii_digit()) && !text.contains('*') { "=" } else { "" };
    VersionReq::parse(&format!("{exact}{text}"))
}

impl Requirement {
    fn parse(key: Key, typed: &str) -> Result<Self, String> {
        let text = typed.trim().to_lowercase().replace("sm_", "");
        if key == Key::Sm && text.ends_with(['a', 'f']) {
            return text.trim_start_matches('=').parse().map(Self::Architecture);
        }
        let mut range = version_range(&text).map_err(|cause| {
            format!("`{typed}` is not a version requirement such as \">=17\" or \">=70, <90\": {cause}")
        })?;
        for comparator in &mut range.comparators {
            if key == Key::Sm {
                let minor = comparator.minor.take().map_or(String::new(), |minor| format!(".{minor}"));
                comparator.major = format!("{}{minor}", comparator.major).parse::<Sm>()?.architecture().into();
                comparator.patch = None;
            } else if key == Key::Ptx && comparator.major.max(comparator.minor.unwrap_or(0)) > 30 {
                return Err(format!("`{typed}` names no PTX version; write one such as \">=7.8\""));
            }
        }
        Ok(Self::Range(range))
    }
}
