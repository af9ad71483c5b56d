//! How the units of each name of work fared, and what their time went to.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;

use super::causes::{Cause, Subject, focus};
use super::evidence::{self, Evidence};
use super::finding::FindingKind;
use super::measured::Measured;
use super::rows::{Row, group, sum};
use super::words::{self, Words};
use super::work::{Work, WorkKind};
use crate::measure::TimeKind;
use crate::profile::Frame;

/// Past so many, a name's smaller causes are given as one.
const MOST_CAUSES: usize = 32;

/// The units of one kind and name, and where their time went.
///
/// ```
/// use trace2pprof::{Input, Options, WorkKind};
///
/// let diagnoses = Options::new().diagnose(Input::path("corpora/planted/shop.trace"))?;
/// let price = diagnoses[0].work().iter().find(|work| work.name() == "main.price").unwrap();
/// assert_eq!(price.kind(), WorkKind::Request);
/// assert_eq!(price.causes().iter().map(|cause| cause.time()).sum::<std::time::Duration>(), price.time());
/// # Ok::<(), trace2pprof::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WorkSummary {
    kind: WorkKind,
    name: Arc<str>,
    pub(crate) is_named_by_task: bool,
    count: u64,
    unfinished: u64,
    nanos: u64,
    idle: u64,
    /// Somebody waits for it, or for nothing else.
    pub(crate) is_main: bool,

    causes: Vec<LatencyCause>,
}

/// Something that the work of one name spends time on.
#[derive(Clone, Debug)]
pub struct LatencyCause {
    pub(super) kind: Option<FindingKind>,
    pub(crate) title: Words,
    /// What it is in any trace, whatever its words: its kind of time, and its function.
    pub(super) identity: (Option<TimeKind>, Arc<str>),
    pub(super) location: Option<Frame>,
    pub(super) nanos: u64,
    pub(super) longest: u64,
    pub(super) tail: u64,
    /// Empty unless there are charts.
    #[cfg_attr(not(feature = "html"), allow(dead_code))]
    pub(crate) evidence: Vec<Evidence>,
}

/// For each name of work, its causes with its rows of each, the most time first.
pub type Parts<'c, 'r> = Vec<Vec<(&'c Cause<'r>, Option<FindingKind>, Vec<&'r Row<'r>>)>>;

/// `kinds` are those of the causes' findings.
pub fn parts<'c, 'r>(
    work: &[Work],
    causes: &'c [Cause<'r>],
    kinds: &[Option<FindingKind>],
) -> Parts<'c, 'r> {
    let mut parts = vec![Vec::new(); work.len()];
    for (cause, &kind) in causes.iter().zip(kinds) {
        for (index, rows) in group(&cause.rows, |row| row.work) {
            parts[index].push((cause, kind, rows));
        }
    }
    parts
        .iter_mut()
        .for_each(|parts| parts.sort_by_cached_key(|(.., rows)| Reverse(sum(rows).nanos)));
    parts
}

/// The main kinds first, and of one kind that with the most time.
pub fn of(measured: &Measured<'_>, work: &[Work], parts: &Parts<'_, '_>) -> Vec<WorkSummary> {
    let summary = |(work, parts): (&Work, &Vec<(&Cause<'_>, _, Vec<&Row>)>)| {
        let (large, small) = parts.split_at(parts.len().min(MOST_CAUSES));
        let mut causes: Vec<_> = large
            .iter()
            .map(|(cause, kind, rows)| LatencyCause {
                evidence: evidence::of_rows(measured, rows, |row| row.spent.nanos),
                ..LatencyCause::new(cause.subject, *kind, rows)
            })
            .collect();
        let rows: Vec<_> = small.iter().flat_map(|(.., rows)| rows).copied().collect();
        let rest = sum(&rows);
        causes.extend((!small.is_empty()).then(|| LatencyCause {
            kind: None,
            title: words::plain(format!("{} smaller causes", small.len())),
            evidence: evidence::of_rows(measured, &rows, |row| row.spent.nanos),
            identity: (None, "[smaller causes]".into()),
            location: None,
            nanos: rest.nanos,
            longest: rest.longest.0,
            tail: 0,
        }));
        let Work { kind, is_named_by_task, count, unfinished, nanos, idle, .. } = *work;
        let name = work.name.clone();
        WorkSummary {
            kind,
            name,
            is_named_by_task,
            count,
            unfinished,
            nanos,
            idle,
            is_main: work.is_main(),
            causes,
        }
    };
    let mut summaries: Vec<_> = work.par_iter().zip(parts).map(summary).collect();
    summaries.sort_by_key(|summary| (!summary.is_main, Reverse(summary.nanos)));
    summaries
}

impl WorkSummary {
    /// What one unit is.
    pub fn kind(&self) -> WorkKind {
        self.kind
    }

    /// A request's or task's name, or else the function of the goroutines that do the work.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many units ended in the trace, those that began before it too.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many were open at the trace's end.
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    /// The time of all of them, as far as the trace and the window have it.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// That time over the number of units, the unfinished ones too.
    pub fn mean(&self) -> Option<Duration> {
        self.nanos.checked_div(self.count + self.unfinished).map(Duration::from_nanos)
    }

    /// The time that its goroutines waited for work, or a stream for something to send. It is no part of [`time`](Self::time).
    pub fn idle(&self) -> Duration {
        Duration::from_nanos(self.idle)
    }

    /// What their time went to, the most first. Each instant has one cause, so their times add up to [`time`](Self::time).
    pub fn causes(&self) -> &[LatencyCause] {
        &self.causes
    }
}

impl LatencyCause {
    pub(super) fn new(subject: Subject<'_>, kind: Option<FindingKind>, rows: &[&Row]) -> Self {
        let (row, depth) = focus(rows);
        let place = match subject {
            Subject::Machine(_) | Subject::Plain(TimeKind::Unknown) => None,
            Subject::Held(holder) => {
                holder.frame.or(Some((holder.row.wait, holder.row.wait.depth)))
            }
            Subject::Blocked(_) => Some((row.own, row.own.depth)),
            Subject::Switching | Subject::Plain(_) => Some((row.site, depth)),
        };
        let location = place
            .map(|(stack, depth)| stack.frame(depth).clone())
            .filter(|frame| !frame.function().starts_with('['));
        let (time, function) = match subject {
            Subject::Machine(kind)
            | Subject::Plain(kind @ (TimeKind::Unknown | TimeKind::Dial)) => (Some(kind), ""),
            Subject::Plain(kind) => (Some(kind), row.site.own_function()),
            _ => (None, location.as_ref().map_or("", Frame::function)),
        };
        let spent = sum(rows);
        Self {
            kind,
            title: words::title(subject, (row, depth)),
            identity: (time, function.into()),
            nanos: spent.nanos,
            longest: spent.longest.0,
            tail: 0,
            evidence: Vec::new(),
            location,
        }
    }

    /// `None` for time of which the trace tells nothing.
    pub fn kind(&self) -> Option<FindingKind> {
        self.kind
    }

    /// A few words for it, such as `a lock held by refreshPrices`. They may change in any release.
    pub fn summary(&self) -> &str {
        self.title.as_str()
    }

    /// The function and line to look at. The collector, a pause and the run queue have none.
    pub fn location(&self) -> Option<&Frame> {
        self.location.as_ref()
    }

    /// Its time in all the units, inside the window.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// The most that it took of one request, or of one wait, at one pair of stacks.
    pub fn max(&self) -> Duration {
        Duration::from_nanos(self.longest)
    }

    /// How much more it takes of one of the slowest 2% of requests than of a median one. It is zero in a [`WorkSummary`].
    pub fn tail(&self) -> Duration {
        Duration::from_nanos(self.tail)
    }
}
