//! Runs the pipeline for a diagnosis.

use super::summaries;
use crate::chart::{ChartCollector, ChartTotals};
use crate::collector::Collector;
use crate::diagnosis::{CommandInput, Diagnosis};
use crate::error::Result;
use crate::measure::{Measurer, Whole};
use crate::options::Options;
use crate::pipeline;
use crate::source::Input;

impl Options {
    /// Says what is wrong in each of the input's traces, of which most have one.
    ///
    /// The [window](Self::from) and a [filter](Self::filter) by request narrow it. Of the other
    /// options, only [`trace`](Self::trace), [`charts`](Self::charts), [`strict`](Self::strict),
    /// [`allow_after_tests`](Self::allow_after_tests) and [`progress`](Self::progress) apply. With
    /// [`slower_than`](Self::slower_than), a page leads with its slowest request if that is so slow.
    ///
    /// ```
    /// use trace2pprof::{FindingKind, Input, Options};
    ///
    /// let diagnoses = Options::new().diagnose(Input::path("corpora/planted/convoy.trace"))?;
    /// let worst = &diagnoses[0].findings()[0];
    /// assert_eq!(worst.kind(), FindingKind::Lock);
    /// assert_eq!(worst.parties()[0].location()[0].function(), "main.refreshCache");
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert).
    pub fn diagnose(&self, input: Input<'_>) -> Result<Vec<Diagnosis>> {
        let mut diagnoses = Vec::new();
        self.each_diagnosis(input, pipeline::budget(), |diagnosis| {
            diagnosis.map(|one| diagnoses.push(one))
        })?;
        Ok(diagnoses)
    }

    /// Calls `each` with the diagnosis of each trace in the input, or with why it has none.
    pub(crate) fn each_diagnosis(
        &self,
        input: Input<'_>,
        budget: u64,
        mut each: impl FnMut(Result<Diagnosis>) -> Result<()>,
    ) -> Result<()> {
        let argument = input.argument();
        let is_capture = input.is_in_turns;
        let options = self.for_diagnosis();
        options.each_reading(
            input,
            ChartCollector::needs(&options),
            |reader, setup, mut coverage, name| {
                let collector = ChartCollector(Measurer(setup));
                let mut whole = Whole::default();
                let mut drawing = ChartTotals::default();
                let mut deliver = summaries(|(more, sketch)| {
                    whole.add(setup, more);
                    drawing.add(setup, sketch);
                });
                pipeline::run(reader, setup, &collector, budget, &mut coverage, &mut deliver)
                    .map_err(|failure| failure.of(name))?;
                drop(deliver);
                let info = coverage.finish().map_err(|failure| failure.of(name));
                each(info.map(|info| {
                    let is_joined =
                        info.number > 1 || self.trace.is_some() || reader.has_next_trace();
                    let argument = match is_joined {
                        true => format!("{argument} --trace {}", info.number),
                        false => argument.clone(),
                    };
                    Diagnosis::new(
                        &whole,
                        drawing.sketch,
                        setup,
                        info,
                        CommandInput { argument: &argument, is_capture },
                    )
                }))
            },
        )
    }
}
