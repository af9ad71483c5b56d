//! The kinds and states that a caller can match on.

use crate::waits::{Kind, Span};
use crate::wire::event;

/// Which [records](super::Record) to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RecordKind {
    /// The waits that the profiles of the chosen [types](crate::Options::types) would sum.
    Waits,
    /// The requests that the `latency` profile would sum, with their critical paths.
    Requests,
    /// Goroutines, the runtime's own among them.
    Goroutines,
    /// Tasks, subtasks among them.
    Tasks,
    /// Regions, at every depth.
    Regions,
    /// Log messages.
    Logs,
    /// The collector's cycles, and all pauses.
    Gc,
    /// The heap's size and goal.
    Heap,
    /// The units of all work. They come once their trace has been read to its end.
    Work,
}

/// What a goroutine is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// It has a CPU.
    Running,
    /// It waits for a CPU.
    Runnable,
    /// It is in a system call or in C.
    Syscall,
    /// It waits for anything else.
    Blocked,
}

/// Why a goroutine is in its [`State`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// It runs, or a CPU sample found it.
    Running,
    /// It was woken or started, and has no CPU yet.
    Runnable,
    /// The runtime took its CPU away.
    Preempted,
    /// It called `runtime.Gosched`.
    Yielded,
    /// A system call, or C.
    Syscall,
    /// A send on a channel.
    ChanSend,
    /// A receive from a channel.
    ChanReceive,
    /// A `select`.
    Select,
    /// A mutex, a `WaitGroup` or a semaphore.
    Sync,
    /// A `sync.Cond`.
    Cond,
    /// The network poller.
    Network,
    /// `time.Sleep`.
    Sleep,
    /// A nil channel, or an empty `select`.
    Forever,
    /// Work for the garbage collector, or a wait for it.
    Gc,
    /// The world is stopped.
    Pause,
    /// The whole process stood still.
    Frozen,
    /// It has been blocked since before the trace, with no stack to tell why.
    Unknown,
    /// Any other, of which the runtime has a few dozen.
    Other,
}

/// Why the world was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PauseKind {
    /// A cycle of the collector begins.
    SweepTermination,
    /// A cycle ends its marking.
    MarkTermination,
    /// `runtime.ReadMemStats`.
    ReadMemStats,
    /// A profile of goroutines.
    GoroutineProfile,
    /// `runtime.Stack`, of all goroutines.
    AllStacks,
    /// A change of GOMAXPROCS.
    Gomaxprocs,
    /// The trace starts or stops.
    Tracer,
    /// Any other.
    Other,
}

/// Which of a record's ends lie outside the trace. A gap in the trace counts as its edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cut {
    /// It began before the trace.
    BeforeTrace,
    /// It had not ended when the trace did.
    OpenAtEnd,
    /// Both.
    WholeTrace,
}

impl RecordKind {
    /// All of them.
    pub const ALL: [Self; 9] = [
        Self::Waits,
        Self::Requests,
        Self::Goroutines,
        Self::Tasks,
        Self::Regions,
        Self::Logs,
        Self::Gc,
        Self::Heap,
        Self::Work,
    ];

    /// Its name after `--rows`, and in the names of files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waits => "waits",
            Self::Requests => "requests",
            Self::Goroutines => "goroutines",
            Self::Tasks => "tasks",
            Self::Regions => "regions",
            Self::Logs => "logs",
            Self::Gc => "gc",
            Self::Heap => "heap",
            Self::Work => "work",
        }
    }
}

impl State {
    pub(super) fn of(kind: Kind) -> Self {
        match kind.state() {
            event::State::Running => Self::Running,
            event::State::Runnable => Self::Runnable,
            event::State::Syscall => Self::Syscall,
            event::State::Blocked => Self::Blocked,
        }
    }
}

impl Reason {
    pub(super) fn of(name: &str) -> Self {
        match name {
            "running" => Self::Running,
            "runnable" => Self::Runnable,
            "preempted" => Self::Preempted,
            "runtime.Gosched" => Self::Yielded,
            "syscall" => Self::Syscall,
            "chan send" => Self::ChanSend,
            "chan receive" => Self::ChanReceive,
            "select" => Self::Select,
            "sync" => Self::Sync,
            "sync.(*Cond).Wait" => Self::Cond,
            "network" => Self::Network,
            "sleep" => Self::Sleep,
            "forever" => Self::Forever,
            "gc" | "assist" | "sweep" | "wait" | "wait until GC ends" => Self::Gc,
            "GC mark assist wait for work" => Self::Gc,
            "pause" | "gc pause" => Self::Pause,
            "frozen" => Self::Frozen,
            "unknown" => Self::Unknown,
            _ => Self::Other,
        }
    }
}

impl PauseKind {
    pub(super) fn of(name: &str) -> Self {
        match name {
            "GC sweep termination" => Self::SweepTermination,
            "GC mark termination" => Self::MarkTermination,
            "read mem stats" => Self::ReadMemStats,
            "goroutine profile" | "goroutine profile cleanup" => Self::GoroutineProfile,
            "all goroutines stack trace" => Self::AllStacks,
            "GOMAXPROCS" => Self::Gomaxprocs,
            "start trace" | "stop trace" => Self::Tracer,
            _ => Self::Other,
        }
    }
}

impl Cut {
    pub(super) fn of(began_before: bool, is_open: bool) -> Option<Self> {
        match (began_before, is_open) {
            (false, false) => None,
            (true, false) => Some(Self::BeforeTrace),
            (false, true) => Some(Self::OpenAtEnd),
            (true, true) => Some(Self::WholeTrace),
        }
    }

    /// The value that a profile's `span` label has for it.
    pub fn name(self) -> &'static str {
        let span = match self {
            Self::BeforeTrace => Span::BeforeTrace,
            Self::OpenAtEnd => Span::OpenAtEnd,
            Self::WholeTrace => Span::WholeTrace,
        };
        span.label().unwrap_or_default()
    }
}
