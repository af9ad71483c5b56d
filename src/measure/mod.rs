//! Measures all that a diagnosis needs in one pass. It has budgets, and no thresholds.
//!
//! Requests are walked whole as they end. All other time of the program's goroutines is walked one
//! interval at a time, since only the whole trace can tell which of their waits are for work.

mod classes;
mod distinct;
mod goroutines;
mod kind;
mod paths;
mod runtime;
mod scan;
mod series;
mod spent;
mod subsampler;

use foldhash::HashMap;
use rayon::prelude::*;

pub use distinct::DistinctCount;
pub use goroutines::{GoroutineAtEnd, History, LiveGoroutines, Lives};
pub use kind::{TimeKind, row};
pub use paths::Requests;
pub use scan::{EndedWaits, LONG_RUN};
pub use series::{Column, Series};
pub use spent::{Named, Spent, Whose, bucket};

use crate::blame::PathKey;
use crate::collector::{Collector, Part, Setup};
use crate::memory::{ShardKey, Sharded, merge};
use crate::options::{Clip, Options};
use crate::symbols::{FrameId, NameId, ReasonId, StackId, Symbols};
use crate::text::FOLDED;
use crate::waits::Needs;

/// Past this many keys, the smaller half lose what they tell of other goroutines.
const MOST_KEYS: usize = 1 << 16;
/// In a timeline, the goroutines at so many stacks are counted apart.
const MOST_COUNTED: usize = 1024;

/// Code that ran: a stack, or where it has none the goroutine's entry function.
pub type Code = (StackId, NameId);

/// Where goroutines are counted: at a stack, or among very many stacks at their first user frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum At {
    Stack(StackId),
    Line(FrameId),
}

impl At {
    /// For a timeline with so many stacks that are counted.
    fn of(symbols: &Symbols, stack: StackId, stacks: usize) -> Self {
        match stacks < MOST_COUNTED {
            true => Self::Stack(stack),
            false => Self::Line(symbols.facts(stack).first_user_frame),
        }
    }
}

impl ShardKey for At {
    fn number(&self) -> u32 {
        let (Self::Stack(StackId(number)) | Self::Line(FrameId(number))) = *self;
        number
    }
}

/// All that its work did at one of its own stacks lies in one shard.
impl ShardKey for (Whose, PathKey) {
    fn number(&self) -> u32 {
        self.1.own().0
    }
}

/// What some timelines show.
#[derive(Default)]
pub struct Measurements {
    pub spent: Sharded<(Whose, PathKey), Spent>,
    /// How many keys there may be before some are folded, if more than usual.
    room: usize,
    pub requests: HashMap<Named, Requests>,
    /// The blocks and syscalls that ended, by stack.
    pub ended: Sharded<StackId, EndedWaits>,
    /// By entry function.
    pub lives: HashMap<NameId, Lives>,
    /// The time that goroutines waited for a CPU, by the code that had one meanwhile.
    pub on_cpu: HashMap<Code, u64>,
    /// Assists, sweeps and pauses.
    pub runtime_work: HashMap<(Code, ReasonId), Spent>,
    /// What goroutines lost that were due to wake in a pause.
    pub paused: HashMap<StackId, Spent>,
    pub freezes: Spent,
    pub goroutines_at: Sharded<At, DistinctCount>,
    pub series: Series,
    /// Each change of GOMAXPROCS, in order.
    pub gomaxprocs: Vec<(u64, u32)>,
    pub cycles: u64,
    /// The heap's least size and greatest goal, in the last timeline that has a cycle.
    pub heap: Option<(u64, u64)>,
    /// Some stretches stand for others.
    pub is_sampled: bool,
    /// How many goroutines were alive at each end of a window, where that lies inside the trace.
    pub at_edges: [u64; 2],
    /// For [`LiveGoroutines`], in order.
    pub updates: Vec<goroutines::Update>,
}

/// All that a trace has shown so far.
#[derive(Default)]
pub struct Whole {
    pub all: Measurements,
    pub live: LiveGoroutines,
}

impl Whole {
    /// Takes the measurements of the next timelines.
    pub fn add(&mut self, setup: &Setup<'_>, mut later: Measurements) {
        later.updates.drain(..).for_each(|update| self.live.hear(update));
        Measurer(setup).merge(&mut self.all, later);
    }
}

/// The collector of measurements.
pub struct Measurer<'a>(pub &'a Setup<'a>);

impl Measurer<'_> {
    pub fn measure(&self, part: &Part) -> Measurements {
        let Setup { options, symbols, .. } = self.0;
        let timeline = &*part.timeline;
        let window = options.clip;
        let mut all = Measurements::default();
        let mut scan = scan::Scan::of(part, self.0, &mut all);
        let unfinished = paths::walk(part, self.0, &scan.stretches, &mut all);
        runtime::share_run_queue(&scan, &mut all);
        runtime::note_work(timeline, symbols, window, &mut all);
        goroutines::count(part, &scan.cursors, window, &mut all);
        self.0.buffers.keep(&mut scan.cursors);
        all.updates.push(goroutines::Update::of(part, symbols, unfinished));
        all.cycles = part.cycles(window).count() as u64;
        all.heap = timeline.least_heap.map(|size| (size, timeline.heap_goal));
        all.heap.take_if(|&mut (_, goal)| all.cycles == 0 || goal == 0);
        all.gomaxprocs.clone_from(&timeline.gomaxprocs);
        all.gomaxprocs.sort_unstable();
        all.gomaxprocs.dedup_by_key(|&mut (_, count)| count);
        for &(start, end) in &timeline.freezes {
            if let Some((start, end)) = Clip::apply(&Some(window), start, end) {
                all.freezes.merge(&Spent::of(start, end));
            }
        }
        all
    }
}

impl Collector for Measurer<'_> {
    type Summary = Measurements;

    fn needs(_: &Options) -> Needs {
        Needs {
            requests: true,
            runtime_work: true,
            cpu_samples: true,
            paths: true,
            recent_past: true,
            ..Needs::default()
        }
    }

    fn collect(&self, part: Part) -> Measurements {
        self.measure(&part)
    }

    fn merge(&self, ours: &mut Measurements, later: Measurements) {
        ours.spent.merge(later.spent, Spent::merge);
        merge(&mut ours.requests, later.requests, Requests::merge);
        ours.ended.merge(later.ended, EndedWaits::merge);
        merge(&mut ours.lives, later.lives, Lives::merge);
        merge(&mut ours.on_cpu, later.on_cpu, |ours, &nanos| *ours = ours.saturating_add(nanos));
        merge(&mut ours.runtime_work, later.runtime_work, Spent::merge);
        merge(&mut ours.paused, later.paused, Spent::merge);
        ours.goroutines_at.merge(later.goroutines_at, DistinctCount::merge);
        ours.freezes.merge(&later.freezes);
        ours.series.merge(later.series);
        for change in later.gomaxprocs {
            if ours.gomaxprocs.last().is_none_or(|last| last.1 != change.1) {
                ours.gomaxprocs.push(change);
            }
        }
        ours.cycles += later.cycles;
        ours.heap = later.heap.or(ours.heap);
        ours.is_sampled |= later.is_sampled;
        ours.at_edges = [0, 1].map(|edge| ours.at_edges[edge] + later.at_edges[edge]);
        ours.updates.extend(later.updates);
        if ours.spent.len() > ours.room.max(MOST_KEYS) {
            ours.fold(self.0.symbols);
        }
    }
}

impl Measurements {
    /// Keeps each name's total, and the time at each of its own stacks.
    fn fold(&mut self, symbols: &Symbols) {
        let mut sizes: Vec<_> = self.spent.each().map(|(_, spent)| spent.nanos).collect();
        let least = *sizes.select_nth_unstable_by(MOST_KEYS / 4, |a, b| b.cmp(a)).1;
        let folded = symbols.named_stack(FOLDED);
        let coarse =
            |(whose, key): (Whose, PathKey)| (whose.without_length(), key.with_others(|_| folded));
        self.spent.shards_mut().for_each(|shard| {
            let small = shard.extract_if(|&key, spent| spent.nanos <= least && coarse(key) != key);
            for (key, spent) in small.collect::<Vec<_>>() {
                shard.entry(coarse(key)).or_default().merge(&spent);
            }
        });
        self.room = 2 * self.spent.len();
        self.is_sampled = true;
    }
}
