//! The one pass over every interval of a timeline.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::classes::{Classes, Stretch};
use super::series::{Column, Series};
use super::{At, Code, DistinctCount, Measurements};
use crate::collector::{Part, Setup};
use crate::memory::{fetch, streamed};
use crate::options::Clip;
use crate::symbols::{Memo, NameId, StackId, Symbols};
use crate::waits::{Interval, Kind, Life, Link, Timeline, is_launcher};

/// No shorter run is placed in time.
pub const LONG_RUN: u64 = 1_000_000;
/// A shorter syscall is taken to be work in the kernel, for which its goroutine keeps the CPU.
const BRIEF_SYSCALL: u64 = 200_000;
/// Between two waits of a back-off lie no more intervals than this.
const LONGEST_ATTEMPT: usize = 48;

/// In a timeline, the waiters at so many stacks are counted apart. Those at any more are counted by their line.
const MOST_COUNTED: usize = 1024;
/// More spots than this do not stay in the cache.
const MANY_SPOTS: usize = 2048;
/// The pass takes so many intervals at a time.
const CHUNK: usize = 256;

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

/// An interval that is no run: its index, when it began, and for how long its goroutine had run.
#[derive(Clone, Copy, Default)]
struct Stop {
    index: u32,
    /// That of its spot, once that is known.
    class: u32,
    since: u64,
    run: u64,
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
    /// One, unless it is a run.
    stops: usize,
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
        Self {
            counted_below,
            column,
            is_wait,
            if_run,
            if_runnable,
            stops: (kind != Kind::Running).into(),
        }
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
            scan: Scan::default(),
        };
        match window.active() {
            Some(_) => pass.run::<true>(&mut all.series),
            None => pass.run::<false>(&mut all.series),
        }
        pass.add_last_runs();

        let mut numbers = Memo::default();
        let short_runs = &mut pass.scan.short_runs;
        all.ended.reserve(pass.spots.len());
        for spot in pass.spots {
            if spot.ran > 0 {
                let number = numbers.get(spot.peer.0, || {
                    short_runs.push(((spot.stack, NameId::NONE), 0));
                    short_runs.len() - 1
                });
                short_runs[number].1 += spot.ran;
            }
            let Spot { count, outside, last, nanos, longest, .. } = spot;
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
        self.scan.cursors = lives.map(|life| cursor(life.since)).collect();
        let mut stops = [Stop::default(); CHUNK];
        let mut measured = stops;
        for (first, chunk) in (0..).step_by(CHUNK).zip(self.timeline.intervals.chunks(CHUNK)) {
            let count = self.advance::<CLIPS>(first, chunk, series, &mut stops);
            let count = self.add_to_spots::<CLIPS>(&stops[..count], &mut measured);
            self.add_to_classes::<CLIPS>(&measured[..count]);
        }
    }

    /// Moves the cursors on, and fills in the series. Returns how many `stops` it has made of the
    /// intervals that are no runs. Kinds come in no order that can be predicted, so nothing here branches on one.
    #[inline(never)]
    fn advance<const CLIPS: bool>(
        &mut self,
        first: u32,
        intervals: &[Interval],
        series: &mut Series,
        stops: &mut [Stop; CHUNK],
    ) -> usize {
        let window = self.window;
        let clip = |time| clip::<CLIPS>(window, time);
        let cursors = &mut self.scan.cursors[..];
        let rules = self.rules;
        let mut bin = self.bin;
        // Of the two columns, kept apart so that they stay in registers.
        let [mut all, mut runnable] = [0u64; 2];
        let sums = |all: u64, runnable| [all.wrapping_sub(runnable), runnable, 0, 0];
        let mut count = 0;
        for (index, interval) in (first..).zip(streamed(intervals)) {
            let cursor = &mut cursors[interval.life as usize];
            let since = cursor.time.min(interval.end);
            let (start, end) = (clip(since), clip(interval.end));
            let rule = &rules[interval.kind as usize];
            let whole = interval.end - since;
            let counted = select_unpredictable(whole < rule.counted_below, end - start, 0);
            if (end - counted < bin.0) | (end > bin.1) {
                crate::memory::cold_path();
                series.add(rule.column, end - counted, end);
                series.add_in_bin(bin.0, sums(all, runnable));
                [all, runnable] = [0; 2];
                bin = series.bin_at(end);
            } else {
                all = all.wrapping_add(counted);
                runnable = runnable.wrapping_add(counted & rule.if_runnable);
            }
            // A run has no stack, so it waits for that of the next interval of another kind.
            let stop = &mut stops[count % CHUNK];
            stop.index = index;
            stop.since = since;
            stop.run = cursor.run;
            count += rule.stops;
            cursor.run = (cursor.run + (end - start)) & rule.if_run;
            cursor.time = interval.end;
        }
        series.add_in_bin(bin.0, sums(all, runnable));
        self.bin = bin;
        count
    }

    /// Adds each to the spot of its stack. Returns how many it has put in `measured`, as they may be.
    #[inline(never)]
    fn add_to_spots<const CLIPS: bool>(
        &mut self,
        stops: &[Stop],
        measured: &mut [Stop; CHUNK],
    ) -> usize {
        let timeline = self.timeline;
        let window = self.window;
        let clip = |time| clip::<CLIPS>(window, time);
        if self.spots.len() > MANY_SPOTS {
            for stop in stops {
                let number = self.numbers[timeline.intervals[stop.index as usize].stack.0 as usize];
                fetch(self.spots.as_ptr().wrapping_add(number as usize).wrapping_sub(1));
            }
        }
        let mut count = 0;
        for &Stop { index, since, run, .. } in stops {
            let interval = &timeline.intervals[index as usize];
            let number = match self.numbers[interval.stack.0 as usize] {
                0 => self.add_spot(interval.stack),
                number => number,
            };
            let spot = &mut self.spots[number as usize - 1];
            let is_wait = self.rules[interval.kind as usize].is_wait;
            let whole = interval.end - since;
            let waited = select_unpredictable(is_wait, whole, 0);
            spot.count += u32::from(is_wait);
            spot.outside +=
                u32::from(CLIPS && is_wait && (interval.end < window.from || since >= window.to));
            spot.last = select_unpredictable(is_wait, index, spot.last);
            spot.nanos = spot.nanos.wrapping_add(waited);
            spot.longest = spot.longest.max(waited);
            if spot.waiters > 0 {
                let counted_at = &mut self.counted_at[interval.life as usize];
                if std::mem::replace(counted_at, spot.waiters) != spot.waiters {
                    let id = timeline.lives[interval.life as usize].id;
                    self.waiters[spot.waiters as usize - 1].add(id);
                }
            }
            if (whole >= LONG_RUN)
                & (interval.waker == Link::NOBODY)
                & matches!(interval.kind, Kind::Sync | Kind::Parked)
            {
                spot.note_timer(timeline, interval, whole);
            }
            if run < LONG_RUN {
                spot.ran += run;
            } else {
                let code = code(self.symbols, timeline, interval.life, interval.stack);
                self.scan.long_runs.push((code, clip(since) - run, clip(since)));
            }
            measured[count % CHUNK] = Stop { index, class: spot.class, since, run };
            count += usize::from(spot.class != Classes::UNMEASURED);
        }
        count
    }

    #[inline(never)]
    fn add_to_classes<const CLIPS: bool>(&mut self, stops: &[Stop]) {
        let window = self.window;
        let clip = |time| clip::<CLIPS>(window, time);
        for &Stop { index, class, since, run } in stops {
            let Interval { life, kind, end, .. } = self.timeline.intervals[index as usize];
            let class = match class {
                Spot::BY_LIFE => self.classes.of_life(life),
                class => class,
            };
            if class != Classes::UNMEASURED {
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
    fn add_spot(&mut self, stack: StackId) -> u32 {
        let facts = self.symbols.facts(stack);
        let at = match self.waiters.len() < MOST_COUNTED {
            true => At::Stack(stack),
            false => At::Line(facts.first_user_frame),
        };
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
        self.spots.len() as u32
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
