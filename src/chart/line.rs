//! What a chart sums over time.

use std::sync::Arc;

use crate::go_names::{self, Gate};
use crate::symbols::{ReasonId, StackId, Symbols};
use crate::waits::Kind;

/// A profile, or after those, another set of lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum View {
    Latency,
    Blame,
    Wall,
    Gc,
    Cpu,
    /// The wall time that a filter keeps out.
    Filtered,
    /// How many requests, or harmful waits outside them, began whose length is in this
    /// [band](crate::evidence::band).
    Requests(u8),
    Waits(u8),
    /// How many cycles of the collector began.
    Cycles,
}

/// What time is spent on, as coarsely as colours can tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hue {
    Lock,
    Queue,
    Network,
    Syscall,
    Timer,
    Cpu,
    Gc,
    Running,
    #[default]
    Other,
}

/// What is summed apart. `S` is a stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line<S = StackId> {
    pub view: View,
    pub hue: Hue,
    pub is_idle: bool,
    pub request: Option<Arc<str>>,
    pub stack: S,
}

impl Hue {
    /// That of a goroutine's own interval.
    pub fn of(symbols: &Symbols, kind: Kind, reason: ReasonId, stack: StackId) -> Self {
        let facts = symbols.facts(stack);
        match kind {
            _ if facts.is_collector
                || kind == Kind::Activity
                || reason == ReasonId::GC
                || reason.is_pause() =>
            {
                Self::Gc
            }
            Kind::Running | Kind::Sample => Self::Running,
            Kind::Sched => Self::Cpu,
            Kind::Syscall => Self::Syscall,
            Kind::Net => Self::Network,
            _ if reason == ReasonId::SLEEP => Self::Timer,
            _ if facts.gate == Gate::Signal
                && go_names::is_networking(&symbols.function(facts.place)) =>
            {
                Self::Network
            }
            _ => Self::of_gate(facts.gate).unwrap_or_default(),
        }
    }

    pub fn of_gate(gate: Gate) -> Option<Self> {
        match gate {
            Gate::None => None,
            Gate::Lock => Some(Self::Lock),
            _ => Some(Self::Queue),
        }
    }
}

impl Line {
    pub fn plain(view: View) -> Self {
        Self { view, hue: Hue::Other, is_idle: false, request: None, stack: StackId::NONE }
    }
}
