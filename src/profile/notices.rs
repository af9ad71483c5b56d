//! What a profile has to say in words.

use std::time::Duration;

use super::{Profile, ProfileRecord, TraceInfo};
use crate::options::{Clip, Label, ProfileType};
use crate::text::{Printable, brief, counted, instant};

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

    /// A line for each place where a trace is damaged, and for each limit that changed the result.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.traces.iter().flat_map(TraceInfo::warnings)
    }

    /// A line for each filter that matched nothing, with some names that it could have, and for
    /// each label that no wait has.
    pub fn unmatched_notices(&self) -> impl Iterator<Item = String> {
        let ends = self.traces.iter().filter_map(|trace| trace.kept.last()).map(|span| span.end);
        let clipped =
            ends.max().filter(|_| self.records.is_empty() && self.clip != Clip::NONE).map(|end| {
                let end = instant(Duration::from_nanos(end));
                format!("--from, --to and --min-wait matched nothing; the trace ends at {end}")
            });
        let empty = match self.profile_type {
            _ if !self.records.is_empty() || !self.unmatched.is_empty() || clipped.is_some() => {
                None
            }
            _ if self.slower_than.is_some() => {
                Some("--slower-than matched nothing; no request with such waits was that slow")
            }
            ProfileType::Cpu => Some(
                "no CPU samples; call pprof.StartCPUProfile while tracing, or fetch \
                 /debug/pprof/profile at the same time as /debug/pprof/trace, with Go 1.19 or later",
            ),
            _ => None,
        };
        let empty = empty.map(String::from);
        let has_none = |label: &&Label| {
            matches!(label, Label::Task | Label::Region)
                && !self.records.is_empty()
                && self.records.iter().all(|record| record.label(label.name()).is_none())
        };
        let unused = self.labels.iter().filter(has_none).map(|label| {
            let (name, unit) = (label.name(), self.unit());
            format!("--label {name} labelled nothing; no {unit} is in a {name} of runtime/trace")
        });
        let notices = self
            .unmatched
            .iter()
            .map(ToString::to_string)
            .chain(clipped)
            .chain(unused)
            .chain(empty);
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
        let (total, unit) = (self.total(), self.unit());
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
        if self.all_waits && self.unknown.count > 0 {
            let (waits, time) = (counted(self.unknown.count, "wait"), brief(self.unknown.time()));
            line += &format!("; {waits} of unknown type ({time}) not included");
        }
        line
    }

    /// A line that gives the size of the waits left out, if they are a large share.
    pub fn left_out_notice(&self) -> Option<String> {
        self.leaves_out_much().then(|| {
            let waits = counted(self.left_out.count, &format!("more {}", self.unit()));
            let time = brief(self.left_out.time());
            let early = if self.profile_type == ProfileType::Latency {
                ""
            } else {
                " or before a first run"
            };
            format!("{waits} ({time}) open at an end of the trace{early}: add --all-waits")
        })
    }
}
