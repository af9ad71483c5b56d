//! Says what the trace of a package's tests shows, and nothing if that is clean.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use trace2pprof::{
    Diagnosis, Finding, FindingKind, Format, Input, Options, Output, Severity, Unjudged,
};

use super::allow;
use super::command_line::TestCommand;
use super::keep::Package;
use super::run::Ended;
use crate::Outcome;
use crate::args::FailArg;
use crate::messages::Messages;
use crate::plan::Plan;

/// So many findings are printed, unless `-n` is given.
const LISTED: usize = 10;

pub struct Judge<'j> {
    options: Options,
    bar: Severity,
    listed: usize,
    folder: Option<&'j Path>,
    package: Package,
    is_verbose: bool,
    messages: &'j mut Messages,
}

impl<'j> Judge<'j> {
    pub fn new(
        plan: &'j Plan,
        tests: &TestCommand<'_>,
        messages: &'j mut Messages,
    ) -> Outcome<Self> {
        let here = std::env::current_dir()?;
        let allowed = allow::functions(&plan.args.allow, &here)?;
        Ok(Self {
            options: plan.options.clone().allow_after_tests(move |name| allowed.is_match(name)),
            bar: plan.args.fail_on.and_then(FailArg::severity).unwrap_or(Severity::Critical),
            listed: plan.args.top.unwrap_or(LISTED),
            folder: plan.args.out_dir.as_deref(),
            package: Package::in_folder(&here),
            is_verbose: tests.has("v"),
            messages,
        })
    }

    pub fn judge(&mut self, trace: &Path, ended: &mut Ended) -> Outcome {
        let diagnosis = self
            .options
            .diagnose(Input::path(trace).named(&self.package.name))
            .map(|mut all| all.swap_remove(0));
        let is_explained = diagnosis.as_ref().is_ok_and(|diagnosis| {
            let worst = diagnosis.findings().first().map(|worst| (worst.severity(), worst.kind()));
            diagnosis.has_timed_out() && worst == Some((Severity::Critical, FindingKind::Stuck))
        });
        ended.write_held(is_explained)?;
        let diagnosis = match diagnosis {
            Ok(diagnosis) => diagnosis,
            Err(_) if !trace.exists() => {
                self.cannot("the binary ended before it ran any test", ended.status);
                return Ok(());
            }
            Err(_) => {
                self.cannot(CUT, ended.status);
                return Ok(());
            }
        };
        let is_found = diagnosis.severity() >= Some(self.bar);
        if is_found {
            self.messages.set_found();
        }
        let folder = self.folder.filter(|_| is_found || !ended.status.success());
        let kept = folder.map(|folder| self.package.keep(trace, folder, &self.options));
        let (page, diagnosis) = match kept {
            Some(Ok((page, diagnosis))) => (Some(page), diagnosis),
            Some(Err(error)) => {
                self.messages.warning(error);
                (None, diagnosis)
            }
            None => (None, diagnosis),
        };
        self.report(&diagnosis, page)?;
        if !(diagnosis.is_whole_run() || diagnosis.has_timed_out()) {
            self.cannot(CUT, ended.status);
        } else if diagnosis.unjudged() == Some(Unjudged::Damaged) {
            self.cannot("the trace is damaged; see whether TMPDIR has room", ended.status);
        }
        Ok(())
    }

    fn report(&self, diagnosis: &Diagnosis, page: Option<PathBuf>) -> io::Result<()> {
        let output = Output::new(Format::Text).commands(page.is_some());
        // Goroutines that may be leaked are told of, though they fail nothing.
        let is_told = |finding: &&Finding| {
            finding.severity() >= self.bar
                || diagnosis.is_whole_run()
                    && matches!(finding.kind(), FindingKind::Leak | FindingKind::Stuck)
        };
        let told: Vec<_> = diagnosis.findings().iter().filter(is_told).cloned().collect();
        let (listed, unlisted) = told.split_at(self.listed.min(told.len()));
        let mut text = Vec::new();
        if diagnosis.has_timed_out() {
            // Tests that are only slow time out too, and then it matters where their time went.
            output.write_diagnoses(std::slice::from_ref(diagnosis), &mut text)?;
        } else if !told.is_empty() {
            output.write_findings(listed, &mut text)?;
            if !unlisted.is_empty() {
                writeln!(text, "   and {} more (-n lists more)", unlisted.len())?;
            }
            writeln!(text)?;
        }
        io::stderr().write_all(&text)?;
        if diagnosis.is_whole_run() && told.iter().any(|one| one.kind() == FindingKind::Leak) {
            self.say(format_args!("to let a goroutine stay, name its function in {}", allow::FILE));
        }
        page.inspect(|page| self.say(format_args!("kept the trace, and its page {page:?}")));
        Ok(())
    }

    pub fn say(&self, line: impl std::fmt::Display) {
        let _ = writeln!(io::stderr(), "trace2pprof: {line}");
    }

    /// Says that there is no verdict, and where `go test` would hide that, says it past `go test`.
    pub fn cannot(&self, why: &str, status: ExitStatus) {
        let line = format!("could not judge {:?}: {why}", self.package.name);
        self.say(&line);
        if status.success() && !self.is_verbose && !self.messages.is_quiet() {
            let _ = past_go_test().map(|mut stream| writeln!(stream, "trace2pprof: {line}"));
        }
    }
}

const CUT: &str = "the trace ends before the tests do, as at a panic, os.Exit or trace.Stop";

/// The stream that the user reads, if `go test` keeps ours from them.
#[cfg(unix)]
fn past_go_test() -> Option<std::fs::File> {
    use std::io::IsTerminal;
    let parent = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
    let stream = match std::fs::read(parent.join("comm")) {
        Ok(name) => (name == b"go\n").then(|| parent.join("fd/2"))?,
        Err(_) => "/dev/tty".into(),
    };
    let is_ours =
        io::stderr().is_terminal() || super::traced::is_same_file(parent.join("fd/1"), "/dev/fd/2");
    // In a file, what `go test` writes next would land on top of it.
    if is_ours || stream.is_file() {
        return None;
    }
    std::fs::OpenOptions::new().append(true).open(stream).ok()
}

#[cfg(not(unix))]
fn past_go_test() -> Option<std::fs::File> {
    None
}
