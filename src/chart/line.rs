//! What a chart sums over time.

use std::sync::Arc;

use crate::measure::TimeKind;
use crate::symbols::StackId;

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
    /// How many requests began whose length is in this [bucket](crate::measure::bucket).
    Requests(u8),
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

impl From<TimeKind> for Hue {
    fn from(kind: TimeKind) -> Self {
        match kind {
            TimeKind::Lock => Self::Lock,
            TimeKind::Pool | TimeKind::Send | TimeKind::Receive => Self::Queue,
            TimeKind::Network | TimeKind::Dial | TimeKind::Lookup => Self::Network,
            TimeKind::Syscall | TimeKind::Child => Self::Syscall,
            TimeKind::Sleep | TimeKind::Timer => Self::Timer,
            TimeKind::Runnable | TimeKind::Frozen => Self::Cpu,
            TimeKind::Gc | TimeKind::Stopped => Self::Gc,
            TimeKind::Running => Self::Running,
            TimeKind::Unknown => Self::Other,
        }
    }
}

impl Line {
    pub fn plain(view: View) -> Self {
        Self { view, hue: Hue::Other, is_idle: false, request: None, stack: StackId::NONE }
    }
}
