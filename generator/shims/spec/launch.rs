//! The launches that a matrix lists.

use crate::languages::Sm;
use indexmap::IndexMap;
use serde::Deserialize;
use std::path::PathBuf;
use std::str::FromStr;

/// A launch of one of the project's kernels. Each key is an option of `ptxshim launch`.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ListedLaunch {
    /// The name in reports and for `--only`.
    pub name: String,
    /// The module. This and all other paths start from the matrix's folder.
    pub file: PathBuf,
    /// The kernel, if the module has several.
    pub kernel: Option<String>,
    /// The number of blocks in the grid.
    pub grid: Option<Shape>,
    /// The number of threads in a block.
    pub block: Option<Shape>,
    /// The number of blocks in a cluster.
    pub cluster: Option<Shape>,
    /// The bytes of dynamic shared memory.
    #[serde(default)]
    pub shared: u32,
    /// One argument for each of the kernel's parameters.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// The values of variables, by name.
    #[serde(default)]
    pub set: IndexMap<String, String>,
    /// What buffers and variables must hold at the end, by name.
    #[serde(default)]
    pub expect: IndexMap<String, String>,
    /// The tolerance for floats, relative to the expected value.
    pub rtol: Option<f64>,
    /// The absolute tolerance for floats.
    pub atol: Option<f64>,
    /// The buffers that may differ between contexts.
    #[serde(default)]
    pub may_differ: Vec<String>,
    /// How many instructions all threads together may execute.
    pub max_steps: Option<u64>,
    /// The toolchains to use, if not all that can compile the file.
    #[serde(default)]
    pub toolchains: Vec<String>,
    /// The targets to use, if not all of the matrix's.
    #[serde(default)]
    #[cfg_attr(feature = "cli", schemars(with = "Vec<String>"))]
    pub targets: Vec<Sm>,
    /// The libraries to link.
    #[serde(default)]
    pub link: Vec<PathBuf>,
    /// The folders that are searched for headers.
    #[serde(default)]
    pub include: Vec<PathBuf>,
    /// The macros to define, each as `NAME` or `NAME=VALUE`.
    #[serde(default)]
    pub define: Vec<String>,
}

/// The sizes along x, y and z. Those that are not written are 1.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(try_from = "Sizes")]
pub struct Shape(pub [u32; 3]);

/// One size, or a list of one to three.
#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a size such as 128, or sizes such as [16, 16]")]
enum Sizes {
    One(u32),
    Several(Vec<u32>),
}

impl TryFrom<Sizes> for Shape {
    type Error = String;

    fn try_from(sizes: Sizes) -> Result<Self, String> {
        match sizes {
            Sizes::One(x) => Ok(Self([x, 1, 1])),
            Sizes::Several(sizes) if (1..=3).contains(&sizes.len()) => {
                Ok(Self(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))))
            }
            Sizes::Several(_) => Err("expected one to three sizes".to_owned()),
        }
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sizes: Result<_, _> = text.split([',', 'x']).map(|size| size.trim().parse()).collect();
        Sizes::Several(sizes.map_err(|_| "expected sizes such as 128 or 16,16")?).try_into()
    }
}
