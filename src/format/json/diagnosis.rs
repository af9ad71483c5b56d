//! One JSON object for a diagnosis. Its fields are a promise: add to them, and change none.

use std::io::{self, Write};

use serde::Serialize;

use super::{Frame, Trace, frame, trace, write_line};
use crate::diagnosis::{
    self, Diagnosis, FindingKind, LatencyCause, Party, RequestSummary, Unjudged, WorkSummary,
};
use crate::error::Error;
use crate::options::nanos;

/// So many findings at `Info` are listed, unless the caller says otherwise.
pub const MINOR_FINDINGS: usize = 5;

#[derive(Serialize)]
pub(super) struct Document<'a> {
    grade: &'static str,
    unjudged: Option<&'static str>,
    duration_ns: u64,
    traces: [Trace<'a>; 1],
    warnings: Vec<String>,
    notes: &'a [String],
    findings: Vec<Finding<'a>>,
    unlisted_findings: usize,
    work: Vec<Work<'a>>,
    requests: Vec<Requests<'a>>,
    runtime: Runtime,
}

#[derive(Serialize)]
pub(super) struct Finding<'a> {
    key: String,
    kind: &'static str,
    severity: &'static str,
    summary: &'a str,
    test: Option<&'a str>,
    harm_ns: u64,
    from_ns: u64,
    to_ns: u64,
    gain: Option<Gain<'a>>,
    advice: &'a str,
    command: &'a str,
    timeline_command: &'a str,
    stacks: Vec<Stack<'a>>,
}

#[derive(Serialize)]
struct Gain<'a> {
    work: &'a str,
    now_ns: u64,
    after_ns: u64,
}

#[derive(Serialize)]
pub(super) struct Work<'a> {
    kind: &'static str,
    name: &'a str,
    count: u64,
    unfinished: u64,
    total_ns: u64,
    idle_ns: u64,
    causes: Vec<WorkCause<'a>>,
}

#[derive(Serialize)]
struct WorkCause<'a> {
    kind: Option<&'static str>,
    summary: &'a str,
    location: Option<Frame<'a>>,
    total_ns: u64,
    max_ns: u64,
}

#[derive(Serialize)]
struct Stack<'a> {
    role: &'a str,
    goroutines: u64,
    location: Frame<'a>,
    stack: Vec<Frame<'a>>,
}

#[derive(Serialize)]
pub(super) struct Requests<'a> {
    name: &'a str,
    count: u64,
    unfinished: u64,
    total_ns: u64,
    mean_ns: Option<u64>,
    p50_ns: Option<u64>,
    p99_ns: Option<u64>,
    max_ns: Option<u64>,
    causes: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    kind: Option<&'static str>,
    summary: &'a str,
    total_ns: u64,
    tail_ns: u64,
}

#[derive(Serialize)]
struct Runtime {
    gomaxprocs: Option<u32>,
    gomaxprocs_range: Option<(u32, u32)>,
    cpu_busy: f64,
    run_queue: f64,
    run_queue_peak: f64,
    gc_cycles: u64,
    gc_cpu: f64,
    pauses: u64,
    pause_ns: u64,
    max_pause_ns: u64,
    goroutines_start: u64,
    goroutines_end: u64,
}

/// An input that failed has the fields that tell one line from another, and its error.
pub fn write_all(
    diagnoses: &[Diagnosis],
    failures: &[Error],
    top: Option<usize>,
    mut writer: impl Write,
) -> io::Result<()> {
    diagnoses.iter().try_for_each(|one| write_line(&document(one, top), &mut writer))?;
    for (name, error) in failures.iter().filter_map(|error| Some((error.input()?, error))) {
        let line = serde_json::json!({
            "grade": "unknown", "unjudged": "unreadable", "error": error.to_string(),
            "traces": [{"name": name}], "findings": [], "work": [], "requests": [],
        });
        write_line(&line, &mut writer)?;
    }
    Ok(())
}

pub(super) fn document(diagnosis: &Diagnosis, top: Option<usize>) -> Document<'_> {
    let findings = diagnosis.main_findings(top.unwrap_or(0).max(MINOR_FINDINGS));
    Document {
        grade: diagnosis.grade(),
        unjudged: diagnosis.unjudged().map(Unjudged::name),
        duration_ns: nanos(diagnosis.duration()),
        traces: [trace(diagnosis.trace())],
        warnings: diagnosis.trace().warnings().collect(),
        notes: diagnosis.notes(),
        findings: findings.iter().map(finding).collect(),
        unlisted_findings: diagnosis.findings().len() - findings.len(),
        work: diagnosis.work().iter().map(work).collect(),
        requests: diagnosis.requests().iter().map(requests).collect(),
        runtime: runtime(diagnosis.runtime()),
    }
}

pub(super) fn finding(finding: &diagnosis::Finding) -> Finding<'_> {
    Finding {
        key: finding.key(),
        kind: finding.kind().name(),
        severity: finding.severity().name(),
        summary: finding.summary(),
        test: finding.test(),
        harm_ns: nanos(finding.harm()),
        from_ns: nanos(finding.span().start),
        to_ns: nanos(finding.span().end),
        gain: finding.gain().map(|gain| Gain {
            work: gain.work(),
            now_ns: nanos(gain.now()),
            after_ns: nanos(gain.after()),
        }),
        advice: finding.advice(),
        command: finding.command(),
        timeline_command: finding.timeline_command(),
        stacks: finding.parties().iter().map(stack).collect(),
    }
}

fn stack(party: &Party) -> Stack<'_> {
    Stack {
        role: party.role(),
        goroutines: party.goroutines(),
        location: frame(&party.location()[0]),
        stack: party.stack().iter().map(frame).collect(),
    }
}

pub(super) fn work(work: &WorkSummary) -> Work<'_> {
    let causes = work.causes().iter().map(|cause| WorkCause {
        kind: cause.kind().map(FindingKind::name),
        summary: cause.summary(),
        location: cause.location().map(frame),
        total_ns: nanos(cause.time()),
        max_ns: nanos(cause.max()),
    });
    Work {
        kind: work.kind().name(),
        name: work.name(),
        count: work.count(),
        unfinished: work.unfinished(),
        total_ns: nanos(work.time()),
        idle_ns: nanos(work.idle()),
        causes: causes.collect(),
    }
}

pub(super) fn requests(requests: &RequestSummary) -> Requests<'_> {
    Requests {
        name: requests.name(),
        count: requests.count(),
        unfinished: requests.unfinished(),
        total_ns: nanos(requests.time()),
        mean_ns: requests.mean().map(nanos),
        p50_ns: requests.p50().map(nanos),
        p99_ns: requests.p99().map(nanos),
        max_ns: requests.max().map(nanos),
        causes: requests.causes().iter().map(cause).collect(),
    }
}

fn cause(cause: &LatencyCause) -> Cause<'_> {
    Cause {
        kind: cause.kind().map(FindingKind::name),
        summary: cause.summary(),
        total_ns: nanos(cause.time()),
        tail_ns: nanos(cause.tail()),
    }
}

fn runtime(runtime: &diagnosis::Runtime) -> Runtime {
    let round = |value: f64| (value * 1e4).round() / 1e4;
    Runtime {
        gomaxprocs: runtime.gomaxprocs(),
        gomaxprocs_range: runtime.gomaxprocs_range().map(|range| range.into_inner()),
        cpu_busy: round(runtime.cpu_busy()),
        run_queue: round(runtime.run_queue()),
        run_queue_peak: round(runtime.run_queue_peak()),
        gc_cycles: runtime.gc_cycles(),
        gc_cpu: round(runtime.gc_cpu()),
        pauses: runtime.pauses(),
        pause_ns: nanos(runtime.pause_time()),
        max_pause_ns: nanos(runtime.longest_pause()),
        goroutines_start: runtime.goroutines_at_start(),
        goroutines_end: runtime.goroutines_at_end(),
    }
}
