//! What to measure, and how.

mod choices;
mod clip;
mod describe;
mod queries;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use choices::{Filter, Label, ProfileType};
pub(crate) use clip::Clip;
pub(crate) use queries::Counted;

pub(crate) type Matcher = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// How to convert. The defaults give the `sync` profile of all the program's waits.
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
    /// How the caller spelt its filters, where it said.
    pub(crate) patterns: Vec<(Filter, String)>,
    /// The functions of goroutines that may outlive tests.
    pub(crate) allowed: Option<Matcher>,
    pub(crate) clip: Clip,
    /// The one of an input's joined traces to read, from one.
    pub(crate) trace: Option<u64>,
    pub(crate) all_waits: bool,
    pub(crate) go_compatible: bool,
    pub(crate) blame: bool,
    pub(crate) hide_idle: bool,
    pub(crate) main_as_request: bool,
    pub(crate) slower_than: Option<u64>,
    /// What a diagnosis makes of `slower_than`, which is no filter there.
    pub(crate) featured: Option<u64>,
    pub(crate) statistics: bool,
    pub(crate) strict: bool,
    pub(crate) charts: bool,
    pub(crate) progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            types: vec![ProfileType::Sync],
            labels: Vec::new(),
            filters: Vec::new(),
            patterns: Vec::new(),
            allowed: None,
            clip: Clip::NONE,
            trace: None,
            all_waits: false,
            go_compatible: false,
            blame: false,
            hide_idle: false,
            main_as_request: true,
            slower_than: None,
            featured: None,
            statistics: false,
            strict: false,
            charts: false,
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
        self.patterns.retain(|(other, _)| *other != filter);
        self.filters.push((filter, Arc::new(matches)));
        self
    }

    /// As [`filter`](Self::filter), with the pattern that a profile's comments are to show for it.
    pub fn filter_by_pattern(
        self,
        filter: Filter,
        pattern: impl Into<String>,
        matches: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let mut options = self.filter(filter, matches);
        options.patterns.push((filter, pattern.into()));
        options
    }

    /// Sets whether the run of `main` counts as a request in a trace that has no other, as it does
    /// unless this is called. Turn it off for a server, whose `main` only waits.
    pub fn main_as_request(self, main_as_request: bool) -> Self {
        Self { main_as_request, ..self }
    }

    /// Lets some goroutines outlive the tests in a trace of `go test`: those with a function that
    /// `matches` on their stack, or on that of their creator. It is asked about each function twice:
    /// with its import path, and as a report prints it.
    pub fn allow_after_tests(
        mut self,
        matches: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.allowed = Some(Arc::new(matches));
        self
    }

    /// Reads only this one of the traces that are joined in an input. The first is number 1.
    pub fn trace(mut self, number: u64) -> Self {
        self.trace = Some(number);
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

    /// Counts the waits of the runtime's and the tracer's own goroutines too. In `Gc` it adds the
    /// waits that the trace cuts, and in `Wall` it gives those a `span` label.
    pub fn all_waits(mut self, on: bool) -> Self {
        self.all_waits = on;
        self
    }

    /// Gives [Go's four types](ProfileType::GO) the stacks and counts of `go tool trace -pprof`.
    /// That tool counts the runtime's own goroutines, and no wait that the trace cuts, so it shows
    /// no hang. [`all_waits`](Self::all_waits) overrules this.
    ///
    /// ```
    /// use trace2pprof::{Input, Options};
    ///
    /// let leak = || Input::path("corpora/planted/leak.trace");
    /// assert!(Options::new().convert(leak())?.total().time().as_secs() > 300);
    /// assert!(Options::new().go_compatible(true).convert(leak())?.total().time().as_secs() < 5);
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    pub fn go_compatible(mut self, on: bool) -> Self {
        self.go_compatible = on;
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
            .field("trace", &self.trace)
            .field("all_waits", &self.all_waits)
            .field("go_compatible", &self.go_compatible)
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
