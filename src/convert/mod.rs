//! The library's entry points. Each runs the pipeline over an input's traces, with one collector.

mod diagnose;
mod excerpt;
mod interval;
mod stream;

use std::path::Path;

pub use excerpt::Excerpt;

use crate::aggregate::{ByStack, Totals};
use crate::collector::Collector;
use crate::collector::Setup;
use crate::error::{Error, Failure, Result};
use crate::limits;
use crate::options::Options;
use crate::pipeline::{self, Coverage, Delivery, Reader};
use crate::profile::{self, Merger, Profile, TraceInfo};
use crate::source::Input;
use crate::symbols::Symbols;
use crate::text::counted;
use crate::waits::{Filters, Needs};

/// What the caller does with the results of an input's traces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joined {
    Apart,
    Merged,
}

/// The `sync` profile of the trace in a file: every wait of the program's on a channel or a lock.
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
    /// Makes the profile of the first of the [types](Self::types). Joined traces are merged, and
    /// a generation that several of them have counts once.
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
        self.each_trace(input, Joined::Merged, pipeline::budget(), |profiles| {
            profiles.map(|profiles| merger.add(profiles))
        })?;
        merger.finish().map_err(|failure| failure.of(&name))
    }

    /// Calls `each` with the profiles of each trace in the input, or with why it has none.
    pub(crate) fn each_trace(
        &self,
        input: Input<'_>,
        joined: Joined,
        budget: u64,
        mut each: impl FnMut(Result<Vec<Profile>>) -> Result<()>,
    ) -> Result<()> {
        let needs = Needs { merge: joined == Joined::Merged, ..ByStack::needs(self) };
        self.each_reading(input, needs, |reader, setup, mut coverage, name| {
            let collector = ByStack::new(setup);
            let mut totals = Totals::default();
            let mut deliver = summaries(|sums| totals.add(&collector, sums));
            pipeline::run(reader, setup, &collector, budget, &mut coverage, &mut deliver)
                .map_err(|failure| failure.of(name))?;
            drop(deliver);
            let profiles = coverage.finish().and_then(|info| {
                let profiles = profile::build(totals.finish(), setup, info, self.clip);
                profiles.iter().try_for_each(Profile::check_range).map(|()| profiles)
            });
            each(profiles.map_err(|failure| failure.of(name)))
        })
    }

    /// Calls `each` at the start of each trace in the input, which it has to read to its end.
    fn each_reading(
        &self,
        input: Input<'_>,
        needs: Needs,
        mut each: impl FnMut(&mut Reader<'_>, &Setup<'_>, Coverage, &str) -> Result<()>,
    ) -> Result<()> {
        let input_name = input.name().to_owned();
        let mut start_time = input.start_time;
        let early_end = input.early_end.clone();
        let mut reader =
            Reader::open(input, self, &needs).map_err(|failure| failure.of(&input_name))?;
        for number in 1u64.. {
            let name = if number == 1 {
                input_name.clone()
            } else {
                format!("{input_name} (trace {number})")
            };
            let Some(version) = reader.next_trace().map_err(|failure| failure.of(&name))? else {
                let Some(wanted) = self.trace else { break };
                let cause =
                    format!("it has no trace {wanted}, only {}", counted(number - 1, "trace"));
                return Err(Error::NothingMeasured { input: input_name, cause });
            };
            let start_time = start_time.take();
            if number > limits::JOINED_TRACES {
                let cause = format!(
                    "over the limit of {} joined traces; split the input",
                    limits::JOINED_TRACES
                );
                return Err(Failure::Limit(cause).of(&input_name));
            }
            if self.trace.is_some_and(|wanted| wanted != number) {
                reader.pass_over_trace().map_err(|failure| failure.of(&name))?;
                continue;
            }
            let symbols = Symbols::new();
            let setup = Setup {
                options: self,
                needs,
                symbols: &symbols,
                filters: Filters::new(self, &symbols),
                buffers: Default::default(),
                is_stopped: Default::default(),
            };
            let early_end = early_end.clone();
            let info =
                TraceInfo { number, start_time, early_end, ..TraceInfo::new(&name, version) };
            each(&mut reader, &setup, Coverage::new(info, &setup), &name)?;
            if self.trace.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// Takes the summaries among the pipeline's deliveries.
fn summaries<S>(mut take: impl FnMut(S)) -> impl FnMut(Delivery<S>) {
    move |delivery| {
        if let Delivery::Summary(summary) = delivery {
            take(summary);
        }
    }
}
