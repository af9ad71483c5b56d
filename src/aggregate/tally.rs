//! The fast path: adds up one replay's waits by stack, knowing nothing of other generations.
//!
//! Once a goroutine has run in this replay, its waits here count whatever came before, so they
//! are summed on the spot. Its steps up to that run, and the last one, are passed on to the
//! ledger, which joins them to the neighbouring generations.

use foldhash::HashMap;

use super::shards::Shards;
use super::stat::Stat;
use crate::generation::{COROUTINE_REASON, Linker, Tables};
use crate::options::{Clip, Options};
use crate::replay::{Change, NOBODY, Observer, RawStep, Slot, Step};
use crate::runtime::Role;
use crate::symbols::{Memo, Symbols};
use crate::waits::{Kind, Kinds, Reasons, Site, Span};
use crate::wire::event::State;

/// Past this many steps to pass on, the ledger had better take the generation as a stream.
const MOST_PASSED: usize = 4 << 20;

/// What is kept of a goroutine.
#[derive(Clone, Copy, Default)]
pub struct Track {
    since: u64,
    /// The stack that the open stretch is counted under.
    stack: u32,
    reason: u32,
    /// A stack whose root is the entry function.
    entry: u32,
    state: State,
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

/// A step's time and slot.
type At = (u64, Slot);
/// The state, reason and stack with which a stretch opens.
type Opening = (State, u32, u32);

pub struct Tally<'a> {
    tables: &'a Tables<'a>,
    /// By state.
    wanted: [bool; 4],
    clip: Option<Clip>,
    statistics: bool,
    roles: Memo<Option<Role>>,
    sums: Vec<Stat>,
    /// For each sum, a track as it stood in one of its waits.
    samples: Vec<Track>,
    /// Sums by stack and by a tag of all else that divides them.
    sum_of: HashMap<(u32, u32), u32>,
    /// The tag last seen and its sum. Each stack has one for runnable, and one for the rest.
    recent: Vec<[(u32, u32); 2]>,
    passed: Vec<RawStep>,
}

impl<'a> Tally<'a> {
    pub fn new(tables: &'a Tables<'a>, options: &Options) -> Self {
        let kinds = Kinds::counted(options);
        let mut wanted = [false; 4];
        for kind in [Kind::Sched, Kind::Syscall, Kind::Sync, Kind::Net] {
            wanted[kind.state() as usize] |= kinds.has(kind);
        }
        Self {
            tables,
            wanted,
            clip: options.clip.active(),
            statistics: options.statistics,
            roles: Memo::default(),
            sums: Vec::new(),
            samples: Vec::new(),
            sum_of: HashMap::default(),
            // No wait has the tag zero, which would be running.
            recent: vec![[(0, 0); 2]; tables.stack_count()],
            passed: Vec::new(),
        }
    }

    /// Adds its sums to `shards`, and returns the steps for the ledger.
    pub fn finish(
        self,
        linker: &mut Linker<'_>,
        symbols: &Symbols,
        options: &Options,
        shards: &Shards,
    ) -> Vec<Step> {
        let (kinds, mut reasons) = (Kinds::counted(options), Reasons::new(symbols));
        let mut sums: Vec<_> = self.samples.into_iter().zip(self.sums).collect();
        // In this order, the tables are read from front to back.
        sums.sort_by_key(|(track, _)| track.stack);
        for (track, stat) in sums {
            let (kind, reason) = reasons.classify(symbols, track.state, linker.name(track.reason));
            if !kinds.has(kind) {
                continue;
            }
            let stack = linker.stack(track.stack);
            let span = if track.flags & NOT_RUN == 0 { Span::Inside } else { Span::BeforeFirstRun };
            let system = track.flags & SYSTEM != 0;
            let site = Site {
                kind,
                span,
                system,
                in_scope: true,
                reason,
                stack,
                waker_stack: stack,
                ..Site::default()
            };
            shards.add(site, stat);
        }
        self.passed.into_iter().map(|step| step.link(linker)).collect()
    }

    #[inline(always)]
    fn role(&mut self, stack: u32) -> Option<Role> {
        self.roles.get(stack, || self.tables.role(stack))
    }

    /// Learns an inherited goroutine's entry function from a stack of its own.
    fn identify(&mut self, track: &mut Track, (time, slot): At, id: u64, stack: u32) {
        let Some(role) = self.role(stack) else { return };
        track.entry = stack;
        track.flags &= !UNNAMED;
        track.flags |= match role {
            Role::System if id != 1 => SYSTEM,
            Role::Callback => ALWAYS,
            _ => 0,
        };
        self.passed.push(Step { time, slot, change: Change::Entry { stack } });
    }

    /// A stop by a goroutine that has some flag to attend to.
    #[cold]
    #[inline(never)]
    fn rare_stop(&mut self, track: &mut Track, at: At, id: u64, (state, reason, stack): Opening) {
        if track.flags & UNNAMED != 0 {
            self.identify(track, at, id, stack);
        }
        // Between callbacks, a C thread's goroutine is in a syscall with no stack. In the old
        // format, one that is made ready for them goes there without having run.
        if track.flags & (UNNAMED | NOT_RUN) != 0 && state == State::Syscall {
            self.leave_off(track, at.1, id);
        }
        self.turn(track, at, false, (state, reason, stack));
    }

    #[cold]
    #[inline(never)]
    fn pass(&mut self, track: &mut Track, (time, slot): At, state: State, reason: u32, stack: u32) {
        track.since = track.since.max(time);
        if state == State::Running {
            (track.state, track.flags) = (state, track.flags & !UNTIL_RUN);
        }
        self.passed.push(Step { time, slot, change: change_to(state, reason, stack) });
    }

    /// Ends the open stretch and begins another. `may_count` is false where it must be running.
    #[inline(always)]
    fn turn(
        &mut self,
        track: &mut Track,
        at: At,
        may_count: bool,
        (state, reason, stack): Opening,
    ) {
        if track.flags & PASSING != 0 {
            return self.pass(track, at, state, reason, stack);
        }
        let time = at.0.max(track.since);
        if may_count && self.wanted[track.state as usize] {
            self.count(track, time);
        }
        (track.since, track.state) = (time, state);
        if state == State::Running {
            track.flags &= !NOT_RUN;
        } else {
            (track.reason, track.stack) = (reason, stack);
        }
    }

    #[inline(always)]
    fn count(&mut self, track: &Track, end: u64) {
        let Some((start, end)) = Clip::apply(&self.clip, track.since, end) else { return };
        let tag = track.reason << 4
            | (track.state as u32) << 2
            | u32::from(track.flags & (SYSTEM | NOT_RUN));
        let (last_tag, sum) =
            self.recent[track.stack as usize][usize::from(track.state == State::Runnable)];
        let sum = if last_tag == tag { sum } else { self.find_sum(track, tag) };
        self.sums[sum as usize].add(start, end - start);
    }

    #[cold]
    #[inline(never)]
    fn find_sum(&mut self, track: &Track, tag: u32) -> u32 {
        let recent =
            &mut self.recent[track.stack as usize][usize::from(track.state == State::Runnable)];
        // Nearly every stack has one tag only, and never comes into the map.
        if recent.0 != 0 {
            self.sum_of.insert((track.stack, recent.0), recent.1);
        }
        let sum = self.sum_of.get(&(track.stack, tag)).copied().unwrap_or_else(|| {
            self.sums.push(Stat::new(self.statistics));
            self.samples.push(*track);
            self.sums.len() as u32 - 1
        });
        *recent = (tag, sum);
        sum
    }
}

/// The change that opens a stretch. It names no waker, of whom the ledger may not have heard.
#[inline(always)]
fn change_to(state: State, reason: u32, stack: u32) -> Change<u32, u32> {
    match state {
        State::Running => Change::Run,
        State::Runnable if reason == 0 => Change::Wake { by: NOBODY, stack },
        state => Change::Stop { state, reason, stack },
    }
}

impl Observer for Tally<'_> {
    type Track = Track;

    #[inline(always)]
    fn observe(&mut self, track: &mut Track, id: u64, step: RawStep) {
        let Step { time, slot, change } = step;
        match change {
            Change::Found { state, .. } => {
                let passing = if state == State::Running { 0 } else { UNTIL_RUN };
                *track = Track { flags: KNOWN | UNNAMED | passing, ..Track::default() };
                self.passed.push(step);
            }
            Change::Created { state: State::Syscall, .. } => {
                *track = Track { flags: KNOWN | ALWAYS, ..Track::default() };
                self.passed.push(step);
            }
            Change::Created { state, start, stack, .. } => {
                let flags =
                    NOT_RUN | if self.role(start) == Some(Role::System) { SYSTEM } else { 0 };
                let (reason, stack) =
                    if state == State::Blocked { (COROUTINE_REASON, start) } else { (0, stack) };
                *track = Track { since: time, stack, reason, entry: start, state, flags };
            }
            Change::Entry { stack } => self.identify(track, (time, slot), id, stack),
            Change::Run => self.turn(track, (time, slot), true, (State::Running, 0, 0)),
            Change::Wake { stack, .. } => {
                self.turn(track, (time, slot), true, (State::Runnable, 0, stack))
            }
            Change::Stop { state, reason, stack }
                if track.flags & (UNNAMED | NOT_RUN | PASSING) == 0 =>
            {
                self.turn(track, (time, slot), false, (state, reason, stack));
            }
            Change::Stop { state, reason, stack } => {
                self.rare_stop(track, (time, slot), id, (state, reason, stack))
            }
            Change::Exit if track.flags & KNOWN != 0 => {
                if track.state == State::Syscall {
                    self.leave_off(track, slot, id);
                }
                self.passed.push(step);
            }
            Change::Exit | Change::Adopted { .. } | Change::Annotate(_) => {}
        }
    }

    /// Tells the ledger of the goroutine's open stretch, and leaves the goroutine to it.
    #[inline(never)]
    fn leave_off(&mut self, track: &mut Track, slot: Slot, id: u64) {
        let Track { since, stack, reason, entry, state, flags } = *track;
        let mut pass = |change| self.passed.push(Step { time: since, slot, change });
        if flags & KNOWN == 0 {
            pass(Change::Adopted { id, ran: flags & NOT_RUN == 0 });
            pass(Change::Entry { stack: entry });
        }
        if flags & PASSING == 0 {
            pass(change_to(state, reason, stack));
        }
        track.flags |= KNOWN | ALWAYS;
    }

    fn is_full(&self) -> bool {
        self.passed.len() > MOST_PASSED
    }
}
