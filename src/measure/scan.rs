//! The one pass over every interval of a timeline.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::classes::{Classes, Stretch};
use super::series::{Column, Series};
use super::{At, Code, DistinctCount, Measurements};
use crate::collector::{Part, Setup};
use crate::memory::{CHUNK, fetch, first_lowest, ones, streamed};
use crate::options::Clip;
use crate::symbols::{Memo, NameId, StackId, Symbols};
use crate::waits::{Interval, Kind, Life, Link, Timeline, is_launcher};

/// No shorter run is placed in time.
pub const LONG_RUN: u64 = 1_000_000;
/// A shorter syscall is taken to be work in the kernel, for which its goroutine keeps the CPU.
const BRIEF_SYSCALL: u64 = 200_000;
/// Between two waits of a back-off lie no more intervals than this.
const LONGEST_ATTEMPT: usize = 48;

/// More spots than this do not stay in the cache.
const MANY_SPOTS: usize = 2048;

/// The blocks or syscalls that ended at one stack.
#[derive(Clone, Copy, Default)]
pub struct EndedWaits {
    pub count: u64,
    /// How many of them touch the window.
    pub in_window: u64,
    pub nanos: u64,
    pub longest: u64,
    /// How many that a timer ended came soon after another of their goroutine, and how many of those were longer.
    pub repeats: u64,
    pub longer: u64,
    pub last_end: u64,
    /// The ID and stack of the goroutine that ended the last, if one did.
    pub last_waker: (u64, StackId),
}

/// What the pass leaves for the other parts of the collector. Times are clipped to the window.
#[derive(Default)]
pub struct Scan {
    pub stretches: Vec<Stretch>,
    /// Runs, by the stack at which they stopped: each long one's times, and the short ones' sums.
    pub long_runs: Vec<(Code, u64, u64)>,
    pub short_runs: Vec<(Code, u64)>,
    /// By life.
    pub cursors: Vec<Cursor>,
}

/// How far the pass has come in one goroutine.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The end of its last interval, and for how long it has run up to that.
    pub time: u64,
    run: u64,
}

/// What the pass keeps of one stack. It fills one line of the cache, since there may be very many.
#[repr(align(64))]
struct Spot {
    stack: StackId,
    /// The stack that stands for all with its first user frame.
    peer: StackId,
    class: u32,
    /// The waits that ended here: how many, how many of those outside the window, and the index of the last.
    count: u32,
    outside: u32,
    last: u32,
    nanos: u64,
    longest: u64,
    /// The time of the short runs that ended here.
    ran: u64,
    repeats: u32,
    longer: u32,
    /// If goroutines can meet contention here, one more than the index of their count.
    waiters: u32,
}

/// When an interval began, and for how long its goroutine had run by then.
#[derive(Clone, Copy, Default)]
struct Start {
    since: u64,
    run: u64,
}

/// The intervals that the pass has in hand. Each step picks those for the next, with a bit for each.
struct Chunk<'c> {
    first: u32,
    intervals: &'c [Interval],
    starts: [Start; CHUNK],
}

/// What the pass makes of one kind of interval.
#[derive(Clone, Copy)]
struct Rule {
    /// One that is shorter than this counts in the column.
    counted_below: u64,
    column: Column,
    is_wait: bool,
    /// All ones, or else zero.
    if_run: u64,
    if_runnable: u64,
}

impl Rule {
    fn of(kind: Kind) -> Self {
        let (counted_below, column) = match kind {
            Kind::Running | Kind::RuntimeWork => (u64::MAX, Column::Running),
            Kind::Syscall => (BRIEF_SYSCALL, Column::Running),
            Kind::Sched => (u64::MAX, Column::Runnable),
            _ => (0, Column::Running),
        };
        let is_wait = kind.is_block() || kind == Kind::Syscall;
        let [if_run, if_runnable] =
            [Kind::Running, Kind::Sched].map(|own| if kind == own { u64::MAX } else { 0 });
        Self { counted_below, column, is_wait, if_run, if_runnable }
    }
}

struct Pass<'p> {
    timeline: &'p Timeline,
    symbols: &'p Symbols,
    window: Clip,
    rules: [Rule; Kind::ALL.len()],
    /// The bin of the series that the last interval ended in.
    bin: (u64, u64),
    /// By stack, one more than its index in `spots`.
    numbers: Vec<u32>,
    spots: Vec<Spot>,
    waiters: IndexMap<At, DistinctCount, RandomState>,
    /// By life, the last count of waiters that it was added to.
    counted_at: Vec<u32>,
    classes: Classes<'p>,
    scan: Scan,
}

impl Spot {
    /// The class of a stack at which it takes the goroutine to tell.
    const BY_LIFE: u32 = u32::MAX;

    #[inline(never)]
    fn note_timer(&mut self, timeline: &Timeline, wait: &Interval, nanos: u64) {
        let is_alike = |other: &&Interval| other.stack == wait.stack && other.kind == wait.kind;
        if let Some(before) = timeline.backwards(wait.previous).take(LONGEST_ATTEMPT).find(is_alike)
        {
            let earlier = before.end.saturating_sub(timeline.time_of(before.previous));
            self.repeats += 1;
            self.longer += u32::from(nanos / 4 > earlier / 3);
        }
    }
}

impl EndedWaits {
    pub fn merge(&mut self, other: &Self) {
        let order = |waits: &Self| (waits.last_end, Reverse(waits.last_waker.0));
        let last = if order(other) > order(self) { other } else { &*self };
        *self = Self {
            count: self.count + other.count,
            in_window: self.in_window + other.in_window,
            nanos: self.nanos.saturating_add(other.nanos),
            longest: self.longest.max(other.longest),
            repeats: self.repeats + other.repeats,
            longer: self.longer + other.longer,
            ..*last
        };
    }
}

impl Scan {
    /// Also fills in the ended waits, the waiters, and the series of running and waiting to run.
    pub fn of(part: &Part, setup: &Setup<'_>, all: &mut Measurements) -> Self {
        let timeline = &*part.timeline;
        let symbols = setup.symbols;
        let window = setup.options.clip;
        all.series = Series::new(window.from, part.last_time().min(window.to));
        let mut pass = Pass {
            timeline,
            symbols,
            window,
            rules: Kind::ALL.map(Rule::of),
            bin: (window.from, window.from),
            numbers: vec![0; symbols.stack_count()],
            spots: Vec::new(),
            waiters: IndexMap::default(),
            counted_at: vec![0; timeline.lives.len()],
            classes: Classes::new(part, symbols, window),
            scan: Scan { cursors: setup.buffers.lend(), ..Scan::default() },
        };
        match window.active() {
            Some(_) => pass.run::<true>(&mut all.series),
            None => pass.run::<false>(&mut all.series),
        }
        pass.add_last_runs();

        let mut numbers = Memo::default();
        let short_runs = &mut pass.scan.short_runs;
        all.ended.reserve(pass.spots.len());
        for (position, spot) in pass.spots.iter().enumerate() {
            // Each of these leads to the next, and over very many spots each is a cache miss.
            let last_of = |ahead: usize| pass.spots.get(position + ahead).map(|spot| spot.last);
            if let Some(last) = last_of(24) {
                timeline.fetch(Link::interval(last));
            }
            if let Some(last) = last_of(12) {
                timeline.fetch(timeline.intervals[last as usize].waker);
            }
            if spot.ran > 0 {
                let number = numbers.get(spot.peer.0, || {
                    short_runs.push(((spot.stack, NameId::NONE), 0));
                    short_runs.len() - 1
                });
                short_runs[number].1 += spot.ran;
            }
            let Spot { count, outside, last, nanos, longest, .. } = *spot;
            if count > 0 && !part.breaks_off {
                let last = &timeline.intervals[last as usize];
                let last_waker =
                    (timeline.life_of(last.waker).map_or(0, |life| life.id), last.waker_stack);
                let in_window = (count - outside).into();
                let count = count.into();
                let ended = EndedWaits {
                    count,
                    in_window,
                    nanos,
                    longest,
                    repeats: spot.repeats.into(),
                    longer: spot.longer.into(),
                    last_end: last.end,
                    last_waker,
                };
                all.ended.list(spot.stack, ended);
            }
        }
        pass.waiters.into_iter().for_each(|(at, count)| all.goroutines_at.list(at, count));
        Self { stretches: pass.classes.finish(), ..pass.scan }
    }
}

impl Pass<'_> {
    fn run<const CLIPS: bool>(&mut self, series: &mut Series) {
        let cursor = |time| Cursor { time, run: 0 };
        let lives = streamed(&self.timeline.lives);
        self.scan.cursors.extend(lives.map(|life| cursor(life.since)));
        let mut chunk = Chunk { first: 0, intervals: &[], starts: [Start::default(); CHUNK] };
        for (first, intervals) in (0..).step_by(CHUNK).zip(self.timeline.intervals.chunks(CHUNK)) {
            chunk.first = first;
            chunk.intervals = intervals;
            let stops = self.advance::<CLIPS>(&mut chunk, series);
            if self.spots.len() > MANY_SPOTS {
                self.fetch_spots(&chunk, stops);
            }
            let mut left = stops;
            let mut notable = 0;
            while let Some(stack) = self.add_to_spots::<CLIPS>(&chunk, &mut left, &mut notable) {
                self.add_spot(stack);
            }
            self.note::<CLIPS>(&chunk, notable);
        }
    }

    /// Moves the cursors on, and fills in the series. Returns the intervals that are no runs.
    /// Kinds come in no order that can be predicted, so nothing here branches on one.
    #[inline(never)]
    fn advance<const CLIPS: bool>(&mut self, chunk: &mut Chunk<'_>, series: &mut Series) -> u64 {
        let window = self.window;
        let clip = |time| clip::<CLIPS>(window, time);
        let Self { scan: Scan { cursors, .. }, rules, bin, .. } = self;
        let cursors = &mut cursors[..];
        let (from, to) = *bin;
        // Of the two columns, kept apart so that they stay in registers.
        let [mut all, mut runnable] = [0u64; 2];
        // With no call in this loop, all else stays there too. These have the last as their lowest bit.
        let [mut runs, mut outside] = [0u64; 2];
        for (interval, start) in streamed(chunk.intervals).zip(&mut chunk.starts) {
            let cursor = &mut cursors[interval.life as usize];
            let since = cursor.time.min(interval.end);
            let end = clip(interval.end);
            let nanos = end - clip(since);
            let rule = &rules[interval.kind as usize];
            // A run has no stack, so it waits for that of the next interval of another kind.
            *start = Start { since, run: cursor.run };
            *cursor = Cursor { time: interval.end, run: (cursor.run + nanos) & rule.if_run };
            runs = (runs << 1).wrapping_sub(rule.if_run);
            outside <<= 1;
            let counted = select_unpredictable(interval.end - since < rule.counted_below, nanos, 0);
            if end - counted < from || end > to {
                crate::memory::cold_path();
                outside |= 1;
            } else {
                all = all.wrapping_add(counted);
                runnable = runnable.wrapping_add(counted & rule.if_runnable);
            }
        }
        series.add_in_bin(from, [all.wrapping_sub(runnable), runnable, 0, 0]);
        let in_order = |bits: u64| first_lowest(bits, chunk.intervals.len());
        for position in ones(in_order(outside)) {
            let Interval { kind, end, .. } = chunk.intervals[position];
            let since = chunk.starts[position].since;
            let rule = &rules[kind as usize];
            if end - since < rule.counted_below {
                series.add(rule.column, clip(since), clip(end));
            }
            if position + 1 == chunk.intervals.len() || clip(end) > bin.1 {
                *bin = series.bin_at(clip(end));
            }
        }
        in_order(!runs)
    }

    fn fetch_spots(&self, chunk: &Chunk<'_>, stops: u64) {
        for position in ones(stops) {
            let stack = chunk.intervals[position].stack;
            match self.numbers[stack.0 as usize] {
                0 => self.symbols.fetch_facts(stack),
                number => fetch(self.spots.as_ptr().wrapping_add(number as usize - 1)),
            }
        }
    }

    /// Adds each of those `left` to the spot of its stack, and picks those that need more than that.
    /// It stops at a stack that has no spot yet, and returns that.
    #[inline(never)]
    fn add_to_spots<const CLIPS: bool>(
        &mut self,
        chunk: &Chunk<'_>,
        left: &mut u64,
        notable: &mut u64,
    ) -> Option<StackId> {
        let Self { window, rules, numbers, spots, .. } = self;
        let (numbers, spots) = (&numbers[..], &mut spots[..]);
        let mut picked = *notable;
        let mut unknown = None;
        for position in ones(*left) {
            let interval = &chunk.intervals[position];
            let number = numbers[interval.stack.0 as usize] as usize;
            let Some(spot) = spots.get_mut(number.wrapping_sub(1)) else {
                *left &= u64::MAX << position;
                unknown = Some(interval.stack);
                break;
            };
            let Start { since, run } = chunk.starts[position];
            let is_wait = rules[interval.kind as usize].is_wait;
            let waited = select_unpredictable(is_wait, interval.end - since, 0);
            spot.count += u32::from(is_wait);
            spot.outside +=
                u32::from(CLIPS && is_wait && (interval.end < window.from || since >= window.to));
            spot.last = select_unpredictable(is_wait, chunk.first + position as u32, spot.last);
            spot.nanos = spot.nanos.wrapping_add(waited);
            spot.longest = spot.longest.max(waited);
            spot.ran = spot.ran.wrapping_add(run);
            let may_be_timed = select_unpredictable(interval.waker == Link::NOBODY, waited, 0);
            let is_notable = (spot.class != Classes::UNMEASURED)
                | (spot.waiters > 0)
                | (may_be_timed.max(run) >= LONG_RUN);
            picked |= u64::from(is_notable) << position;
        }
        *notable = picked;
        unknown
    }

    /// Counts waiters, timers and long runs, and offers the time of measured goroutines to their classes.
    #[inline(never)]
    fn note<const CLIPS: bool>(&mut self, chunk: &Chunk<'_>, notable: u64) {
        let Self { timeline, symbols, window, .. } = *self;
        let clip = |time| clip::<CLIPS>(window, time);
        for position in ones(notable) {
            let interval @ &Interval { life, kind, end, stack, .. } = &chunk.intervals[position];
            let Start { since, run } = chunk.starts[position];
            let spot = &mut self.spots[self.numbers[stack.0 as usize] as usize - 1];
            if spot.waiters > 0 {
                let counted_at = &mut self.counted_at[life as usize];
                if std::mem::replace(counted_at, spot.waiters) != spot.waiters {
                    self.waiters[spot.waiters as usize - 1].add(timeline.lives[life as usize].id);
                }
            }
            if (end - since >= LONG_RUN)
                & (interval.waker == Link::NOBODY)
                & matches!(kind, Kind::Sync | Kind::Parked)
            {
                spot.note_timer(timeline, interval, end - since);
            }
            if run >= LONG_RUN {
                spot.ran = spot.ran.wrapping_sub(run);
                let code = code(symbols, timeline, life, stack);
                self.scan.long_runs.push((code, clip(since) - run, clip(since)));
            }
            let class = match spot.class {
                Spot::BY_LIFE => self.classes.of_life(life),
                class => class,
            };
            if class != Classes::UNMEASURED {
                let index = chunk.first + position as u32;
                self.classes.add(class, index, kind, [run, clip(end) - clip(since)]);
            }
        }
    }

    /// Takes in the runs with which goroutines end, or leave the timeline.
    fn add_last_runs(&mut self) {
        let Self { timeline, symbols, window, classes, scan, .. } = self;
        let mut numbers = Memo::default();
        for (life, cursor) in (0..).zip(&scan.cursors).filter(|(_, cursor)| cursor.run > 0) {
            let class = classes.of_life(life);
            classes.add_last_run(class, life, cursor.run);
            let code = || code(symbols, timeline, life, StackId::NONE);
            if cursor.run >= LONG_RUN {
                let end = cursor.time.min(window.to);
                scan.long_runs.push((code(), end - cursor.run, end));
            } else if class != Classes::UNMEASURED {
                let number = numbers.get(class, || {
                    scan.short_runs.push((code(), 0));
                    scan.short_runs.len() - 1
                });
                scan.short_runs[number].1 += cursor.run;
            }
        }
    }

    #[cold]
    fn add_spot(&mut self, stack: StackId) {
        let facts = self.symbols.facts(stack);
        let at = At::of(self.symbols, stack, self.waiters.len());
        let waiters = facts.blocked_on.is_contention().then(|| {
            let entry = self.waiters.entry(at);
            let index = entry.index();
            entry.or_default();
            index as u32 + 1
        });
        self.spots.push(Spot {
            stack,
            peer: facts.user_frame_stack,
            class: self.classes.of_stack(stack).unwrap_or(Spot::BY_LIFE),
            count: 0,
            outside: 0,
            last: 0,
            nanos: 0,
            longest: 0,
            ran: 0,
            repeats: 0,
            longer: 0,
            waiters: waiters.unwrap_or(0),
        });
        self.numbers[stack.0 as usize] = self.spots.len() as u32;
    }
}

#[inline(always)]
fn clip<const CLIPS: bool>(window: Clip, time: u64) -> u64 {
    if CLIPS { time.min(window.to).max(window.from) } else { time }
}

/// A job that no stack has named is known by the line that started it.
fn code(symbols: &Symbols, timeline: &Timeline, life: u32, stack: StackId) -> Code {
    let Life { entry, origin, .. } = timeline.lives[life as usize];
    match symbols.facts(stack).has_program || !is_launcher(symbols, entry) {
        true => (stack, entry),
        false => (origin, NameId::NONE),
    }
}
