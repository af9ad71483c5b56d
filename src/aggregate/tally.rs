//! The fast path: adds up one replay's waits, knowing nothing of other generations.

use super::shards::Shards;
use super::stack_sums::StackSums;
use super::track::{Tag, Track, Tracker};
use crate::generation::Linker;
use crate::options::Options;
use crate::replay::{Observer, RawStep, Slot, Step};
use crate::waits::{Kinds, Reasons, Site};

pub trait Tally<'a>: Observer + Send + Sized {
    /// A generation is cut into this many times fewer slices than usual.
    const CUT_COST: usize = 1;

    /// It is full once it has more than `most_passed` steps to pass on.
    fn new(linker: &'a Linker<'a>, options: &Options, most_passed: usize) -> Self;

    /// Adds its sums to `shards`, and returns the steps for the ledger.
    fn finish(self, shards: &Shards) -> Vec<Step>;
}

/// Makes the sites of a tally's sums.
pub struct Sites<'a> {
    linker: &'a Linker<'a>,
    reasons: Reasons,
    kinds: Kinds,
}

impl<'a> Sites<'a> {
    pub fn new(linker: &'a Linker<'a>, options: &Options) -> Self {
        Self { linker, reasons: Reasons::new(linker.symbols), kinds: Kinds::counted(options) }
    }

    /// The site of waits with this tag, less its stacks. `None` if no profile counts them.
    pub fn of(&mut self, tag: Tag) -> Option<Site> {
        let reason = self.linker.name(tag.reason());
        let (kind, reason) = self.reasons.classify(self.linker.symbols, tag.state(), reason);
        let (span, system) = (tag.span(), tag.is_system());
        let site = Site { kind, span, system, in_scope: true, reason, ..Site::default() };
        self.kinds.has(kind).then_some(site)
    }
}

/// Sums waits by stack.
pub struct StackTally<'a> {
    tracker: Tracker<'a>,
    sums: StackSums,
    sites: Sites<'a>,
}

impl<'a> Tally<'a> for StackTally<'a> {
    fn new(linker: &'a Linker<'a>, options: &Options, most_passed: usize) -> Self {
        let sums = StackSums::new(options, linker.tables.stack_count());
        Self {
            tracker: Tracker::new(linker, most_passed),
            sums,
            sites: Sites::new(linker, options),
        }
    }

    fn finish(mut self, shards: &Shards) -> Vec<Step> {
        let linker = self.tracker.linker;
        let mut sums = self.sums.finish();
        sums.retain(|&(_, tag, _)| self.sites.of(tag).is_some());
        let mut used = vec![false; linker.tables.stack_count()];
        sums.iter().for_each(|&(stack, ..)| used[stack as usize] = true);
        linker.link_stacks(|stack| used[stack as usize]);
        shards.add(sums.into_iter().filter_map(|(stack, tag, stat)| {
            let (site, stack) = (self.sites.of(tag)?, linker.stack(stack));
            Some((Site { stack, waker_stack: stack, ..site }, stat))
        }));
        self.tracker.passed
    }
}

impl Observer for StackTally<'_> {
    type Track = Track;

    #[inline(always)]
    fn observe(&mut self, track: &mut Track, id: u64, step: RawStep) {
        self.tracker.follow(
            track,
            id,
            step,
            #[inline(always)]
            |track, end| self.sums.count(track, end),
        );
    }

    fn leave_off(&mut self, track: &mut Track, slot: Slot, id: u64) {
        self.tracker.hand_over(track, slot, id);
    }

    fn is_full(&self) -> bool {
        self.tracker.is_full()
    }
}
