//! The one state machine that makes intervals of a replay's steps.

mod seats;

use seats::{ABSENT, Seat, Touched};

use super::kind::{Kind, Span};
use super::timeline::{Edge, Interval, Life, Link, Mark, Marked, Origin, Timeline};
use super::track::{
    EARLY, HOST, NOT_RUN, PROVISIONAL, SEATED, SYSTEM, Shortcut, Tag, Track, UNNAMED, found_flags,
};
use crate::generation::{COROUTINE_REASON, Linker};
use crate::go_names::{CALLBACK_ENTRY, Role};
use crate::options::{Options, ProfileType};
use crate::replay::{Change, NOBODY, Observer, Replay, Slot, Step};
use crate::spares::Spares;
use crate::symbols::{Facts, Memo, NameId, ReasonId, StackId};
use crate::wire::event::{Activity, Annotation, State};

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
    /// By reason and state.
    reasons: Memo<(Kind, ReasonId)>,
    /// By slot.
    seats: Vec<Seat>,
    touched: Touched,
    takes_marks: bool,
    /// Every annotation ends an interval of running, and not only a task's edges.
    takes_regions: bool,
    takes_activities: bool,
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
                let itself =
                    if S::KEEPS_ALL { self.seats[slot as usize].last } else { Link::NOBODY };
                self.open(track, slot, (state, reason), (itself, stack));
            }
            Change::Created { state, start, by, stack } => {
                self.created(track, (slot, id), time, (state, start), (by, stack))
            }
            Change::Found { state, stack } => self.found(track, (slot, id), time, state, stack),
            Change::Entry { stack } => self.identify(track, slot, stack),
            Change::Exit if track.flags & SEATED != 0 || from == State::Syscall => {
                self.seat_newborn(track, (slot, id));
                self.close(track, slot, time, [from, State::Blocked], UNWOKEN);
                let Seat { life, last, .. } = self.seats[slot as usize];
                self.timeline.lives[life as usize].last = last;
            }
            Change::Annotate(annotation) if S::KEEPS_ALL && self.takes(annotation) => {
                self.close(track, slot, time, [from, State::Running], UNWOKEN);
                self.mark(slot, track.since, Marked::Annotation(annotation));
            }
            Change::Exit => self.unseated -= 1,
            Change::Act { activity, begins, name, stack }
                if S::KEEPS_ALL && self.takes_activities =>
            {
                self.act(track, slot, time, activity, begins.then_some((name, stack)))
            }
            Change::Annotate(_) | Change::Act { .. } => {}
        }
    }

    fn processors(&mut self, count: u64) {
        self.timeline.cpus = count.try_into().ok();
    }

    fn collector(&mut self, time: u64, begins: bool) {
        if self.takes_activities {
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
        shortcut: S,
        options: &Options,
        most_bytes: usize,
    ) -> Self {
        let takes_marks = options.needs_scopes() || options.needs_requests();
        let takes_activities = options.needs_activities();
        let (timeline, entries, reasons, seats, touched) = Default::default();
        Self {
            shortcut,
            timeline,
            linker,
            linked,
            entries,
            reasons,
            seats,
            touched,
            takes_marks,
            takes_regions: options.needs_scopes()
                || (options.has_type(ProfileType::Wall) && !options.charts),
            takes_activities,
            unseated: 0,
            most_bytes,
        }
    }

    pub fn reserve(&mut self, spares: &Spares, intervals: usize) {
        self.timeline.reserve(spares, intervals);
        self.seats = spares.lend();
    }

    pub fn retire(mut self, spares: &Spares) {
        spares.keep(&mut self.seats);
    }

    /// Ends the timeline. The replay may go on into another.
    pub fn cut(&mut self, replay: &mut Replay<'_, Self>) -> Timeline {
        let touched = std::mem::take(&mut self.touched);
        for slot in touched.slots() {
            let Some((id, track)) = replay.track(slot) else { continue };
            self.seat_newborn(track, (slot, id));
            if self.seats[slot as usize].life != ABSENT {
                let tail = self.interval(track, slot, (track.state, track.since), UNWOKEN);
                self.edge(slot).tail = Some(tail);
                let seat = &mut self.seats[slot as usize];
                let life = &mut self.timeline.lives[seat.life as usize];
                (life.last, life.open_since) = (seat.last, Some(track.since));
                (seat.life, seat.state, seat.is_named) = (ABSENT, track.state, false);
                track.flags = found_flags(track.state);
            }
        }
        self.touched = Touched::default();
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

    /// Ends the open interval, not before it began if threads' clocks disagree.
    #[inline(always)]
    fn close(&mut self, track: &mut Track, slot: Slot, time: u64, [from, to]: [State; 2], by: By) {
        let end = time.max(track.since);
        if track.flags & (EARLY | PROVISIONAL) != 0 {
            self.keep_for_join(track, slot, end, to, by);
        } else if S::KEEPS_ALL {
            self.keep(track, slot, (from, end), by);
        } else {
            self.shortcut.count(track, from, end);
        }
        (track.since, track.state) = (end, to);
        if to == State::Running {
            track.flags &= !NOT_RUN;
        }
    }

    /// As [`Self::close`], where no flag is set: a shortcut has no use for running.
    #[inline(always)]
    fn end_running(&mut self, track: &mut Track, slot: Slot, time: u64, [from, to]: [State; 2]) {
        let end = time.max(track.since);
        if S::KEEPS_ALL {
            self.keep(track, slot, (from, end), UNWOKEN);
        }
        (track.since, track.state) = (end, to);
    }

    #[inline(always)]
    fn open(&mut self, track: &mut Track, slot: Slot, (state, reason): (State, u32), by: By) {
        track.reason = reason;
        if S::KEEPS_ALL {
            track.class = self.classify(state, reason);
        }
        if state == State::Runnable {
            track.waker_stack = by.1;
            if S::KEEPS_ALL {
                self.seats[slot as usize].waker = by.0;
            }
        }
    }

    #[inline(always)]
    fn keep(&mut self, track: &Track, slot: Slot, (state, end): (State, u64), by: By) {
        // With no call between here and the write, the interval stays in registers.
        let intervals = &self.timeline.intervals;
        let is_active = state == State::Running && self.seats[slot as usize].activity.is_some();
        if !S::KEEPS_ALL || intervals.len() == intervals.capacity() || is_active {
            return self.keep_any(track, slot, (state, end), by);
        }
        let interval = self.interval(track, slot, (state, end), by);
        self.seats[slot as usize].last = self.timeline.push(interval);
    }

    #[cold]
    #[inline(never)]
    fn keep_any(&mut self, track: &Track, slot: Slot, (state, end): (State, u64), by: By) {
        let interval = self.interval(track, slot, (state, end), by);
        self.seats[slot as usize].last = self.timeline.add(interval);
    }

    #[cold]
    #[inline(never)]
    fn keep_for_join(&mut self, track: &mut Track, slot: Slot, end: u64, next: State, by: By) {
        self.life(slot);
        self.keep(track, slot, (track.state, end), by);
        if track.flags & EARLY != 0 {
            let (last, ran) =
                (self.seats[slot as usize].last, [track.state, next].contains(&State::Running));
            let edge = self.edge(slot);
            (edge.last_early, edge.ran) = (last, ran);
            track.flags &= if ran { !EARLY } else { !0 };
        }
    }

    #[inline(always)]
    fn interval(
        &mut self,
        track: &Track,
        slot: Slot,
        (state, end): (State, u64),
        by: By,
    ) -> Interval {
        let Seat { life, last, waker, activity, .. } = self.seats[slot as usize];
        let running = Interval {
            end,
            life,
            previous: last,
            kind: Kind::Running,
            span: Span::Inside,
            reason: ReasonId::of(State::Running),
            stack: StackId::NONE,
            waker: Link::NOBODY,
            waker_stack: StackId::NONE,
        };
        let (waker, waker_stack) = match state {
            State::Running => {
                let Some((activity, stack)) = activity else { return running };
                let reason =
                    [ReasonId::ASSIST, ReasonId::SWEEP, ReasonId::PAUSE, ReasonId::GC_PAUSE]
                        [activity as usize];
                return Interval {
                    kind: Kind::Activity,
                    reason,
                    stack: self.stack(stack),
                    ..running
                };
            }
            State::Runnable => (waker, track.waker_stack),
            State::Syscall | State::Blocked => by,
        };
        let (kind, reason) =
            if S::KEEPS_ALL { track.class } else { self.classify(state, track.reason) };
        let (stack, waker_stack) = (self.stack(track.stack), self.stack(waker_stack));
        Interval {
            kind,
            span: Track::span(track.flags),
            reason,
            stack,
            waker,
            waker_stack,
            ..running
        }
    }

    #[inline(always)]
    fn classify(&mut self, state: State, reason: u32) -> (Kind, ReasonId) {
        let linker = self.linker;
        if reason == 0 {
            return Kind::classify(linker.symbols, state, "");
        }
        let key = reason << 1 | u32::from(state == State::Blocked);
        self.reasons
            .get(key, move || Kind::classify(linker.symbols, state, &linker.tables.string(reason)))
    }

    #[inline(always)]
    fn stack(&self, index: u32) -> StackId {
        if S::KEEPS_ALL { self.linked[index as usize] } else { self.linker.stack(index) }
    }

    #[inline(always)]
    fn facts(&self, stack: u32) -> &'a Facts {
        self.linker.symbols.facts(self.linker.stack(stack))
    }

    /// How far the goroutine in `by` has come, which is at `stack`.
    #[inline(always)]
    fn waker(&mut self, slot: Slot, by: Slot, stack: u32) -> Link {
        // Only damage can make a goroutine wake itself.
        if !S::KEEPS_ALL || by == NOBODY || by == slot {
            return Link::NOBODY;
        }
        let Seat { is_named, last, .. } = self.seats[by as usize];
        if is_named {
            return last;
        }
        std::hint::cold_path();
        self.name(by, stack);
        self.seats[by as usize].last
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
        if S::KEEPS_ALL {
            track.flags |= SEATED;
            self.seat(slot, Life { entry, role, ..Life::new(id, time) });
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
            let (Seat { id, life: creator, .. }, life) =
                (self.seats[by as usize], self.seats[slot as usize].life);
            self.timeline.lives[life as usize].creator = id as u32;
            let stack = self.stack(stack);
            self.mark(slot, time, Marked::CreatedBy { creator, point, stack });
        }
    }

    /// The entry function and role of a goroutine that is to begin at this stack.
    #[inline(always)]
    fn entry(&mut self, id: u64, start: u32) -> (NameId, Role) {
        let linker = self.linker;
        let (entry, role) = self.entries.get(start, move || {
            let facts = linker.symbols.facts(linker.stack(start));
            (facts.entry, facts.role)
        });
        (entry, role.for_goroutine(id))
    }

    #[cold]
    #[inline(never)]
    fn calls_back(&mut self, track: &mut Track, (slot, id): (Slot, u64)) {
        self.seat_newborn(track, (slot, id));
        track.flags |= EARLY | PROVISIONAL;
        self.edge(slot).origin = Origin::Callback;
        let entry = self.linker.symbols.name_id(CALLBACK_ENTRY);
        let life = self.life(slot);
        (life.entry, life.role) = (entry, Role::Callback);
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
        self.seat(slot, Life::new(id, 0));
        let origin = Origin::Found { state, stack: self.linker.stack(stack), time };
        self.edge(slot).origin = origin;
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
        let current = self.seats[slot as usize].activity.map(|(current, _)| current);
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
            self.seats[slot as usize].activity = begins.map(|(_, stack)| (activity, stack));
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
            self.seat_newborn(track, (slot, id));
            track.flags |= EARLY;
        }
        self.identify(track, slot, stack);
        // Between callbacks, a C thread's goroutine is in a syscall with no stack.
        if state == State::Syscall
            && track.flags & (UNNAMED | NOT_RUN) != 0
            && self.linker.stack(stack) == StackId::NONE
            && self.life(slot).entry == NameId::NONE
        {
            self.life(slot).role = Role::Callback;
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

    /// Learns a found goroutine's entry function from a stack of its own.
    fn identify(&mut self, track: &mut Track, slot: Slot, stack: u32) {
        if track.flags & UNNAMED != 0
            && let Some(role) = self.name(slot, stack)
        {
            track.flags &= !UNNAMED;
            track.flags |= match role {
                Role::Program => 0,
                Role::System => HOST | SYSTEM,
                Role::Callback => PROVISIONAL,
            };
        }
    }

    /// The goroutine's role, if its entry function is known with the help of this stack.
    #[inline(never)]
    fn name(&mut self, slot: Slot, stack: u32) -> Option<Role> {
        let facts = self.facts(stack);
        let life = self.life(slot);
        if life.entry == NameId::NONE {
            life.entry = facts.entry;
            if life.role != Role::Callback {
                life.role = facts.role.for_goroutine(life.id);
            }
        }
        let role = (life.entry != NameId::NONE).then_some(life.role);
        self.seats[slot as usize].is_named = role.is_some();
        role
    }

    #[inline(always)]
    fn mark(&mut self, slot: Slot, time: u64, what: Marked) {
        if self.takes_marks {
            let (life, after) =
                (self.seats[slot as usize].life, self.timeline.intervals.len() as u32);
            self.timeline.marks.push(Mark { time, life, after, what });
        }
    }
}
