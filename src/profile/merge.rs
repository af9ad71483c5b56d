//! Adds records and profiles together, by content.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::record::{Labels, Subtotal};
use super::{Frame, Profile, ProfileRecord};
use crate::error::Failure;
use crate::options::Clip;
use crate::stats::{Stat, Tally};
use crate::text::FOLDED;
use crate::waits::Unmatched;

/// Records in the making.
#[derive(Default)]
pub(super) struct Records(IndexMap<(Arc<[Frame]>, Labels), Vec<Subtotal>, RandomState>);

impl Records {
    pub fn add(&mut self, stack: Arc<[Frame]>, labels: Labels, part: Subtotal) {
        let parts = self.0.entry((stack, labels)).or_insert_with(|| Vec::with_capacity(1));
        // Compacting only when full keeps this linear, with however many victims.
        if parts.len() == parts.capacity() {
            compact(parts);
            parts.reserve(parts.len());
        }
        parts.push(part);
    }

    /// Those of several that have none in common, in an order that depends on nothing but their content.
    pub fn finish(all: Vec<Self>) -> Vec<ProfileRecord> {
        let record = |((stack, labels), mut parts)| {
            compact(&mut parts);
            let mut stat = Stat::default();
            parts.iter().for_each(|part| stat.merge(&part.stat));
            ProfileRecord { stack, labels, stat, parts }
        };
        let mut records: Vec<_> =
            all.into_par_iter().flat_map_iter(|records| records.0).map(record).collect();
        records.par_sort_by(|a, b| {
            (Reverse(a.stat.nanos), &a.stack, &a.labels).cmp(&(
                Reverse(b.stat.nanos),
                &b.stack,
                &b.labels,
            ))
        });
        records
    }
}

fn compact(parts: &mut Vec<Subtotal>) {
    let order = |a: &Subtotal, b: &Subtotal| {
        (a.system, &a.reason, &a.victim).cmp(&(b.system, &b.reason, &b.victim))
    };
    parts.sort_by(order);
    parts.dedup_by(|later, kept| {
        let same = order(later, kept).is_eq();
        if same {
            kept.stat.merge(&later.stat);
        }
        same
    });
}

/// The sum of conversions made with the same options.
#[derive(Default)]
pub struct Merger {
    /// A profile of each type, and the records taken out of it once there is a second.
    sums: Vec<(Profile, Records)>,
}

impl Merger {
    pub fn add(&mut self, profiles: Vec<Profile>) {
        if self.sums.is_empty() {
            return self
                .sums
                .extend(profiles.into_iter().map(|profile| (profile, Records::default())));
        }
        for ((sum, records), mut profile) in self.sums.iter_mut().zip(profiles) {
            let parts = profile.records.iter_mut().flat_map(|record| &mut record.parts);
            parts.for_each(|part| part.stat.follow(sum.traces.len()));
            for record in sum.records.drain(..).chain(profile.records.drain(..)) {
                for part in record.parts {
                    records.add(record.stack.clone(), record.labels.clone(), part);
                }
            }
            // A window is of one trace's time, so with two it has to become part of each.
            if sum.clip != profile.clip {
                [&mut *sum, &mut profile].into_iter().for_each(Profile::apply_window);
            }
            sum.traces.extend(profile.traces);
            sum.skipped.extend(profile.skipped);
            sum.left_out.add(profile.left_out);
            sum.unknown.add(profile.unknown);
            Unmatched::intersect(&mut sum.unmatched, &profile.unmatched);
        }
    }

    pub(crate) fn finish(self) -> Result<Vec<Profile>, Failure> {
        let finish = |(mut profile, records): (Profile, Records)| {
            profile.records.extend(Records::finish(vec![records]));
            profile.check_range().map(|()| profile)
        };
        self.sums.into_iter().map(finish).collect()
    }
}

impl Profile {
    /// The sum of this and a profile of the same type.
    ///
    /// ```
    /// let profile = trace2pprof::convert_path("corpora/planted/convoy.trace")?;
    /// let twice = profile.clone().merge(profile.clone())?;
    /// assert_eq!((twice.total().time(), twice.duration()), (2 * profile.total().time(), 2 * profile.duration()));
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Limit`](crate::Error::Limit), if the types differ or the sum is past pprof's range.
    pub fn merge(self, other: Self) -> crate::Result<Self> {
        let named = |failure: Failure| failure.of("the merged profiles");
        if (self.profile_type, self.blamed) != (other.profile_type, other.blamed) {
            return Err(named(Failure::Limit(
                "their types differ; make both with the same options".into(),
            )));
        }
        let mut merger = Merger::default();
        [self, other].into_iter().for_each(|profile| merger.add(vec![profile]));
        Ok(merger.finish().map_err(named)?.remove(0))
    }

    /// Keeps so many of the largest records, and adds up the rest as one.
    pub(crate) fn folded(&self, kept: usize) -> Self {
        let mut records: Vec<_> = self.records.iter().collect();
        records.sort_by_key(|record| Reverse(record.stat.nanos));
        let (kept, rest) = records.split_at(kept.min(records.len()));
        let mut sum = Stat::default();
        rest.iter().for_each(|record| sum.merge(&record.stat));
        let rest = ProfileRecord::new(
            [Frame::new(FOLDED, "", 0, 0)],
            sum.count,
            Duration::from_nanos(sum.nanos),
        );
        let records = kept.iter().copied().cloned().chain([rest]).collect();
        Self {
            records,
            traces: self.traces.clone(),
            unmatched: Vec::new(),
            skipped: self.skipped.clone(),
            filters: self.filters.clone(),
            labels: self.labels.clone(),
            options: self.options.clone(),
            ..*self
        }
    }

    fn apply_window(&mut self) {
        let Clip { from, to, .. } = std::mem::replace(&mut self.clip, Clip::NONE);
        for trace in &mut self.traces {
            let first = trace.kept.first().map_or(0, |span| span.start);
            trace.kept = trace
                .kept
                .iter()
                .map(|span| span.start.max(from)..span.end.min(to))
                .filter(|span| !span.is_empty())
                .collect();
            let skipped = trace.kept.first().map_or(0, |span| span.start - first);
            trace.start_time =
                trace.start_time.and_then(|time| time.checked_add(Duration::from_nanos(skipped)));
        }
    }

    /// Refuses a total that pprof's signed 64-bit values cannot hold.
    pub(crate) fn check_range(&self) -> Result<(), Failure> {
        i64::try_from(self.total().nanos).map(drop).map_err(|_| {
            let cause = "the total delay is over pprof's limit of 292 years; \
                 convert a shorter window or fewer traces";
            Failure::Limit(cause.into())
        })
    }
}
