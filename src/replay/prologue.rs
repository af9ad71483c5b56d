//! The opening of an old-format trace, which lists the goroutines that already exist.
//!
//! It is written as if the goroutine that starts the trace created them all: a creation for
//! each, a second event for those that are not runnable, and last its own start.

use super::machine::{Halt, Machine};
use super::step::{Change, NOBODY, Observer, Slot, Step};
use super::thread::ThreadEvents;
use crate::wire::event::{State, Unread, Visit, Visitor};
use crate::wire::legacy;

struct Prologue<'p, 'a, T> {
    machine: &'p mut Machine<'a, T>,
    ticks: u64,
    /// Each goroutine's state, its start stack, and when the state was given, by slot from 1.
    found: Vec<(State, u32, u64)>,
    starter: Slot,
}

/// Which thread has the prologue. Clocks may disagree, so it need not be the earliest; but it
/// opens by creating the oldest goroutine.
pub fn find(threads: &[ThreadEvents<'_>]) -> Option<usize> {
    let oldest = |(index, thread): (usize, &ThreadEvents<'_>)| {
        let Err(Unread::Halted(first)) = legacy::events(thread.run.bytes, &mut FirstCreated) else {
            return None;
        };
        Some((first?, index))
    };
    threads.iter().enumerate().filter_map(oldest).min().map(|(_, index)| index)
}

/// Stops at the first event about a goroutine, with the ID if that is a creation.
struct FirstCreated;

impl Visitor for FirstCreated {
    type Halt = Option<u64>;

    fn tick(&mut self, _: u64) -> Visit<Self> {
        Ok(())
    }

    fn unhandled(&mut self) -> Visit<Self> {
        Err(None)
    }

    fn create(&mut self, g: u64, _: State, _: u64, _: u64) -> Visit<Self> {
        Err(Some(g))
    }
}

/// Returns whether it saw the prologue's end.
pub fn replay<O: Observer>(
    thread: &mut ThreadEvents<'_>,
    machine: &mut Machine<'_, O::Track>,
    observer: &mut O,
) -> Result<bool, Halt> {
    let mut prologue = Prologue { machine, ticks: 0, found: Vec::new(), starter: NOBODY };
    loop {
        prologue.ticks = thread.run.ticks;
        let Err(stop) = legacy::events(thread.run.bytes, &mut prologue);
        thread.run = thread.run.rest(prologue.machine.resume);
        match stop {
            Unread::Malformed(_) if thread.run.bytes.is_empty() => match thread.ahead.next() {
                Some(run) => thread.run = run,
                None => break,
            },
            // Whatever does not belong in a prologue is left for the replay proper.
            Unread::Halted(Halt::Later) | Unread::Malformed(_) => break,
            Unread::Halted(halt) => return Err(halt),
        }
    }
    thread.current = prologue.starter;
    let Machine { goroutines, clock, .. } = prologue.machine;
    for (slot, (state, start, ticks)) in (1..).zip(prologue.found) {
        let time = clock.nanos(ticks);
        goroutines[slot].show(
            observer,
            Step { time, slot, from: None, change: Change::Found { state, stack: 0 } },
        );
        goroutines[slot].show(
            observer,
            Step { time, slot, from: None, change: Change::Entry { stack: start } },
        );
    }
    Ok(prologue.starter != NOBODY)
}

impl<T: Copy + Default> Prologue<'_, '_, T> {
    fn restate(&mut self, g: u64, state: State) -> Result<Slot, Halt> {
        let goroutines = &mut self.machine.goroutines;
        let slot = goroutines.slot(g).ok_or(Halt::TooManyGoroutines)?;
        let Some(found @ (State::Runnable, ..)) = self.found.get_mut(slot as usize - 1) else {
            return Err(Halt::WrongState);
        };
        found.0 = state;
        found.2 = self.ticks;
        goroutines[slot].seq = 1;
        goroutines[slot].state = Some(state);
        Ok(slot)
    }
}

impl<T: Copy + Default> Visitor for Prologue<'_, '_, T> {
    type Halt = Halt;

    fn at(&mut self, input: &[u8]) -> Visit<Self> {
        self.machine.resume = (self.ticks, input.len());
        if self.starter == NOBODY { Ok(()) } else { Err(Halt::Later) }
    }

    fn tick(&mut self, delta: u64) -> Visit<Self> {
        self.ticks = self.ticks.saturating_add(delta);
        if self.ticks > self.machine.clock.last_ticks() { Err(Halt::Later) } else { Ok(()) }
    }

    fn unhandled(&mut self) -> Visit<Self> {
        Err(Halt::Later)
    }

    fn create(&mut self, g: u64, state: State, start: u64, _: u64) -> Visit<Self> {
        let Machine { goroutines, tables, .. } = self.machine;
        let slot = goroutines.slot(g).ok_or(Halt::TooManyGoroutines)?;
        if goroutines[slot].state.replace(state).is_some() {
            return Err(Halt::Exists);
        }
        self.found.push((state, tables.stack_index(start).ok_or(Halt::NoSuchStack)?, self.ticks));
        Ok(())
    }

    fn legacy_status(&mut self, g: u64, state: State) -> Visit<Self> {
        self.restate(g, state).map(drop)
    }

    fn start(&mut self, g: u64, _: Option<u64>) -> Visit<Self> {
        self.starter = self.restate(g, State::Running)?;
        Ok(())
    }
}
