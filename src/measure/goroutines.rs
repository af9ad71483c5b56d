//! Keeps what a hang or a leak needs of each live goroutine's past, and lists those left at the end.

use foldhash::{HashMap, HashSet};

use super::scan::Cursor;
use super::{Measurements, Named};
use crate::collector::Part;
use crate::go_names::{self, Role};
use crate::libraries::Is;
use crate::memory::SmallIdMap;
use crate::options::Clip;
use crate::symbols::{Memo, NameId, ReasonId, StackId, Symbols};
use crate::waits::{Interval, Kind, Life, Link, Span, Timeline};

/// How many of a goroutine's last intervals in a timeline are searched for its last waker.
const RECENT: usize = 32;
const ANCESTORS: usize = 3;
const CREATORS: usize = 4;

/// The little that is kept of a goroutine's past.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// When it was created, if in the trace, and the program's stack that led to that.
    pub born: Option<u64>,
    pub creator_stack: StackId,
    /// In a trace of tests, where the program started its eldest ancestor that began in the trace.
    /// That is mostly in a test.
    pub root_stack: StackId,
    /// The request that its creator was in, or `NONE`.
    pub born_in: NameId,
    /// Where its last block was that ended.
    pub last_block: StackId,
    /// When the network or a goroutine last woke it, or zero, and that goroutine's stack.
    pub woken_at: u64,
    pub waker_stack: StackId,
}

/// A goroutine as the trace leaves it.
#[derive(Clone, Copy)]
pub struct GoroutineAtEnd {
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

/// What one timeline has for [`LiveGoroutines`].
#[derive(Default)]
pub struct Update {
    breaks_off: bool,
    /// How many goroutines it is the first to find, of those from before the trace or a gap.
    found: u64,
    histories: Vec<(u64, History)>,
    /// By goroutine, its ancestor from an earlier timeline, whose `root_stack` comes first.
    elders: HashMap<u64, u64>,
    /// Each goroutine from an earlier timeline that ends: its ID, entry function and time.
    exits: Vec<(u64, NameId, u64)>,
    at_end: Vec<GoroutineAtEnd>,
    unfinished: Vec<(u64, Named)>,
}

/// Takes a trace's updates in order.
#[derive(Default)]
pub struct LiveGoroutines {
    histories: SmallIdMap<History>,
    is_broken_off: bool,
    has_gap: bool,
    /// How many were alive as the trace began.
    pub at_start: u64,
    /// These two are as of the trace's end.
    pub at_end: Vec<GoroutineAtEnd>,
    /// Each goroutine's ID and stack as the last gap began.
    pub before_gap: HashSet<(u64, StackId)>,
    /// By goroutine, the name of the request that it has not finished.
    pub unfinished: HashMap<u64, Named>,
    /// By entry function, the longest life that ended, of those that span timelines.
    pub longest_lives: HashMap<NameId, u64>,
}

/// The goroutines with one entry function.
#[derive(Clone, Default)]
pub struct Lives {
    /// How many began in the trace, and a few of the stacks that created them.
    pub births: u64,
    pub creators: Vec<StackId>,
    /// How many ended, the longest of those that one timeline had whole, and when the last one did.
    pub exits: u64,
    pub longest: u64,
    pub last_exit: u64,
}

impl Lives {
    pub(super) fn merge(&mut self, other: &Self) {
        self.births += other.births;
        other.creators.iter().for_each(|&creator| self.add_creator(creator));
        self.exits += other.exits;
        self.longest = self.longest.max(other.longest);
        self.last_exit = self.last_exit.max(other.last_exit);
    }

    #[inline(always)]
    fn add_creator(&mut self, creator: StackId) {
        if self.creators.len() < CREATORS && !self.creators.contains(&creator) {
            self.creators.push(creator);
        }
    }
}

/// The lives that have intervals or go on. Any other only names a waker.
fn lives(timeline: &Timeline) -> impl Iterator<Item = &Life> {
    timeline
        .lives
        .iter()
        .enumerate()
        .filter(|&(index, life)| {
            life.open_since.is_some() || life.last != Link::start(index as u32)
        })
        .map(|(_, life)| life)
}

/// Counts the goroutines that begin and end in a timeline, and those alive at the window's ends.
pub fn count(part: &Part, cursors: &[Cursor], window: Clip, all: &mut Measurements) {
    let mut numbers = Memo::default();
    let mut kinds = Vec::new();
    let lives = part.timeline.lives.iter().zip(cursors);
    for (life, cursor) in
        lives.filter(|(life, cursor)| life.open_since.is_some() || life.since < cursor.time)
    {
        for (count, edge) in all.at_edges.iter_mut().zip([window.from, window.to]) {
            *count += u64::from(life.since < edge && edge <= cursor.time);
        }
        if part.breaks_off {
            continue;
        }
        let number = numbers.get(life.entry.0, || {
            kinds.push((life.entry, Lives::default()));
            kinds.len() - 1
        });
        let lives = &mut kinds[number].1;
        if life.earlier.is_none() && life.since > part.start {
            lives.births += 1;
            lives.add_creator(life.origin);
        }
        if life.open_since.is_none() {
            lives.exits += 1;
            lives.longest = lives.longest.max(cursor.time - life.since);
            lives.last_exit = lives.last_exit.max(cursor.time);
        }
    }
    all.lives = kinds.into_iter().collect();
}

impl Update {
    pub fn of(part: &Part, symbols: &Symbols, unfinished: Vec<(u64, Named)>) -> Self {
        let timeline = &*part.timeline;
        let breaks_off = part.breaks_off;
        let mut update = Self { breaks_off, unfinished, ..Self::default() };
        for open in timeline.intervals.iter().filter(|_| breaks_off) {
            let Life { id, creator, entry, role, since, .. } = timeline.lives[open.life as usize];
            let Interval { kind, reason, stack, .. } = *open;
            let is_old = open.span == Span::WholeTrace;
            update.at_end.push(GoroutineAtEnd {
                id,
                creator,
                entry,
                role,
                kind,
                reason,
                stack,
                since,
                is_old,
                history: History::default(),
            });
        }
        for life in lives(timeline) {
            let is_found = life.earlier.is_none() && life.since <= part.start;
            update.found += u64::from(is_found);
            match life.open_since {
                None if life.earlier.is_some() => {
                    update.exits.push((life.id, life.entry, timeline.time_of(life.last)))
                }
                Some(_)
                    if life.earlier.is_none() || timeline.backwards(life.last).next().is_some() =>
                {
                    update.histories.push((
                        life.id,
                        History::of(timeline, symbols, life, !is_found && life.earlier.is_none()),
                    ))
                }
                _ => {}
            }
        }
        let born_in: HashMap<_, _> = part.found.born_in.iter().copied().collect();
        let descents = match symbols.has_name(go_names::TEST_RUNNER) {
            true => Descent::of_all(timeline, symbols),
            false => HashMap::default(),
        };
        for (id, history) in &mut update.histories {
            history.born_in = born_in.get(id).copied().unwrap_or_default();
            let descent = descents.get(&(*id as u32)).copied().unwrap_or_default();
            history.root_stack = descent.root_stack;
            update.elders.extend(descent.elder.map(|elder| (*id, elder)));
        }
        update
    }
}

/// What one timeline shows of a goroutine's ancestors.
#[derive(Clone, Copy, Default)]
struct Descent {
    root_stack: StackId,
    elder: Option<u64>,
}

impl Descent {
    /// By the low bits of each goroutine's ID.
    fn of_all(timeline: &Timeline, symbols: &Symbols) -> HashMap<u32, Self> {
        let mut lives: Vec<_> = timeline.lives.iter().collect();
        lives.sort_by_key(|life| (life.earlier.is_none(), life.since));
        let mut descents = HashMap::<_, Self>::default();
        for life in lives {
            let mut descent = Self::default();
            if life.earlier.is_some() {
                descent.elder = Some(life.id);
            } else if life.creator != 0 {
                descent = descents.get(&life.creator).copied().unwrap_or_default();
                let origin = symbols.facts(life.origin);
                // The main goroutine starts each test, and is no test's own.
                let starts_a_test = !origin.is_test && origin.is() == Some(Is::Idle);
                if descent.root_stack == StackId::NONE && !starts_a_test {
                    descent.root_stack = life.origin;
                }
            }
            descents.insert(life.id as u32, descent);
        }
        descents
    }
}

impl History {
    fn of(timeline: &Timeline, symbols: &Symbols, life: &Life, is_born: bool) -> Self {
        let mut blocks = timeline
            .backwards(life.last)
            .take(RECENT)
            .filter(|interval| interval.kind.is_block())
            .peekable();
        let last_block = blocks.peek().map_or(StackId::NONE, |block| block.stack);
        let woken = blocks.find(|block| block.waker != Link::NOBODY || block.kind == Kind::Net);
        let first = timeline.backwards(if is_born { life.last } else { Link::NOBODY }).last();
        // Where the standard library started it, the program's code may have started that one.
        let birth_of_creator = |birth: &&Interval| {
            let creator = timeline
                .life_of(birth.waker)
                .filter(|life| life.creator != 0 && life.earlier.is_none())?;
            timeline
                .backwards(birth.waker)
                .take(RECENT)
                .find(|first| timeline.time_of(first.previous) == creator.since)
        };
        let mut stacks = std::iter::successors(first, birth_of_creator)
            .take(ANCESTORS)
            .map(|birth| birth.waker_stack);
        Self {
            born: is_born.then_some(life.since),
            creator_stack: stacks
                .find(|&stack| symbols.facts(stack).has_program)
                .unwrap_or_default(),
            root_stack: StackId::NONE,
            born_in: NameId::NONE,
            last_block,
            woken_at: woken.map_or(0, |block| block.end),
            waker_stack: woken.map_or(StackId::NONE, |block| block.waker_stack),
        }
    }
}

impl LiveGoroutines {
    pub fn hear(&mut self, mut update: Update) {
        // What was open at a gap says nothing of the trace's end.
        if std::mem::replace(&mut self.is_broken_off, update.breaks_off) && !update.breaks_off {
            self.before_gap = self.at_end.drain(..).map(|one| (one.id, one.stack)).collect();
            self.unfinished.clear();
            self.histories = SmallIdMap::default();
            self.has_gap = self.at_start > 0;
        }
        self.at_start += if self.has_gap { 0 } else { update.found };
        if !update.elders.is_empty() {
            for (id, history) in &mut update.histories {
                let elder = update.elders.get(id).and_then(|&elder| self.histories.get(elder));
                if let Some(elder) = elder.filter(|elder| elder.root_stack != StackId::NONE) {
                    history.root_stack = elder.root_stack;
                }
            }
        }
        for (id, entry, time) in update.exits {
            let born = self.histories.remove(id).and_then(|history| history.born);
            let longest = self.longest_lives.entry(entry).or_default();
            *longest = time.saturating_sub(born.unwrap_or(0)).max(*longest);
        }
        for (id, later) in update.histories {
            let Some(known) = self.histories.get(id) else {
                self.histories.add(id, later);
                continue;
            };
            if later.last_block != StackId::NONE {
                known.last_block = later.last_block;
            }
            if later.woken_at > 0 {
                known.woken_at = later.woken_at;
                known.waker_stack = later.waker_stack;
            }
        }
        for at_end in update.at_end {
            let history = self.histories.remove(at_end.id).unwrap_or_default();
            self.at_end.push(GoroutineAtEnd { history, ..at_end });
        }
        self.unfinished.extend(update.unfinished);
    }
}
