//! Judges a trace's measurements: what is wrong, where the time of its work went, and what the runtime did.
//!
//! ```text
//! measurements ─▶ rows ─▶ work ─▶ causes ─▶ explain ─▶ rank ─▶ words ─▶ findings
//! goroutines at the end ─▶ blocked ─▶ explain (hang, leak) ────┘
//! ```
//!
//! `docs/diagnosis.md` says for users what each explanation means; keep the two alike.

mod blocked;
mod causes;
mod chart;
mod comparison;
mod evidence;
mod explain;
mod finding;
mod findings;
mod fleet;
mod holder;
mod measured;
mod rank;
mod requests;
mod rows;
mod runtime;
mod slow_leaks;
mod stack;
mod summary;
mod switches;
mod tests_run;
mod thresholds;
mod unjudged;
mod waterfall;
mod words;
mod work;
mod work_map;

use std::cmp::Reverse;
use std::time::Duration;

pub use chart::Chart;
pub use comparison::{CauseChange, Comparison, RequestChange, Verdict, WorkChange};
pub use finding::{Finding, FindingKind, Gain, Party, Severity};
pub use fleet::Fault;
pub use measured::CommandInput;
pub use requests::RequestSummary;
pub use runtime::Runtime;
pub use slow_leaks::SlowLeaks;
pub use summary::{LatencyCause, WorkSummary};
pub use unjudged::Unjudged;
pub use work::WorkKind;
pub(crate) use work_map::WorkMap;
#[cfg(feature = "html")]
pub(crate) use {evidence::Evidence, waterfall::Waterfall, words::pattern};

use crate::chart::ChartPart;
use crate::collector::Setup;
use crate::measure::Whole;
use crate::profile::TraceInfo;
use comparison::reach::Reach;
use measured::Measured;

/// What is wrong in one trace. See [`Options::diagnose`](crate::Options::diagnose).
#[derive(Clone, Debug)]
pub struct Diagnosis {
    trace: TraceInfo,
    nanos: u64,
    findings: Vec<Finding>,
    requests: Vec<RequestSummary>,
    work: Vec<WorkSummary>,
    runtime: Runtime,
    notes: Vec<String>,
    unjudged: Option<Unjudged>,
    is_whole_run: bool,
    has_timed_out: bool,
    reach: Reach,
    standing: slow_leaks::Standing,
    #[cfg_attr(not(feature = "html"), allow(dead_code))]
    pub(crate) chart: Box<Chart>,
}

impl Diagnosis {
    pub(crate) fn new(
        whole: &Whole,
        sketch: ChartPart,
        setup: &Setup<'_>,
        trace: TraceInfo,
        input: CommandInput<'_>,
    ) -> Self {
        let measured = Measured::new(whole, setup, &trace, input);
        let judged = findings::judge(&measured);
        let chart = Box::new(Chart::of(&measured, &judged, sketch, trace.sample_nanos));
        let findings::Judged { findings, work, requests, standing, .. } = judged;
        Self {
            nanos: measured.nanos,
            findings,
            requests,
            work,
            runtime: Runtime::of(&measured),
            notes: words::notes::of(&measured, &trace),
            unjudged: Unjudged::of(&measured, &trace),
            is_whole_run: measured.is_whole_run,
            has_timed_out: measured.has_timed_out,
            reach: Reach::of(&measured),
            standing,
            chart,
            trace,
        }
    }

    /// The trace, with any damage to it.
    pub fn trace(&self) -> &TraceInfo {
        &self.trace
    }

    /// How much time it covers: the trace's, less gaps and what a window cuts off.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// The worst first. Every cause of lost time has one, so most are at [`Severity::Info`].
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// That of the worst finding.
    pub fn severity(&self) -> Option<Severity> {
        self.findings.first().map(Finding::severity)
    }

    /// One for each name of request, that with the most time first.
    pub fn requests(&self) -> &[RequestSummary] {
        &self.requests
    }

    /// Where the time went, for each kind and name of work. Work that somebody waits for comes first,
    /// and otherwise that with the most time.
    pub fn work(&self) -> &[WorkSummary] {
        &self.work
    }

    /// What the scheduler and the collector did.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// What the trace is too short or too old to tell, and what to record next.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Why a lack of findings would be no all-clear. `None` if it would be one.
    ///
    /// ```
    /// use trace2pprof::{Input, Options, Unjudged};
    ///
    /// let diagnoses = Options::new().diagnose(Input::path("corpora/damaged/killed.trace"))?;
    /// assert_eq!(diagnoses[0].unjudged(), Some(Unjudged::Damaged));
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    pub fn unjudged(&self) -> Option<Unjudged> {
        self.unjudged
    }

    /// Whether the main goroutine stopped the trace, as it does at the end of a command or of `go test`.
    pub fn is_whole_run(&self) -> bool {
        self.is_whole_run
    }

    /// Whether `go test` stopped the trace because its `-timeout` had passed.
    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    /// One word for all of it: `critical` or `warning` if a finding is, or else `unknown` if it is
    /// [unjudged](Self::unjudged), or else `ok`.
    pub fn grade(&self) -> &'static str {
        match self.severity().filter(|&severity| severity > Severity::Info) {
            Some(severity) => severity.name(),
            None if self.unjudged.is_some() => "unknown",
            None => "ok",
        }
    }

    /// The findings above `Info`, and so many of the others.
    #[cfg(feature = "json")]
    pub(crate) fn main_findings(&self, at_info: usize) -> &[Finding] {
        let above_info =
            self.findings.partition_point(|finding| finding.severity() > Severity::Info);
        &self.findings[..self.findings.len().min(above_info.saturating_add(at_info))]
    }

    /// The same without what only its own page needs, for a list of many.
    #[cfg(feature = "html")]
    pub(crate) fn in_brief(&self) -> Self {
        let mut brief = self.clone();
        brief.work = Vec::new();
        brief.requests = Vec::new();
        brief.chart.lines = Vec::new();
        brief.chart.slowest = Vec::new();
        brief.chart.at_work.clear();
        brief.findings = self.findings.iter().map(Finding::without_evidence).collect();
        brief
    }

    /// Puts the worst first: by [grade](Self::grade), then by the first finding's harm in each second.
    pub fn rank(diagnoses: &mut [Self]) {
        diagnoses.sort_by_key(|diagnosis| {
            let first = diagnosis.findings.first();
            let per_second =
                |nanos| u128::from(nanos) * 1_000_000_000 / u128::from(diagnosis.nanos.max(1));
            let has_fault = diagnosis.severity() > Some(Severity::Info);
            Reverse((
                has_fault,
                !has_fault && diagnosis.unjudged.is_some(),
                first.map(|finding| (finding.gravity(), per_second(finding.nanos))),
            ))
        });
    }
}
