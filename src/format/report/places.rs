//! Groups a profile's records by the place that waits, and by reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Sort;
use crate::aggregate::Stat;
use crate::profile::{Frame, Profile, ProfileRecord};
use crate::runtime;

pub struct Place<'a> {
    /// The record with most time here. Its callers stand for the rest.
    pub heaviest: &'a ProfileRecord,
    /// Where in that record's stack the place is, and the frame that best tells it from others.
    pub depth: usize,
    pub landmark: usize,
    pub reason: &'a str,
    pub stacks: usize,
    pub stat: Stat,
    pub victims: BTreeMap<Spot<'a>, u64>,
}

/// A function, file and line.
pub type Spot<'a> = (&'a str, &'a str, u64);

pub fn spot(frame: &Frame) -> Spot<'_> {
    (frame.function(), frame.file(), frame.line())
}

pub struct Places<'a> {
    pub places: Vec<Place<'a>>,
    /// Most time first.
    pub reasons: Vec<(&'a str, Stat)>,
    /// The runtime's and the tracer's goroutines, which are in neither list.
    pub system: Stat,
}

impl<'a> Places<'a> {
    pub fn of(profile: &'a Profile, sort: Sort) -> Self {
        let mut places: IndexMap<_, Place, RandomState> = IndexMap::default();
        let mut reasons: BTreeMap<&str, Stat> = BTreeMap::new();
        let mut system = Stat::default();
        let mut tracing = HashMap::default();
        for record in profile.records() {
            let stack = record.stack();
            let functions: Vec<_> = stack.iter().map(Frame::function).collect();
            let depth = runtime::place(&functions);
            let landmark = runtime::landmark(&functions).max(depth);
            let mut is_tracing = |frame: &'a Frame| {
                *tracing.entry(frame).or_insert_with(|| runtime::is_tracing(frame.function()))
            };
            let takes_trace = !profile.is_blamed() && stack.iter().any(&mut is_tracing);
            let mut last_reason = None;
            for part in &record.parts {
                let sum = Stat::of(part.stat.count, part.stat.nanos);
                if part.system || takes_trace || part.victim.as_ref().is_some_and(&mut is_tracing) {
                    system.merge(&sum);
                    continue;
                }
                let reason = &*part.reason;
                reasons.entry(reason).or_default().merge(&sum);
                // All network reads share one place in the standard library, so there the
                // landmark divides them. In the program's own code it is the place itself.
                let key = (
                    spot(&stack[depth]),
                    functions[landmark],
                    reason,
                    record.labels().collect::<Vec<_>>(),
                );
                let (stat, victims) = Default::default();
                let place = places.entry(key).or_insert(Place {
                    heaviest: record,
                    depth,
                    landmark,
                    reason,
                    stacks: 0,
                    stat,
                    victims,
                });
                place.stacks += usize::from(last_reason.replace(reason) != Some(reason));
                place.stat.merge(&part.stat);
                if let Some(victim) = &part.victim {
                    *place.victims.entry(spot(victim)).or_default() += part.stat.nanos;
                }
            }
        }

        let mut places: Vec<_> = places.into_values().collect();
        places.sort_by_cached_key(|Place { stat, .. }| {
            let first = match sort {
                Sort::Total => None,
                Sort::Count => Some(stat.count),
                Sort::Max => stat.longest().map(|(nanos, _)| nanos),
                Sort::P99 => stat.percentile(99.0),
            };
            Reverse((first, stat.nanos))
        });
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|(_, stat)| Reverse(stat.nanos));
        Self { places, reasons, system }
    }
}
