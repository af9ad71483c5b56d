//! What a tally keeps of a goroutine, and the steps that it passes on to the ledger.
//!
//! Once a goroutine has run in a replay, its waits there count whatever came before. Its steps
//! up to that run, and the last one, are passed on, and the ledger joins them to the neighbouring
//! generations. The ledger hears of a goroutine that was created in the replay by
//! [`Change::Adopted`], and only if it outlives the replay or has a wait that needs the past.

use crate::generation::{COROUTINE_REASON, Linker};
use crate::go_names::Role;
use crate::replay::{Change, NOBODY, RawStep, Slot, Step};
use crate::symbols::{Memo, StackId};
use crate::waits::Span;
use crate::wire::event::State;

#[derive(Clone, Copy, Default)]
pub struct Track {
    pub since: u64,
    /// The stack that the open stretch is counted under.
    pub stack: u32,
    pub reason: u32,
    /// A stack whose root is the entry function.
    pub entry: u32,
    pub state: State,
    flags: u8,
}

// A track's flags. One test of them keeps all that is rare off the hot path.
const SYSTEM: u8 = 1;
/// It was created in this replay, and has not run.
const NOT_RUN: u8 = 2;
/// The ledger has heard of it. Unless its steps are passed on, the ledger takes it to be running.
const KNOWN: u8 = 4;
/// No stack has shown its entry function.
const UNNAMED: u8 = 8;
/// Its steps are passed on until it runs.
const UNTIL_RUN: u8 = 16;
/// All its steps are passed on: it may be a cgo callback, whose waits can be taken back later.
const ALWAYS: u8 = 32;
const PASSING: u8 = UNTIL_RUN | ALWAYS;

/// All that divides the sums at one stack. No wait has the tag zero, which would be running.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tag(u32);

impl Tag {
    pub const NONE: Self = Self(0);

    pub fn reason(self) -> u32 {
        self.0 >> 4
    }

    #[inline(always)]
    pub fn state(self) -> State {
        match self.0 >> 2 & 3 {
            0 => State::Running,
            1 => State::Runnable,
            2 => State::Syscall,
            _ => State::Blocked,
        }
    }

    pub fn span(self) -> Span {
        if self.0 as u8 & NOT_RUN == 0 { Span::Inside } else { Span::BeforeFirstRun }
    }

    pub fn is_system(self) -> bool {
        self.0 as u8 & SYSTEM != 0
    }
}

impl Track {
    #[inline(always)]
    pub fn tag(&self) -> Tag {
        Tag(self.reason << 4
            | (self.state as u32) << 2
            | u32::from(self.flags & (SYSTEM | NOT_RUN)))
    }

    /// Whether its open stretch is the ledger's to count.
    #[inline(always)]
    pub fn is_passing(&self) -> bool {
        self.flags & PASSING != 0
    }
}

/// A step's time and slot.
type At = (u64, Slot);
/// The state, reason and stack with which a stretch opens.
type RawOpening = (State, u32, u32);

pub struct Tracker<'a> {
    pub linker: &'a Linker<'a>,
    roles: Memo<Option<Role>>,
    pub passed: Vec<Step>,
    most_passed: usize,
}

impl<'a> Tracker<'a> {
    pub fn new(linker: &'a Linker<'a>, most_passed: usize) -> Self {
        Self { linker, roles: Memo::default(), passed: Vec::new(), most_passed }
    }

    pub fn is_full(&self) -> bool {
        self.passed.len() > self.most_passed
    }

    /// Takes a step. `count` gets the track as it stood in any wait that ends, and the end.
    #[inline(always)]
    pub fn follow(
        &mut self,
        track: &mut Track,
        id: u64,
        step: RawStep,
        count: impl FnOnce(&Track, u64),
    ) {
        let at = (step.time, step.slot);
        match step.change {
            Change::Run => self.turn(track, at, (State::Running, 0, 0), count),
            Change::Wake { stack, .. } => self.turn(track, at, (State::Runnable, 0, stack), count),
            Change::Stop { state, reason, stack }
                if track.flags & (UNNAMED | NOT_RUN | PASSING) == 0 =>
            {
                self.turn(track, at, (state, reason, stack), |_, _| {})
            }
            Change::Stop { state, reason, stack } => {
                self.rare_stop(track, at, id, (state, reason, stack))
            }
            Change::Found { state, .. } => {
                let passing = if state == State::Running { 0 } else { UNTIL_RUN };
                *track = Track { flags: KNOWN | UNNAMED | passing, ..Track::default() };
                self.pass(step);
            }
            Change::Created { state: State::Syscall, .. } => {
                *track = Track { flags: KNOWN | ALWAYS, ..Track::default() };
                self.pass(step);
            }
            Change::Created { state, start, stack, .. } => {
                let flags = NOT_RUN
                    | if self.role(start).is_some_and(|role| role.is_system(id)) {
                        SYSTEM
                    } else {
                        0
                    };
                let (reason, stack) =
                    if state == State::Blocked { (COROUTINE_REASON, start) } else { (0, stack) };
                *track = Track { since: step.time, stack, reason, entry: start, state, flags };
            }
            Change::Entry { stack } => self.identify(track, at, id, stack),
            Change::Exit if track.flags & KNOWN != 0 || track.state == State::Syscall => {
                if track.state == State::Syscall {
                    self.hand_over(track, step.slot, id);
                }
                self.pass(step);
            }
            Change::Exit | Change::Annotate(_) | Change::Adopted { .. } | Change::Blamed { .. } => {
            }
        }
    }

    /// Makes sure that the ledger has heard of the goroutine.
    pub fn introduce(&mut self, track: &mut Track, slot: Slot, id: u64) {
        if track.flags & KNOWN == 0 {
            let (time, ran) = (track.since, track.flags & NOT_RUN == 0);
            self.pass(Step { time, slot, change: Change::Adopted { id, ran } });
            self.pass(Step { time, slot, change: Change::Entry { stack: track.entry } });
            track.flags |= KNOWN;
        }
    }

    /// Tells the ledger of the goroutine's open stretch, and leaves it the steps up to the next run.
    #[inline(never)]
    pub fn hand_over(&mut self, track: &mut Track, slot: Slot, id: u64) {
        self.introduce(track, slot, id);
        if !track.is_passing() {
            let change = change_to((track.state, track.reason, track.stack));
            self.pass(Step { time: track.since, slot, change });
        }
        track.flags |= UNTIL_RUN;
    }

    /// Passes on the wake of a goroutine that was handed over, by one that the ledger knows.
    pub fn pass_wake(&mut self, track: &mut Track, (time, slot): At, by: Slot, stack: StackId) {
        track.since = track.since.max(time);
        self.passed.push(Step { time, slot, change: Change::Wake { by, stack } });
    }

    #[inline(never)]
    fn pass(&mut self, step: RawStep) {
        self.passed.push(step.link(self.linker));
    }

    #[inline(always)]
    fn role(&mut self, stack: u32) -> Option<Role> {
        self.roles.get(stack, || self.linker.tables.role(stack))
    }

    /// Learns an inherited goroutine's entry function from a stack of its own.
    fn identify(&mut self, track: &mut Track, (time, slot): At, id: u64, stack: u32) {
        let Some(role) = self.role(stack) else { return };
        track.entry = stack;
        track.flags &= !UNNAMED;
        track.flags |= match role {
            _ if role.is_system(id) => SYSTEM,
            Role::Callback => ALWAYS,
            _ => 0,
        };
        self.pass(Step { time, slot, change: Change::Entry { stack } });
    }

    /// A stop by a goroutine that has some flag to attend to.
    #[cold]
    #[inline(never)]
    fn rare_stop(
        &mut self,
        track: &mut Track,
        at: At,
        id: u64,
        (state, reason, stack): RawOpening,
    ) {
        if track.flags & UNNAMED != 0 {
            self.identify(track, at, id, stack);
        }
        // Between callbacks, a C thread's goroutine is in a syscall with no stack. In the old
        // format, one that is made ready for them goes there without having run.
        if track.flags & (UNNAMED | NOT_RUN) != 0 && state == State::Syscall {
            self.hand_over(track, at.1, id);
            track.flags |= ALWAYS;
        }
        self.turn(track, at, (state, reason, stack), |_, _| {});
    }

    /// Ends the open stretch and begins another.
    #[inline(always)]
    fn turn(
        &mut self,
        track: &mut Track,
        at: At,
        opening: RawOpening,
        count: impl FnOnce(&Track, u64),
    ) {
        let (state, reason, stack) = opening;
        if track.is_passing() {
            return self.pass_turn(track, at, state, reason, stack);
        }
        let time = at.0.max(track.since);
        count(track, time);
        (track.since, track.state) = (time, state);
        if state == State::Running {
            track.flags &= !NOT_RUN;
        } else {
            (track.reason, track.stack) = (reason, stack);
        }
    }

    #[cold]
    #[inline(never)]
    fn pass_turn(
        &mut self,
        track: &mut Track,
        (time, slot): At,
        state: State,
        reason: u32,
        stack: u32,
    ) {
        track.since = track.since.max(time);
        if state == State::Running {
            (track.state, track.flags) = (state, track.flags & !(UNTIL_RUN | NOT_RUN));
        }
        self.pass(Step { time, slot, change: change_to((state, reason, stack)) });
    }
}

/// The change that opens a stretch. It names no waker, of whom the ledger may not have heard.
fn change_to((state, reason, stack): RawOpening) -> Change<u32, u32> {
    match state {
        State::Running => Change::Run,
        State::Runnable if reason == 0 => Change::Wake { by: NOBODY, stack },
        state => Change::Stop { state, reason, stack },
    }
}
