//! The times at which the waits that have yet to be blamed can begin.
//!
//! Between two of them the order of a history's pieces does not matter, so one bucket does as
//! well as many. That keeps the histories of a crowd of goroutines short.

use crate::options::Clip;

/// Histories with no more pieces than this in all are not worth summing up.
pub const FEW_PIECES: usize = 1 << 14;
/// A generation's events can be about this much earlier than the last of the one before.
const OVERLAP_NANOS: u64 = 25_000_000;

#[derive(Default)]
pub struct Starts {
    sorted: Vec<u64>,
    /// From here on, any time can be one.
    any_from: u64,
}

impl Starts {
    /// `open` are the starts of the waits that are open when a replay ends at `end`.
    pub fn new(open: impl Iterator<Item = u64>, clip: Option<Clip>, end: u64) -> Self {
        let any_from = end.saturating_sub(OVERLAP_NANOS);
        let window = clip.into_iter().flat_map(|clip| [clip.from, clip.to]);
        let mut sorted: Vec<_> = open.chain(window).filter(|&time| time < any_from).collect();
        sorted.sort_unstable();
        Self { sorted, any_from }
    }

    pub fn next_after(&self, time: u64) -> u64 {
        let next = self.sorted.get(self.sorted.partition_point(|&start| start <= time));
        next.copied().unwrap_or(self.any_from)
    }
}
