//! Decides which thread runs next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::assumed::Edges;
use super::goroutines::{Goroutines, ThreadIndex};
use super::machine::{Halt, Machine, Need, Turn};
use super::prologue;
use super::step::{Change, NOBODY, Observer, Slot, Standing, Step};
use super::thread::{Run, ThreadEvents};
use crate::damage::{Cause, Suspect};
use crate::generation::{Flaw, Generation, RESIDENT_BYTES, Tables};
use crate::memory::BufferPool;
use crate::wire::event::{self, Unread};
use crate::wire::legacy;

/// How closely steps of different goroutines follow the clock.
#[derive(Clone, Copy)]
pub enum Order {
    /// Not at all, which is fastest.
    Causal,
    /// Each [`Replay::advance`] covers every thread up to one time, so that a pause between two
    /// of them cuts the generation by time, as slices do.
    Windowed,
}

/// How much of a generation a replay has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    FirstSlice,
    LaterSlice,
}

/// Among many threads, replays release their mapped pages so often that they hold about this much in all.
const ALL_RESIDENT_BYTES: u64 = 128 << 20;
const WINDOW_NANOS: u64 = 1_000_000;
/// No real window has as many.
const WINDOW_BYTES: u64 = 2 << 20;

/// The reading of one generation or slice, which can pause and go on.
pub struct Replay<'a, O: Observer> {
    generation: &'a Generation<'a>,
    machine: Machine<'a, O::Track>,
    threads: Vec<ThreadEvents<'a>>,
    /// What each thread that is parked waits for.
    parked: Vec<Option<Need>>,
    /// Threads whose next event is past the horizon, by its time.
    later: BinaryHeap<Reverse<(u64, ThreadIndex)>>,
    window_ticks: u64,
    started: bool,
    last_ticks: u64,
    read_bytes: u64,
    released_bytes: u64,
    /// Releasing less than the threads have in hand would only fault it in again.
    resident_bytes: u64,
    extent: Extent,
    edges: Edges,
}

impl<'a, O: Observer> Replay<'a, O> {
    pub fn new(generation: &'a Generation<'a>, tables: &'a Tables<'a>, order: Order) -> Self {
        Self::of(generation, tables, order, ThreadEvents::all(generation), Extent::Whole)
    }

    pub(super) fn of(
        generation: &'a Generation<'a>,
        tables: &'a Tables<'a>,
        order: Order,
        threads: Vec<ThreadEvents<'a>>,
        extent: Extent,
    ) -> Self {
        let clock = generation.clock;
        let goroutines = Goroutines::new(threads.len());
        let by_time = !generation.version.is_legacy() && tables.has_callbacks();
        let in_hand: usize = threads.iter().map(|thread| thread.run.bytes.len()).sum();
        let share = ALL_RESIDENT_BYTES / rayon::current_num_threads() as u64;
        Self {
            generation,
            machine: Machine {
                tables,
                plain_stacks: tables.plain_stacks(),
                clock,
                goroutines,
                ready: Default::default(),
                horizon: 0,
                by_time,
                need: Default::default(),
                resume: Default::default(),
            },
            parked: vec![None; threads.len()],
            later: threads
                .iter()
                .zip(0..)
                .map(|(thread, id)| Reverse((thread.run.ticks, id)))
                .collect(),
            threads,
            window_ticks: match order {
                Order::Causal => u64::MAX,
                Order::Windowed => clock.ticks_in(WINDOW_NANOS),
            },
            started: false,
            last_ticks: 0,
            read_bytes: 0,
            released_bytes: 0,
            resident_bytes: share.min(RESIDENT_BYTES).max(in_hand as u64),
            extent,
            edges: Edges::default(),
        }
    }

    /// How many bytes of events are left.
    pub fn bytes(&self) -> usize {
        let runs = self
            .threads
            .iter()
            .flat_map(|thread| thread.ahead.as_slice().iter().chain([&thread.run]));
        runs.map(|run| run.bytes.len()).sum()
    }

    /// Replays some more, and says whether any is left.
    pub fn advance(&mut self, observer: &mut O) -> Result<bool, Flaw> {
        if !std::mem::replace(&mut self.started, true) {
            self.start(observer)?;
        }
        if self.machine.ready.is_empty() && !self.assume(observer) && !self.open_window()? {
            return match self.first_parked(|_| true) {
                Some((thread, _)) => {
                    Err(self.flaw(thread, "an event that waits for one that never comes"))
                }
                None => Ok(false),
            };
        }
        let is_causal = self.window_ticks == u64::MAX;
        let is_quick =
            |machine: &Machine<'_, _>| is_causal && !machine.by_time && machine.clock.is_whole();
        // A window is finished if it can be, so that a pause falls at one time in every thread.
        let grace = if is_causal { 0 } else { self.read_bytes + WINDOW_BYTES };
        while (self.read_bytes < grace || !observer.is_full())
            && let Some(thread) = self.machine.ready.pop()
        {
            if self.generation.version.is_legacy() {
                self.run::<true, false>(thread, observer)?;
            } else if is_quick(&self.machine)
                && self.threads[thread as usize].run.ticks <= self.machine.horizon
            {
                self.run::<false, true>(thread, observer)?;
            } else {
                self.run::<false, false>(thread, observer)?;
            }
        }
        Ok(true)
    }

    /// Replays until the observer is full, and says whether that reached the end.
    pub fn finish(&mut self, observer: &mut O) -> Result<bool, Flaw> {
        while self.advance(observer)? {
            if observer.is_full() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn reuse(&mut self, buffers: &BufferPool) {
        self.machine.goroutines.reuse(buffers);
    }

    pub fn retire(self, buffers: &BufferPool) {
        self.machine.goroutines.retire(buffers);
    }

    /// The time of the last event so far.
    pub fn end(&self) -> u64 {
        self.machine.clock.nanos(self.last_ticks)
    }

    /// The ID and track of the goroutine in a slot, if it is alive.
    pub fn track(&mut self, slot: Slot) -> Option<(u64, &mut O::Track)> {
        let goroutine = &mut self.machine.goroutines[slot];
        goroutine.state.map(|_| (goroutine.id, &mut goroutine.track))
    }

    fn start(&mut self, observer: &mut O) -> Result<(), Flaw> {
        for id in 0..self.threads.len() {
            if let Some(bound) = self.threads[id].bound {
                let slot = self.machine.goroutines.slot(bound.id);
                let slot =
                    slot.ok_or_else(|| self.halt_flaw(id as ThreadIndex, Halt::TooManyGoroutines))?;
                self.threads[id].current = slot;
                self.edges.bound.0 += 1;
                self.take_on_trust(slot, bound, self.threads[id].run.ticks, observer);
            }
        }
        let has_prologue = self.generation.version.is_legacy() && self.extent != Extent::LaterSlice;
        let Some(first) = has_prologue.then(|| prologue::find(&self.threads)).flatten() else {
            return Ok(());
        };
        let first = first as ThreadIndex;
        match prologue::replay(&mut self.threads[first as usize], &mut self.machine, observer) {
            Ok(false) if self.extent == Extent::FirstSlice => {
                Err(self.flaw(first, "a cut prologue"))
            }
            outcome => outcome.map(drop).map_err(|halt| self.halt_flaw(first, halt)),
        }
    }

    fn first_parked(&self, test: impl Fn(&Need) -> bool) -> Option<(ThreadIndex, Need)> {
        let parked = (0..).zip(&self.parked).filter_map(|(thread, need)| Some((thread, (*need)?)));
        parked.filter(|(_, need)| test(need)).min_by_key(|(_, need)| need.ticks)
    }

    /// Moves the horizon past the earliest event left, if there is one.
    fn open_window(&mut self) -> Result<bool, Flaw> {
        let Some(&Reverse((first, thread))) = self.later.peek() else { return Ok(false) };
        let limit = self.machine.clock.last_ticks();
        if first > limit {
            return Err(self.halt_flaw(thread, Halt::Later));
        }
        let window = if self.machine.by_time { 0 } else { self.window_ticks };
        self.machine.horizon = first.saturating_add(window).min(limit);
        while let Some(&Reverse((ticks, thread))) = self.later.peek()
            && ticks <= self.machine.horizon
        {
            self.later.pop();
            self.machine.ready.push(thread);
        }
        Ok(true)
    }

    /// Runs a thread until it halts or its batch ends.
    #[inline(never)]
    fn run<const LEGACY: bool, const QUICK: bool>(
        &mut self,
        id: ThreadIndex,
        observer: &mut O,
    ) -> Result<(), Flaw> {
        self.parked[id as usize] = None;
        let thread = &mut self.threads[id as usize];
        let version = self.generation.version;
        let input = thread.run.bytes;
        let mut turn = Turn::<O, LEGACY, QUICK> {
            machine: &mut self.machine,
            observer,
            thread: thread.id,
            ticks: thread.run.ticks,
            current: thread.current,
            next_batch: thread.ahead.as_slice().first(),
        };
        let Err(stop) = match LEGACY {
            true => legacy::events(input, &mut turn),
            false => event::events(input, version, &mut turn),
        };
        let current = turn.current;
        let need = Need { ticks: turn.ticks, ..self.machine.need };
        let Run { ticks, bytes: input } = thread.run.rest(self.machine.resume);
        if QUICK && ticks > self.machine.horizon {
            return Err(self.halt_flaw(id, Halt::Later));
        }
        if input.len() < thread.run.bytes.len() {
            self.last_ticks = self.last_ticks.max(ticks);
        }
        self.read_bytes += (thread.run.bytes.len() - input.len()) as u64;
        thread.run.bytes = input;
        thread.run.ticks = ticks;
        thread.current = current;

        let halt = match stop {
            Unread::Halted(halt) => halt,
            Unread::Malformed(_) if input.is_empty() => {
                self.next_batch(id);
                return Ok(());
            }
            Unread::Malformed(cause) => return Err(self.flaw(id, cause)),
        };
        match halt {
            Halt::Later => self.later.push(Reverse((need.ticks, id))),
            Halt::NotDue => {
                self.machine.goroutines.park(id, need.slot, need.seq.unwrap_or(0));
                self.parked[id as usize] = Some(need);
            }
            // With no number, it follows on from this thread's own last event for the goroutine.
            Halt::Unseen if self.extent == Extent::LaterSlice => {
                let goroutine = self.machine.goroutines[need.slot].id;
                let standing = Standing { id: goroutine, seq: None, state: need.state };
                self.take_on_trust(need.slot, standing, need.ticks, observer);
                self.machine.ready.push(id);
            }
            Halt::NeedsTimeOrder if self.extent != Extent::LaterSlice => {
                self.machine.by_time = true;
                self.machine.horizon = 0;
                self.later.push(Reverse((need.ticks, id)));
            }
            halt => return Err(self.halt_flaw(id, halt)),
        }
        Ok(())
    }

    fn next_batch(&mut self, id: ThreadIndex) {
        let thread = &mut self.threads[id as usize];
        if let Some(run) = thread.ahead.next() {
            thread.run = run;
            self.machine.ready.push(id);
        }
        if self.read_bytes - self.released_bytes >= self.resident_bytes {
            self.released_bytes = self.read_bytes;
            self.generation.chunk.release();
        }
    }

    #[cold]
    fn halt_flaw(&self, thread: ThreadIndex, halt: Halt) -> Flaw {
        let cause = match halt {
            Halt::NoSuchStack => return Flaw::missing_entry(self.offset(thread), "stack"),
            Halt::NoSuchString => return Flaw::missing_entry(self.offset(thread), "string"),
            Halt::WrongState | Halt::Unseen => {
                "an event that its goroutine's state does not allow".into()
            }
            Halt::Exists => "a goroutine that appears twice".into(),
            Halt::TooManyGoroutines => {
                Suspect::DistinctCount.of("over the limit of 10 million live goroutines")
            }
            Halt::Later => {
                Suspect::ClockJump.of("a time over the limit of 417 days into the trace")
            }
            Halt::OutOfSequence | Halt::NotDue | Halt::NeedsTimeOrder => {
                Suspect::ClockSkew.of("an event out of its goroutine's sequence")
            }
        };
        self.flaw(thread, cause)
    }

    #[cold]
    fn flaw(&self, thread: ThreadIndex, cause: impl Into<Cause>) -> Flaw {
        Flaw::new(self.offset(thread), cause)
    }

    fn offset(&self, thread: ThreadIndex) -> u64 {
        self.generation.chunk.offset_of(self.threads[thread as usize].run.bytes)
    }
}

/// What a slice needs, which begins with no statuses.
impl<O: Observer> Replay<'_, O> {
    /// Takes a goroutine to have stood so since the slice began.
    fn take_on_trust(&mut self, slot: Slot, standing: Standing, ticks: u64, observer: &mut O) {
        let Machine { goroutines, ready, clock, .. } = &mut self.machine;
        let Standing { seq, state, .. } = standing;
        goroutines[slot].seq = seq.unwrap_or(0);
        goroutines[slot].state = Some(state);
        goroutines.unpark(slot, ready);
        self.edges.assume(standing);
        let time = clock.nanos(ticks.min(clock.last_ticks()));
        goroutines[slot].show(
            observer,
            Step { time, slot, from: None, change: Change::Found { state, stack: 0 } },
        );
    }

    /// Within a generation, a goroutine's status may lie behind. When no thread can run, the
    /// earliest event that waits for one whose number is unknown must be that goroutine's next.
    fn assume(&mut self, observer: &mut O) -> bool {
        if self.extent != Extent::LaterSlice || !self.later.is_empty() {
            return false;
        }
        let goroutines = &self.machine.goroutines;
        let unnumbered = &self.edges.unnumbered;
        let is_unknown = |need: &Need| {
            let goroutine = &goroutines[need.slot];
            goroutine.state.is_none() || unnumbered.contains_key(&goroutine.id)
        };
        let lowest =
            self.first_parked(is_unknown).and_then(|(_, need)| goroutines.first_parked(need.slot));
        let Some((Some(need), seq)) =
            lowest.map(|(thread, seq)| (self.parked[thread as usize], seq))
        else {
            return false;
        };
        let Machine { goroutines, ready, .. } = &mut self.machine;
        let last = seq.wrapping_sub(1);
        let goroutine = &mut goroutines[need.slot];
        if let Some(index) = self.edges.unnumbered.remove(&goroutine.id) {
            self.edges.assumed[index].seq =
                Some(last.wrapping_sub(std::mem::replace(&mut goroutine.seq, last)));
            goroutines.unpark(need.slot, ready);
        } else {
            let standing = Standing { id: goroutine.id, seq: Some(last), state: need.state };
            self.take_on_trust(need.slot, standing, need.ticks, observer);
        }
        true
    }

    pub fn edges(&mut self) -> Edges {
        self.edges.alive = self.machine.goroutines.alive();
        self.edges.bound.1 = self.threads.iter().filter(|thread| thread.current != NOBODY).count();
        std::mem::take(&mut self.edges)
    }
}
