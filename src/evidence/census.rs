//! Keeps what a hang or a leak needs of each live goroutine's past, and lists those left at the end.

use foldhash::HashMap;

use super::scan::{NONE, Trail};
use crate::aggregate::Part;
use crate::go_names::Role;
use crate::symbols::{NameId, ReasonId, StackId};
use crate::waits::{Kind, Link, Span};

/// The little that is kept of a goroutine's past.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// When it was created, if in the trace, and its creator's stack.
    pub born: Option<u64>,
    pub creator_stack: StackId,
    /// Where its last block was that ended.
    pub last_block: StackId,
    /// When the network or a goroutine last woke it, or zero, and that goroutine's ID and stack.
    pub woken_at: u64,
    pub waker: u64,
    pub waker_stack: StackId,
}

/// A goroutine as the trace leaves it.
#[derive(Clone, Copy)]
pub struct Parked {
    pub id: u64,
    /// The low bits of its creator's ID, or zero.
    pub creator: u32,
    pub entry: NameId,
    pub role: Role,
    pub kind: Kind,
    pub reason: ReasonId,
    pub stack: StackId,
    pub since: u64,
    /// It has been so since before the trace.
    pub is_old: bool,
    pub history: History,
}

/// What one timeline has for the census.
#[derive(Default)]
pub struct News {
    breaks_off: bool,
    histories: Vec<(u64, History)>,
    /// Each goroutine from an earlier timeline that ends: its ID, entry function and time.
    exits: Vec<(u64, NameId, u64)>,
    parked: Vec<Parked>,
    unfinished: Vec<(u64, NameId)>,
}

/// Takes the news of a trace in order.
#[derive(Default)]
pub struct Census {
    histories: HashMap<u64, History>,
    is_broken_off: bool,
    /// These two are as of the trace's end.
    pub parked: Vec<Parked>,
    /// By goroutine, the name of the request that it has not finished.
    pub unfinished: HashMap<u64, NameId>,
    /// By entry function, the longest life that ended, of those that span timelines.
    pub longest_lives: HashMap<NameId, u64>,
}

impl News {
    pub fn of(part: &Part, trails: &[Trail], unfinished: Vec<(u64, NameId)>) -> Self {
        let (timeline, breaks_off) = (&*part.timeline, part.breaks_off);
        let mut news = Self { breaks_off, unfinished, ..Self::default() };
        let interval = |index: u32| timeline.intervals.get(index as usize);
        for (life, trail) in
            timeline.lives.iter().zip(trails).filter(|(_, trail)| trail.first != NONE)
        {
            if life.open_since.is_none() && life.earlier.is_none() {
                continue;
            }
            let first = &timeline.intervals[trail.first as usize];
            if breaks_off {
                news.parked.push(Parked {
                    id: life.id,
                    creator: life.creator,
                    entry: life.entry,
                    role: life.role,
                    kind: first.kind,
                    reason: first.reason,
                    stack: first.stack,
                    since: life.since,
                    is_old: first.span == Span::WholeTrace,
                    history: History::default(),
                });
            } else if life.open_since.is_none() {
                news.exits.push((life.id, life.entry, timeline.time_of(life.last)));
            } else {
                let is_born = first.kind == Kind::Sched
                    && first.span == Span::BeforeFirstRun
                    && life.creator != 0;
                let woken = interval(trail.last_woken);
                let waker = woken.map_or(Link::NOBODY, |block| block.waker);
                news.histories.push((
                    life.id,
                    History {
                        born: is_born.then_some(life.since),
                        creator_stack: if is_born { first.waker_stack } else { StackId::NONE },
                        last_block: interval(trail.last_block)
                            .map_or(StackId::NONE, |block| block.stack),
                        woken_at: woken.map_or(0, |block| block.end),
                        waker: timeline.life_of(waker).map_or(0, |waker| waker.id),
                        waker_stack: woken.map_or(StackId::NONE, |block| block.waker_stack),
                    },
                ));
            }
        }
        news
    }
}

impl Census {
    pub fn hear(&mut self, news: News) {
        // What was open at a gap says nothing of the trace's end.
        if std::mem::replace(&mut self.is_broken_off, news.breaks_off) && !news.breaks_off {
            (self.parked, self.unfinished, self.histories) = Default::default();
        }
        for (id, entry, time) in news.exits {
            let born = self.histories.remove(&id).and_then(|history| history.born);
            let longest = self.longest_lives.entry(entry).or_default();
            *longest = time.saturating_sub(born.unwrap_or(0)).max(*longest);
        }
        for (id, later) in news.histories {
            let known = self.histories.entry(id).or_insert(later);
            if later.last_block != StackId::NONE {
                known.last_block = later.last_block;
            }
            if later.woken_at > 0 {
                (known.woken_at, known.waker, known.waker_stack) =
                    (later.woken_at, later.waker, later.waker_stack);
            }
        }
        for parked in news.parked {
            let history = self.histories.remove(&parked.id).unwrap_or_default();
            self.parked.push(Parked { history, ..parked });
        }
        self.unfinished.extend(news.unfinished);
    }
}
