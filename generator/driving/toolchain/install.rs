//! Installs a pinned tool whole or not at all: it is unpacked beside its place, and then renamed.

use super::downloads::Downloading;
use super::{conda, cuda_headers};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::{progress, text};
use crate::shims::spec::{Package, Tool, ToolKind};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Installs {
    pub home: PathBuf,
    pub channel: String,
}

fn specs(kind: ToolKind, version: &str) -> Vec<String> {
    let major = version.split('.').next().unwrap_or(version);
    let names = match kind {
        ToolKind::Llvm => vec![format!("libllvm{major}")],
        ToolKind::Compiler(host) => return host.installation().map_or(Vec::new(), |it| it.packages(version)),
        ToolKind::Ptxas => vec!["cuda-nvcc-tools".into()],
        ToolKind::Cmake => return vec![format!("cmake {version}.*"), "ninja".into()],
        ToolKind::Nvdisasm => vec!["cuda-nvdisasm".into()],
        ToolKind::CudaHeaders => return cuda_headers::packages(version),
        // actionlint hands the scripts to shellcheck, and passes them unread if it finds none.
        ToolKind::Actionlint => return vec![format!("actionlint {version}.*"), "shellcheck".into()],
        ToolKind::LlvmTools | ToolKind::CheckJsonschema | ToolKind::Python => vec![kind.name().into()],
    };
    names.into_iter().map(|name| format!("{name} {version}.*")).collect()
}

fn finish(kind: ToolKind, staging: &Path) -> Result<()> {
    match kind {
        ToolKind::CudaHeaders => cuda_headers::finish(staging),
        _ => kind.installation().map_or(Ok(()), |it| it.finish(staging)),
    }
}

/// An error with its causes, which is where rattler says what happened.
fn explain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    itertools::join(causes.collect::<indexmap::IndexSet<_>>(), ": ")
}

impl Installs {
    fn downloads(&self) -> PathBuf {
        self.home.join("downloads")
    }

    pub fn solve(&self, kind: ToolKind, version: &str) -> Result<Vec<Package>> {
        let name = format!("{}-{version}", kind.name());
        progress::note(format!("Finding the packages of {name}"));
        let not_found = |cause: Box<dyn std::error::Error>| {
            Error::new(format!("cannot find {name} on conda-forge: {}", explain(&*cause)))
        };
        let mut wanted = specs(kind, version);
        // Some CUDA releases are there without their nvdisasm. The newest of the same major version reads their cubins.
        if kind == ToolKind::Nvdisasm && !conda::offers(&self.channel, &wanted, &self.downloads()).map_err(not_found)? {
            wanted = specs(kind, version.split('.').next().unwrap_or(version));
        }
        let mut packages = conda::solve(&self.channel, &wanted, &self.downloads()).map_err(not_found)?;
        packages.retain(|package| kind.installation().is_none_or(|it| it.needs(package)));
        Ok(packages)
    }

    /// The last LLVM that can be installed, counting up from `known`.
    pub fn newest_llvm(&self, mut known: u32) -> Result<u32> {
        let unreachable =
            |cause: Box<dyn std::error::Error>| Error::new(format!("cannot ask conda-forge: {}", explain(&*cause)));
        while conda::offers(&self.channel, &specs(ToolKind::Llvm, &(known + 1).to_string()), &self.downloads())
            .map_err(unreachable)?
        {
            known += 1;
        }
        Ok(known)
    }

    /// The bytes to download for each package, or `None` where the channel does not tell.
    pub fn sizes(&self, packages: &[Package]) -> Result<Vec<Option<u64>>> {
        conda::sizes(&self.channel, packages)
            .map_err(|cause| Error::new(format!("cannot ask for the packages' sizes: {}", explain(&*cause))))
    }

    /// Where the tool is, or will be. Other pins give another folder.
    pub fn prefix(&self, tool: &Tool, packages: &[Package]) -> PathBuf {
        let pins = itertools::join(packages.iter().map(|package| format!("{} {}", package.file, package.sha256)), "\n");
        self.home.join("tools").join(format!("{tool}-{}", &Digest::of_bytes(pins.as_bytes()).hex()[..12]))
    }

    pub fn install(&self, tool: &Tool, packages: &[Package]) -> Result<PathBuf> {
        let prefix = self.prefix(tool, packages);
        let staging = self.home.join("staging").join(tool.id());
        let _only_installer = lock(tool, &self.home.join("staging").join(format!("{tool}.lock")))?;
        if prefix.is_dir() {
            return Ok(prefix);
        }
        let downloading = Downloading::begin(&self.downloads())?;
        progress::note(format!("Installing {tool} ({})", text::count(packages.len(), "package")));
        // Under the lock, whatever is here was left by an install that was killed.
        let _ = fs::remove_dir_all(&staging);
        let unpacked = conda::unpack(&self.channel, packages, &staging, &prefix, &downloading.packages);
        let unpacked = unpacked.and_then(|()| Ok(finish(tool.kind(), &staging)?));
        let moved = unpacked.and_then(|()| Ok(move_folder(&staging, &prefix)?));
        let _ = fs::remove_dir_all(&staging);
        moved.map_err(|cause| Error::new(format!("cannot install {tool}: {}", explain(&*cause))))?;
        Ok(prefix)
    }
}

/// Takes the lock on installing a tool. The system releases it when the process ends, however that happens.
fn lock(tool: &Tool, path: &Path) -> Result<fs::File> {
    let acquire = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = fs::File::create(path)?;
        if file.try_lock().is_err() {
            progress::note(format!("Waiting for another process to install {tool}"));
            file.lock()?;
        }
        std::io::Result::Ok(file)
    };
    acquire().map_err(|cause| Error::io("lock", path, cause))
}

fn move_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::rename(from, to)
}
