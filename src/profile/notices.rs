//! What a profile has to say in words.

use std::time::Duration;

use super::{Profile, ProfileRecord, TraceInfo};
use crate::error::{Error, Result};
use crate::options::{Clip, Counted, Label, ProfileType};
use crate::text::{Printable, brief, counted, instant};
use crate::waits::Unmatched;

const NO_SAMPLES: &str = "no CPU samples; call pprof.StartCPUProfile while tracing, or fetch \
    /debug/pprof/profile at the same time as /debug/pprof/trace, with Go 1.19 or later";
/// How the comment begins that names a trace.
pub(crate) const SOURCE: &str = "source: ";

impl Profile {
    /// What one of its counts is called.
    fn unit(&self) -> String {
        match self.profile_type {
            ProfileType::Latency => "request".into(),
            ProfileType::Cpu => "cpu sample".into(),
            kind => format!("{} wait", kind.name()),
        }
    }

    /// Whether the waits left out are a fifth or more of all the program's waiting.
    fn leaves_out_much(&self) -> bool {
        let parts = self.records.iter().flat_map(|record| &record.parts);
        let kept: u128 =
            parts.filter(|part| !part.system).map(|part| u128::from(part.stat.nanos)).sum();
        self.left_out.time() >= Duration::from_millis(1)
            && 4 * u128::from(self.left_out.nanos) >= kept
    }

    /// A line for each place where a trace is damaged, and for anything else that changed the
    /// result, such as a limit or a file that a merge skipped.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let skipped = self.skipped.iter().map(|why| format!("skipped {why}"));
        self.traces.iter().flat_map(TraceInfo::warnings).chain(skipped)
    }

    /// Fails if it is empty because its traces lack what was asked about: the window's time, CPU
    /// samples, or a goroutine, task, region or request of that name. That no wait happened is a
    /// result, and passes.
    ///
    /// # Errors
    /// [`Error::NothingMeasured`].
    pub fn check_measured(&self) -> Result<()> {
        match self.why_unmeasured() {
            Some(cause) => Err(Error::NothingMeasured { input: self.source(), cause }),
            None => Ok(()),
        }
    }

    fn why_unmeasured(&self) -> Option<String> {
        let needs_samples = self.profile_type == ProfileType::Cpu;
        why_unmeasured(&self.traces, self.clip, needs_samples, &self.unmatched)
            .filter(|_| self.records.is_empty())
    }

    /// A line for each filter that matched nothing, with some names that it could have, and for
    /// each label that no wait has.
    pub fn unmatched_notices(&self) -> impl Iterator<Item = String> {
        let unmeasured = self.why_unmeasured();
        let empty = match self.traces.iter().map(TraceInfo::end).max() {
            _ if !self.records.is_empty() || !self.unmatched.is_empty() => None,
            _ if unmeasured.is_some() => unmeasured,
            Some(end) if self.clip != Clip::NONE => Some(format!(
                "--from, --to and --min-wait matched nothing; the trace ends at {}",
                instant(Duration::from_nanos(end))
            )),
            _ if self.slower_than.is_some() => Some(
                "--slower-than matched nothing; no request with such waits was that slow".into(),
            ),
            _ => None,
        };
        let has_none = |label: &&Label| {
            matches!(label, Label::Task | Label::Region)
                && !self.records.is_empty()
                && self.records.iter().all(|record| record.label(label.name()).is_none())
        };
        let unused = self.labels.iter().filter(has_none).map(|label| {
            let name = label.name();
            let unit = self.unit();
            format!("--label {name} labelled nothing; no {unit} is in a {name} of runtime/trace")
        });
        let notices = self.unmatched.iter().map(ToString::to_string).chain(unused).chain(empty);
        notices.map(|notice| format!("{}: {notice}", self.source()))
    }

    fn source(&self) -> String {
        match &self.traces[..] {
            [trace] => Printable(trace.name()).to_string(),
            traces => counted(traces.len() as u64, "trace"),
        }
    }

    /// One line: the trace, its Go version and span, and the waits, stacks and total delay.
    pub fn summary(&self) -> String {
        let mut versions: Vec<_> =
            self.traces.iter().map(|trace| trace.version.releases()).collect();
        versions.sort_unstable();
        versions.dedup();
        let source = self.source();
        let total = self.total();
        let unit = self.unit();
        let sum = match self.profile_type {
            ProfileType::Latency => "latency",
            ProfileType::Cpu => "CPU time",
            _ => "delay",
        };
        let mut line = match versions[..] {
            [] => String::new(),
            _ => format!(
                "{source}: Go {}, {} covered, ",
                versions.join(" and "),
                brief(self.duration())
            ),
        };
        let stacks: foldhash::HashSet<_> = self.records.iter().map(ProfileRecord::stack).collect();
        line += &match stacks.len() as u64 {
            0 => format!("0 {unit}s: the profile is empty"),
            stacks => {
                let waits = counted(total.count, &unit);
                format!(
                    "{waits} in {}, {} total {sum}",
                    counted(stacks, "stack"),
                    brief(total.time())
                )
            }
        };
        if let Some(unknown) = self.unknown_notice() {
            line += &format!("; {unknown}");
        }
        line
    }

    fn unknown_notice(&self) -> Option<String> {
        (self.counted != Counted::Go && self.unknown.count > 0).then(|| {
            let waits = counted(self.unknown.count, "wait");
            format!("{waits} of unknown type ({}) not included", brief(self.unknown.time()))
        })
    }

    /// A line that gives the size of the waits [left out](Self::left_out), if they are a large share.
    pub fn left_out_notice(&self) -> Option<String> {
        self.leaves_out_much().then(|| {
            let waits = counted(self.left_out.count, &format!("more {}", self.unit()));
            let time = brief(self.left_out.time());
            let remedy = match self.is_go_compatible() {
                true => " or before a first run, which Go's tool leaves out: -t in place of -pprof has them",
                false => ": add --all-waits",
            };
            format!("{waits} ({time}) open at an end of the trace{remedy}")
        })
    }

    /// A line that says how much of it is [estimated](Self::estimated), if any is.
    pub fn estimate_notice(&self) -> Option<String> {
        let estimated = self.estimated();
        (!estimated.is_zero()).then(|| {
            let share = (100.0 * estimated.div_duration_f64(self.total().time())).ceil();
            format!(
                "{share}% of the time ({}) is divided among stacks by sampling, \
                 so their figures are estimates; the total is exact",
                brief(estimated)
            )
        })
    }

    /// What a file of it should say of itself: what it counts, the options that made it, the
    /// traces that it is from, and every warning and notice.
    pub fn comments(&self) -> Vec<String> {
        if self.traces.is_empty() {
            return Vec::new();
        }
        let mut comments = vec![
            format!("counts: {}", self.meaning()),
            format!("made by: trace2pprof {} {}", env!("CARGO_PKG_VERSION"), self.options),
        ];
        comments
            .extend(self.traces.iter().map(|trace| format!("{SOURCE}{}", Printable(trace.name()))));
        comments.extend(self.warnings().chain(self.unmatched_notices()));
        let notices = [self.left_out_notice(), self.unknown_notice(), self.estimate_notice()];
        comments.extend(notices.into_iter().flatten());
        comments
    }

    fn meaning(&self) -> String {
        let what = match self.profile_type {
            ProfileType::Sync => "waits on channels, select and package sync",
            ProfileType::Net => "waits on the network",
            ProfileType::Syscall => "time in system calls and C calls",
            ProfileType::Sched => "waits for a CPU",
            ProfileType::Wall => "all of every goroutine's time",
            ProfileType::Latency => "the critical path of every request",
            ProfileType::Gc => "the time that the program loses to the collector and to pauses",
            ProfileType::Cpu => {
                return format!(
                    "CPU samples, of {} each",
                    brief(Duration::from_nanos(self.sample_nanos()))
                );
            }
        };
        let whose = match self.counted {
            _ if !ProfileType::GO.contains(&self.profile_type) => "",
            Counted::Program => ", of the program's goroutines, clipped to the trace",
            Counted::All => ", of every goroutine, clipped to the trace",
            Counted::Go => ", as go tool trace counts them: none that the trace cuts",
        };
        format!("{what}{whose}{}", if self.blamed { ", each under its culprit" } else { "" })
    }
}

/// What some traces lack of all that was asked about, if anything.
pub fn why_unmeasured(
    traces: &[TraceInfo],
    window: Clip,
    needs_samples: bool,
    unmatched: &[Unmatched],
) -> Option<String> {
    let end = traces.iter().map(TraceInfo::end).max()?;
    if window.from > 0 && traces.iter().all(|trace| trace.covered(window) == 0) {
        let end = instant(Duration::from_nanos(end));
        return Some(format!("--from and --to matched nothing; the trace ends at {end}"));
    }
    if needs_samples && traces.iter().all(|trace| !trace.has_samples) {
        return Some(NO_SAMPLES.into());
    }
    unmatched.iter().find(|filter| filter.lacks_subject()).map(ToString::to_string)
}
