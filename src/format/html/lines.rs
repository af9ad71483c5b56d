//! Chooses which of a chart's lines a page has room for, and folds the rest so that totals hold.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::stacks::Stacks;
use crate::chart::{Hue, View};
use crate::diagnosis::Chart;
use crate::stats::{Bins, Grid, Tally};

/// A line with less than this part of its view can be seen in no range.
const SMALLEST: f64 = 1e-7;

#[derive(Serialize)]
pub struct Row {
    view: &'static str,
    hue: u8,
    idle: bool,
    /// It is of waits that hold work up.
    held: bool,
    /// An index into the page's requests.
    request: Option<usize>,
    /// An index into its stacks or, in a heat map, a bucket.
    key: usize,
    first: usize,
    sums: Vec<u64>,
}

/// `request` finds a name among the page's. It takes stacks until it has used `room` bytes.
pub fn rows(
    chart: &Chart,
    grid: Grid,
    request: impl Fn(&str) -> Option<usize>,
    stacks: &mut Stacks,
    room: usize,
) -> Vec<Row> {
    let mut totals = BTreeMap::<_, f64>::new();
    let mut lines: Vec<_> =
        chart.lines.iter().map(|(line, bins)| (line, bins, bins.total() as f64)).collect();
    lines.retain(|&(.., total)| total > 0.0);
    lines.iter().for_each(|(line, _, total)| {
        *totals.entry((line.view, line.is_idle)).or_default() += total
    });
    lines.iter_mut().for_each(|(line, _, share)| *share /= totals[&(line.view, line.is_idle)]);
    lines.sort_by_key(|&(.., share)| Reverse(share.to_bits()));

    let folded = stacks.folded();
    let (mut sums, mut bytes) = (BTreeMap::<(View, Hue, [bool; 2], _, _), Bins>::new(), 0);
    for (line, bins, share) in lines {
        let key = match line.view {
            View::Requests(bucket) => bucket.into(),
            view if view <= View::Cpu && bytes + stacks.bytes < room && share >= SMALLEST => {
                stacks.add(&line.stack)
            }
            _ => folded,
        };
        let request = line.request.as_deref().and_then(&request);
        let sum = sums
            .entry((line.view, line.hue, [line.is_idle, chart.holds_up(line)], request, key))
            .or_insert_with(|| Bins::new(grid));
        let size = |bins: &Bins| {
            bins.sums.iter().map(|sum| (sum | 1).ilog10() as usize + 2).sum::<usize>()
        };
        let before = if sum.sums.is_empty() { 0 } else { size(sum) + 80 };
        sum.merge(bins);
        bytes += size(sum) + 80 - before;
    }
    let row = |((view, hue, [idle, held], request, key), Bins { first, sums, .. }): (
        (_, Hue, [bool; 2], _, _),
        _,
    )| {
        let view = match view {
            View::Latency => "latency",
            View::Blame => "blame",
            View::Wall => "wall",
            View::Gc => "gc",
            View::Cpu => "cpu",
            View::Filtered => "filtered",
            View::Requests(_) => "requests",
            View::Cycles => "cycles",
        };
        Row { view, hue: hue as u8, idle, held, request, key, first, sums }
    };
    sums.into_iter().map(row).collect()
}
