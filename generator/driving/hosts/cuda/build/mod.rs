//! Reads how a project compiles its CUDA files, and restates that for clang.
//!
//! Each flag is honoured, is known not to change what the device code means, or is refused.

mod clang;
mod database;
mod nvcc;
mod words;

#[cfg(test)]
mod tests;

pub use database::CompileCommands;

use crate::base::error::{Error, Result};
use crate::driving::lower::Build;
use crate::languages::Sm;
use std::path::{Path, PathBuf};

/// Adds flags for clang to a build. Their paths are relative to the current folder.
pub fn add_clang_flags(build: &mut Build, flags: &[String]) -> Result<()> {
    let folder = Path::new(".");
    let read = |words| clang::read(&mut Translation { build, folder }, words);
    words::with_response_files(flags.to_vec(), folder).and_then(read).map_err(Error::new)
}

/// The state of turning one compile command of the user's build into flags for clang.
struct Translation<'a> {
    build: &'a mut Build,
    /// The folder in which the command runs.
    folder: &'a Path,
}

impl Translation<'_> {
    fn flag(&mut self, flag: impl Into<String>) {
        self.build.flags.push(flag.into());
    }

    fn path_flag(&mut self, flag: &str, path: &Path) {
        self.build.flags.extend([flag.to_owned(), from_here(&self.folder.join(path)).display().to_string()]);
    }

    /// A toolkit's headers are searched last, so that they supply libraries such as cuBLAS, and leave clang the version
    /// of the runtime's headers that it came with.
    fn include_folder(&mut self, flag: &str, path: &str) {
        let path = Path::new(path);
        let toolkit = if path.ends_with("cccl") { path.join("..") } else { path.to_owned() };
        let is_toolkit = self.folder.join(toolkit).join("crt/host_config.h").exists();
        self.path_flag(if is_toolkit { "-idirafter" } else { flag }, path);
    }

    /// A file that is not in the command's folder is searched for as any header is.
    fn include_file(&mut self, flag: &str, path: &str) {
        match self.folder.join(path).exists() {
            true => self.path_flag(flag, Path::new(path)),
            false => self.build.flags.extend([flag.to_owned(), path.to_owned()]),
        }
    }

    /// Adds the headers of the toolkit at `root`, in NVIDIA's layout or in conda's.
    fn toolkit(&mut self, root: &Path) {
        let of_target = format!("targets/{}-linux/include", std::env::consts::ARCH);
        for path in ["include", &of_target, "targets/sbsa-linux/include"].map(|path| root.join(path)) {
            if self.folder.join(&path).is_dir() {
                self.path_flag("-idirafter", &path);
            }
        }
    }

    fn target(&mut self, name: &str) -> Result<(), String> {
        if ["native", "all", "all-major"].contains(&name) {
            return Ok(());
        }
        let number = ["compute_", "lto_", "sm_"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let sm: Sm = number.and_then(|number| number.parse().ok()).ok_or_else(|| format!("`{name}` is no GPU"))?;
        if !self.build.targets.contains(&sm) {
            self.build.targets.push(sm);
        }
        Ok(())
    }

    /// Accepts only the options of ptxas that report, or that change no result.
    fn ptxas_option(&self, option: &str) -> Result<(), String> {
        const HARMLESS: &str = "v verbose O opt-level w W disable-warnings suppress g lineinfo generate-line-info \
                                maxrregcount regUsageLevel register-usage-level allow-expensive-optimizations";
        let name = option.trim_start_matches('-');
        let is_value = name == option;
        match is_value || HARMLESS.split(' ').any(|start| name.starts_with(start)) {
            true => Ok(()),
            false => Err(unsupported(&format!("-Xptxas {option}"))),
        }
    }
}

fn unsupported(flag: &str) -> String {
    format!("`{flag}` may change the device code, and ptxshim cannot honour it")
}

/// The path from the current folder if it lies below that, and else from the root. Findings name files in this way.
fn from_here(path: &Path) -> PathBuf {
    // A file may be a link, beside which its headers lie.
    let resolved = match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !path.is_dir() => Path::new(".").join(folder).canonicalize().map(|it| it.join(name)),
        _ => path.canonicalize(),
    };
    let resolved = resolved.unwrap_or_else(|_| path.to_owned());
    match std::env::current_dir().ok().and_then(|here| resolved.strip_prefix(here).ok()) {
        Some(below) if below.as_os_str().is_empty() => PathBuf::from("."),
        Some(below) => below.to_owned(),
        None => resolved,
    }
}
