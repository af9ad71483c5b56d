//! One replay's sums, by the index of their stack in the generation's table.

use foldhash::HashMap;

use crate::options::{Clip, Options};
use crate::stats::{Spread, Stat};
use crate::waits::{Shortcut, Tag, Track};
use crate::wire::event::State;

/// The sums of this many stacks stay in the cache.
const FEW_STACKS: usize = 1 << 11;
const BACKLOG_WAITS: usize = 256;

/// The [`Shortcut`] of a plain conversion.
pub struct StackSums {
    /// By state.
    ways: [Way; 4],
    clip: Option<Clip>,
    statistics: bool,
    /// By [index](OpenWait::index), the sum of the first tag seen there.
    listed: Vec<Sum>,
    /// With statistics, how each of those is spread.
    spreads: Vec<Option<Box<Spread>>>,
    /// Where the indexes for runnable begin.
    runnable: usize,
    /// Nearly every index has one tag only, and never comes here.
    others: HashMap<(u32, Tag), Stat>,
    /// Over many stacks each sum is a cache miss. Taken together, the misses overlap.
    backlog: Option<Vec<OpenWait>>,
}

/// What is done with a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Skipped,
    /// It has no clip, statistics or backlog.
    Plain,
    Full,
}

/// Small, so that many fit the cache.
#[derive(Clone, Copy, Default)]
struct Sum {
    tag: Tag,
    count: u32,
    nanos: u64,
}

#[derive(Clone, Copy)]
struct OpenWait {
    /// Its stack, in the part of the list for runnable or in that for other states.
    index: usize,
    tag: Tag,
    start: u64,
    nanos: u64,
}

impl Shortcut for StackSums {
    #[inline(always)]
    fn count(&mut self, track: &Track, state: State, end: u64) {
        let stack = if state == State::Runnable { track.waker_stack } else { track.stack };
        self.count_at(stack, track, state, end);
    }
}

impl StackSums {
    /// As [`Shortcut::count`], under a stack of the caller's choice.
    #[inline(always)]
    pub(super) fn count_at(&mut self, stack: u32, track: &Track, state: State, end: u64) {
        let way = self.ways[state as usize];
        if way != Way::Skipped {
            let index = stack as usize + if state == State::Runnable { self.runnable } else { 0 };
            if !(way == Way::Plain
                && self.add_to_listed(index, track.tag(state), end - track.since))
            {
                self.count_in_full(index, track.tag(state), track.since, end);
            }
        }
    }

    /// For the waits in each state that is `wanted`, in a generation of so many stacks.
    pub fn new(options: &Options, wanted: [bool; 4], stacks: usize) -> Self {
        let runnable = if wanted[State::Runnable as usize] { stacks } else { 0 };
        let is_plain = options.clip == Clip::NONE && !options.statistics && stacks <= FEW_STACKS;
        let way = if is_plain { Way::Plain } else { Way::Full };
        Self {
            ways: wanted.map(|is_wanted| if is_wanted { way } else { Way::Skipped }),
            clip: options.clip.active(),
            statistics: options.statistics,
            listed: vec![Sum::default(); runnable + stacks],
            spreads: vec![None; if options.statistics { runnable + stacks } else { 0 }],
            runnable,
            others: HashMap::default(),
            backlog: (stacks > FEW_STACKS).then(Vec::new),
        }
    }

    #[inline(never)]
    fn count_in_full(&mut self, index: usize, tag: Tag, start: u64, end: u64) {
        let Some((start, end)) = Clip::apply(&self.clip, start, end) else {
            // The filters still get to see its stack, and so do not seem to match nothing.
            return self.claim(index, tag);
        };
        let wait = OpenWait { index, tag, start, nanos: end - start };
        match &mut self.backlog {
            None => self.add(wait),
            Some(backlog) => {
                backlog.push(wait);
                if backlog.len() == BACKLOG_WAITS {
                    self.catch_up();
                }
            }
        }
    }

    /// Says whether the index has this tag, and room.
    #[inline(always)]
    fn add_to_listed(&mut self, index: usize, tag: Tag, nanos: u64) -> bool {
        let sum = &mut self.listed[index];
        match (sum.count.checked_add(1), sum.nanos.checked_add(nanos)) {
            (Some(count), Some(nanos)) if sum.tag == tag => *sum = Sum { tag, count, nanos },
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn add(&mut self, OpenWait { index, tag, start, nanos }: OpenWait) {
        if !self.add_to_listed(index, tag, nanos) {
            self.add_rare(index, tag, start, nanos);
        } else if let Some(Some(spread)) = self.spreads.get_mut(index) {
            spread.add(start, nanos);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_rare(&mut self, index: usize, tag: Tag, start: u64, nanos: u64) {
        if self.listed[index].tag == Tag::NONE {
            self.claim(index, tag);
            return self.add(OpenWait { index, tag, start, nanos });
        }
        let stat = self.others.entry((self.stack_at(index), tag));
        stat.or_insert_with(|| Stat::new(self.statistics)).add(start, nanos);
    }

    /// Gives an index to this tag, if it is free.
    #[inline(never)]
    fn claim(&mut self, index: usize, tag: Tag) {
        if self.listed[index].tag == Tag::NONE {
            self.listed[index].tag = tag;
            if let Some(spread) = self.spreads.get_mut(index) {
                *spread = Some(Box::default());
            }
        }
    }

    fn stack_at(&self, index: usize) -> u32 {
        index.checked_sub(self.runnable).unwrap_or(index) as u32
    }

    #[inline(never)]
    fn catch_up(&mut self) {
        let Some(mut backlog) = self.backlog.take() else { return };
        let touch = |wait: &OpenWait| {
            let spread = self.spreads.get(wait.index).and_then(Option::as_deref);
            self.listed[wait.index].nanos ^ spread.map_or(0, Spread::touch)
        };
        std::hint::black_box(backlog.iter().fold(0, |all, wait| all ^ touch(wait)));
        backlog.drain(..).for_each(|wait| self.add(wait));
        self.backlog = Some(backlog);
    }

    /// Takes out each sum, with its stack and tag. One whose waits were all clipped away is empty.
    pub fn take(&mut self) -> Vec<(u32, Tag, Stat)> {
        self.catch_up();
        let mut sums: Vec<_> =
            self.others.drain().map(|((stack, tag), stat)| (stack, tag, stat)).collect();
        for index in 0..self.listed.len() {
            let Sum { tag, count, nanos } = std::mem::take(&mut self.listed[index]);
            if tag != Tag::NONE {
                let spread = self.spreads.get_mut(index).and_then(Option::take);
                sums.push((
                    self.stack_at(index),
                    tag,
                    Stat::of(count.into(), nanos).spread(spread),
                ));
            }
        }
        sums
    }
}
