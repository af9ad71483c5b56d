//! The one state machine that makes intervals of a replay's steps.

mod entries;
mod found_blocked;
mod intervals;
mod journal;
mod seats;

use std::sync::Arc;

use seats::{ABSENT, Seat, Seats, Touched};

use super::journal::Topics;
use super::kind::{Kind, Span};
use super::needs::Needs;
use super::timeline::{Edge, Life, Link, Mark, Marked, Origin, Timeline};
use super::track::{
    BLOCKED_AT_EDGES, EARLY, HOST, NOT_RUN, PROVISIONAL, SEATED, SYSTEM, Shortcut, Tag, Track,
    UNNAMED, found_flags,
};
use crate::generation::{COROUTINE_REASON, Linker};
use crate::go_names::{CALLBACK_ENTRY, Role};
use crate::memory::append;
use crate::memory::{BufferPool, make_room};
use crate::replay::{Change, Logged, NOBODY, Observer, Replay, Slot, Step};
use crate::symbols::{Memo, NameId, ReasonId, StackId};
use crate::wire::Version;
use crate::wire::event::{Activity, Annotation, Heap, State, Text};

/// A waker, and its stack.
type By = (Link, u32);
const UNWOKEN: By = (Link::NOBODY, 0);

/// Follows the goroutines of one replay.
pub struct Follower<'a, S> {
    pub shortcut: S,
    timeline: Timeline,
    linker: &'a Linker<'a>,
    /// With no shortcut, the ID of each of the generation's stacks.
    linked: &'a [StackId],
    /// By start stack.
    entries: Memo<(NameId, Role)>,
    /// By entry function.
    launchers: Memo<bool>,
    /// By slot, where runs are summed. Few goroutines have a seat to say so then.
    is_named: Vec<bool>,
    /// By reason and state.
    reasons: Memo<(Kind, ReasonId)>,
    seats: Seats<S>,
    touched: Touched,
    /// A short record cannot go on into another timeline of the same replay.
    takes_blocked_at_edges: bool,
    takes_marks: bool,
    /// Every annotation ends an interval of running, and not only a task's edges.
    takes_regions: bool,
    takes_activities: bool,
    has_journal: bool,
    topics: Topics,
    /// For the journal: each string by its index, and the trace's format.
    texts: Memo<Arc<str>>,
    version: Version,
    /// How many goroutines are alive with no seat. The cut will give each one.
    unseated: usize,
    most_bytes: usize,
}

impl<S: Shortcut> Observer for Follower<'_, S> {
    type Track = Track;

    #[inline(always)]
    fn observe(&mut self, track: &mut Track, id: u64, Step { time, slot, from, change }: Step) {
        let from = from.unwrap_or(track.state);
        debug_assert_eq!(from, track.state);
        match change {
            Change::Run => self.close(track, slot, time, [from, State::Running], UNWOKEN),
            Change::Wake { by, stack } => {
                let waker = self.waker(slot, by, stack);
                self.close(track, slot, time, [from, State::Runnable], (waker, stack));
                // It waits for a CPU where it was blocked.
                self.open(track, slot, (State::Runnable, 0), (waker, stack));
            }
            Change::Stop { state, reason, stack } => {
                if track.flags & (NOT_RUN | HOST | UNNAMED | EARLY | PROVISIONAL) != 0 {
                    self.rare_stop(track, (slot, id), time, state, stack);
                } else {
                    self.end_running(track, slot, time, [from, state]);
                }
                track.stack = stack;
                let itself = if S::KEEPS_ALL { self.seats[slot].last } else { Link::NOBODY };
                self.open(track, slot, (state, reason), (itself, stack));
            }
            Change::Created { state, start, by, stack } => {
                self.created(track, (slot, id), time, (state, start), (by, stack))
            }
            Change::Found { state, stack } => self.found(track, (slot, id), time, state, stack),
            Change::Entry { stack } => self.identify(track, slot, stack),
            Change::Exit
                if track.flags & (SEATED | BLOCKED_AT_EDGES) != 0 || from == State::Syscall =>
            {
                self.seat_late(track, (slot, id));
                self.close(track, slot, time, [from, State::Blocked], UNWOKEN);
                let Seat { life, last, .. } = self.seats[slot];
                self.timeline.lives[life as usize].last = last;
            }
            Change::Annotate(annotation) if S::KEEPS_ALL && self.takes(annotation) => {
                self.close(track, slot, time, [from, State::Running], UNWOKEN);
                self.mark(slot, track.since, Marked::Annotation(annotation));
            }
            Change::Annotate(_) if S::SUMS_RUNS => {
                self.close(track, slot, time, [from, State::Running], UNWOKEN)
            }
            Change::Exit => {
                self.unseated -= 1;
                if S::SUMS_RUNS {
                    self.end_running(track, slot, time, [from, State::Blocked]);
                }
            }
            Change::Act { activity, begins, name, stack }
                if S::KEEPS_ALL && self.takes_activities =>
            {
                self.act(track, slot, time, activity, begins.then_some((name, stack)))
            }
            Change::Annotate(_) | Change::Act { .. } => {}
        }
    }

    fn processors(&mut self, time: u64, count: u64) {
        if self.takes_activities {
            self.timeline.gomaxprocs.push((time, count.try_into().unwrap_or(u32::MAX)));
        }
    }

    #[inline(always)]
    fn heap(&mut self, time: u64, heap: Heap) {
        if S::KEEPS_ALL && self.topics.heap {
            self.timeline.journal.heap.push((time, heap));
        }
        match heap {
            _ if !S::KEEPS_ALL => {}
            Heap::Size(bytes) => {
                self.timeline.least_heap =
                    Some(self.timeline.least_heap.map_or(bytes, |least| least.min(bytes)))
            }
            Heap::Goal(bytes) => self.timeline.heap_goal = self.timeline.heap_goal.max(bytes),
        }
    }

    #[inline(always)]
    fn keeps_a_journal(&self) -> bool {
        S::KEEPS_ALL && self.has_journal
    }

    fn log(&mut self, time: u64, slot: Slot, log: Logged<'_>) {
        self.note_log(time, slot, log);
    }

    fn pause(&mut self, time: u64, slot: Slot, begins: Option<(Text<'_, u32>, u32)>) {
        self.note_pause(time, slot, begins);
    }

    fn collector(&mut self, time: u64, begins: bool) {
        if self.takes_activities || self.topics.collector {
            self.timeline.cycles.push((time, begins));
        }
    }

    fn is_full(&self) -> bool {
        self.timeline.bytes() + self.unseated * (size_of::<Life>() + size_of::<Edge>())
            > self.most_bytes
    }
}

impl<'a, S: Shortcut> Follower<'a, S> {
    /// It asks the replay to pause once its timeline is over `most_bytes`.
    pub fn new(
        (linker, linked): (&'a Linker<'a>, &'a [StackId]),
        version: Version,
        shortcut: S,
        needs: &Needs,
        most_bytes: usize,
    ) -> Self {
        let takes_marks = needs.scopes || needs.requests;
        let takes_activities = needs.runtime_work;
        Self {
            shortcut,
            timeline: Default::default(),
            linker,
            linked,
            entries: Default::default(),
            launchers: Memo::default(),
            is_named: Vec::new(),
            reasons: Default::default(),
            seats: Seats::new(),
            touched: Default::default(),
            takes_blocked_at_edges: false,
            takes_marks,
            takes_regions: needs.runs,
            takes_activities,
            has_journal: needs.journal.is_some(),
            topics: needs.journal.unwrap_or_default(),
            texts: Memo::default(),
            version,
            unseated: 0,
            most_bytes,
        }
    }

    /// Makes room for a replay that is to leave a single timeline. Only such a one has short records.
    pub fn reserve(&mut self, buffers: &BufferPool, intervals: usize) {
        self.timeline.reserve(buffers, intervals);
        self.seats.list = buffers.lend();
        self.takes_blocked_at_edges = !S::SUMS_RUNS;
    }

    pub fn retire(mut self, buffers: &BufferPool) {
        buffers.keep(&mut self.seats.list);
    }

    /// Ends the timeline. The replay may go on into another.
    pub fn cut(&mut self, replay: &mut Replay<'_, Self>) -> Timeline {
        let touched = std::mem::take(&mut self.touched);
        make_room(&mut self.timeline.lives, self.unseated);
        make_room(&mut self.timeline.edges, self.unseated);
        make_room(&mut self.seats.list, self.unseated);
        for slot in touched.slots() {
            let Some((id, track)) = replay.track(slot) else { continue };
            if track.flags & BLOCKED_AT_EDGES != 0 && self.leave_asleep(track) {
                continue;
            }
            self.seat_late(track, (slot, id));
            if self.seats[slot].life != ABSENT {
                let tail = self.interval(track, slot, (track.state, track.since), UNWOKEN);
                self.edge(slot).tail = Some(tail);
                let seat = &mut self.seats[slot];
                let life = &mut self.timeline.lives[seat.life as usize];
                life.last = seat.last;
                life.open_since = Some(track.since);
                seat.life = ABSENT;
                seat.state = track.state;
                seat.is_named = false;
                track.flags = found_flags(track.state);
                self.note_name(slot, false);
            }
        }
        std::mem::take(&mut self.timeline)
    }

    /// What a tag stands for.
    pub fn read_tag(&mut self, Tag(tag): Tag) -> (Kind, ReasonId, Span, Role) {
        let state = [State::Running, State::Runnable, State::Syscall, State::Blocked];
        let (kind, reason) = self.classify(state[tag as usize >> 2 & 3], tag >> 4);
        let role = if tag as u8 & SYSTEM == 0 { Role::Program } else { Role::System };
        (kind, reason, Track::span(tag as u8), role)
    }

    #[inline(always)]
    fn takes(&self, annotation: Annotation<u32>) -> bool {
        self.takes_regions
            || (self.takes_marks
                && matches!(annotation, Annotation::TaskBegin { .. } | Annotation::TaskEnd { .. }))
    }

    /// How far the goroutine in `by` has come, which is at `stack`.
    #[inline(always)]
    fn waker(&mut self, slot: Slot, by: Slot, stack: u32) -> Link {
        // Only damage can make a goroutine wake itself.
        if !(S::KEEPS_ALL || S::SUMS_RUNS) || by == NOBODY || by == slot {
            return Link::NOBODY;
        }
        if S::SUMS_RUNS {
            if self.is_named.get(by as usize) == Some(&false) {
                self.name(by, stack);
            }
            return Link::NOBODY;
        }
        let Seat { is_named, last, .. } = self.seats[by];
        if is_named {
            return last;
        }
        crate::memory::cold_path();
        self.name(by, stack);
        self.seats[by].last
    }

    #[inline(always)]
    fn created(
        &mut self,
        track: &mut Track,
        (slot, id): (Slot, u64),
        time: u64,
        (state, start): (State, u32),
        (by, stack): (Slot, u32),
    ) {
        let (entry, role) = self.entry(id, start);
        let flags = NOT_RUN | if role == Role::System { HOST | SYSTEM } else { 0 };
        *track = Track { since: time, stack: start, start, state, flags, ..Track::default() };
        let is_launched = (S::KEEPS_ALL || S::SUMS_RUNS) && self.is_launcher(entry);
        self.note_name(slot, !is_launched);
        if S::KEEPS_ALL || is_launched {
            track.flags |= SEATED | if is_launched { UNNAMED } else { 0 };
            // A coroutine takes turns with its creator, and is no job of that one's.
            let origin = self.stack(if state == State::Blocked { 0 } else { stack });
            self.seat(slot, Life { entry, role, origin, ..Life::new(id, time) });
            self.seats[slot].is_named &= !is_launched;
        } else {
            self.unseated += 1;
            self.touched.add(slot);
        }
        if state == State::Syscall {
            self.calls_back(track, (slot, id));
        }
        let point = self.waker(slot, by, stack);
        let reason = if state == State::Blocked { COROUTINE_REASON } else { 0 };
        self.open(track, slot, (state, reason), (point, stack));
        if point != Link::NOBODY {
            let Seat { id, life: creator, .. } = self.seats[by];
            let life = self.seats[slot].life;
            self.timeline.lives[life as usize].creator = id as u32;
            let stack = self.stack(stack);
            self.mark(slot, time, Marked::CreatedBy { creator, point, stack });
        }
    }

    #[cold]
    #[inline(never)]
    fn calls_back(&mut self, track: &mut Track, (slot, id): (Slot, u64)) {
        self.seat_late(track, (slot, id));
        track.flags |= EARLY | PROVISIONAL;
        self.edge(slot).origin = Origin::Callback;
        let entry = self.linker.symbols.name_id(CALLBACK_ENTRY);
        let life = self.life(slot);
        life.entry = entry;
        life.role = Role::Callback;
    }

    #[inline(never)]
    fn found(
        &mut self,
        track: &mut Track,
        (slot, id): (Slot, u64),
        time: u64,
        state: State,
        stack: u32,
    ) {
        *track = Track {
            state,
            class: self.classify(state, 0),
            flags: found_flags(state),
            ..Track::default()
        };
        if !S::KEEPS_ALL && self.takes_blocked_at_edges && state == State::Blocked {
            self.add_blocked(track, id, stack);
        } else {
            self.seat(slot, Life::new(id, 0));
            let origin = Origin::Found { state, stack: self.linker.stack(stack), time };
            self.edge(slot).origin = origin;
        }
        self.identify(track, slot, stack);
    }

    /// Begins work for the runtime, given its name and stack, or ends it. An outer one holds.
    #[inline(never)]
    fn act(
        &mut self,
        track: &mut Track,
        slot: Slot,
        time: u64,
        mut activity: Activity,
        begins: Option<(u32, u32)>,
    ) {
        let current = self.seats[slot].activity.map(|(current, _)| current);
        let is_due = match (begins, current) {
            (Some((name, _)), None) => {
                let name = self.linker.tables.string(name);
                // Its stack cannot tell: that of the pause which begins a cycle ends in an allocation.
                if activity == Activity::Pause && name.starts_with("GC ") {
                    activity = Activity::CollectorPause;
                }
                !matches!(&*name, "start trace" | "stop trace")
            }
            (Some(_), Some(_)) => false,
            (None, Some(Activity::CollectorPause)) => activity == Activity::Pause,
            (None, Some(current)) => current == activity,
            // One from an earlier timeline is known to the join alone.
            (None, None) => track.flags & EARLY != 0,
        };
        if is_due {
            self.close(track, slot, time, [State::Running; 2], UNWOKEN);
            self.seats[slot].activity = begins.map(|(_, stack)| (activity, stack));
        }
    }

    /// A stop by a goroutine that has some flag to attend to.
    #[cold]
    #[inline(never)]
    fn rare_stop(
        &mut self,
        track: &mut Track,
        (slot, id): (Slot, u64),
        time: u64,
        state: State,
        stack: u32,
    ) {
        // In the old format, a goroutine can be stopped without having run.
        if track.flags & NOT_RUN != 0 {
            self.seat_late(track, (slot, id));
            track.flags |= EARLY;
        }
        self.identify(track, slot, stack);
        // Between callbacks, a C thread's goroutine is in a syscall with no stack.
        if state == State::Syscall
            && track.flags & (UNNAMED | NOT_RUN) != 0
            && self.linker.stack(stack) == StackId::NONE
        {
            self.seat_late(track, (slot, id));
            if self.life(slot).entry == NameId::NONE {
                self.life(slot).role = Role::Callback;
                track.flags |= PROVISIONAL;
            }
        }
        // With no entry function and none of the program's code, only the join can tell whose the
        // next wait is. The run before it is kept too, since that marks its start.
        if !S::KEEPS_ALL
            && track.flags & UNNAMED != 0
            && track.state == State::Running
            && !self.facts(stack).has_program
        {
            self.seat_late(track, (slot, id));
            track.flags |= PROVISIONAL;
        }
        self.close(track, slot, time, [track.state, state], UNWOKEN);
        if track.flags & HOST != 0 {
            if S::KEEPS_ALL && self.takes_activities {
                self.timeline.runtime.push(self.timeline.intervals.len() as u32 - 1);
            }
            let role = self.facts(stack).role_on(Role::System);
            track.flags = track.flags & !SYSTEM | if role == Role::System { SYSTEM } else { 0 };
        }
    }

    #[inline(always)]
    fn mark(&mut self, slot: Slot, time: u64, what: Marked) {
        if self.takes_marks {
            let life = self.seats[slot].life;
            let after = self.timeline.intervals.len() as u32;
            append(&mut self.timeline.marks, Mark { time, life, after, what });
            if self.keeps_a_journal() {
                self.note_mark(time, life, what);
            }
        }
    }
}
