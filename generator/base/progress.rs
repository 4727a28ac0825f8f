//! Progress on standard error: bars on a terminal, and plain lines elsewhere.

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::sync::LazyLock;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn note(message: impl Display) {
    BARS.suspend(|| anstream::eprintln!("{message}"));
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
