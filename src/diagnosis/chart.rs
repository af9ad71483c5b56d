//! A trace over time, with its stacks resolved.

use std::sync::Arc;

use foldhash::HashSet;

use super::findings::Judged;
use super::measured::Measured;
use super::waterfall::Waterfall;
use crate::chart::{ChartPart, Collections, Line, View};
use crate::measure::Series;
use crate::options::{Clip, Filter};
use crate::profile::{Frame, Resolver};
use crate::stats::{Bins, Grid};

pub type Frames = Arc<[Frame]>;

/// What a page draws. Only that format reads it.
#[derive(Clone)]
#[cfg_attr(not(feature = "html"), allow(dead_code))]
pub struct Chart {
    pub grid: Grid,
    pub window: Clip,
    /// In an order that depends on content alone.
    pub lines: Vec<(Line<Frames>, Bins)>,
    /// The stacks at which the diagnosis has work wait. Some of those only seem idle to a profile.
    pub at_work: HashSet<Frames>,
    pub slowest: Vec<Waterfall>,
    pub series: Series,
    pub collections: Collections,
    /// How a command for this trace begins.
    pub command: String,
    /// If a filter by request narrows it: with its pattern, where that is known.
    pub request_filter: Option<Option<String>>,
    /// The page leads with a request that takes this long.
    pub slower_than: Option<u64>,
}

impl Chart {
    pub(super) fn of(
        measured: &Measured<'_>,
        judged: &Judged,
        sketch: ChartPart,
        sample_nanos: u64,
    ) -> Self {
        let window = measured.window;
        let options = measured.setup.options;
        let mut resolver = Resolver::new(measured.symbols);
        let line = |(Line { view, hue, is_idle, request, stack }, bins)| {
            (Line { view, hue, is_idle, request, stack: resolver.stack(stack) }, bins)
        };
        let mut lines: Vec<(_, Bins)> = sketch.lines.into_iter().map(line).collect();
        for (_, samples) in lines.iter_mut().filter(|(line, _)| line.view == View::Cpu) {
            samples.sums.iter_mut().for_each(|count| *count = count.saturating_mul(sample_nanos));
        }
        lines.sort_unstable_by(|(ours, _), (theirs, _)| ours.cmp(theirs));
        let pattern = options.patterns.iter().find(|(filter, _)| *filter == Filter::Request);
        Self {
            grid: Grid::new(window.from, measured.until()),
            window,
            lines,
            at_work: judged.at_work.iter().map(|&stack| resolver.stack(stack)).collect(),
            slowest: Waterfall::all(measured, &judged.sites, sketch.slowest),
            series: measured.all.series.clone(),
            collections: sketch.collections,
            command: super::words::bare_command(measured),
            request_filter: (measured.is_narrowed_to_requests())
                .then(|| pattern.map(|(_, pattern)| pattern.clone())),
            slower_than: options.featured,
        }
    }
}

impl Chart {
    /// Whether a line is of waits that hold work up.
    #[cfg(feature = "html")]
    pub fn holds_up(&self, line: &Line<Frames>) -> bool {
        line.view == View::Wall
            && line.hue < crate::chart::Hue::Running
            && (!line.is_idle || self.at_work.contains(&line.stack))
    }
}

impl std::fmt::Debug for Chart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chart").field("lines", &self.lines.len()).finish_non_exhaustive()
    }
}
