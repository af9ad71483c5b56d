//! Picks a few of very many like stretches of time, so that the picks stand for exactly their total.

use std::hint::select_unpredictable;

use crate::collector::Part;

/// A class's first so many picks, as a power of two, stand for themselves alone. That falls with
/// each doubling of the trace, since so many timelines then add up that each needs fewer picks.
const BITS: [u32; 7] = [14, 10, 8, 6, 5, 4, 3];
/// The intervals before the first doubling.
const EARLY_INTERVALS: u64 = 1 << 19;

/// How finely to sample a timeline. In a large first generation, the early slices are sampled like its
/// middle: more picks there would barely better the sum, and would keep every other thread waiting.
pub fn bits_of(part: &Part) -> u32 {
    let age = part.past.age.max((part.siblings * part.timeline.intervals.len() / 2) as u64);
    let doublings = (age / EARLY_INTERVALS).checked_ilog2().map_or(0, |log| log as usize + 1);
    BITS[doublings.min(BITS.len() - 1)]
}

/// A stretch that is to be walked.
#[derive(Clone, Copy, Default)]
pub struct Pick {
    pub index: u32,
    pub nanos: u64,
    /// The time and number of those that it stands for, itself included.
    pub all_nanos: u64,
    pub count: u32,
}

/// One class in one timeline. Stretches add up until they reach a small part of its time so far,
/// and the one that gets there stands for them. So each is picked in proportion to its length.
#[derive(Clone, Copy)]
pub struct Subsampler {
    /// Those since the last pick, and the last of them.
    pending: Pick,
    step: u64,
    /// One that is longer than all before it stands for itself.
    longest: u64,
    total: u64,
    picks: u32,
}

impl Subsampler {
    pub const NEW: Self = Self {
        pending: Pick { index: 0, nanos: 0, all_nanos: 0, count: 0 },
        step: 1,
        longest: 0,
        total: 0,
        picks: 0,
    };
    pub const NEVER: Self = Self { step: u64::MAX, longest: u64::MAX, ..Self::NEW };

    /// Takes a stretch, or says that it is due for [`Self::pick`]. One of no length is not counted.
    #[inline(always)]
    pub fn is_due(&mut self, index: u32, nanos: u64) -> bool {
        let Pick { all_nanos, count, .. } = self.pending;
        let all_nanos = all_nanos.wrapping_add(nanos);
        if (all_nanos >= self.step) | (nanos > self.longest) {
            return true;
        }
        // Field by field, since a choice between two whole picks goes through memory.
        let counts = nanos > 0;
        self.pending = Pick {
            index: select_unpredictable(counts, index, self.pending.index),
            nanos: select_unpredictable(counts, nanos, self.pending.nanos),
            all_nanos,
            count: count.wrapping_add(counts.into()),
        };
        false
    }

    pub fn pick(&mut self, index: u32, nanos: u64, bits: u32) -> Pick {
        let is_alone = nanos >= self.step || nanos > self.longest;
        let others = if is_alone { Pick::default() } else { std::mem::take(&mut self.pending) };
        let all_nanos = nanos.saturating_add(others.all_nanos);
        self.longest = self.longest.max(nanos);
        self.total = self.total.saturating_add(all_nanos);
        self.picks += 1;
        if self.picks >> bits > 0 {
            // By chance up to twice as far, so as not to keep step with the program.
            let step = self.total >> bits;
            let chance = u128::from(self.picks.wrapping_mul(0x9e37_79b9));
            self.step = step.saturating_add(((u128::from(step) * chance) >> 32) as u64).max(1);
        }
        Pick { index, nanos, all_nanos, count: others.count + 1 }
    }

    /// The pick for what is left at the timeline's end.
    pub fn rest(&self) -> Option<Pick> {
        (self.pending.count > 0).then_some(self.pending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_picks_keep_the_total_and_the_share_of_each_kind() {
        let mut subsampler = Subsampler::NEW;
        let mut picks = Vec::new();
        for index in 0..100_000 {
            let nanos = if index % 2 == 0 { 1000 } else { 3000 };
            if subsampler.is_due(index, nanos) {
                picks.push(subsampler.pick(index, nanos, 6));
            }
        }
        picks.extend(subsampler.rest());
        let time = |parity| -> u64 {
            picks.iter().filter(|pick| pick.index % 2 == parity).map(|pick| pick.all_nanos).sum()
        };
        assert_eq!(time(0) + time(1), 200_000_000);
        assert_eq!(picks.iter().map(|pick| pick.count).sum::<u32>(), 100_000);
        assert!(time(0).abs_diff(50_000_000) < 15_000_000, "{}", time(0));
        assert!(picks.len() < 1000, "{}", picks.len());
    }
}
