//! CUDA's headers for a compiler that is no part of CUDA. They come from the release of the toolchain's ptxas, since
//! their inline PTX is written for it.

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::shims::spec::{Lock, Matrix, Tool, ToolKind, Toolchain};
use std::path::{Path, PathBuf};

/// The first release that conda-forge has.
const OLDEST: (u64, u64) = (12, 0);

/// The headers to install for a toolchain whose ptxas has been measured, unless its compiler has the right ones. A
/// compiler that is given by path finds its own.
pub fn for_toolchain(lock: &Lock, toolchain: &Toolchain) -> Option<Tool> {
    let bundled = toolchain.front.kind().installation()?.bundled_cuda_headers()?;
    let ptxas = lock.tools.get(&toolchain.ptxas.id())?.version.as_ref()?;
    let (major, minor) = OLDEST.max((ptxas.major, ptxas.minor));
    let version = format!("{major}.{minor}");
    (toolchain.front.is_pinned() && version != bundled).then_some(Tool::Pinned { kind: ToolKind::CudaHeaders, version })
}

/// The headers that a project's lock pins: those that follow a pinned ptxas.
pub fn to_pin(lock: &Lock, matrix: &Matrix) -> Vec<Tool> {
    let toolchains = matrix.toolchains.iter().filter(|toolchain| toolchain.ptxas.is_pinned());
    toolchains.filter_map(|toolchain| for_toolchain(lock, toolchain)).collect()
}

/// The packages with the headers of a release, as match specs.
pub fn packages(release: &str) -> Vec<String> {
    // The folder `crt` has had a package of its own since 12.2.
    let crt = if ["12.0", "12.1"].contains(&release) { "cuda-nvcc-dev_linux-64" } else { "cuda-crt-dev_linux-64" };
    vec![format!("cuda-cudart-dev_linux-64 {release}.*"), crt.to_owned()]
}

/// The folder of an installation that holds `include`.
pub fn toolkit(prefix: &Path) -> Result<PathBuf> {
    let found = files::entries(&prefix.join("targets"))?.into_iter().next();
    found.ok_or_else(|| Error::io("find CUDA's headers in", prefix, "it has no folder `targets`"))
}

/// Completes the unpacked packages. clang takes a folder for a toolkit only if it has `bin`.
pub(super) fn finish(staging: &Path) -> Result<()> {
    let bin = toolkit(staging)?.join("bin");
    std::fs::create_dir_all(&bin).map_err(|cause| Error::io("create", &bin, cause))
}
