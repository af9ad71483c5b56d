//! What every goroutine did in one slice of a trace.

use std::hint::select_unpredictable;

use super::blocked_at_edges::{BlockedAtEdges, Stage};
use super::correction::{Correction, Owner};
use super::journal::Journal;
use super::kind::{Kind, Span};
use crate::go_names::Role;
use crate::memory::{BufferPool, MAPPED_BYTES, append, fetch, prefer_huge_pages};
use crate::symbols::{NameId, ReasonId, StackId};
use crate::wire::event::{Annotation, State};

/// The intervals of one slice, linked so that a goroutine's past, or its waker's, can be walked
/// backwards with no search.
#[derive(Default)]
pub struct Timeline {
    /// Its position among the trace's timelines.
    pub number: u32,
    pub lives: Vec<Life>,
    /// In the order in which they closed: each comes after all that it links to.
    pub intervals: Vec<Interval>,
    /// In the same order.
    pub marks: Vec<Mark>,
    /// CPU samples, each with the index of the interval that it lies in, and in that order.
    pub samples: Vec<(u32, Interval)>,
    /// What the join needs, and takes out.
    pub(super) edges: Vec<Edge>,
    /// They have no lives here. The join passes each by itself, so they are taken out before it.
    pub blocked_at_edges: Vec<BlockedAtEdges>,
    /// What the join has learnt about provisional waits, those of earlier timelines too.
    pub corrections: Vec<(Owner, Correction)>,
    /// The indexes of the intervals in which the runtime may have been at work.
    pub runtime: Vec<u32>,
    /// Each time that the slice states GOMAXPROCS, in no order.
    pub gomaxprocs: Vec<(u64, u32)>,
    /// The heap's least size, and its greatest goal or zero.
    pub least_heap: Option<u64>,
    pub heap_goal: u64,
    /// When the whole process stood still, in order.
    pub freezes: Vec<(u64, u64)>,
    /// When each cycle of the collector began (`true`) or ended, in no order.
    pub cycles: Vec<(u64, bool)>,
    pub journal: Journal,
    pub(super) buffers: Option<BufferPool>,
}

const MAPPED_INTERVALS: usize = MAPPED_BYTES / size_of::<Interval>();

impl Drop for Timeline {
    fn drop(&mut self) {
        if let Some(buffers) = &self.buffers {
            buffers.keep(&mut self.intervals);
            buffers.keep(&mut self.lives);
        }
    }
}

/// A stretch of time that one goroutine spent in one state.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// It began where `previous` ends.
    pub end: u64,
    pub life: u32,
    pub previous: Link,
    pub kind: Kind,
    pub span: Span,
    pub reason: ReasonId,
    /// Where the goroutine stopped. Running has none, or that of a CPU sample in it.
    pub stack: StackId,
    /// Who ended a block, or began a wait for a CPU: how far it had come, and its stack.
    /// Running has no waker, and may keep a borrowed CPU sample as that stack.
    pub waker: Link,
    pub waker_stack: StackId,
}

/// One goroutine, as far as one timeline has it.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub id: u64,
    /// When its first interval began, which may be before the timeline.
    pub since: u64,
    /// When the interval began that the timeline leaves open. `None` if it has ended.
    pub open_since: Option<u64>,
    /// That interval is a block.
    pub is_blocked: bool,
    pub last: Link,
    /// The number of the timeline with its intervals before these. `None` if it is new.
    pub earlier: Option<u32>,
    /// The low bits of its creator's ID. Zero if that is not known, or not every interval is kept.
    pub creator: u32,
    /// The stack that began its first interval, which for a new goroutine is its creator's.
    pub origin: StackId,
    /// Its entry function, or `NONE` if no stack has shown it yet.
    pub entry: NameId,
    pub role: Role,
    pub owner: Owner,
}

/// A point in a goroutine's past: the end of an interval, or the start of its [`Life`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link(u32);

/// What a [`Link`] leads to, by index.
pub enum Target {
    Interval(usize),
    Start(usize),
    Nobody,
}

/// An event that changes which task or region a goroutine is in.
#[derive(Clone, Copy)]
pub struct Mark {
    pub time: u64,
    pub life: u32,
    /// How many of the timeline's intervals had closed by then.
    pub after: u32,
    pub what: Marked,
}

#[derive(Clone, Copy)]
pub enum Marked {
    /// `point` and `stack` are where the creator stood.
    CreatedBy { creator: u32, point: Link, stack: StackId },
    /// Its name is an index into the generation's strings.
    Annotation(Annotation<u32>),
}

/// A goroutine that needs the join: its past or its future lies in another timeline.
pub(super) struct Edge {
    pub life: u32,
    pub origin: Origin,
    /// The last of its early intervals: the first, and all others before it runs here.
    pub last_early: Link,
    pub ran: bool,
    /// The interval left open. Its `end` is when it began.
    pub tail: Option<Interval>,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// It was there before. `time` is when the trace said so.
    Found {
        state: State,
        stack: StackId,
        time: u64,
    },
    Created,
    /// A C thread called into Go.
    Callback,
}

impl Link {
    pub const NOBODY: Self = Self(u32::MAX);
    const START: u32 = 1 << 31;

    #[inline(always)]
    pub fn interval(index: u32) -> Self {
        Self(index)
    }

    #[inline(always)]
    pub fn start(life: u32) -> Self {
        Self(Self::START | life)
    }

    #[inline(always)]
    pub fn target(self) -> Target {
        match self.0 {
            index @ ..Self::START => Target::Interval(index as usize),
            u32::MAX => Target::Nobody,
            life => Target::Start((life - Self::START) as usize),
        }
    }
}

impl Life {
    pub fn new(id: u64, since: u64) -> Self {
        Self {
            id,
            since,
            open_since: None,
            is_blocked: Default::default(),
            last: Link::NOBODY,
            earlier: None,
            creator: 0,
            origin: StackId::NONE,
            entry: Default::default(),
            role: Default::default(),
            owner: 0,
        }
    }

    /// Whether a later timeline's `earlier` can lead to this life, which is at `index`.
    pub fn goes_on(&self, index: u32) -> bool {
        self.open_since.is_some() && self.last != Link::start(index)
    }
}

impl Timeline {
    /// Makes room for so many intervals, or with zero for an unknown number, while it has none.
    pub fn reserve(&mut self, buffers: &BufferPool, intervals: usize) {
        self.intervals = buffers.lend();
        self.lives = buffers.lend();
        self.edges = buffers.lend();
        self.marks = buffers.lend();
        self.blocked_at_edges = buffers.lend();
        // A small timeline in a large list would hold more memory than it is thought to.
        let room = if intervals < MAPPED_INTERVALS / 8 {
            intervals
        } else {
            intervals.max(MAPPED_INTERVALS)
        };
        // To resize a list could copy all its room, and so make that resident.
        if room > 0 && !(room..=2 * room).contains(&self.intervals.capacity()) {
            self.intervals = Vec::with_capacity(room);
            prefer_huge_pages(&mut self.intervals);
        }
        self.buffers = Some(buffers.clone());
    }

    #[inline(always)]
    pub fn add_life(&mut self, life: Life) -> u32 {
        let index = self.lives.len() as u32;
        append(&mut self.lives, Life { last: Link::start(index), ..life });
        index
    }

    #[inline(always)]
    pub fn add(&mut self, interval: Interval) -> Link {
        if interval.kind == Kind::RuntimeWork {
            self.runtime.push(self.intervals.len() as u32);
        }
        self.push(interval)
    }

    /// As [`Self::add`], for an interval that is known to be no work for the runtime.
    #[inline(always)]
    pub(super) fn push(&mut self, interval: Interval) -> Link {
        let link = Link(self.intervals.len() as u32);
        append(&mut self.intervals, interval);
        link
    }

    #[inline(always)]
    pub fn time_of(&self, link: Link) -> u64 {
        match link.target() {
            Target::Interval(index) => self.intervals[index].end,
            Target::Start(life) => self.lives[life].since,
            Target::Nobody => 0,
        }
    }

    /// Starts to fetch what a link leads to.
    #[inline(always)]
    pub fn fetch(&self, link: Link) {
        let index = (link.0 & !Link::START) as usize;
        let interval = self.intervals.as_ptr().wrapping_add(index);
        let life = self.lives.as_ptr().wrapping_add(index).cast();
        fetch(select_unpredictable(link.0 < Link::START, interval, life));
    }

    /// The index of the life that a link is in.
    #[inline(always)]
    pub fn index_of(&self, link: Link) -> Option<u32> {
        match link.target() {
            Target::Interval(index) => Some(self.intervals[index].life),
            Target::Start(life) => Some(life as u32),
            Target::Nobody => None,
        }
    }

    #[inline(always)]
    pub fn life_of(&self, link: Link) -> Option<&Life> {
        self.lives.get(self.index_of(link)? as usize)
    }

    /// The intervals of one life that lead up to a link, the last first.
    pub fn backwards(&self, last: Link) -> impl Iterator<Item = &Interval> {
        let at = |link: Link| match link.target() {
            Target::Interval(index) => Some(&self.intervals[index]),
            _ => None,
        };
        std::iter::successors(at(last), move |interval| at(interval.previous))
    }

    /// Until the join: each life that was there before, with the index of its first interval if it has one.
    pub fn found(&self) -> impl Iterator<Item = (u32, Option<u32>)> {
        let index = |link: Link| (link.0 < Link::START).then_some(link.0);
        let before = move |&later: &u32| index(self.intervals[later as usize].previous);
        let found = self.edges.iter().filter(|edge| matches!(edge.origin, Origin::Found { .. }));
        found.map(move |edge| {
            (edge.life, std::iter::successors(index(edge.last_early), before).last())
        })
    }

    /// About how much memory it fills.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.intervals[..])
            + size_of_val(&self.lives[..])
            + size_of_val(&self.marks[..])
            + size_of_val(&self.edges[..])
            + size_of_val(&self.blocked_at_edges[..])
            + self.journal.bytes()
    }
}

impl Timeline {
    /// Adds the life, edge and early intervals that a short record stands for. The edge has no tail.
    pub(super) fn unfold(&mut self, blocked: &BlockedAtEdges) -> u32 {
        let BlockedAtEdges { id, entry, role, stage, woken, ran, waker_stack, .. } = *blocked;
        let life = self.add_life(Life { entry, role, ..Life::new(id, 0) });
        let mut last = Link::start(life);
        let mut last_early = Link::NOBODY;
        for (due, end, class) in [(Stage::Woken, woken, BLOCKED), (Stage::Ran, ran, RUNNABLE)] {
            if stage >= due {
                last = self.push(Interval { waker_stack, ..early(life, last, end, class) });
                last_early = last;
            }
        }
        self.lives[life as usize].last = last;
        let origin = Origin::Found { state: State::Blocked, stack: blocked.status_stack, time: 0 };
        self.edges.push(Edge { life, origin, last_early, ran: stage == Stage::Ran, tail: None });
        life
    }

    /// Adds all that a short record stands for once its slice has ended.
    pub fn expand(&mut self, blocked: &BlockedAtEdges) {
        let BlockedAtEdges { since, kind, reason, stack, .. } = *blocked;
        let life = self.unfold(blocked);
        let tail = early(life, self.lives[life as usize].last, since, BLOCKED);
        let tail = match blocked.stage {
            Stage::Ran => Interval { kind, reason, stack, span: Span::Inside, ..tail },
            _ => tail,
        };
        if let Some(edge) = self.edges.last_mut() {
            edge.tail = Some(tail);
        }
    }
}

/// An interval of a goroutine that has yet to run in its timeline, before the join completes it.
fn early(life: u32, previous: Link, end: u64, (kind, reason): (Kind, ReasonId)) -> Interval {
    Interval {
        end,
        life,
        previous,
        kind,
        span: Span::BeforeFirstRun,
        reason,
        stack: StackId::default(),
        waker: Link::NOBODY,
        waker_stack: StackId::default(),
    }
}

const BLOCKED: (Kind, ReasonId) = (Kind::Parked, ReasonId::of(State::Blocked));
const RUNNABLE: (Kind, ReasonId) = (Kind::Sched, ReasonId::of(State::Runnable));
