//! Sketches the goroutines' own time: wall time, blame, the collector and CPU samples.

use std::hint::select_unpredictable;

use super::turns::Turns;
use super::{ChartPart, Detail, Hue, Line, View};
use crate::aggregate::{Addend, Brief, Sum, Table, Update, add, keys};
use crate::blame::{Blamer, Share};
use crate::collector::{Part, Setup};
use crate::measure::TimeKind;
use crate::options::{Clip, ProfileType};
use crate::requests::IdleTest;
use crate::scope::{Labeller, Wait};
use crate::stats::{Bins, Grid, Portion};
use crate::symbols::{StackId, Symbols};
use crate::waits::{Interval, Kind, Site, Span};

/// The sums of one timeline.
struct Tallies<'t> {
    symbols: &'t Symbols,
    grid: Grid,
    detail: Detail<'t>,
    /// Of the waits that are not idle, and of those that are.
    tables: [Table<'t, Bins>; 2],
    turns: Turns<'t>,
    samples: Vec<Wait<'t>>,
}

pub(super) fn sketch(
    part: &Part,
    setup: &Setup<'_>,
    grid: Grid,
    detail: Detail<'_>,
    sketch: &mut ChartPart,
) {
    let timeline = &*part.timeline;
    let Setup { options, symbols, .. } = setup;
    let stays = part.stays(setup);
    let clip = options.clip.active();
    let mut labeller = Labeller::new(timeline, &part.annotations, &stays, options);
    let mut idle = IdleTest::new(&part.loops, symbols, timeline);
    let mut blamer = Blamer::new(timeline, &part.past, symbols);
    let tables = [(); 2].map(|()| Table::new(Bins::new(grid)));
    let mut tallies = Tallies {
        symbols,
        grid,
        detail,
        tables,
        turns: Turns::new(part, symbols),
        samples: Vec::new(),
    };
    while let Some(waits) = labeller.next_waits() {
        tallies.add_all(waits, clip, &mut idle, &mut blamer);
    }
    let Tallies { tables, samples, turns, .. } = tallies;
    [sketch.slowest.turns, sketch.slowest.lives] = turns.slowest(setup);
    let contexts = &labeller.contexts;
    let mut samples = samples.into_iter().map(|sample| {
        let mut bins = Bins::new(grid);
        // How much time a sample stands for is known only at the trace's end.
        bins.add_at(sample.start, 1);
        (sample.site(contexts), StackId::NONE, bins)
    });
    for (is_idle, table) in [false, true].into_iter().zip(tables) {
        let shown = |(site, culprit, bins): Sum<Bins>| {
            (Site { stack: detail.of(site.stack), ..site }, culprit, bins)
        };
        let sums = table.into_sums(contexts).map(shown).chain(&mut samples);
        let news = Update::of(part, setup, sums, |sum| settle(setup, sum, is_idle, sketch));
        sketch.news.extend(news.map(|news| (is_idle, news)));
    }
}

impl<'t> Tallies<'t> {
    #[inline(never)]
    fn add_all(
        &mut self,
        waits: &[Wait<'t>],
        clip: Option<Clip>,
        idle: &mut IdleTest<'_>,
        blamer: &mut Blamer<'_>,
    ) {
        for wait in waits {
            let Some((start, end)) = Clip::apply(&clip, wait.start, wait.end) else { continue };
            let Interval { kind, stack, .. } = *wait.interval;
            if kind == Kind::Sample {
                self.samples.push(*wait);
                continue;
            }
            let is_idle = idle.is_idle(wait.interval, wait.is_in_request);
            if is_idle && !wait.is_in_request {
                self.turns.end_at(wait);
            }
            let own =
                self.detail.of(select_unpredictable(kind == Kind::Running, StackId::NONE, stack));
            self.add(wait, is_idle, [own, StackId::NONE], (start, end - start));
            if kind == Kind::Sync {
                self.blame(wait, is_idle, (start, end), blamer);
            }
        }
    }

    #[inline(never)]
    fn blame(
        &mut self,
        wait: &Wait<'t>,
        is_idle: bool,
        (start, end): (u64, u64),
        blamer: &mut Blamer<'_>,
    ) {
        let peer = self.symbols.facts(wait.interval.stack).user_frame_stack;
        let pieces = self.grid.pieces(start, end);
        let mut add = |start, shares: &[Share]| {
            for share in shares {
                let culprit = self.detail.of(StackId(share.cause));
                self.add(wait, is_idle, [peer, culprit], (start, share.nanos));
            }
        };
        // Shares have no times, so a wait with several is divided anew in each bin.
        match blamer.divide(wait.interval, start, end) {
            [_, _, ..] if pieces.len() > 1 => {
                pieces.for_each(|(start, end)| add(start, blamer.divide(wait.interval, start, end)))
            }
            shares => add(start, shares),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        wait: &Wait<'t>,
        is_idle: bool,
        stacks: [StackId; 2],
        (start, nanos): (u64, u64),
    ) {
        let brief = Brief::new(wait, stacks);
        let portion = Some(Portion::whole(start, nanos));
        let entry = Addend { brief, interval: wait.interval, culprit: stacks[1], portion };
        self.tables[usize::from(is_idle)].add(entry);
    }
}

/// Whether it awaits something all through the trace, and so cannot be called harmful.
fn is_dormant(symbols: &Symbols, span: Span, stack: StackId) -> bool {
    span == Span::WholeTrace && !symbols.facts(stack).blocked_on.is_contention()
}

/// Adds waits of which no more will be learnt to each view that has them.
pub fn settle(
    setup: &Setup<'_>,
    (mut site, culprit, bins): Sum<Bins>,
    is_idle: bool,
    sketch: &mut ChartPart,
) {
    site.complete(setup.symbols);
    let is_kept = setup.filters.admit(&site);
    let is_blamed = culprit != StackId::NONE;
    let hue =
        match site.context.request.is_none() && is_dormant(setup.symbols, site.span, site.stack) {
            true => Hue::Other,
            false => TimeKind::of_own(setup.symbols, site.kind, site.reason, site.stack).into(),
        };
    for key in keys(setup, &site, culprit) {
        let line =
            |view| Line { view, hue, is_idle, request: key.request.clone(), stack: key.stack };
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
