//! Ctrl-C and `kill`: the files that are being written are finished, and scratch folders are removed.

use crate::base::error::{Error, Result};
use crate::base::{files, progress};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::path::PathBuf;
use std::sync::Mutex;
use tempfile::TempDir;

static SCRATCH_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that is removed when it is dropped, or when ptxshim is interrupted.
pub fn scratch_folder() -> Result<TempDir> {
    let mut known = SCRATCH_FOLDERS.lock().expect("no holder panics");
    let folder = tempfile::tempdir().map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?;
    known.push(folder.path().to_owned());
    Ok(folder)
}

/// Starts the thread that waits for a signal. The process still ends by that signal, as shells expect.
pub fn watch() -> Result<()> {
    let signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]);
    let mut signals = signals.map_err(|cause| Error::new(format!("cannot watch for signals: {cause}")))?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let (_paused, folders) = (files::pause_writing(), SCRATCH_FOLDERS.lock().expect("no holder panics"));
            folders.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
            let _ = progress::BARS.clear();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
