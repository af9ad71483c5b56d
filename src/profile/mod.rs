//! The results: profiles, their records, and the facts of the traces behind them.

mod build;
mod frame;
mod info;
mod merge;
mod record;
mod resolve;
mod streamed;

use std::time::Duration;

pub use build::build;
pub use frame::Frame;
pub use info::TraceInfo;
pub use merge::Merger;
pub use record::ProfileRecord;
pub use resolve::Resolver;
pub use streamed::Wait;

use crate::options::{Clip, Label, ProfileType};
use crate::text::{Printable, brief, counted, instant};
use crate::waits::Unmatched;

/// A number of waits and their total time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    count: u64,
    nanos: u64,
}

impl Amount {
    /// How many waits.
    pub fn count(self) -> u64 {
        self.count
    }

    /// Their total time.
    pub fn time(self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.nanos = self.nanos.saturating_add(other.nanos);
    }

    fn subtract(&mut self, other: Self) {
        self.count = self.count.saturating_sub(other.count);
        self.nanos = self.nanos.saturating_sub(other.nanos);
    }
}

/// The waits of one type in one or more traces, summed by stack and labels.
///
/// ```
/// use trace2pprof::{Profile, ProfileType};
///
/// let profile = trace2pprof::convert_path("corpora/planted/convoy.trace")?;
/// let in_main = |record: &&trace2pprof::ProfileRecord| {
///     record.stack().iter().any(|frame| frame.function().starts_with("main."))
/// };
/// let ours = Profile::new(ProfileType::Sync, profile.records().iter().filter(in_main).cloned());
/// assert!(ours.total().time() < profile.total().time());
///
/// let mut pprof = Vec::new();
/// ours.write_pprof(&mut pprof)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    profile_type: ProfileType,
    records: Vec<ProfileRecord>,
    traces: Vec<TraceInfo>,
    left_out: Amount,
    unknown: Amount,
    unmatched: Vec<Unmatched>,
    clip: Clip,
    all_waits: bool,
    blamed: bool,
    labels: Vec<Label>,
}

impl Profile {
    /// A profile of these records, in this order, with no trace behind it.
    pub fn new(
        profile_type: ProfileType,
        records: impl IntoIterator<Item = ProfileRecord>,
    ) -> Self {
        Self {
            profile_type,
            records: records.into_iter().collect(),
            traces: Vec::new(),
            left_out: Amount::default(),
            unknown: Amount::default(),
            unmatched: Vec::new(),
            clip: Clip::NONE,
            all_waits: false,
            blamed: false,
            labels: Vec::new(),
        }
    }

    /// What it counts.
    pub fn profile_type(&self) -> ProfileType {
        self.profile_type
    }

    /// One record for each stack and set of labels. A conversion puts the longest total first.
    pub fn records(&self) -> &[ProfileRecord] {
        &self.records
    }

    /// Drops the records that `keep` refuses, and keeps the facts of the traces.
    pub fn retain(&mut self, keep: impl FnMut(&ProfileRecord) -> bool) {
        self.records.retain(keep);
    }

    /// The traces that it was made from, with any damage to them.
    pub fn traces(&self) -> &[TraceInfo] {
        &self.traces
    }

    /// All its waits. Under blame, a wait counts once: in the record of its largest share.
    pub fn total(&self) -> Amount {
        let mut total = Amount::default();
        for record in &self.records {
            total.add(Amount {
                count: record.stat.count - record.stat.surplus,
                nanos: record.stat.nanos,
            });
        }
        let most = self.records.iter().map(ProfileRecord::count).max().unwrap_or(0);
        Amount { count: total.count.max(most), ..total }
    }

    /// What [`Options::all_waits`](crate::Options::all_waits) would add, less the waits of the
    /// runtime's own goroutines.
    pub fn left_out(&self) -> Amount {
        self.left_out
    }

    /// Blocks from before the trace that may be of this type or not: no stack shows which.
    /// They are in no record.
    pub fn unknown(&self) -> Amount {
        self.unknown
    }

    /// The filters that matched nothing.
    pub fn unmatched(&self) -> &[Unmatched] {
        &self.unmatched
    }

    /// How much time it covers: that of its traces, less gaps and what a window cuts off.
    pub fn duration(&self) -> Duration {
        let spans = self.traces.iter().flat_map(|trace| &trace.kept);
        let covered = spans
            .map(|span| span.end.min(self.clip.to).saturating_sub(span.start.max(self.clip.from)));
        Duration::from_nanos(covered.fold(0, u64::saturating_add))
    }

    /// The wall clock at the start of what it covers, if a trace has one.
    pub fn start_time(&self) -> Option<std::time::SystemTime> {
        let skipped = |trace: &TraceInfo| {
            trace.kept.first().map(|span| self.clip.from.saturating_sub(span.start))
        };
        let start = |trace: &TraceInfo| {
            trace.start_time()?.checked_add(Duration::from_nanos(skipped(trace)?))
        };
        self.traces.iter().filter_map(start).min()
    }

    /// Whether waits are charged to their culprits.
    pub fn is_blamed(&self) -> bool {
        self.blamed
    }

    /// Whether it has the waits that Go's tool leaves out.
    pub fn has_all_waits(&self) -> bool {
        self.all_waits || self.profile_type == ProfileType::Wall
    }

    /// Whether the waits left out are a fifth or more of all the program's waiting.
    fn leaves_out_much(&self) -> bool {
        let parts = self.records.iter().flat_map(|record| &record.parts);
        let kept: u128 =
            parts.filter(|part| !part.system).map(|part| u128::from(part.stat.nanos)).sum();
        self.left_out.time() >= Duration::from_millis(1)
            && 4 * u128::from(self.left_out.nanos) >= kept
    }

    /// A line for each place where a trace is damaged.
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
        let has_none = |label: &&Label| {
            matches!(label, Label::Task | Label::Region)
                && !self.records.is_empty()
                && self.records.iter().all(|record| record.label(label.name()).is_none())
        };
        let unused = self.labels.iter().filter(has_none).map(|label| {
            let (name, kind) = (label.name(), self.profile_type.name());
            format!(
                "--label {name} labelled nothing; no {kind} wait is in a {name} of runtime/trace"
            )
        });
        let notices = self.unmatched.iter().map(ToString::to_string).chain(clipped).chain(unused);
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
        let (total, kind) = (self.total(), self.profile_type.name());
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
            0 => format!("0 {kind} waits: the profile is empty"),
            stacks => {
                let waits = counted(total.count, &format!("{kind} wait"));
                format!(
                    "{waits} in {}, {} total delay",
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
            let waits = counted(self.left_out.count, &format!("more {} wait", self.profile_type.name()));
            let time = brief(self.left_out.time());
            format!("{waits} ({time}) open at an end of the trace or before a first run: add --all-waits")
        })
    }
}
