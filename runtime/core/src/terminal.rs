//! Lets other output pass a status line at the foot of a terminal.

use std::sync::OnceLock;

use indicatif::ProgressBar;

static STATUS_LINE: OnceLock<ProgressBar> = OnceLock::new();

pub fn keep_below(line: ProgressBar) {
    let _ = STATUS_LINE.set(line);
}

/// `print` must write whole lines, to the terminal, and must not log.
pub fn above_status_line<T>(print: impl FnOnce() -> T) -> T {
    match STATUS_LINE.get() {
        Some(line) => line.suspend(print),
        None => print(),
    }
}
