//! Where tallies put their sums. Addition needs no order, so workers do it, not the join.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::stat::Stat;
use crate::waits::Site;

const SHARDS: usize = 64;
/// Stacks with neighbouring IDs lie together in memory, so they stay together here.
const RUN_OF_STACKS: usize = 256;

/// Sums by site, divided by stack so that workers seldom meet.
pub struct Shards([Mutex<HashMap<Site, Stat>>; SHARDS]);

impl Shards {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    pub fn add(&self, sums: impl Iterator<Item = (Site, Stat)>) {
        let mut parts: [Vec<_>; SHARDS] = std::array::from_fn(|_| Vec::new());
        sums.for_each(|sum| parts[sum.0.waker_stack.0 as usize / RUN_OF_STACKS % SHARDS].push(sum));
        for (shard, part) in self.0.iter().zip(parts).filter(|(_, part)| !part.is_empty()) {
            let mut sums = shard.lock().unwrap_or_else(PoisonError::into_inner);
            for (site, stat) in part {
                sums.entry(site).and_modify(|sum| sum.merge(&stat)).or_insert(stat);
            }
        }
    }

    pub fn into_sums(self) -> impl Iterator<Item = (Site, Stat)> {
        self.0
            .into_iter()
            .flat_map(|shard| shard.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
