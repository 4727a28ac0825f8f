//! The tools of compute-sanitizer, and the versions that a matrix rules out.

use semver::{Version, VersionReq};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum, schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SanitizerTool {
    Memcheck,
    Racecheck,
    Synccheck,
    Initcheck,
}

impl SanitizerTool {
    pub fn name(self) -> &'static str {
        ["memcheck", "racecheck", "synccheck", "initcheck"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Exclusion {
    #[serde(deserialize_with = "requirement")]
    #[cfg_attr(feature = "cli", schemars(with = "String"))]
    version: VersionReq,
    /// The tools that are excluded. The default is all of them.
    tools: Option<Vec<SanitizerTool>>,
    pub reason: String,
}

fn requirement<'de, D: Deserializer<'de>>(deserializer: D) -> Result<VersionReq, D::Error> {
    let typed = String::deserialize(deserializer)?;
    // The tool prints four parts, of which the last is always 0.
    let text = if typed.matches('.').count() == 3 && !typed.contains(',') { typed.strip_suffix(".0") } else { None };
    super::guard::version_range(text.unwrap_or(&typed).trim()).map_err(|cause| {
        serde::de::Error::custom(format!(
            "`{typed}` is not a version requirement such as \"2025.1\" or \"<2023.2\": {cause}"
        ))
    })
}

impl Exclusion {
    pub fn covers(&self, version: &Version, tool: SanitizerTool) -> bool {
        self.version.matches(version) && self.tools.as_ref().is_none_or(|tools| tools.contains(&tool))
    }
}
