//! Skips generation when no input has changed. Cargo reruns a build script for any edit of a manifest, and most edits
//! change nothing here.

use crate::base::error::Result;
use crate::base::files;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// A file beside the module, which holds a hash of the last run's inputs and then what that run told Cargo.
pub struct Stamp {
    path: PathBuf,
    first_line: String,
}

impl Stamp {
    /// Hashes the options and the inputs, which are files and folders of files.
    pub fn new(module: &Path, options: impl Hash, inputs: &[PathBuf]) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        let script = std::env::current_exe().and_then(fs::metadata).and_then(|script| script.modified());
        (script.unwrap_or_else(|_| std::time::SystemTime::now()), options).hash(&mut hasher);
        for input in inputs {
            for file in files::entries(input)?.iter().chain([input]) {
                (file, fs::read(file).ok()).hash(&mut hasher);
            }
        }
        Ok(Self { path: module.with_extension("stamp"), first_line: format!("{:016x}\n", hasher.finish()) })
    }

    /// Returns the last run's directives for Cargo if it had the same inputs, and otherwise runs `generate`.
    pub fn directives(&self, generate: impl FnOnce() -> Result<String>) -> Result<String> {
        if let Some(same) = fs::read_to_string(&self.path).unwrap_or_default().strip_prefix(&self.first_line) {
            return Ok(same.to_owned());
        }
        files::remove(&self.path)?;
        let directives = generate()?;
        files::write(&self.path, format!("{}{directives}", self.first_line).as_bytes())?;
        Ok(directives)
    }
}
