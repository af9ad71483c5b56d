//! Sketches requests: their critical paths over time, their latencies, and the slowest one by one.

use foldhash::HashMap;

use super::slowest::{Candidate, Slowest};
use super::{ChartPart, Detail, Heat, Hue, Line, View};
use crate::aggregate::{RequestFilter, add};
use crate::blame::{PathKey, Paths, Unit};
use crate::collector::{Part, Setup};
use crate::libraries::BlockedOn;
use crate::measure::{Named, TimeKind};
use crate::stats::{Bins, Grid};
use crate::symbols::{NameId, StackId, Symbols};

/// Waiting for a goroutine that others share has the hue of a queue, as its finding has the kind.
fn hue(symbols: &Symbols, key: &PathKey) -> Hue {
    match TimeKind::of(symbols, key).into() {
        Hue::Network | Hue::Timer | Hue::Running if key.blocked_on != BlockedOn::None => Hue::Queue,
        hue => hue,
    }
}

pub(super) fn sketch(
    part: &Part,
    setup: &Setup<'_>,
    grid: Grid,
    detail: Detail<'_>,
    sketch: &mut ChartPart,
) {
    let timeline = &*part.timeline;
    let symbols = setup.symbols;
    let mut filter = RequestFilter::new(setup);
    let mut paths = Paths::new(timeline, &part.past, symbols, true);
    // `None` for a name that the filter keeps out.
    let mut heats = HashMap::default();
    let mut slowest = Slowest::default();
    let mut sums = Vec::new();
    for (request, _, (start, end)) in part.ended_requests(setup) {
        let name = request.name.unwrap_or_default();
        let new = || (!filter.judge(request).1).then(Heat::default);
        let Some(heat) = heats.entry(name).or_insert_with(new) else { continue };
        heat.add(grid, start, request.nanos());
        slowest.offer(Candidate {
            named: Named::Requests(name),
            goroutine: request.goroutine,
            last: request.last,
            span: (start, end),
            is_whole: request.span.label().is_none()
                && (start, end) == (request.start, request.end),
            next_wait: StackId::NONE,
        });
        for span in grid.pieces(start, end).filter(|(start, end)| start < end) {
            paths.divide(Unit { group: name.0, last: request.last, span, weight: 1 }, |_| {});
            sums.resize(paths.keys().len(), Bins::new(grid));
            for share in paths.shares() {
                sums[share.cause as usize].add_at(span.0, share.nanos);
            }
        }
    }
    let line = |view, name| Line { request: Some(symbols.name(name)), ..Line::plain(view) };
    for (&(name, key), bins) in paths.keys().iter().zip(sums) {
        let stack = detail.of(key.end.divided_stack(symbols));
        let line = Line { hue: hue(symbols, &key), stack, ..line(View::Latency, NameId(name)) };
        add(&mut sketch.lines, line, bins);
    }
    for (name, heat) in heats.into_iter().filter_map(|(name, heat)| Some((name, heat?))) {
        sketch.add_heat(heat, |bucket| line(View::Requests(bucket), name));
    }
    sketch.slowest.requests = slowest.walk(part, setup);
}
