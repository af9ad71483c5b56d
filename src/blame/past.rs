//! The timelines that a walk may still reach, in bounded memory: the newest whole, and older ones thinned.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::load::{Load, Times};
use super::pauses::Pauses;
use super::thin::thin;
use crate::memory::streamed;
use crate::symbols::Symbols;
use crate::waits::{Interval, Life, Link, Target, Timeline};

/// No walk through real waits is so long, but clocks that disagree could make one endless.
pub const MOST_STEPS: u32 = 1 << 23;
/// How much is kept whole, and how much of what lies before that.
const WHOLE_BYTES: usize = 48 << 20;
const THINNED_BYTES: usize = 8 << 20;
const MOST_BLOCKS: usize = 256;
const MOST_FREEZES: usize = 4096;
/// Thinning a timeline keeps one interval in this many, unless that is very few.
const THINNING: usize = 32;
const FEWEST_INTERVALS: usize = 2048;
/// What is kept of all the oldest timelines together.
const OLDEST_INTERVALS: usize = 1 << 18;

/// What goroutines did up to some timeline's end. A clone shares all its blocks.
#[derive(Clone, Default)]
pub struct Past {
    /// In the order of time: the oldest block, the thinned ones and the whole ones.
    blocks: Vec<Arc<Block>>,
    thinned: usize,
    /// What is to take the place of each whole block.
    successors: Vec<Arc<Block>>,
    /// How many intervals the trace has had before the newest timeline.
    pub age: u64,
    /// What lies before this time has been thinned.
    pub whole_since: u64,
    /// When the whole process stood still, in order.
    pub freezes: Arc<Vec<(u64, u64)>>,
    seen: u64,
    /// GOMAXPROCS, as last seen.
    gomaxprocs: u32,
}

/// One timeline, or several that are thinned into one when a worker first needs them.
pub struct Block {
    /// The number of the last timeline in it.
    number: u32,
    /// The time of that one's last event, and GOMAXPROCS then.
    end: u64,
    gomaxprocs: u32,
    /// About how much memory it takes, or will.
    bytes: usize,
    sources: Mutex<(Vec<Arc<Block>>, usize)>,
    timeline: OnceLock<Arc<Timeline>>,
    /// By ID, the last interval of each goroutine that outlives it.
    ends: OnceLock<HashMap<u64, Link>>,
    load: OnceLock<Load>,
}

/// A moment in one goroutine's past.
#[derive(Clone, Copy)]
pub struct Point<'p> {
    pub timeline: &'p Timeline,
    pub link: Link,
}

impl Block {
    fn new((number, end, gomaxprocs): (u32, u64, u32), bytes: usize) -> Self {
        Self {
            number,
            end,
            gomaxprocs,
            bytes,
            sources: Default::default(),
            timeline: Default::default(),
            ends: Default::default(),
            load: Default::default(),
        }
    }

    fn thinned(sources: Vec<Arc<Self>>, intervals: usize) -> Arc<Self> {
        let last =
            sources.last().map(|last| (last.number, last.end, last.gomaxprocs)).unwrap_or_default();
        let block = Self::new(last, intervals * size_of::<Interval>());
        Arc::new(Self { sources: Mutex::new((sources, intervals)), ..block })
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| {
            let (sources, intervals) =
                std::mem::take(&mut *self.sources.lock().unwrap_or_else(PoisonError::into_inner));
            Arc::new(thin(
                &sources.iter().map(|source| source.timeline()).collect::<Vec<_>>(),
                intervals,
            ))
        })
    }

    fn load(&self, symbols: &Symbols) -> &Load {
        self.load
            .get_or_init(|| Load::of(self.timeline(), symbols, f64::from(self.gomaxprocs.max(1))))
    }

    fn end_of(&self, id: u64) -> Option<Point<'_>> {
        let timeline = self.timeline();
        let ends = self.ends.get_or_init(|| {
            let lives =
                (0..).zip(streamed(&timeline.lives)).filter(|&(index, life)| life.goes_on(index));
            // From a list, the map is made at its full size.
            let ends: Vec<_> = lives.map(|(_, life)| (life.id, life.last)).collect();
            ends.into_iter().collect()
        });
        ends.get(&id).map(|&link| Point { timeline, link })
    }
}

impl Past {
    /// Adds a timeline whose last event is at `end`.
    pub fn push(&mut self, timeline: Arc<Timeline>, end: u64) {
        (self.age, self.seen) = (self.seen, self.seen + timeline.intervals.len() as u64);
        self.gomaxprocs =
            timeline.gomaxprocs.iter().max().map_or(self.gomaxprocs, |&(_, count)| count);
        if !timeline.freezes.is_empty() {
            let freezes = Arc::make_mut(&mut self.freezes);
            freezes.extend(&timeline.freezes);
            freezes.drain(..freezes.len().saturating_sub(MOST_FREEZES));
            freezes.sort_unstable();
        }
        let overflows = |blocks: &[Arc<Block>], most| {
            blocks.len() > MOST_BLOCKS
                || blocks.iter().map(|block| block.bytes).sum::<usize>() > most
        };
        while overflows(&self.blocks[self.thinned..], WHOLE_BYTES) {
            self.thin_next();
        }
        if self.thinned > 1 && overflows(&self.blocks[1..self.thinned], THINNED_BYTES) {
            let older: Vec<_> = self.blocks.drain(..self.thinned / 2 + 1).collect();
            self.thinned -= older.len() - 1;
            self.whole_since = older.iter().map(|block| block.end).fold(self.whole_since, u64::max);
            self.blocks.insert(0, Block::thinned(older, OLDEST_INTERVALS));
        }
        let block = Block::new((timeline.number, end, self.gomaxprocs), timeline.bytes());
        let intervals = block.bytes / size_of::<Interval>();
        let block = Arc::new(Block { timeline: timeline.into(), ..block });
        self.successors.push(match intervals {
            ..=FEWEST_INTERVALS => block.clone(),
            _ => Block::thinned(vec![block.clone()], FEWEST_INTERVALS.max(intervals / THINNING)),
        });
        self.blocks.push(block);
    }

    /// Thins the timelines that a later past has thinned, so as not to keep them whole alone.
    pub fn thin_like(&mut self, later: &Self) {
        let last = later.blocks[..later.thinned].last().map(|block| block.number);
        while self.blocks.get(self.thinned).is_some_and(|block| Some(block.number) <= last) {
            self.thin_next();
        }
    }

    fn thin_next(&mut self) {
        let successor = self.successors.remove(0);
        if !Arc::ptr_eq(&successor, &self.blocks[self.thinned]) {
            self.whole_since = successor.end;
        }
        self.blocks[self.thinned] = successor;
        self.thinned += 1;
    }

    /// No wait spans a gap in the trace.
    pub fn break_off(&mut self) {
        (self.blocks, self.successors, self.thinned) = Default::default();
    }

    /// Does the thinning that no other worker has begun, which frees what it replaces.
    pub fn settle(&self) {
        let is_due =
            |block: &&Arc<Block>| block.sources.lock().is_ok_and(|sources| !sources.0.is_empty());
        self.blocks[..self.thinned].iter().filter(is_due).for_each(|block| _ = block.timeline());
    }

    /// The parts of all CPUs' time between two times that went to the collector, and to pauses.
    pub fn shares_of_cpus(&self, symbols: &Symbols, from: u64, to: u64) -> Times {
        let mut times = Times::default();
        let gomaxprocs = f64::from(self.gomaxprocs.max(1));
        for block in self.blocks.iter().rev().take_while(|block| block.end > from) {
            let load = block.load(symbols);
            let (before, after) = (load.until(from), load.until(to));
            times = [0, 1].map(|index| times[index] + after[index] - before[index]);
        }
        times.map(|nanos| nanos / (gomaxprocs * (to - from) as f64))
    }

    /// The start and end of the pause that a timer's or the network's wake had to wait for, if any.
    #[inline(never)]
    pub fn pause_before(&self, symbols: &Symbols, wake: u64) -> Option<(u64, u64)> {
        let first = self.blocks.partition_point(|block| block.end < Pauses::reach(wake));
        // The wake may lie at the start of one timeline, and the pause at the end of the one before.
        let mut near = self.blocks[first..].iter().take(2);
        near.find_map(|block| block.load(symbols).pauses.delaying(wake))
    }

    /// Lets go of the timelines that ended before `time`, but not of the newest `spared` bytes.
    pub fn forget(&mut self, time: u64, spared: usize) {
        let mut left: usize = self.blocks.iter().map(|block| block.bytes).sum();
        let is_due = |block: &&Arc<Block>| {
            left -= block.bytes;
            block.end < time && left >= spared
        };
        let count = self.blocks.iter().take_while(is_due).count();
        self.blocks.drain(..count);
        self.successors.drain(..count.saturating_sub(self.thinned));
        self.thinned = self.thinned.saturating_sub(count);
    }

    /// The interval that ends at a point, and where it lies. `None` if no more is known.
    #[inline(always)]
    pub fn before<'p>(&'p self, mut point: Point<'p>) -> Option<(&'p Timeline, &'p Interval)> {
        loop {
            match point.link.target() {
                Target::Interval(index) => {
                    return Some((point.timeline, &point.timeline.intervals[index]));
                }
                Target::Start(life) => {
                    point = self.earlier(point.timeline, &point.timeline.lives[life])?
                }
                Target::Nobody => return None,
            }
        }
    }

    #[inline(never)]
    fn earlier(&self, timeline: &Timeline, life: &Life) -> Option<Point<'_>> {
        let number = life.earlier?;
        let block = self.blocks.get(self.blocks.partition_point(|block| block.number < number));
        block.filter(|block| block.number < timeline.number)?.end_of(life.id)
    }
}
