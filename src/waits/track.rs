//! What the follower keeps of a goroutine beside the replay's own state, in one cache line.

use super::kind::{Kind, Span};
use crate::symbols::ReasonId;
use crate::wire::event::State;

/// Where the waits go that need nothing of another slice. Summing them on the spot, with no
/// record of each, is what makes a plain conversion fast and small.
pub trait Shortcut {
    /// There is no shortcut: the timeline gets every interval.
    const KEEPS_ALL: bool = false;
    /// It takes running too, which is summed by [`Track::runner`].
    const SUMS_RUNS: bool = false;

    /// `track` is as it stood during a wait in `state` that ends at `end`.
    fn count(&mut self, track: &Track, state: State, end: u64);
}

impl Shortcut for () {
    const KEEPS_ALL: bool = true;

    fn count(&mut self, _: &Track, _: State, _: u64) {}
}

/// A goroutine's open interval. Stacks and the reason are indexes into the generation's tables.
#[derive(Clone, Copy, Default)]
pub struct Track {
    pub since: u64,
    pub stack: u32,
    /// The stack that made it runnable.
    pub waker_stack: u32,
    pub(super) reason: u32,
    /// The stack that it was created to begin with, the index of its short record, or its [`Runner`].
    pub(super) start: u32,
    /// What the state and the reason come to. It is set only where every interval is kept.
    pub(super) class: (Kind, ReasonId),
    pub(super) state: State,
    pub(super) flags: u8,
}

// A track's flags. One test of them keeps all that is rare off the hot path.
/// The open interval is the runtime's own.
pub(super) const SYSTEM: u8 = 1;
/// It has not run in this slice.
pub(super) const NOT_RUN: u8 = 2;
/// The goroutine is the runtime's, so each stack decides whose the interval is.
pub(super) const HOST: u8 = 4;
/// No stack in this slice has shown its entry function.
pub(super) const UNNAMED: u8 = 8;
/// The open interval is an early one, which only the join can complete.
pub(super) const EARLY: u8 = 16;
/// Its waits are kept for the join: it may be the runtime's, or a cgo callback, whose waits can be
/// taken back later.
pub(super) const PROVISIONAL: u8 = 32;
/// It has a seat.
pub(super) const SEATED: u8 = 64;
/// It has a short record in place of a seat.
pub(super) const BLOCKED_AT_EDGES: u8 = 128;

/// All but the stack that tells a shortcut's sums apart. Zero would be running, which none sums.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tag(pub(super) u32);

impl Tag {
    pub const NONE: Self = Self(0);
}

/// Whose a run is: a goroutine's that the stack which it began with names, or else one life's.
#[derive(Clone, Copy)]
pub enum Runner {
    Started(u32),
    Life(u32),
}

impl Runner {
    /// Marks a track's `start` as a life.
    const LIFE: u32 = 1 << 31;
}

impl Track {
    #[inline(always)]
    pub fn runner(&self) -> Runner {
        match self.start.checked_sub(Runner::LIFE) {
            Some(life) => Runner::Life(life),
            None => Runner::Started(self.start),
        }
    }

    pub(super) fn run_as(&mut self, life: u32) {
        self.start = Runner::LIFE + life;
    }

    #[inline(always)]
    pub fn tag(&self, state: State) -> Tag {
        let flags = u32::from(self.flags & (SYSTEM | NOT_RUN));
        Tag(self.reason << 4 | (state as u32) << 2 | flags)
    }

    #[inline(always)]
    pub(super) fn span(flags: u8) -> Span {
        if flags & NOT_RUN == 0 { Span::Inside } else { Span::BeforeFirstRun }
    }
}

/// Those of a goroutine that was there before the timeline.
pub(super) fn found_flags(state: State) -> u8 {
    SEATED | UNNAMED | EARLY | if state == State::Running { 0 } else { NOT_RUN }
}
