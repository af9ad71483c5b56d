//! How much of the CPUs the runtime took over the time of one timeline.

use super::pauses::Pauses;
use crate::go_names;
use crate::symbols::{Memo, NameId, ReasonId, Symbols};
use crate::waits::{Interval, Kind, Link, Timeline};

const BINS: u64 = 4096;

/// CPU time: the collector's, and that in which something else had the world stopped.
pub type Times = [f64; 2];

/// Such time in bins of equal width.
pub struct Load {
    start: u64,
    shift: u32,
    /// For each bin, the time in all before it.
    sums: Vec<Times>,
    pub pauses: Pauses,
}

/// Each interval in which a CPU worked for the collector, or the world was stopped, with its start.
pub fn runtime_work<'t>(timeline: &'t Timeline, symbols: &Symbols) -> Vec<(&'t Interval, u64)> {
    let mut collects = Memo::default();
    let mut is_worker =
        |entry: NameId| collects.get(entry.0, || go_names::collects(&symbols.name(entry)));
    let mut indexes = timeline.runtime.clone();
    indexes.sort();
    indexes.dedup();
    // They lie far apart, so each is a cache miss.
    let fetched = indexes.iter().enumerate().map(|(position, &index)| {
        if let Some(&ahead) = indexes.get(position + 16) {
            timeline.fetch(Link::interval(ahead));
        }
        &timeline.intervals[index as usize]
    });
    let runs = fetched.filter(|run| {
        run.kind == Kind::RuntimeWork
            || (run.kind == Kind::Running && is_worker(timeline.lives[run.life as usize].entry))
    });
    runs.map(|run| (run, timeline.time_of(run.previous).min(run.end))).collect()
}

impl Load {
    pub fn of(timeline: &Timeline, symbols: &Symbols, gomaxprocs: f64) -> Self {
        let runs = runtime_work(timeline, symbols);
        let pauses = Pauses::among(&runs);
        let (start, end) = runs
            .iter()
            .fold((u64::MAX, 0), |(start, end), &(run, from)| (start.min(from), end.max(run.end)));
        let shift = (end.saturating_sub(start) / BINS + 1).next_power_of_two().ilog2();
        let mut sums = vec![Times::default(); (end.saturating_sub(start) >> shift) as usize + 2];
        for (run, mut from) in runs {
            // A pause takes every CPU.
            let index = usize::from(run.reason == ReasonId::PAUSE);
            let weight = if run.reason.is_pause() { gomaxprocs } else { 1.0 };
            while from < run.end {
                let bin = (from - start) >> shift;
                let nanos = run.end.min(start + ((bin + 1) << shift)) - from;
                sums[bin as usize + 1][index] += nanos as f64 * weight;
                from += nanos;
            }
        }
        for bin in 1..sums.len() {
            sums[bin] = [0, 1].map(|index| sums[bin][index] + sums[bin - 1][index]);
        }
        Self { start, shift, sums, pauses }
    }

    /// The time up to `time`, taken to be even within each bin.
    pub fn until(&self, time: u64) -> Times {
        let offset = time.saturating_sub(self.start);
        let [before, after] = [0, 1].map(|step| {
            self.sums[((offset >> self.shift) as usize + step).min(self.sums.len() - 1)]
        });
        let part = (offset & ((1 << self.shift) - 1)) as f64 / (1u64 << self.shift) as f64;
        [0, 1].map(|index| before[index] + part * (after[index] - before[index]))
    }
}
