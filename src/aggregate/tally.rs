//! The fast path: adds up one replay's waits by stack, knowing nothing of other generations.
//!
//! Once a goroutine has run in this replay, its waits here count whatever came before, so they
//! are summed on the spot. Its steps up to that run, and the last one, are passed on to the
//! ledger, which joins them to the neighbouring generations.

use foldhash::HashMap;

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

/// Who accounts for a goroutine.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Keeper {
    /// No goroutine is in this slot.
    #[default]
    Nobody,
    /// We do, and the ledger has not heard of it.
    Tally,
    /// We do, and the ledger takes it to be running.
    Both,
    /// The ledger does, until it runs.
    LedgerUntilRun,
    /// The ledger does: a cgo callback, whose waits a later generation may take back.
    Ledger,
}

#[derive(Clone, Copy, Default)]
struct Track {
    id: u64,
    since: u64,
    /// The stack that the open stretch is counted under.
    stack: u32,
    reason: u32,
    /// A stack whose root is the entry function, or zero.
    entry: u32,
    state: State,
    keeper: Keeper,
    /// [`SYSTEM`] and [`NOT_RUN`].
    flags: u8,
}

const SYSTEM: u8 = 1;
const NOT_RUN: u8 = 2;

struct Cell {
    /// Any goroutine's track as it stood in one of these waits.
    like: Track,
    stat: Stat,
}

pub struct Tally<'a> {
    tables: &'a Tables<'a>,
    /// By state.
    wanted: [bool; 4],
    clip: Option<Clip>,
    statistics: bool,
    tracks: Vec<Track>,
    roles: Memo<Role>,
    cells: Vec<Cell>,
    cell_of: HashMap<(u32, u32), u32>,
    /// Two for each stack: the tag last seen with it and that cell, for runnable and for the rest.
    recent: Vec<(u32, u32)>,
    passed: Vec<RawStep>,
}

/// What a tally hands on, in trace-wide IDs.
pub struct Summary {
    pub sums: Vec<(Site, Stat)>,
    pub steps: Vec<Step>,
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
            clip: Some(options.clip).filter(|&clip| clip != Clip::NONE),
            statistics: options.statistics,
            tracks: Vec::new(),
            roles: Memo::default(),
            cells: Vec::new(),
            cell_of: HashMap::default(),
            // No wait has the tag zero, which would be running.
            recent: vec![(0, 0); 2 * tables.stack_count()],
            passed: Vec::new(),
        }
    }

    pub fn finish(
        mut self,
        linker: &mut Linker<'_>,
        symbols: &Symbols,
        options: &Options,
    ) -> Summary {
        for slot in 0..self.tracks.len() {
            if matches!(self.tracks[slot].keeper, Keeper::Tally | Keeper::Both) {
                self.hand_over(slot as Slot);
            }
        }
        let (kinds, mut reasons) = (Kinds::counted(options), Reasons::new(symbols));
        let sums = self.cells.into_iter().filter_map(|Cell { like, stat }| {
            let (kind, reason) = reasons.classify(symbols, like.state, linker.name(like.reason));
            let stack = kinds.has(kind).then(|| linker.stack(like.stack))?;
            let span = if like.flags & NOT_RUN == 0 { Span::Inside } else { Span::BeforeFirstRun };
            let system = like.flags & SYSTEM != 0;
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
            Some((site, stat))
        });
        let sums = sums.collect();
        Summary { sums, steps: self.passed.into_iter().map(|step| step.link(linker)).collect() }
    }

    /// Tells the ledger of a goroutine's open stretch, and leaves the goroutine to it.
    fn hand_over(&mut self, slot: Slot) {
        let Track { id, since, stack, reason, entry, state, keeper, flags } =
            self.tracks[slot as usize];
        let mut pass = |change| self.passed.push(Step { time: since, slot, change });
        if keeper == Keeper::Tally {
            pass(Change::Adopted { id, ran: flags & NOT_RUN == 0 });
            pass(Change::Entry { stack: entry });
        }
        pass(match state {
            State::Running => Change::Run,
            State::Runnable if reason == 0 => Change::Wake { by: NOBODY, stack },
            state => Change::Stop { state, reason, stack },
        });
        self.tracks[slot as usize].keeper = Keeper::Ledger;
    }

    #[inline(always)]
    fn seat(&mut self, slot: Slot, track: Track) {
        if self.tracks.len() <= slot as usize {
            self.tracks.resize(slot as usize + 1, Track::default());
        }
        self.tracks[slot as usize] = track;
    }

    #[inline(always)]
    fn role(&mut self, stack: u32, id: u64) -> Role {
        if id == 1 { Role::Program } else { self.roles.get(stack, || self.tables.role(stack)) }
    }

    /// Learns an inherited goroutine's entry function from the first stack of its own.
    #[cold]
    fn identify(&mut self, time: u64, slot: Slot, stack: u32) {
        let role = self.role(stack, self.tracks[slot as usize].id);
        let track = &mut self.tracks[slot as usize];
        track.entry = stack;
        track.flags |= if role == Role::System { SYSTEM } else { 0 };
        if track.keeper != Keeper::Tally {
            self.passed.push(Step { time, slot, change: Change::Entry { stack } });
        }
        if role == Role::Callback && track.keeper == Keeper::Both {
            track.keeper = Keeper::Ledger;
        }
    }

    #[inline(never)]
    fn pass(&mut self, mut step: RawStep) {
        let track = &mut self.tracks[step.slot as usize];
        match &mut step.change {
            Change::Run if track.keeper == Keeper::LedgerUntilRun => {
                (track.keeper, track.state, track.since) =
                    (Keeper::Both, State::Running, step.time.max(track.since));
            }
            Change::Exit => track.keeper = Keeper::Nobody,
            // The waker may be one that the ledger has not heard of.
            Change::Wake { by, .. } => (*by, track.since) = (NOBODY, step.time),
            _ => {}
        }
        self.passed.push(step);
    }

    /// Ends the open stretch and begins another. `may_count` is false where it must be running.
    #[inline(always)]
    fn turn(&mut self, step: RawStep, may_count: bool, state: State, reason: u32, stack: u32) {
        let track = &mut self.tracks[step.slot as usize];
        if !matches!(track.keeper, Keeper::Tally | Keeper::Both) {
            return self.pass(step);
        }
        let (before, time) = (*track, step.time.max(track.since));
        (track.since, track.state, track.reason, track.stack) = (time, state, reason, stack);
        if state == State::Running {
            track.flags &= !NOT_RUN;
        }
        if may_count && self.wanted[before.state as usize] {
            self.count(before, time);
        }
    }

    /// The running goroutine stops, with a stack of its own.
    #[inline(always)]
    fn stop(&mut self, step: RawStep, state: State, reason: u32, stack: u32) {
        let track = &self.tracks[step.slot as usize];
        if track.entry == 0 && stack != 0 {
            self.identify(step.time, step.slot, stack);
        } else if track.flags & NOT_RUN != 0 && track.keeper == Keeper::Tally {
            // An old-format goroutine made for cgo callbacks, which may never run.
            self.hand_over(step.slot);
        }
        self.turn(step, false, state, reason, stack);
    }

    #[inline(always)]
    fn count(&mut self, track: Track, end: u64) {
        let clipped = match &self.clip {
            Some(clip) => clip.apply(track.since, end),
            None => Some((track.since, end)),
        };
        let Some((start, end)) = clipped else { return };
        let tag = track.reason << 4 | (track.state as u32) << 2 | u32::from(track.flags);
        let place = 2 * track.stack as usize + usize::from(track.state == State::Runnable);
        if self.recent[place].0 != tag {
            self.recent[place] = (tag, self.cell(track, tag));
        }
        self.cells[self.recent[place].1 as usize].stat.add(start, end - start);
    }

    #[inline(never)]
    fn cell(&mut self, like: Track, tag: u32) -> u32 {
        *self.cell_of.entry((like.stack, tag)).or_insert_with(|| {
            self.cells.push(Cell { like, stat: Stat::new(self.statistics) });
            self.cells.len() as u32 - 1
        })
    }
}

impl Observer for Tally<'_> {
    #[inline(always)]
    fn observe(&mut self, step: RawStep) {
        let Step { time, slot, change } = step;
        match change {
            Change::Found { id, state, .. } => {
                let keeper =
                    if state == State::Running { Keeper::Both } else { Keeper::LedgerUntilRun };
                self.seat(slot, Track { id, keeper, ..Track::default() });
                self.pass(step);
            }
            Change::Created { id, state: State::Syscall, .. } => {
                self.seat(slot, Track { id, keeper: Keeper::Ledger, ..Track::default() });
                self.pass(step);
            }
            Change::Created { id, state, start, stack, .. } => {
                let flags = NOT_RUN | if self.role(start, id) == Role::System { SYSTEM } else { 0 };
                let (reason, stack) =
                    if state == State::Blocked { (COROUTINE_REASON, start) } else { (0, stack) };
                self.seat(
                    slot,
                    Track {
                        id,
                        since: time,
                        stack,
                        reason,
                        entry: start,
                        state,
                        keeper: Keeper::Tally,
                        flags,
                    },
                );
            }
            Change::Entry { stack } => self.identify(time, slot, stack),
            Change::Run => self.turn(step, true, State::Running, 0, 0),
            Change::Wake { stack, .. } => self.turn(step, true, State::Runnable, 0, stack),
            Change::Stop { state, reason, stack } => self.stop(step, state, reason, stack),
            Change::Exit => {
                let track = self.tracks[slot as usize];
                if track.state == State::Syscall
                    && track.keeper == Keeper::Both
                    && self.wanted[State::Syscall as usize]
                {
                    self.count(track, time.max(track.since));
                }
                match track.keeper {
                    Keeper::Tally => self.tracks[slot as usize].keeper = Keeper::Nobody,
                    _ => self.pass(step),
                }
            }
            Change::Adopted { .. } | Change::Annotate(_) => {}
        }
    }

    fn is_full(&self) -> bool {
        self.passed.len() > MOST_PASSED
    }
}
