//! One thing that is wrong, as a caller gets it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::profile::Frame;

/// How much a finding matters. They are ordered, with `Critical` the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// It is small, or could be as the program intends.
    Info,
    /// Work is held up.
    Warning,
    /// Goroutines are stuck or leaked.
    Critical,
}

impl Severity {
    /// Its name in the output and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A deadlock or a hang.
    Stuck,
    /// Goroutines that pile up and never end.
    Leak,
    /// A mutex.
    Lock,
    /// A pool, a channel or a slow worker.
    Queue,
    /// A slow peer.
    Network,
    /// A slow system call or C call.
    Syscall,
    /// A sleep or a rate limit.
    Timer,
    /// Too little CPU.
    Cpu,
    /// The garbage collector.
    Gc,
    /// Anything else that stops the world.
    Pause,
}

impl FindingKind {
    /// Its name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Leak => "leak",
            Self::Lock => "lock",
            Self::Queue => "queue",
            Self::Network => "network",
            Self::Syscall => "syscall",
            Self::Timer => "timer",
            Self::Cpu => "cpu",
            Self::Gc => "gc",
            Self::Pause => "pause",
        }
    }
}

/// One incident: its cause, its victims, how much and when.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(super) kind: FindingKind,
    pub(super) severity: Severity,
    pub(super) summary: String,
    pub(super) advice: &'static str,
    pub(super) command: String,
    pub(super) nanos: u64,
    pub(super) score: u64,
    /// Its harm is a part of the latency of finished requests.
    pub(crate) in_requests: bool,
    pub(super) span: (u64, u64),
    pub(super) parties: Vec<Party>,
}

/// Some goroutines' part in a [`Finding`].
#[derive(Clone, Debug)]
pub struct Party {
    pub(super) role: &'static str,
    pub(super) goroutines: u64,
    pub(super) stack: Arc<[Frame]>,
    pub(super) depth: usize,
}

impl Finding {
    /// What it is about.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// One sentence of at most 200 characters, with no control character. Its words may change
    /// in any release.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// What usually mends such a fault.
    pub fn advice(&self) -> &str {
        self.advice
    }

    /// A command for a POSIX shell that shows more.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// The time that its victims lost, added up. For a pause, the time that the world stood still.
    pub fn harm(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// When it happened, from the trace's start.
    pub fn span(&self) -> Range<Duration> {
        Duration::from_nanos(self.span.0)..Duration::from_nanos(self.span.1)
    }

    /// The causes or suspects, the likeliest first, and then the victims.
    pub fn parties(&self) -> &[Party] {
        &self.parties
    }

    /// Whether two findings, of other traces or builds perhaps, are about one fault. A stall may
    /// be the same as a hang.
    pub fn is_same_as(&self, other: &Self) -> bool {
        use FindingKind::{Gc, Leak, Lock, Queue, Stuck};
        fn function(party: &Party) -> &str {
            party.location()[0].function()
        }
        fn cause(finding: &Finding) -> Option<&str> {
            finding.parties.iter().find(|party| party.role == "cause").map(function)
        }
        let is_shared =
            |ours| other.parties.iter().any(|theirs| function(ours) == function(theirs));
        match (self.kind, other.kind) {
            (Gc, Gc) => true,
            (Stuck | Leak, Stuck | Leak | Lock | Queue) | (Lock | Queue, Stuck | Leak) => {
                self.parties.iter().any(is_shared)
            }
            (ours, theirs) => ours == theirs && cause(self) == cause(other),
        }
    }

    /// Whether it names the code that is at fault, or may be.
    pub fn has_culprit(&self) -> bool {
        self.parties.iter().any(|party| party.role != "victim")
    }

    /// The greater is the worse.
    pub(super) fn rank(&self) -> (Severity, u8, u64) {
        let order = match self.kind {
            _ if self.severity == Severity::Info => 0,
            FindingKind::Stuck => 2,
            FindingKind::Leak => 1,
            _ => 0,
        };
        (self.severity, order, self.score)
    }
}

impl Party {
    /// `cause`, `suspect` or `victim`. For a leak, `leaked`, `creator` or `waker`.
    pub fn role(&self) -> &str {
        self.role
    }

    /// How many goroutines were seen in this part. Past 256, or in a large trace, it is an
    /// estimate, but for those that are stuck or leaked.
    pub fn goroutines(&self) -> u64 {
        self.goroutines
    }

    /// Their stack, leaf first.
    pub fn stack(&self) -> &[Frame] {
        &self.stack
    }

    /// The stack from the frame to look at outwards. It is never empty.
    pub fn location(&self) -> &[Frame] {
        &self.stack[self.depth..]
    }
}
