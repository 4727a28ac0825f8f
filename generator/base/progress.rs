//! Progress on standard error: bars on a terminal, and plain lines elsewhere. Nothing is printed until
//! [`show`] is called, so that a caller of the library sees none of it.

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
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

pub fn is_shown() -> bool {
    IS_SHOWN.load(Ordering::Relaxed)
}

/// Whether a CI service runs this process. Some of them give it a terminal, at which nobody sits.
pub fn is_ci() -> bool {
    std::env::var_os("CI").is_some_and(|value| !matches!(value.to_str(), Some("" | "0" | "false")))
}

/// Asks the person at the terminal whether to go on. Where there is nobody to ask, the answer is yes.
pub fn may_go_on() -> bool {
    if !is_shown() || is_ci() || !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return true;
    }
    let mut answer = String::new();
    let asked = BARS.suspend(|| {
        write!(std::io::stderr(), "Go on? [y/N] ")?;
        std::io::stdin().read_line(&mut answer)
    });
    asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Prints a line. A write error is ignored, since there is nowhere to report it and the results still count.
pub fn note(message: impl Display) {
    if is_shown() {
        let _ = BARS.suspend(|| writeln!(anstream::stderr(), "{message}"));
    }
}

/// Prints a warning, unless the same one has been printed before.
pub fn warn(message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if is_shown() && SAID.lock().expect("no holder panics").insert(message.to_owned()) {
        note(format_args!("warning: {message}"));
    }
}

/// A bar that clears itself when it is dropped.
pub fn bar(label: impl Display, length: usize) -> ProgressBar {
    if BARS.is_hidden() {
        if length > 0 {
            note(label);
        }
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("a fixed template");
    let bar = ProgressBar::new(length as u64).with_style(style).with_message(label.to_string());
    BARS.add(bar.with_finish(ProgressFinish::AndClear))
}
