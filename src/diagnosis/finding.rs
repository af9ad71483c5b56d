//! One thing that is wrong, as a caller gets it.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::evidence::Evidence;
use super::rank::Rank;
use super::words::Words;
use crate::go_names;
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
    /// A slow system call, C call or child process.
    Syscall,
    /// A sleep or a rate limit.
    Timer,
    /// Computing, too little CPU, or a frozen process.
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
    pub(super) rank: Rank,
    pub(crate) summary: Words,
    pub(super) advice: String,
    pub(super) command: String,
    pub(super) timeline: String,
    pub(super) nanos: u64,
    pub(super) gain: Option<Gain>,
    /// Its harm is a part of the latency of finished requests.
    pub(crate) in_requests: bool,
    /// Its cause is that the whole process stood still.
    pub(super) is_frozen: bool,
    pub(super) span: (u64, u64),
    pub(super) parties: Vec<Party>,
    /// Empty unless there are charts.
    pub(crate) evidence: Vec<Evidence>,
    pub(super) test: Option<Arc<str>>,
    /// The functions that are its cause, or may be.
    pub(super) identity: Vec<Arc<str>>,
}

/// What mending a [`Finding`] would gain at most, for the mean unit of the work that it costs most.
#[derive(Clone, Debug)]
pub struct Gain {
    pub(super) work: Arc<str>,
    /// What a sentence calls one unit.
    pub(super) words: String,
    pub(super) now: u64,
    pub(super) after: u64,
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
        self.rank.severity
    }

    /// One sentence of at most 200 characters, with no control character. Its words may change
    /// in any release.
    pub fn summary(&self) -> &str {
        self.summary.as_str()
    }

    /// What usually mends such a fault.
    pub fn advice(&self) -> &str {
        &self.advice
    }

    /// A command for a POSIX shell that shows more.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// A command that writes a timeline of its worst moment, for Perfetto.
    pub fn timeline_command(&self) -> &str {
        &self.timeline
    }

    /// What is the same for one fault in any trace and build, such as `lock:main.reprice`: its kind,
    /// and the function at fault. It has no line, and no number of a closure.
    pub fn key(&self) -> String {
        fn function(party: &Party) -> &str {
            party.location()[0].function()
        }
        let first = self.parties.first();
        let name = match self.kind {
            _ if self.is_frozen => Some("[process frozen]"),
            FindingKind::Gc => None,
            // Which side of a deadlock stops first is chance.
            FindingKind::Stuck => {
                let is_alike = |party: &&Party| {
                    first.is_some_and(|first| {
                        (first.role, first.stack[0].function())
                            == (party.role, party.stack[0].function())
                    })
                };
                self.parties.iter().filter(is_alike).map(function).min()
            }
            // One function, such as `main`, may start goroutines that leak in several ways.
            FindingKind::Leak => {
                self.parties.iter().find(|party| party.role == "leaked").or(first).map(function)
            }
            // With no culprit, its victims are whatever happened to run.
            FindingKind::Cpu if !self.has_culprit() => None,
            _ => self.identity.first().map(|name| &**name).or(first.map(function)),
        };
        let name = name.map(|name| format!(":{}", go_names::without_closures(name)));
        format!("{}{}", self.kind.name(), name.unwrap_or_default())
    }

    /// The time that its victims lost, added up. For a pause, the time that the world stood still.
    pub fn harm(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// What mending it would gain at most. `None` for a hang or a leak, and for what may be one.
    pub fn gain(&self) -> Option<&Gain> {
        self.gain.as_ref()
    }

    /// The same as a sentence, if there is any gain.
    pub(crate) fn gain_in_words(&self) -> Option<Words> {
        self.gain.as_ref().filter(|gain| gain.after < gain.now).map(super::words::gain)
    }

    /// When it happened, from the trace's start.
    pub fn span(&self) -> Range<Duration> {
        Duration::from_nanos(self.span.0)..Duration::from_nanos(self.span.1)
    }

    /// The causes or suspects, the likeliest first, and then the victims.
    pub fn parties(&self) -> &[Party] {
        &self.parties
    }

    /// In a trace of `go test`, the function of the test that hangs, or of the first that leaks.
    pub fn test(&self) -> Option<&str> {
        self.test.as_deref()
    }

    /// Whether two findings, of other traces or builds perhaps, are about one fault. A stall may
    /// be the same as a hang.
    pub fn is_same_as(&self, other: &Self) -> bool {
        use FindingKind::{Gc, Leak, Lock, Queue, Stuck};
        let shares_a_cause = self.identity.iter().any(|function| other.identity.contains(function));
        // A stall that the trace's end cuts short shows only its victims.
        let has_same_victim = || {
            let victims = |finding: &Self| {
                let victims = finding.parties.iter().filter(|party| party.role == "victim");
                victims.map(|party| party.location()[0].function().to_owned()).collect::<Vec<_>>()
            };
            victims(self).iter().any(|function| victims(other).contains(function))
        };
        match (self.kind, other.kind) {
            _ if self.is_frozen || other.is_frozen => self.is_frozen == other.is_frozen,
            (Gc, Gc) => true,
            (Stuck | Leak, Stuck | Leak) => shares_a_cause,
            (Stuck | Leak, Lock | Queue) | (Lock | Queue, Stuck | Leak) => {
                shares_a_cause || has_same_victim()
            }
            (Stuck, _) | (_, Stuck) => shares_a_cause,
            (ours, theirs) => {
                ours == theirs
                    && (self.identity.first() == other.identity.first()
                        || (!self.has_culprit() || !other.has_culprit()) && has_same_victim())
            }
        }
    }

    /// Whether it names the code that is at fault, or may be.
    pub fn has_culprit(&self) -> bool {
        self.parties.iter().any(|party| party.role != "victim")
    }

    #[cfg(feature = "html")]
    pub(crate) fn without_evidence(&self) -> Self {
        Self { evidence: Vec::new(), ..self.clone() }
    }

    /// Its severity, and of critical ones, a hang above a leak.
    pub(super) fn gravity(&self) -> (Severity, bool) {
        (self.severity(), self.severity() == Severity::Critical && self.kind == FindingKind::Stuck)
    }

    /// The greater is the worse.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        self.gravity().cmp(&other.gravity()).then(self.rank.cost.total_cmp(&other.rank.cost))
    }
}

impl Gain {
    /// The [name](super::WorkSummary::name) of that work.
    pub fn work(&self) -> &str {
        &self.work
    }

    /// How long its mean unit takes.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.now)
    }

    /// How long that would take at best.
    pub fn after(&self) -> Duration {
        Duration::from_nanos(self.after)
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
