//! The sums of some timelines, by key.

use super::held::Update;
use super::key::Key;
use crate::memory::Sharded;
use crate::stats::{Stat, Tally};

#[derive(Default)]
pub struct Sums {
    pub(super) by_key: Sharded<Key, Stat>,
    pub(super) news: Vec<Update<Stat>>,
}

impl Sums {
    pub(super) fn merge(&mut self, later: Self) {
        self.news.extend(later.news);
        self.by_key.merge(later.by_key, Tally::merge);
    }
}
