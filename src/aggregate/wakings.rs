//! Sums the waits that the join settles by itself, and that are therefore in no timeline.

use foldhash::HashMap;

use crate::go_names::Role;
use crate::options::{Clip, Options};
use crate::stats::Stat;
use crate::symbols::{ReasonId, StackId};
use crate::waits::{Kind, Kinds, Site, Span};

/// The waits by which the program's goroutines came to run.
pub struct Wakings {
    wanted: Kinds,
    clip: Option<Clip>,
    statistics: bool,
    sums: HashMap<(Kind, ReasonId, StackId), Stat>,
}

impl Wakings {
    pub fn new(options: &Options) -> Self {
        let wanted = Kinds::wanted(options);
        let clip = options.clip.active();
        Self { wanted, clip, statistics: options.statistics, sums: HashMap::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, key: (Kind, ReasonId, StackId), start: u64, end: u64) {
        if self.wanted.has(key.0) {
            // The filters get to see even a wait that is clipped away.
            let stat = self.sums.entry(key).or_insert_with(|| Stat::new(self.statistics));
            if let Some((start, end)) = Clip::apply(&self.clip, start, end) {
                stat.add(start, end - start);
            }
        }
    }

    pub fn into_sums(self) -> impl Iterator<Item = (Site, Stat)> {
        self.sums.into_iter().map(|((kind, reason, stack), stat)| {
            (Site::summed((kind, reason, Span::Inside, Role::Program), stack).by_waker(), stat)
        })
    }
}
