//! Adds records and profiles together, by content.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::record::{Labels, Part};
use super::{Frame, Profile, ProfileRecord};
use crate::aggregate::{Stat, Tally};
use crate::error::Failure;
use crate::waits::Unmatched;

/// Records in the making.
#[derive(Default)]
pub(super) struct Records(IndexMap<(Arc<[Frame]>, Labels), Vec<Part>, RandomState>);

impl Records {
    pub fn with_capacity(records: usize) -> Self {
        Self(IndexMap::with_capacity_and_hasher(records, RandomState::default()))
    }

    pub fn add(&mut self, stack: Arc<[Frame]>, labels: Labels, part: Part) {
        let parts = self.0.entry((stack, labels)).or_insert_with(|| Vec::with_capacity(1));
        // Compacting only when full keeps this linear, with however many victims.
        if parts.len() == parts.capacity() {
            compact(parts);
            parts.reserve(parts.len());
        }
        parts.push(part);
    }

    /// The records, in an order that depends on nothing but their content.
    pub fn finish(self) -> Vec<ProfileRecord> {
        let mut records: Vec<_> = Vec::from_iter(self.0)
            .into_par_iter()
            .with_min_len(1024)
            .map(|((stack, labels), mut parts)| {
                compact(&mut parts);
                let mut stat = Stat::default();
                parts.iter().for_each(|part| stat.merge(&part.stat));
                ProfileRecord { stack, labels, stat, parts }
            })
            .collect();
        records.par_sort_unstable_by(|a, b| {
            (Reverse(a.stat.nanos), &a.stack, &a.labels).cmp(&(
                Reverse(b.stat.nanos),
                &b.stack,
                &b.labels,
            ))
        });
        records
    }
}

fn compact(parts: &mut Vec<Part>) {
    let order = |a: &Part, b: &Part| {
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
        for ((sum, records), profile) in self.sums.iter_mut().zip(profiles) {
            for record in sum.records.drain(..).chain(profile.records) {
                for part in record.parts {
                    records.add(record.stack.clone(), record.labels.clone(), part);
                }
            }
            sum.traces.extend(profile.traces);
            sum.left_out.add(profile.left_out);
            sum.unknown.add(profile.unknown);
            Unmatched::intersect(&mut sum.unmatched, &profile.unmatched);
        }
    }

    pub(crate) fn finish(self) -> Result<Vec<Profile>, Failure> {
        let finish = |(mut profile, records): (Profile, Records)| {
            profile.records.extend(records.finish());
            profile.check_range().map(|()| profile)
        };
        self.sums.into_iter().map(finish).collect()
    }
}

impl Profile {
    /// Refuses a total that pprof's signed 64-bit values cannot hold.
    pub(crate) fn check_range(&self) -> Result<(), Failure> {
        i64::try_from(self.total().nanos).map(drop).map_err(|_| {
            let cause = "the total delay is over pprof's limit of 292 years; convert a shorter window or fewer traces";
            Failure::Limit(cause.into())
        })
    }
}
