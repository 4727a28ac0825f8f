//! GPU architectures and PTX ISA versions.

use crate::base::text::stored_as_text;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// A GPU architecture: `sm_80`, or `sm_90a` with its architecture-specific instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Sm {
    /// The compute capability times ten, such as 90.
    pub number: u16,
    /// `a` selects architecture-specific features, and `f` selects family-specific ones.
    pub suffix: Option<char>,
}

impl Sm {
    /// The architectures that have had two numbers, as the old and the new. PTX 9.0 renamed sm_101, which never was of
    /// sm_100's family.
    pub(crate) const RENAMED: [(u16, u16); 1] = [(101, 110)];

    /// Whether this target has all the features of `other`, by the PTX ISA's rules for `.target`.
    ///
    /// Plain features carry over to every later target. Those of `sm_100f` carry over to the later `f` and `a` targets
    /// of its family, and those of `sm_100a` to no other.
    pub fn includes(self, other: Self) -> bool {
        self.level() >= other.level() && other.heirs().contains(&self.architecture())
    }

    /// The architectures that have this target's features, at its [level](Self::level) or above. Generated code takes
    /// its tests of the target from here.
    pub(crate) fn heirs(self) -> RangeInclusive<u16> {
        let own = self.architecture();
        match self.level() {
            Level::Plain => own..=u16::MAX,
            Level::Family => own..=own / 10 * 10 + 9,
            Level::Specific => own..=own,
        }
    }

    pub(crate) fn level(self) -> Level {
        match self.suffix {
            None => Level::Plain,
            Some('f') => Level::Family,
            Some(_) => Level::Specific,
        }
    }

    /// Whether the GPU with this number runs code for `target`. It has every feature of its own architecture.
    pub fn can_run(self, target: Self) -> bool {
        Self { suffix: Some('a'), ..self }.includes(target)
    }

    /// Picks the best substitute for this target among `known`: itself, or else the richest target that it includes.
    pub(crate) fn nearest(self, known: impl IntoIterator<Item = Self>) -> Option<Self> {
        let included = known.into_iter().filter(|other| self.includes(*other));
        included.max_by_key(|other| (*other == self, other.level(), other.architecture()))
    }

    /// Those of the targets that no other includes. Between them they have the features of all.
    #[cfg(feature = "cli")]
    pub(crate) fn richest(targets: &[Self]) -> impl Iterator<Item = Self> {
        targets.iter().copied().filter(|sm| !targets.iter().any(|other| other.includes(*sm) && !sm.includes(*other)))
    }

    /// The current number of the architecture.
    pub(crate) fn architecture(self) -> u16 {
        Self::RENAMED.iter().find(|(old, _)| *old == self.number).map_or(self.number, |(_, new)| *new)
    }

    /// This target under its current name.
    #[cfg(feature = "cli")]
    pub(crate) fn renamed(self) -> Self {
        Self { number: self.architecture(), ..self }
    }
}

/// Which of its architecture's features a target has. Each level has those of the levels before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Plain,
    Family,
    Specific,
}

impl FromStr for Sm {
    type Err = String;

    /// Accepts what people type: `sm_80`, `SM_80`, `80` and `8.0`.
    fn from_str(typed: &str) -> Result<Self, String> {
        let lower = typed.trim().to_lowercase();
        let bare = ["sm_", "sm-", "sm", "compute_"].iter().find_map(|p| lower.strip_prefix(p)).unwrap_or(&lower);
        let suffix = bare.chars().last().filter(|last| matches!(last, 'a' | 'f'));
        let digits = &bare[..bare.len() - usize::from(suffix.is_some())];
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => digits.to_owned(),
        };
        match digits.parse() {
            Ok(number @ 20..1000) => Ok(Self { number, suffix }),
            _ => Err(format!("unknown target `{typed}`; write one such as sm_80 or sm_90a")),
        }
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}

/// A version of the PTX ISA, such as 7.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PtxVersion {
    /// The number before the point.
    pub major: u8,
    /// The number after the point.
    pub minor: u8,
}

impl PtxVersion {
    /// The name of LLVM's target feature for this version, such as `ptx78`.
    pub(crate) fn feature(self) -> String {
        format!("ptx{}{}", self.major, self.minor)
    }

    pub(crate) fn from_feature(feature: &str) -> Option<Self> {
        let number: u8 = feature.strip_prefix("ptx")?.parse().ok()?;
        Some(Self { major: number / 10, minor: number % 10 })
    }

    pub(crate) fn semver(self) -> semver::Version {
        semver::Version::new(self.major.into(), self.minor.into(), 0)
    }
}

impl FromStr for PtxVersion {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let parts = typed.trim().split_once('.');
        let version =
            parts.and_then(|(major, minor)| Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? }));
        version.ok_or_else(|| format!("`{typed}` is not a PTX version; write one such as 7.8"))
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

stored_as_text!(Sm, PtxVersion);

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: &str = "80 90 90a 100 100f 100a 101f 101a 103 103f 103a 110f 110a 120 120f 120a 121f 121a";

    fn targets(names: &str) -> Vec<Sm> {
        names.split(' ').map(|name| name.parse().unwrap()).collect()
    }

    #[test]
    fn features_carry_over_as_the_isa_says() {
        for (needed, having) in [
            ("120", "120 120f 120a 121f 121a"),
            ("90a", "90a"),
            ("100a", "100a"),
            ("100f", "100f 100a 103f 103a"),
            ("103f", "103f 103a"),
            ("101f", "101f 101a 110f 110a"),
            ("101a", "101a 110a"),
            ("120f", "120f 120a 121f 121a"),
            ("110a", "101a 110a"),
            ("110", "101f 101a 110f 110a 120 120f 120a 121f 121a"),
            ("80", ALL),
        ] {
            let found = targets(ALL).into_iter().filter(|sm| sm.includes(needed.parse().unwrap()));
            assert_eq!(Vec::from_iter(found), targets(having), "sm_{needed}");
        }
    }

    #[test]
    fn a_gpu_runs_its_own_architecture_its_family_and_older_plain_targets() {
        let gpu: Sm = "103".parse().unwrap();
        let found = targets(ALL).into_iter().filter(|target| gpu.can_run(*target));
        assert_eq!(Vec::from_iter(found), targets("80 90 100 100f 103 103f 103a"));
    }

    #[test]
    fn no_one_target_has_all_features() {
        assert_eq!(Vec::from_iter(Sm::richest(&targets("60 90 90a 100f 100a 120"))), targets("90a 100a 120"));
    }

    #[test]
    fn the_nearest_target_is_the_richest_that_is_included() {
        let nearest = |sm: &str, known| sm.parse::<Sm>().unwrap().nearest(targets(known)).map(|sm| sm.to_string());
        assert_eq!(nearest("100a", ALL).as_deref(), Some("sm_100a"));
        assert_eq!(nearest("103a", "90a 100 100f 100a 103").as_deref(), Some("sm_100f"));
        assert_eq!(nearest("100", "80 90 90a 100f").as_deref(), Some("sm_90"));
        assert_eq!(nearest("75", "80 90"), None);
    }
}
