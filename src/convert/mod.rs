//! Runs the pipeline: over an input's traces, over a trace's generations, and over many files.

mod batch;
mod digest;
mod listing;
mod ordered;
mod recorder;
mod trace;

use std::path::Path;

pub use batch::{Batch, Written};

use crate::aggregate::Totals;
use crate::error::{Failure, Result};
use crate::generation::Splitter;
use crate::limits;
use crate::options::{Options, ProfileType};
use crate::profile::{self, Merger, Profile, Resolver, TraceInfo, Wait};
use crate::source::diagnose::{SAMPLE_BYTES, diagnose};
use crate::source::{Feed, Input};
use crate::symbols::Symbols;
use crate::waits::{self, Kinds, Share, Sink, Span};
use crate::wire::Version;
use crate::wire::header::{HEADER_BYTES, header};
use trace::Trace;

/// The most that generations in flight may weigh, in one conversion or one batch.
const BUDGET_BYTES: u64 = 128 << 20;

/// The `sync` profile of the trace in a file, as `go tool trace -pprof=sync` gives it.
///
/// # Errors
/// If the file cannot be read, is no trace, or is damaged past use.
pub fn convert_path(path: impl AsRef<Path>) -> Result<Profile> {
    Options::new().convert(Input::path(path))
}

/// As [`convert_path`], for a trace in memory.
///
/// ```
/// let bytes = std::fs::read("corpora/go1.26/mixed.trace")?;
/// let profile = trace2pprof::convert_bytes(&bytes)?;
/// assert!(profile.total().count() > 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the bytes are no trace, or are damaged past use.
pub fn convert_bytes(bytes: &[u8]) -> Result<Profile> {
    Options::new().convert(Input::bytes(bytes))
}

impl Options {
    /// Makes the profile of the first of the [types](Self::types). Joined traces are merged.
    ///
    /// # Errors
    /// If the input cannot be read, is no trace, or is damaged past use. Lesser damage is in
    /// the profile's [`traces`](Profile::traces).
    pub fn convert(&self, input: Input<'_>) -> Result<Profile> {
        Ok(self.clone().types(self.types.first().copied()).convert_all(input)?.remove(0))
    }

    /// Makes a profile of each of the [types](Self::types), in their order and in one pass.
    ///
    /// ```
    /// use trace2pprof::{Input, Options, ProfileType};
    ///
    /// let options = Options::new().types(ProfileType::GO);
    /// let profiles = options.convert_all(Input::path("corpora/go1.26/mixed.trace"))?;
    /// assert_eq!(profiles[3].profile_type(), ProfileType::Sched);
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert).
    pub fn convert_all(&self, input: Input<'_>) -> Result<Vec<Profile>> {
        let name = input.name().to_owned();
        let mut merger = Merger::default();
        self.each_trace(input, BUDGET_BYTES, |profiles| {
            profiles.map(|profiles| merger.add(profiles))
        })?;
        merger.finish().map_err(|failure| failure.of(&name))
    }

    /// Calls `each` with every wait that the profiles would sum, in bounded memory.
    ///
    /// The calls are made on this thread. A goroutine's waits come in order; those of different
    /// goroutines come about as they end. Nothing of a damaged generation is passed on.
    ///
    /// ```
    /// use std::time::Duration;
    /// use trace2pprof::{Input, Options};
    ///
    /// let mut longest = Duration::ZERO;
    /// Options::new().for_each_wait(Input::path("corpora/planted/p99.trace"), |wait| {
    ///     if wait.stack().iter().any(|frame| frame.function() == "main.rare") {
    ///         longest = longest.max(wait.duration());
    ///     }
    /// })?;
    /// assert!(longest > Duration::from_millis(290));
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert). Lesser damage is in the facts returned.
    pub fn for_each_wait(
        &self,
        input: Input<'_>,
        mut each: impl FnMut(&Wait),
    ) -> Result<Vec<TraceInfo>> {
        let mut traces = Vec::new();
        each_splitter(input, |splitter, name| {
            let symbols = Symbols::new();
            let sink = Stream {
                resolver: Resolver::new(&symbols),
                counted: Kinds::counted(self),
                wall: self.has_type(ProfileType::Wall),
                all_waits: self.all_waits,
                trace: traces.len(),
                each: &mut each,
            };
            let mut trace = Trace::new(self, &symbols, splitter.version(), name, sink);
            trace.stream(splitter).map_err(|failure| failure.of(name))?;
            traces.push(trace.finish().map_err(|failure| failure.of(name))?.0);
            Ok(())
        })?;
        Ok(traces)
    }

    /// Calls `each` with the profiles of each trace in the input, or with why it has none.
    fn each_trace(
        &self,
        input: Input<'_>,
        budget: u64,
        mut each: impl FnMut(Result<Vec<Profile>>) -> Result<()>,
    ) -> Result<()> {
        each_splitter(input, |splitter, name| {
            let symbols = Symbols::new();
            let mut trace =
                Trace::new(self, &symbols, splitter.version(), name, Totals::new(self, &symbols));
            trace.aggregate(splitter, budget).map_err(|failure| failure.of(name))?;
            let profiles = trace.finish().and_then(|(info, unmatched, totals)| {
                let profiles = profile::build(totals.finish(), &symbols, self, info, unmatched);
                profiles.iter().try_for_each(Profile::check_range).map(|()| profiles)
            });
            each(profiles.map_err(|failure| failure.of(name)))
        })
    }
}

/// Calls `each` with the splitter and the name of each trace in the input.
fn each_splitter(
    input: Input<'_>,
    mut each: impl FnMut(&mut Splitter<'_, '_>, &str) -> Result<()>,
) -> Result<()> {
    let input_name = input.name().to_owned();
    let mut feed = input.open().map_err(|failure| failure.of(&input_name))?;
    let mut at = 0;
    for number in 1u64.. {
        let name =
            if number == 1 { input_name.clone() } else { format!("{input_name} (trace {number})") };
        let Some(version) = version_at(&mut feed, at).map_err(|failure| failure.of(&name))? else {
            break;
        };
        if number > limits::JOINED_TRACES {
            let cause = format!(
                "over the limit of {} joined traces; split the input",
                limits::JOINED_TRACES
            );
            return Err(Failure::Limit(cause).of(&input_name));
        }
        let mut splitter = Splitter::new(&mut feed, version, at + HEADER_BYTES as u64);
        each(&mut splitter, &name)?;
        at = splitter.position();
    }
    Ok(())
}

/// The version of the trace at `at`, or `None` at the end of an input that had one.
fn version_at(feed: &mut Feed<'_>, at: u64) -> Result<Option<Version>, Failure> {
    match feed.window(at, HEADER_BYTES)? {
        [] if at > 0 => Ok(None),
        bytes => match header(bytes) {
            Some(minor) => {
                Version::from_minor(minor).map(Some).ok_or(Failure::UnsupportedVersion(minor, at))
            }
            None => {
                let sample = feed.window(at, SAMPLE_BYTES)?.to_vec();
                let fault =
                    feed.take_fault(sample.len() as u64).filter(|_| sample.len() < HEADER_BYTES);
                Err(fault.map_or_else(|| diagnose(&sample), Failure::Unusable))
            }
        },
    }
}

struct Stream<'a, F> {
    resolver: Resolver<'a>,
    counted: Kinds,
    wall: bool,
    all_waits: bool,
    trace: usize,
    each: F,
}

impl<F: FnMut(&Wait)> Sink for Stream<'_, F> {
    fn wait(&mut self, wait: &waits::Wait, shares: &[Share]) {
        let counts =
            self.counted.has(wait.site.kind) && (self.all_waits || wait.site.span == Span::Inside);
        if wait.site.span != Span::Tentative && (counts || self.wall) {
            (self.each)(&Wait::resolve(wait, shares, self.trace, &mut self.resolver));
        }
    }
}
