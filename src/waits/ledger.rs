//! Follows every goroutine from step to step and from one generation to the next.

use foldhash::HashMap;

use super::books::{Books, Ending};
use super::infer::infer;
use super::life::Life;
use super::scope::Tasks;
use super::select::Selector;
use super::wait::{Kind, Owner, Reasons, Sink};
use crate::options::{Filter, Options};
use crate::replay::{Change, NOBODY, Slot, Step};
use crate::runtime::CALLBACK_ENTRY;
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::wire::event::{Annotation, State, commonest};

pub struct Ledger<'a, S> {
    books: Books<'a, S>,
    symbols: &'a Symbols,
    reasons: Reasons,
    /// Goroutines of the replay in hand, by slot.
    live: Vec<Life>,
    /// Goroutines between replays, by ID.
    carried: HashMap<u64, Life>,
    /// How those taken from `carried` stood, in case this generation proves flawed.
    undo: Vec<Life>,
    tasks: Tasks,
    /// No task has ended before this time, other than as `tasks` has it.
    tasks_known_until: u64,
    /// The last owner under each ID that a cgo callback has had.
    callbacks: HashMap<u64, Owner>,
    /// By state, then by status stack.
    inferred: [Memo<(NameId, StackId)>; 4],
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
            reasons: Reasons::new(symbols),
            live: Vec::new(),
            carried: HashMap::default(),
            undo: Vec::new(),
            tasks: Tasks::default(),
            tasks_known_until: 0,
            callbacks: HashMap::default(),
            inferred: Default::default(),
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
                    self.tasks.begin(task, self.books.selector.named(Filter::Task, name));
                }
                Change::Annotate(Annotation::TaskEnd { task }) => self.tasks.end(task, step.time),
                _ => {}
            }
        }
        self.tasks_known_until = steps.last().map_or(0, |step| step.time);
        for step in steps {
            self.step(step);
        }
        self.tasks.sweep();
    }

    /// Slots mean nothing after their replay, so its goroutines are put away by ID.
    pub fn end_replay(&mut self) {
        self.carried
            .extend(self.live.drain(..).filter(|life| life.alive).map(|life| (life.id, life)));
    }

    /// Returns whether the generation agreed with the one before it.
    pub fn end_generation(&mut self, end: u64) -> bool {
        self.undo.clear();
        self.previous_end = self.previous_end.max(Some(end));
        self.books.commit();
        !std::mem::take(&mut self.contradicted)
    }

    /// Ends all lives as of the last whole generation: the trace ends, or has a gap.
    pub fn break_off(&mut self) {
        self.books.roll_back();
        let mut lives: Vec<_> =
            self.carried.drain().map(|(_, life)| life).chain(self.undo.drain(..)).collect();
        lives.sort_unstable_by_key(|life| life.id);
        for life in lives {
            self.abandon(life);
        }
        self.books.commit();
        self.live.clear();
        self.callbacks.clear();
        (self.tasks, self.previous_end, self.contradicted) = Default::default();
    }

    pub fn finish(mut self) -> (Selector<'a>, S) {
        self.break_off();
        (self.books.selector, self.books.sink)
    }

    fn abandon(&mut self, mut life: Life) {
        let end = self.previous_end.unwrap_or(0).max(life.since);
        self.books.close(&mut life, end, Ending::Open);
        self.books.book_unnamed(&mut life);
    }

    #[inline(always)]
    fn step(&mut self, step: &Step) {
        let Step { time, slot, ref change } = *step;
        commonest! { change:
            &Change::Run => self.run(slot, time),
            &Change::Wake { by, stack } => self.wake(slot, time, by, stack),
            &Change::Stop { state, reason, stack } => self.stop(slot, time, state, reason, stack),
        }
        self.rare_step(step);
    }

    #[inline(always)]
    fn run(&mut self, slot: Slot, time: u64) {
        let time = self.close(slot, time, Ending::Run);
        let life = &mut self.live[slot as usize];
        if !life.ran {
            self.books.first_run(life);
        }
        self.open(slot, time, State::Running, NameId::NONE, StackId::NONE);
    }

    #[inline(never)]
    fn rare_step(&mut self, &Step { time, slot, change }: &Step) {
        match change {
            Change::Found { id, state, stack } => self.found(time, slot, id, state, stack),
            Change::Created { id, state, start, by, stack } => {
                self.created(time, slot, id, state, start, (by, stack))
            }
            Change::Adopted { id, ran } => {
                self.seat(slot, Life { id, ran, alive: true, ..Life::default() })
            }
            Change::Entry { stack } => self.books.identify(&mut self.live[slot as usize], stack),
            Change::Run | Change::Stop { .. } | Change::Wake { .. } => {}
            Change::Exit => {
                self.close(slot, time, Ending::Other);
                let life = &mut self.live[slot as usize];
                self.books.book_unnamed(life);
                if life.site.owner != 0 {
                    self.callbacks.insert(life.id, life.site.owner);
                }
                (life.alive, life.extras) = (false, None);
            }
            Change::Annotate(annotation) => self.annotate(slot, time, annotation),
        }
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
        let carried = self.carried.remove(&id);
        self.undo.extend(carried.as_ref().map(Life::snapshot));
        match carried {
            Some(life) if life.site.kind.state() == state => self.seat(slot, life),
            stale => {
                self.contradicted |= stale.is_some() || self.previous_end.is_some();
                stale.into_iter().for_each(|life| self.abandon(life));
                let ran = state == State::Running;
                self.seat(slot, Life { id, ran, alive: true, ..Life::default() });
                // A status may come at its generation's end, but holds from the start.
                self.open(slot, self.generation_start, state, NameId::NONE, StackId::NONE);
                let life = &mut self.live[slot as usize];
                life.inherited = true;
                match state {
                    State::Blocked => life.site.kind = Kind::Unknown,
                    State::Syscall => life.extras().reported = Some((time, stack)),
                    State::Running | State::Runnable => {}
                }
            }
        }
        let life = &mut self.live[slot as usize];
        self.books.identify(life, stack);
        if life.inherited && life.site.stack == StackId::NONE && stack != StackId::NONE {
            let reason;
            (reason, life.site.stack) =
                self.inferred[state as usize].get(stack.0, || infer(self.symbols, state, stack));
            (life.site.kind, life.site.reason) = self.reasons.classify(self.symbols, state, reason);
        }
    }

    #[inline(always)]
    fn created(
        &mut self,
        time: u64,
        slot: Slot,
        id: u64,
        state: State,
        start: StackId,
        (by, stack): (Slot, StackId),
    ) {
        let mut life = Life { id, alive: true, ..Life::default() };
        let creator = self.live.get(by as usize);
        let waker = creator.map_or(0, |creator| creator.id);
        if let Some(scope) = creator.and_then(|creator| creator.extras.as_ref()?.scope.inherit()) {
            life.extras().scope = scope;
        }
        self.books.identify(&mut life, start);
        if state == State::Syscall {
            self.callbacks
                .remove(&id)
                .into_iter()
                .for_each(|owner| self.books.sink.supersede(owner));
            let entry = self.symbols.named_frame(CALLBACK_ENTRY);
            self.books.identify(&mut life, self.symbols.stack_id(&[entry]));
        }
        self.seat(slot, life);
        let reason = if state == State::Blocked { self.reasons.coroutine } else { NameId::NONE };
        let life = self.open(slot, time, state, reason, start);
        if state == State::Runnable {
            (life.waker, life.site.waker_stack) = (waker, stack);
        }
    }

    #[inline(always)]
    fn stop(&mut self, slot: Slot, time: u64, state: State, reason: NameId, stack: StackId) {
        let life = &mut self.live[slot as usize];
        self.books.identify(life, stack);
        // Between callbacks, a C thread's goroutine is in a syscall with no stack.
        if state == State::Syscall && life.site.entry == FrameId::NONE {
            self.books.mark_callback(life);
        }
        let time = self.close(slot, time, Ending::Other);
        let life = self.open(slot, time, state, reason, stack);
        if state == State::Runnable {
            (life.waker, life.site.waker_stack) = (life.id, stack);
        }
    }

    #[inline(always)]
    fn wake(&mut self, slot: Slot, time: u64, by: Slot, stack: StackId) {
        let (time, waker) = match self.live.get_disjoint_mut([slot as usize, by as usize]) {
            Ok([life, waker]) if by != NOBODY => {
                self.books.identify(waker, stack);
                let time = time.max(life.since);
                self.books.close(life, time, Ending::WokenBy(waker, stack));
                (time, waker.id)
            }
            _ => (self.close(slot, time, Ending::Other), 0),
        };
        // It waits for a CPU where it was blocked.
        let own = self.live[slot as usize].site.stack;
        let life = self.open(slot, time, State::Runnable, NameId::NONE, own);
        (life.waker, life.site.waker_stack) = (waker, stack);
    }

    /// A task's or region's edge ends a stretch of running, and begins another.
    #[inline(never)]
    fn annotate(&mut self, slot: Slot, time: u64, annotation: Annotation<NameId>) {
        let time = self.close(slot, time, Ending::Other);
        let life = &mut self.live[slot as usize];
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
        self.open(slot, time, State::Running, NameId::NONE, StackId::NONE);
    }

    /// Returns when the stretch ended: where threads' clocks disagree, not before it began.
    #[inline(always)]
    fn close(&mut self, slot: Slot, time: u64, ending: Ending<'_>) -> u64 {
        let life = &mut self.live[slot as usize];
        let time = time.max(life.since);
        self.books.close(life, time, ending);
        time
    }

    #[inline(always)]
    fn open(
        &mut self,
        slot: Slot,
        time: u64,
        state: State,
        reason: NameId,
        stack: StackId,
    ) -> &mut Life {
        let life = &mut self.live[slot as usize];
        (life.since, life.inherited, life.waker) = (time, false, 0);
        (life.site.kind, life.site.reason) = self.reasons.classify(self.symbols, state, reason);
        (life.site.stack, life.site.waker_stack) = (stack, StackId::NONE);
        if time >= life.labelled_until {
            life.relabel(&self.tasks, self.tasks_known_until, &self.books.selector);
        }
        life
    }
}
