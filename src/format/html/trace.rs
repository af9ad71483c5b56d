//! The data of one trace's page. `page/types.d.ts` has the same for its script.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::lines::rows;
use super::stacks::{Stacks, shown};
use super::work::{label, waterfall, work};
use super::{Document, MOST_FINDINGS, MOST_NAMES, MOST_WARNINGS, findings};
use crate::damage::DamageKind;
use crate::diagnosis::{
    Diagnosis, Finding, Gain, RequestSummary, Severity, Unjudged, WorkKind, WorkSummary, pattern,
};
use crate::format::json::diagnosis::MINOR_FINDINGS;
use crate::format::report::diagnosis::{describe, no_finding};
use crate::measure::Column;
use crate::options::nanos;
use crate::source::shell_word;

/// The bytes for stacks and their sums. Findings may fill an eighth, work a quarter with them, and
/// waterfalls a half with both.
const ROOM: usize = 3_600_000;

/// The names that a page lists.
struct Listed<'d> {
    requests: Vec<&'d RequestSummary>,
    work: Vec<&'d WorkSummary>,
}

/// It is smaller with each `round`.
pub(super) fn document(diagnosis: &Diagnosis, round: u32) -> Document {
    let chart = &*diagnosis.chart;
    let trace = diagnosis.trace();
    let room = ROOM >> round;
    let grid = (0..round).fold(chart.grid, |grid, _| grid.wider());
    let listed = Listed::of(diagnosis);
    let mut stacks = Stacks::default();

    let findings = diagnosis.main_findings(MINOR_FINDINGS).iter().take(MOST_FINDINGS);
    let findings: Vec<_> =
        findings.map(|one| findings::finding(one, &mut stacks, room / 8)).collect();
    let all_work = listed.work.iter().map(|&one| {
        work(one, listed.request(one.name()).filter(|_| is_requests(one)), &mut stacks, room / 4)
    });
    let all_work: Vec<_> = all_work.collect();
    let mut slowest = Vec::new();
    for unit in &chart.slowest {
        let is_its = |work: &&WorkSummary| {
            (work.name(), is_requests(work)) == (&*unit.work, unit.is_request)
        };
        if let Some(index) = listed.work.iter().position(is_its).filter(|_| stacks.bytes < room / 2)
        {
            slowest.push(waterfall(unit, index, &mut stacks));
        }
    }
    let started = trace.start_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let end = trace.kept.last().map_or(0, |span| span.end);
    let is_cut = trace.damage().last().is_some_and(|damage| damage.kind() == DamageKind::Truncated)
        || matches!(diagnosis.unjudged(), Some(Unjudged::EndedEarly | Unjudged::NotStopped));
    let facts = json!({
        "name": shown(trace.name()),
        "go": trace.version.releases(),
        "startedMs": started.map(|since| since.as_secs_f64() * 1e3),
        "spans": trace.kept.iter().map(|span| [span.start, span.end]).collect::<Vec<_>>(),
        "isCut": is_cut && chart.window.to >= end,
        "window": [chart.window.from, chart.window.to.min(end)],
        "width": grid.width(),
        "covered": nanos(diagnosis.duration()),
        "warnings": trace.warnings().take(MOST_WARNINGS).collect::<Vec<_>>(),
        "notes": diagnosis.notes().iter().map(|note| shown(note)).collect::<Vec<_>>(),
        "command": chart.command,
        "requestFilter": request_filter(diagnosis),
        "slowerThan": chart.slower_than,
        "noFinding": no_finding(diagnosis),
        "unlistedFindings": diagnosis.findings().len() - findings.len(),
        "findings": findings,
        "requests": listed.requests.iter().copied().map(request).collect::<Vec<_>>(),
        "unlistedRequests": diagnosis.requests().len() - listed.requests.len(),
        "unlistedWork": diagnosis.work().iter().filter(has_time).count() - all_work.len(),
        "work": all_work,
        "slowest": slowest,
        "cpus": diagnosis.runtime().gomaxprocs(),
        "runtime": describe(diagnosis.runtime()),
        "series": series(diagnosis),
        "pauses": chart.collections.pauses,
        "cycles": chart.collections.cycles().collect::<Vec<_>>(),
    });
    Document {
        facts,
        rows: rows(chart, grid, |name| listed.request(name), &mut stacks, room),
        stacks,
    }
}

impl<'d> Listed<'d> {
    fn of(diagnosis: &'d Diagnosis) -> Self {
        let mut requests: Vec<_> = diagnosis.requests().iter().collect();
        requests.sort_by_key(|summary| std::cmp::Reverse(summary.all_nanos));
        requests.truncate(MOST_NAMES);
        let worst = diagnosis.findings().first().filter(|worst| worst.severity() > Severity::Info);
        let worst_off = worst.and_then(Finding::gain).map(Gain::work);
        let mut work: Vec<_> = diagnosis.work().iter().filter(has_time).collect();
        work.sort_by_key(|work| Some(work.name()) != worst_off);
        work.truncate(MOST_NAMES);
        Self { requests, work }
    }

    fn request(&self, name: &str) -> Option<usize> {
        self.requests.iter().position(|summary| summary.name() == name)
    }
}

fn has_time(work: &&WorkSummary) -> bool {
    !work.time().is_zero()
}

fn is_requests(work: &WorkSummary) -> bool {
    matches!(work.kind(), WorkKind::Request | WorkKind::Task)
}

/// What `--request` narrows the page to, as a word for a shell.
fn request_filter(diagnosis: &Diagnosis) -> Option<String> {
    let names = diagnosis.requests().iter().take(10 * MOST_NAMES).map(RequestSummary::name);
    Some(match diagnosis.chart.request_filter.as_ref()? {
        Some(given) if !given.starts_with('-') && !given.ends_with('…') => shell_word(given),
        _ => pattern(names),
    })
}

fn series(diagnosis: &Diagnosis) -> Value {
    let series = &diagnosis.chart.series;
    let mean = |column| {
        let thousandths = |sum: u64| (sum as f64 * 1e3 / series.width() as f64).round() / 1e3;
        series.column(column).map(thousandths).collect::<Vec<_>>()
    };
    json!({
        "width": series.width(),
        "running": mean(Column::Running),
        "runnable": mean(Column::Runnable),
        "collector": mean(Column::Collector),
        "paused": mean(Column::StopTheWorld),
    })
}

fn request(summary: &RequestSummary) -> Value {
    let why = match (summary.tail_cause(), summary.causes().first()) {
        (Some(cause), _) => {
            Some(json!({"extra": nanos(cause.tail()), "title": cause.title.parts()}))
        }
        (None, cause) => cause.map(|cause| json!({"extra": null, "title": cause.title.parts()})),
    };
    json!({
        "name": shown(summary.name()),
        "label": label(summary.name(), summary.is_named_by_task),
        "pattern": pattern([summary.name()]),
        "count": summary.count(),
        "unfinished": summary.unfinished(),
        "total": summary.all_nanos,
        "p50": summary.p50().map(nanos),
        "p99": summary.p99().map(nanos),
        "max": summary.max().map(nanos),
        "why": why,
    })
}
