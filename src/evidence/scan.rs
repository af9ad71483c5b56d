//! The one pass over every interval of a timeline.

use std::hint::select_unpredictable;

use super::Evidence;
use super::series::{Column, Series};
use crate::aggregate::{Part, Setup};
use crate::blame::runtime_work;
use crate::go_names::{Gate, Role};
use crate::options::Clip;
use crate::servers::Serving;
use crate::symbols::{Facts, NameId, ReasonId, StackId, Symbols};
use crate::waits::{Interval, Kind, Link, Span, Timeline};

/// But for a contest, no shorter wait is looked into, and no shorter run or pause is placed in time.
const NOTABLE: u32 = 1_000_000;
const NEVER: u32 = u32::MAX;
pub const NONE: u32 = u32::MAX;

/// The blocks that ended at one stack.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub count: u64,
    pub longest: u64,
    pub last_end: u64,
    /// The ID and stack of the goroutine that ended the last, if one did.
    pub last_waker: (u64, StackId),
}

/// What the pass keeps of one goroutine. Blocks are indexes of intervals, or `NONE`.
#[derive(Clone, Copy)]
pub struct Trail {
    /// The end of its last interval so far, and the length of that if it was a run.
    time: u64,
    run: u64,
    pub first: u32,
    pub last_block: u32,
    /// Its last block that the network or another goroutine ended.
    pub last_woken: u32,
}

/// What the pass keeps of one stack.
struct Spot {
    stack: StackId,
    /// By kind, the shortest interval that needs a closer look.
    shortest: [u32; Kind::Sample as usize + 1],
    /// The time of the short runs that ended here.
    ran: u64,
    blocks: u32,
    longest: u64,
    /// The index of the last block here.
    last: u32,
}

/// What the pass leaves for the other parts of the collector.
pub struct Scan {
    /// The waits that may hold work up: each one's index, and what the window leaves of it.
    pub waits: Vec<(u32, u64, u64)>,
    pub lives: Vec<Trail>,
}

impl Place {
    pub fn merge(&mut self, other: &Self) {
        let last = if other.last_end > self.last_end { other } else { &*self };
        let (count, longest) = (self.count + other.count, self.longest.max(other.longest));
        *self = Self { count, longest, ..*last };
    }
}

impl Spot {
    fn new(stack: StackId, facts: &Facts) -> Self {
        // A request's own waits are on its critical path.
        let is_own = facts.has_program && facts.serving == Serving::No && !facts.is_tracing;
        let mut shortest = [if is_own || stack == StackId::NONE { NOTABLE } else { NEVER }; _];
        if facts.gate.is_contest() && !facts.is_tracing && !facts.tends_connections {
            shortest[Kind::Sync as usize] = 0;
        }
        shortest[Kind::Running as usize] = NOTABLE;
        shortest[Kind::Activity as usize] = NEVER;
        Self { stack, shortest, ran: 0, blocks: 0, longest: 0, last: NONE }
    }
}

impl Scan {
    pub fn of(part: &Part, setup: &Setup<'_>, evidence: &mut Evidence) -> Self {
        let (timeline, symbols, window) = (&*part.timeline, setup.symbols, setup.options.clip);
        let ends = timeline.intervals.iter().filter(|_| part.breaks_off).map(|open| open.end);
        evidence.series = Series::new(window.from, ends.fold(part.end, u64::max).min(window.to));
        let (lives, spots, notable) = pass(timeline, symbols, window, &mut evidence.series);

        let (mut waits, mut runs) = (Vec::with_capacity(notable.len()), Vec::new());
        for (index, start, end) in notable {
            let interval = &timeline.intervals[index as usize];
            if interval.kind == Kind::Running {
                runs.push((index, start, end));
            } else if start < end && may_harm(timeline, symbols, interval) {
                waits.push((index, start, end));
            }
        }
        for spot in spots.iter().filter(|spot| spot.blocks > 0 && !part.breaks_off) {
            let last = &timeline.intervals[spot.last as usize];
            let waker = timeline.life_of(last.waker).map_or(0, |life| life.id);
            let (count, longest, last_waker) =
                (spot.blocks.into(), spot.longest, (waker, last.waker_stack));
            evidence
                .places
                .insert(spot.stack, Place { count, longest, last_end: last.end, last_waker });
        }
        share_run_queue(timeline, &spots, &runs, evidence);
        count_goroutines(part, &lives, window, evidence);
        note_runtime(timeline, symbols, window, evidence);
        Self { waits, lives }
    }
}

/// Returns what it kept, and the intervals that need a closer look.
#[inline(never)]
fn pass(
    timeline: &Timeline,
    symbols: &Symbols,
    window: Clip,
    series: &mut Series,
) -> (Vec<Trail>, Vec<Spot>, Vec<(u32, u64, u64)>) {
    let trail = |time| Trail { time, run: 0, first: NONE, last_block: NONE, last_woken: NONE };
    let mut lives: Vec<_> = timeline.lives.iter().map(|life| trail(life.since)).collect();
    // By stack, one more than its index in `spots`.
    let (mut numbers, mut spots) = (vec![0u32; symbols.stack_count()], Vec::new());
    let (mut notable, last) = (Vec::new(), window.to.max(window.from));
    let mut columns = [Column::Other; Kind::Sample as usize + 1];
    columns[Kind::Running as usize] = Column::Running;
    columns[Kind::Activity as usize] = Column::Running;
    columns[Kind::Sched as usize] = Column::Runnable;
    // Kinds come in no order that can be predicted, so nothing here branches on one.
    for (index, interval) in (0..).zip(&timeline.intervals) {
        let number = &mut numbers[interval.stack.0 as usize];
        if *number == 0 {
            spots.push(Spot::new(interval.stack, symbols.facts(interval.stack)));
            *number = spots.len() as u32;
        }
        let (spot, life) = (&mut spots[*number as usize - 1], &mut lives[interval.life as usize]);
        let since = std::mem::replace(&mut life.time, interval.end).min(interval.end);
        let (start, end) =
            (since.max(window.from).min(last), interval.end.max(window.from).min(last));
        series.add(columns[interval.kind as usize], start, end);

        let is_notable =
            (end - start).min(u64::from(NEVER - 1)) as u32 >= spot.shortest[interval.kind as usize];
        let is_short_run = (interval.kind == Kind::Running) & !is_notable;
        spot.ran +=
            std::mem::replace(&mut life.run, select_unpredictable(is_short_run, end - start, 0));
        let is_block = interval.kind.is_block();
        let is_woken = is_block & ((interval.waker != Link::NOBODY) | (interval.kind == Kind::Net));
        spot.blocks += u32::from(is_block);
        spot.longest = spot.longest.max(select_unpredictable(is_block, interval.end - since, 0));
        spot.last = select_unpredictable(is_block, index, spot.last);
        life.first = life.first.min(index);
        life.last_block = select_unpredictable(is_block, index, life.last_block);
        life.last_woken = select_unpredictable(is_woken, index, life.last_woken);
        if is_notable {
            notable.push((index, start, end));
        }
    }
    (lives, spots, notable)
}

fn may_harm(timeline: &Timeline, symbols: &Symbols, wait: &Interval) -> bool {
    let (life, facts) = (&timeline.lives[wait.life as usize], symbols.facts(wait.stack));
    let waker = symbols.facts(wait.waker_stack);
    match wait.kind {
        _ if facts.role_on(life.role) == Role::System => false,
        // One that used up its turn is not starved.
        Kind::Sched => wait.reason != ReasonId::PREEMPTED,
        _ if wait.span.is_open() => false,
        Kind::Unknown => waker.opens != Gate::None,
        // It watches for its creator's word.
        _ if facts.gate == Gate::Signal => {
            !waker.cancels
                && timeline.life_of(wait.waker).is_none_or(|waker| waker.id as u32 != life.creator)
        }
        _ => true,
    }
}

/// Divides the waiting for a CPU among the code that ran: `runs` by when they ran, and the short
/// runs of `spots` by their length.
fn share_run_queue(
    timeline: &Timeline,
    spots: &[Spot],
    runs: &[(u32, u64, u64)],
    evidence: &mut Evidence,
) {
    let series = &evidence.series;
    let mut bins: Vec<_> =
        series.column(Column::Running).zip(series.column(Column::Runnable)).collect();
    let mut next = foldhash::HashMap::default();
    if !runs.is_empty() {
        let long = timeline.intervals.iter().filter(|interval| interval.kind != Kind::Running);
        let mut is_run = vec![false; timeline.intervals.len()];
        runs.iter().for_each(|&(index, ..)| is_run[index as usize] = true);
        for interval in long {
            if let crate::waits::Target::Interval(index) = interval.previous.target()
                && is_run[index]
            {
                next.insert(index as u32, interval.stack);
            }
        }
    }
    for &(index, start, end) in runs {
        let run = &timeline.intervals[index as usize];
        let take = |(bin, nanos): (usize, u64)| {
            let (running, runnable) = &mut bins[bin];
            let share = part_of(*runnable, nanos.min(*running), *running);
            (*running, *runnable) = (running.saturating_sub(nanos), *runnable - share);
            share
        };
        let share = series.pieces(start, end).map(take).fold(0, u64::saturating_add);
        let stack =
            Some(run.stack).filter(|&sample| sample != StackId::NONE).or(next.get(&index).copied());
        let code = (stack.unwrap_or_default(), timeline.lives[run.life as usize].entry);
        let sum = evidence.hogs.entry(code).or_default();
        *sum = sum.saturating_add(share);
    }
    let left = bins.iter().filter(|(running, _)| *running > 0).map(|&(_, runnable)| runnable);
    let (left, ran) = (left.fold(0, u64::saturating_add), spots.iter().map(|spot| spot.ran).sum());
    for spot in spots.iter().filter(|spot| spot.ran > 0) {
        *evidence.hogs.entry((spot.stack, NameId::NONE)).or_default() +=
            part_of(left, spot.ran, ran);
    }
}

fn part_of(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

fn count_goroutines(part: &Part, trails: &[Trail], window: Clip, evidence: &mut Evidence) {
    let lives = part.timeline.lives.iter().zip(trails).filter(|(_, trail)| trail.first != NONE);
    for (life, trail) in lives {
        let first = &part.timeline.intervals[trail.first as usize];
        let is_old = matches!(first.span, Span::BeforeTrace | Span::WholeTrace);
        for (count, edge) in evidence.at_edges.iter_mut().zip([window.from, window.to]) {
            *count += u64::from(edge > 0 && life.since < edge && edge <= trail.time);
        }
        evidence.at_edges[0] += u64::from(is_old && life.since == 0 && window.from == 0);
        let is_inside = |time| (window.from..window.to).contains(&time);
        if !is_old
            && first.span != Span::Inside
            && first.kind == Kind::Sched
            && is_inside(life.since)
        {
            evidence.series.count(Column::Born, life.since);
        }
        if life.open_since.is_none() && !part.breaks_off {
            let (count, longest) = evidence.exits.entry(life.entry).or_default();
            (*count, *longest) = (*count + 1, trail.time.saturating_sub(life.since).max(*longest));
            if is_inside(trail.time) {
                evidence.series.count(Column::Exited, trail.time);
            }
        }
    }
}

/// Notes the collector's work and the pauses, and who was due to wake in one.
fn note_runtime(timeline: &Timeline, symbols: &Symbols, window: Clip, evidence: &mut Evidence) {
    let is_inside =
        |&&(time, begins): &&(u64, bool)| begins && (window.from..window.to).contains(&time);
    evidence.cycles = timeline.cycles.iter().filter(is_inside).count() as u64;
    let mut pauses = Vec::new();
    for (run, start) in runtime_work(timeline, symbols) {
        let Some((start, end)) = Clip::apply(&Some(window), start, run.end) else { continue };
        let is_pause = run.reason == ReasonId::PAUSE;
        evidence.series.add(if is_pause { Column::Paused } else { Column::Collector }, start, end);
        if run.kind == Kind::Activity {
            let code = (run.stack, timeline.lives[run.life as usize].entry);
            evidence.chores.entry((code, run.reason)).or_default().add(
                (start, end),
                end - start,
                end - start,
            );
        }
        if is_pause && end - start >= NOTABLE.into() && !symbols.facts(run.stack).is_collector {
            pauses.push((end, start));
        }
    }
    pauses.sort_unstable();
    // No timer fires in a pause, and nothing polls the network. Those that were due wake at its end.
    for block in timeline
        .intervals
        .iter()
        .filter(|_| !pauses.is_empty())
        .filter(|block| block.kind.is_block())
    {
        let near = pauses.partition_point(|&(end, _)| end + u64::from(NOTABLE) < block.end);
        if let Some(&(end, start)) = pauses.get(near).filter(|&&(_, start)| start < block.end)
            && symbols.facts(block.stack).has_program
        {
            let start = start.max(timeline.time_of(block.previous)).min(end);
            evidence.frozen.entry(block.stack).or_default().add(
                (start, end),
                end - start,
                end - start,
            );
        }
    }
}
