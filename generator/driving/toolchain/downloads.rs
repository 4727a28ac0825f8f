//! rattler unpacks each package into a hidden folder and then renames it. This removes those that were abandoned.

use crate::base::error::{Error, Result};
use crate::base::interrupt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A share in the package cache. Every process that downloads holds one.
pub struct Downloading {
    pub packages: PathBuf,
    lock: fs::File,
}

impl Downloading {
    pub fn begin(downloads: &Path) -> Result<Arc<Self>> {
        let packages = downloads.join("packages");
        let share = || {
            fs::create_dir_all(&packages)?;
            let share = Self { lock: fs::File::open(&packages)?, packages: packages.clone() };
            share.remove_unfinished();
            share.lock.lock_shared().map(|()| Arc::new(share))
        };
        let share = share().map_err(|cause| Error::io("lock", &packages, cause))?;
        let held = Arc::downgrade(&share);
        interrupt::on_interrupt(move || held.upgrade().iter().for_each(|share| share.remove_unfinished()));
        Ok(share)
    }

    /// Removes half-unpacked packages, unless another process has a share, since they may be its own.
    fn remove_unfinished(&self) {
        let entries = self.lock.try_lock().ok().and_then(|()| fs::read_dir(&self.packages).ok());
        let hidden = entries.into_iter().flatten().flatten();
        for entry in hidden.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".")) {
            // This fails for a plain file, such as rattler's own lock.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
