//! The fast path: adds up one replay's waits, knowing nothing of other generations.

use foldhash::HashMap;

use super::shards::Shards;
use super::stat::Stat;
use super::track::{Tag, Track, Tracker};
use crate::generation::Linker;
use crate::options::{Clip, Options};
use crate::replay::{Observer, RawStep, Slot, Step};
use crate::symbols::StackId;
use crate::waits::{Kinds, Reasons, Site};
use crate::wire::event::State;

/// Stacks past this many have their sums in a map.
const LISTED_STACKS: usize = 1 << 17;

pub trait Tally<'a>: Observer + Send + Sized {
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
    sums: Sums,
    sites: Sites<'a>,
    most_passed: usize,
}

struct Sums {
    /// By state.
    wanted: [bool; 4],
    clip: Option<Clip>,
    statistics: bool,
    /// By stack, the sum of the first tag seen there: for other states, and for runnable.
    listed: [Vec<(Tag, Stat)>; 2],
    /// Nearly every stack has one tag only, and never comes here.
    others: HashMap<(u32, Tag), Stat>,
}

impl Sums {
    #[inline(always)]
    fn count(&mut self, track: &Track, end: u64) {
        if self.wanted[track.state as usize]
            && let Some((start, end)) = Clip::apply(&self.clip, track.since, end)
        {
            let listed = &mut self.listed[usize::from(track.state == State::Runnable)];
            match listed.get_mut(track.stack as usize) {
                Some((tag, stat)) if *tag == track.tag() => stat.add(start, end - start),
                _ => self.find(track).add(start, end - start),
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn find(&mut self, track: &Track) -> &mut Stat {
        let (stack, fresh) = (track.stack as usize, || Stat::new(self.statistics));
        let listed = &mut self.listed[usize::from(track.state == State::Runnable)];
        if (listed.len()..LISTED_STACKS).contains(&stack) {
            listed.resize_with(stack + 1, Default::default);
        }
        match listed.get_mut(stack) {
            Some(sum @ (Tag::NONE, _)) => {
                *sum = (track.tag(), fresh());
                &mut sum.1
            }
            _ => self.others.entry((track.stack, track.tag())).or_insert_with(fresh),
        }
    }
}

impl<'a> Tally<'a> for StackTally<'a> {
    fn new(linker: &'a Linker<'a>, options: &Options, most_passed: usize) -> Self {
        let (listed, others) = Default::default();
        let (clip, statistics) = (options.clip.active(), options.statistics);
        let sums =
            Sums { wanted: Kinds::counted(options).states(), clip, statistics, listed, others };
        Self {
            tracker: Tracker::new(linker),
            sums,
            sites: Sites::new(linker, options),
            most_passed,
        }
    }

    fn finish(mut self, shards: &Shards) -> Vec<Step> {
        let listed = self.sums.listed.into_iter().flat_map(|sums| (0..).zip(sums));
        let listed = listed.map(|(stack, (tag, stat))| ((stack, tag), stat));
        shards.add(listed.chain(self.sums.others).filter_map(|((stack, tag), stat)| {
            let site = self.sites.of(tag)?;
            let stack: StackId = self.tracker.linker.stack(stack);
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
        self.tracker.passed.len() > self.most_passed
    }
}
