//! One replay's sums, by the index of their stack in the generation's table.

use foldhash::HashMap;

use super::stat::{Spread, Stat};
use super::track::{Tag, Track};
use crate::options::{Clip, Options};
use crate::waits::Kinds;
use crate::wire::event::State;

/// The sums of this many stacks stay in the cache.
const FEW_STACKS: usize = 1 << 11;
const BACKLOG_WAITS: usize = 256;

pub struct StackSums {
    /// By state.
    wanted: [bool; 4],
    clip: Option<Clip>,
    statistics: bool,
    /// It has no clip, statistics or backlog.
    is_plain: bool,
    /// By [place](Wait::place), the sum of the first tag seen there.
    listed: Vec<Sum>,
    /// With statistics, how each of those is spread.
    spreads: Vec<Option<Box<Spread>>>,
    /// Where the places for runnable begin.
    runnable: usize,
    /// Nearly every place has one tag only, and never comes here.
    others: HashMap<(u32, Tag), Stat>,
    /// Over many stacks each sum is a cache miss. Taken together, the misses overlap.
    backlog: Option<Vec<Wait>>,
}

/// Small, so that many fit the cache.
#[derive(Clone, Copy, Default)]
struct Sum {
    tag: Tag,
    count: u32,
    nanos: u64,
}

#[derive(Clone, Copy)]
struct Wait {
    /// Its stack, in the part of the list for runnable or in that for other states.
    place: usize,
    tag: Tag,
    start: u64,
    nanos: u64,
}

impl StackSums {
    pub fn new(options: &Options, stacks: usize) -> Self {
        let wanted = Kinds::counted(options).states();
        let runnable = if wanted[State::Runnable as usize] { stacks } else { 0 };
        Self {
            wanted,
            clip: options.clip.active(),
            statistics: options.statistics,
            is_plain: options.clip == Clip::NONE && !options.statistics && stacks <= FEW_STACKS,
            listed: vec![Sum::default(); runnable + stacks],
            spreads: vec![None; if options.statistics { runnable + stacks } else { 0 }],
            runnable,
            others: HashMap::default(),
            backlog: (stacks > FEW_STACKS).then(Vec::new),
        }
    }

    #[inline(always)]
    pub fn count(&mut self, track: &Track, end: u64) {
        if self.wanted[track.state as usize] {
            let part = if track.state == State::Runnable { self.runnable } else { 0 };
            let (place, tag) = (part + track.stack as usize, track.tag());
            if !(self.is_plain && self.add_to_listed(place, tag, end - track.since)) {
                self.count_in_full(place, tag, track.since, end);
            }
        }
    }

    #[inline(never)]
    fn count_in_full(&mut self, place: usize, tag: Tag, start: u64, end: u64) {
        let Some((start, end)) = Clip::apply(&self.clip, start, end) else {
            // The filters still get to see its stack, and so do not seem to match nothing.
            return self.claim(place, tag);
        };
        let wait = Wait { place, tag, start, nanos: end - start };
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

    /// Says whether the place has this tag, and room.
    #[inline(always)]
    fn add_to_listed(&mut self, place: usize, tag: Tag, nanos: u64) -> bool {
        let sum = &mut self.listed[place];
        match (sum.count.checked_add(1), sum.nanos.checked_add(nanos)) {
            (Some(count), Some(nanos)) if sum.tag == tag => *sum = Sum { tag, count, nanos },
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn add(&mut self, Wait { place, tag, start, nanos }: Wait) {
        if !self.add_to_listed(place, tag, nanos) {
            self.add_rare(place, tag, start, nanos);
        } else if let Some(Some(spread)) = self.spreads.get_mut(place) {
            spread.add(start, nanos);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_rare(&mut self, place: usize, tag: Tag, start: u64, nanos: u64) {
        if self.listed[place].tag == Tag::NONE {
            self.claim(place, tag);
            return self.add(Wait { place, tag, start, nanos });
        }
        let stat = self.others.entry((self.stack_at(place), tag));
        stat.or_insert_with(|| Stat::new(self.statistics)).add(start, nanos);
    }

    /// Gives a place to this tag, if it is free.
    #[inline(never)]
    fn claim(&mut self, place: usize, tag: Tag) {
        if self.listed[place].tag == Tag::NONE {
            self.listed[place].tag = tag;
            if let Some(spread) = self.spreads.get_mut(place) {
                *spread = Some(Box::default());
            }
        }
    }

    fn stack_at(&self, place: usize) -> u32 {
        place.checked_sub(self.runnable).unwrap_or(place) as u32
    }

    #[inline(never)]
    fn catch_up(&mut self) {
        let Some(mut backlog) = self.backlog.take() else { return };
        let touch = |wait: &Wait| {
            let spread = self.spreads.get(wait.place).and_then(Option::as_deref);
            self.listed[wait.place].nanos ^ spread.map_or(0, Spread::touch)
        };
        std::hint::black_box(backlog.iter().fold(0, |all, wait| all ^ touch(wait)));
        backlog.drain(..).for_each(|wait| self.add(wait));
        self.backlog = Some(backlog);
    }

    /// Each sum with its stack and tag. One whose waits were all clipped away is empty.
    pub fn finish(mut self) -> Vec<(u32, Tag, Stat)> {
        self.catch_up();
        let mut spreads = std::mem::take(&mut self.spreads).into_iter();
        let listed = self.listed.iter().enumerate().filter_map(|(place, sum)| {
            let stat = Stat::of(sum.count.into(), sum.nanos).spread(spreads.next().flatten());
            (sum.tag != Tag::NONE).then(|| (self.stack_at(place), sum.tag, stat))
        });
        let mut sums: Vec<_> = listed.collect();
        sums.extend(self.others.into_iter().map(|((stack, tag), stat)| (stack, tag, stat)));
        sums
    }
}
