//! Carries requests from one timeline to the next, and takes the signs that a worker left over.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::covers::{Covers, rename};
use super::found::{Found, Request, Unresolved, resolve, stands_for};
use super::local::Local;
use super::names::Handlers;
use super::open::{Handle, Member, Open, OpenRequests, Unknown};
use super::signs::Sign;
use super::task_names::{TaskName, TaskNames};
use super::tracker::{FewMembers, Members, Tracker};
use crate::libraries::Serving;
use crate::limits;
use crate::memory::streamed;
use crate::options::{Label, Options};
use crate::scope::{too_many_tasks, too_many_values};
use crate::symbols::{NameId, Symbols};
use crate::waits::{Interval, Link, Needs, Span, Target, Timeline};

/// The requests that are open after the timelines so far.
#[derive(Clone)]
pub struct Finder<'a> {
    symbols: &'a Symbols,
    options: &'a Options,
    needs: &'a Needs,
    handlers: Arc<Handlers>,
    task_names: TaskNames,
    covers: Covers,
    open: OpenRequests,
    /// By goroutine.
    members: HashMap<u64, Member>,
    /// The last timeline's ends of tasks that had not begun. Clock skew can put a beginning later.
    early_ends: HashMap<u64, u64>,
    /// The main goroutine's life, until there is a real request.
    main: Option<Handle>,
    any_real: bool,
    now: u64,
    /// The earliest start of a request that the last timeline's servers may have begun unseen.
    unseen: u64,
    warnings: BTreeSet<String>,
}

/// The reading of one timeline.
struct Reading<'r, 'a> {
    finder: &'r mut Finder<'a>,
    timeline: &'r Timeline,
    tracker: Tracker<'r, FewMembers>,
    /// Those of its tasks.
    names: &'r [TaskName],
}

impl<'a> Finder<'a> {
    pub fn new(symbols: &'a Symbols, options: &'a Options, needs: &'a Needs) -> Self {
        Self {
            symbols,
            options,
            needs,
            handlers: Arc::default(),
            task_names: TaskNames::default(),
            covers: Covers::default(),
            open: OpenRequests::default(),
            members: HashMap::default(),
            early_ends: HashMap::default(),
            main: None,
            any_real: false,
            now: 0,
            unseen: 0,
            warnings: BTreeSet::new(),
        }
    }

    /// A line for each limit that was passed.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let names = self.task_names.has_folded.then(|| too_many_values(Label::Request));
        self.warnings.iter().cloned().chain(names)
    }

    pub fn has_requests(&self) -> bool {
        self.any_real
    }

    /// No request that has yet to end began before this.
    pub fn earliest(&self) -> u64 {
        let open = self.open.iter().filter(|open| open.request.name.is_some());
        open.map(|open| open.request.start).fold(self.unseen, u64::min)
    }

    /// Reads the next timeline, which has been joined and reaches to `end`.
    pub fn push(&mut self, timeline: &Timeline, mut local: Local, end: u64) -> Found {
        self.now = self.now.max(end);
        self.unseen = end;
        if let Some(handlers) = local.stacks.handlers.get() {
            self.handlers = handlers.clone();
        }
        let name = |text| self.task_names.name(text, self.options, self.symbols);
        let names: Vec<_> = local.names.iter().map(name).collect();
        let ids = self.open.last_id;
        self.take_ended(&mut local, &names);
        self.take_open(timeline, &mut local, &names);

        let handlers = self.handlers.clone();
        let members = FewMembers::new(timeline);
        let mut tracker =
            Tracker::new(timeline, self.symbols, &handlers, members, self.needs.members);
        tracker.open = std::mem::take(&mut self.open);
        if let Some(entered) = &mut tracker.entered {
            entered.append(&mut local.entered);
        }
        let mut reading = Reading { finder: self, timeline, tracker, names: &names };
        reading.read(&mut local);
        let mut found = reading.finish();
        found.unresolved = Some(Box::new(Unresolved {
            found: local.found,
            ids,
            names: names.iter().map(|name| name.id).collect(),
            covering: self.covers.several.clone(),
        }));
        found
    }

    /// Ends the tasks that are still open, at a gap or the trace's end, after every goroutine.
    pub fn break_off(&mut self) -> Found {
        self.open.tasks.clear();
        self.members = HashMap::default();
        self.main = None;
        let mut found = Found::default();
        for (_, Open { request, folded, .. }) in self.open.drain() {
            let mut request = request.ended(self.now, true);
            self.name(&mut request, folded);
            found.requests.push(request);
        }
        rename(&self.covers.several, &mut found.requests);
        found
    }

    /// Learns from the requests that a worker saw end, mostly with no look at each.
    fn take_ended(&mut self, local: &mut Local, names: &[TaskName]) {
        self.any_real |= local.has_requests;
        for &(task, handler) in &local.covers {
            self.covers.note(self.symbols, resolve(task, |index| names[index].id), handler);
        }
        if names.iter().any(|name| name.folded.is_some()) {
            for request in &mut local.found.requests {
                let index = request.name.and_then(stands_for);
                self.unfold(request, index.and_then(|index| names[index].folded.clone()));
            }
        }
    }

    /// Takes over the requests that a worker left open, and mends its handles to them.
    fn take_open(&mut self, timeline: &Timeline, local: &mut Local, names: &[TaskName]) {
        let real_name = |name| resolve(name, |index| names[index].id);
        let mut handles = HashMap::default();
        for (handle, mut open) in local.open.drain() {
            let request = &mut open.request;
            open.folded =
                request.name.and_then(stands_for).and_then(|index| names[index].folded.clone());
            request.resolve(timeline, self.open.last_id, real_name);
            handles.insert(handle, self.open.add(open));
        }
        self.open.last_id += local.open.last_id;
        let mended = |handle: Handle| handles.get(&handle).copied().unwrap_or_default();
        self.open
            .tasks
            .extend(local.open.tasks.drain().map(|(task, handle)| (task, mended(handle))));
        local.entered.iter_mut().for_each(|handle| *handle = mended(*handle));
        for (.., member) in
            local.edges.iter_mut().filter(|(.., member)| member.unknown != Unknown::All)
        {
            member.request = mended(member.request);
            member.born_in = real_name(member.born_in);
        }
    }

    /// Gives a request that has just ended its last name.
    fn name(&mut self, request: &mut Request, folded: Option<Arc<str>>) {
        if let Some((task, handler)) = request.cover() {
            self.covers.note(self.symbols, task, handler);
        }
        request.name.take_if(|_| request.is_main && self.any_real);
        self.unfold(request, folded);
        self.any_real |= request.name.is_some() && !request.is_main;
    }

    fn unfold(&mut self, request: &mut Request, folded: Option<Arc<str>>) {
        let text = self.task_names.unfold(folded, request.nanos(), self.options);
        if let Some((name, text)) = request.name.as_mut().zip(text) {
            *name = self.symbols.name_id(&text);
        }
    }
}

impl Reading<'_, '_> {
    fn read(&mut self, local: &mut Local) {
        let timeline = self.timeline;
        let unknown = Member { unknown: Unknown::All, ..Member::default() };
        let members = &self.finder.members;
        let quiet = if members.is_empty() { &[] } else { &local.quiet[..] };
        let known = quiet.iter().filter(|(id, ..)| members.contains_key(id));
        local.edges.extend(known.map(|&(_, life, last)| (life, last, unknown)));
        local.edges.sort_by_key(|&(life, ..)| life);
        // What the join added are goroutines of which no more will be heard.
        let added = (local.intervals as u32..).zip(&timeline.intervals[local.intervals..]);
        for (index, interval) in added.filter(|(_, interval)| interval.span.is_open()) {
            local.edges.push((interval.life, Link::interval(index), unknown));
            local.left_over.extend([Sign::First(index), Sign::Stops(index)]);
        }
        for &(life, ..) in local.edges.iter().filter(|&&(_, last, _)| last != Link::NOBODY) {
            self.bring(life);
        }
        streamed(&local.left_over).for_each(|&sign| self.take(sign));
        for (task, time) in std::mem::take(&mut self.finder.early_ends) {
            if let Some(handle) = self.tracker.open.tasks.remove(&task) {
                self.tracker.end(handle, time, Link::NOBODY, false);
            }
        }
        for &(life, last, later) in streamed(&local.edges) {
            let earlier = *self.tracker.members.peek(life);
            self.leave(life, last, earlier.then(later), local.intervals);
        }
    }

    /// Hands a goroutine that does something here the state in which it was left.
    fn bring(&mut self, life: u32) {
        let known = &self.timeline.lives[life as usize];
        if !self.finder.members.is_empty()
            && known.earlier.is_some()
            && let Some(member) = self.finder.members.remove(&known.id)
        {
            *self.tracker.members.of(life) = member;
            self.tracker.enter(life, 0, member.request);
        }
    }

    #[inline(always)]
    fn take(&mut self, sign: Sign) {
        let interval = |index: u32| &self.timeline.intervals[index as usize];
        let tracker = &mut self.tracker;
        match sign {
            Sign::First(index) => self.first(interval(index)),
            Sign::Stops(index) => {
                if let Some(sight) = tracker.own_sight(interval(index)) {
                    tracker.stop(interval(index), sight);
                }
            }
            Sign::Wakes(index) => {
                if let Some(sight) = tracker.waker_sight(interval(index)) {
                    tracker.see(sight);
                }
            }
            Sign::Creates { life, time, point, stack } => {
                if let Some(sight) = tracker.creator_sight(life, time, point, stack) {
                    tracker.see(sight);
                }
            }
            Sign::HandsOn { life, child, time, stack } => {
                // There can be millions, from creators that turn out to be in no request.
                let request = tracker.members.peek(life).request;
                if tracker.open.get(request).is_some() || self.finder.symbols.facts(stack).is_bridge
                {
                    tracker.hand_on(life, child, time, stack);
                }
            }
            Sign::BeginsTask { life, time, task, name } => {
                tracker.prepare_task(life, time);
                tracker.begin_task(life, time, task, &self.names[name as usize]);
            }
            Sign::EndsTask { time, task, point } => _ = tracker.end_task(task, time, point),
        }
    }

    fn first(&mut self, interval: &Interval) {
        self.tracker.first(interval);
        let finder = &mut *self.finder;
        let known = &self.timeline.lives[interval.life as usize];
        if known.id == 1
            && finder.main.is_none()
            && finder.needs.main_as_request
            && !finder.any_real
        {
            let handle = self.tracker.begin(interval.life, known.since, Span::Inside, false);
            finder.main = Some(handle);
            if let Some(open) = self.tracker.open.get(handle) {
                open.request.name = Some(finder.symbols.name_id("main.main"));
                open.request.is_main = true;
            }
        }
    }

    /// Keeps a goroutine's state for the next timeline, or ends its request with it. The join added
    /// the intervals from the index `joined` on.
    fn leave(&mut self, life: u32, last: Link, member: Member, joined: usize) {
        let Self { finder, tracker, timeline, .. } = self;
        let known = &timeline.lives[life as usize];
        match last.target() {
            _ if known.open_since.is_some() => {
                if known.earlier.is_none() && member.born_in != NameId::NONE {
                    tracker.found.born_in.push((known.id, member.born_in));
                }
                let ready_at = member.ready_at.filter(|_| tracker.style(life) != Serving::No);
                if let Some(ready_at) = ready_at.filter(|_| !member.serves && !known.is_blocked) {
                    finder.unseen = finder.unseen.min(ready_at);
                }
                if ready_at.is_some() || tracker.open.get(member.request).is_some() {
                    finder.members.insert(known.id, member);
                }
            }
            Target::Interval(index) if member.serves || known.id == 1 || index >= joined => {
                let interval = &timeline.intervals[index];
                let main = finder.main.filter(|_| known.id == 1);
                let is_cut = interval.span.is_open();
                let within = tracker.open.get(member.request);
                let begun_here = within.is_some_and(|open| open.request.goroutine == known.id);
                let own = (member.serves || (is_cut && begun_here)).then_some(member.request);
                for handle in own.into_iter().chain(main) {
                    tracker.end(handle, interval.end, last, is_cut);
                }
            }
            _ => {}
        }
    }

    /// Names the requests that have ended, from an index on.
    fn name_ended(&mut self, first: usize) {
        let mut folded = self.tracker.folded.drain(..).peekable();
        for (index, request) in self.tracker.found.requests.iter_mut().enumerate().skip(first) {
            let text = folded.next_if(|&(own, _)| own == index).map(|(_, text)| text);
            self.finder.name(request, text);
        }
    }

    fn finish(mut self) -> Found {
        self.name_ended(0);
        let named = self.tracker.found.requests.len();
        let now = self.finder.now;
        if let Some(main) = self.finder.main.filter(|_| self.finder.any_real) {
            self.tracker.end(main, now, Link::NOBODY, false);
        }
        if self.tracker.open.tasks.len() > limits::OPEN_TASKS {
            let mut tasks: Vec<_> = self.tracker.open.tasks.drain().collect();
            tasks.sort_unstable();
            self.tracker.open.tasks.extend(tasks.drain(tasks.len() - limits::OPEN_TASKS / 2..));
            for (_, handle) in tasks {
                self.tracker.end(handle, now, Link::NOBODY, true);
            }
            self.finder.warnings.insert(too_many_tasks());
        }
        self.name_ended(named);

        let Tracker { mut found, mut open, early_ends, entered, .. } = self.tracker;
        rename(&self.finder.covers.several, &mut found.requests);
        let mut entered = entered.unwrap_or_default();
        entered.sort_unstable();
        entered.dedup();
        for handle in entered {
            let Some(Open { request, .. }) = open.get(handle) else { continue };
            request.is_awaited = true;
            request.end = now.max(request.start);
            found.requests.push(*request);
        }
        self.finder.early_ends = early_ends.iter().map(|(&task, &(end, _))| (task, end)).collect();
        self.finder.open = open;
        found
    }
}

impl Member {
    /// Where a goroutine stands, given where a worker left it with no knowledge of this.
    fn then(self, later: Self) -> Self {
        let request = match later.unknown {
            Unknown::All => return self,
            Unknown::Request => self.request,
            Unknown::Nothing => later.request,
        };
        let born_in = if later.is_born_in_unknown { self.born_in } else { later.born_in };
        Self { request, born_in, unknown: Unknown::Nothing, is_born_in_unknown: false, ..later }
    }
}
