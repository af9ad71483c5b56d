//! Opens a stretch of a goroutine's life, with the labels that hold at its start.

use super::books::Books;
use super::life::Life;
use super::scope::Tasks;
use super::wait::{Reasons, Sink};
use crate::symbols::{NameId, StackId, Symbols};
use crate::wire::event::State;

#[derive(Clone, Copy)]
pub struct Opening {
    pub state: State,
    /// As the trace has it, if it has one.
    pub reason: NameId,
    pub stack: StackId,
    /// If it is runnable: the ID and stack of the goroutine that made it so.
    pub waker: (u64, StackId),
}

impl Opening {
    pub const RUNNING: Self = Self {
        state: State::Running,
        reason: NameId::NONE,
        stack: StackId::NONE,
        waker: (0, StackId::NONE),
    };
}

pub struct Opener<'a> {
    symbols: &'a Symbols,
    pub reasons: Reasons,
    pub tasks: Tasks,
    /// No task has ended before this time, other than as `tasks` has it.
    pub tasks_known_until: u64,
}

impl<'a> Opener<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        let reasons = Reasons::new(symbols);
        Self { symbols, reasons, tasks: Tasks::default(), tasks_known_until: 0 }
    }

    #[inline(always)]
    pub fn open(
        &mut self,
        life: &mut Life,
        time: u64,
        opening: Opening,
        books: &mut Books<'_, impl Sink>,
    ) {
        let Opening { state, reason, stack, waker } = opening;
        (life.since, life.inherited) = (time, false);
        if time >= life.labelled_until {
            self.relabel(life, books);
        }
        (life.site.kind, life.site.reason) = self.reasons.classify(self.symbols, state, reason);
        life.site.stack = stack;
        (life.waker, life.site.waker_stack) =
            if state == State::Runnable { waker } else { Opening::RUNNING.waker };
        books.open(life, state);
    }

    #[inline(never)]
    fn relabel(&mut self, life: &mut Life, books: &mut Books<'_, impl Sink>) {
        life.relabel(&mut self.tasks, self.tasks_known_until, &books.selector);
        books.enrol(life);
    }
}
