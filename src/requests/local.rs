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
use super::signs::{Sign, of_servers};
use super::stacks::Stacks;
use super::task_names::TaskName;
use super::tracker::{Members, Sight, Tracker};
use crate::generation::Linker;
use crate::go_names::Role;
use crate::libraries::Serving;
use crate::memory::{BufferPool, CHUNK, fetch_ahead, ones, streamed};
use crate::symbols::{Memo, NameId, Symbols};
use crate::waits::{Life, Link, Mark, Marked, Timeline};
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
    /// Those of them that showed no sign are here instead, with their IDs. They matter only if they
    /// were left in a request, and there can be a million.
    pub(super) quiet: Vec<(u64, u32, Link)>,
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

impl Local {
    /// With `notes_entries`, it also notes each goroutine that comes into a request.
    pub fn of(
        timeline: &Timeline,
        linker: &Linker<'_>,
        stacks: Arc<Stacks>,
        notes_entries: bool,
        buffers: &BufferPool,
    ) -> Self {
        let symbols = linker.symbols;
        let handlers = stacks.handlers.get().cloned().unwrap_or_default();
        let mut members = buffers.lend();
        members.resize(timeline.lives.len(), Member::default());
        let mut search = Search {
            timeline,
            symbols,
            linker,
            tracker: Tracker::new(timeline, symbols, &handlers, members, notes_entries),
            has_servers: handlers.has_servers,
            left_over: buffers.lend(),
            indexes: Memo::default(),
            names: Vec::new(),
            stand_ins: Vec::new(),
        };
        let has_past = search.take_found();
        search.read(&stacks);
        let mut quiet = Vec::new();
        let edges = search.leave(&has_past, &mut quiet);
        search.drop_needless(&edges, buffers);

        let Tracker { found, mut open, entered, mut members, .. } = search.tracker;
        buffers.keep(&mut members);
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
            quiet,
            intervals: timeline.intervals.len(),
        }
    }
}

impl Search<'_> {
    /// Leaves the start of each goroutine that has a past to the finder. Returns which those are, by life.
    fn take_found(&mut self) -> Vec<bool> {
        let mut has_past = vec![false; self.timeline.lives.len()];
        for (life, first) in self.timeline.found() {
            has_past[life as usize] = true;
            self.tracker.members.of(life).unknown = Unknown::All;
            let Life { id, entry, .. } = self.timeline.lives[life as usize];
            let may_serve = self.tracker.style(life) != Serving::No || entry == NameId::NONE;
            // The join has yet to give that interval its stack.
            if let Some(first) = first.filter(|_| may_serve || id == 1) {
                self.left_over.extend([Sign::First(first), Sign::Stops(first)]);
            }
        }
        // No mark tells of a goroutine that a timer started.
        for (life, known) in (0..).zip(streamed(&self.timeline.lives)) {
            if known.creator == 0 && !has_past[life as usize] {
                self.start(life);
            }
        }
        has_past
    }

    /// Takes a new goroutine, unless it has done nothing yet.
    #[inline(always)]
    fn start(&mut self, life: u32) {
        if self.timeline.lives[life as usize].last != Link::start(life) {
            self.tracker.start(life, true);
        }
    }

    fn read(&mut self, stacks: &Stacks) {
        let timeline = self.timeline;
        let intervals = if stacks.serving.is_empty() { &[] } else { &timeline.intervals[..] };
        let mut marks = &timeline.marks[..];
        for (first, chunk) in (0..).step_by(CHUNK).zip(intervals.chunks(CHUNK)) {
            for position in ones(of_servers(chunk, &stacks.is_serving)) {
                let index = first + position as u32;
                while let Some(mark) = marks.first().filter(|mark| mark.after <= index) {
                    fetch_ahead(mark);
                    marks = &marks[1..];
                    self.mark(mark);
                }
                self.interval(index);
            }
        }
        marks.iter().for_each(|mark| self.mark(mark));
    }

    #[inline(always)]
    fn interval(&mut self, index: u32) {
        let interval = &self.timeline.intervals[index as usize];
        if let Some(sight) = self.tracker.own_sight(interval) {
            let mut can_see = self.can_see(&sight, Sign::Stops(index));
            if !can_see
                && sight.awaits_request(interval)
                && self.timeline.lives[sight.life as usize].id != 1
            {
                self.tracker.members.of(sight.life).unknown = Unknown::Request;
                can_see = true;
            }
            if can_see {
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
                // The runtime's and the tracer's goroutines work for nobody, whoever started them.
                if self.timeline.lives[life as usize].role == Role::System {
                    return;
                }
                if self.tracker.members.of(creator).unknown == Unknown::Nothing {
                    self.tracker.hand_on(creator, life, time, stack);
                } else {
                    self.left_over.push(Sign::HandsOn { life: creator, child: life, time, stack });
                    let child = self.tracker.members.of(life);
                    child.unknown = Unknown::Request;
                    child.is_born_in_unknown = true;
                    child.is_bridged = self.symbols.facts(stack).is_bridge;
                }
                self.start(life);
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
    fn leave(
        &mut self,
        has_past: &[bool],
        quiet: &mut Vec<(u64, u32, Link)>,
    ) -> Vec<(u32, Link, Member)> {
        let mut has_signs = vec![false; has_past.len()];
        for life in self.left_over.iter().filter_map(|sign| sign.life(self.timeline)) {
            has_signs[life as usize] = true;
        }
        let mut edges = Vec::new();
        for (index, life) in (0..).zip(streamed(&self.timeline.lives)) {
            let member = *self.tracker.members.of(index);
            let last = if life.last == Link::start(index) { Link::NOBODY } else { life.last };
            if member.unknown == Unknown::All && !has_signs[index as usize] && life.id != 1 {
                quiet.extend((last != Link::NOBODY).then_some((life.id, index, last)));
            } else if has_past[index as usize] || life.open_since.is_some() {
                edges.push((index, last, member));
            } else if member.serves && last != Link::NOBODY {
                self.tracker.end(member.request, self.timeline.time_of(last), last, false);
            }
        }
        edges
    }

    /// Most new goroutines end before it matters which request they are in.
    fn drop_needless(&mut self, edges: &[(u32, Link, Member)], buffers: &BufferPool) {
        if self.tracker.entered.is_some() {
            return;
        }
        let timeline = self.timeline;
        let mut matters = vec![false; timeline.lives.len()];
        edges.iter().for_each(|&(life, ..)| matters[life as usize] = true);
        let mut kept = Vec::new();
        for &sign in self.left_over.iter().rev() {
            if matches!(sign, Sign::HandsOn { child, .. } if !matters[child as usize]) {
                continue;
            }
            if let Some(life) = sign.life(timeline) {
                matters[life as usize] = true;
            }
            kept.push(sign);
        }
        kept.reverse();
        buffers.keep(&mut self.left_over);
        self.left_over = kept;
    }
}
