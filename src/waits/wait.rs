//! The one wait type that both trace formats and every profile share.

use crate::options::{Options, ProfileType};
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::wire::event::State;

/// What a goroutine does over a stretch of time, as finely as the profile types tell apart.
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
}

impl Kind {
    /// In the order declared.
    const ALL: [Self; 7] = [
        Self::Running,
        Self::Sched,
        Self::Syscall,
        Self::Sync,
        Self::Net,
        Self::Parked,
        Self::Unknown,
    ];

    /// The kind of a block, by the same test as Go's tool makes.
    pub fn of_reason(reason: &str) -> Self {
        match reason {
            "network" => Self::Net,
            _ if ["chan", "sync", "select"].iter().any(|part| reason.contains(part)) => Self::Sync,
            _ => Self::Parked,
        }
    }

    pub fn state(self) -> State {
        match self {
            Self::Running => State::Running,
            Self::Sched => State::Runnable,
            Self::Syscall => State::Syscall,
            Self::Sync | Self::Net | Self::Parked | Self::Unknown => State::Blocked,
        }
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
            Self::Running | Self::Parked | Self::Unknown => None,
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
        let (counted, wall) = (Self::counted(options), options.has_type(ProfileType::Wall));
        let blocks = counted.has(Kind::Sync) || counted.has(Kind::Net);
        Self(Kind::ALL.map(|kind| wall || counted.has(kind) || (blocks && kind == Kind::Unknown)))
    }

    /// Those whose waits are charged to culprits, or pass blame on to other waits.
    pub fn blamed(options: &Options) -> Self {
        let wanted = Self::wanted(options);
        let waits = |kind| kind == Kind::Sync || (kind != Kind::Running && wanted.has(kind));
        Self(Kind::ALL.map(|kind| options.blame && waits(kind)))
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

/// The reasons that we give where the trace has none, and the kinds of those it has.
pub struct Reasons {
    /// By state.
    defaults: [NameId; 4],
    pub coroutine: NameId,
    kinds: Memo<Kind>,
}

impl Reasons {
    pub fn new(symbols: &Symbols) -> Self {
        let defaults =
            ["running", "runnable", "syscall", "unknown"].map(|name| symbols.name_id(name));
        Self { defaults, coroutine: symbols.name_id("coroutine"), kinds: Memo::default() }
    }

    /// The kind and reason of a stretch in `state`, given the reason in the trace, if any.
    #[inline(always)]
    pub fn classify(&mut self, symbols: &Symbols, state: State, reason: NameId) -> (Kind, NameId) {
        let kind = match state {
            State::Blocked => self.kinds.get(reason.0, || Kind::of_reason(&symbols.name(reason))),
            State::Syscall => Kind::Syscall,
            State::Runnable => Kind::Sched,
            State::Running => Kind::Running,
        };
        (kind, if reason == NameId::NONE { self.defaults[state as usize] } else { reason })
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
}

impl Span {
    /// The value of the `span` label.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Inside | Self::Tentative => None,
            Self::BeforeFirstRun => Some("before-first-run"),
            Self::BeforeTrace => Some("before-trace"),
            Self::OpenAtEnd => Some("open-at-end"),
            Self::WholeTrace => Some("whole-trace"),
        }
    }
}

/// Names the waits of one goroutine that a later event may take back. Zero is for all others.
///
/// Go's tool counts from a goroutine's first run, or all along if it never runs. It also starts
/// afresh each time a cgo callback reuses an ID, so that only the last callback counts.
pub type Owner = u32;

/// All that is known of a wait but its times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub kind: Kind,
    pub span: Span,
    /// The goroutine is the runtime's or the tracer's.
    pub system: bool,
    /// It passes the task and region filters.
    pub in_scope: bool,
    pub owner: Owner,
    pub reason: NameId,
    /// The stack of the goroutine that waited.
    pub stack: StackId,
    /// The stack that ended a block, or that began a wait for a CPU.
    pub waker_stack: StackId,
    pub entry: FrameId,
    pub task: NameId,
    pub region: NameId,
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub site: Site,
    pub goroutine: u64,
    /// The goroutine of `site.waker_stack`, or zero.
    pub waker: u64,
    pub start: u64,
    pub end: u64,
}

/// The part of a wait that one stack is blamed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub culprit: StackId,
    pub nanos: u64,
}

/// A sink's own handles on the sums that a site's waits go to.
pub type Route = [u32; 2];

/// In a route: a handle on no sum.
pub const NOWHERE: u32 = u32::MAX;

/// Where waits go.
pub trait Sink {
    /// Whether it takes waits by [`Route`] too, with no word of their goroutines.
    const ROUTES: bool = false;

    fn route(&mut self, _: &Site) -> Route {
        [NOWHERE; 2]
    }

    fn credit(&mut self, _: Route, _start: u64, _nanos: u64, _: &[Share]) {}

    /// `shares` is empty unless waits are blamed.
    fn wait(&mut self, wait: &Wait, shares: &[Share]);

    /// Go's tool would now forget this owner's waits.
    fn supersede(&mut self, _: Owner) {}

    /// The waits since the last commit are of a whole generation.
    fn commit(&mut self) {}

    /// The waits since the last commit are of a flawed generation.
    fn roll_back(&mut self) {}
}
