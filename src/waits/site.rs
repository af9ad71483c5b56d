//! All that is known of a wait but its times.

use std::sync::Arc;

use super::correction::{Correction, Owner};
use super::kind::{Kind, Span};
use super::timeline::Interval;
use crate::go_names::Role;
use crate::symbols::{NameId, ReasonId, StackId, Symbols};
use crate::wire::event::State;

/// What holds of a goroutine over many waits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    pub entry: NameId,
    pub role: Role,
    pub owner: Owner,
    /// These are set only where they are to be shown.
    pub task: Option<Arc<str>>,
    pub region: Option<Arc<str>>,
    pub request: Option<Arc<str>>,
    /// A filter by task, region or request refuses it.
    pub excluded: bool,
    /// The ID of a request that has not ended, and has yet to say what the two above are. Or zero.
    pub pending: u64,
}

/// All that is known of a wait but its times.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub context: Context,
    pub kind: Kind,
    pub span: Span,
    pub reason: ReasonId,
    /// The stack of the goroutine that waited.
    pub stack: StackId,
    /// The stack that ended a block, or that began a wait for a CPU.
    pub waker_stack: StackId,
}

impl Site {
    pub fn of(interval: &Interval, context: Context) -> Self {
        let Interval { kind, span, reason, stack, waker_stack, .. } = *interval;
        let waker_stack = if kind == Kind::Running { StackId::NONE } else { waker_stack };
        Self { context, kind, span, reason, stack, waker_stack }
    }

    /// That of waits which were summed on the spot, under their own stack.
    pub fn summed(
        (kind, reason, span, role): (Kind, ReasonId, Span, Role),
        stack: StackId,
    ) -> Self {
        let context = Context { entry: NameId::UNKNOWN, role, ..Context::default() };
        Self { context, kind, span, reason, stack, waker_stack: StackId::NONE }
    }

    /// The same, if a wait for a CPU was summed under its waker's stack, as Go's profile shows it.
    pub fn by_waker(self) -> Self {
        match self.kind {
            Kind::Sched => Self { stack: StackId::NONE, waker_stack: self.stack, ..self },
            _ => self,
        }
    }

    /// That of runs which were summed on the spot.
    pub fn running(entry: NameId, role: Role) -> Self {
        let class = (Kind::Running, ReasonId::of(State::Running), Span::Inside, role);
        let site = Self::summed(class, StackId::NONE);
        Self { context: Context { entry, ..site.context }, ..site }
    }

    /// Takes a correction on its owner, and says whether the wait still counts.
    pub fn hear(&mut self, correction: Correction) -> bool {
        let context = &mut self.context;
        match correction {
            Correction::Named(entry, role) => (context.entry, context.role) = (entry, role),
            Correction::Ran | Correction::Superseded if self.span == Span::Tentative => {
                return false;
            }
            Correction::Superseded if self.span == Span::Inside => self.span = Span::Superseded,
            _ => {}
        }
        let is_open = context.entry == NameId::NONE
            || context.role == Role::Callback
            || self.span == Span::Tentative;
        if !is_open || matches!(correction, Correction::Superseded | Correction::Final) {
            context.owner = 0;
        }
        true
    }

    /// Fills in what depends on the entry function, once that is as well known as it will be.
    pub fn complete(&mut self, symbols: &Symbols) {
        let context = &mut self.context;
        context.entry = context.entry.or_unknown();
        if self.kind == Kind::Running {
            self.stack = symbols.running_stack(context.entry);
        } else if context.role == Role::System {
            context.role = symbols.facts(self.stack).role_on(context.role);
        }
    }
}
