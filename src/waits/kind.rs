//! The kinds of interval, and the ways in which one can lie in the trace.

use crate::options::{Options, ProfileType};
use crate::symbols::{ReasonId, Symbols};
use crate::wire::event::State;

/// What a goroutine does in an interval, as finely as the profile types tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Running,
    Sched,
    Syscall,
    Sync,
    Net,
    /// Blocked for another reason, such as sleep or the collector.
    Parked,
    /// Blocked since before the trace, with no stack to tell why.
    Unknown,
    /// Running, in work for the runtime.
    RuntimeWork,
    /// No interval, but a CPU sample.
    Sample,
}

impl Kind {
    /// In the order declared.
    pub const ALL: [Self; 9] = [
        Self::Running,
        Self::Sched,
        Self::Syscall,
        Self::Sync,
        Self::Net,
        Self::Parked,
        Self::Unknown,
        Self::RuntimeWork,
        Self::Sample,
    ];

    /// The kind and reason of an interval in `state`, given the reason in the trace, if any.
    #[inline(always)]
    pub fn classify(symbols: &Symbols, state: State, reason: &str) -> (Self, ReasonId) {
        let kind = match state {
            State::Running => Self::Running,
            State::Runnable => Self::Sched,
            State::Syscall => Self::Syscall,
            State::Blocked if reason.is_empty() => Self::Parked,
            // These are the tests that Go's tool makes.
            State::Blocked if reason == "network" => Self::Net,
            State::Blocked
                if ["chan", "sync", "select"].iter().any(|part| reason.contains(part)) =>
            {
                Self::Sync
            }
            State::Blocked => Self::Parked,
        };
        (kind, if reason.is_empty() { ReasonId::of(state) } else { symbols.reason_id(reason) })
    }

    pub fn state(self) -> State {
        match self {
            Self::Running | Self::RuntimeWork | Self::Sample => State::Running,
            Self::Sched => State::Runnable,
            Self::Syscall => State::Syscall,
            Self::Sync | Self::Net | Self::Parked | Self::Unknown => State::Blocked,
        }
    }

    #[inline(always)]
    pub fn is_block(self) -> bool {
        self.state() == State::Blocked
    }

    pub fn state_name(self) -> &'static str {
        match self.state() {
            State::Running => "running",
            State::Runnable => "runnable",
            State::Syscall => "syscall",
            State::Blocked => "blocked",
        }
    }

    /// Which of Go's four profiles counts it.
    #[inline(always)]
    pub fn profile(self) -> Option<ProfileType> {
        match self {
            Self::Sync => Some(ProfileType::Sync),
            Self::Net => Some(ProfileType::Net),
            Self::Syscall => Some(ProfileType::Syscall),
            Self::Sched => Some(ProfileType::Sched),
            _ => None,
        }
    }
}

/// A set of kinds. With bits, the compiler reads a kind wider than it was written, which stalls.
#[derive(Clone, Copy)]
pub struct Kinds([bool; Kind::ALL.len()]);

impl Kinds {
    /// Those that the asked-for profiles of Go's four count.
    pub fn counted(options: &Options) -> Self {
        Self(Kind::ALL.map(|kind| kind.profile().is_some_and(|profile| options.has_type(profile))))
    }

    /// Those that any asked-for profile counts, or has to report as unknown.
    pub fn wanted(options: &Options) -> Self {
        let counted = Self::counted(options);
        let wall = options.has_type(ProfileType::Wall);
        let blocks = counted.has(Kind::Sync) || counted.has(Kind::Net);
        let gc = options.has_type(ProfileType::Gc);
        let cpu = options.has_type(ProfileType::Cpu);
        Self(Kind::ALL.map(|kind| match kind {
            Kind::Sample => cpu,
            Kind::Unknown => wall || blocks,
            Kind::RuntimeWork | Kind::Sync | Kind::Parked if gc => true,
            _ => wall || counted.has(kind),
        }))
    }

    pub fn of(kinds: &[Kind]) -> Self {
        Self(Kind::ALL.map(|kind| kinds.contains(&kind)))
    }

    pub fn is_empty(&self) -> bool {
        !self.0.contains(&true)
    }

    /// By state, whether any of them is of that state.
    pub fn states(self) -> [bool; 4] {
        let mut states = [false; 4];
        Kind::ALL.into_iter().for_each(|kind| states[kind.state() as usize] |= self.has(kind));
        states
    }

    #[inline(always)]
    pub fn has(&self, kind: Kind) -> bool {
        self.0[kind as usize]
    }
}

/// How a wait lies in the trace. Go's tool counts only `Inside` and `Tentative` ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Span {
    #[default]
    Inside,
    BeforeFirstRun,
    BeforeTrace,
    OpenAtEnd,
    WholeTrace,
    /// Go's view of a wait before a first run: it counts, unless that run comes after all.
    /// The same wait is also given under its true span.
    Tentative,
    /// Inside the trace, but in a cgo callback whose ID a later one took.
    Superseded,
}

impl Span {
    pub fn began_before(self) -> bool {
        matches!(self, Self::BeforeTrace | Self::WholeTrace)
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::OpenAtEnd | Self::WholeTrace)
    }

    /// The value of the `span` label.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Inside | Self::Tentative => None,
            Self::BeforeFirstRun | Self::Superseded => Some("before-first-run"),
            Self::BeforeTrace => Some("before-trace"),
            Self::OpenAtEnd => Some("open-at-end"),
            Self::WholeTrace => Some("whole-trace"),
        }
    }
}
