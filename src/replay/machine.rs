//! The goroutine state machine: what each event requires, and what it changes.

use super::goroutines::{Goroutines, LaneId};
use super::lane::Run;
use super::step::{Change, NOBODY, Observer, Slot, Step};
use crate::generation::{COROUTINE_REASON, Clock, Tables};
use crate::wire::event::{Annotation, State, Visitor};
use crate::wire::legacy;

/// What all lanes of a replay share.
pub struct Machine<'a> {
    pub tables: &'a Tables<'a>,
    pub clock: Clock,
    pub goroutines: Goroutines,
    pub ready: Vec<LaneId>,
    /// No event after this tick is applied yet.
    pub horizon: u64,
    /// Events go in the order of their timestamps.
    pub by_time: bool,
    /// What the event that last halted a lane needs.
    pub need: Need,
}

#[derive(Clone, Copy, Default)]
pub struct Need {
    pub ticks: u64,
    pub slot: Slot,
    pub seq: u64,
    pub state: State,
}

/// Why an event was not applied.
#[derive(Clone, Copy)]
pub enum Halt {
    /// It lies past the horizon.
    Later,
    /// Its goroutine has not come so far.
    NotDue,
    /// From here on, only timestamps tell the order.
    NeedsTimeOrder,
    WrongState,
    OutOfSequence,
    Exists,
    TooManyGoroutines,
    NoSuchStack,
    NoSuchString,
}

/// A lane's turn at the machine. `LEGACY` is whether the trace has the old format.
pub struct Turn<'t, 'a, O, const LEGACY: bool> {
    pub machine: &'t mut Machine<'a>,
    pub observer: &'t mut O,
    pub thread: u64,
    /// The time of the event in hand.
    pub ticks: u64,
    pub current: Slot,
    pub next_batch: Option<&'t Run<'a>>,
}

type Visit = Result<(), Halt>;

/// A halt that is not an error leaves everything as it was, so the event can be read again.
impl<O: Observer, const LEGACY: bool> Visitor for Turn<'_, '_, O, LEGACY> {
    type Halt = Halt;

    #[inline(always)]
    fn tick(&mut self, delta: u64) -> Visit {
        self.ticks = self.ticks.saturating_add(delta);
        if self.ticks > self.machine.horizon { Err(Halt::Later) } else { Ok(()) }
    }

    #[inline(always)]
    fn status(&mut self, g: u64, thread: u64, state: State, stack: u64) -> Visit {
        let (slot, stack) = (self.slot(g)?, self.stack(stack)?);
        if self.machine.goroutines[slot].state != Some(state) {
            self.appear(slot, state)?;
            self.emit(slot, Change::Found { id: g, state, stack });
        }
        if state == State::Running || (state == State::Syscall && thread == self.thread) {
            self.current = slot;
        }
        Ok(())
    }

    #[inline(always)]
    fn create(&mut self, g: u64, state: State, start: u64, stack: u64) -> Visit {
        let (slot, start, stack) = (self.slot(g)?, self.stack(start)?, self.stack(stack)?);
        self.appear(slot, state)?;
        self.emit(slot, Change::Created { id: g, state, start, by: self.current, stack });
        Ok(())
    }

    #[inline(always)]
    fn create_in_syscall(&mut self, g: u64) -> Visit {
        // Callbacks share one ID in turn, and each one's sequence starts again from zero.
        if !self.machine.by_time {
            return Err(Halt::NeedsTimeOrder);
        }
        self.current = NOBODY;
        self.create(g, State::Syscall, 0, 0)?;
        self.current = self.slot(g)?;
        Ok(())
    }

    #[inline(always)]
    fn start(&mut self, g: u64, seq: Option<u64>) -> Visit {
        if self.current != NOBODY {
            return Err(Halt::WrongState);
        }
        self.current = self.advance(g, seq, State::Runnable, State::Running)?;
        self.emit(self.current, Change::Run);
        Ok(())
    }

    #[inline(always)]
    fn exit(&mut self, from: State) -> Visit {
        let slot = self.leave(from, None)?;
        self.emit(slot, Change::Exit);
        Ok(())
    }

    #[inline(always)]
    fn stop(&mut self, to: State, reason: u64, stack: u64) -> Visit {
        let reason = if LEGACY { reason as u32 } else { self.string(reason)? };
        let stack = self.stack(stack)?;
        let slot = self.leave(State::Running, Some(to))?;
        self.emit(slot, Change::Stop { state: to, reason, stack });
        Ok(())
    }

    #[inline(always)]
    fn unblock(&mut self, g: u64, seq: Option<u64>, stack: u64) -> Visit {
        let stack = self.stack(stack)?;
        let slot = self.advance(g, seq, State::Blocked, State::Runnable)?;
        self.emit(slot, Change::Wake { by: self.current, stack });
        Ok(())
    }

    #[inline(always)]
    fn switch(&mut self, g: u64, seq: u64, exit: bool) -> Visit {
        let next = self.advance(g, Some(seq), State::Blocked, State::Running)?;
        self.emit(next, Change::Wake { by: self.current, stack: 0 });
        if exit {
            self.exit(State::Running)?;
        } else {
            let slot = self.leave(State::Running, Some(State::Blocked))?;
            self.emit(
                slot,
                Change::Stop { state: State::Blocked, reason: COROUTINE_REASON, stack: 0 },
            );
        }
        self.current = next;
        self.emit(next, Change::Run);
        Ok(())
    }

    #[inline(always)]
    fn syscall_begin(&mut self, stack: u64) -> Visit {
        let stack = self.stack(stack)?;
        self.stay(State::Running, State::Syscall)?;
        self.emit(self.current, Change::Stop { state: State::Syscall, reason: 0, stack });
        Ok(())
    }

    #[inline(always)]
    fn syscall_end(&mut self, to: State) -> Visit {
        if to == State::Running {
            self.stay(State::Syscall, to)?;
            self.emit(self.current, Change::Run);
        } else {
            let slot = self.leave(State::Syscall, Some(to))?;
            self.emit(slot, Change::Wake { by: NOBODY, stack: 0 });
        }
        Ok(())
    }

    #[inline(always)]
    fn annotate(&mut self, annotation: Annotation<u64>) -> Visit {
        let annotation = annotation.rename(|name| self.string(name))?;
        self.stay(State::Running, State::Running)?;
        self.emit(self.current, Change::Annotate(annotation));
        Ok(())
    }

    #[inline(always)]
    fn legacy_syscall(&mut self, stack: u64, rest: &[u8]) -> Visit {
        let stack = self.stack(stack)?;
        self.stay(State::Running, State::Running)?;
        self.emit(self.current, Change::Stop { state: State::Syscall, reason: 0, stack });
        if rest.first().or_else(|| self.next_batch?.bytes.first()) != Some(&legacy::HANDOFF) {
            // The trace does not say how long it took. Go's tool counts 1 ns.
            let time = self.machine.clock.nanos(self.ticks) + 1;
            self.observer.observe(Step { time, slot: self.current, change: Change::Run });
        }
        Ok(())
    }

    #[inline(always)]
    fn legacy_handoff(&mut self) -> Visit {
        self.leave(State::Running, Some(State::Blocked)).map(drop)
    }

    #[inline(always)]
    fn legacy_return(&mut self, g: u64, seq: Option<u64>, ticks: u64) -> Visit {
        let slot = self.advance(g, seq, State::Blocked, State::Runnable)?;
        let time =
            self.machine.clock.nanos(if ticks == 0 { self.ticks } else { ticks.min(self.ticks) });
        self.observer.observe(Step { time, slot, change: Change::Wake { by: NOBODY, stack: 0 } });
        Ok(())
    }

    #[inline(always)]
    fn legacy_status(&mut self, g: u64, state: State) -> Visit {
        let slot = self.advance(g, None, State::Runnable, State::Blocked)?;
        self.emit(slot, Change::Stop { state, reason: 0, stack: 0 });
        Ok(())
    }
}

impl<O: Observer, const LEGACY: bool> Turn<'_, '_, O, LEGACY> {
    #[inline(always)]
    fn emit(&mut self, slot: Slot, change: Change<u32, u32>) {
        self.observer.observe(Step { time: self.machine.clock.nanos(self.ticks), slot, change });
    }

    #[inline(always)]
    fn appear(&mut self, slot: Slot, state: State) -> Result<(), Halt> {
        let Machine { goroutines, ready, .. } = self.machine;
        if goroutines[slot].state.replace(state).is_some() {
            return Err(Halt::Exists);
        }
        goroutines[slot].seq = 0;
        goroutines.unpark(slot, ready);
        Ok(())
    }

    /// Moves `g` on by its event number `seq`, if that is due.
    #[inline(always)]
    fn advance(&mut self, g: u64, seq: Option<u64>, from: State, to: State) -> Result<Slot, Halt> {
        let slot = self.slot(g)?;
        let Machine { goroutines, ready, need, .. } = self.machine;
        let goroutine = &mut goroutines[slot];
        let due = goroutine.seq.wrapping_add(1);
        if goroutine.state == Some(from) && seq.is_none_or(|seq| seq == due) {
            (goroutine.seq, goroutine.state) = (due, Some(to));
            if to != State::Running {
                goroutines.unpark(slot, ready);
            }
            return Ok(slot);
        }
        let seq = seq.ok_or(Halt::WrongState)?;
        // Only a goroutine that is on a thread changes state with no new number.
        let off_thread = matches!(goroutine.state, Some(State::Runnable | State::Blocked));
        if goroutine.state.is_some() && (seq < due || (seq == due && off_thread)) {
            return Err(Halt::OutOfSequence);
        }
        (need.slot, need.seq, need.state) = (slot, seq, from);
        Err(Halt::NotDue)
    }

    /// Changes the current goroutine's state, and keeps it on the thread.
    #[inline(always)]
    fn stay(&mut self, from: State, to: State) -> Result<(), Halt> {
        let state = &mut self.machine.goroutines[self.current].state;
        if *state != Some(from) {
            return Err(Halt::WrongState);
        }
        *state = Some(to);
        Ok(())
    }

    /// Takes the current goroutine off the thread, into state `to` or out of existence.
    #[inline(always)]
    fn leave(&mut self, from: State, to: Option<State>) -> Result<Slot, Halt> {
        self.stay(from, to.unwrap_or(from))?;
        let slot = std::mem::replace(&mut self.current, NOBODY);
        let Machine { goroutines, ready, .. } = self.machine;
        match to {
            Some(_) => goroutines.unpark(slot, ready),
            None => goroutines.remove(slot),
        }
        Ok(slot)
    }

    #[inline(always)]
    fn slot(&mut self, g: u64) -> Result<Slot, Halt> {
        self.machine.goroutines.slot(g).ok_or(Halt::TooManyGoroutines)
    }

    #[inline(always)]
    fn stack(&self, id: u64) -> Result<u32, Halt> {
        self.machine.tables.stack_index(id).ok_or(Halt::NoSuchStack)
    }

    #[inline(always)]
    fn string(&self, id: u64) -> Result<u32, Halt> {
        self.machine.tables.string_index(id).ok_or(Halt::NoSuchString)
    }
}
