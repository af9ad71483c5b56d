//! Follows every goroutine from step to step and from one generation to the next.

use foldhash::HashMap;

use super::books::{Books, Ending};
use super::carried::Carried;
use super::filter::Selector;
use super::history::Piece;
use super::infer::infer;
use super::life::Life;
use super::opener::{Opener, Opening};
use super::wait::{Kind, Owner, Sink};
use crate::go_names::CALLBACK_ENTRY;
use crate::options::{Filter, Options};
use crate::replay::{Change, NOBODY, Slot, Step};
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::wire::event::{Annotation, State, commonest};

pub struct Ledger<'a, S> {
    books: Books<'a, S>,
    symbols: &'a Symbols,
    opener: Opener<'a>,
    /// Goroutines of the replay in hand, by slot.
    live: Vec<Life>,
    carried: Carried,
    /// The last owner under each ID that a cgo callback has had.
    callbacks: HashMap<u64, Owner>,
    /// By state, then by status stack.
    inferred: [Memo<(NameId, StackId)>; 4],
    /// How many have been taken since histories were last summed up.
    steps: usize,
    generation_start: u64,
    /// When the generation before ended, unless a gap or the trace's start lies between.
    previous_end: Option<u64>,
    /// A status in this generation is not what the one before left.
    contradicted: bool,
}

impl<'a, S: Sink> Ledger<'a, S> {
    pub fn new(options: &Options, symbols: &'a Symbols, sink: S) -> Self {
        Self {
            books: Books::new(options, symbols, sink),
            symbols,
            opener: Opener::new(symbols),
            live: Vec::new(),
            carried: Carried::default(),
            callbacks: HashMap::default(),
            inferred: Default::default(),
            steps: 0,
            generation_start: 0,
            previous_end: None,
            contradicted: false,
        }
    }

    pub fn outlets(&mut self) -> (&mut Selector<'a>, &mut S) {
        (&mut self.books.selector, &mut self.books.sink)
    }

    pub fn begin_generation(&mut self, start: u64) {
        self.generation_start = start;
    }

    /// Takes steps in order. `task_steps` are the task beginnings and ends among them: one lane
    /// may have run ahead of another's, so they are noted first.
    pub fn take(&mut self, steps: &[Step], task_steps: &[Step]) {
        for step in task_steps {
            match step.change {
                Change::Annotate(Annotation::TaskBegin { task, name }) => {
                    self.opener.tasks.begin(task, self.books.selector.named(Filter::Task, name));
                }
                Change::Annotate(Annotation::TaskEnd { task }) => {
                    self.opener.tasks.end(task, step.time)
                }
                _ => {}
            }
        }
        self.opener.tasks_known_until = steps.last().map_or(0, |step| step.time);
        self.steps += steps.len();
        for step in steps {
            self.step(step);
        }
        self.opener.tasks.sweep();
    }

    /// The replay in hand is whole.
    pub fn end_replay(&mut self) {
        self.carried.take_back(self.live.drain(..).filter(|life| life.alive));
    }

    /// Returns whether the generation agreed with the one before it.
    pub fn end_generation(&mut self, end: u64) -> bool {
        self.previous_end = self.previous_end.max(Some(end));
        self.books.commit();
        // Looking at every life each time would be quadratic over many tiny generations.
        if self.steps > self.carried.lives().len() {
            self.steps = 0;
            self.books.sum_up(self.carried.lives(), end);
        }
        !std::mem::take(&mut self.contradicted)
    }

    /// Ends all lives as of the last whole generation: the trace ends, or has a gap.
    pub fn break_off(&mut self) {
        self.books.roll_back();
        for life in std::mem::take(&mut self.carried).into_lives() {
            self.abandon(life);
        }
        self.books.commit();
        self.live.clear();
        self.callbacks.clear();
        (self.opener.tasks, self.previous_end, self.contradicted) = Default::default();
    }

    pub fn finish(mut self) -> (Selector<'a>, S) {
        self.break_off();
        (self.books.selector, self.books.sink)
    }

    fn abandon(&mut self, mut life: Life) {
        life.unroute();
        self.books.close(&mut life, self.previous_end.unwrap_or(0), Ending::Open);
        self.books.book_unnamed(&mut life);
    }

    #[inline(always)]
    fn step(&mut self, step: &Step) {
        let Step { time, slot, ref change } = *step;
        commonest! { change:
            &Change::Run => self.run(slot, time),
            &Change::Wake { by, stack } => self.wake(slot, time, by, stack),
            &Change::Stop { state, reason, stack } => self.stop(slot, time, state, reason, stack),
            &Change::Annotate(annotation) => self.annotate(slot, time, annotation),
            &Change::Created { id, state, start, by, stack } => self.created(time, slot, id, state, start, (by, stack)),
            &Change::Exit => self.exit(slot, time),
        }
        self.rare_step(step);
    }

    #[inline(always)]
    fn run(&mut self, slot: Slot, time: u64) {
        let life = &mut self.live[slot as usize];
        let time = self.books.close(life, time, Ending::Run);
        if !life.ran {
            self.books.first_run(life);
        }
        self.opener.open(life, time, Opening::RUNNING, &mut self.books);
    }

    #[inline(never)]
    fn rare_step(&mut self, &Step { time, slot, change }: &Step) {
        match change {
            Change::Found { id, state, stack } => self.found(time, slot, id, state, stack),
            Change::Adopted { id, ran } => {
                self.seat(slot, Life { id, ran, alive: true, ..Life::default() })
            }
            Change::Blamed { start, nanos, culprit } => {
                let piece = Piece { start, end: time, nanos, culprit };
                self.books.recall(&mut self.live[slot as usize], piece)
            }
            Change::Entry { stack } => self.books.identify(&mut self.live[slot as usize], stack),
            _ => {}
        }
    }

    #[inline(never)]
    fn exit(&mut self, slot: Slot, time: u64) {
        let life = &mut self.live[slot as usize];
        self.books.close(life, time, Ending::Other);
        self.books.book_unnamed(life);
        if life.site.owner != 0 {
            self.callbacks.insert(life.id, life.site.owner);
        }
        (life.alive, life.extras) = (false, None);
    }

    #[inline(always)]
    fn seat(&mut self, slot: Slot, life: Life) {
        if self.live.len() <= slot as usize {
            self.live.resize_with(slot as usize + 1, Life::default);
        }
        self.live[slot as usize] = life;
    }

    #[inline(never)]
    fn found(&mut self, time: u64, slot: Slot, id: u64, state: State, stack: StackId) {
        match self.carried.lend(id) {
            Some(life) if life.site.kind.state() == state => self.seat(slot, life),
            stale => {
                self.contradicted |= stale.is_some() || self.previous_end.is_some();
                stale.into_iter().for_each(|life| self.abandon(life));
                let ran = state == State::Running;
                self.seat(slot, Life { id, ran, alive: true, ..Life::default() });
                // A status may come at its generation's end, but holds from the start.
                let life = &mut self.live[slot as usize];
                let opening = Opening { state, ..Opening::RUNNING };
                self.opener.open(life, self.generation_start, opening, &mut self.books);
                life.inherited = true;
                match state {
                    State::Blocked => life.site.kind = Kind::Unknown,
                    State::Syscall => life.extras().reported = Some((time, stack)),
                    State::Running | State::Runnable => {}
                }
            }
        }
        let life = &mut self.live[slot as usize];
        life.unroute();
        self.books.identify(life, stack);
        if life.inherited && life.site.stack == StackId::NONE && stack != StackId::NONE {
            let reason;
            (reason, life.site.stack) =
                self.inferred[state as usize].get(stack.0, || infer(self.symbols, state, stack));
            (life.site.kind, life.site.reason) =
                self.opener.reasons.classify(self.symbols, state, reason);
        }
    }

    #[inline(never)]
    fn created(
        &mut self,
        time: u64,
        slot: Slot,
        id: u64,
        state: State,
        start: StackId,
        (by, stack): (Slot, StackId),
    ) {
        let creator = self.live.get(by as usize);
        let waker = creator.map_or(0, |creator| creator.id);
        let scope = creator.and_then(|creator| creator.extras.as_ref()?.scope.inherit());
        self.seat(slot, Life { id, alive: true, ..Life::default() });
        let life = &mut self.live[slot as usize];
        if let Some(scope) = scope {
            life.extras().scope = scope;
        }
        self.books.identify(life, start);
        if state == State::Syscall {
            self.callbacks
                .remove(&id)
                .into_iter()
                .for_each(|owner| self.books.sink.supersede(owner));
            let entry = self.symbols.named_frame(CALLBACK_ENTRY);
            self.books.identify(life, self.symbols.stack_id(&[entry]));
        }
        let reason =
            if state == State::Blocked { self.opener.reasons.coroutine } else { NameId::NONE };
        let opening = Opening { state, reason, stack: start, waker: (waker, stack) };
        self.opener.open(life, time, opening, &mut self.books);
    }

    #[inline(always)]
    fn stop(&mut self, slot: Slot, time: u64, state: State, reason: NameId, stack: StackId) {
        let life = &mut self.live[slot as usize];
        if life.site.entry == FrameId::NONE || !life.ran {
            self.books.prepare_stop(life, state, stack);
        }
        let time = self.books.close(life, time, Ending::Other);
        let opening = Opening { state, reason, stack, waker: (life.id, stack) };
        self.opener.open(life, time, opening, &mut self.books);
    }

    #[inline(always)]
    fn wake(&mut self, slot: Slot, time: u64, by: Slot, stack: StackId) {
        let (life, time, waker) = match self.live.get_disjoint_mut([slot as usize, by as usize]) {
            Ok([life, waker]) if by != NOBODY => {
                self.books.identify(waker, stack);
                let time = self.books.close(life, time, Ending::WokenBy(waker, stack));
                (life, time, waker.id)
            }
            _ => {
                let life = &mut self.live[slot as usize];
                let time = self.books.close(life, time, Ending::Other);
                (life, time, 0)
            }
        };
        // It waits for a CPU where it was blocked.
        let (state, reason) = (State::Runnable, NameId::NONE);
        let opening = Opening { state, reason, stack: life.site.stack, waker: (waker, stack) };
        self.opener.open(life, time, opening, &mut self.books);
    }

    /// A task's or region's edge ends a stretch of running, and begins another.
    #[inline(never)]
    fn annotate(&mut self, slot: Slot, time: u64, annotation: Annotation<NameId>) {
        let life = &mut self.live[slot as usize];
        let time = self.books.close(life, time, Ending::Other);
        life.labelled_until = 0;
        let scope = &mut life.extras().scope;
        match annotation {
            Annotation::TaskBegin { task, .. } => scope.join(task),
            Annotation::TaskEnd { .. } => {}
            Annotation::RegionBegin { task, name } => {
                scope.enter(task, self.books.selector.named(Filter::Region, name))
            }
            Annotation::RegionEnd => scope.leave(),
        }
        self.opener.open(life, time, Opening::RUNNING, &mut self.books);
    }
}
