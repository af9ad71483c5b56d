//! How the causes of one name of work have changed.

use std::cmp::Reverse;
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::diagnosis::thresholds::{HALF, LEAST_GAIN};
use crate::diagnosis::words::Words;
use crate::diagnosis::{FindingKind, LatencyCause};
use crate::measure::TimeKind;
use crate::profile::Frame;

/// A cause is listed if it changed by this part of the greater mean.
const LISTED: f64 = 0.05;

/// What one cause takes of the mean unit of some work, before and after.
#[derive(Clone, Debug)]
pub struct CauseChange {
    kind: Option<FindingKind>,
    pub(crate) title: Words,
    location: Option<Frame>,
    is_run_queue: bool,
    nanos: [u64; 2],
}

/// The changes of one name's causes, the greatest first.
pub struct Changes(pub Vec<CauseChange>);

impl Changes {
    /// Each side is its causes and its number of units.
    pub fn new(sides: [(&[LatencyCause], u64); 2]) -> Self {
        let mut changes = IndexMap::<_, _, RandomState>::default();
        for (side, (causes, units)) in sides.into_iter().enumerate() {
            for cause in causes {
                let is_run_queue = cause.identity.0 == Some(TimeKind::Runnable);
                let new = || CauseChange {
                    kind: cause.kind,
                    title: cause.title.clone(),
                    location: cause.location.clone(),
                    is_run_queue,
                    nanos: [0; 2],
                };
                let change = changes.entry((cause.kind, &cause.identity)).or_insert_with(new);
                if change.nanos[side] == 0 {
                    change.location.clone_from(&cause.location);
                }
                change.nanos[side] = change.nanos[side].saturating_add(cause.nanos / units.max(1));
            }
        }
        let mut changes: Vec<_> = changes.into_values().collect();
        changes.sort_by_key(|change| Reverse(change.size()));
        Self(changes)
    }

    /// The means without their waits for a CPU, which may be the host's doing unless a side has a hog.
    pub fn own(&self, means: [f64; 2], has_hog: bool) -> [f64; 2] {
        let run_queue = self.0.iter().find(|cause| cause.is_run_queue && !has_hog);
        [0, 1].map(|side| means[side] - run_queue.map_or(0, |cause| cause.nanos[side]) as f64)
    }

    /// Those that are worth telling of.
    pub fn listed(&self, means: [f64; 2], has_changed: bool) -> Vec<CauseChange> {
        // Time can pass between causes of one kind by how they are named, with nothing changed.
        let of_kind = |kind| {
            self.0.iter().filter(|cause| cause.kind == kind).map(CauseChange::growth).sum::<f64>()
        };
        let is_listed = |cause: &&CauseChange| {
            cause.size() as f64 >= LISTED * means[0].max(means[1])
                && (has_changed || of_kind(cause.kind) / cause.growth() >= HALF)
        };
        self.0.iter().filter(is_listed).cloned().collect()
    }
}

impl CauseChange {
    fn growth(&self) -> f64 {
        self.nanos[1] as f64 - self.nanos[0] as f64
    }

    /// Whether it is a third of a change, nearly absent from the other side, and of a kind that
    /// neither a slow host nor a slow peer can bring about.
    pub(super) fn explains(&self, side: usize, change: f64, requests: u64) -> bool {
        matches!(self.kind, Some(FindingKind::Lock | FindingKind::Timer))
            && self.nanos[side] / 10 > self.nanos[1 - side]
            && self.size() as f64 >= change / 3.0
            && self.size().saturating_mul(requests) >= LEAST_GAIN
    }

    fn size(&self) -> u64 {
        self.nanos[0].abs_diff(self.nanos[1])
    }

    /// As [`LatencyCause::kind`](crate::LatencyCause::kind).
    pub fn kind(&self) -> Option<FindingKind> {
        self.kind
    }

    /// As [`LatencyCause::summary`](crate::LatencyCause::summary).
    pub fn summary(&self) -> &str {
        self.title.as_str()
    }

    /// As [`LatencyCause::location`](crate::LatencyCause::location), in the later trace if that has it.
    pub fn location(&self) -> Option<&Frame> {
        self.location.as_ref()
    }

    /// Its time in the mean unit of the earlier trace.
    pub fn before(&self) -> Duration {
        Duration::from_nanos(self.nanos[0])
    }

    /// That in the later one.
    pub fn after(&self) -> Duration {
        Duration::from_nanos(self.nanos[1])
    }
}
