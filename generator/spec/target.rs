//! GPU architectures and PTX ISA versions.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// A GPU architecture: `sm_80`, or `sm_90a` with its architecture-specific instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Sm {
    pub number: u16,
    pub suffix: Option<char>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PtxVersion {
    pub major: u8,
    pub minor: u8,
}

impl PtxVersion {
    /// LLVM's name for it: `ptx78`.
    pub fn feature(self) -> String {
        format!("ptx{}{}", self.major, self.minor)
    }

    pub fn semver(self) -> semver::Version {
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

/// Lets serde store a type as the text that it prints and parses.
macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
pub(super) use stored_as_text;

stored_as_text!(Sm, PtxVersion);
