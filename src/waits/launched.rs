//! Names a goroutine by its real function, where its entry function only launches that.

use super::timeline::Timeline;
use crate::libraries::{self, Is};
use crate::symbols::{Memo, NameId, Symbols};

/// Whether an entry function says nothing of what its goroutine does, as that of `WaitGroup.Go`.
pub fn is_launcher(symbols: &Symbols, entry: NameId) -> bool {
    matches!(libraries::is(&symbols.name(entry)), Some(Is::Launcher | Is::Test))
}

impl Timeline {
    /// Names those that never stop or wake another, by a CPU sample or by their work for the runtime.
    pub fn name_launched(&mut self, symbols: &Symbols) {
        let mut launchers = Memo::default();
        let samples = self.samples.iter().map(|(_, sample)| sample);
        let work = self.runtime.iter().map(|&index| &self.intervals[index as usize]);
        for interval in samples.chain(work) {
            let entry = &mut self.lives[interval.life as usize].entry;
            let facts = symbols.facts(interval.stack);
            if launchers.get(entry.0, || is_launcher(symbols, *entry)) && facts.shows_entry() {
                *entry = facts.entry;
            }
        }
    }
}
