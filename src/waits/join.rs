//! Completes the intervals that cross from one timeline into the next.
//!
//! It also has the rules of Go's tool that need a goroutine's whole life. That tool counts from
//! a goroutine's first run, or all along if it never runs. And it starts afresh each time a cgo
//! callback reuses an ID, so that only the last callback counts.

use foldhash::HashMap;

use super::blocked_at_edges::{BlockedAtEdges, Stage};
use super::correction::{Correction, Owner};
use super::infer::{infer, is_nil_channel};
use super::kind::{Kind, Kinds, Span};
use super::launched::is_launcher;
use super::timeline::{Edge, Interval, Life, Link, Origin, Target, Timeline};
use crate::go_names::Role;
use crate::memory::SmallIdMap;
use crate::symbols::{Memo, NameId, ReasonId, StackId, Symbols};
use crate::wire::event::State;

/// Real programs have one for each C thread.
const MOST_EXITED_OWNERS: usize = 1 << 16;
/// Looking through more for the oldest block would cost more than the past that it frees.
const MOST_SEARCHED: usize = 1 << 16;

/// A goroutine between two timelines, with the interval that it has open.
#[derive(Clone, Copy, Default)]
struct Goroutine {
    since: u64,
    kind: Kind,
    reason: ReasonId,
    stack: StackId,
    /// If it is runnable, the ID and stack of the goroutine that made it so. In a syscall from
    /// before the trace, when a status first told of that, and with what stack. There can be
    /// millions of these, so the two share their room.
    origin: u64,
    origin_stack: StackId,
    /// The open interval began before the trace.
    inherited: bool,
    ran: bool,
    entry: NameId,
    role: Role,
    owner: Owner,
    /// The last timeline that has intervals of it.
    timeline: u32,
    creator: u32,
}

impl Goroutine {
    /// Whether a status with this stack is the first to tell where it waits.
    fn learns_from(&self, stack: StackId) -> bool {
        self.inherited && self.stack == StackId::NONE && stack != StackId::NONE
    }
}

/// The goroutines that are alive after the timelines so far.
#[derive(Clone)]
pub struct Join<'a> {
    symbols: &'a Symbols,
    counts_tentative: bool,
    alive: SmallIdMap<Goroutine>,
    /// By ID, the owners whose waits a later cgo callback would take back.
    exited: HashMap<u64, Owner>,
    last_owner: Owner,
    /// By state, then by status stack.
    inferred: [Memo<(Kind, ReasonId, StackId)>; 4],
    timelines: u32,
    /// When the generation before ended, unless a gap or the trace's start lies between.
    previous_end: Option<u64>,
    /// A status in this generation is not what the one before left.
    contradicted: bool,
}

impl<'a> Join<'a> {
    /// With `counts_tentative`, it also gives Go's view of the waits before a first run.
    pub fn new(symbols: &'a Symbols, counts_tentative: bool) -> Self {
        Self {
            symbols,
            counts_tentative,
            alive: SmallIdMap::default(),
            exited: HashMap::default(),
            last_owner: 0,
            inferred: Default::default(),
            timelines: 0,
            previous_end: None,
            contradicted: false,
        }
    }

    pub fn goroutines(&self) -> usize {
        self.alive.len()
    }

    /// Completes the next timeline, whose generation began at `start`.
    pub fn push(&mut self, timeline: &mut Timeline, start: u64) {
        self.number(timeline);
        let mut early = Vec::new();
        let mut edges = std::mem::take(&mut timeline.edges);
        for (position, edge) in edges.iter().enumerate() {
            // Another core wrote these, so each is a cache miss.
            if let Some(ahead) = edges.get(position + 8) {
                timeline.fetch(Link::start(ahead.life));
                timeline.fetch(ahead.last_early);
            }
            early.clear();
            let mut link = edge.last_early;
            while let Target::Interval(index) = link.target() {
                early.push(index);
                link = timeline.intervals[index].previous;
            }
            early.reverse();
            self.pair(timeline, edge, &early, start);
        }
        if let Some(buffers) = &timeline.buffers {
            buffers.keep(&mut edges);
        }
    }

    /// Moves a short record on and calls `count` with each wait that it ended. Returns `false` for one
    /// that has to come in a timeline: it is not known to be blocked, is the runtime's, or has a
    /// first run or a name still to come.
    #[inline(always)]
    pub fn pass(
        &mut self,
        blocked: &BlockedAtEdges,
        mut count: impl FnMut((Kind, ReasonId, StackId), u64, u64),
    ) -> bool {
        if blocked.stage == Stage::Void {
            return true;
        }
        let Some(known) = self.alive.get(blocked.id).filter(|known| known.kind.is_block()) else {
            return false;
        };
        let is_named = known.entry != NameId::NONE;
        if blocked.stage == Stage::Blocked {
            return (is_named || blocked.entry == NameId::NONE)
                && !known.learns_from(blocked.status_stack);
        }
        if !(known.ran && is_named && known.role == Role::Program) {
            return false;
        }
        let woken = blocked.woken.max(known.since);
        let ran = blocked.ran.max(woken);
        count((known.kind, known.reason, known.stack), known.since, woken);
        count((Kind::Sched, ReasonId::of(State::Runnable), blocked.waker_stack), woken, ran);
        let BlockedAtEdges { since, kind, reason, stack, .. } = *blocked;
        known.since = since.max(ran);
        known.kind = kind;
        known.reason = reason;
        known.stack = stack;
        true
    }

    /// Returns whether the generation agreed with the one before it.
    pub fn end_generation(&mut self, end: u64) -> bool {
        self.previous_end = self.previous_end.max(Some(end));
        self.alive.narrow();
        !std::mem::take(&mut self.contradicted)
    }

    /// When the oldest open block of these kinds began, the tracer's aside. Zero until every
    /// goroutine has been heard of, or if there are too many to look through.
    pub fn oldest_block(&self, kinds: Kinds) -> u64 {
        if self.previous_end.is_none() || self.alive.len() > MOST_SEARCHED {
            return 0;
        }
        let counts = |open: &&Goroutine| {
            open.kind.is_block()
                && kinds.has(open.kind)
                && !self.symbols.facts(open.stack).is_tracing
        };
        self.alive
            .iter()
            .map(|(_, open)| open)
            .filter(counts)
            .fold(u64::MAX, |time, open| time.min(open.since))
    }

    /// The IDs of all that are alive, in order.
    pub fn ids(&self) -> Vec<u64> {
        let mut ids: Vec<_> = self.alive.iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    /// The open intervals of these goroutines, as of the last whole generation: the trace ends
    /// there, or has a gap.
    pub fn break_off(&mut self, ids: &[u64]) -> Timeline {
        let mut timeline = Timeline::default();
        self.number(&mut timeline);
        for &id in ids {
            let goroutine = self.alive.remove(id);
            if let Some(goroutine) = goroutine {
                self.abandon(&mut timeline, id, goroutine);
            }
        }
        if self.alive.len() == 0 {
            self.forget_exited(&mut timeline);
            self.previous_end = None;
        }
        timeline
    }

    fn number(&mut self, timeline: &mut Timeline) {
        (timeline.number, self.timelines) = (self.timelines, self.timelines.wrapping_add(1));
    }

    fn pair(&mut self, timeline: &mut Timeline, edge: &Edge, early: &[usize], start: u64) {
        let life = edge.life as usize;
        let is_found = matches!(edge.origin, Origin::Found { .. });
        let Life { id, entry, role, last, .. } = timeline.lives[life];
        let mut goroutine = self.resume(timeline, edge, start);
        self.name(timeline, &mut goroutine, entry, role);
        if edge.tail.is_none() {
            self.name(timeline, &mut goroutine, NameId::UNKNOWN, role);
        }
        let has_intervals = !early.is_empty() || last != Link::start(edge.life);
        if goroutine.role == Role::Callback || (goroutine.entry == NameId::NONE && has_intervals) {
            timeline.lives[life].owner = self.own(&mut goroutine);
        }
        timeline.lives[life].entry = goroutine.entry;
        timeline.lives[life].role = goroutine.role;

        for (position, &index) in early.iter().enumerate() {
            let mut interval = timeline.intervals[index];
            if position == 0 && is_found {
                inherit(timeline, &mut interval, &goroutine);
                if interval.kind != Kind::Running {
                    timeline.lives[life].origin = interval.waker_stack;
                }
                timeline
                    .runtime
                    .extend((interval.kind == Kind::RuntimeWork).then_some(index as u32));
            }
            complete_early(&mut interval, &goroutine);
            timeline.intervals[index] = interval;
            if !goroutine.ran && !edge.ran && self.counts_tentative {
                self.add_tentative(timeline, life, &mut goroutine, interval);
            }
            goroutine.since = interval.end;
            goroutine.inherited = false;
            goroutine.kind = interval.kind;
            goroutine.stack = interval.stack;
        }
        if has_intervals || !is_found {
            goroutine.timeline = timeline.number;
        }
        if edge.ran && !goroutine.ran && goroutine.owner != 0 {
            timeline.corrections.push((goroutine.owner, Correction::Ran));
        }
        goroutine.ran |= edge.ran || edge.tail.is_some_and(|tail| tail.span == Span::Inside);
        let Some(mut tail) = edge.tail else { return self.exit(timeline, id, &goroutine) };
        if has_intervals || !is_found {
            if !edge.ran && !early.is_empty() {
                complete_early(&mut tail, &goroutine);
            }
            let Interval { end, kind, reason, stack, waker, waker_stack, .. } = tail;
            let since = end.max(goroutine.since);
            let waker = timeline.life_of(waker).map_or(0, |life| life.id);
            goroutine = Goroutine {
                since,
                kind,
                reason,
                stack,
                origin: waker,
                origin_stack: waker_stack,
                ..goroutine
            };
        }
        let life = &mut timeline.lives[life];
        life.open_since = Some(goroutine.since);
        life.is_blocked = goroutine.kind.is_block();
        self.alive.add(id, goroutine);
    }

    /// Takes out the goroutine as it stood before the timeline.
    fn resume(&mut self, timeline: &mut Timeline, edge: &Edge, start: u64) -> Goroutine {
        let Life { id, since, creator, .. } = timeline.lives[edge.life as usize];
        let mut known = self.alive.remove(id);
        let found = match edge.origin {
            Origin::Found { state, stack, time } => Some((state, stack, time)),
            Origin::Created | Origin::Callback => None,
        };
        let state = found.map(|(state, ..)| state);
        let stale = known.take_if(|known| Some(known.kind.state()) != state);
        self.contradicted |=
            found.is_some() && known.is_none() && (stale.is_some() || self.previous_end.is_some());
        if let Some(stale) = stale {
            self.abandon(timeline, id, stale);
        }
        if let Origin::Callback = edge.origin {
            timeline
                .corrections
                .extend(self.exited.remove(&id).map(|owner| (owner, Correction::Superseded)));
        }
        let new = Goroutine { since, creator, timeline: timeline.number, ..Goroutine::default() };
        let Some((state, stack, time)) = found else { return new };

        let life = &mut timeline.lives[edge.life as usize];
        life.earlier = known.map(|known| known.timeline);
        let mut goroutine = known.unwrap_or_else(|| {
            let (kind, reason) = Kind::classify(self.symbols, state, "");
            let kind = if state == State::Blocked { Kind::Unknown } else { kind };
            let ran = state == State::Running;
            let (origin, origin_stack) =
                if state == State::Syscall { (time, stack) } else { Default::default() };
            // A status may come at its generation's end, but holds from the start.
            Goroutine {
                since: start,
                kind,
                reason,
                inherited: true,
                ran,
                origin,
                origin_stack,
                ..new
            }
        });
        life.since = goroutine.since;
        life.creator = goroutine.creator;
        if goroutine.learns_from(stack) {
            (goroutine.kind, goroutine.reason, goroutine.stack) =
                self.inferred[state as usize].get(stack.0, || infer(self.symbols, state, stack));
        }
        goroutine
    }

    /// The first entry function that a goroutine shows is the one that it keeps, unless that only launches another.
    fn name(
        &mut self,
        timeline: &mut Timeline,
        goroutine: &mut Goroutine,
        entry: NameId,
        role: Role,
    ) {
        if goroutine.entry == NameId::NONE {
            goroutine.entry = entry;
            if goroutine.role != Role::Callback {
                goroutine.role = role;
            }
            if goroutine.owner != 0 && entry != NameId::NONE {
                timeline
                    .corrections
                    .push((goroutine.owner, Correction::Named(entry, goroutine.role)));
            }
        } else if ![goroutine.entry, NameId::NONE, NameId::UNKNOWN].contains(&entry)
            && is_launcher(self.symbols, goroutine.entry)
        {
            goroutine.entry = entry;
        }
    }

    fn own(&mut self, goroutine: &mut Goroutine) -> Owner {
        if goroutine.owner == 0 {
            self.last_owner = self.last_owner.checked_add(1).unwrap_or(1);
            goroutine.owner = self.last_owner;
        }
        goroutine.owner
    }

    /// Adds Go's view of a wait by a goroutine that has yet to run.
    fn add_tentative(
        &mut self,
        timeline: &mut Timeline,
        life: usize,
        goroutine: &mut Goroutine,
        wait: Interval,
    ) {
        let (since, stack) = match wait.kind {
            // Go's tool takes a syscall from before the trace to begin with its status event.
            Kind::Syscall if goroutine.inherited => {
                (goroutine.origin.min(wait.end), goroutine.origin_stack)
            }
            kind if goroutine.inherited || kind.profile().is_none() => return,
            _ => (goroutine.since, wait.stack),
        };
        let life =
            Life { since, open_since: None, owner: self.own(goroutine), ..timeline.lives[life] };
        let life = timeline.add_life(life);
        timeline.add(Interval {
            life,
            previous: Link::start(life),
            span: Span::Tentative,
            stack,
            ..wait
        });
    }

    fn exit(&mut self, timeline: &mut Timeline, id: u64, goroutine: &Goroutine) {
        if goroutine.owner != 0 && (goroutine.role == Role::Callback || !goroutine.ran) {
            let replaced = self.exited.insert(id, goroutine.owner);
            timeline.corrections.extend(replaced.map(|owner| (owner, Correction::Final)));
            if self.exited.len() > MOST_EXITED_OWNERS {
                self.forget_exited(timeline);
            }
        }
    }

    fn forget_exited(&mut self, timeline: &mut Timeline) {
        timeline
            .corrections
            .extend(self.exited.drain().map(|(_, owner)| (owner, Correction::Final)));
    }

    /// Adds the open interval of a goroutine of which no more will be heard.
    fn abandon(&mut self, timeline: &mut Timeline, id: u64, mut goroutine: Goroutine) {
        let Goroutine { since, role, owner, kind, reason, stack, creator, .. } = goroutine;
        self.name(timeline, &mut goroutine, NameId::UNKNOWN, role);
        timeline.corrections.extend((owner != 0).then_some((owner, Correction::Final)));
        let entry = goroutine.entry;
        let earlier = Some(goroutine.timeline);
        let life =
            timeline.add_life(Life { entry, role, earlier, creator, ..Life::new(id, since) });
        // A send or receive on a nil channel blocks "forever". It is a leak like any other.
        let is_leak = kind == Kind::Parked && is_nil_channel(self.symbols, reason, stack);
        let (waker, waker_stack) = waker(timeline, &goroutine);
        timeline.lives[life as usize].origin = waker_stack;
        timeline.add(Interval {
            end: self.previous_end.unwrap_or(0).max(since),
            life,
            previous: Link::start(life),
            kind: if is_leak { Kind::Sync } else { kind },
            span: if goroutine.inherited { Span::WholeTrace } else { Span::OpenAtEnd },
            reason,
            stack,
            waker,
            waker_stack,
        });
    }
}

/// Gives a found goroutine's first interval the beginning that an earlier timeline saw.
fn inherit(timeline: &mut Timeline, first: &mut Interval, goroutine: &Goroutine) {
    if goroutine.kind != Kind::Running {
        first.kind = goroutine.kind;
        first.reason = goroutine.reason;
        first.stack = goroutine.stack;
    }
    if first.kind == Kind::Sched {
        (first.waker, first.waker_stack) = waker(timeline, goroutine);
    }
}

/// Fills in what an early interval takes from the one before it, as which `goroutine` stands.
fn complete_early(interval: &mut Interval, goroutine: &Goroutine) {
    interval.end = interval.end.max(goroutine.since);
    interval.span = match goroutine {
        Goroutine { inherited: true, .. } => Span::BeforeTrace,
        Goroutine { ran: true, .. } => Span::Inside,
        _ => Span::BeforeFirstRun,
    };
    if interval.kind == Kind::Sched && interval.stack == StackId::NONE {
        interval.stack = goroutine.stack;
    }
}

/// Who made a goroutine runnable in an earlier timeline. The link gives an ID, and no more.
fn waker(timeline: &mut Timeline, goroutine: &Goroutine) -> (Link, StackId) {
    match *goroutine {
        Goroutine { kind: Kind::Sched, origin: 0, origin_stack, .. } => {
            (Link::NOBODY, origin_stack)
        }
        Goroutine { kind: Kind::Sched, origin, origin_stack, .. } => {
            (Link::start(timeline.add_life(Life::new(origin, 0))), origin_stack)
        }
        _ => (Link::NOBODY, StackId::NONE),
    }
}
