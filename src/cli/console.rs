//! Standard error: warnings, the error, and progress on a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Work that finishes within this time shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

pub(super) struct Console {
    bar: ProgressBar,
    started: Instant,
    skipped: AtomicUsize,
}

impl Console {
    pub(super) fn new() -> Self {
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden());
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            started: Instant::now(),
            skipped: AtomicUsize::new(0),
        }
    }

    /// Shows the current activity, and the fraction done if it is known. No bar is shown if results
    /// are being `printed` to the terminal.
    pub(super) fn progress(&self, activity: impl Display, fraction: Option<f64>, printed: bool) {
        let terminal_is_free =
            io::stderr().is_terminal() && !(printed && io::stdout().is_terminal());
        if self.started.elapsed() < PROGRESS_DELAY || !terminal_is_free {
            return;
        }
        let template = match fraction {
            Some(_) => "{wide_bar} {percent:>3}% {msg}, {eta} left",
            None => "{spinner} {msg}, {elapsed}",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style);
        }
        self.bar.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        if self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_message(activity.to_string());
    }

    pub(super) fn warn(&self, warning: impl Display) {
        self.say("warning", warning);
    }

    /// Names a file that is left out. The command goes on, and fails at its end.
    pub(super) fn skip(&self, cause: impl Display) {
        self.skipped.fetch_add(1, Relaxed);
        self.say("warning", format_args!("skipped {cause}"));
    }

    pub(super) fn skipped(&self) -> usize {
        self.skipped.load(Relaxed)
    }

    pub(super) fn error(&self, error: impl Display) {
        self.bar.finish_and_clear();
        self.say("error", error);
    }

    /// Prints a final figure, such as the WER, that is not part of the results.
    pub(super) fn summary(&self, summary: impl Display) {
        self.bar.finish_and_clear();
        let _ = writeln!(io::stderr(), "{summary}");
    }

    fn say(&self, severity: &str, message: impl Display) {
        let line = format!("{severity}: {message}\n");
        // A closed standard error is no reason to stop.
        let _ = self.bar.suspend(|| io::stderr().write_all(line.as_bytes()));
    }
}
