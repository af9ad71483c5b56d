//! Notes what the runtime did in a timeline: who had the CPUs, the collector's work, and pauses.

use super::scan::Scan;
use super::series::Column;
use super::{Code, Measurements, Spent};
use crate::blame::{Pauses, runtime_work};
use crate::options::Clip;
use crate::symbols::Symbols;
use crate::waits::{Kind, Timeline};

/// Divides the waiting for a CPU among the code that ran: long runs by when they ran, and what is
/// left among short runs by their length.
pub fn share_run_queue(scan: &Scan, all: &mut Measurements) {
    let Measurements { series, on_cpu, .. } = all;
    let mut add = |code: Code, nanos: u64| {
        let sum = on_cpu.entry(code).or_default();
        *sum = sum.saturating_add(nanos);
    };
    let mut bins: Vec<_> =
        series.column(Column::Running).zip(series.column(Column::Runnable)).collect();
    for &(code, start, end) in &scan.long_runs {
        let take = |(bin, nanos): (usize, u64)| {
            let (running, runnable) = &mut bins[bin];
            let share = part_of(*runnable, nanos.min(*running), *running);
            *running = running.saturating_sub(nanos);
            *runnable -= share;
            share
        };
        add(code, series.pieces(start, end).map(take).fold(0, u64::saturating_add));
    }
    let left = bins.iter().filter(|(running, _)| *running > 0).map(|&(_, runnable)| runnable);
    let left = left.fold(0, u64::saturating_add);
    let ran = scan.short_runs.iter().map(|&(_, nanos)| nanos).sum();
    scan.short_runs.iter().for_each(|&(code, nanos)| add(code, part_of(left, nanos, ran)));
}

fn part_of(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// Notes the collector's work and the pauses, and who was due to wake in one.
pub fn note_work(timeline: &Timeline, symbols: &Symbols, window: Clip, all: &mut Measurements) {
    let runs = runtime_work(timeline, symbols);
    let pauses = Pauses::among(&runs);
    for (run, start) in runs {
        let Some((start, end)) = Clip::apply(&Some(window), start, run.end) else { continue };
        all.series.add(
            if run.reason.is_pause() { Column::StopTheWorld } else { Column::Collector },
            start,
            end,
        );
        if run.kind == Kind::RuntimeWork {
            let code = (run.stack, timeline.lives[run.life as usize].entry);
            all.runtime_work.entry((code, run.reason)).or_default().merge(&Spent::of(start, end));
        }
    }
    if pauses.is_empty() {
        return;
    }
    for block in timeline.intervals.iter().filter(|block| block.kind.is_block()) {
        if let Some((start, end)) = pauses.delaying(block.end)
            && symbols.facts(block.stack).has_program
            && let start = start.max(timeline.time_of(block.previous)).min(end)
            && let Some((start, end)) = Clip::apply(&Some(window), start, end)
        {
            all.paused.entry(block.stack).or_default().merge(&Spent::of(start, end));
        }
    }
}
