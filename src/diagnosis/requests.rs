//! The latencies of the requests of each name that lie wholly in the trace, and why the slowest are slower.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;

use super::causes::Cause;
use super::measured::Measured;
use super::rows::{Row, by_bucket};
use super::summary::{LatencyCause, Parts};
use super::work::{Layer, Work};
use crate::measure::Named;
use crate::stats::Bins;

/// The slowest requests are about one in this many.
const TAIL: u64 = 50;
/// So many causes are listed, and so many are kept for a comparison.
const MOST_CAUSES: usize = 8;
const KEPT_CAUSES: usize = 64;
/// Of latencies, with room for one past the last.
const BUCKETS: usize = 129;
/// The time in which a name has requests is cut into so many parts, to tell how steady they are.
const PARTS: usize = 12;

/// The requests of one name.
#[derive(Clone, Debug)]
pub struct RequestSummary {
    name: Arc<str>,
    pub(crate) is_named_by_task: bool,
    count: u64,
    unfinished: u64,
    nanos: u64,
    /// The time of all of them, those that the trace cuts too.
    pub(crate) all_nanos: u64,
    /// The median, the 99th percentile and the longest.
    latencies: [Option<u64>; 3],
    /// The first [`MOST_CAUSES`] are the main ones.
    pub(crate) causes: Vec<LatencyCause>,
    /// The mean latency in each part of their time that has any.
    pub(super) means: Vec<f64>,
}

/// That with the most time first.
pub(super) fn summaries(
    measured: &Measured<'_>,
    work: &[Work],
    parts: &Parts<'_, '_>,
) -> Vec<RequestSummary> {
    let summary = |(work, parts): (&Work, &Vec<(&Cause<'_>, _, Vec<&Row>)>)| {
        let requests = &measured.all.requests[&Named::Requests(work.id)];
        let whole = &requests.whole;
        let mut counts = [0; BUCKETS];
        for ((bucket, _), spent) in requests.buckets.iter().filter(|((_, is_whole), _)| *is_whole) {
            counts[usize::from(*bucket)] += spent.units;
        }
        let middle = bucket_of(&counts, whole.count.div_ceil(2));
        let slowest = bucket_of(&counts, whole.count - whole.count / TAIL).max(middle + 1);
        let times = parts.iter().map(|(cause, kind, rows)| {
            let buckets = by_bucket(rows);
            let nanos = |range: Range<usize>| {
                let within = buckets.iter().filter(|((bucket, is_whole), _)| {
                    *is_whole && range.contains(&usize::from(*bucket))
                });
                within.map(|(_, spent)| spent.nanos).fold(0, u64::saturating_add)
            };
            let mean = |range: Range<usize>| {
                nanos(range.clone()) / counts[range].iter().sum::<u64>().max(1)
            };
            let tail = mean(slowest..BUCKETS).saturating_sub(mean(middle..middle + 1));
            (nanos(0..BUCKETS), tail, cause.subject, *kind, rows)
        });
        let mut times: Vec<_> = times.filter(|&(nanos, ..)| nanos > 0).collect();
        let tail_cause = times.iter().map(|&(_, tail, ..)| tail).max().unwrap_or(0);
        times.sort_by_key(|&(nanos, tail, ..)| Reverse((tail == tail_cause && tail > 0, nanos)));
        times.truncate(KEPT_CAUSES);
        let main = times.len().min(MOST_CAUSES);
        times[..main].sort_by_key(|&(nanos, ..)| Reverse(nanos));
        let cause = |(nanos, tail, subject, kind, rows): (u64, u64, _, _, &Vec<&Row>)| {
            let cause = LatencyCause::new(subject, kind, rows);
            let of_whole = |row: &Row| {
                let whole = row.buckets.iter().filter(|((_, is_whole), _)| *is_whole);
                whole.map(|(_, spent)| spent.nanos).fold(0, u64::saturating_add)
            };
            let evidence = super::evidence::of_rows(measured, rows, of_whole);
            LatencyCause { nanos, tail, longest: cause.longest.min(nanos), evidence, ..cause }
        };
        RequestSummary {
            name: work.name.clone(),
            is_named_by_task: work.is_named_by_task,
            count: whole.count,
            unfinished: requests.unfinished,
            nanos: whole.nanos,
            all_nanos: work.nanos,
            latencies: [
                whole.percentile(50.0),
                whole.percentile(99.0),
                whole.longest().map(|(nanos, _)| nanos),
            ],
            causes: times.into_iter().map(cause).collect(),
            means: means(&requests.over_time),
        }
    };
    let requests = work.par_iter().zip(parts).filter(|(work, _)| work.layer == Layer::Requests);
    let mut summaries: Vec<_> =
        requests.map(summary).filter(|summary| summary.count + summary.unfinished > 0).collect();
    summaries.sort_by(|ours, theirs| (theirs.nanos, &ours.name).cmp(&(ours.nanos, &theirs.name)));
    summaries
}

fn means([counts, latencies]: &[Bins; 2]) -> Vec<f64> {
    let mut parts = [(0.0, 0.0); PARTS];
    for (index, &count) in counts.sums.iter().enumerate() {
        let nanos = (counts.first + index)
            .checked_sub(latencies.first)
            .and_then(|index| latencies.sums.get(index));
        let part = &mut parts[index * PARTS / counts.sums.len()];
        *part = (part.0 + count as f64, part.1 + nanos.map_or(0.0, |&nanos| nanos as f64));
    }
    parts
        .into_iter()
        .filter(|&(count, _)| count > 0.0)
        .map(|(count, nanos)| nanos / count)
        .collect()
}

/// The bucket of the `rank`th fastest request.
fn bucket_of(counts: &[u64], rank: u64) -> usize {
    let mut seen = 0;
    let reaches = |&count: &u64| {
        seen += count;
        seen >= rank
    };
    counts.iter().position(reaches).unwrap_or(0)
}

impl RequestSummary {
    /// Their top-level task, their handler's function, or `[unknown]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many lie wholly in the trace, and touch the window. The latencies are of these, whole.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many were open at the trace's end, or at a gap in it.
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    /// The sum of their latencies.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// The mean latency.
    pub fn mean(&self) -> Option<Duration> {
        self.nanos.checked_div(self.count).map(Duration::from_nanos)
    }

    /// The median latency, within 2%.
    pub fn p50(&self) -> Option<Duration> {
        self.latencies[0].map(Duration::from_nanos)
    }

    /// The 99th percentile, within 2%.
    pub fn p99(&self) -> Option<Duration> {
        self.latencies[1].map(Duration::from_nanos)
    }

    /// The longest latency.
    pub fn max(&self) -> Option<Duration> {
        self.latencies[2].map(Duration::from_nanos)
    }

    /// Their main causes, that with the most time first.
    pub fn causes(&self) -> &[LatencyCause] {
        &self.causes[..self.causes.len().min(MOST_CAUSES)]
    }

    /// The cause that adds most to the slowest, if they are slower than the median.
    pub fn tail_cause(&self) -> Option<&LatencyCause> {
        self.causes().iter().rev().filter(|cause| cause.tail > 0).max_by_key(|cause| cause.tail)
    }
}
