//! Stores a bundle as a folder with an index and a PTX file for each module.

use super::bundle::Bundle;
use super::integrity::{Integrity, why_incomplete};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::signed::{self, SignedFile};
use crate::shims::spec::later_format;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

const INDEX: &str = "bundle.msgpack";

/// The index is MessagePack: this number with a hash of the rest, the [`Bundle`] with its fields named, and optionally a
/// list with a hash of each module's file.
const FORMAT: u32 = 1;

struct Index {
    /// The bundle without its modules' PTX.
    bundle: Bundle,
    checksums: Option<Vec<String>>,
}

fn module_path(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("module-{number}.ptx"))
}

fn checksum(bytes: impl AsRef<[u8]>) -> String {
    Digest::of_bytes(bytes.as_ref()).hex()
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::io("read", path, format!("it is damaged ({cause}); export the bundle again, to an empty folder"))
}

/// Splits an index into its head, which is the format and the hash, and its body.
fn split_head(mut bytes: &[u8]) -> Option<((u32, String), &[u8])> {
    Some((rmp_serde::from_read(&mut bytes).ok()?, bytes))
}

impl Index {
    fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_module(path)?;
        let ((format, hash), mut rest) = split_head(&bytes).ok_or_else(|| damaged(path, "or unfinished"))?;
        if format != FORMAT {
            return Err(Error::io("read", path, later_format(format)));
        }
        if hash != checksum(rest) {
            return Err(damaged(path, "its checksum is wrong"));
        }
        let bundle = rmp_serde::from_read(&mut rest).map_err(|cause| damaged(path, cause))?;
        let checksums = (!rest.is_empty()).then(|| rmp_serde::from_slice(rest)).transpose();
        Ok(Self { bundle, checksums: checksums.map_err(|cause| damaged(path, cause))? })
    }

    /// Whether the file starts as an index does, even if it is damaged further on.
    fn is_at(path: &Path) -> bool {
        let has_head = |bytes: Vec<u8>| matches!(split_head(&bytes), Some(((FORMAT, _), _)));
        path.symlink_metadata().is_ok_and(|found| found.is_file()) && files::read_module(path).is_ok_and(has_head)
    }
}

impl Bundle {
    /// Refuses a folder that is neither empty nor an earlier bundle.
    pub fn check_destination(folder: &Path) -> Result<()> {
        if folder.is_file() || !(Index::is_at(&folder.join(INDEX)) || files::entries(folder)?.is_empty()) {
            return Err(Error::io("export to", folder, "it is neither an empty folder nor a bundle"));
        }
        Ok(())
    }

    /// Replaces an earlier bundle, and touches no other file.
    pub fn write(&self, folder: &Path) -> Result<()> {
        Self::check_destination(folder)?;
        let numbered = self.modules.iter().enumerate();
        let modules =
            Vec::from_iter(numbered.map(|(number, it)| SignedFile::new(module_path(folder, number), &it.ptx, "//")));
        let earlier = earlier_modules(folder);
        if let Some(blocked) = modules.iter().find(|file| !earlier.contains(&file.path) && !file.may_be_written()) {
            return Err(signed::foreign_file_error(&blocked.path));
        }
        // In this order, an interrupted export lacks a module, and so can be replaced but not run.
        earlier.iter().try_for_each(|path| files::remove(path))?;
        let checksums = Vec::from_iter(modules.iter().map(|file| checksum(&file.text)));
        let body =
            [rmp_serde::to_vec_named(self), rmp_serde::to_vec(&checksums)].map(|it| it.expect("plain data")).concat();
        let head = rmp_serde::to_vec(&(FORMAT, checksum(&body))).expect("plain data");
        files::write(&folder.join(INDEX), &[head, body].concat())?;
        modules.iter().try_for_each(SignedFile::write)
    }

    pub fn read(folder: &Path) -> Result<(Self, Integrity)> {
        if !folder.join(INDEX).is_file() {
            return Err(Error::new(format!(
                "{} is not a bundle; `ptxshim run --export DIR` writes one",
                folder.display()
            )));
        }
        let Index { mut bundle, checksums } = Index::read(&folder.join(INDEX))?;
        let mut altered = Vec::new();
        for (number, module) in bundle.modules.iter_mut().enumerate() {
            let path = module_path(folder, number);
            module.ptx = files::read_text(&path)?;
            if checksums.as_ref().and_then(|all| all.get(number)) == Some(&checksum(&module.ptx)) {
                continue;
            }
            if let Some(why) = why_incomplete(module) {
                return Err(damaged(&path, why));
            }
            altered.push(path);
        }
        let folder = folder.to_owned();
        Ok((bundle, if checksums.is_some() { Integrity::Checked { altered } } else { Integrity::Unchecked { folder } }))
    }
}

/// The module files of the bundle that is now in the folder, except those that are known to have been edited.
fn earlier_modules(folder: &Path) -> HashSet<PathBuf> {
    let (listed, are_signed) = match Index::read(&folder.join(INDEX)) {
        Ok(index) => (index.bundle.modules.len(), index.checksums.is_some()),
        Err(_) => (0, true),
    };
    let paths = (0..listed).map(|number| module_path(folder, number));
    paths.filter(|path| if are_signed { signed::is_intact(path) } else { !path.is_symlink() }).collect()
}
