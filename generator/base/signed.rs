//! Files that end in a comment with their name and checksum, so that ptxshim replaces only what it wrote itself.

use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::files;
use std::path::{Path, PathBuf};

const SIGNATURE: &str = " Written by ptxshim, with the checksum ";

pub struct SignedFile {
    pub path: PathBuf,
    pub text: String,
}

/// Computes the checksum line. It covers the file's name, so that a user's copy differs from the original.
fn signature(path: &Path, signed: &str) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    format!("{SIGNATURE}{}.\n", Digest::of_bytes(&[name, b"/", signed.as_bytes()].concat()).hex())
}

/// Reads a regular file. Returns `None` for a link, a folder or a device, since ptxshim makes none of those.
fn plain_text(path: &Path) -> Option<String> {
    path.symlink_metadata().ok()?.is_file().then(|| files::read_text(path).ok())?
}

/// Whether ptxshim wrote the file under this name, and nobody has changed it since.
pub fn is_intact(path: &Path) -> bool {
    let Some(text) = plain_text(path) else { return false };
    text.rfind(SIGNATURE).is_some_and(|end| text[end..] == signature(path, &text[..end]))
}

pub fn foreign_file_error(path: &Path) -> Error {
    Error::io(
        "write",
        path,
        "a file is there that ptxshim did not write, or that has changed since; move it away first",
    )
}

impl SignedFile {
    /// Appends the signature to `text`. `comment` is what starts a comment in the file's language.
    pub fn new(path: PathBuf, text: &str, comment: &str) -> Self {
        let signed = format!("{text}{}{comment}", if text.ends_with('\n') { "" } else { "\n" });
        Self { text: format!("{signed}{}", signature(&path, &signed)), path }
    }

    /// Whether writing the file loses nothing. A file that holds only the start of the same text may be overwritten
    /// too.
    pub fn may_be_written(&self) -> bool {
        self.path.symlink_metadata().is_err()
            || is_intact(&self.path)
            || plain_text(&self.path).is_some_and(|found| self.text.starts_with(&found))
    }

    pub fn write(&self) -> Result<()> {
        if self.may_be_written() {
            files::write(&self.path, self.text.as_bytes())
        } else {
            Err(foreign_file_error(&self.path))
        }
    }
}
