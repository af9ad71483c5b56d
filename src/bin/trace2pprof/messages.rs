//! All that goes to stderr: errors, warnings, summaries and the progress bar.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use trace2pprof::Profile;

/// Work that ends sooner than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

pub struct Messages {
    bar: ProgressBar,
    quiet: bool,
    /// The lines that all of one trace's profiles share, as last printed.
    last_warnings: Vec<String>,
    failed: bool,
}

impl Messages {
    /// `size` is that of all inputs, if known.
    pub fn new(quiet: bool, size: Option<u64>) -> Self {
        let template = match size {
            Some(_) => "{wide_bar} {bytes}/{total_bytes}, {eta} left",
            None => "{spinner} {bytes} read",
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar =
            ProgressBar::with_draw_target(size, ProgressDrawTarget::hidden()).with_style(style);
        Self { bar, quiet, last_warnings: Vec::new(), failed: false }
    }

    /// Moves the bar on. indicatif draws it only on a terminal.
    pub fn advance(&self) -> impl Fn(u64) + Send + Sync + 'static {
        let (bar, quiet, shown) = (self.bar.clone(), self.quiet, std::sync::Once::new());
        move |bytes| {
            if !quiet && bar.elapsed() >= BAR_DELAY {
                shown.call_once(|| bar.set_draw_target(ProgressDrawTarget::stderr()));
            }
            bar.inc(bytes);
        }
    }

    pub fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    pub fn failed(&self) -> bool {
        self.failed
    }

    pub fn error(&mut self, error: impl Display) {
        self.failed = true;
        for line in error.to_string().lines() {
            self.print(format_args!("error: {line}"));
        }
    }

    pub fn skipped(&self, paths: &[PathBuf]) {
        if let ([first, others @ ..], false) = (paths, self.quiet) {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            self.print(format_args!("note: skipped files that are not traces: {first:?}{others}"));
        }
    }

    pub fn warn(&mut self, warnings: Vec<String>) {
        if warnings != self.last_warnings {
            warnings.iter().for_each(|warning| self.print(format_args!("warning: {warning}")));
            self.last_warnings = warnings;
        }
    }

    pub fn profile(&mut self, profile: &Profile) {
        self.warn(profile.warnings().chain(profile.unmatched_notices()).collect());
        if !self.quiet {
            self.print(profile.summary());
            profile
                .left_out_notice()
                .into_iter()
                .for_each(|notice| self.print(format_args!("note: {notice}")));
        }
    }

    /// If stderr is gone, there is nobody to tell.
    fn print(&self, line: impl Display) {
        self.bar.suspend(|| drop(std::io::stderr().write_all(format!("{line}\n").as_bytes())));
    }
}
