//! The sums of a whole trace.

use super::by_stack::ByStack;
use super::held::Held;
use super::key::Key;
use super::sums::Sums;
use crate::memory::Sharded;
use crate::stats::Stat;

/// Takes generations' sums in order.
#[derive(Default)]
pub struct Totals {
    settled: Sums,
    held: Held<Stat>,
}

impl Totals {
    pub fn add(&mut self, collector: &ByStack<'_>, mut sums: Sums) {
        for news in std::mem::take(&mut sums.news) {
            self.held.hear(news, |sum| collector.settle(sum, &mut sums));
        }
        self.settled.merge(sums);
    }

    /// Settles what is held, before the trace has ended.
    pub fn release(&mut self, collector: &ByStack<'_>) {
        let mut sums = Sums::default();
        self.held.release().for_each(|sum| collector.settle(sum, &mut sums));
        self.settled.merge(sums);
    }

    /// The sums. Those that Go's tool leaves out are there whether asked for or not.
    pub fn finish(self) -> Sharded<Key, Stat> {
        debug_assert!(self.held.is_empty(), "a trace's last timeline has a correction on all");
        self.settled.by_key
    }
}
