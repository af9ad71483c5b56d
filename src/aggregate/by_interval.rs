//! Sums waits as a profile does, apart for each interval of time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::by_stack::ByStack;
use super::sums::Sums;
use crate::collector::{Collector, Part, Setup};
use crate::options::Clip;
use crate::options::Options;
use crate::waits::Needs;

/// Divides a window into intervals of one length.
#[derive(Clone, Copy)]
pub struct Intervals {
    pub window: Clip,
    pub nanos: u64,
}

/// The collector of a profile for each interval, by its index.
pub struct ByInterval<'a> {
    pub by_stack: ByStack<'a>,
    intervals: Intervals,
}

impl Intervals {
    /// A time outside the window is in the nearest interval.
    pub fn index(self, time: u64) -> u64 {
        time.min(self.window.to.saturating_sub(1)).saturating_sub(self.window.from) / self.nanos
    }

    pub fn clip(self, index: u64) -> Clip {
        let from = self.window.from.saturating_add(index.saturating_mul(self.nanos));
        Clip { from, to: from.saturating_add(self.nanos).min(self.window.to), ..self.window }
    }
}

impl<'a> ByInterval<'a> {
    pub fn new(setup: &'a Setup<'a>, intervals: Intervals) -> Self {
        Self { by_stack: ByStack::new(setup), intervals }
    }
}

impl Collector for ByInterval<'_> {
    type Summary = BTreeMap<u64, Sums>;

    fn needs(options: &Options) -> Needs {
        Needs::of_profiles(options)
    }

    fn collect(&self, mut part: Part) -> Self::Summary {
        let Range { start: first, end } = part.unclosed.clone();
        let last = self.intervals.index(part.last_time()).max(first);
        let sum = |index| {
            let clip = self.intervals.clip(index);
            // A request counts whole where it ends, and one that is only open for now has not.
            let from = if index == first { 0 } else { clip.from };
            let to = if index == last { u64::MAX } else { clip.to };
            part.interval = Some((clip, if end == u64::MAX { from..to } else { 0..0 }));
            let mut sums = self.by_stack.sum(&mut part);
            // They have room for the whole timeline's stacks, and there can be thousands of intervals.
            sums.by_key.shrink_to_fit();
            (index, sums)
        };
        (first..end.min(last + 1)).map(sum).collect()
    }

    fn merge(&self, earlier: &mut Self::Summary, later: Self::Summary) {
        for (index, sums) in later {
            earlier.entry(index).or_default().merge(sums);
        }
    }
}
