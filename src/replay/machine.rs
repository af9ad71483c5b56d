//! The goroutine state machine: what each event requires, and what it changes.

use super::goroutines::{Goroutines, ThreadIndex};
use super::step::{Change, Logged, NOBODY, Observer, Slot, Step};
use super::thread::Run;
use crate::generation::{COROUTINE_REASON, Clock, Tables};
use crate::memory::fetch;
use crate::wire::event::{Activity, Annotation, Heap, State, Text, Visitor};
use crate::wire::legacy;

/// What all threads of a replay share.
pub struct Machine<'a, T> {
    pub tables: &'a Tables<'a>,
    /// Each stack ID below this is its own index.
    pub plain_stacks: u64,
    pub clock: Clock,
    pub goroutines: Goroutines<T>,
    pub ready: Vec<ThreadIndex>,
    /// No event after this tick is applied yet.
    pub horizon: u64,
    /// Events go in the order of their timestamps.
    pub by_time: bool,
    /// What the event that last halted a thread needs.
    pub need: Need,
    /// The time before the event in hand, and how many bytes there are from its start on. The
    /// hot loop has no registers to spare for these.
    pub resume: (u64, usize),
}

#[derive(Clone, Copy, Default)]
pub struct Need {
    pub ticks: u64,
    pub slot: Slot,
    pub seq: Option<u64>,
    pub state: State,
}

/// Why an event was not applied.
#[derive(Clone, Copy)]
pub enum Halt {
    /// It lies past the horizon.
    Later,
    /// Its goroutine has not come so far.
    NotDue,
    /// It has no number, and its goroutine has not appeared.
    Unseen,
    /// From here on, only timestamps tell the order.
    NeedsTimeOrder,
    WrongState,
    OutOfSequence,
    Exists,
    TooManyGoroutines,
    NoSuchStack,
    NoSuchString,
}

/// A thread's turn at the machine. `LEGACY` is whether the trace has the old format.
///
/// `QUICK` is for ticks that are whole nanoseconds, and no horizon but the limit on a trace's
/// span. Only long deltas are checked against that, so the caller has to check the turn's end.
pub struct Turn<'t, 'a, O: Observer, const LEGACY: bool, const QUICK: bool> {
    pub machine: &'t mut Machine<'a, O::Track>,
    pub observer: &'t mut O,
    pub thread: u64,
    /// The time of the event in hand. In a quick turn it begins within the horizon.
    pub ticks: u64,
    pub current: Slot,
    pub next_batch: Option<&'t Run<'a>>,
}

type Visit = Result<(), Halt>;

impl<T> Machine<'_, T> {
    /// Why an event that needs its goroutine in `state` at number `seq` cannot be applied now.
    #[cold]
    fn defer(&mut self, slot: Slot, seq: Option<u64>, state: State) -> Halt {
        let goroutine = &self.goroutines[slot];
        self.need = Need { ticks: 0, slot, seq, state };
        let Some(seq) = seq else {
            return if goroutine.state.is_none() { Halt::Unseen } else { Halt::WrongState };
        };
        // Only a goroutine that is on a thread changes state with no new number.
        let off_thread = matches!(goroutine.state, Some(State::Runnable | State::Blocked));
        let due = goroutine.seq.wrapping_add(1);
        if goroutine.state.is_some() && (seq < due || (seq == due && off_thread)) {
            return Halt::OutOfSequence;
        }
        Halt::NotDue
    }
}

/// A halt that is not an error leaves everything as it was, so the event can be read again.
impl<O: Observer, const LEGACY: bool, const QUICK: bool> Visitor
    for Turn<'_, '_, O, LEGACY, QUICK>
{
    type Halt = Halt;

    const TAKES_WHOLE_SYSCALLS: bool = QUICK;

    #[inline(always)]
    fn at(&mut self, input: &[u8]) -> Visit {
        // Hundreds of threads read in turns are more streams than the CPU's prefetcher follows.
        fetch(input.as_ptr().wrapping_add(512));
        self.machine.resume = (self.ticks, input.len());
        Ok(())
    }

    #[inline(always)]
    fn tick(&mut self, delta: u64) -> Visit {
        // A batch of short deltas cannot overflow.
        if QUICK && delta < 1 << 35 {
            self.ticks += delta;
            return Ok(());
        }
        self.ticks = self.ticks.saturating_add(delta);
        if self.ticks > self.machine.horizon { Err(Halt::Later) } else { Ok(()) }
    }

    #[inline(always)]
    fn status(&mut self, g: u64, thread: u64, state: State, stack: u64) -> Visit {
        let stack = self.stack(stack)?;
        let slot = self.slot(g)?;
        if self.machine.goroutines[slot].state != Some(state) {
            self.appear(slot, state, Change::Found { state, stack })?;
        }
        if state == State::Running || (state == State::Syscall && thread == self.thread) {
            self.current = slot;
        }
        Ok(())
    }

    #[inline(always)]
    fn create(&mut self, g: u64, state: State, start: u64, stack: u64) -> Visit {
        let start = self.stack(start)?;
        let stack = self.stack(stack)?;
        let slot = self.machine.goroutines.new_slot(g).ok_or(Halt::TooManyGoroutines)?;
        self.appear(slot, state, Change::Created { state, start, by: self.current, stack })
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
        let slot = self.slot(g)?;
        self.advance(slot, seq, State::Runnable, State::Running, self.now(), Change::Run)?;
        self.current = slot;
        Ok(())
    }

    #[inline(always)]
    fn exit(&mut self, from: State) -> Visit {
        self.stay(from, from, Change::Exit)?;
        self.machine.goroutines.remove(std::mem::replace(&mut self.current, NOBODY));
        Ok(())
    }

    #[inline(always)]
    fn stop(&mut self, to: State, reason: u64, stack: u64) -> Visit {
        let reason = if LEGACY { reason as u32 } else { self.string(reason)? };
        self.leave(
            State::Running,
            to,
            Some(Change::Stop { state: to, reason, stack: self.stack(stack)? }),
        )
    }

    #[inline(always)]
    fn unblock(&mut self, g: u64, seq: Option<u64>, stack: u64) -> Visit {
        let wake = Change::Wake { by: self.current, stack: self.stack(stack)? };
        let slot = self.slot(g)?;
        self.advance(slot, seq, State::Blocked, State::Runnable, self.now(), wake)
    }

    #[inline(always)]
    fn switch(&mut self, g: u64, seq: u64, exit: bool) -> Visit {
        let wake = Change::Wake { by: self.current, stack: 0 };
        let next = self.slot(g)?;
        self.advance(next, Some(seq), State::Blocked, State::Running, self.now(), wake)?;
        if exit {
            self.exit(State::Running)?;
        } else {
            let block = Change::Stop { state: State::Blocked, reason: COROUTINE_REASON, stack: 0 };
            self.leave(State::Running, State::Blocked, Some(block))?;
        }
        self.current = next;
        self.run_on(self.now(), State::Runnable);
        Ok(())
    }

    #[inline(always)]
    fn syscall_begin(&mut self, stack: u64) -> Visit {
        let change = Change::Stop { state: State::Syscall, reason: 0, stack: self.stack(stack)? };
        self.stay(State::Running, State::Syscall, change)
    }

    #[inline(always)]
    fn whole_syscall(&mut self, stack: u64, ticks: u64) -> Visit {
        let change = Change::Stop { state: State::Syscall, reason: 0, stack: self.stack(stack)? };
        let time = self.now();
        self.tick(ticks)?;
        let end = self.now();
        let slot = self.current;
        let goroutine = &mut self.machine.goroutines[slot];
        if goroutine.state != Some(State::Running) {
            return Err(Halt::WrongState);
        }
        goroutine.show(self.observer, Step { time, slot, from: Some(State::Running), change });
        let change = Change::Run;
        goroutine.show(self.observer, Step { time: end, slot, from: Some(State::Syscall), change });
        Ok(())
    }

    #[inline(always)]
    fn syscall_end(&mut self, to: State) -> Visit {
        match to {
            State::Running => self.stay(State::Syscall, to, Change::Run),
            _ => self.leave(State::Syscall, to, Some(Change::Wake { by: NOBODY, stack: 0 })),
        }
    }

    #[inline(always)]
    fn annotate(&mut self, annotation: Annotation<u64>) -> Visit {
        // No wait depends on the name that a region's end repeats.
        let is_end = matches!(annotation, Annotation::RegionEnd { .. });
        let annotation = annotation
            .rename(|name| self.string(name).or_else(|halt| is_end.then_some(0).ok_or(halt)))?;
        self.stay(State::Running, State::Running, Change::Annotate(annotation))
    }

    #[inline(always)]
    fn processors(&mut self, count: u64) -> Visit {
        self.observer.processors(self.now(), count);
        Ok(())
    }

    #[inline(always)]
    fn heap(&mut self, heap: Heap) -> Visit {
        self.observer.heap(self.now(), heap);
        Ok(())
    }

    #[inline(always)]
    fn log(&mut self, task: u64, category: u64, message: Text<'_, u64>, stack: u64) {
        if self.observer.keeps_a_journal() && self.current != NOBODY {
            let category = self.string(category).unwrap_or(0);
            let stack = self.stack(stack).unwrap_or(0);
            let log = Logged { task, category, message: self.text(message), stack };
            self.observer.log(self.now(), self.current, log);
        }
    }

    #[inline(always)]
    fn pause(&mut self, begins: Option<(Text<'_, u64>, u64)>) {
        if self.observer.keeps_a_journal() {
            let begins =
                begins.map(|(name, stack)| (self.text(name), self.stack(stack).unwrap_or(0)));
            self.observer.pause(self.now(), self.current, begins);
        }
    }

    #[inline(always)]
    fn collector(&mut self, begins: bool) -> Visit {
        self.observer.collector(self.now(), begins);
        Ok(())
    }

    /// Nothing here is a flaw: the runtime does such work with no goroutine too.
    #[inline(always)]
    fn activity(&mut self, activity: Activity, begins: bool, name: u64, stack: u64) -> Visit {
        let name = self.string(name).unwrap_or(0);
        let stack = self.stack(stack).unwrap_or(0);
        self.stay(State::Running, State::Running, Change::Act { activity, begins, name, stack })
            .or(Ok(()))
    }

    #[inline(always)]
    fn legacy_syscall(&mut self, stack: u64, rest: &[u8]) -> Visit {
        let change = Change::Stop { state: State::Syscall, reason: 0, stack: self.stack(stack)? };
        self.stay(State::Running, State::Running, change)?;
        if rest.first().or_else(|| self.next_batch?.bytes.first()) != Some(&legacy::HANDOFF) {
            // The trace does not say how long it took. Go's tool counts 1 ns.
            self.run_on(self.now() + 1, State::Syscall);
        }
        Ok(())
    }

    #[inline(always)]
    fn legacy_handoff(&mut self) -> Visit {
        self.leave(State::Running, State::Syscall, None)
    }

    #[inline(always)]
    fn legacy_return(&mut self, g: u64, seq: Option<u64>, ticks: u64) -> Visit {
        let clock = &self.machine.clock;
        let time =
            clock.nanos(if ticks == 0 { self.ticks } else { clock.elapsed(ticks).min(self.ticks) });
        let wake = Change::Wake { by: NOBODY, stack: 0 };
        let slot = self.slot(g)?;
        self.advance(slot, seq, State::Syscall, State::Runnable, time, wake)
    }

    #[inline(always)]
    fn legacy_status(&mut self, g: u64, state: State) -> Visit {
        let change = Change::Stop { state, reason: 0, stack: 0 };
        let slot = self.slot(g)?;
        self.advance(slot, None, State::Runnable, state, self.now(), change)
    }
}

impl<O: Observer, const LEGACY: bool, const QUICK: bool> Turn<'_, '_, O, LEGACY, QUICK> {
    #[inline(always)]
    fn now(&self) -> u64 {
        let clock = &self.machine.clock;
        if QUICK { clock.whole_nanos(self.ticks) } else { clock.nanos(self.ticks) }
    }

    /// Ends a state that the current goroutine only passed through, with no event of its own.
    #[inline(always)]
    fn run_on(&mut self, time: u64, from: State) {
        let step = Step { time, slot: self.current, from: Some(from), change: Change::Run };
        self.machine.goroutines[step.slot].show(self.observer, step);
    }

    #[inline(always)]
    fn appear(&mut self, slot: Slot, state: State, change: Change) -> Visit {
        let time = self.now();
        let goroutine = &mut self.machine.goroutines[slot];
        if goroutine.state.is_some() {
            return Err(Halt::Exists);
        }
        goroutine.seq = 0;
        goroutine.state = Some(state);
        goroutine.show(self.observer, Step { time, slot, from: None, change });
        if goroutine.is_awaited() {
            self.machine.goroutines.unpark(slot, &mut self.machine.ready);
        }
        Ok(())
    }

    /// Moves a goroutine on by its event number `seq`, if that is due.
    #[inline(always)]
    fn advance(
        &mut self,
        slot: Slot,
        seq: Option<u64>,
        from: State,
        to: State,
        time: u64,
        change: Change,
    ) -> Visit {
        let goroutine = &mut self.machine.goroutines[slot];
        let due = goroutine.seq.wrapping_add(1);
        if seq.is_some_and(|seq| seq != due) || goroutine.state != Some(from) {
            return Err(self.machine.defer(slot, seq, from));
        }
        goroutine.seq = due;
        goroutine.state = Some(to);
        // The old format's handoff is no step, and need not follow a syscall.
        let from = (from != State::Syscall).then_some(from);
        goroutine.show(self.observer, Step { time, slot, from, change });
        if to != State::Running && goroutine.is_awaited() {
            self.machine.goroutines.unpark(slot, &mut self.machine.ready);
        }
        Ok(())
    }

    /// Changes the current goroutine's state, and keeps it on the thread.
    #[inline(always)]
    fn stay(&mut self, from: State, to: State, change: Change) -> Visit {
        self.restate(from, to, Some(change)).map(drop)
    }

    /// Changes the current goroutine's state, and takes it off the thread.
    #[inline(always)]
    fn leave(&mut self, from: State, to: State, change: Option<Change>) -> Visit {
        if self.restate(from, to, change)? {
            self.machine.goroutines.unpark(self.current, &mut self.machine.ready);
        }
        self.current = NOBODY;
        Ok(())
    }

    /// Returns whether a thread is parked on the current goroutine.
    #[inline(always)]
    fn restate(&mut self, from: State, to: State, change: Option<Change>) -> Result<bool, Halt> {
        let time = self.now();
        let slot = self.current;
        let goroutine = &mut self.machine.goroutines[slot];
        if goroutine.state != Some(from) {
            return Err(Halt::WrongState);
        }
        goroutine.state = Some(to);
        if let Some(change) = change {
            goroutine.show(self.observer, Step { time, slot, from: Some(from), change });
        }
        Ok(goroutine.is_awaited())
    }

    #[inline(always)]
    fn slot(&mut self, g: u64) -> Result<Slot, Halt> {
        match self.machine.goroutines.at_home(g) {
            Some(slot) => Ok(slot),
            None => self.machine.goroutines.slot(g).ok_or(Halt::TooManyGoroutines),
        }
    }

    #[inline(always)]
    fn stack(&self, id: u64) -> Result<u32, Halt> {
        if id < self.machine.plain_stacks {
            return Ok(id as u32);
        }
        crate::memory::cold_path();
        self.machine.tables.stack_index(id).ok_or(Halt::NoSuchStack)
    }

    /// A string that the table lacks is taken to be empty.
    #[inline(always)]
    fn text<'t>(&self, text: Text<'t, u64>) -> Text<'t, u32> {
        match text {
            Text::InTable(id) => Text::InTable(self.string(id).unwrap_or(0)),
            Text::Inline(bytes) => Text::Inline(bytes),
            Text::Number(number) => Text::Number(number),
        }
    }

    #[inline(always)]
    fn string(&self, id: u64) -> Result<u32, Halt> {
        self.machine.tables.string_index(id).ok_or(Halt::NoSuchString)
    }
}
