//! The sums of a whole trace.

use foldhash::HashMap;

use super::by_stack::{ByStack, News, Sums, add};
use super::collector::Collector;
use super::key::Key;
use super::stat::Stat;
use crate::requests::RequestId;
use crate::symbols::StackId;
use crate::waits::{Owner, Site};

/// Takes generations' sums in order, and holds the provisional ones until their verdicts.
#[derive(Default)]
pub struct Totals {
    settled: Sums,
    held: HashMap<Owner, HashMap<(Site, StackId), Stat>>,
    pending: HashMap<RequestId, HashMap<(Site, StackId), Stat>>,
}

impl Totals {
    pub fn add(&mut self, collector: &ByStack<'_>, mut sums: Sums) {
        for News { provisional, verdicts, requests } in std::mem::take(&mut sums.news) {
            for (site, culprit, stat) in provisional {
                let held = match site.context.pending {
                    0 => self.held.entry(site.context.owner).or_default(),
                    request => self.pending.entry(request).or_default(),
                };
                add(held, (site, culprit), stat);
            }
            for (id, (name, excluded)) in requests {
                for ((mut site, culprit), stat) in self.pending.remove(&id).into_iter().flatten() {
                    (site.context.request, site.context.pending) = (name.clone(), 0);
                    site.context.excluded |= excluded;
                    collector.settle((site, culprit, stat), &mut sums);
                }
            }
            for (owner, verdict) in verdicts {
                for ((mut site, culprit), stat) in self.held.remove(&owner).into_iter().flatten() {
                    match (site.hear(verdict), site.context.owner) {
                        (false, _) => {}
                        (true, 0) => collector.settle((site, culprit, stat), &mut sums),
                        (true, _) => {
                            add(self.held.entry(owner).or_default(), (site, culprit), stat)
                        }
                    }
                }
            }
        }
        collector.merge(&mut self.settled, sums);
    }

    /// The sums. Those that Go's tool leaves out are there whether asked for or not.
    pub fn finish(self) -> impl Iterator<Item = (Key, Stat)> {
        debug_assert!(
            self.held.is_empty() && self.pending.is_empty(),
            "a trace's last timeline has a verdict on all"
        );
        self.settled.shards.into_iter().flatten()
    }
}
