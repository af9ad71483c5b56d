//! Sums the critical paths of the requests that end in one timeline.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::collector::{Part, Setup};
use super::stat::Stat;
use crate::blame::{Cause, Pathfinder, Sampler, Shares};
use crate::waits::{Context, Span};

/// Waits of one cause in requests with one context and span.
pub type Latency = (Context, Span, Cause, Stat);

pub fn latencies(part: &Part, setup: &Setup<'_>) -> Vec<Latency> {
    let (timeline, options) = (&*part.timeline, setup.options);
    let mut pathfinder = Pathfinder::new(&part.past, setup.symbols);
    let (mut sampler, mut shares) =
        (Sampler::new(timeline.intervals.len(), part.past.age), Shares::default());
    let mut causes: IndexSet<Cause, RandomState> = IndexSet::default();
    let mut classes: IndexSet<(Context, Span, Option<Arc<str>>), RandomState> = IndexSet::default();
    let mut stats: IndexMap<(u32, u32), Stat, RandomState> = IndexMap::default();
    for (request, context, (start, end)) in part.ended_requests(setup) {
        let class = classes.insert_full((context, request.span, request.name.clone())).0 as u32;
        shares.list.clear();
        let walk = |shares: &mut Shares| {
            let mut add = |cause, nanos| shares.add(causes.insert_full(cause).0 as u32, nanos);
            if start == end {
                add(Cause::default(), 0);
            }
            pathfinder.walk(timeline, request.last, (start, end), |piece| {
                add(piece.cause, piece.end - piece.start)
            })
        };
        sampler.divide(end - start, || (class + 1, 0), &mut shares, walk);
        shares.put_largest_first();
        for (index, share) in shares.list.iter().enumerate() {
            let stat =
                stats.entry((class, share.cause)).or_insert_with(|| Stat::new(options.statistics));
            stat.add_share(start, share.nanos, index);
        }
    }
    let latency = |((class, cause), stat): ((u32, u32), Stat)| {
        let (context, span, _) = &classes[class as usize];
        (context.clone(), *span, causes[cause as usize], stat)
    };
    stats.into_iter().map(latency).collect()
}
