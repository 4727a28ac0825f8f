//! Finds libraries and programs inside a prefix.

use crate::base::error::{Error, Result};
use crate::base::{files, process};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The root of the Rust toolchain that `rustc` runs here.
pub fn rust_sysroot(rustc: &Path) -> Result<PathBuf> {
    let output = process::alone(rustc, None)
        .args(["--print", "sysroot"])
        .output()
        .map_err(|cause| Error::io("run", rustc, cause))?;
    if !output.status.success() {
        return Err(Error::io("run", rustc, String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()))
}

/// Finds libLLVM. `path` is a prefix, its `lib` folder or the library itself.
pub fn llvm_library(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize().map_err(|cause| Error::io("find", path, cause))?;
    if path.is_file() {
        return Ok(path);
    }
    for folder in ["lib", "lib/julia", "lib64", ""] {
        let mut candidates = files::entries(&path.join(folder))?.into_iter().filter(|file| is_llvm_library(file));
        if let Some(library) = candidates.next_back() {
            return library.canonicalize().map_err(|cause| Error::io("find", &library, cause));
        }
    }
    Err(Error::new(format!(
        "{} holds no shared libLLVM; name a prefix that does, or the library itself",
        path.display()
    )))
}

/// Whether the file is a shared libLLVM, and not the linker script that rustup ships under a library's name.
fn is_llvm_library(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut magic = [0; 4];
    (name.starts_with("libLLVM-") || name.starts_with("libLLVM."))
        && (name.contains(".so") || name.ends_with(".dylib"))
        && std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && !magic.iter().all(u8::is_ascii_alphabetic)
}

/// Finds a program. `path` is a prefix, its `bin` folder or the program itself.
pub fn program(path: &Path, name: &str) -> Result<PathBuf> {
    let candidates = [path.to_owned(), path.join("bin").join(name), path.join(name)];
    let found = candidates.into_iter().find(|candidate| candidate.is_file());
    let found = found.ok_or_else(|| Error::new(format!("there is no {name} at {}", path.display())))?;
    std::path::absolute(&found).map_err(|cause| Error::io("find", &found, cause))
}

pub fn is_script(program: &Path) -> bool {
    let mut magic = [0; 2];
    std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"#!"
}
