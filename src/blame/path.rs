//! A request's critical path: what held it up at each instant.
//!
//! It goes back through the request's own goroutine. Each block that another goroutine ended is
//! replaced by what that one did meanwhile, and so on down. Before a goroutine was born, its
//! creator takes its place.

use std::hash::{Hash, Hasher};

use super::hold::Holder;
use super::past::{MOST_STEPS, Past, Point};
use super::pauses::Pauses;
use super::waker::woken_by;
use crate::libraries::{Is, Serving};
use crate::symbols::{Facts, FrameId, Memo, NameId, ReasonId, StackId, Symbols};
use crate::text::DIVIDER;
use crate::waits::{Interval, Kind, Link, Span, Target, Timeline};
use crate::wire::event::State;

/// A shorter wait for a CPU is not worth asking who had them.
const SHORTEST_SHARED: u64 = 50_000;

/// The kind, reason and mark of a piece.
type What = (Kind, ReasonId, Mark);

const RUNNING: What = (Kind::Running, ReasonId::of(State::Running), Mark::None);

/// What held a request up for a while.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PathEnd {
    /// The request's own stack, if it waited for another goroutine.
    pub victim: StackId,
    /// Where the last goroutine in between waited that has the user's code, if `stack` has none.
    pub via: StackId,
    /// That of the goroutine at the chain's end.
    pub stack: StackId,
    pub kind: Kind,
    pub reason: ReasonId,
}

/// What more is known of a piece than its stacks tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    #[default]
    None,
    /// It is running, and its stack is where it ran, not only where it next stopped.
    Seen,
    /// The trace ends in it.
    Open,
    /// The goroutine that ended this wait had yet to get its own request.
    News,
    /// A deadline ended this wait.
    Timeout,
    /// A goroutine ended this wait, and the trace does not tell what that one did meanwhile.
    Untold,
    /// Likewise, but the walk had no steps left to ask.
    Unwalked,
}

/// A stretch of a path.
pub struct Piece {
    pub goroutine: u64,
    /// That of its cause's `via`.
    pub via_goroutine: u64,
    pub start: u64,
    pub end: u64,
    pub cause: PathEnd,
    pub hold: Holder,
    pub mark: Mark,
}

/// Walks critical paths.
pub struct PathWalker<'p> {
    past: &'p Past,
    symbols: &'p Symbols,
    /// The goroutines whose earlier time is still to be walked.
    pending: Vec<Visit<'p>>,
    /// By entry function, a stack of that alone. It names a request's last running.
    roots: Memo<StackId>,
    /// When the path in hand begins.
    origin: u64,
    /// How many steps one wait may take through other goroutines.
    pub most_hop_steps: u32,
    /// What names the last running of the next path, or `NONE` for its goroutine's entry function.
    pub root: StackId,
}

/// A stretch of a path, and the goroutine whose past is to explain it.
#[derive(Clone, Copy)]
struct Visit<'p> {
    point: Point<'p>,
    goroutine: u64,
    start: u64,
    end: u64,
    victim: StackId,
    via: StackId,
    via_goroutine: u64,
    hold: Holder,
    /// The place of the wait that this goroutine ended.
    place: FrameId,
    /// The next stack that it showed, which names its running.
    next: StackId,
    /// The wait that it ended, with that one's goroutine and victim. It takes the time of which
    /// this goroutine tells nothing, as when a timer started it.
    ended: Option<(&'p Interval, u64, StackId)>,
    /// That of its running before `next`, and that of the time of which it tells nothing.
    running: Mark,
    rest: Mark,
}

impl<'p> PathWalker<'p> {
    pub fn new(past: &'p Past, symbols: &'p Symbols) -> Self {
        past.settle();
        Self {
            past,
            symbols,
            pending: Vec::new(),
            roots: Memo::default(),
            origin: 0,
            most_hop_steps: MOST_STEPS,
            root: StackId::NONE,
        }
    }

    /// Calls `each` with the pieces that fill `start..end`, the last first, for a request that
    /// ended after `last`. Returns how many steps that took.
    #[inline(always)]
    pub fn walk(
        &mut self,
        timeline: &'p Timeline,
        last: Link,
        (start, end): (u64, u64),
        mut each: impl FnMut(Piece),
    ) -> u32 {
        self.origin = start;
        let entry = timeline.life_of(last).map_or(NameId::UNKNOWN, |life| life.entry);
        let next = match std::mem::take(&mut self.root) {
            StackId::NONE => {
                self.roots.get(entry.0, || self.symbols.named_stack(&self.symbols.name(entry)))
            }
            root => root,
        };
        let goroutine = timeline.life_of(last).map_or(0, |life| life.id);
        let mut visit = Visit {
            point: Point { timeline, link: last },
            goroutine,
            start,
            end,
            victim: StackId::NONE,
            via: StackId::NONE,
            via_goroutine: 0,
            hold: Holder::default(),
            place: FrameId::NONE,
            next,
            ended: None,
            running: Mark::None,
            rest: Mark::Untold,
        };
        let mut steps = 0;
        let mut last_own_step = 0;
        loop {
            while visit.start < visit.end
                && steps < MOST_STEPS
                && let Some((timeline, interval)) = self.past.before(visit.point)
            {
                if visit.victim == StackId::NONE {
                    last_own_step = steps;
                } else if steps - last_own_step > self.most_hop_steps {
                    visit.rest = Mark::Unwalked;
                    break;
                }
                steps += 1;
                self.emit(&mut visit, interval.end, RUNNING, &mut each);
                if !self.step(&mut visit, timeline, interval, &mut each) {
                    break;
                }
            }
            let mut rest = (Kind::Unknown, ReasonId::of(State::Blocked), Mark::Untold);
            if let Some((wait, goroutine, victim)) = visit.ended {
                visit.next = wait.stack;
                visit.goroutine = goroutine;
                visit.victim = victim;
                let is_timeout = self.symbols.facts(wait.waker_stack).expires;
                rest =
                    (wait.kind, wait.reason, if is_timeout { Mark::Timeout } else { visit.rest });
            }
            self.emit(&mut visit, 0, rest, &mut each);
            let Some(next) = self.pending.pop() else { return steps };
            visit = next;
        }
    }

    /// Goes back over one interval, and says whether the goroutine's earlier time can be a cause.
    #[inline(always)]
    fn step(
        &mut self,
        visit: &mut Visit<'p>,
        timeline: &'p Timeline,
        interval: &'p Interval,
        each: &mut impl FnMut(Piece),
    ) -> bool {
        let start = timeline.time_of(interval.previous);
        let facts = self.symbols.facts(interval.stack);
        let is_hop = visit.victim != StackId::NONE;
        visit.point = Point { timeline, link: interval.previous };
        // A holder's wait for its own request is no cause of another's.
        if is_hop
            && interval.kind.is_block()
            && matches!(facts.serving, Serving::Idle | Serving::Answered)
        {
            visit.rest = Mark::News;
            return false;
        }
        let is_new = |life: usize| timeline.lives[life].earlier.is_none();
        let is_newborn = interval.kind == Kind::Sched
            && matches!(interval.previous.target(), Target::Start(life) if is_new(life));
        if interval.stack != StackId::NONE && !is_newborn {
            visit.next = interval.stack;
            let is_seen = interval.kind == Kind::Running || interval.reason == ReasonId::PREEMPTED;
            visit.running = if is_seen { Mark::Seen } else { Mark::None };
        }
        let mark = if interval.span.is_open() { Mark::Open } else { Mark::None };
        let is_gc = facts.is_gc || interval.kind == Kind::RuntimeWork;
        match interval.kind {
            Kind::Running => {
                if interval.stack == StackId::NONE && interval.waker_stack != StackId::NONE {
                    visit.next = interval.waker_stack;
                    visit.running = Mark::Seen;
                }
                let mark = if self.stays_in_a_call(timeline, interval, visit.next) {
                    Mark::Seen
                } else {
                    visit.running
                };
                self.emit(visit, start, (Kind::Running, interval.reason, mark), each)
            }
            kind if is_gc => {
                let reason =
                    if interval.reason == ReasonId::PAUSE { ReasonId::PAUSE } else { ReasonId::GC };
                self.emit(visit, start, (kind, reason, Mark::None), each);
            }
            Kind::Sched => self.runnable(visit, start, each),
            kind if start >= visit.end || !woken_by(self.symbols, interval) => {
                if kind.is_block()
                    && Pauses::may_delay(start, interval.end)
                    && mark != Mark::Open
                    && let Some((from, _)) = self.past.pause_before(self.symbols, interval.end)
                {
                    self.emit(visit, from.max(start), (kind, ReasonId::PAUSE, Mark::None), each);
                }
                self.emit(visit, start, (kind, interval.reason, mark), each)
            }
            // A client that hangs up ends the wait, and was not what it was for.
            kind if hangs_up(self.symbols.facts(interval.waker_stack)) => {
                self.emit(visit, start, (kind, interval.reason, Mark::Untold), each)
            }
            _ => {
                // One that queued where its own waiter did only took over from an earlier holder.
                let from = if is_hop && facts.wait_frame == visit.place {
                    visit.start
                } else {
                    start.max(visit.start)
                };
                self.pending.extend((visit.start < from).then_some(Visit { end: from, ..*visit }));
                let says_more =
                    facts.has_own || (facts.has_program && !self.symbols.facts(visit.via).has_own);
                let (via, via_goroutine) = if is_hop && says_more && facts.wait_frame != visit.place
                {
                    (interval.stack, visit.goroutine)
                } else {
                    (visit.via, visit.via_goroutine)
                };
                let ended = Some((interval, visit.goroutine, visit.victim));
                let victim = if is_hop { visit.victim } else { visit.next };
                *visit = Visit {
                    start: from,
                    victim,
                    via,
                    via_goroutine,
                    hold: visit.hold.then(self.symbols, timeline, interval, self.origin),
                    place: facts.wait_frame,
                    ended,
                    rest: Mark::Untold,
                    ..turn(visit, timeline, interval)
                };
                return true;
            }
        }
        if is_newborn && interval.waker != interval.previous && interval.waker != Link::NOBODY {
            *visit = turn(visit, timeline, interval);
        } else if is_newborn && interval.span == Span::Inside {
            // A timer started it.
            visit.rest = Mark::None;
        }
        true
    }

    /// Whether a run lies between two stacks in one call of a library, such as a handshake.
    #[inline(always)]
    fn stays_in_a_call(&self, timeline: &Timeline, run: &Interval, next: StackId) -> bool {
        let is = |stack| self.symbols.facts(stack).is();
        matches!(is(next), Some(Is::Dial | Is::Lookup | Is::Child))
            && timeline
                .backwards(run.previous)
                .next()
                .is_some_and(|before| is(before.stack) == is(next))
    }

    /// Shares a wait for a CPU among what the CPUs ran meanwhile.
    #[inline(always)]
    fn runnable(&self, visit: &mut Visit<'p>, start: u64, each: &mut impl FnMut(Piece)) {
        let nanos = visit.end.saturating_sub(start.max(visit.start));
        if nanos >= SHORTEST_SHARED {
            let [collector, paused] =
                self.past.shares_of_cpus(self.symbols, visit.end - nanos, visit.end);
            for (share, reason) in [(collector, ReasonId::GC), (paused, ReasonId::PAUSE)] {
                let share = (nanos as f64 * share) as u64;
                let from = visit.end.saturating_sub(share).max(start);
                self.emit(visit, from, (Kind::Sched, reason, Mark::None), each);
            }
        }
        self.emit(visit, start, (Kind::Sched, ReasonId::of(State::Runnable), Mark::None), each);
    }

    /// Gives what is left of a visit after `from` to its goroutine's next stack.
    #[inline(always)]
    fn emit(&self, visit: &mut Visit<'p>, from: u64, what: What, each: &mut impl FnMut(Piece)) {
        let start = from.max(visit.start);
        if start >= visit.end {
            return;
        }
        if !self.past.freezes.is_empty() {
            self.emit_freezes(visit, start, what, each);
        }
        self.emit_piece(visit, start, what, each);
    }

    /// Takes each time that the process stood still out of a piece, and emits all after the first of those.
    #[cold]
    fn emit_freezes(
        &self,
        visit: &mut Visit<'p>,
        start: u64,
        what: What,
        each: &mut impl FnMut(Piece),
    ) {
        let freezes = &self.past.freezes;
        let earlier = &freezes[..freezes.partition_point(|&(from, _)| from < visit.end)];
        for &(from, to) in earlier.iter().rev().take_while(|&&(_, to)| to > start) {
            self.emit_piece(visit, to, what, each);
            self.emit_piece(visit, from.max(start), (what.0, ReasonId::FROZEN, what.2), each);
        }
    }

    #[inline(always)]
    fn emit_piece(
        &self,
        visit: &mut Visit<'p>,
        start: u64,
        (kind, reason, mark): What,
        each: &mut impl FnMut(Piece),
    ) {
        let Visit { goroutine, end, victim, via, via_goroutine, hold, next: stack, .. } = *visit;
        if start < end {
            let via = if via != StackId::NONE && self.symbols.facts(stack).has_own {
                StackId::NONE
            } else {
                via
            };
            let cause = PathEnd { victim, via, stack, kind, reason };
            each(Piece { goroutine, via_goroutine, start, end, cause, hold, mark });
            visit.end = start;
        }
    }
}

#[inline(always)]
fn hangs_up(waker: &Facts) -> bool {
    waker.cancels && waker.tends_connections
}

/// The same visit, on the goroutine that woke or created this interval's.
#[inline(always)]
fn turn<'p>(visit: &Visit<'p>, timeline: &'p Timeline, interval: &Interval) -> Visit<'p> {
    let goroutine = timeline.life_of(interval.waker).map_or(0, |life| life.id);
    Visit {
        point: Point { timeline, link: interval.waker },
        goroutine,
        next: interval.waker_stack,
        running: Mark::None,
        ..*visit
    }
}

impl Hash for PathEnd {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.victim.0) << 32 | u64::from(self.stack.0));
        state.write_u64(
            u64::from(self.via.0) << 32 | u64::from(self.reason.0) << 8 | self.kind as u64,
        );
    }
}

impl Default for PathEnd {
    fn default() -> Self {
        Self {
            victim: Default::default(),
            via: Default::default(),
            stack: Default::default(),
            kind: Default::default(),
            reason: ReasonId::of(State::Running),
        }
    }
}

impl PathEnd {
    /// The stacks one on another, the request's at the root, under a frame for what is no code.
    pub fn whole_stack(&self, symbols: &Symbols) -> StackId {
        symbols.stack_id(&self.frames(symbols))
    }

    /// The frames of that stack.
    pub fn frames(&self, symbols: &Symbols) -> Vec<FrameId> {
        self.joined(symbols, None)
    }

    /// That stack, with a frame between one goroutine's part and the next.
    pub fn divided_stack(&self, symbols: &Symbols) -> StackId {
        symbols.stack_id(&self.joined(symbols, Some(symbols.named_frame(DIVIDER))))
    }

    fn joined(&self, symbols: &Symbols, divider: Option<FrameId>) -> Vec<FrameId> {
        let leaf = match (self.kind, self.reason) {
            (_, ReasonId::GC) => Some("[garbage collector]"),
            (_, ReasonId::PAUSE) => Some("[world stopped]"),
            (_, ReasonId::FROZEN) => Some("[process frozen]"),
            (Kind::Running, _) => Some("[running]"),
            (Kind::Sched, _) => Some("[scheduler]"),
            _ => None,
        };
        let mut frames = Vec::from_iter(leaf.map(|name| symbols.named_frame(name)));
        frames.extend(symbols.stack(self.stack).iter());
        for stack in [self.via, self.victim].into_iter().filter(|&stack| stack != StackId::NONE) {
            frames.extend(divider);
            frames.extend(symbols.stack(stack).iter());
        }
        frames
    }
}
