//! Stores results on disk under a hash of all their inputs. A corrupt entry counts as missing.

use crate::base::error::{Error, Result};
use crate::base::files;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(value: &impl Hash) -> Self {
        struct Bytes(Vec<u8>);
        impl Hasher for Bytes {
            fn write(&mut self, bytes: &[u8]) {
                self.0.extend_from_slice(bytes);
            }

            fn finish(&self) -> u64 {
                self.0.len() as u64
            }
        }
        let mut bytes = Bytes(Vec::new());
        value.hash(&mut bytes);
        Self::of_bytes(&bytes.0)
    }

    /// Hashes bytes. Unlike [`of`](Self::of), it gives the same result whichever compiler built ptxshim.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Identifies a file by a hash that changes whenever the file is replaced.
    pub fn of_file(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| Error::io("read", path, cause))?;
        Ok(Self::of(&(path, metadata.len(), metadata.modified().ok())))
    }

    pub fn hex(self) -> String {
        blake3::Hash::from(self.0).to_hex()[..32].to_owned()
    }
}

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
}

pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    /// The time since the entry was last read. It is accurate to a day, which is how often most file systems record a
    /// read.
    pub unused_for: Duration,
}

impl Cache {
    /// Lists the cache's entries. It skips files that [`path`](Self::path) would not name, since they may be a user's.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let named_by = |digits: usize, folder: &Path| -> Result<Vec<PathBuf>> {
            let is_digest =
                |name: &str| name.len() == digits && name.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
            let is_ours = |path: &PathBuf| path.file_name().and_then(OsStr::to_str).is_some_and(is_digest);
            Ok(files::entries(folder)?.into_iter().filter(|path| is_ours(path) && !path.is_symlink()).collect())
        };
        let paths = named_by(2, &self.folder)?.iter().map(|shard| named_by(30, shard)).collect::<Result<Vec<_>>>()?;
        let describe = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
            let used = metadata.accessed().ok().max(metadata.modified().ok())?;
            Some(Entry { path, bytes: metadata.len(), unused_for: used.elapsed().unwrap_or_default() })
        };
        Ok(paths.into_iter().flatten().filter_map(describe).collect())
    }

    fn path(&self, key: &impl Hash) -> PathBuf {
        let name = Digest::of(&(env!("CARGO_PKG_VERSION"), key)).hex();
        self.folder.join(&name[..2]).join(&name[2..])
    }

    pub fn get<T: DeserializeOwned>(&self, key: &impl Hash) -> Option<T> {
        let entry = std::fs::read(self.path(key)).ok()?;
        let (checksum, value) = entry.split_first_chunk()?;
        (Digest(*checksum) == Digest::of_bytes(value)).then(|| rmp_serde::from_slice(value).ok())?
    }

    /// Stores a value. A write error is ignored, since a cache that cannot be written costs only time.
    pub fn put(&self, key: &impl Hash, value: &impl Serialize) {
        if let Ok(value) = rmp_serde::to_vec_named(value) {
            let _ = files::write(&self.path(key), &[&Digest::of_bytes(&value).0[..], &value].concat());
        }
    }

    pub fn get_or<T: Serialize + DeserializeOwned>(
        &self,
        key: &impl Hash,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.get(key).map_or_else(|| compute().inspect(|value| self.put(key, value)), Ok)
    }
}
