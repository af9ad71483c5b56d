//! Sums the profiles of a page over time, in the same pass as a diagnosis and in bounded memory.

mod collections;
mod line;
mod paths;
mod slowest;
mod turns;
mod waits;

use std::cmp::Reverse;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

pub use collections::Collections;
pub use line::{Hue, Line, View};
pub use slowest::{Slow, SlowUnits, Stretch};

use crate::aggregate::{Held, Update, add};
use crate::collector::{Collector, Part, Setup};
use crate::measure::{Measurements, Measurer, bucket};
use crate::memory::merge;
use crate::options::Options;
use crate::stats::{Bins, Grid, Tally};
use crate::symbols::{StackId, Symbols};
use crate::text::FOLDED;
use crate::waits::Needs;
use crate::waits::{Kind, Kinds};

/// Past this many lines, each view keeps the stacks of only its largest.
const MOST_LINES: usize = 1 << 15;
/// Past this many names of requests, only the tenth with the most time stay apart. A page lists far fewer.
const MOST_NAMES: usize = 5000;
/// In a timeline with more stacks, those that differ only in their callers' lines are summed together.
const MOST_STACKS_WITH_LINES: usize = 2048;

/// How finely one timeline's stacks are told apart.
#[derive(Clone, Copy)]
struct Detail<'a> {
    symbols: &'a Symbols,
    has_all_lines: bool,
}

impl Detail<'_> {
    #[inline(always)]
    fn of(self, stack: StackId) -> StackId {
        if self.has_all_lines { stack } else { self.symbols.outline(stack) }
    }
}

/// What some timelines add to a chart.
#[derive(Default)]
pub struct ChartPart {
    pub lines: HashMap<Line, Bins>,
    pub slowest: SlowUnits,
    pub collections: Collections,
    /// Each with whether it is of idle waits.
    news: Vec<(bool, Update<Bins>)>,
}

/// By the [`bucket`] of their length, how many things began in each bin.
#[derive(Default)]
struct Heat {
    /// The bucket of the first.
    first: u8,
    bins: VecDeque<Bins>,
}

impl Heat {
    #[inline(always)]
    fn add(&mut self, grid: Grid, start: u64, nanos: u64) {
        let bucket = bucket(nanos);
        if usize::from(bucket.wrapping_sub(self.first)) >= self.bins.len() {
            self.make_room(grid, bucket);
        }
        self.bins[usize::from(bucket - self.first)].add_at(start, 1);
    }

    #[cold]
    fn make_room(&mut self, grid: Grid, bucket: u8) {
        if self.bins.is_empty() {
            self.first = bucket;
            self.bins.reserve_exact(1);
        }
        (bucket..self.first).for_each(|_| self.bins.push_front(Bins::new(grid)));
        self.first = self.first.min(bucket);
        self.bins
            .resize(self.bins.len().max(usize::from(bucket - self.first) + 1), Bins::new(grid));
    }
}

/// The collector of measurements and of a chart.
pub struct ChartCollector<'a>(pub Measurer<'a>);

/// Takes a trace's sketches in order.
#[derive(Default)]
pub struct ChartTotals {
    pub sketch: ChartPart,
    held: [Held<Bins>; 2],
}

impl Collector for ChartCollector<'_> {
    type Summary = (Measurements, ChartPart);

    fn needs(options: &Options) -> Needs {
        let needs = Measurer::needs(options);
        match options.charts {
            true => Needs {
                members: true,
                loops: true,
                blamed: Some(Kinds::of(&[Kind::Sync, Kind::Unknown])),
                ..needs
            },
            false => needs,
        }
    }

    fn collect(&self, part: Part) -> Self::Summary {
        let setup = self.0.0;
        let measurements = self.0.measure(&part);
        let mut sketch = ChartPart::default();
        if setup.options.charts {
            let grid = part.grid(setup);
            let detail = Detail {
                symbols: setup.symbols,
                has_all_lines: measurements.ended.len() <= MOST_STACKS_WITH_LINES,
            };
            waits::sketch(&part, setup, grid, detail, &mut sketch);
            paths::sketch(&part, setup, grid, detail, &mut sketch);
            sketch.collections = Collections::of(&part, setup);
            for time in part.cycles(setup.options.clip) {
                sketch.bins(Line::plain(View::Cycles), grid).add_at(time, 1);
            }
        }
        (measurements, sketch)
    }

    fn merge(&self, (measurements, sketch): &mut Self::Summary, later: Self::Summary) {
        self.0.merge(measurements, later.0);
        sketch.merge(later.1);
    }
}

impl ChartPart {
    fn bins(&mut self, line: Line, grid: Grid) -> &mut Bins {
        self.lines.entry(line).or_insert_with(|| Bins::new(grid))
    }

    fn add_heat(&mut self, heat: Heat, line: impl Fn(u8) -> Line) {
        let buckets =
            (heat.first..=u8::MAX).zip(heat.bins).filter(|(_, bins)| !bins.sums.is_empty());
        self.lines.extend(buckets.map(|(bucket, bins)| (line(bucket), bins)));
    }

    fn merge(&mut self, later: Self) {
        merge(&mut self.lines, later.lines, Tally::merge);
        self.news.extend(later.news);
        self.collections.merge(later.collections);
        self.slowest.merge(later.slowest);
    }

    fn fold_names(&mut self) {
        let mut times = HashMap::<_, u64>::default();
        for (line, bins) in &self.lines {
            let Some(name) = &line.request else { continue };
            let time = times.entry(name.clone()).or_default();
            *time = time.saturating_add(if line.view == View::Latency { bins.total() } else { 0 });
        }
        if times.len() <= MOST_NAMES {
            return;
        }
        let mut names: Vec<_> =
            times.into_iter().map(|(name, time)| (Reverse(time), name)).collect();
        names.select_nth_unstable(MOST_NAMES / 10);
        let kept: HashSet<_> = names.drain(..MOST_NAMES / 10).map(|(_, name)| name).collect();
        for (line, bins) in std::mem::take(&mut self.lines) {
            let request = line.request.filter(|name| kept.contains(name));
            add(&mut self.lines, Line { request, ..line }, bins);
        }
    }

    fn fold(&mut self, symbols: &Symbols) {
        let folded = symbols.named_stack(FOLDED);
        let can_fold = |line: &Line| line.stack != StackId::NONE && line.stack != folded;
        let lines = self.lines.iter().filter(|(line, _)| can_fold(line));
        let mut totals: Vec<_> = lines.map(|(line, bins)| (line.view, bins.total())).collect();
        if totals.len() <= MOST_LINES {
            return;
        }
        totals.sort_unstable_by_key(|&(view, total)| (view, Reverse(total)));
        let views = totals.chunk_by(|ours, theirs| ours.0 == theirs.0);
        let least: HashMap<_, _> =
            views.filter_map(|view| view.get(MOST_LINES / 8).copied()).collect();
        let is_small = |line: &Line, bins: &mut Bins| {
            can_fold(line) && least.get(&line.view) >= Some(&bins.total())
        };
        for (line, bins) in self.lines.extract_if(is_small).collect::<Vec<_>>() {
            add(&mut self.lines, Line { stack: folded, ..line }, bins);
        }
    }
}

impl ChartTotals {
    pub fn add(&mut self, setup: &Setup<'_>, mut sketch: ChartPart) {
        for (is_idle, news) in std::mem::take(&mut sketch.news) {
            self.held[usize::from(is_idle)]
                .hear(news, |sum| waits::settle(setup, sum, is_idle, &mut sketch));
        }
        self.sketch.merge(sketch);
        if self.sketch.lines.len() > MOST_LINES {
            self.sketch.fold_names();
            self.sketch.fold(setup.symbols);
        }
    }
}
