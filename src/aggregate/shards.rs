//! Where tallies put their sums. Addition needs no order, so workers do it, not the join.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::stat::Stat;
use crate::waits::Site;

const SHARDS: usize = 64;

/// Sums by site, divided by stack so that workers seldom meet.
pub struct Shards([Mutex<HashMap<Site, Stat>>; SHARDS]);

impl Shards {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    pub fn add(&self, site: Site, stat: Stat) {
        let shard = &self.0[site.stack.0 as usize % SHARDS];
        let mut sums = shard.lock().unwrap_or_else(PoisonError::into_inner);
        sums.entry(site).and_modify(|sum| sum.merge(&stat)).or_insert(stat);
    }

    pub fn into_sums(self) -> impl Iterator<Item = (Site, Stat)> {
        self.0
            .into_iter()
            .flat_map(|shard| shard.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
