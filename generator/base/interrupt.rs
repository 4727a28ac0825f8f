//! Handles Ctrl-C and `kill`: finishes the files that are being written, and removes scratch folders.

use crate::base::error::{Error, Result};
use crate::base::{files, progress};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::Mutex;
use tempfile::TempDir;

type CleanUp = Box<dyn Fn() + Send>;

/// This is `None` until [`watch`] has run, so that a caller of the library accumulates nothing.
static CLEAN_UPS: Mutex<Option<Vec<CleanUp>>> = Mutex::new(None);

pub fn on_interrupt(clean_up: impl Fn() + Send + 'static) {
    if let Some(clean_ups) = &mut *CLEAN_UPS.lock().expect("no holder panics") {
        clean_ups.push(Box::new(clean_up));
    }
}

/// A folder that is removed when it is dropped, or when ptxshim is interrupted.
pub fn scratch_folder() -> Result<TempDir> {
    let mut clean_ups = CLEAN_UPS.lock().expect("no holder panics");
    let folder = tempfile::tempdir().map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?;
    if let Some(clean_ups) = &mut *clean_ups {
        let path = folder.path().to_owned();
        clean_ups.push(Box::new(move || drop(std::fs::remove_dir_all(&path))));
    }
    Ok(folder)
}

/// Starts the thread that waits for a signal. The process still ends by that signal, as shells expect.
pub fn watch() -> Result<()> {
    CLEAN_UPS.lock().expect("no holder panics").get_or_insert_default();
    let signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).and_then(|signals| {
        signal_hook::flag::register(SIGINT, files::IS_INTERRUPTED.clone())?;
        signal_hook::flag::register(SIGTERM, files::IS_INTERRUPTED.clone()).map(|_| signals)
    });
    let mut signals = signals.map_err(|cause| Error::new(format!("cannot watch for signals: {cause}")))?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let (_paused, clean_ups) = (files::pause_writing(), CLEAN_UPS.lock().expect("no holder panics"));
            clean_ups.iter().flatten().for_each(|clean_up| clean_up());
            let _ = progress::BARS.clear();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
