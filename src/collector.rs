//! What a kind of result is given, and what it has to do.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::blame::{Blamer, Past, Share};
use crate::memory::BufferPool;
use crate::options::{Clip, Counted, Options, ProfileType};
use crate::requests::{Found, IdleTest, Loops};
use crate::scope::{Annotations, Ids, Labeller, Stay, Wait};
use crate::stats::{Grid, Stat};
use crate::symbols::Symbols;
use crate::waits::{Context, Filters, Kinds, Needs, Site, Timeline};

/// What all the work on one trace shares.
pub struct Setup<'a> {
    pub options: &'a Options,
    pub needs: Needs,
    pub symbols: &'a Symbols,
    pub filters: Filters<'a>,
    pub buffers: BufferPool,
    /// The caller wants no more.
    pub is_stopped: AtomicBool,
}

impl Setup<'_> {
    pub fn counted(&self, profile: ProfileType) -> Counted {
        match self.options.counted(profile) {
            // Each period cuts the waits that are open at its end.
            Counted::Go if self.needs.every.is_some() => Counted::All,
            counted => counted,
        }
    }
}

/// One joined timeline, with all that is known of the trace before it.
#[derive(Default)]
pub struct Part {
    pub timeline: Arc<Timeline>,
    pub annotations: Annotations,
    /// These three are empty unless they are needed.
    pub past: Past,
    pub found: Found,
    pub loops: Loops,
    pub summed: Summed,
    /// The CPU time that a sample stands for, by the samples so far.
    pub sample_nanos: u64,
    /// When its generation began, and the time of its last event.
    pub start: u64,
    pub end: u64,
    /// How many other slices its generation has.
    pub siblings: usize,
    /// It has only what was open at a gap or at the trace's end.
    pub breaks_off: bool,
    /// Where each interval of time has a result, the indexes of those that it can add to. They have
    /// an end only if it has what is open for the moment, so that they can be closed.
    pub unclosed: Range<u64>,
    /// The interval that is being summed, and when the requests end that count in it.
    pub interval: Option<(Clip, Range<u64>)>,
}

/// The time that was summed on the spot, and so is not in the timeline.
#[derive(Default)]
pub struct Summed {
    pub sites: Vec<(Site, Stat)>,
    /// Running, by the index of a life that the join has yet to name.
    pub runs: Vec<(u32, Stat)>,
}

impl Summed {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.sites[..]) + size_of_val(&self.runs[..])
    }
}

/// One kind of result. Parts are collected on any thread, and their summaries merged in order.
pub trait Collector: Sync {
    type Summary: Default + Send;

    /// What the stages have to put in each part.
    fn needs(options: &Options) -> Needs;

    fn collect(&self, part: Part) -> Self::Summary;

    fn merge(&self, earlier: &mut Self::Summary, later: Self::Summary);
}

impl Part {
    /// When its last interval or request ends.
    pub fn last_time(&self) -> u64 {
        let open = self.timeline.intervals.iter().filter(|_| self.breaks_off).map(|open| open.end);
        let requests = self.found.requests.iter().filter(|_| self.breaks_off).map(|open| open.end);
        open.chain(requests).fold(self.end, u64::max)
    }

    /// Bins that reach that far into the window.
    pub fn grid(&self, setup: &Setup<'_>) -> Grid {
        Grid::new(setup.options.clip.from, self.last_time().min(setup.options.clip.to))
    }

    /// When each cycle of the collector began, of those in the window.
    pub fn cycles(&self, window: Clip) -> impl Iterator<Item = u64> {
        let starts = self.timeline.cycles.iter().filter(|&&(_, begins)| begins);
        starts.map(|&(time, _)| time).filter(move |time| (window.from..window.to).contains(time))
    }

    /// Calls `each` with every wait of a wanted kind, and what the window leaves of it: a start,
    /// an end, and under blame the shares. Returns the contexts that the waits refer to,
    /// and for a stream the members through which they do.
    #[inline(always)]
    pub fn each_wait<'t>(
        &'t self,
        Setup { options, symbols, needs, .. }: &Setup<'_>,
        stays: &'t [Stay],
        mut each: impl FnMut(Wait<'t>, Option<(u64, u64, &[Share])>),
    ) -> (Vec<Context>, Vec<(u32, Ids)>) {
        if Kinds::wanted(options).is_empty() {
            return Default::default();
        }
        let mut idle =
            options.hide_idle.then(|| IdleTest::new(&self.loops, symbols, &self.timeline));
        let mut labeller = Labeller::new(&self.timeline, &self.annotations, stays, options);
        labeller.members = needs.stream.then(Vec::new);
        let mut blamer = options.blame.then(|| Blamer::new(&self.timeline, &self.past, symbols));
        let clip = self.interval.as_ref().map_or(options.clip, |&(clip, _)| clip).active();
        let is_plain = idle.is_none() && blamer.is_none() && clip.is_none();
        if is_plain && labeller.wants_all() {
            labeller.each_interval(
                #[inline(always)]
                |wait| each(wait, Some((wait.start, wait.end, &[]))),
            );
            return (labeller.contexts, labeller.members.unwrap_or_default());
        }
        while let Some(waits) = labeller.next_waits() {
            if is_plain {
                for &wait in waits {
                    each(wait, Some((wait.start, wait.end, &[])));
                }
                continue;
            }
            for &wait in waits {
                let is_idle = idle
                    .as_mut()
                    .is_some_and(|test| test.is_idle(wait.interval, wait.is_in_request));
                let clipped = Clip::apply(&clip, wait.start, wait.end).filter(|_| !is_idle);
                let shares = match (&mut blamer, clipped) {
                    (Some(blamer), Some((start, end))) => blamer.divide(wait.interval, start, end),
                    _ => &[],
                };
                each(wait, clipped.map(|(start, end)| (start, end, shares)));
            }
        }
        (labeller.contexts, labeller.members.unwrap_or_default())
    }
}
