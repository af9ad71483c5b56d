//! Finds the requests that depend on no earlier timeline, on a worker and before the join.
//!
//! Nothing is known of a goroutine from an earlier timeline until it blocks between two requests.
//! From there, and for a new goroutine, all is known but a request that it may have inherited. And
//! that is forgotten when it begins one of its own. A sign that needs what is unknown is left over.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::covers::is_bare_method;
use super::found::{Found, stand_in};
use super::open::{Handle, Member, OpenRequests, Unknown};
use super::signs::{CHUNK, Sign, sift};
use super::stacks::Stacks;
use super::task_names::TaskName;
use super::tracker::{Members, Sight, Tracker};
use crate::generation::Linker;
use crate::libraries::Serving;
use crate::memory::streamed;
use crate::symbols::{Memo, NameId, Symbols};
use crate::waits::{Life, Link, Mark, Marked, Target, Timeline};
use crate::wire::event::Annotation;

/// What a worker makes of a timeline. Its requests count from one, and its tasks' names are stand-ins.
#[derive(Default)]
pub struct Local {
    pub stacks: Arc<Stacks>,
    /// The names that the stand-ins stand for.
    pub(super) names: Vec<Arc<str>>,
    pub(super) found: Found,
    /// Of the requests that ended: whether any has a name, and each task with each of its handlers.
    pub(super) has_requests: bool,
    pub(super) covers: IndexSet<(NameId, NameId), RandomState>,
    pub(super) open: OpenRequests,
    /// The open requests that a goroutine came into.
    pub(super) entered: Vec<Handle>,
    pub(super) left_over: Vec<Sign>,
    /// Each life with a past or a future: its last interval, and where it stands after that.
    pub(super) edges: Vec<(u32, Link, Member)>,
    /// How many intervals there were, before the join added any.
    pub(super) intervals: usize,
}

struct Search<'s> {
    timeline: &'s Timeline,
    symbols: &'s Symbols,
    linker: &'s Linker<'s>,
    tracker: Tracker<'s, Vec<Member>>,
    /// With no server in the trace so far, no goroutine can have inherited a request that one serves.
    has_servers: bool,
    left_over: Vec<Sign>,
    /// By the index of its string, the index of a task's name.
    indexes: Memo<u32>,
    names: Vec<Arc<str>>,
    stand_ins: Vec<TaskName>,
}

/// Until the join, only a goroutine that was found has no time of birth.
fn has_past(life: &Life) -> bool {
    life.since == 0 || life.id == 1
}

impl Local {
    /// With `notes_entries`, it also notes each goroutine that comes into a request.
    pub fn of(
        timeline: &Timeline,
        linker: &Linker<'_>,
        stacks: Arc<Stacks>,
        notes_entries: bool,
    ) -> Self {
        let symbols = linker.symbols;
        let handlers = stacks.handlers.get().cloned().unwrap_or_default();
        let member = |life| Member {
            unknown: if has_past(life) { Unknown::All } else { Unknown::Nothing },
            ..Member::default()
        };
        let members = streamed(&timeline.lives).map(member).collect();
        let mut search = Search {
            timeline,
            symbols,
            linker,
            tracker: Tracker::new(timeline, symbols, &handlers, members, notes_entries),
            has_servers: handlers.has_servers,
            left_over: Vec::new(),
            indexes: Memo::default(),
            names: Vec::new(),
            stand_ins: Vec::new(),
        };
        search.read(&stacks);
        let edges = search.leave();
        search.drop_needless(&edges);

        let Tracker { found, mut open, entered, .. } = search.tracker;
        let mut entered = entered.unwrap_or_default();
        entered.retain(|&handle| open.get(handle).is_some());
        let mut covers = IndexSet::default();
        for cover in found.requests.iter().filter_map(|request| request.cover()) {
            if covers.last() != Some(&cover) {
                covers.insert(cover);
            }
        }
        Self {
            stacks,
            names: search.names,
            has_requests: found.requests.iter().any(|request| request.name.is_some()),
            covers,
            found,
            open,
            entered,
            left_over: search.left_over,
            edges,
            intervals: timeline.intervals.len(),
        }
    }
}

impl Search<'_> {
    fn read(&mut self, stacks: &Stacks) {
        let timeline = self.timeline;
        let may_serve = |(index, life): (u32, &Life)| {
            self.tracker.style(index) != Serving::No || life.entry == NameId::NONE || life.id == 1
        };
        let may_serve: Vec<_> = (0..).zip(streamed(&timeline.lives)).map(may_serve).collect();
        let mut marks = &timeline.marks[..];
        let mut take = |index: u32| {
            while let Some(mark) = marks.first().filter(|mark| mark.after <= index) {
                marks = &marks[1..];
                self.mark(mark);
            }
            self.interval(index);
        };
        if stacks.serving.is_empty() {
            firsts(timeline, &may_serve).into_iter().for_each(&mut take);
        } else {
            let mut indexes = [0; CHUNK];
            for chunk in (0..).step_by(CHUNK).zip(timeline.intervals.chunks(CHUNK)) {
                let count = sift(chunk, &stacks.is_serving, &may_serve, &mut indexes);
                indexes[..count].iter().copied().for_each(&mut take);
            }
        }
        marks.iter().for_each(|mark| self.mark(mark));
    }

    #[inline(always)]
    fn interval(&mut self, index: u32) {
        let interval = &self.timeline.intervals[index as usize];
        let is_first = interval.previous == Link::start(interval.life);
        let sight = self.tracker.own_sight(interval);
        let member = self.tracker.members.of(interval.life);
        if member.unknown == Unknown::All {
            // The join has yet to give a first interval its stack.
            self.left_over.extend(is_first.then_some(Sign::First(index)));
            self.left_over.extend((is_first || sight.is_some()).then_some(Sign::Stops(index)));
            if let Some(sight) = sight.filter(|sight| sight.awaits_request(interval))
                && self.timeline.lives[interval.life as usize].id != 1
            {
                member.unknown = Unknown::Request;
                self.tracker.stop(interval, sight);
            }
        } else {
            if is_first {
                self.tracker.first(interval);
            }
            if let Some(sight) = sight.filter(|sight| self.can_see(sight, Sign::Stops(index))) {
                self.tracker.stop(interval, sight);
            }
        }
        let sight = self.tracker.waker_sight(interval);
        if let Some(sight) = sight.filter(|sight| self.can_see(sight, Sign::Wakes(index))) {
            self.tracker.see(sight);
        }
    }

    /// Whether enough is known to take a sight. If not, its sign is left over.
    #[inline(always)]
    fn can_see(&mut self, sight: &Sight, sign: Sign) -> bool {
        let member = self.tracker.members.of(sight.life);
        let can_see = match member.unknown {
            Unknown::Nothing => true,
            Unknown::Request => !sight.only_names(member),
            Unknown::All => false,
        };
        if !can_see {
            self.left_over.push(sign);
        }
        can_see
    }

    #[inline(never)]
    fn mark(&mut self, &Mark { time, life, after, what }: &Mark) {
        match what {
            Marked::CreatedBy { creator, point, stack } => {
                let sign = Sign::Creates { life: creator, time, point, stack };
                let sight = self.tracker.creator_sight(creator, time, point, stack);
                if let Some(sight) = sight.filter(|sight| self.can_see(sight, sign)) {
                    self.tracker.see(sight);
                }
                let members = &mut self.tracker.members;
                if [creator, life].map(|life| members.of(life).unknown) == [Unknown::Nothing; 2] {
                    return self.tracker.hand_on(creator, life, time, stack);
                }
                self.left_over.push(Sign::HandsOn { life: creator, child: life, time, stack });
                let child = members.of(life);
                if child.unknown == Unknown::Nothing {
                    child.unknown = Unknown::Request;
                    child.is_born_in_unknown = true;
                    child.is_bridged = self.symbols.facts(stack).is_bridge;
                }
            }
            Marked::Annotation(Annotation::TaskBegin { task, parent: 0, name }) => {
                self.begin_task(life, time, task, name)
            }
            Marked::Annotation(Annotation::TaskEnd { task }) => {
                // An annotation ends an interval of running.
                let point = Link::interval(after - 1);
                if !self.tracker.end_task(task, time, point) {
                    self.left_over.push(Sign::EndsTask { time, task, point });
                }
            }
            Marked::Annotation(_) => {}
        }
    }

    fn begin_task(&mut self, life: u32, time: u64, task: u64, string: u32) {
        let name = self.indexes.get(string, || {
            let text: Arc<str> = self.linker.tables.string(string).into();
            let id = stand_in(self.names.len());
            self.stand_ins.push(TaskName {
                id,
                folded: None,
                is_bare_method: is_bare_method(&text),
            });
            self.names.push(text);
            self.names.len() as u32 - 1
        });
        if self.tracker.members.of(life).unknown != Unknown::All {
            self.tracker.prepare_task(life, time);
        }
        let stands_alone = !self.has_servers && self.timeline.lives[life as usize].id != 1;
        if stands_alone || self.tracker.members.of(life).unknown == Unknown::Nothing {
            self.tracker.begin_task(life, time, task, &self.stand_ins[name as usize]);
        } else {
            self.left_over.push(Sign::BeginsTask { life, time, task, name });
        }
    }

    /// Ends each request with the goroutine that serves it, if that began here. Returns the others.
    fn leave(&mut self) -> Vec<(u32, Link, Member)> {
        let mut edges = Vec::new();
        for (index, life) in (0..).zip(streamed(&self.timeline.lives)) {
            let member = *self.tracker.members.of(index);
            let last = if life.last == Link::start(index) { Link::NOBODY } else { life.last };
            if has_past(life) || life.open_since.is_some() {
                edges.push((index, last, member));
            } else if member.serves && last != Link::NOBODY {
                self.tracker.end(member.request, self.timeline.time_of(last), last, false);
            }
        }
        edges
    }

    /// Most new goroutines end before it matters which request they are in.
    fn drop_needless(&mut self, edges: &[(u32, Link, Member)]) {
        if self.tracker.entered.is_some() {
            return;
        }
        let timeline = self.timeline;
        let mut matters = vec![false; timeline.lives.len()];
        edges.iter().for_each(|&(life, ..)| matters[life as usize] = true);
        let mut kept = Vec::new();
        for &sign in self.left_over.iter().rev() {
            let life = match sign {
                Sign::HandsOn { child, .. } if !matters[child as usize] => continue,
                Sign::First(index) | Sign::Stops(index) => {
                    Some(timeline.intervals[index as usize].life)
                }
                Sign::Wakes(index) => timeline.index_of(timeline.intervals[index as usize].waker),
                Sign::Creates { life, .. }
                | Sign::HandsOn { life, .. }
                | Sign::BeginsTask { life, .. } => Some(life),
                Sign::EndsTask { .. } => None,
            };
            if let Some(life) = life {
                matters[life as usize] = true;
            }
            kept.push(sign);
        }
        kept.reverse();
        self.left_over = kept;
    }
}

/// The index of the first interval of each life that may serve, in order.
fn firsts(timeline: &Timeline, may_serve: &[bool]) -> Vec<u32> {
    let lives = timeline.lives.iter().zip(may_serve).filter(|&(_, &may_serve)| may_serve);
    let first = |(life, _): (&Life, _)| {
        let index = |link: Link| match link.target() {
            Target::Interval(index) => Some(index),
            _ => None,
        };
        let before = |&later: &usize| index(timeline.intervals[later].previous);
        std::iter::successors(index(life.last), before).last().map(|index| index as u32)
    };
    let mut firsts: Vec<_> = lives.filter_map(first).collect();
    firsts.sort_unstable();
    firsts
}
