//! What to measure, and how.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// What a profile counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProfileType {
    /// Waits on channels, `select` and package `sync`.
    #[default]
    Sync,
    /// Waits on the network poller.
    Net,
    /// Time in system calls and C calls.
    Syscall,
    /// Waits for a CPU, by the stack that made the goroutine runnable.
    Sched,
    /// All of every goroutine's time, with a `state` label.
    Wall,
    /// The critical path of every finished request, with a `state` label.
    Latency,
    /// The time that the program's goroutines lose to the runtime, with a `reason` label.
    Gc,
    /// The trace's CPU samples.
    Cpu,
}

impl ProfileType {
    /// The four types that `go tool trace -pprof` has too.
    pub const GO: [Self; 4] = [Self::Sync, Self::Net, Self::Syscall, Self::Sched];

    /// The type's name on the command line and in file names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Net => "net",
            Self::Syscall => "syscall",
            Self::Sched => "sched",
            Self::Wall => "wall",
            Self::Latency => "latency",
            Self::Gc => "gc",
            Self::Cpu => "cpu",
        }
    }
}

/// A label that splits a stack's waits. Each is as it stood when the wait began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Label {
    /// `reason`: why the goroutine waited, such as `chan receive`.
    Reason,
    /// `goroutine`: its entry function.
    Goroutine,
    /// `task`: its innermost `runtime/trace` task.
    Task,
    /// `region`: its innermost `runtime/trace` region.
    Region,
    /// `request`: the name of the request that it is in.
    Request,
}

impl Label {
    /// The label's key.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reason => "reason",
            Self::Goroutine => "goroutine",
            Self::Task => "task",
            Self::Region => "region",
            Self::Request => "request",
        }
    }
}

/// What a filter looks at. It is always the goroutine that waited, whoever is blamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// Keeps goroutines whose entry function matches.
    Goroutine,
    /// Keeps waits inside a task that matches, however deep.
    Task,
    /// Keeps waits inside a region that matches, however deep.
    Region,
    /// Keeps waits whose reason matches.
    Reason,
    /// Keeps waits with a function or file on their stack that matches.
    Focus,
    /// Drops waits with a function or file on their stack that matches.
    Ignore,
    /// Keeps waits inside a request whose name matches.
    Request,
}

impl Filter {
    /// The filter's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Goroutine => "goroutine",
            Self::Task => "task",
            Self::Region => "region",
            Self::Reason => "reason",
            Self::Focus => "focus",
            Self::Ignore => "ignore",
            Self::Request => "request",
        }
    }
}

pub(crate) type Matcher = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// How to convert. The defaults give what `go tool trace -pprof=sync` gives.
///
/// ```
/// use std::time::Duration;
/// use trace2pprof::{Filter, Input, Label, Options};
///
/// let profile = Options::new()
///     .labels([Label::Region])
///     .filter(Filter::Task, |name| name == "/checkout")
///     .min_wait(Duration::from_millis(10))
///     .convert(Input::path("corpora/planted/tasks.trace"))?;
/// assert!(profile.records().iter().any(|r| r.label("region") == Some("db/checkout")));
/// # Ok::<(), trace2pprof::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) types: Vec<ProfileType>,
    pub(crate) labels: Vec<Label>,
    pub(crate) filters: Vec<(Filter, Matcher)>,
    pub(crate) clip: Clip,
    pub(crate) all_waits: bool,
    pub(crate) blame: bool,
    pub(crate) hide_idle: bool,
    pub(crate) slower_than: Option<u64>,
    pub(crate) statistics: bool,
    pub(crate) strict: bool,
    /// Waits go to the caller one by one.
    pub(crate) streams: bool,
    /// The result is a diagnosis, and no profile.
    pub(crate) diagnoses: bool,
    pub(crate) charts: bool,
    /// Each interval of this many nanoseconds has profiles of its own.
    pub(crate) every: Option<u64>,
    pub(crate) progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            types: vec![ProfileType::Sync],
            labels: Vec::new(),
            filters: Vec::new(),
            clip: Clip::NONE,
            all_waits: false,
            blame: false,
            hide_idle: false,
            slower_than: None,
            statistics: false,
            strict: false,
            streams: false,
            diagnoses: false,
            charts: false,
            every: None,
            progress: None,
        }
    }

    /// Sets the profiles to make, all in one pass. Repeats are dropped, and none means `Sync`.
    pub fn types(mut self, types: impl IntoIterator<Item = ProfileType>) -> Self {
        self.types = types.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
        if self.types.is_empty() {
            self.types.push(ProfileType::Sync);
        }
        self
    }

    /// Sets the labels to write.
    pub fn labels(mut self, labels: impl IntoIterator<Item = Label>) -> Self {
        self.labels = labels.into_iter().collect();
        self
    }

    /// Sets a filter, in place of an earlier one of its kind. `matches` is called from any thread.
    pub fn filter(
        mut self,
        filter: Filter,
        matches: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.filters.retain(|(other, _)| *other != filter);
        self.filters.push((filter, Arc::new(matches)));
        self
    }

    /// Clips waits to what comes this long after the trace's start, or later.
    pub fn from(mut self, from: Duration) -> Self {
        self.clip.from = nanos(from);
        self
    }

    /// Clips waits to what comes less than this long after the trace's start.
    pub fn to(mut self, to: Duration) -> Self {
        self.clip.to = nanos(to);
        self
    }

    /// Drops waits that are shorter than this, before any clipping to a window.
    pub fn min_wait(mut self, shortest: Duration) -> Self {
        self.clip.shortest = nanos(shortest);
        self
    }

    /// Adds the waits that Go's tool leaves out, each with a `span` label: those open when the
    /// trace ends, those begun before it, and those before a goroutine's first run.
    pub fn all_waits(mut self, on: bool) -> Self {
        self.all_waits = on;
        self
    }

    /// Charges each wait to the code that caused it, in place of the code that waited.
    pub fn blame(mut self, on: bool) -> Self {
        self.blame = on;
        self
    }

    /// Drops waits for work: in worker loops, tickers, accept loops and keep-alive reads.
    pub fn hide_idle(mut self, on: bool) -> Self {
        self.hide_idle = on;
        self
    }

    /// Keeps only what lies in requests that took at least this long.
    pub fn slower_than(mut self, latency: Duration) -> Self {
        self.slower_than = Some(nanos(latency));
        self
    }

    /// Keeps percentiles, the longest wait and, under blame, the victims. The text and JSON
    /// formats show them.
    pub fn statistics(mut self, on: bool) -> Self {
        self.statistics = on;
        self
    }

    /// Keeps, with a diagnosis, its profiles over time and its slowest requests. The HTML format
    /// shows them, and without this has only findings and tables.
    pub fn charts(mut self, on: bool) -> Self {
        self.charts = on;
        self
    }

    /// Makes any damage an error, where otherwise every whole generation is kept.
    pub fn strict(mut self, on: bool) -> Self {
        self.strict = on;
        self
    }

    /// Calls `advance`, from any thread, with each further count of input bytes read.
    pub fn progress(mut self, advance: impl Fn(u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(advance));
        self
    }

    /// What a diagnosis takes of these: the window, the filter by request, charts, strictness and progress.
    pub(crate) fn for_diagnosis(&self) -> Self {
        let filters = self.filters.iter().filter(|(filter, _)| *filter == Filter::Request);
        let charted = [ProfileType::Sync, ProfileType::Wall, ProfileType::Gc, ProfileType::Cpu];
        let (charts, charted) = (self.charts, charted.into_iter().filter(|_| self.charts));
        Self {
            types: charted.chain([ProfileType::Latency]).collect(),
            labels: charts.then_some(Label::Request).into_iter().collect(),
            blame: charts,
            hide_idle: charts,
            charts,
            filters: filters.cloned().collect(),
            clip: Clip { shortest: 0, ..self.clip },
            all_waits: true,
            diagnoses: true,
            strict: self.strict,
            progress: self.progress.clone(),
            ..Self::new()
        }
    }

    /// Whether results go to the caller as the trace is read, and so cannot wait for later events.
    pub(crate) fn is_urgent(&self) -> bool {
        self.streams || self.every.is_some()
    }

    pub(crate) fn has_type(&self, profile: ProfileType) -> bool {
        self.types.contains(&profile)
    }

    pub(crate) fn has_label(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }

    pub(crate) fn has_filter(&self, filters: impl IntoIterator<Item = Filter>) -> bool {
        filters.into_iter().any(|filter| self.filters.iter().any(|(other, _)| *other == filter))
    }

    pub(crate) fn needs_scopes(&self) -> bool {
        self.streams
            || self.has_label(Label::Task)
            || self.has_label(Label::Region)
            || self.has_filter([Filter::Task, Filter::Region])
    }

    /// Whether a wait's request bears on where it is counted.
    pub(crate) fn is_by_request(&self) -> bool {
        self.has_label(Label::Request)
            || self.has_filter([Filter::Request])
            || self.slower_than.is_some()
    }

    /// Whether each wait has to know its request.
    pub(crate) fn needs_members(&self) -> bool {
        (self.is_by_request() || self.hide_idle) && self.types != [ProfileType::Latency]
    }

    pub(crate) fn needs_requests(&self) -> bool {
        self.needs_members() || self.has_type(ProfileType::Latency)
    }

    /// Whether running is to be told from work for the runtime.
    pub(crate) fn needs_activities(&self) -> bool {
        self.has_type(ProfileType::Gc) || self.has_type(ProfileType::Latency)
    }

    /// Whether waits are walked back through earlier timelines.
    pub(crate) fn keeps_past(&self) -> bool {
        self.blame || self.has_type(ProfileType::Latency)
    }

    /// Whether a wait needs more than one stack and a reason, so that none can be summed on the spot.
    pub(crate) fn keeps_intervals(&self) -> bool {
        self.blame
            || self.every.is_some()
            || self.needs_scopes()
            || self.needs_requests()
            || self.needs_activities()
            || self.has_type(ProfileType::Cpu)
            || self.has_type(ProfileType::Wall)
            || self.has_label(Label::Goroutine)
            || self.has_filter([Filter::Goroutine])
            || (self.has_type(ProfileType::Sched)
                && self.has_filter([Filter::Focus, Filter::Ignore]))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let filters: Vec<_> = self.filters.iter().map(|(filter, _)| filter).collect();
        f.debug_struct("Options")
            .field("types", &self.types)
            .field("labels", &self.labels)
            .field("filters", &filters)
            .field("clip", &self.clip)
            .field("all_waits", &self.all_waits)
            .field("blame", &self.blame)
            .field("hide_idle", &self.hide_idle)
            .field("slower_than", &self.slower_than)
            .field("statistics", &self.statistics)
            .field("charts", &self.charts)
            .field("strict", &self.strict)
            .finish_non_exhaustive()
    }
}

pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The window and the shortest wait to keep, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clip {
    pub from: u64,
    pub to: u64,
    pub shortest: u64,
}

impl Clip {
    pub const NONE: Self = Self { from: 0, to: u64::MAX, shortest: 0 };

    /// `None` if it would leave every wait as it is.
    pub fn active(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    /// What is left of a wait. One of no length stays if it lies in the window.
    #[inline(always)]
    pub fn apply(clip: &Option<Self>, start: u64, end: u64) -> Option<(u64, u64)> {
        let Some(clip) = clip else { return Some((start, end)) };
        let (from, to) = (start.max(clip.from), end.min(clip.to));
        let inside = (from < clip.to) & ((start >= clip.from) | (end > clip.from));
        (inside & (end - start >= clip.shortest)).then_some((from, to))
    }
}
