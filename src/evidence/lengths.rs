//! Measures a timeline's intervals, and adds those of running and waiting to run to the series.

use std::hint::select_unpredictable;

use super::series::{Column, Series};
use crate::waits::{Interval, Kind};

/// A shorter syscall is taken to be work in the kernel, for which its goroutine keeps the CPU.
const BRIEF_SYSCALL: u64 = 200_000;

/// How far the measuring has come in one goroutine.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The end of its last interval, and the length of that if it was a run.
    pub time: u64,
    pub run: u64,
}

/// One interval's times. All but `whole` are clipped to the window.
#[derive(Clone, Copy, Default)]
pub struct Length {
    pub end: u64,
    pub nanos: u64,
    pub whole: u64,
    /// That of the run before it.
    pub run: u64,
}

/// The column that a kind of interval counts in, if it is shorter than the time beside it.
fn rule(kind: Kind) -> (Column, u64) {
    match kind {
        Kind::Running | Kind::Activity => (Column::Running, u64::MAX),
        Kind::Syscall => (Column::Running, BRIEF_SYSCALL),
        Kind::Sched => (Column::Runnable, u64::MAX),
        _ => (Column::Running, 0),
    }
}

/// `cursors` go by life.
#[inline(never)]
pub fn measure(
    intervals: &[Interval],
    cursors: &mut [Cursor],
    lengths: &mut [Length],
    clip: impl Fn(u64) -> u64,
) {
    for (interval, length) in intervals.iter().zip(lengths) {
        let cursor = &mut cursors[interval.life as usize];
        let (since, end) = (cursor.time.min(interval.end), clip(interval.end));
        let nanos = end - clip(since);
        *length = Length { end, nanos, whole: interval.end - since, run: cursor.run };
        let run = select_unpredictable(interval.kind == Kind::Running, nanos, 0);
        *cursor = Cursor { time: interval.end, run };
    }
}

/// Takes and returns the edges of the bin that the last interval was in.
#[inline(never)]
pub fn add_to_series(
    intervals: &[Interval],
    lengths: &[Length],
    series: &mut Series,
    mut bin: (u64, u64),
) -> (u64, u64) {
    let (mut sums, rules) = ([0u64; 4], Kind::ALL.map(rule));
    for (interval, &Length { end, nanos, whole, .. }) in intervals.iter().zip(lengths) {
        let (column, counted_below) = rules[interval.kind as usize];
        let counted = select_unpredictable(whole < counted_below, nanos, 0);
        if end - counted < bin.0 || end > bin.1 {
            std::hint::cold_path();
            series.add(column, end - counted, end);
            series.add_in_bin(bin.0, std::mem::take(&mut sums));
            bin = series.bin_at(end);
        } else {
            sums[column as usize] = sums[column as usize].wrapping_add(counted);
        }
    }
    series.add_in_bin(bin.0, sums);
    bin
}
