//! Sketches the goroutines' own time: wall time, blame, the collector and CPU samples.

use super::{Hue, Line, Sketch, View};
use crate::aggregate::{
    Bins, Brief, Entry, Grid, News, Part, SAMPLE_NANOS, Setup, Sum, Table, add, keys,
};
use crate::blame::Blamer;
use crate::evidence::band;
use crate::options::{Clip, ProfileType};
use crate::scope::Labeller;
use crate::symbols::{StackId, Symbols};
use crate::waits::{Interval, Kind, Span};
use crate::wire::event::State;

/// No shorter wait is in a heat map.
const SHORTEST_HOT: u64 = 1 << 14;

pub fn sketch(part: &Part, setup: &Setup<'_>, grid: Grid, sketch: &mut Sketch) {
    let (timeline, Setup { options, symbols, .. }) = (&*part.timeline, setup);
    let (stays, clip) = (part.stays(setup), options.clip.active());
    let mut labeller = Labeller::new(timeline, &part.annotations, &stays, options);
    let mut is_idle = part.loops.test(symbols, timeline);
    let mut blamer = Blamer::new(timeline, &part.past, symbols);
    let mut tables = [(); 2].map(|()| Table::new(Bins::new(grid)));
    let (mut samples, mut heat) = (Vec::new(), vec![Bins::new(grid); 128]);
    for wait in &mut labeller {
        let Some((start, end)) = Clip::apply(&clip, wait.start, wait.end) else { continue };
        let Interval { kind, span, reason, stack, .. } = *wait.interval;
        if kind == Kind::Sample {
            samples.push(wait);
            continue;
        }
        let is_idle = is_idle(wait.interval, wait.is_in_request);
        let table = &mut tables[usize::from(is_idle)];
        let mut add = |stack, culprit, start, nanos| {
            let brief = Brief::new(wait.context, kind, span, reason, stack, StackId::NONE);
            table.add(Entry { brief, culprit, wait, share: Some((start, nanos, 0)) })
        };
        add(
            if kind == Kind::Running { StackId::NONE } else { stack },
            StackId::NONE,
            start,
            end - start,
        );
        if end - start >= SHORTEST_HOT
            && !(is_idle || wait.is_in_request || is_dormant(symbols, span, stack))
            && kind.state() != State::Running
        {
            heat[usize::from(band(end - start))].add_at(start, 1);
        }
        if kind != Kind::Sync {
            continue;
        }
        // Shares have no times, so a wait with several is divided anew in each bin.
        let (peer, pieces) = (symbols.facts(stack).peer, grid.pieces(start, end));
        match blamer.divide(wait.interval, start, end) {
            [_, _, ..] if pieces.len() > 1 => {
                for (start, end) in pieces {
                    let shares = blamer.divide(wait.interval, start, end);
                    shares
                        .iter()
                        .for_each(|share| add(peer, StackId(share.cause), start, share.nanos));
                }
            }
            shares => {
                shares.iter().for_each(|share| add(peer, StackId(share.cause), start, share.nanos))
            }
        }
    }
    let contexts = &labeller.contexts;
    let mut samples = samples.into_iter().map(|sample| {
        let mut bins = Bins::new(grid);
        bins.add_at(sample.start, SAMPLE_NANOS);
        (sample.site(contexts), StackId::NONE, bins)
    });
    for (is_idle, table) in [false, true].into_iter().zip(tables) {
        let sums = table.into_sums(contexts).chain(&mut samples);
        let news = News::of(part, setup, sums, |sum| settle(setup, sum, is_idle, sketch));
        sketch.news.extend(news.map(|news| (is_idle, news)));
    }
    for (band, bins) in (0..=u8::MAX).zip(heat).filter(|(_, bins)| !bins.sums.is_empty()) {
        sketch.lines.insert(Line::plain(View::Waits(band)), bins);
    }
}

/// Whether it awaits something all through the trace, and so cannot be called harmful.
fn is_dormant(symbols: &Symbols, span: Span, stack: StackId) -> bool {
    span == Span::WholeTrace && !symbols.facts(stack).gate.is_contest()
}

/// Adds waits of which no more will be learnt to each view that has them.
pub fn settle(
    setup: &Setup<'_>,
    (mut site, culprit, bins): Sum<Bins>,
    is_idle: bool,
    sketch: &mut Sketch,
) {
    site.complete(setup.symbols);
    let (is_kept, is_blamed) = (setup.filters.admit(&site), culprit != StackId::NONE);
    let hue =
        match site.context.request.is_none() && is_dormant(setup.symbols, site.span, site.stack) {
            true => Hue::Other,
            false => Hue::of(setup.symbols, site.kind, site.reason, site.stack),
        };
    for key in keys(setup, &site, culprit) {
        let line = |view| Line {
            view,
            hue,
            is_idle,
            request: key.request.clone(),
            stack: setup.symbols.outline(key.stack),
        };
        let line = match (key.profile, is_blamed, is_kept) {
            (Some(ProfileType::Sync), true, true) => line(View::Blame),
            (Some(ProfileType::Wall), false, true) => line(View::Wall),
            (Some(ProfileType::Gc), false, true) => line(View::Gc),
            (Some(ProfileType::Cpu), false, true) => line(View::Cpu),
            (Some(ProfileType::Wall), false, false) => Line::plain(View::Filtered),
            _ => continue,
        };
        add(&mut sketch.lines, line, bins.clone());
    }
}
