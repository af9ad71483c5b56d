//! One replay's wall time: each wait under its own stack, and running by whose it is.

use super::stack_sums::StackSums;
use crate::options::{Clip, Options};
use crate::stats::Stat;
use crate::waits::{Runner, Shortcut, Track};
use crate::wire::event::State;

/// The [`Shortcut`] of a `wall` profile with no label that needs a timeline.
pub struct WallSums {
    pub waits: StackSums,
    /// By the index of a start stack, and of a life.
    runs: [Vec<Option<Stat>>; 2],
    clip: Option<Clip>,
    statistics: bool,
}

impl Shortcut for WallSums {
    const SUMS_RUNS: bool = true;

    #[inline(always)]
    fn count(&mut self, track: &Track, state: State, end: u64) {
        if state != State::Running {
            return self.waits.count_at(track.stack, track, state, end);
        }
        let (list, index) = match track.runner() {
            Runner::Started(stack) => (0, stack as usize),
            Runner::Life(life) => (1, life as usize),
        };
        match self.runs[list].get_mut(index) {
            Some(Some(stat)) if self.clip.is_none() => stat.add(track.since, end - track.since),
            _ => self.count_run_in_full(list, index, track.since, end),
        }
    }
}

impl WallSums {
    pub fn new(options: &Options, stacks: usize) -> Self {
        Self {
            waits: StackSums::new(options, [true; 4], stacks),
            runs: Default::default(),
            clip: options.clip.active(),
            statistics: options.statistics,
        }
    }

    #[inline(never)]
    fn count_run_in_full(&mut self, list: usize, index: usize, start: u64, end: u64) {
        let runs = &mut self.runs[list];
        runs.resize(runs.len().max(index + 1), None);
        // The filters get to see even a run that is clipped away.
        let stat = runs[index].get_or_insert_with(|| Stat::new(self.statistics));
        if let Some((start, end)) = Clip::apply(&self.clip, start, end) {
            stat.add(start, end - start);
        }
    }

    /// Takes out the runs: by the index of a start stack, and of a life.
    pub fn take_runs(&mut self) -> [Vec<(u32, Stat)>; 2] {
        let indexed = |runs: Vec<Option<Stat>>| {
            (0..).zip(runs).filter_map(|(index, stat)| Some((index, stat?))).collect()
        };
        std::mem::take(&mut self.runs).map(indexed)
    }
}
