//! Hands records to a caller one by one, until it has had enough.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::summaries;
use crate::collector::Setup;
use crate::error::{Error, Failure, Result};
use crate::options::Options;
use crate::pipeline::{self, Coverage, Reader};
use crate::profile::TraceInfo;
use crate::records::{Lister, Record, RecordKind, Release, Request, Wait, Wanted};
use crate::source::Input;
use crate::waits::Needs;

/// The most that a stream's work in flight may weigh. One thread takes all its records, which are far
/// larger than their timelines, so more would only wait.
const STREAMED_BYTES: u64 = 24 << 20;

/// How a stream stands: the traces read so far, or what its caller broke off with.
pub(super) struct Flow<B>(ControlFlow<B, Vec<TraceInfo>>);

impl<B> Flow<B> {
    /// Calls `each`, unless the caller has broken off.
    pub fn offer(&mut self, setup: &Setup<'_>, each: impl FnOnce() -> ControlFlow<B>) {
        if self.goes_on()
            && let ControlFlow::Break(value) = each()
        {
            self.0 = ControlFlow::Break(value);
            setup.is_stopped.store(true, Ordering::Relaxed);
        }
    }

    pub fn goes_on(&self) -> bool {
        self.0.is_continue()
    }

    /// The index of the trace in hand.
    fn trace(&self) -> usize {
        if let ControlFlow::Continue(traces) = &self.0 { traces.len() } else { 0 }
    }
}

/// Makes a closure one that never breaks off.
fn always<T>(mut each: impl FnMut(&T)) -> impl FnMut(&T) -> ControlFlow<Infallible> {
    move |item| {
        each(item);
        ControlFlow::Continue(())
    }
}

impl Options {
    /// Calls `each` with every wait that the profiles would sum, in bounded memory. One that
    /// several of the types count comes once.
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
        each: impl FnMut(&Wait),
    ) -> Result<Vec<TraceInfo>> {
        let ControlFlow::Continue(traces) = self.try_for_each_wait(input, always(each))?;
        Ok(traces)
    }

    /// As [`for_each_wait`](Self::for_each_wait), until `each` breaks off with a result or an
    /// error of its own. No more of the input is read then.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use trace2pprof::{Input, Options};
    ///
    /// let first = Options::new().try_for_each_wait(Input::path("corpora/planted/p99.trace"), |wait| {
    ///     if wait.duration().as_millis() > 100 { Break(wait.goroutine()) } else { Continue(()) }
    /// })?;
    /// assert!(first.is_break());
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert).
    pub fn try_for_each_wait<B>(
        &self,
        input: Input<'_>,
        mut each: impl FnMut(&Wait) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        self.try_for_each_record(input, [RecordKind::Waits], |record| match record {
            Record::Wait(wait) => each(wait),
            _ => ControlFlow::Continue(()),
        })
    }

    /// Calls `each` with every request that the `latency` profile would sum, in bounded memory.
    ///
    /// The calls are made on this thread, about as the requests end. Filters by stack and by reason
    /// do not apply. Nothing of a damaged generation is passed on.
    ///
    /// ```
    /// use trace2pprof::{Input, Options};
    ///
    /// Options::new().for_each_request(Input::path("corpora/planted/tasks.trace"), |request| {
    ///     let longest = request.path().iter().max_by_key(|segment| segment.duration()).unwrap();
    ///     println!("{} took {:?}, most of it in {}", request.name(), request.duration(), longest.reason());
    /// })?;
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert). Lesser damage is in the facts returned.
    pub fn for_each_request(
        &self,
        input: Input<'_>,
        each: impl FnMut(&Request),
    ) -> Result<Vec<TraceInfo>> {
        let ControlFlow::Continue(traces) = self.try_for_each_request(input, always(each))?;
        Ok(traces)
    }

    /// As [`for_each_request`](Self::for_each_request), until `each` breaks off.
    ///
    /// # Errors
    /// As for [`convert`](Self::convert).
    pub fn try_for_each_request<B>(
        &self,
        input: Input<'_>,
        mut each: impl FnMut(&Request) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        self.try_for_each_record(input, [RecordKind::Requests], |record| match record {
            Record::Request(request) => each(request),
            _ => ControlFlow::Continue(()),
        })
    }

    /// Calls `each` with every record of these kinds, in one pass and in bounded memory.
    ///
    /// The calls are made on this thread, each about as its record ends. Nothing of a damaged generation
    /// is passed on. The window applies to every kind, and the filter by goroutine to all but the
    /// collector's and the heap's. Those by request, task and region apply to waits, requests, tasks,
    /// regions and logs, and that by request to units of work too. The rest are for waits.
    ///
    /// ```
    /// use std::time::Duration;
    /// use trace2pprof::{Input, Options, PauseKind, Record, RecordKind};
    ///
    /// let mut marking = Duration::ZERO;
    /// let input = Input::path("corpora/planted/collector.trace");
    /// Options::new().for_each_record(input, [RecordKind::Gc], |record| match record {
    ///     Record::Pause(pause) if pause.kind == PauseKind::MarkTermination => marking += pause.duration,
    ///     _ => {}
    /// })?;
    /// assert!(marking > Duration::ZERO);
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert). Lesser damage is in the facts returned.
    pub fn for_each_record(
        &self,
        input: Input<'_>,
        kinds: impl IntoIterator<Item = RecordKind>,
        mut each: impl FnMut(Record<'_>),
    ) -> Result<Vec<TraceInfo>> {
        let ControlFlow::Continue(traces) = self.try_for_each_record(input, kinds, |record| {
            each(record);
            ControlFlow::<Infallible>::Continue(())
        })?;
        Ok(traces)
    }

    /// As [`for_each_record`](Self::for_each_record), until `each` breaks off.
    ///
    /// # Errors
    /// As for [`convert`](Self::convert).
    pub fn try_for_each_record<B>(
        &self,
        input: Input<'_>,
        kinds: impl IntoIterator<Item = RecordKind>,
        mut each: impl FnMut(Record<'_>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        let kinds: Vec<_> = kinds.into_iter().collect();
        let wanted = Wanted { kinds: &kinds, paths: true };
        self.each_record(input, wanted, Err, |_, record| each(record))
    }

    /// Calls `each` with the name of each record's trace too.
    pub(crate) fn each_record<B>(
        &self,
        input: Input<'_>,
        wanted: Wanted<'_>,
        unusable: impl FnMut(Error) -> Result<()>,
        mut each: impl FnMut(&Arc<str>, Record<'_>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        let options = wanted.narrow(self);
        options.each_stream(
            input,
            wanted.needs(&options),
            unusable,
            |reader, setup, coverage, flow| {
                let name = coverage.so_far().name().into();
                let mut release = Release::new(setup, wanted, flow.trace());
                let mut offer = |record: Record<'_>| flow.offer(setup, || each(&name, record));
                let mut deliver = summaries(|sheets: Vec<_>| {
                    sheets.into_iter().for_each(|sheet| release.take(sheet, &mut offer))
                });
                let lister = Lister(setup, wanted);
                pipeline::run(reader, setup, &lister, STREAMED_BYTES, coverage, &mut deliver)?;
                drop(deliver);
                release.finish(coverage.so_far(), &mut offer)
            },
        )
    }

    /// Has `run` read each trace. `unusable` says whether to go on past one of which nothing can be used.
    pub(super) fn each_stream<B>(
        &self,
        input: Input<'_>,
        needs: Needs,
        mut unusable: impl FnMut(Error) -> Result<()>,
        mut run: impl FnMut(
            &mut Reader<'_>,
            &Setup<'_>,
            &mut Coverage,
            &mut Flow<B>,
        ) -> Result<(), Failure>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        let mut flow = Flow(ControlFlow::Continue(Vec::new()));
        let outcome = self.each_reading(input, needs, |reader, setup, mut coverage, name| {
            let outcome = run(reader, setup, &mut coverage, &mut flow);
            // The error only ends the reading.
            let ControlFlow::Continue(traces) = &mut flow.0 else {
                return Err(Failure::stopped().of(name));
            };
            outcome.map_err(|failure| failure.of(name))?;
            match coverage.finish() {
                Ok(info) => traces.push(TraceInfo { unmatched: setup.filters.unmatched(), ..info }),
                Err(failure) => unusable(failure.of(name))?,
            }
            Ok(())
        });
        if flow.0.is_break() { Ok(flow.0) } else { outcome.map(|()| flow.0) }
    }
}
