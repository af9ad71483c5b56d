//! What the CPUs ran over the time of one timeline.

use crate::go_names;
use crate::symbols::{Memo, NameId, ReasonId, Symbols};
use crate::waits::{Kind, Timeline};

const BINS: u64 = 2048;

/// CPU time: all of it, the collector's, and that in which the world was stopped.
pub type Times = [u64; 3];

/// CPU time in bins of equal width.
pub struct Load {
    start: u64,
    shift: u32,
    /// For each bin, the time in all before it.
    sums: Vec<Times>,
}

impl Load {
    pub fn of(timeline: &Timeline, symbols: &Symbols) -> Self {
        let mut collects = Memo::default();
        let is_worker =
            |entry: NameId| collects.get(entry.0, || go_names::collects(&symbols.name(entry)));
        let is_worker: Vec<_> =
            timeline.lives.iter().map(|life| life.entry).map(is_worker).collect();
        let runs = || {
            let runs = timeline
                .intervals
                .iter()
                .filter(|interval| matches!(interval.kind, Kind::Running | Kind::Activity));
            runs.map(|run| (run, timeline.time_of(run.previous).min(run.end)))
        };
        let (start, end) = runs()
            .fold((u64::MAX, 0), |(start, end), (run, from)| (start.min(from), end.max(run.end)));
        let shift = (end.saturating_sub(start) / BINS + 1).next_power_of_two().ilog2();
        let mut sums = vec![[0; 3]; (end.saturating_sub(start) >> shift) as usize + 2];
        for (run, mut from) in runs() {
            let is_pause = run.reason == ReasonId::PAUSE;
            let is_collector =
                is_worker[run.life as usize] || (run.kind == Kind::Activity && !is_pause);
            while from < run.end {
                let bin = (from - start) >> shift;
                let nanos = run.end.min(start + ((bin + 1) << shift)) - from;
                let times = [
                    nanos,
                    if is_collector { nanos } else { 0 },
                    if is_pause && !is_collector { nanos } else { 0 },
                ];
                add(&mut sums[bin as usize + 1], times);
                from += nanos;
            }
        }
        for bin in 1..sums.len() {
            let before = sums[bin - 1];
            add(&mut sums[bin], before);
        }
        Self { start, shift, sums }
    }

    /// Adds the time in the bins that `from..to` touches, and says whether that reaches further back.
    pub fn add_to(&self, times: &mut Times, from: u64, to: u64) -> bool {
        let sum = |bin: u64| self.sums[(bin as usize).min(self.sums.len() - 1)];
        if to > self.start {
            let (before, after) = (
                sum(from.saturating_sub(self.start) >> self.shift),
                sum(((to - self.start) >> self.shift) + 1),
            );
            add(times, std::array::from_fn(|index| after[index] - before[index]));
        }
        from < self.start
    }
}

fn add(sums: &mut Times, times: Times) {
    sums.iter_mut().zip(times).for_each(|(sum, nanos)| *sum = sum.saturating_add(nanos));
}
