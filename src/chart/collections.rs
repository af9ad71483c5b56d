//! The collector's cycles and the pauses, one by one.

use std::cmp::Reverse;

use crate::blame::runtime_work;
use crate::collector::{Part, Setup};
use crate::options::Clip;

/// Of more than so many, a page has only the longest pauses and the first cycles.
const MOST: usize = 4000;

#[derive(Clone, Default)]
pub struct Collections {
    /// When each pause began and ended.
    pub pauses: Vec<(u64, u64)>,
    /// When each cycle began (`true`) or ended, in order.
    cycles: Vec<(u64, bool)>,
}

impl Collections {
    pub fn of(part: &Part, setup: &Setup<'_>) -> Self {
        let window = setup.options.clip;
        let pauses = runtime_work(&part.timeline, setup.symbols)
            .into_iter()
            .filter(|(run, _)| run.reason.is_pause());
        let pauses = pauses.filter_map(|(run, start)| Clip::apply(&Some(window), start, run.end));
        let mut cycles = part.timeline.cycles.clone();
        cycles.retain(|(time, _)| (window.from..window.to).contains(time));
        cycles.sort_unstable();
        Self { pauses: pauses.collect(), cycles }
    }

    pub fn merge(&mut self, later: Self) {
        self.pauses.extend(later.pauses);
        if self.pauses.len() > MOST {
            self.pauses.sort_unstable_by_key(|&(start, end)| (Reverse(end - start), start));
            self.pauses.truncate(MOST);
        }
        self.cycles.extend(later.cycles);
        self.cycles.truncate(2 * MOST);
    }

    /// When each whole cycle began and ended.
    #[cfg(feature = "html")]
    pub fn cycles(&self) -> impl Iterator<Item = (u64, u64)> {
        let whole = self.cycles.windows(2).filter(|pair| pair[0].1 && !pair[1].1);
        whole.map(|pair| (pair[0].0, pair[1].0))
    }
}
