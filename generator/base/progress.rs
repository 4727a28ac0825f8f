//! Progress on standard error: bars on a terminal, and plain lines elsewhere. Nothing is printed until
//! [`show`] is called, so that a caller of the library sees none of it.

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

pub static BARS: LazyLock<MultiProgress> =
    LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::hidden()));

static IS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Turns on notes, warnings and bars for the whole process.
pub fn show() {
    IS_SHOWN.store(true, Ordering::Relaxed);
    BARS.set_draw_target(ProgressDrawTarget::stderr());
}

/// Prints a line. A write error is ignored, since there is nowhere to report it and the results still count.
pub fn note(message: impl Display) {
    if IS_SHOWN.load(Ordering::Relaxed) {
        let _ = BARS.suspend(|| writeln!(anstream::stderr(), "{message}"));
    }
}

/// Prints a warning, unless the same one has been printed before.
pub fn warn(message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if IS_SHOWN.load(Ordering::Relaxed) && SAID.lock().expect("no holder panics").insert(message.to_owned()) {
        note(format_args!("warning: {message}"));
    }
}

/// A bar that clears itself when it is dropped.
pub fn bar(label: impl Display, length: usize) -> ProgressBar {
    if BARS.is_hidden() {
        note(label);
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("a fixed template");
    let bar = ProgressBar::new(length as u64).with_style(style).with_message(label.to_string());
    BARS.add(bar.with_finish(ProgressFinish::AndClear))
}
