//! The long pauses of the whole program, and the waits that each has made late.

use crate::symbols::ReasonId;
use crate::waits::Interval;

/// No shorter pause is looked at. All that was due in one has woken this soon after it.
const LONG_PAUSE: u64 = 1_000_000;

/// The start and end of each pause that is not the collector's, in order.
pub struct Pauses(Vec<(u64, u64)>);

impl Pauses {
    /// `runs` are the runtime's intervals, each with its start.
    pub fn among(runs: &[(&Interval, u64)]) -> Self {
        let pauses = runs.iter().filter(|(run, _)| run.reason == ReasonId::PAUSE);
        let pauses = pauses.map(|&(run, start)| (start, run.end));
        let mut pauses: Vec<_> = pauses.filter(|(start, end)| end - start >= LONG_PAUSE).collect();
        pauses.sort_unstable();
        Self(pauses)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a wait is long enough for a pause to matter to it.
    #[inline(always)]
    pub fn may_delay(start: u64, end: u64) -> bool {
        end.saturating_sub(start) >= LONG_PAUSE
    }

    /// The earliest time at which a pause can end and still delay a wake at `time`.
    pub fn reach(time: u64) -> u64 {
        time.saturating_sub(LONG_PAUSE)
    }

    /// No timer fires in a pause, and nothing polls the network. Those that were due wake at its end.
    pub fn delaying(&self, wake: u64) -> Option<(u64, u64)> {
        let near = self.0.partition_point(|&(_, end)| end < Self::reach(wake));
        self.0.get(near).copied().filter(|&(start, _)| start < wake)
    }
}
