//! How clang and nvcc are installed, each with what it needs to compile a file that includes CUDA's headers.

use super::driver::Driver;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::supervision::Supervision;
use crate::driving::measure::version_after;
use crate::driving::toolchain::{cuda_headers, locate};
use crate::languages::{Sm, ptx};
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::{HostSpec, Installation, LlvmFacts, Package};
use semver::Version;
use std::path::{Path, PathBuf};

/// Newer headers of glibc have declarations that older versions of nvcc cannot read.
const C_HEADERS: &str = "sysroot_linux-64 2.28.*";

/// The CUDA release whose headers are installed with clang. Stored locks pin these, so it must not change.
const BUNDLED_HEADERS: &str = "12.9";

impl Installation for CudaHost {
    fn packages(&self, version: &str) -> Vec<String> {
        let major = version.split('.').next().unwrap_or(version);
        let (compiler, headers, library) = match self {
            Self::Clang => (
                format!("clang-{major} {version}.*"),
                [cuda_headers::packages(BUNDLED_HEADERS), vec!["libcurand-dev".to_owned()]].concat(),
                "libstdcxx-devel_linux-64 12.*",
            ),
            // Every nvcc from 12.0 accepts this g++.
            Self::Nvcc => (format!("cuda-nvcc-impl {version}.*"), Vec::new(), "gxx_impl_linux-64 12.*"),
        };
        [compiler].into_iter().chain(headers).chain([library, C_HEADERS].map(str::to_owned)).collect()
    }

    fn bundled_cuda_headers(&self) -> Option<&'static str> {
        (*self == Self::Clang).then_some(BUNDLED_HEADERS)
    }

    /// Skips the cuRAND library, since clang only includes one of its headers.
    fn needs(&self, Package { file, .. }: &Package) -> bool {
        !file.contains("/libcurand-1")
    }

    /// Adds links that give the files names which do not depend on a version.
    fn finish(&self, staging: &Path) -> Result<()> {
        let links: &[(&str, &str)] = match self {
            Self::Clang => &[
                ("bin/clang", "bin/clang-??"),
                ("ptxshim/cuda/bin", "bin"),
                ("ptxshim/cuda/include", "targets/*/include"),
                ("ptxshim/cuda/lib", "targets/*/lib"),
                ("ptxshim/sysroot", "*-linux-gnu/sysroot"),
                ("ptxshim/c++", "lib/gcc/*/*/include/c++"),
                ("ptxshim/c++-target", "lib/gcc/*/*/include/c++/*-linux-gnu"),
            ],
            Self::Nvcc => &[("ptxshim/g++", "bin/*-linux-gnu-g++")],
        };
        links.iter().try_for_each(|(name, pattern)| link(staging, name, pattern))
    }

    /// The path may lead to a link, such as `/usr/bin/clang-18`.
    fn prefix_of(&self, path: &Path) -> Result<PathBuf> {
        let program = locate::program(path, self.profile().key)?;
        let real = program.canonicalize().map_err(|cause| Error::io("find", &program, cause))?;
        let prefix = real.ancestors().nth(2).filter(|prefix| locate::program(prefix, self.profile().key).is_ok());
        Ok(prefix.map_or(program, Path::to_owned))
    }

    fn version(&self, prefix: &Path, supervision: Supervision) -> Result<Version> {
        let printed = Driver { host: *self, prefix: prefix.to_owned(), supervision }.run(["--version"])?;
        let printed = printed.map_err(|why| Error::io("run", prefix, why))?;
        let version = version_after(&printed, if *self == Self::Clang { "clang version " } else { ", V" });
        version.ok_or_else(|| Error::io("read the version of", prefix, printed.trim()))
    }

    /// Probes nvcc's libNVVM, which always writes its newest PTX version.
    fn closed_back_end(&self, prefix: &Path, supervision: Supervision) -> Result<LlvmFacts> {
        let driver = Driver { host: *self, prefix: prefix.to_owned(), supervision };
        let failure = |why: String| Error::io("run", prefix, why);
        let compile =
            |sm: &Sm| driver.compile("__global__ void probe() {}", "", &["--ptx".to_owned(), format!("-arch={sm}")]);
        let listed = driver.run(["--list-gpu-code"])?.map_err(failure)?;
        let plain = Vec::from_iter(listed.lines().filter_map(|line| line.parse::<Sm>().ok()));
        let mut targets = plain.clone();
        for (sm, suffix) in itertools::iproduct!(plain.iter().filter(|sm| sm.number >= 90), ['a', 'f']) {
            let specific = Sm { suffix: Some(suffix), ..*sm };
            targets.extend(compile(&specific)?.ok().map(|_| specific));
        }
        let emitted = compile(plain.last().ok_or_else(|| failure("it lists no GPU".to_owned()))?)?.map_err(failure)?;
        let facts = version_after(&emitted, "Based on NVVM ").zip(ptx::version_of(&emitted));
        let (version, ptx) = facts.ok_or_else(|| failure("its PTX names no version".to_owned()))?;
        Ok(LlvmFacts { version, targets: targets.into_iter().collect(), ptx: [ptx].into() })
    }
}

/// Makes `name` a relative link to the first file that matches. Both are below `root`.
fn link(root: &Path, name: &str, pattern: &str) -> Result<()> {
    let mut target = PathBuf::new();
    for part in pattern.split('/').map(wildmatch::WildMatch::new) {
        let entries = files::entries(&root.join(&target))?;
        let found = entries.iter().filter_map(|entry| entry.file_name()).find(|it| part.matches(&it.to_string_lossy()));
        target.push(found.ok_or_else(|| Error::new(format!("its packages have no `{pattern}`")))?);
    }
    let (path, up) = (root.join(name), "../".repeat(name.matches('/').count()));
    let make = || {
        std::fs::create_dir_all(path.parent().unwrap_or(root))?;
        std::os::unix::fs::symlink(Path::new(&up).join(&target), &path)
    };
    make().map_err(|cause| Error::io("create", &path, cause))
}
