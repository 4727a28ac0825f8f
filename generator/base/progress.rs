//! Progress on standard error: bars on a terminal, and plain lines elsewhere.

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// If standard error cannot be written, there is nowhere to say so, and the results still count.
pub fn note(message: impl Display) {
    let _ = BARS.suspend(|| writeln!(anstream::stderr(), "{message}"));
}

/// Says it once, however often it is found.
pub fn warn(message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().expect("no holder panics").insert(message.to_owned()) {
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
