//! Tells what is new in each few seconds of a watched target, and keeps those with an incident.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use trace2pprof::{Diagnosis, Finding, Options, Severity, SlowLeaks};

use super::kept::Kept;
use super::scene::Scene;
use super::slow_requests::SlowRequests;
use super::watch_settings::Watch;
use crate::Outcome;
use crate::messages::Messages;

/// A fault that comes back after this long is a new incident.
const QUIET: Duration = Duration::from_secs(5);
/// A finding that reaches this near to a scene's end is still going on.
const NEAR: Duration = Duration::from_millis(10);

pub struct Incidents<'i> {
    options: &'i Options,
    faults: Vec<Fault>,
    slow_leaks: SlowLeaks,
    slow_requests: Option<SlowRequests>,
    /// When each name last had a slow request.
    slow_names: HashMap<String, SystemTime>,
    kept: Option<Kept<'i>>,
    /// The page of the last scene, if that was saved and the next is to be added to it.
    awaits_sequel: Option<PathBuf>,
    /// The same, once it has the scene that is examined next.
    with_sequel: Option<PathBuf>,
    has_reader: bool,
}

/// A fault at its worst, and when it was last seen.
struct Fault {
    finding: Finding,
    harm: Duration,
    seen: SystemTime,
}

struct Line {
    time: SystemTime,
    grade: String,
    summary: String,
    /// It begins an incident, which is to be saved.
    is_new: bool,
}

impl<'i> Incidents<'i> {
    pub fn new(watch: &'i Watch, options: &'i Options) -> Outcome<Self> {
        let kept = watch.folder.as_ref().map(|folder| Kept::new(folder, watch.most_bytes, options));
        Ok(Self {
            options,
            faults: Vec::new(),
            slow_leaks: SlowLeaks::default(),
            slow_requests: watch.slower_than.map(|least| SlowRequests::new(least, options)),
            slow_names: HashMap::new(),
            kept: kept.transpose()?,
            awaits_sequel: None,
            with_sequel: None,
            has_reader: true,
        })
    }

    /// Whether stdout is still open.
    pub fn has_reader(&self) -> bool {
        self.has_reader
    }

    /// The target has been out of sight.
    pub fn note_gap(&mut self) {
        self.slow_requests.iter_mut().for_each(SlowRequests::forget);
    }

    /// Adds to the last scene, if that was saved. `scene` makes one that has it and what followed.
    pub fn sequel(
        &mut self,
        scene: impl FnOnce() -> Outcome<Scene>,
        messages: &Messages,
    ) -> Outcome {
        if let (Some(kept), Some(page)) = (&mut self.kept, self.awaits_sequel.take()) {
            kept.extend(&scene()?, messages);
            self.with_sequel = Some(page);
        }
        Ok(())
    }

    /// Prints what a scene has that is new since `from`. Unless it `is_alone`, the next overlaps it.
    pub fn examine(
        &mut self,
        scene: &Scene,
        from: SystemTime,
        is_alone: bool,
        messages: &mut Messages,
    ) -> Outcome {
        let diagnoses = self.options.diagnose(scene.input()).unwrap_or_else(|error| {
            messages.warning(error);
            Vec::new()
        });
        let mut lines = Vec::new();
        for diagnosis in diagnoses {
            messages.warn(diagnosis.trace().warnings().collect());
            lines.extend(self.new_faults(&diagnosis, scene.started, is_alone));
        }
        match self.new_slow_requests(scene, from, is_alone) {
            Ok(slow) => lines.extend(slow),
            Err(error) => messages.warning(error),
        }
        self.faults.retain(|fault| fault.seen + QUIET >= scene.started);
        self.slow_names.retain(|_, seen| *seen + QUIET >= scene.started);

        let last_page = self.with_sequel.take().filter(|_| is_alone);
        let incident = self.kept.as_mut().zip(lines.iter().find(|line| line.is_new));
        let page = last_page
            .or_else(|| incident.and_then(|(kept, line)| kept.save(scene, line.time, messages)));
        self.awaits_sequel = page.clone().filter(|_| !is_alone);
        for Line { time, grade, summary, is_new } in lines {
            let page =
                page.as_ref().filter(|_| is_new).map(|page| format!(" [{}]", page.display()));
            let time = humantime::format_rfc3339_millis(time);
            let line = format!("{time} {grade}: {summary}{}", page.unwrap_or_default());
            self.has_reader = self.has_reader
                && stdout_has_room()
                && crate::to_stdout(|out| writeln!(out, "{line}"))?;
        }
        Ok(())
    }

    fn new_faults(
        &mut self,
        diagnosis: &Diagnosis,
        started: SystemTime,
        is_alone: bool,
    ) -> Vec<Line> {
        let is_due = |finding: &&Finding| {
            // The next scene will show how such a stall ends, and who caused it.
            let is_open =
                finding.span().end + NEAR >= diagnosis.duration() && !finding.has_culprit();
            finding.severity() == Severity::Critical
                || finding.severity() == Severity::Warning && (is_alone || !is_open)
        };
        let due = diagnosis.findings().iter().filter(is_due);
        let mut lines: Vec<_> = due.filter_map(|finding| self.news_of(finding, started)).collect();
        for leak in self.slow_leaks.see(diagnosis, started) {
            lines.push(Line::of(&leak, started + diagnosis.duration(), true));
        }
        lines
    }

    fn news_of(&mut self, finding: &Finding, started: SystemTime) -> Option<Line> {
        let [start, end] = [finding.span().start, finding.span().end].map(|time| started + time);
        let is_it =
            |fault: &&mut Fault| fault.finding.is_same_as(finding) && fault.seen + QUIET >= start;
        let Some(fault) = self.faults.iter_mut().find(is_it) else {
            self.faults.push(Fault { finding: finding.clone(), harm: finding.harm(), seen: end });
            return Some(Line::of(finding, start, true));
        };
        let is_graver = finding.severity() > fault.finding.severity();
        // A hang does more harm the longer it lasts, which is no news.
        let is_worse =
            fault.finding.severity() < Severity::Critical && finding.harm() / 2 > fault.harm;
        fault.seen = end.max(fault.seen);
        fault.harm = finding.harm().max(fault.harm);
        if is_graver {
            fault.finding = finding.clone();
        }
        (is_graver || is_worse).then(|| Line::of(finding, start, is_worse && !is_graver))
    }

    fn new_slow_requests(
        &mut self,
        scene: &Scene,
        from: SystemTime,
        is_alone: bool,
    ) -> Outcome<Vec<Line>> {
        let Some(requests) = &mut self.slow_requests else { return Ok(Vec::new()) };
        let mut lines = Vec::new();
        for slow in requests.find(scene, from, is_alone)? {
            let seen = self.slow_names.insert(slow.name, slow.end);
            let is_new = !slow.was_told && seen.is_none_or(|seen| seen + QUIET < slow.start);
            lines.push(Line {
                time: slow.start,
                grade: "slow request".into(),
                summary: slow.summary,
                is_new,
            });
        }
        Ok(lines)
    }
}

impl Line {
    fn of(finding: &Finding, time: SystemTime, is_new: bool) -> Self {
        let grade = format!("{} {}", finding.severity().name(), finding.kind().name());
        Self { time, grade, summary: finding.summary().into(), is_new }
    }
}

/// Waits until a line can be written, unless a signal asks for the end while nobody reads.
fn stdout_has_room() -> bool {
    #[cfg(unix)]
    {
        use nix::poll::{PollFd, PollFlags, poll};
        let stdout = std::io::stdout();
        let mut stdout = [PollFd::new(std::os::fd::AsFd::as_fd(&stdout), PollFlags::POLLOUT)];
        while poll(&mut stdout, 500u16) == Ok(0) {
            if crate::signals::is_ending() {
                return false;
            }
        }
    }
    true
}
