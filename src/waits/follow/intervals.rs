//! Closes a goroutine's open interval, opens its next, and writes those that are kept.

use super::seats::Seat;
use super::{By, Follower, UNWOKEN};
use crate::replay::Slot;
use crate::symbols::{ReasonId, StackId};
use crate::waits::kind::{Kind, Span};
use crate::waits::timeline::{Interval, Link};
use crate::waits::track::{
    BLOCKED_AT_EDGES, EARLY, NOT_RUN, PROVISIONAL, Shortcut, Track, UNNAMED,
};
use crate::wire::event::State;

impl<S: Shortcut> Follower<'_, S> {
    /// Ends the open interval, not before it began if threads' clocks disagree.
    #[inline(always)]
    pub(super) fn close(
        &mut self,
        track: &mut Track,
        slot: Slot,
        time: u64,
        [from, to]: [State; 2],
        by: By,
    ) {
        let end = time.max(track.since);
        // A run is summed by its goroutine's name, so it has to have one.
        let unnamed = if S::SUMS_RUNS { UNNAMED } else { 0 };
        if track.flags & (EARLY | PROVISIONAL | unnamed) != 0 {
            self.keep_for_join(track, slot, end, to, by);
        } else if S::KEEPS_ALL {
            self.keep(track, slot, (from, end), by);
        } else {
            self.shortcut.count(track, from, end);
        }
        track.since = end;
        track.state = to;
        if to == State::Running {
            track.flags &= !NOT_RUN;
        }
    }

    /// As [`Self::close`], where no flag is set. Most shortcuts have no use for running.
    #[inline(always)]
    pub(super) fn end_running(
        &mut self,
        track: &mut Track,
        slot: Slot,
        time: u64,
        [from, to]: [State; 2],
    ) {
        let end = time.max(track.since);
        if S::KEEPS_ALL {
            self.keep(track, slot, (from, end), UNWOKEN);
        } else if S::SUMS_RUNS {
            self.shortcut.count(track, from, end);
        }
        track.since = end;
        track.state = to;
    }

    #[inline(always)]
    pub(super) fn open(
        &mut self,
        track: &mut Track,
        slot: Slot,
        (state, reason): (State, u32),
        by: By,
    ) {
        track.reason = reason;
        if S::KEEPS_ALL {
            track.class = self.classify(state, reason);
        }
        if state == State::Runnable {
            track.waker_stack = by.1;
            if S::KEEPS_ALL {
                self.seats[slot].waker = by.0;
            }
        }
    }

    #[inline(always)]
    fn keep(&mut self, track: &Track, slot: Slot, (state, end): (State, u64), by: By) {
        // All that needs a call goes the other way, so that here the interval stays in registers.
        let intervals = &self.timeline.intervals;
        let is_active = state == State::Running && self.seats[slot].activity.is_some();
        if !S::KEEPS_ALL || intervals.len() == intervals.capacity() || is_active {
            return self.keep_any(track, slot, (state, end), by);
        }
        let interval = self.interval(track, slot, (state, end), by);
        // With the seat found first, its bounds need no second check.
        let seat = &mut self.seats[slot];
        seat.last = self.timeline.push(interval);
    }

    #[cold]
    #[inline(never)]
    fn keep_any(&mut self, track: &Track, slot: Slot, (state, end): (State, u64), by: By) {
        let interval = self.interval(track, slot, (state, end), by);
        self.seats[slot].last = self.timeline.add(interval);
    }

    #[cold]
    #[inline(never)]
    fn keep_for_join(&mut self, track: &mut Track, slot: Slot, end: u64, next: State, by: By) {
        if !S::KEEPS_ALL && track.flags & BLOCKED_AT_EDGES != 0 {
            if self.stir(track, slot, (end, next), by) {
                return;
            }
            self.seat_blocked(track, slot);
        }
        self.life(slot);
        self.keep(track, slot, (track.state, end), by);
        if track.flags & EARLY != 0 {
            let last = self.seats[slot].last;
            let ran = [track.state, next].contains(&State::Running);
            let edge = self.edge(slot);
            edge.last_early = last;
            edge.ran = ran;
            track.flags &= if ran { !EARLY } else { !0 };
        }
    }

    #[inline(always)]
    pub(super) fn interval(
        &mut self,
        track: &Track,
        slot: Slot,
        (state, end): (State, u64),
        by: By,
    ) -> Interval {
        let Seat { life, last, waker, activity, .. } = self.seats[slot];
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
                    kind: Kind::RuntimeWork,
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
        let stack = self.stack(track.stack);
        let waker_stack = self.stack(waker_stack);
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
    pub(super) fn classify(&mut self, state: State, reason: u32) -> (Kind, ReasonId) {
        let linker = self.linker;
        if reason == 0 {
            return Kind::classify(linker.symbols, state, "");
        }
        let key = reason << 1 | u32::from(state == State::Blocked);
        self.reasons
            .get(key, move || Kind::classify(linker.symbols, state, &linker.tables.string(reason)))
    }

    #[inline(always)]
    pub(super) fn stack(&self, index: u32) -> StackId {
        if S::KEEPS_ALL { self.linked[index as usize] } else { self.linker.stack(index) }
    }
}
